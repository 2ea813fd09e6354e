//! Runs a round's checks with the verifier that tasks use, and records the results as evidence.

use std::collections::BTreeSet;

use super::preconditions::resolve_unknown_outcome;
use super::runner::RoundRunner;
use crate::agent::build_user_message;
use crate::conversation::Event;
use crate::round::{Candidate, EvidenceOutcome, EvidencePurpose, Id, PendingCheck, Round, Stage};
use crate::session::{RerunPolicy, Session, SessionError};
use crate::verify::{self, CheckResult, Criterion, Verdict, VerificationInput, VerificationReport};
use crate::work::WorkState;

type CheckEvidence = (EvidencePurpose, BTreeSet<Id>, EvidenceOutcome);

/// The result of one check of earlier acceptance.
struct EarlierResult {
    check: PendingCheck,
    outcome: EvidenceOutcome,
    is_passed: bool,
    is_regression: bool,
    /// Whether it is a regression, or a check that this round broke.
    needs_repair: bool,
}

pub(crate) async fn run_checks(runner: &RoundRunner<'_>) -> Result<(), SessionError> {
    let session = runner.session;
    let round = runner.round();
    let is_validation = round.stage() == Stage::Validation;
    let planned = round.list_planned_checks();
    let earlier = round.list_earlier_checks(&runner.project);
    let commands: Vec<&str> =
        planned.iter().chain(&earlier).filter_map(|check| check.criterion.command()).collect();
    let standing_checks = session.state().work.list_standing_checks();
    let will_run = |command: &str| {
        commands.contains(&command) || standing_checks.iter().any(|check| check == command)
    };
    if resolve_unknown_outcome(runner, will_run).await?.is_break() {
        return Ok(());
    }
    add_criteria(session, planned.iter())?;
    session.verifier.prepare_for_changes()?;

    let rerun = RerunPolicy::Before(round.attempt.retry_cursor.finished_runs);
    // Passing the earlier and the standing checks is the implementer's job, so Validation runs
    // only stale ones.
    let shared_rerun = if is_validation { RerunPolicy::Stale } else { rerun };
    evaluate_checks(session, rerun, &planned, verify::evaluate_criterion).await?;
    let earlier = check_earlier_acceptance(runner, &round, earlier, shared_rerun).await?;
    update_criteria(session, &round, &earlier).await?;
    let report = verify_with_user(session, shared_rerun).await?;
    let mut evidence = collect_report_evidence(&session.state().work, &planned, &report);
    if is_validation || report.is_passed() {
        label_passes_on_old_code(session, &planned, &mut evidence).await?;
    }
    let reported = earlier.into_iter().filter(|result| is_validation || result.needs_repair);
    evidence.extend(
        reported.map(|result| (result.check.purpose, result.check.targets, result.outcome)),
    );

    let hash = session.tracker.compute_fingerprint().await?;
    let candidate = match round.candidate {
        Some(delivered) if is_validation && delivered.hash == hash => delivered,
        // The evidence is about other content. The drift precondition handles that next.
        Some(_) if is_validation => return Ok(()),
        _ => Candidate { hash, snapshot: session.tracker.take_snapshot().await? },
    };
    runner.record_event(round.build_checks_event(candidate, evidence))
}

/// Applies `evaluate` to the criterion of each of `checks`, running the commands that it needs.
async fn evaluate_checks<T: Send + 'static>(
    session: &Session,
    rerun: RerunPolicy,
    checks: &[PendingCheck],
    evaluate: fn(&Criterion, &VerificationInput) -> T,
) -> Result<Vec<T>, SessionError> {
    if checks.is_empty() {
        return Ok(Vec::new());
    }
    let criteria: Vec<Criterion> = checks.iter().map(|check| check.criterion.clone()).collect();
    let evaluate_all = move |input: &VerificationInput| -> Vec<T> {
        criteria.iter().map(|criterion| evaluate(criterion, input)).collect()
    };
    session.verifier.run_experiment(rerun, evaluate_all).await
}

async fn check_earlier_acceptance(
    runner: &RoundRunner<'_>,
    round: &Round,
    checks: Vec<PendingCheck>,
    rerun: RerunPolicy,
) -> Result<Vec<EarlierResult>, SessionError> {
    let earlier_acceptance = runner.project.list_earlier_acceptance(&round.specification);
    let passing_ids: BTreeSet<Id> =
        earlier_acceptance.filter(|last| last.is_passing()).map(|last| last.target.id).collect();
    let results = evaluate_checks(runner.session, rerun, &checks, |criterion, input| {
        let result = verify::evaluate_criterion(criterion, input);
        let is_broken = result.is_failure() && verify::selects_no_test(criterion, input);
        (result, is_broken)
    });
    let results = results.await?;
    let build_result = |(check, (result, is_broken)): (PendingCheck, (CheckResult, bool))| {
        let has_passed_before = result.baseline_status().is_some_and(Verdict::is_passed);
        let was_passing = !check.targets.is_disjoint(&passing_ids);
        let needs_repair =
            result.is_failure() && (has_passed_before || (was_passing && !is_broken));
        let mut outcome = EvidenceOutcome::from(&result);
        outcome.set_broken(is_broken);
        EarlierResult {
            check,
            outcome,
            is_passed: result.status().is_passed(),
            is_regression: needs_repair && !is_broken,
            needs_repair,
        }
    };
    Ok(checks.into_iter().zip(results).map(build_result).collect())
}

