//! Handles commands in order, while at most one [`Operation`] runs as a separate task.

use std::rc::Rc;
use std::time::Duration;

use futures::future::OptionFuture;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::{JoinHandle, spawn_local};

use super::EngineCommand;
use super::operation::Operation;
use crate::agent::{self, Agent, WorkspaceContext};
use crate::conversation::{
    BatchOrigin, BatchState, DecisionRequest, DecisionResponse, Event, NoticeLevel, StopReason,
};
use crate::id::BatchId;
use crate::model::Image;
use crate::round_runner;
use crate::session::{InterruptSignal, Session, SessionError, ToolError, Update, rewind_session};
use crate::task::join_task;
use crate::verify::{self, Criterion, Waiver};
use crate::workspace::RelPath;
use crate::workspace::watch::Watcher;

struct EngineLoop {
    session: Rc<Session>,
    context: Rc<WorkspaceContext>,
    /// Raising it drops the operation's future, even while a command is being handled.
    interrupt: InterruptSignal,
    operation: Option<JoinHandle<StopReason>>,
    /// The hunk probes, which run only while no operation does.
    probes: Option<JoinHandle<()>>,
    watcher: Option<Watcher>,
    is_idle_awaited: bool,
}

/// Returns when `commands` is closed. The sender raises `interrupt` before it closes them.
pub(crate) async fn run_event_loop(
    session: Session,
    mut commands: UnboundedReceiver<EngineCommand>,
    interrupt: InterruptSignal,
) {
    let session = Rc::new(session);
    let mut engine = EngineLoop {
        session: session.clone(),
        context: Rc::default(),
        interrupt,
        operation: None,
        probes: None,
        watcher: None,
        is_idle_awaited: false,
    };
    spawn_local({
        let session = session.clone();
        let context = engine.context.clone();
        async move {
            tokio::join!(session.run_background_tasks(), context.prefetch_environment(&session));
        }
    });
    let mut result = session.recover_from_crash().await.map_err(ToolError::from);
    loop {
        engine.report_error(result);
        if engine.operation.is_none() && std::mem::take(&mut engine.is_idle_awaited) {
            session.recorder.publish_update(Update::Idle);
        }
        engine.start_watcher_if_needed();
        let can_reevaluate =
            engine.operation.is_none() || session.state().pending_decision().is_some();
        let watcher = if can_reevaluate { engine.watcher.as_ref() } else { None };
        let file_change =
            watcher.map(|watcher| watcher.wait_for_change(session.verifier.reevaluated_at()));
        result = tokio::select! {
            biased;
            command = commands.recv() => match command {
                Some(command) => engine.handle_command(command).await,
                None => return drop(engine.stop_operation().await),
            },
            Some(reason) = OptionFuture::from(engine.operation.as_mut().map(join_task)) => {
                engine.finish_operation(reason).await
            }
            Some(()) = OptionFuture::from(file_change) => {
                session.verifier.reevaluate_report().await.map_err(ToolError::from)
            }
        };
    }
}

