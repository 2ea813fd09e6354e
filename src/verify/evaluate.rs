//! Runs the checks and assembles their results into a report.

use super::check_result::CheckStatus;
use super::checks::command_criterion::check_command_criterion;
use super::checks::consistency::check_consistency;
use super::checks::content::{ContentQuery, check_content};
use super::checks::coverage::{check_coverage, runs_passing_tests};
use super::checks::existence::check_existence;
use super::checks::expectations::{SuiteCommand, check_expectations};
use super::checks::links::check_links;
use super::checks::removed_paths::check_removed_paths;
use super::checks::source_syntax::check_source_syntax;
use super::checks::standing_check::{check_observed_commands, check_standing_command};
use super::checks::structure::{DiagnosticFilter, StructureChecker, has_structure_rules};
use super::evidence::{CoverageEvidence, EvaluatedCheck};
use super::experiment::{Experiment, RunQuery, TreeKind};
use super::file_selector::FileSelector;
use super::probes::check_untested_hunks;
use super::waiver::apply_waivers;
use super::workspace_view::WorkspaceView;
use super::{
    Basis, CheckKind, CheckResult, Criterion, InvalidCriterion, Loss, RegisteredCriterion,
    VerificationInput, VerificationReport,
};
use crate::shell::CommandOutput;
use crate::text_format::join_truncated;
use crate::workspace::{RelPath, Workspace};

/// The agent's criteria do not read secret files.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Author {
    Agent,
    User,
}

/// Evaluates every criterion, standing check and automatic check of a work.
///
/// It rereads the files but runs no command. A row that lacks a run is STALE, and requests that
/// run from `input.host`.
pub(crate) fn evaluate_work(input: &VerificationInput) -> VerificationReport {
    let view = input.create_view();
    let experiment = Experiment::new(input);
    let (mut results, evidence) = unzip_checks(
        input.criteria.iter().map(|registered| evaluate_registered(registered, &view, &experiment)),
    );
    results.extend(check_standing_commands(&results, &experiment));
    results.iter_mut().for_each(|result| apply_waivers(result, input.waivers));
    let commands = list_suite_commands(&results, &experiment);
    let mut basis =
        if commands.iter().any(runs_passing_tests) { Basis::Tested } else { Basis::Text };

    results.extend(check_changed_file_structure(input, &view, &results));
    results.extend(check_removed_paths(&view));
    results.extend(check_links(&view, input.secrets));
    if !input.changes.is_empty() {
        if experiment.can_request_runs() {
            results.extend(check_source_syntax(&experiment));
            results.extend(check_expectations(&commands, &experiment));
        }
        if input.include_coverage {
            let (coverage, effect_basis) = check_coverage(&evidence, &commands, &experiment);
            basis = basis.max(effect_basis);
            results.push(coverage);
            results.extend(check_untested_hunks(input));
            results.extend(check_consistency(input.replacements, &view, input.secrets));
        }
    }
    // A note alone must not make a report, which would pass.
    if !results.is_empty() || input.losses.iter().any(Loss::needs_user) {
        results.extend(input.losses.iter().map(Loss::to_result));
        results.extend(check_unsaved_buffers(input.workspace));
    }
    for result in &mut results {
        apply_waivers(result, input.waivers);
        result.redact_secrets(input.secrets);
    }
    VerificationReport::new(results, basis).with_change_type(input.change_type)
}

/// Requests the runs that [`evaluate_work`] needs whatever their results are.
pub(crate) fn request_first_runs(input: &VerificationInput) {
    let experiment = Experiment::new(input);
    for command in input.list_commands() {
        let _ = experiment.get_outcome(&RunQuery::new(&command, TreeKind::Workspace));
    }
    check_source_syntax(&experiment);
}

/// The recorded result of `command`, or of an equivalent one, on the current files.
pub(crate) fn find_current_output(
    command: &str,
    input: &VerificationInput,
) -> Option<CommandOutput> {
    Some(Experiment::new(input).find_current_outcome(command)?.output().clone())
}

