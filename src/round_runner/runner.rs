//! The inputs of every step: the session, and the project as it was last loaded.

use super::sources::with_sources;
use super::{StoreError, store};
use crate::config::{Endpoint, Mode, ModelArgs, WorkspaceConfig};
use crate::conversation::{ConversationState, Event};
use crate::round::{
    CitableSources, ConversationCursor, DesignItem, ItemReport, ItemStatus, Project, Round,
};
use crate::session::{Resources, Session, SessionError};
use crate::verify::list_project_checks;
use crate::work::{Plan, PlanStep, StepStatus};

pub(crate) struct RoundRunner<'a> {
    pub session: &'a Session,
    pub project: Project,
}

impl<'a> RoundRunner<'a> {
    pub(crate) async fn load(session: &'a Session) -> Result<Self, SessionError> {
        let records = session.state().round.as_ref().map(|round| round.records.clone());
        let check_records = move |resources: &Resources| {
            store::check_round_records(&resources.workspace, &records.unwrap_or_default())
        };
        session.resources.run_blocking(check_records).await?;
        Ok(Self { session, project: load_project(session).await? })
    }

    /// A copy of the round's current state.
    pub(crate) fn round(&self) -> Round {
        self.session.state().round.clone().unwrap_or_default()
    }

    pub(crate) fn record_event(&self, event: impl Into<Event>) -> Result<(), SessionError> {
        self.session.recorder.record_event(event)
    }

    pub(crate) fn read_cursor(&self) -> ConversationCursor {
        read_cursor(&self.session.state())
    }

    /// The work's standing checks, or the workspace's if the work has not adopted them yet.
    pub(super) fn load_standing_checks(&self) -> Result<Vec<String>, SessionError> {
        let Resources { workspace, store, secrets } = &self.session.resources;
        if self.session.state().work.standing_checks.is_some() {
            return Ok(self.session.state().work.list_standing_checks());
        }
        // `list_project_checks` does not report an invalid config.
        WorkspaceConfig::load(workspace).map_err(SessionError::fatal)?;
        Ok(list_project_checks(workspace, store, secrets).0)
    }

    pub(crate) fn with_sources<T>(&self, validate: impl FnOnce(&CitableSources) -> T) -> T {
        with_sources(&self.session.state(), &self.session.resources.workspace, validate)
    }
}

/// An inconsistency may be another session's commit in progress, so it is retried under the lock.
pub(crate) async fn load_project(session: &Session) -> Result<Project, SessionError> {
    let load =
        || session.resources.run_blocking(|resources| store::load_project(&resources.workspace));
    if let Ok(project) = load().await {
        return Ok(project);
    }
    let _guard = session.write_lock.acquire().await?;
    Ok(load().await?)
}

pub(super) fn require_write_mode(session: &Session) -> Result<(), SessionError> {
    if session.approvals.mode() == Mode::ReadOnly {
        let reason = "A round writes Records and changes files, so it cannot run in read-only mode";
        return Err(SessionError::NoProgress(reason.to_owned()));
    }
    Ok(())
}

/// Resolves the user config's `validation_profile`. Returns `None` if it is not set.
pub(super) fn resolve_validation_endpoint(
    session: &Session,
) -> Result<Option<Endpoint>, SessionError> {
    let Some(name) = &session.config.validation_profile else { return Ok(None) };
    let args = ModelArgs { profile: Some(name.clone()), ..ModelArgs::default() };
    Endpoint::resolve(&args, &session.config)
        .map_err(|error| SessionError::fatal(format!("`validation_profile` is invalid: {error}")))
}

/// Converts the design's items to the plan that front ends display.
pub(crate) fn build_plan_event(round: &Round, reports: &[ItemReport]) -> Event {
    let build_step = |item: &DesignItem| {
        let status = match reports.iter().find(|report| report.id == item.id) {
            None => StepStatus::Pending,
            Some(report) if report.status == ItemStatus::Incomplete => StepStatus::Blocked,
            Some(_) => StepStatus::Done,
        };
        PlanStep { text: format!("{} {}", item.id, item.text), status }
    };
    let goal = round.specification.summary.clone();
    Event::PlanSet(Plan { goal, steps: round.design.items.iter().map(build_step).collect() })
}

pub(crate) fn read_cursor(state: &ConversationState) -> ConversationCursor {
    ConversationCursor {
        batches: state.batches.len(),
        runs: state.executions.len(),
        finished_runs: state.work.runs.len(),
        decisions: state.decisions.len(),
        messages: state.work.requests.len(),
        tests_waived: !state.work.waivers.is_empty(),
    }
}

impl From<StoreError> for SessionError {
    fn from(error: StoreError) -> Self {
        Self::fatal(error)
    }
}
