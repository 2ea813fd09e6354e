//! The long-running operations of the engine. At most one runs at a time.

use super::audit::{AuditRequest, run_audit};
use super::commit::run_commit;
use super::review::run_review;
use crate::agent::{Agent, TaskProfile};
use crate::conversation::{DecisionRequest, Event, StopReason};
use crate::round_runner;
use crate::session::{RerunPolicy, SessionError, ToolError, Update};
use crate::shell::{Access, CommandRequest};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Operation {
    /// Continues the task or the round. The other operations are auxiliary.
    Work,
    Verify,
    Audit(Box<AuditRequest>),
    Review(Option<String>),
    Commit(Option<String>),
    Shell(String),
    Compact,
    ReportContext,
}

impl Operation {
    pub(crate) fn get_interrupt_reason(&self) -> StopReason {
        if *self == Self::Work { StopReason::Interrupted } else { StopReason::AuxiliaryFinished }
    }

    pub(crate) async fn run_to_completion(self, agent: &Agent<'_>) -> StopReason {
        let is_work = self == Self::Work;
        match self.dispatch(agent).await {
            Ok(()) if is_work => StopReason::Finished,
            Ok(()) => StopReason::AuxiliaryFinished,
            Err(ToolError::Rejected(reason)) => {
                agent.session.recorder.publish_update(Update::Rejected(reason));
                StopReason::AuxiliaryFinished
            }
            Err(ToolError::Session(error)) => error.into(),
        }
    }

    async fn dispatch(self, agent: &Agent<'_>) -> Result<(), ToolError> {
        let session = agent.session;
        let is_round_active = session.state().active_round().is_some();
        let open_commit_message = match session.state().find_open_request() {
            Some(DecisionRequest::Commit(proposal)) => Some(proposal.message.clone()),
            _ => None,
        };
        match self {
            Self::Work if open_commit_message.is_some() => {
                run_commit(session, open_commit_message).await?
            }
            Self::Work if is_round_active => round_runner::run_round(agent).await?,
            Self::Work => run_task(agent).await?,
            Self::Verify => {
                let rerun = RerunPolicy::Before(session.state().work.runs.len());
                if session.verifier.run_verification(rerun).await?.results().is_empty() {
                    return Err(ToolError::rejected(
                        "Nothing to verify: no change and no criterion",
                    ));
                }
            }
            Self::Audit(request) => run_audit(session, *request).await?,
            Self::Review(_) | Self::Commit(_) if is_round_active => {
                return Err(ToolError::rejected("A round is open. Finish it first"));
            }
            Self::Review(revision) => run_review(agent, revision).await?,
            Self::Commit(message) => run_commit(session, message).await?,
            Self::Shell(command) => {
                let request =
                    CommandRequest { access: Access::Full, ..CommandRequest::new(command) };
                session.commands.run_user_command(request).await?
            }
            Self::Compact if is_round_active => round_runner::compact_history(agent).await?,
            Self::Compact => agent.compact_history(&TaskProfile).await?,
            Self::ReportContext if is_round_active => round_runner::report_context(agent).await?,
            Self::ReportContext => agent.report_context(&TaskProfile).await?,
        }
        Ok(())
    }
}

async fn run_task(agent: &Agent<'_>) -> Result<(), SessionError> {
    let recorder = &agent.session.recorder;
    let is_plan_open =
        matches!(recorder.state().find_open_request(), Some(DecisionRequest::Plan(_)));
    if recorder.state().context.history.has_stopped() && !is_plan_open {
        // A waiver may have made the report final, and then the model is not needed.
        agent.session.verifier.reevaluate_report().await?;
        let open_items = recorder.state().work.list_open_items().join("\n");
        if !(open_items.is_empty() && recorder.state().work.has_final_report()) {
            let text = format!("The user asks you to go on.\n{open_items}");
            recorder.record_event(Event::system_message(text))?;
        }
    }
    agent.run_loop(&TaskProfile).await
}