/// Marks each command in `evidence` that also passes with the new tests on the old code. Such a
/// check does not show that the round had an effect.
async fn label_passes_on_old_code(
    session: &Session,
    planned: &[PendingCheck],
    evidence: &mut [CheckEvidence],
) -> Result<(), SessionError> {
    let results =
        evaluate_checks(session, RerunPolicy::Stale, planned, verify::passes_on_old_code).await?;
    for (check, passes) in planned.iter().zip(results) {
        if let Some(passes) = passes
            && let Some((.., outcome)) =
                evidence.iter_mut().find(|(purpose, ..)| *purpose == check.purpose)
        {
            outcome.set_passed_before(passes);
        }
    }
    Ok(())
}

/// Verifies, and lets the user decide rows that need them. A rejected row stays FAILED.
async fn verify_with_user(
    session: &Session,
    rerun: RerunPolicy,
) -> Result<VerificationReport, SessionError> {
    let report = session.verifier.run_verification(rerun).await?;
    if !report.is_awaiting_user() {
        return Ok(report);
    }
    match session.verifier.request_waiver(&report).await? {
        None => session.verifier.run_verification(RerunPolicy::Stale).await,
        Some(feedback) => {
            session.recorder.record_event(build_user_message(session, feedback, Vec::new()))?;
            Ok(report)
        }
    }
}

/// New test failures that the validator's own commands showed are evidence, even if not collected.
pub(super) async fn record_test_failures(runner: &RoundRunner<'_>) -> Result<(), SessionError> {
    let Some(candidate) = runner.round().candidate else { return Ok(()) };
    let results = runner
        .session
        .verifier
        .run_experiment(RerunPolicy::Stale, verify::evaluate_observed_tests)
        .await?;
    for result in results.iter().filter(|result| result.is_failure()) {
        let round = runner.round();
        if round.list_failed_evidence().all(|evidence| evidence.subject() != result.label()) {
            let purpose = EvidencePurpose::Automatic;
            runner.record_event(round.build_evidence_event(
                purpose,
                BTreeSet::new(),
                result.into(),
                candidate.hash,
            ))?;
        }
    }
    Ok(())
}

/// Registers the `earlier` checks that the verification table must have, and withdraws each
/// criterion that the round no longer requires.
async fn update_criteria(
    session: &Session,
    round: &Round,
    earlier: &[EarlierResult],
) -> Result<(), SessionError> {
    let passed = earlier.iter().filter(|result| result.is_passed).map(|result| &result.check);
    let regressed =
        earlier.iter().filter(|result| result.is_regression).map(|result| &result.check);
    let required: Vec<&Criterion> = (round.list_verifications())
        .filter_map(|verification| verification.criterion())
        .chain(passed.clone().chain(regressed.clone()).map(|check| &check.criterion))
        .collect();
    let obsolete_ids: Vec<_> = (session.state().work.active_criteria())
        .filter(|registered| !registered.is_from_user && !required.contains(&&registered.criterion))
        .map(|registered| registered.id)
        .collect();
    for id in obsolete_ids {
        let reason = "the round no longer requires it".to_owned();
        session.recorder.record_event(Event::CriterionWithdrawn { id, reason, by_user: false })?;
    }
    // The table omits earlier checks, but must not pass while one of them has regressed.
    add_criteria(session, regressed)?;

    // A command may pass only because the round edited its tests. As a criterion, it is subject to
    // the `tests` row.
    let commands: Vec<&PendingCheck> =
        passed.filter(|check| check.criterion.command().is_some()).collect();
    let criteria: Vec<Criterion> = commands.iter().map(|check| check.criterion.clone()).collect();
    let evaluate =
        move |input: &VerificationInput| verify::has_changed_expectations(&criteria, input);
    if !commands.is_empty() && session.verifier.run_experiment(RerunPolicy::Stale, evaluate).await?
    {
        add_criteria(session, commands.into_iter())?;
    }
    Ok(())
}

/// Makes `checks` criteria of the work, so that they are displayed and become stale as in a task.
fn add_criteria<'a>(
    session: &Session,
    checks: impl Iterator<Item = &'a PendingCheck>,
) -> Result<(), SessionError> {
    let is_new = |criterion: &Criterion| !session.state().work.has_active_criterion(criterion);
    let criteria: Vec<_> = checks.map(|check| check.criterion.clone()).filter(is_new).collect();
    if criteria.is_empty() {
        return Ok(());
    }
    session.recorder.record_event(Event::CriteriaAdded { criteria, by_user: false })
}

/// The evidence of the `planned` checks, followed by that of the automatic and the user's rows.
fn collect_report_evidence(
    work: &WorkState,
    planned: &[PendingCheck],
    report: &VerificationReport,
) -> Vec<CheckEvidence> {
    let find_registered = |result: &CheckResult| work.find_criterion(result.id()?);
    let find_evidence = |check: &PendingCheck| {
        let result = report.results().iter().find(|result| {
            find_registered(result).is_some_and(|registered| {
                registered.criterion == check.criterion && registered.waiver_reason.is_none()
            })
        });
        Some((check.purpose.clone(), check.targets.clone(), EvidenceOutcome::from(result?)))
    };
    let automatic = report
        .results()
        .iter()
        .filter(|result| find_registered(result).is_none_or(|registered| registered.is_from_user))
        .map(|result| (EvidencePurpose::Automatic, BTreeSet::new(), result.into()));
    planned.iter().filter_map(find_evidence).chain(automatic).collect()
}