/// Evaluates one criterion that the agent wrote.
pub fn evaluate_criterion(criterion: &Criterion, input: &VerificationInput) -> CheckResult {
    let experiment = Experiment::new(input);
    evaluate_with_evidence(criterion, Author::Agent, &input.create_view(), &experiment).result
}

/// Evaluates `criteria` that the user wrote, with no standing or automatic checks.
pub(crate) fn evaluate_criteria(
    criteria: &[Criterion],
    input: &VerificationInput,
) -> VerificationReport {
    let view = input.create_view();
    let experiment = Experiment::new(input);
    let evaluate =
        |criterion| evaluate_with_evidence(criterion, Author::User, &view, &experiment).result;
    let results: Vec<_> = criteria.iter().map(evaluate).collect();
    let has_tests = list_suite_commands(&results, &experiment).iter().any(runs_passing_tests);
    VerificationReport::new(results, if has_tests { Basis::Tested } else { Basis::Text })
}

/// Checks the structure of the files selected by `patterns`, which are paths or globs.
///
/// If `only_new` is set, only the diagnostics that `input.changes` introduced are failures.
pub fn check_structure(
    patterns: &[String],
    input: &VerificationInput,
    only_new: bool,
) -> Result<VerificationReport, InvalidCriterion> {
    let view = input.create_view();
    let mut files = Vec::new();
    let mut read_errors = Vec::new();
    for pattern in patterns {
        let selector = FileSelector::new(pattern, &view)?;
        selector.require_files(pattern, &view)?;
        let selection = selector.select_files_where(&view, has_structure_rules);
        files.extend(selection.files.into_iter().filter(has_structure_rules));
        read_errors.extend(selection.read_errors);
    }
    files.sort();
    files.dedup();
    let filter = if only_new { DiagnosticFilter::New } else { DiagnosticFilter::All };
    let checker = StructureChecker { view: &view, secrets: input.secrets, filter };
    let results = checker.summarize_files(&files.iter().collect::<Vec<_>>(), read_errors);
    Ok(VerificationReport::new(results, Basis::Text))
}

fn evaluate_registered(
    registered: &RegisteredCriterion,
    view: &WorkspaceView,
    experiment: &Experiment,
) -> EvaluatedCheck {
    let RegisteredCriterion { id, criterion, is_from_user, waiver_reason } = registered;
    let author = if *is_from_user { Author::User } else { Author::Agent };
    let mut check = match waiver_reason {
        None => evaluate_with_evidence(criterion, author, view, experiment),
        Some(reason) => {
            CheckResult::from_criterion(criterion).with_status(CheckStatus::Waived, reason).into()
        }
    };
    check.result.id = Some(*id);
    check
}

/// Checks the project's commands, and the agent's other commands that showed a failing test.
fn check_standing_commands(
    criterion_results: &[CheckResult],
    experiment: &Experiment,
) -> Vec<CheckResult> {
    let input = experiment.input;
    let mut results: Vec<_> = input
        .standing_checks
        .iter()
        .map(|command| check_standing_command(command, experiment))
        .collect();
    // A criterion with the same command and the same text is reported instead.
    results.retain(|result| {
        result.needs_user
            || !criterion_results.iter().any(|other| {
                (&other.command, other.status, &other.detail)
                    == (&result.command, result.status, &result.detail)
            })
    });
    if !input.changes.is_empty() {
        results.extend(check_observed_commands(experiment));
    }
    results
}

/// The commands of `results`, standing checks first. One whose row is open has no outcome.
fn list_suite_commands<'a>(
    results: &[CheckResult],
    experiment: &Experiment<'a>,
) -> Vec<SuiteCommand<'a>> {
    let standing_checks = experiment.input.standing_checks;
    let is_active = |result: &&CheckResult| result.status != CheckStatus::Waived;
    let criterion_commands = results.iter().filter(is_active).filter_map(CheckResult::command);
    let mut commands: Vec<SuiteCommand> = Vec::new();
    for command in standing_checks.iter().map(String::as_str).chain(criterion_commands) {
        if commands.iter().any(|suite| suite.command == command) {
            continue;
        }
        let is_open = results.iter().any(|result| {
            result.command() == Some(command) && result.status.is_blocking() && !result.needs_user
        });
        let current = if is_open { None } else { experiment.find_current_outcome(command) };
        let is_standing = standing_checks.iter().any(|check| check == command);
        commands.push(SuiteCommand { command: command.to_owned(), is_standing, current });
    }
    commands
}