impl EngineLoop {
    async fn handle_command(&mut self, command: EngineCommand) -> Result<(), ToolError> {
        let session = self.session.clone();
        // The stored report may be stale. These writes do not use it, and reevaluate it afterwards.
        let uses_report = !matches!(
            command,
            EngineCommand::Undo(_)
                | EngineCommand::Redo(_)
                | EngineCommand::Rewind(..)
                | EngineCommand::Interrupt
        );
        if uses_report && session.verifier.reevaluated_at().is_none() {
            session.verifier.reevaluate_report().await?;
        }
        match command {
            EngineCommand::SendMessage { text, images } => {
                self.handle_user_message(text, images).await?
            }
            EngineCommand::ClearQueue => session.recorder.record_event(Event::QueueCleared)?,
            EngineCommand::Resume => {
                self.require_idle()?;
                if !session.state().can_resume() {
                    return Err(ToolError::rejected("No work is open. Send a new request"));
                }
                self.start_operation(Operation::Work).await?;
            }
            EngineCommand::Interrupt => self.stop_operation().await?,
            EngineCommand::Respond(id, response) => {
                if session.state().pending_decision().is_none_or(|pending| pending.id != id) {
                    return Err(ToolError::rejected("That is no longer waiting for a decision"));
                }
                self.handle_response(response).await?;
            }
            EngineCommand::ReleaseDecision => {
                if session.approvals.release_pending_decision()? && self.operation.is_none() {
                    self.start_operation(Operation::Work).await?;
                }
            }
            EngineCommand::StartRound(request) => {
                self.require_idle()?;
                session.model.get_client()?;
                round_runner::start_round(&session, &request).await?;
                self.start_operation(Operation::Work).await?;
            }
            EngineCommand::AbandonRound => {
                self.interrupt_round().await?;
                round_runner::abandon_round(&session).await?;
            }
            EngineCommand::ReopenSpecification(reason) => {
                self.interrupt_round().await?;
                round_runner::reopen_specification(&session, &reason)?;
                self.start_operation(Operation::Work).await?;
            }
            EngineCommand::NewWork => self.start_new_work()?,

            EngineCommand::Undo(target) => {
                self.run_undo_or_redo(session.writer.undo_batch(target)).await?
            }
            EngineCommand::Redo(target) => {
                self.run_undo_or_redo(session.writer.redo_batch(target)).await?
            }
            EngineCommand::Rewind(checkpoint, scope) => {
                self.require_idle()?;
                self.cancel_probes();
                rewind_session(&session, checkpoint, scope).await?;
                session.verifier.reevaluate_report().await?;
            }
            EngineCommand::MarkUserEdit(batch, path) => self.mark_user_edit(batch, path).await?,

            EngineCommand::Verify => self.start_operation(Operation::Verify).await?,
            EngineCommand::Audit(request) => {
                self.start_operation(Operation::Audit(request)).await?
            }
            EngineCommand::Review(revision) => {
                self.start_operation(Operation::Review(revision)).await?
            }
            EngineCommand::Commit(message) => {
                self.start_operation(Operation::Commit(message)).await?
            }
            EngineCommand::AddCriteria(criteria) => self.add_criteria(criteria).await?,
            EngineCommand::WaiveCriterion(id) => {
                if session.state().work.find_criterion(id).is_none() {
                    return Err(ToolError::Rejected(format!("This work has no criterion {id}")));
                }
                let reason = "waived by the user".to_owned();
                let event = Event::CriterionWithdrawn { id, reason, by_user: true };
                self.record_and_reevaluate(event).await?;
            }
            EngineCommand::Waive(waiver) => self.waive_row(waiver).await?,

            EngineCommand::RunShellCommand(command) => {
                self.start_operation(Operation::Shell(command)).await?;
            }
            EngineCommand::Compact => self.start_operation(Operation::Compact).await?,
            EngineCommand::ReportContext => self.start_operation(Operation::ReportContext).await?,
            EngineCommand::SetMode(mode) => session.approvals.set_mode(mode),
            EngineCommand::SetModel(endpoint) => session.model.set_endpoint(*endpoint),
            EngineCommand::SetEffort(effort) => {
                session.model.get_client()?.set_effort(effort);
                let level = effort.map_or("the default".into(), |effort| effort.to_string());
                let text = format!("The reasoning effort is now {level}");
                session.recorder.record_notice(NoticeLevel::Info, text)?;
            }
            EngineCommand::SaveDraft(text) => session.recorder.save_draft(&text)?,
            EngineCommand::AwaitIdle => self.is_idle_awaited = true,
        }
        Ok(())
    }

