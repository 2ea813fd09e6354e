//! Evaluates a work from its files and its recorded command runs, never from the model's claims.
//!
//! [`evaluate_work`] is the entry point. `workspace_view` reads the baseline and current revisions
//! of the workspace, `experiment` relates commands to their runs on each revision, each module of
//! `checks` produces one family of [`CheckResult`]s, and a
//! [`VerificationReport`] collects them. The manual and the JSON output call a result a "row".

mod change_type;
mod check_kind;
mod check_result;
mod checks;
mod citations;
mod criterion;
mod diagnostic_matching;
mod error;
mod evaluate;
mod evidence;
mod experiment;
mod file_selector;
mod git_changes;
mod input;
mod lockfile;
mod loss;
mod probe_report;
mod probes;
mod project_checks;
mod replaced_value;
mod report;
mod revision_tree;
mod round_queries;
#[cfg(test)]
mod tests;
mod text_matcher;
mod validation;
mod waiver;
mod workspace_view;

pub(crate) use change_type::ChangeType;
pub(crate) use check_kind::CheckKind;
pub(crate) use check_result::{ChangedTest, CheckResult, Location, ReportedDiagnostic, Verdict};
pub(crate) use checks::consistency::compile_prose_patterns;
pub(crate) use checks::structure::has_structure_rules;
pub(crate) use citations::check_citations;
pub use criterion::Criterion;
pub(crate) use criterion::RegisteredCriterion;
pub(crate) use error::InvalidCriterion;
pub use evaluate::{check_structure, evaluate_criterion};
pub(crate) use evaluate::{
    evaluate_criteria, evaluate_work, find_current_output, request_first_runs,
};
pub(crate) use experiment::{CommandRun, ExperimentHost, RunContext, RunRequest, TreeKind};
pub(crate) use git_changes::{GitChangesError, list_changes_since, store_current_versions};
pub use input::VerificationInput;
pub(crate) use input::list_check_commands;
pub(crate) use lockfile::{is_lockfile_for, list_lockfile_manifests};
pub(crate) use loss::{Loss, LossKind};
pub(crate) use probe_report::ProbeReport;
pub(crate) use probes::{ProbeCommand, ProbePlan};
pub(crate) use project_checks::{CheckSource, detect_project_checks, list_project_checks};
pub(crate) use report::{Basis, VerificationReport};
pub(crate) use round_queries::{
    evaluate_observed_tests, has_changed_expectations, passes_on_old_code, selects_no_test,
};
pub(crate) use validation::{validate_agent_criterion, validate_criterion, validate_first_run};
pub(crate) use waiver::{Waiver, WaiverTarget};
