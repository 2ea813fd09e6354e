//! The `coverage` row: the evidence is what the work's change type demands, and accounts for
//! every changed file.

use std::collections::HashSet;

use super::effect::{Effect, Effort, find_effect};
use super::expectations::SuiteCommand;
use crate::change::FileChange;
use crate::document::{is_prose, is_source_code};
use crate::shell::only_reads_text;
use crate::text_format::{format_count, join_truncated};
use crate::verify::check_result::{CheckStatus, MAX_DETAIL_ITEMS};
use crate::verify::evidence::CoverageEvidence;
use crate::verify::experiment::{Experiment, MissingRun, TreeKind};
use crate::verify::lockfile::has_changed_manifest;
use crate::verify::{Basis, ChangeType, CheckKind, CheckResult, Location};
use crate::workspace::{Hash, RelPath};

/// What must fail on the baseline and pass now.
#[derive(Clone, Copy, PartialEq, Eq)]
enum RequiredEffect {
    /// A test, or a command that runs the code.
    Behavior,
    AnyCriterion,
    /// Nothing, but a new test that shows the change improves the basis.
    Optional,
    Nothing,
}

/// What the commands of a work show.
#[derive(Default)]
struct CommandEvidence {
    /// The strongest effect, with its description.
    effect: Option<(Basis, String)>,
    /// Whether a command's success says something about every file that is not prose.
    covers_code: bool,
    /// Why a command could not be run on the old code.
    tree_error: Option<String>,
}

/// Returns the row, and the basis that the work's commands provide.
pub(crate) fn check_coverage(
    file_evidence: &[CoverageEvidence],
    commands: &[SuiteCommand],
    experiment: &Experiment,
) -> (CheckResult, Basis) {
    let input = experiment.input;
    let label = format!("evidence for {}", format_count(input.changes.len(), "changed file"));
    let mut result = CheckResult::new(CheckKind::Coverage, label);
    result.input_hash = Hash::from_json(&input.changes);
    if commands.iter().any(|suite| suite.current.is_none()) {
        return (result.into_missing_run(), Basis::Text);
    }
    let changes: Vec<&FileChange> =
        input.changes.iter().filter(|change| !input.is_imported(change)).collect();
    let has_tests = commands.iter().any(runs_passing_tests);
    let required = if changes.is_empty() {
        RequiredEffect::Nothing
    } else {
        select_required_effect(has_tests, experiment)
    };
    let has_text_effect = file_evidence.iter().any(|evidence| evidence.is_fail_to_pass);
    let is_effect_missing = |evidence: &CommandEvidence| match required {
        RequiredEffect::Behavior => evidence.effect.is_none(),
        RequiredEffect::AnyCriterion => evidence.effect.is_none() && !has_text_effect,
        RequiredEffect::Optional | RequiredEffect::Nothing => false,
    };
    let mut uncovered_paths = list_uncovered_paths(&changes, file_evidence, input.changes);
    if input.is_audit {
        uncovered_paths.retain(|path| is_source_code(path));
    }
    let has_uncovered_code = uncovered_paths.iter().any(|path| !is_prose(path));
    let is_lacking = |evidence: &CommandEvidence| {
        is_effect_missing(evidence) || (has_uncovered_code && !evidence.covers_code)
    };
    let Ok(evidence) = collect_command_evidence(commands, required, is_lacking, experiment) else {
        return (result.into_missing_run(), Basis::Text);
    };
    if evidence.covers_code {
        // Tests provide no evidence about prose.
        uncovered_paths.retain(|path| is_prose(path));
    }

    let mut reasons = Vec::new();
    if !uncovered_paths.is_empty() {
        let paths = join_truncated(&uncovered_paths, MAX_DETAIL_ITEMS);
        if input.is_audit && !is_effect_missing(&evidence) {
            let detail = format!("the project has no check that runs {paths}");
            return (result.into_user_decision(detail), Basis::Text);
        }
        reasons.push(format!(
            "no criterion covers {paths}: add a criterion on the new content of each"
        ));
        result.locations = uncovered_paths
            .into_iter()
            .map(|path| Location { path: path.clone(), line: 1 })
            .collect();
    }
    if is_effect_missing(&evidence) {
        match evidence.tree_error {
            Some(error) if reasons.is_empty() => {
                let detail = format!("the old code could not be run: {error}");
                return (result.into_user_decision(detail), Basis::Text);
            }
            _ => reasons.push(describe_missing_effect(required).to_owned()),
        }
    }
    if !reasons.is_empty() {
        return (result.with_status(CheckStatus::Failed, reasons.join("; ")), Basis::Text);
    }
    let (basis, description) = evidence.effect.unwrap_or((Basis::Text, String::new()));
    (result.with_status(CheckStatus::Passed, description), basis)
}

/// `echo` and `cat` can print what a test runner would, so a text check does not count.
pub(crate) fn runs_passing_tests(suite: &SuiteCommand) -> bool {
    suite.current.is_some_and(|outcome| outcome.has_passing_tests())
        && !only_reads_text(&suite.command)
}