    async fn handle_user_message(
        &mut self,
        text: String,
        images: Vec<Image>,
    ) -> Result<(), ToolError> {
        if text.trim().is_empty() && images.is_empty() {
            return Err(ToolError::rejected("The message is empty"));
        }
        let response =
            self.session.state().pending_decision().and_then(|pending| match &pending.request {
                DecisionRequest::Confirm(_) if self.operation.is_none() => {
                    Some(DecisionResponse::Reject(text.clone()))
                }
                request => request.parse_response(&text),
            });
        if let Some(response) = response {
            self.handle_response(response).await
        } else if self.operation.is_some() {
            Ok(self.session.recorder.record_event(Event::MessageQueued(text))?)
        } else {
            self.prepare_for_message()?;
            let message = agent::build_user_message(&self.session, text, images);
            self.session.recorder.record_event(message)?;
            self.start_operation(Operation::Work).await
        }
    }

    async fn interrupt_round(&mut self) -> Result<(), SessionError> {
        if self.session.state().active_round().is_none() {
            return Ok(());
        }
        self.interrupt.raise();
        self.stop_operation().await
    }

    fn prepare_for_message(&self) -> Result<(), SessionError> {
        self.session.model.get_client()?;
        agent::cancel_pending_calls(&self.session)?;
        self.start_new_work_if_finished()?;
        agent::flush_message_queue(&self.session)
    }

    async fn handle_response(&mut self, response: DecisionResponse) -> Result<(), ToolError> {
        self.session.approvals.record_response(response)?;
        if self.operation.is_none() { self.start_operation(Operation::Work).await } else { Ok(()) }
    }

    fn start_new_work_if_finished(&self) -> Result<(), SessionError> {
        let is_finished = self.operation.is_none() && self.session.state().is_work_finished();
        if is_finished { self.session.recorder.record_event(Event::WorkStarted) } else { Ok(()) }
    }

    fn start_new_work(&self) -> Result<(), ToolError> {
        self.require_idle()?;
        if self.session.state().active_round().is_some() {
            return Err(ToolError::rejected("A round is open. Finish it, or use /round abandon"));
        }
        agent::cancel_pending_calls(&self.session)?;
        let message =
            Event::system_message("The user set the earlier work aside. A new one begins.");
        Ok(self.session.recorder.record_events(vec![Event::WorkStarted, message])?)
    }

    async fn add_criteria(&self, criteria: Vec<Criterion>) -> Result<(), ToolError> {
        if self.session.state().active_round().is_some() {
            return Err(ToolError::rejected("A round has its own targets. Ask for a revision"));
        }
        let criteria =
            self.session.verifier.validate_criteria(criteria, verify::validate_criterion).await?;
        self.start_new_work_if_finished()?;
        Ok(self.record_and_reevaluate(Event::CriteriaAdded { criteria, by_user: true }).await?)
    }

    async fn waive_row(&self, waiver: Waiver) -> Result<(), ToolError> {
        if self.session.state().is_waiver_pending() && self.operation.is_some() {
            return Err(ToolError::rejected("A card asks about this row. Accept it there"));
        }
        Ok(self.record_and_reevaluate(Event::Waived(waiver)).await?)
    }

    async fn mark_user_edit(&self, id: BatchId, path: RelPath) -> Result<(), ToolError> {
        let is_captured_change = self.session.state().batch(id).is_some_and(|batch| {
            batch.origin == BatchOrigin::Captured
                && batch.state == BatchState::Applied
                && batch.paths().any(|changed_path| *changed_path == path)
        });
        if !is_captured_change {
            return Err(ToolError::Rejected(format!(
                "{path} is not a file that changed while {id} ran"
            )));
        }
        Ok(self.record_and_reevaluate(Event::MarkedAsUserEdit { batch: id, path }).await?)
    }

    async fn record_and_reevaluate(&self, event: Event) -> Result<(), SessionError> {
        self.session.recorder.record_event(event)?;
        self.session.verifier.reevaluate_report().await
    }

    async fn run_undo_or_redo(
        &mut self,
        write: impl Future<Output = Result<(), ToolError>>,
    ) -> Result<(), ToolError> {
        if self.session.state().is_running_command() {
            return Err(ToolError::rejected("A command is running. Wait for it, or interrupt it"));
        }
        let is_waiting = self.operation.is_some() && self.session.state().is_waiver_pending();
        write.await?;
        self.session.verifier.reevaluate_report().await?;
        // The write has withdrawn the request that the operation waits for. A new operation asks
        // again or ends the turn, unless the model would have to continue.
        if is_waiting {
            self.interrupt.raise();
            self.stop_operation().await?;
            if self.session.state().work.has_final_report() {
                self.start_operation(Operation::Work).await?;
            }
        }
        Ok(())
    }

