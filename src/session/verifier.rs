//! Evaluates the work, runs the commands that the evaluation needs and records the report.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

use super::prober::run_probes;
use super::run_executor::RunExecutor;
use super::unsaved_buffers::refresh_unsaved_buffers;
use super::{
    Approvals, ChangeTracker, CommandApproval, CommandRunner, Recorder, Resources, SessionError,
    ToolError,
};
use crate::config::WorkspaceConfig;
use crate::conversation::{ConversationState, DecisionRequest, Event};
use crate::shell::CommandOutput;
use crate::verify::{
    self, CheckResult, Criterion, ExperimentHost, InvalidCriterion, ProbePlan, RunRequest,
    VerificationInput, VerificationReport, Waiver,
};
use crate::workspace::Hash;

const DEFAULT_REJECTION_FEEDBACK: &str = "I do not accept what needs my decision. Keep existing \
    tests as they were and make the checks pass, or tell me why that is not possible.";

/// Selects the recorded runs that a verification may reuse, if their content is still current.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum RerunPolicy {
    /// Reuse runs since the environment may last have changed.
    Stale,
    /// Also rerun commands whose last run has an index below this one.
    Before(usize),
}

pub(crate) struct Verifier {
    recorder: Rc<Recorder>,
    resources: Resources,
    approvals: Rc<Approvals>,
    tracker: Rc<ChangeTracker>,
    commands: Rc<CommandRunner>,
    reevaluated_at: Cell<Option<Instant>>,
}

/// A function of the current work, which runs on a worker thread, possibly more than once.
trait Evaluation<T>: Fn(&VerificationInput) -> T + Send + Sync + 'static {}

impl<T, F: Fn(&VerificationInput) -> T + Send + Sync + 'static> Evaluation<T> for F {}

impl Verifier {
    pub(super) fn new(
        recorder: Rc<Recorder>,
        resources: Resources,
        approvals: Rc<Approvals>,
        tracker: Rc<ChangeTracker>,
        commands: Rc<CommandRunner>,
    ) -> Self {
        Self { recorder, resources, approvals, tracker, commands, reevaluated_at: Cell::new(None) }
    }

    /// Fixes the work's configured checks. Call it before anything that may change files, so that
    /// the work cannot change the config that applies to it. It runs no command.
    pub(crate) fn prepare_for_changes(&self) -> Result<(), SessionError> {
        if self.recorder.state().work.standing_checks.is_some() {
            return Ok(());
        }
        let config =
            WorkspaceConfig::load(&self.resources.workspace).map_err(SessionError::fatal)?;
        let detects_checks = config.checks.is_none();
        let start = Event::BaselineStarted(SystemTime::now());
        self.record_baseline(start, config.checks.unwrap_or_default(), detects_checks)
    }

    /// Records `start`, the event that defines the work's baseline, together with the work's
    /// `checks`. If `detects_checks`, the project's detected checks apply too.
    pub(crate) fn record_baseline(
        &self,
        start: Event,
        checks: Vec<String>,
        detects_checks: bool,
    ) -> Result<(), SessionError> {
        let mut events = vec![start, Event::StandingChecksSet(checks)];
        events.extend(detects_checks.then_some(Event::ChecksDetected(Vec::new())));
        self.recorder.record_events(events)
    }

