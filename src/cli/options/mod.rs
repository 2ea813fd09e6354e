//! Flags that several subcommands share, and the session options that they resolve to.

mod criteria;
mod session;

pub(crate) use criteria::{CriterionArgs, default_to_all_files};
pub(crate) use session::{
    PermissionArgs, build_headless_options, build_options_with_discovery, build_options_with_model,
    build_options_without_model,
};