    fn require_idle(&self) -> Result<(), ToolError> {
        match self.operation {
            Some(_) if self.session.state().pending_decision().is_some() => {
                Err(ToolError::rejected("A decision waits. Make it first, or interrupt the agent"))
            }
            Some(_) => {
                Err(ToolError::rejected("The agent is at work. Wait for it, or interrupt it"))
            }
            None => Ok(()),
        }
    }

    async fn start_operation(&mut self, operation: Operation) -> Result<(), ToolError> {
        self.require_idle()?;
        self.cancel_probes();
        self.session.start_turn().await?;
        let session = self.session.clone();
        let context = self.context.clone();
        let interrupt = self.interrupt.clone();
        self.operation = Some(spawn_local(async move {
            let agent = Agent::new(&session, &context);
            let interrupt_reason = operation.get_interrupt_reason();
            let reason = interrupt.run_until_raised(operation.run_to_completion(&agent)).await;
            reason.unwrap_or(interrupt_reason)
        }));
        Ok(())
    }

    /// Acknowledges a raised interrupt, and ends the turn of the operation that it stopped.
    async fn stop_operation(&mut self) -> Result<(), SessionError> {
        let reason = OptionFuture::from(self.operation.take().map(join_task)).await;
        self.interrupt.acknowledge();
        match reason {
            Some(reason) => self.session.stop_turn(reason).await,
            None => Ok(()),
        }
    }

    async fn finish_operation(&mut self, reason: StopReason) -> Result<(), ToolError> {
        self.operation = None;
        let has_succeeded = matches!(reason, StopReason::Finished | StopReason::AuxiliaryFinished);
        self.session.stop_turn(reason).await?;
        if has_succeeded && !self.session.state().message_queue.is_empty() {
            self.prepare_for_message()?;
            self.start_operation(Operation::Work).await?;
        } else if has_succeeded {
            self.start_probes();
        }
        Ok(())
    }

    /// A headless run exits with its verdict, and a round has no row for the result.
    fn start_probes(&mut self) {
        let session = self.session.clone();
        if session.approvals.is_interactive() && session.state().round.is_none() {
            let budget = Duration::from_secs(session.config.probe_seconds.into());
            // The probes decide nothing, so an error only leaves their NOTE out.
            let probe = async move { drop(session.verifier.probe_hunks(budget).await) };
            self.probes = Some(spawn_local(probe));
        }
    }

    fn cancel_probes(&mut self) {
        if let Some(probes) = self.probes.take() {
            probes.abort();
        }
    }

    fn report_error(&self, result: Result<(), ToolError>) {
        let reason = match result.map_err(SessionError::from) {
            Ok(()) | Err(SessionError::AwaitingInput) => return,
            Err(SessionError::Interrupted) => {
                "Interrupted while waiting for another Surety to finish writing".to_owned()
            }
            Err(SessionError::NoProgress(reason) | SessionError::Fatal(reason)) => reason,
        };
        tracing::debug!(reason, "engine command failed");
        let recorder = &self.session.recorder;
        if self.operation.is_none() && recorder.state().is_running {
            // The end of the turn was not journaled, and the front end must still receive it.
            recorder.publish_unrecorded_event(Event::Stopped(StopReason::Error(reason)));
        } else {
            recorder.publish_update(Update::Rejected(reason));
        }
    }

    /// Only a report can become stale, so the watcher starts when there is one to display.
    fn start_watcher_if_needed(&mut self) {
        let has_report = self.session.state().work.report.is_some();
        if has_report && self.watcher.is_none() && self.session.approvals.is_interactive() {
            self.watcher = Some(Watcher::start(&self.session.resources.workspace));
        }
    }
}
