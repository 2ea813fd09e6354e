//! Runs a step of a round in the agent loop.

use super::prompts;
use super::runner::{RoundRunner, resolve_validation_endpoint};
use super::tools::{get_submission_tool_name, list_step_tools};
use crate::agent::{Agent, AgentProfile};
use crate::conversation::{BatchOrigin, ConversationState, Event};
use crate::round::{self, RoundStep, Stage};
use crate::session::{Session, SessionError};
use crate::tools::{ToolSet, list_mcp_tools};

const MAX_REMINDERS: usize = 2;

pub(crate) struct RoundStepProfile<'a> {
    runner: &'a RoundRunner<'a>,
    stage: Stage,
    step: RoundStep,
    has_mcp_tools: bool,
    initial_batch_count: usize,
}

/// Runs the agent until it completes the step, or until a precondition must be checked again.
pub(crate) async fn run_agent_step(
    runner: &RoundRunner<'_>,
    agent: &Agent<'_>,
) -> Result<(), SessionError> {
    let session = runner.session;
    let profile = RoundStepProfile::new(runner);
    let is_validation = profile.stage == Stage::Validation;
    let endpoint = if is_validation { resolve_validation_endpoint(session)? } else { None };
    let _override = endpoint.map(|endpoint| session.model.override_endpoint(endpoint));
    if !runner.round().is_prompt_sent {
        let mut text = prompts::build_step_prompt(runner);
        if is_validation && session.state().context.history.messages().is_empty() {
            text = format!("{}\n{text}", prompts::format_round_diff(session).await);
        }
        let prompt = Event::system_message(text);
        session.recorder.record_events(vec![prompt, round::Event::StepPromptSent.into()])?;
    } else if session.state().context.history.has_stopped() {
        let hint = profile.format_completion_hint();
        runner.record_event(Event::system_message(format!("Go on. {hint}")))?;
    }
    agent.run_loop(&profile).await?;
    if profile.is_finished(&session.state()) {
        Ok(())
    } else if profile.step == RoundStep::Observe {
        runner.record_event(round::Event::ObservationEnded)
    } else {
        Err(SessionError::NoProgress(format!(
            "The agent stopped in {} ({}) without submitting. Tell it what to do, or resume",
            profile.stage, profile.step
        )))
    }
}

impl<'a> RoundStepProfile<'a> {
    pub(crate) fn new(runner: &'a RoundRunner<'a>) -> Self {
        let round = runner.round();
        let (stage, step) = round.next_step();
        // The validator needs MCP tools only to carry out a procedure.
        let has_procedure =
            round.list_verifications().any(|verification| verification.criterion().is_none());
        let has_mcp_tools =
            stage == Stage::Implementation || (stage == Stage::Validation && has_procedure);
        Self {
            runner,
            stage,
            step,
            has_mcp_tools,
            initial_batch_count: runner.read_cursor().batches,
        }
    }

    fn format_completion_hint(&self) -> String {
        let tool_name = get_submission_tool_name(self.step).unwrap_or("its submission");
        format!("This step ends only when `{tool_name}` is accepted.")
    }
}

impl AgentProfile for RoundStepProfile<'_> {
    fn build_system_prompt(&self, _: &Session) -> String {
        prompts::build_system_prompt(self.stage)
    }

    async fn list_tools(&self, session: &Session) -> Result<ToolSet<'_>, SessionError> {
        let tools = list_step_tools(self.runner, self.stage, self.step);
        Ok(if self.has_mcp_tools {
            tools.with_tools(list_mcp_tools(session).await?)
        } else {
            tools
        })
    }

    fn is_finished(&self, state: &ConversationState) -> bool {
        let mut new_batches = state.batches.iter().skip(self.initial_batch_count);
        state.active_round().is_none_or(|round| round.next_step() != (self.stage, self.step))
            || new_batches.any(|batch| batch.origin == BatchOrigin::Captured)
    }

    async fn handle_stop(&self, session: &Session) -> Result<Option<Event>, SessionError> {
        // In Observe, stopping is how the agent reports that a procedure cannot be observed.
        let max_reminders = if self.step == RoundStep::Observe { 1 } else { MAX_REMINDERS };
        Ok((session.state().reminder_count < max_reminders).then(|| {
            let hint = self.format_completion_hint();
            Event::reminder(format!("{hint} If you need the user, call `ask_user`."))
        }))
    }

    fn build_state_summary(&self, _: &Session) -> String {
        prompts::build_state_summary(self.runner)
    }
}