    /// Evaluates the current work from the recorded runs alone.
    pub(crate) async fn evaluate_with<T: Send + 'static>(
        &self,
        evaluate: impl Fn(&VerificationInput) -> T + Send + Sync + 'static,
    ) -> Result<T, SessionError> {
        Ok(self.evaluate_once(Arc::new(evaluate), 0).await?.0)
    }

    /// Evaluates the current work, running every command that the evaluation requests.
    pub(crate) async fn run_experiment<T: Send + 'static>(
        &self,
        rerun: RerunPolicy,
        evaluate: impl Fn(&VerificationInput) -> T + Send + Sync + 'static,
    ) -> Result<T, SessionError> {
        self.run_until_complete(&mut self.create_executor(), rerun, evaluate).await
    }

    /// Returns `criteria` in normalized form, or a rejection that lists every invalid one.
    pub(crate) async fn validate_criteria(
        &self,
        criteria: Vec<Criterion>,
        validate: fn(Criterion, &VerificationInput) -> Result<Criterion, InvalidCriterion>,
    ) -> Result<Vec<Criterion>, ToolError> {
        let results: Vec<_> = self
            .evaluate_with(move |input| {
                criteria.iter().map(|criterion| validate(criterion.clone(), input)).collect()
            })
            .await?;
        let errors = results.iter().filter_map(|result| result.as_ref().err());
        match errors.map(ToString::to_string).collect::<Vec<_>>() {
            errors if errors.is_empty() => Ok(results.into_iter().flatten().collect()),
            errors => Err(ToolError::Rejected(errors.join("\n"))),
        }
    }

    /// Returns the result of the agent's `command` on the current files, running it if necessary.
    pub(crate) async fn run_new_command(&self, command: &str) -> Result<CommandOutput, ToolError> {
        self.update_project_checks().await?;
        let first_valid_run = self.get_first_valid_run(RerunPolicy::Stale);
        let find_output = {
            let command = command.to_owned();
            Arc::new(move |input: &VerificationInput| verify::find_current_output(&command, input))
        };
        if let (Some(output), _) = self.evaluate_once(find_output, first_valid_run).await? {
            return Ok(output);
        }
        let is_detected = self.recorder.state().work.is_detected_check(command);
        let approval =
            if is_detected { CommandApproval::Detected } else { CommandApproval::Required };
        self.prepare_for_changes()?;
        self.commands.run_check(command, approval).await
    }

    /// Runs the commands that are needed, evaluates every check and records the report.
    pub(crate) async fn run_verification(
        &self,
        rerun: RerunPolicy,
    ) -> Result<VerificationReport, SessionError> {
        self.tracker.flush_changes().await?;
        let mut executor = self.create_executor();
        let report = loop {
            self.update_project_checks().await?;
            // The full evaluation may scan every file, so the runs that it always needs come first.
            self.run_until_complete(&mut executor, rerun, verify::request_first_runs).await?;
            let report =
                self.run_until_complete(&mut executor, rerun, verify::evaluate_work).await?;
            // A criterion may itself have changed files that another check applies to.
            if !self.update_project_checks().await? {
                break report;
            }
        };
        if !report.results().is_empty() {
            self.recorder.record_event(Event::Verified(report.clone()))?;
        }
        Ok(report)
    }

    /// Evaluates the last report again on the current files, without running a command.
    pub(crate) async fn reevaluate_report(&self) -> Result<(), SessionError> {
        self.reevaluated_at.set(Some(Instant::now()));
        let has_task_report = {
            let state = self.recorder.state();
            state.work.report.is_some() && state.active_round().is_none() && !state.work.is_undone
        };
        if !has_task_report {
            return Ok(());
        }
        self.update_project_checks().await?;
        let report = self.evaluate_with(verify::evaluate_work).await?;
        let has_changed = self.recorder.state().work.report.as_ref() != Some(&report);
        if has_changed { self.recorder.record_event(Event::Rechecked(report)) } else { Ok(()) }
    }

    /// Finds the changed hunks that no test notices, if the work's checks hold, and adds them to
    /// the report. It takes at most `budget`.
    pub(crate) async fn probe_hunks(&self, budget: Duration) -> Result<(), SessionError> {
        let has_tests =
            self.recorder.state().work.runs.iter().any(|run| run.outcome.tests.is_some());
        if budget.is_zero() || !has_tests || !self.recorder.state().work.has_final_report() {
            return Ok(());
        }
        let Some(plan) = self.evaluate_with(ProbePlan::new).await? else { return Ok(()) };
        let last_probes = self.recorder.state().work.probes.as_ref().map(|last| last.fingerprint);
        if last_probes != Some(plan.create_report().fingerprint)
            && let Some(report) = run_probes(&self.commands, &plan, budget).await
        {
            self.recorder.record_event(Event::HunksProbed(report))?;
            self.reevaluate_report().await?;
        }
        Ok(())
    }

    /// When [`Self::reevaluate_report`] last started. Until then the report is as it was stored.
    pub(crate) fn reevaluated_at(&self) -> Option<Instant> {
        self.reevaluated_at.get()
    }

    /// Shows the rows of `report` that need the user, and records a waiver if they accept.
    /// Otherwise returns their feedback for the agent.
    pub(crate) async fn request_waiver(
        &self,
        report: &VerificationReport,
    ) -> Result<Option<String>, SessionError> {
        let results: Vec<CheckResult> =
            report.results().iter().filter(|result| result.needs_user()).cloned().collect();
        let waivers = results.iter().filter_map(Waiver::from_result).map(Event::Waived).collect();
        let response = self.approvals.request_decision(DecisionRequest::Waiver(results)).await?;
        if response.is_approval() {
            self.recorder.record_events(waivers).map(|()| None)
        } else {
            Ok(Some(response.text().unwrap_or(DEFAULT_REJECTION_FEEDBACK).to_owned()))
        }
    }

    /// Detects the checks of the packages that the work has touched. Returns whether they changed.
    async fn update_project_checks(&self) -> Result<bool, SessionError> {
        if !self.recorder.state().work.has_changes() {
            return Ok(false);
        }
        // The checks also apply to a change that nothing announced.
        let was_unprepared = self.recorder.state().work.standing_checks.is_none();
        self.prepare_for_changes()?;
        let state = self.recorder.state();
        if state.work.detected_checks.is_none() {
            return Ok(was_unprepared);
        }
        let detect_checks = move |resources: &Resources| {
            let mut checks =
                with_input(resources, &state, None, None, verify::detect_project_checks);
            checks.retain(|check| !state.work.declined_checks.contains(check));
            (state.work.detected_checks.as_ref() != Some(&checks)).then_some(checks)
        };
        match self.resources.run_blocking(detect_checks).await {
            Some(checks) => {
                self.recorder.record_event(Event::ChecksDetected(checks)).map(|()| true)
            }
            None => Ok(false),
        }
    }

    fn create_executor(&self) -> RunExecutor<'_> {
        RunExecutor::new(&self.recorder, &self.commands, self.approvals.is_interactive())
    }

    fn get_first_valid_run(&self, rerun: RerunPolicy) -> usize {
        let first_reusable_run = self.recorder.state().work.first_reusable_run;
        match rerun {
            RerunPolicy::Stale => first_reusable_run,
            RerunPolicy::Before(index) => first_reusable_run.max(index),
        }
    }

    async fn run_until_complete<T: Send + 'static>(
        &self,
        executor: &mut RunExecutor<'_>,
        rerun: RerunPolicy,
        evaluate: impl Evaluation<T>,
    ) -> Result<T, SessionError> {
        let evaluate = Arc::new(evaluate);
        let first_valid_run = self.get_first_valid_run(rerun);
        loop {
            let (result, requests) = self.evaluate_once(evaluate.clone(), first_valid_run).await?;
            if !executor.execute_requests(requests).await? {
                executor.remove_trees(&self.resources).await;
                return Ok(result);
            }
        }
    }

    /// If an event such as an undo is recorded meanwhile, the evaluation starts over.
    async fn evaluate_once<T: Send + 'static>(
        &self,
        evaluate: Arc<impl Evaluation<T>>,
        first_valid_run: usize,
    ) -> Result<(T, Vec<RunRequest>), SessionError> {
        loop {
            let revision = self.recorder.revision();
            let has_runs =
                self.recorder.state().work.runs.iter().any(|run| !run.context.is_syntax_check);
            let fingerprint =
                if has_runs { Some(self.tracker.compute_fingerprint().await?) } else { None };
            let hash_tree = self.tracker.create_tree_hasher();
            let state = self.recorder.state();
            let evaluate = evaluate.clone();
            let task = move |resources: &Resources| {
                refresh_unsaved_buffers(&resources.workspace, &state);
                let requests = Mutex::default();
                let host =
                    ExperimentHost { hash_tree: &hash_tree, first_valid_run, requests: &requests };
                let result = with_input(resources, &state, fingerprint, Some(host), &*evaluate);
                (result, requests.into_inner())
            };
            let output = self.resources.run_blocking(task).await;
            if self.recorder.revision() == revision {
                return Ok(output);
            }
        }
    }
}

fn with_input<T>(
    resources: &Resources,
    state: &ConversationState,
    fingerprint: Option<Hash>,
    host: Option<ExperimentHost>,
    evaluate: impl FnOnce(&VerificationInput) -> T,
) -> T {
    let work = &state.work;
    evaluate(&VerificationInput {
        workspace: &resources.workspace,
        store: &resources.store,
        secrets: &resources.secrets,
        changes: &work.list_all_changes(),
        started_at: work.started_at,
        replacements: &work.replacements,
        criteria: &work.criteria,
        standing_checks: &work.list_standing_checks(),
        runs: &work.runs,
        fingerprint,
        host,
        change_type: work.change_type.map(|claim| claim.change_type),
        waivers: &work.waivers,
        user_messages: &work.requests,
        imported_files: Some(&work.imported_files),
        losses: &work.losses,
        include_coverage: state.round.is_none(),
        is_audit: work.is_audit,
        probes: work.probes.as_ref(),
    })
}
