//! The flags of `run` and `audit` that determine how a work is evaluated.

use crate::engine::PermissionPolicy;
use crate::verify::{ChangeType, WaiverTarget};

#[derive(Debug, Clone, clap::Args)]
pub(crate) struct VerdictArgs {
    /// What the change is, and so what must be shown. A model cannot relax it
    #[arg(long, value_name = "TYPE")]
    change_type: Option<ChangeType>,
    /// Accept rows that need you, structure problems, or a failing criterion. Can be repeated
    #[arg(long, value_name = "tests|checks|structure|loss|ID")]
    waive: Vec<WaiverTarget>,
}

impl VerdictArgs {
    pub(crate) fn apply_to(&self, policy: &mut PermissionPolicy) {
        policy.change_type = self.change_type;
        policy.waivers = self.waive.clone();
    }
}
