//! One ACP session: relays prompts to a conversation's engine, and its updates to the editor.

use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use agent_client_protocol::Client;
use agent_client_protocol::v1::schema::{
    ContentBlock, Cost, CurrentModeUpdate, PromptResponse, ReadTextFileRequest,
    RequestPermissionOutcome, SessionId, SessionNotification, SessionUpdate, StopReason,
    UsageUpdate,
};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use tokio::sync::mpsc::{
    UnboundedReceiver, UnboundedSender, WeakUnboundedSender, unbounded_channel,
};

use super::error::{Result, convert_open_error, to_internal_error, to_invalid_params_error};
use super::session_updates::{SessionUpdateBuilder, build_agent_message, build_notice};
use super::{permission, prompt};
use crate::config::Mode;
use crate::conversation::{ConversationState, DecisionResponse, Event};
use crate::engine::{Engine, EngineCommand, SessionOptions, Update};
use crate::id::DecisionId;
use crate::session::StopDetail;
use crate::storage::{ConversationSelector, ConversationStore};
use crate::work::WorkStatus;
use crate::workspace::editor_buffers::{Editor, EditorTimeout};
use crate::workspace::{Secrets, Workspace};

/// How long to wait for a buffer's content before falling back to the file on disk.
const EDITOR_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) type Connection = ConnectionTo<Client>;

/// An input to a session's task.
pub(crate) enum SessionMessage {
    AdvertiseCommands,
    Prompt(Vec<ContentBlock>, Responder<PromptResponse>),
    Cancel,
    SetMode(Mode),
    /// `None` defers the response to the next prompt.
    PermissionResponse(DecisionId, Option<DecisionResponse>),
}

/// The server's handle to a session's task.
pub(crate) struct SessionHandle {
    sender: UnboundedSender<SessionMessage>,
    task: tokio::task::JoinHandle<()>,
}

impl SessionHandle {
    pub(crate) fn send_message(&self, message: SessionMessage) -> Result {
        match self.sender.send(message).map_err(|error| error.0) {
            Err(SessionMessage::Prompt(_, responder)) => responder
                .respond_with_error(to_internal_error("this session has ended. Load it again")),
            _ => Ok(()),
        }
    }

    /// Returns once the conversation is stored and its lock is released.
    pub(crate) async fn close(self) {
        drop(self.sender);
        let _ = self.task.await;
    }
}

/// Opens a conversation and spawns its task. The transcript of an existing conversation is replayed
/// to the editor before this returns.
pub(crate) fn start_session(
    mut options: SessionOptions,
    selector: Option<&ConversationSelector>,
    connection: &Connection,
    can_read_buffers: bool,
) -> Result<(SessionId, SessionHandle)> {
    let session_id = Arc::new(OnceLock::new());
    let secrets = options.create_secrets();
    if can_read_buffers {
        options.workspace = options
            .workspace
            .with_editor(build_buffer_reader(connection.clone(), session_id.clone()));
    }
    let update_builder = SessionUpdateBuilder::new(
        &options.workspace,
        ConversationStore::new(&options.directories, &options.workspace).blob_store(),
    );
    let workspace = options.workspace.clone();
    let (engine, conversation) = Engine::open(options, selector).map_err(convert_open_error)?;
    let id = session_id.get_or_init(|| SessionId::new(conversation.id.to_string())).clone();
    let (sender, receiver) = unbounded_channel();
    let mut session = AcpSession {
        id: id.clone(),
        reported_status: conversation.state.compute_status(),
        state: conversation.state,
        workspace,
        engine,
        update_builder,
        secrets,
        connection: connection.clone(),
        sender: sender.downgrade(),
        pending_prompt: None,
        requested_decision: None,
        context_window: None,
    };
    session.send_transcript_updates(true)?;
    // The editor retains the transcript, so this process does not need to.
    session.state.enable_transcript_eviction();
    // `run` fails only after the editor disconnects, so the error cannot be reported.
    let task = tokio::spawn(async move { drop(session.run(receiver).await) });
    Ok((id, SessionHandle { sender, task }))
}

