//! Answers questions about a command by running it on variants of the workspace.
//!
//! Evaluation never runs a command. It looks a result up in the recorded runs, and if there is
//! none it files a [`RunRequest`]. The caller executes the requests and evaluates again, until no
//! request is left. One piece of logic thus decides both what runs and what the runs mean.

mod host;
mod lookup;
mod outcome;
mod run;
mod trees;

pub(crate) use host::ExperimentHost;
pub(super) use lookup::{Experiment, MissingRun, RunQuery};
pub(super) use outcome::{Outcome, format_test_ids, get_last_output_line, subtract_failures};
pub(crate) use run::{CommandRun, RunContext, RunRequest, TreeKind};
