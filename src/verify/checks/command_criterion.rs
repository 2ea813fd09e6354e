//! A `command` criterion: it must succeed, apart from failures that predate the work.

use crate::shell::TestCase;
use crate::text_format::format_count;
use crate::verify::CheckResult;
use crate::verify::check_result::CheckStatus;
use crate::verify::experiment::{
    Experiment, MissingRun, Outcome, RunQuery, TreeKind, format_test_ids, subtract_failures,
};
use crate::verify::replaced_value::find_whole_words;

pub(crate) fn check_command_criterion(
    mut result: CheckResult,
    command: &str,
    known_failures: &[String],
    experiment: &Experiment,
) -> CheckResult {
    let query = RunQuery::new(command, TreeKind::Workspace);
    result.input_hash = experiment.input.fingerprint.unwrap_or(result.input_hash);
    let evaluation = evaluate_command(&query, known_failures, experiment);
    let baseline_query = query.with_tree(TreeKind::Baseline);
    // A round distinguishes a regression from a check that was already failing.
    let needs_baseline =
        !experiment.input.include_coverage && matches!(evaluation, Ok((CheckStatus::Failed, _)));
    let baseline = if needs_baseline {
        experiment.get_outcome(&baseline_query).ok()
    } else if evaluation.is_ok() {
        experiment.find_outcome(&baseline_query)
    } else {
        None
    };
    result.baseline_status = baseline.map(|outcome| CheckStatus::from_passed(outcome.is_passing()));
    match evaluation {
        Ok((status, detail)) => result.with_status(status, detail),
        Err(MissingRun) => experiment.report_missing_run(result),
    }
}

fn evaluate_command(
    query: &RunQuery,
    known_failures: &[String],
    experiment: &Experiment,
) -> Result<(CheckStatus, String), MissingRun> {
    let is_listed = |case: &&TestCase| known_failures.iter().any(|name| is_name_of(case, name));
    let mut current = experiment.get_outcome(query)?;
    if !current.list_failures().iter().all(is_listed) {
        current = experiment.get_confirmed_outcome(query)?;
    }
    if current.is_empty_run() {
        return Ok((CheckStatus::Failed, "it ran no test".to_owned()));
    } else if current.is_passing() {
        return Ok((CheckStatus::Passed, current.format_pass_count()));
    }
    let failures = current.list_failures();
    if failures.is_empty() || !failures.iter().all(is_listed) {
        let hint = format_known_failures_hint(query, current, experiment).unwrap_or_default();
        return Ok((CheckStatus::Failed, current.format_failure() + &hint));
    }
    Ok(match find_invalid_exemption(query, current, experiment)? {
        Some(reason) => (CheckStatus::Failed, reason),
        None => (CheckStatus::Passed, format_still_failing(current)),
    })
}

/// Returns why the failures of `current`, all of which are listed as known, cannot be excused.
fn find_invalid_exemption(
    query: &RunQuery,
    current: Outcome,
    experiment: &Experiment,
) -> Result<Option<String>, MissingRun> {
    let failures = current.list_failures();
    let is_requested = |case: &&TestCase| {
        let mut messages = experiment.input.user_messages.iter();
        !case.name.is_empty()
            && messages.any(|text| find_whole_words(text, &case.name).next().is_some())
    };
    if let Some(case) = failures.iter().copied().find(is_requested) {
        return Ok(Some(format!("the user named {}, so it must pass", case.id)));
    } else if !current.is_complete() || !current.has_passing_tests() {
        let reason = "a known failure keeps the other tests from running";
        return Ok(Some(format!("{reason}: {}", current.format_failure())));
    } else if !experiment.can_request_runs() {
        return Ok(None);
    }
    let baseline = experiment.get_outcome(&query.with_tree(TreeKind::Baseline))?;
    let new_failures = list_new_failures(current, baseline, experiment);
    Ok((!new_failures.is_empty()).then(|| {
        format!(
            "listed as known, but not failing on the baseline: {}",
            format_test_ids(&new_failures)
        )
    }))
}

fn format_known_failures_hint(
    query: &RunQuery,
    current: Outcome,
    experiment: &Experiment,
) -> Option<String> {
    let baseline = experiment.find_outcome(&query.with_tree(TreeKind::Baseline))?;
    let has_only_old_failures = !current.list_failures().is_empty()
        && list_new_failures(current, baseline, experiment).is_empty();
    has_only_old_failures.then(|| {
        ". These failed before the work too; if they are unrelated, list them in `known_failures`".to_owned()
    })
}

/// The failures of `current` that `baseline` does not have.
pub(crate) fn list_new_failures<'a>(
    current: Outcome<'a>,
    baseline: Outcome,
    experiment: &Experiment,
) -> Vec<&'a TestCase> {
    let baseline_ids = || baseline.list_failures().into_iter().map(|case| case.id.clone());
    let by_id = subtract_failures(current.list_failures(), baseline_ids());
    if by_id.is_empty() {
        return by_id;
    }
    let renamed_ids = baseline_ids().map(|id| experiment.get_split().apply_renames(&id));
    let by_renamed_id = subtract_failures(current.list_failures(), renamed_ids);
    std::cmp::min_by_key(by_id, by_renamed_id, Vec::len)
}

/// Such as "12 tests pass; 1 test still fails, as it did before: tests/a.py::test_b".
pub(crate) fn format_still_failing(outcome: Outcome) -> String {
    let failures = outcome.list_failures();
    let verb = if failures.len() == 1 { "fails, as it did" } else { "fail, as they did" };
    format!(
        "{}; {} still {verb} before: {}",
        outcome.format_pass_count(),
        format_count(failures.len(), "test"),
        format_test_ids(&failures)
    )
}

fn is_name_of(case: &TestCase, name: &str) -> bool {
    let name = name.trim();
    let is_id_suffix = case.id.strip_suffix(name).is_some_and(|prefix| {
        !prefix.ends_with(|character: char| character.is_alphanumeric() || character == '_')
    });
    !name.is_empty() && (case.name == name || is_id_suffix)
}