fn unzip_checks(
    checks: impl IntoIterator<Item = EvaluatedCheck>,
) -> (Vec<CheckResult>, Vec<CoverageEvidence>) {
    checks.into_iter().map(|check| (check.result, check.evidence)).unzip()
}

fn evaluate_with_evidence(
    criterion: &Criterion,
    author: Author,
    view: &WorkspaceView,
    experiment: &Experiment,
) -> EvaluatedCheck {
    let secrets = experiment.input.secrets;
    let check_files = |file: &str, check: &dyn Fn(CheckResult, &FileSelector) -> EvaluatedCheck| {
        let result = CheckResult::from_criterion(criterion);
        match FileSelector::new(file, view) {
            Ok(selector) => check(result, &selector),
            Err(error) => result.with_status(CheckStatus::Failed, error.to_string()).into(),
        }
    };
    let is_restricted =
        |path: &RelPath| author == Author::Agent && view.is_read_restricted(path, secrets);
    let query_files = |file, query: ContentQuery, expects_match| {
        check_files(file, &|result, selector| {
            check_content(result, selector, &query, expects_match, view, is_restricted)
        })
    };
    match criterion {
        Criterion::Present { file, text } => {
            query_files(file, ContentQuery::from_present_text(text), true)
        }
        Criterion::Absent { file, text } => {
            query_files(file, ContentQuery::from_absent_text(text), false)
        }
        Criterion::Kanban { file, card, list, done } => {
            query_files(file, ContentQuery::Card { card, list, done: *done, secrets }, true)
        }
        Criterion::Exists { file } => {
            check_files(file, &|result, selector| check_existence(result, selector, view))
        }
        Criterion::Structure { file } => {
            let checker = StructureChecker { view, secrets, filter: DiagnosticFilter::New };
            check_files(file, &|result, selector| checker.check_criterion(result, selector))
        }
        Criterion::Command { command, known_failures } => {
            let result = CheckResult::from_criterion(criterion);
            check_command_criterion(result, command, known_failures, experiment).into()
        }
    }
}

/// Checks each changed file that has structure rules and no `structure` check in `results`.
fn check_changed_file_structure(
    input: &VerificationInput,
    view: &WorkspaceView,
    results: &[CheckResult],
) -> Vec<CheckResult> {
    let checked_files: Vec<&str> = results
        .iter()
        .filter(|result| result.kind == CheckKind::Structure)
        .filter(|result| result.status != CheckStatus::Waived)
        .filter_map(CheckResult::file)
        .collect();
    let files: Vec<&RelPath> = input
        .changes
        .iter()
        .filter(|change| change.after.is_some())
        .map(|change| &change.path)
        .filter(|path| has_structure_rules(path) && !checked_files.contains(&path.as_str()))
        .filter(|path| !input.workspace.to_absolute(path).is_symlink())
        .collect();
    let checker = StructureChecker { view, secrets: input.secrets, filter: DiagnosticFilter::New };
    checker.check_files(&files)
}

/// Returns a NOTE that lists the files read from unsaved editor buffers, if there are any.
fn check_unsaved_buffers(workspace: &Workspace) -> Option<CheckResult> {
    let paths = workspace.list_unsaved_paths();
    if paths.is_empty() {
        return None;
    }
    let detail = format!("read from unsaved editor buffers: {}", join_truncated(paths, 10));
    let result = CheckResult::new(CheckKind::Unsaved, "unsaved text".to_owned());
    Some(result.with_status(CheckStatus::Note, detail))
}