/// Builds a reader for the editor's buffers. Each read blocks the calling engine thread while the
/// ACP runtime serves the request.
fn build_buffer_reader(connection: Connection, session_id: Arc<OnceLock<SessionId>>) -> Editor {
    Editor::new(move |path| {
        let request =
            ReadTextFileRequest::new(session_id.get().ok_or(EditorTimeout)?.clone(), path);
        let (sender, receiver) = mpsc::channel();
        let send_result =
            connection.send_request(request).on_receiving_result(async move |result| {
                let _ = sender.send(result.ok().map(|response| response.content));
                Ok(())
            });
        send_result
            .ok()
            .and_then(|()| receiver.recv_timeout(EDITOR_TIMEOUT).ok())
            .ok_or(EditorTimeout)
    })
}

/// A `session/prompt` request that has no response yet.
struct PendingPrompt {
    responder: Responder<PromptResponse>,
    stop_reason: StopReason,
}

struct AcpSession {
    id: SessionId,
    workspace: Workspace,
    engine: Engine,
    state: ConversationState,
    update_builder: SessionUpdateBuilder,
    secrets: Arc<Secrets>,
    connection: Connection,
    sender: WeakUnboundedSender<SessionMessage>,
    pending_prompt: Option<PendingPrompt>,
    /// The decision of the last permission request.
    requested_decision: Option<DecisionId>,
    /// The last status that was sent to the editor.
    reported_status: WorkStatus,
    /// In tokens.
    context_window: Option<u64>,
}

impl AcpSession {
    async fn run(&mut self, mut receiver: UnboundedReceiver<SessionMessage>) -> Result {
        loop {
            tokio::select! {
                message = receiver.recv() => match message {
                    Some(message) => self.handle_message(message)?,
                    None => break,
                },
                update = self.engine.receive_update() => match update {
                    Some(update) => self.handle_update(update)?,
                    None => break,
                },
            }
        }
        let Some(prompt) = self.pending_prompt.take() else { return Ok(()) };
        prompt.responder.respond(PromptResponse::new(StopReason::Cancelled))
    }

    fn handle_message(&mut self, message: SessionMessage) -> Result {
        match message {
            SessionMessage::AdvertiseCommands => {
                self.send_update(prompt::build_command_list(&self.workspace))?
            }
            SessionMessage::Prompt(_, responder) if self.pending_prompt.is_some() => {
                responder.respond_with_error(to_invalid_params_error(
                    "a prompt is running. Wait for it, or cancel it",
                ))?;
            }
            SessionMessage::Prompt(blocks, responder) => {
                self.pending_prompt =
                    Some(PendingPrompt { responder, stop_reason: StopReason::EndTurn });
                match prompt::parse_prompt(blocks, &self.state, &self.secrets) {
                    Ok(command) => self.engine.send_command(command),
                    Err(error) => {
                        return self.send_notice(&error.to_string()).and_then(|()| self.end_turn());
                    }
                }
                self.engine.send_command(EngineCommand::AwaitIdle);
            }
            SessionMessage::Cancel => {
                self.set_stop_reason(StopReason::Cancelled);
                self.engine.send_command(EngineCommand::Interrupt);
            }
            SessionMessage::SetMode(mode) => self.engine.send_command(EngineCommand::SetMode(mode)),
            SessionMessage::PermissionResponse(id, _) if self.requested_decision != Some(id) => {}
            SessionMessage::PermissionResponse(id, Some(response)) => {
                self.engine.send_command(EngineCommand::Respond(id, response))
            }
            SessionMessage::PermissionResponse(_, None) => {
                self.send_notice("What should be different?")?;
                self.end_turn()?;
            }
        }
        Ok(())
    }

