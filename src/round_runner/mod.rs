//! Executes the steps of a round with the agent, the workspace and the user. The rules that select
//! each step are in [`crate::round`].

mod abandonment;
mod acceptance_check;
mod choice;
mod commit;
mod evidence;
mod lifecycle;
mod maintenance;
mod preconditions;
mod prompts;
mod rebuild;
mod record_files;
mod reports;
mod runner;
mod sources;
mod step_profile;
pub(crate) mod store;
mod tools;
mod user_decisions;

pub(crate) use abandonment::abandon_round;
pub(crate) use acceptance_check::{AcceptanceReport, list_acceptance_commands, select_acceptance};
pub(crate) use lifecycle::{
    compact_history, reopen_specification, report_context, run_round, start_round,
};
pub(crate) use maintenance::maintain_requirements;
pub(crate) use rebuild::RebuildResult;
pub use rebuild::rebuild_artifacts;
pub use record_files::prepare_commit;
pub(crate) use store::StoreError;
pub use store::load_requirements_overview;
