//! The input of a verification.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::SystemTime;

use super::workspace_view::{Revision, WorkspaceView};
use super::{
    ChangeType, CommandRun, ExperimentHost, Loss, ProbeReport, RegisteredCriterion, Waiver,
};
use crate::change::{BlobStore, FileChange, Replacement};
use crate::workspace::{Hash, RelPath, Secrets, Workspace};

/// The workspace, and the parts of a work's state that a verification reads.
#[derive(Clone, Copy)]
pub struct VerificationInput<'a> {
    pub workspace: &'a Workspace,
    pub store: &'a BlobStore,
    pub secrets: &'a Secrets,
    /// The work's net changes. The baseline revision is the current workspace with them reverted.
    pub changes: &'a [FileChange],
    /// The time of the work's first change. If `None`, files that the work's own ignore rules
    /// exclude are not searched.
    pub started_at: Option<SystemTime>,
    pub replacements: &'a [Replacement],
    pub criteria: &'a [RegisteredCriterion],
    pub standing_checks: &'a [String],
    /// The recorded runs, oldest first.
    pub runs: &'a [CommandRun],
    /// The current workspace fingerprint. A run with any other fingerprint is stale.
    pub fingerprint: Option<Hash>,
    /// `None` for a standalone check, which can run nothing beyond `runs`.
    pub host: Option<ExperimentHost<'a>>,
    pub change_type: Option<ChangeType>,
    pub waivers: &'a [Waiver],
    pub user_messages: &'a [Arc<str>],
    /// The file contents that git brought from existing commits. `None` stands for a deletion.
    pub imported_files: Option<&'a BTreeSet<(RelPath, Option<Hash>)>>,
    pub losses: &'a [Loss],
    /// Whether to add the `coverage` and `leftover` checks.
    pub include_coverage: bool,
    /// Whether the changes were made outside Surety, so that no agent stated criteria for them.
    pub is_audit: bool,
    pub probes: Option<&'a ProbeReport>,
}

impl<'a> VerificationInput<'a> {
    /// Creates an input with no changes, criteria or runs.
    pub fn new(workspace: &'a Workspace, store: &'a BlobStore, secrets: &'a Secrets) -> Self {
        Self {
            workspace,
            store,
            secrets,
            changes: &[],
            started_at: None,
            replacements: &[],
            criteria: &[],
            standing_checks: &[],
            runs: &[],
            fingerprint: None,
            host: None,
            change_type: None,
            waivers: &[],
            user_messages: &[],
            imported_files: None,
            losses: &[],
            include_coverage: false,
            is_audit: false,
            probes: None,
        }
    }

    /// The distinct commands of the standing checks and then of the active criteria.
    pub(super) fn list_commands(&self) -> Vec<String> {
        list_check_commands(self.standing_checks, self.criteria)
    }

    pub(super) fn is_imported(&self, change: &FileChange) -> bool {
        let key = (change.path.clone(), change.after.map(|version| version.hash));
        self.imported_files.is_some_and(|files| files.contains(&key))
    }

    pub(super) fn create_view(&self) -> WorkspaceView<'a> {
        // The changes of an audit may include the config, and must not turn their own rules off.
        let config_revision = if self.is_audit { Revision::Baseline } else { Revision::Current };
        WorkspaceView::new(
            self.workspace,
            self.store,
            self.changes,
            self.started_at,
            config_revision,
        )
    }
}

/// The distinct commands of `standing_checks` and then of the active `criteria`.
pub(crate) fn list_check_commands(
    standing_checks: &[String],
    criteria: &[RegisteredCriterion],
) -> Vec<String> {
    let active = criteria.iter().filter(|registered| registered.waiver_reason.is_none());
    let criterion_commands = active.filter_map(|registered| registered.criterion.command());
    let mut seen = BTreeSet::new();
    let commands = standing_checks.iter().map(String::as_str).chain(criterion_commands);
    commands.filter(|&command| seen.insert(command)).map(str::to_owned).collect()
}