    fn handle_update(&mut self, update: Update) -> Result {
        match update {
            Update::Event(event) => {
                self.state.apply_event(&event);
                self.send_transcript_updates(false)?;
                match event {
                    Event::Stopped(_) => self.requested_decision = None,
                    Event::ReplyCompleted { reply, .. } => {
                        let is_incomplete = reply.is_truncated && reply.calls.is_empty();
                        self.set_stop_reason(match is_incomplete {
                            true => StopReason::MaxTokens,
                            false => StopReason::EndTurn,
                        });
                        self.send_usage()?;
                    }
                    Event::Rechecked(_)
                        if self.pending_prompt.is_none()
                            && self.state.compute_status() != self.reported_status =>
                    {
                        self.send_status()?;
                    }
                    _ => {}
                }
                self.request_permission()
            }
            Update::Idle if self.pending_prompt.is_some() => {
                self.send_status().and_then(|()| self.end_turn())
            }
            Update::Rejected(reason) => self.send_notice(&reason).and_then(|()| {
                // Request a pending decision again. Otherwise the turn would never end.
                self.requested_decision = None;
                self.request_permission()
            }),
            Update::Retrying { reason, delay, .. } => {
                self.send_notice(&format!("Trying again in {} s: {reason}", delay.as_secs()))
            }
            Update::ContextWindow(window_size) => {
                self.context_window = Some(window_size);
                Ok(())
            }
            Update::ModeChanged(mode) => self.send_update(SessionUpdate::CurrentModeUpdate(
                CurrentModeUpdate::new(mode.to_string()),
            )),
            Update::Stopping(detail) => {
                self.set_stop_reason(match detail {
                    StopDetail::RequestLimit => StopReason::MaxTurnRequests,
                    StopDetail::Refusal => StopReason::Refusal,
                });
                Ok(())
            }
            Update::Idle
            | Update::Rewound { .. }
            | Update::ToolCallProgress { .. }
            | Update::SubAgentProgress(_)
            | Update::CommandOutput { .. } => Ok(()),
        }
    }

    /// Sends a permission request for the pending decision, once. A question ends the turn instead,
    /// so that the next prompt can answer it.
    fn request_permission(&mut self) -> Result {
        let needs_request = |id| {
            self.state.is_running
                && self.pending_prompt.is_some()
                && self.requested_decision != Some(id)
        };
        let Some(decision) =
            self.state.pending_decision().filter(|decision| needs_request(decision.id))
        else {
            return Ok(());
        };
        let id = *self.requested_decision.insert(decision.id);
        let Some((request, responses)) = permission::build_permission_request(
            &self.id,
            decision,
            &self.state,
            &self.update_builder,
        ) else {
            return self.end_turn();
        };
        let sender = self.sender.clone();
        self.connection.send_request(request).on_receiving_result(async move |result| {
            let selected = match result.map(|response| response.outcome) {
                Ok(RequestPermissionOutcome::Selected(selection)) => {
                    responses.into_iter().find(|(option, _)| *option == selection.option_id)
                }
                _ => None,
            };
            let message = selected.map_or(SessionMessage::Cancel, |(_, response)| {
                SessionMessage::PermissionResponse(id, response)
            });
            if let Some(sender) = sender.upgrade() {
                let _ = sender.send(message);
            }
            Ok(())
        })
    }

    /// A canceled prompt must end as canceled, whatever happens before the engine stops.
    fn set_stop_reason(&mut self, stop_reason: StopReason) {
        if let Some(prompt) = &mut self.pending_prompt
            && prompt.stop_reason != StopReason::Cancelled
        {
            prompt.stop_reason = stop_reason;
        }
    }

    fn end_turn(&mut self) -> Result {
        let Some(PendingPrompt { responder, stop_reason }) = self.pending_prompt.take() else {
            return Ok(());
        };
        let metadata =
            [("surety".to_owned(), serde_json::json!({"status": self.state.compute_status()}))];
        responder
            .respond(PromptResponse::new(stop_reason).meta(serde_json::Map::from_iter(metadata)))
    }

    fn send_status(&mut self) -> Result {
        self.reported_status = self.state.compute_status();
        let hint = if self.state.can_resume() { " Send /continue to resume the work." } else { "" };
        self.send_update(build_agent_message(format!(
            "\n\n**Status: {}.**{hint}\n",
            self.reported_status
        )))
    }

    fn send_usage(&self) -> Result {
        let Some(window_size) = self.context_window else { return Ok(()) };
        let usage = &self.state.usage;
        let cost = usage.cost.map(|amount| Cost::new(amount, "USD"));
        let update = UsageUpdate::new(usage.context_tokens, window_size).cost(cost);
        self.send_update(SessionUpdate::UsageUpdate(update))
    }

    fn send_notice(&self, text: &str) -> Result {
        self.send_update(build_notice(text))
    }

    fn send_transcript_updates(&mut self, is_replay: bool) -> Result {
        let updates = self.update_builder.collect_updates(&mut self.state, is_replay);
        updates.into_iter().try_for_each(|update| self.send_update(update))
    }

    fn send_update(&self, update: SessionUpdate) -> Result {
        self.connection.send_notification(SessionNotification::new(self.id.clone(), update))
    }
}