fn select_required_effect(has_tests: bool, experiment: &Experiment) -> RequiredEffect {
    let changes_code = || {
        let split = experiment.get_split();
        split.has_source_code_changes() || split.has_test_changes()
    };
    match experiment.input.change_type {
        Some(ChangeType::Fix | ChangeType::Feature) if changes_code() => RequiredEffect::Behavior,
        Some(ChangeType::Refactor) if has_tests && changes_code() => RequiredEffect::Nothing,
        None if experiment.input.is_audit => RequiredEffect::Optional,
        _ => RequiredEffect::AnyCriterion,
    }
}

/// Tries each command in turn, and spends runs only while `is_lacking` holds for the evidence.
fn collect_command_evidence(
    commands: &[SuiteCommand],
    required: RequiredEffect,
    is_lacking: impl Fn(&CommandEvidence) -> bool,
    experiment: &Experiment,
) -> Result<CommandEvidence, MissingRun> {
    let covers_code = commands.iter().any(|suite| suite.is_standing || runs_passing_tests(suite));
    let mut evidence = CommandEvidence { covers_code, ..Default::default() };
    // A criterion is usually narrower than a check, and so cheaper.
    for suite in commands.iter().rev() {
        let Some(current) =
            suite.current.filter(|outcome| outcome.is_passing() || outcome.has_passing_tests())
        else {
            continue;
        };
        let is_text_check = only_reads_text(&suite.command);
        let effort = if is_lacking(&evidence) { Effort::Exhaustive } else { Effort::NewTestsOnly };
        let is_done = effort == Effort::NewTestsOnly
            && (required == RequiredEffect::Nothing || evidence.effect.is_some());
        if is_done || (is_text_check && required == RequiredEffect::Behavior) {
            continue;
        }
        let Some((tree, max_basis)) = select_comparison_tree(is_text_check, experiment) else {
            continue;
        };
        match find_effect(&suite.command, current, tree, effort, experiment) {
            Ok(Effect::Shown { basis, description }) => {
                let basis = if basis > max_basis && !current.has_passing_tests() {
                    Basis::Text
                } else {
                    basis.min(max_basis)
                };
                evidence.covers_code = true;
                evidence.effect = evidence.effect.max(Some((basis, description)));
            }
            Ok(Effect::Unknown(error)) => evidence.tree_error = Some(error),
            Ok(Effect::None) => {}
            Err(MissingRun) if effort == Effort::NewTestsOnly => break,
            Err(missing) => return Err(missing),
        }
    }
    Ok(evidence)
}

/// Returns the tree on which a command must fail, and the strongest basis that this can give.
fn select_comparison_tree(
    is_text_check: bool,
    experiment: &Experiment,
) -> Option<(TreeKind, Basis)> {
    let split = experiment.get_split();
    if is_text_check {
        Some((TreeKind::Baseline, Basis::Text))
    } else if split.has_source_code_changes() || !split.has_test_changes() {
        Some((TreeKind::BaselineSource, Basis::Fixed))
    } else if experiment.input.change_type == Some(ChangeType::Fix)
        && !split.baseline_test_files().iter().any(|(_, old)| old.is_some())
    {
        // New tests or scripts alone fix nothing, although they fail to run where they are absent.
        None
    } else {
        // The work is about the tests themselves, so no fix of the source is shown.
        Some((TreeKind::Baseline, Basis::Tested))
    }
}

fn describe_missing_effect(required: RequiredEffect) -> &'static str {
    match required {
        RequiredEffect::Behavior => {
            "no test or command fails on the old code and passes now: add a test that shows the \
             change, or a command criterion that runs the code. Text criteria do not count"
        }
        RequiredEffect::AnyCriterion | RequiredEffect::Optional | RequiredEffect::Nothing => {
            "no criterion failed before the work and passes now: add a test or command that shows \
             the change, `present` for new text, `absent` for old text, or `exists` for a file with \
             no text"
        }
    }
}

fn list_uncovered_paths<'a>(
    changes: &[&'a FileChange],
    evidence: &[CoverageEvidence],
    all_changes: &[FileChange],
) -> Vec<&'a RelPath> {
    let covered_paths: HashSet<&RelPath> =
        evidence.iter().flat_map(|evidence| &evidence.covered_paths).collect();
    let is_covered = |change: &FileChange| {
        covered_paths.contains(&change.path)
            || is_covered_by_automatic_checks(change)
            || has_changed_manifest(&change.path, all_changes)
    };
    changes.iter().filter(|change| !is_covered(change)).map(|change| &change.path).collect()
}

/// Whether the `gone` and `links` checks fully verify `change`: a deletion, a link rewrite, or a
/// move that leaves the content unchanged.
fn is_covered_by_automatic_checks(change: &FileChange) -> bool {
    let is_pure_move = change.from.is_some() && change.before == change.after;
    change.after.is_none() || change.links_only || is_pure_move
}
