//! Makes one model request, compacting the history first if it is too long.

use std::sync::Arc;
use std::time::Duration;

use super::compaction::{Compactor, build_history_request};
use crate::agent::AgentProfile;
use crate::agent::citations::warn_about_citations;
use crate::config::Mode;
use crate::conversation::{Event, NoticeLevel};
use crate::model::{Message, ModelClient, ModelError, ModelRequest, Reply, StreamEvent, ToolSpec};
use crate::session::{Session, SessionError, StopDetail, Update};
use crate::tools::{RunCommand, Tool};
use crate::workspace::git_directory::find_dot_git;

const IDLE_DELAY: Duration = Duration::from_millis(100);

pub(crate) async fn request_reply(
    session: &Session,
    profile: &impl AgentProfile,
    system_prompt: &str,
    tools: &[ToolSpec],
) -> Result<(), SessionError> {
    let model = session.model.get_client()?;
    let preamble = ModelRequest { system_prompt, messages: &[], tools };
    let compactor = Compactor { session, profile, model: &model, preamble };
    compactor.compact_if_needed(None).await?;
    loop {
        let messages = session.state().context.history.messages().to_vec();
        let request = ModelRequest { messages: &messages, ..preamble };
        if model.endpoint().context_window.is_some_and(|size| model.estimate_tokens(request) > size)
        {
            return Err(compactor.build_overflow_error(request));
        }
        let had_window_size = model.context_window().is_some();
        let mut on_event = |event| handle_stream_event(session, event);
        let result = tokio::select! {
            biased;
            result = model.request_reply(request, &mut on_event) => result,
            never = announce_command_when_idle(session, &messages) => never,
        };
        if let Some(api_key) = model.api_key() {
            session.resources.secrets.add_value(&api_key);
        }
        if let Some(size) = model.context_window() {
            session.recorder.publish_update(Update::ContextWindow(size));
        }
        match result {
            Ok((reply, usage)) => {
                let mut warnings = collect_warnings(&model, &messages, &reply);
                warnings.extend(model.take_warnings(request));
                if !had_window_size {
                    warnings.extend(model.get_small_window_warning());
                }
                let reply = Arc::new(reply);
                let mut events = vec![Event::ReplyCompleted { reply: reply.clone(), usage }];
                events.extend(
                    warnings.into_iter().map(|text| Event::notice(NoticeLevel::Warning, text)),
                );
                session.recorder.record_events(events)?;
                return warn_about_citations(session, &reply).await;
            }
            Err(ModelError::ContextOverflow { .. }) => {
                session.recorder.record_event(Event::ReplyDiscarded)?;
                // The estimate may be too low, so the history must shrink even if it seems to fit.
                let rejected_tokens = model.estimate_tokens(build_history_request(&messages));
                let has_shrunk = compactor.compact_if_needed(Some(rejected_tokens * 3 / 4)).await?;
                // Ollama's first overflow is inferred, and a second request confirms or refutes it.
                let may_fit = !had_window_size
                    && model.context_window() > Some(model.estimate_tokens(request));
                if !has_shrunk && !may_fit {
                    return Err(compactor.build_overflow_error(request));
                }
            }
            Err(error) => {
                if error.is_refusal() {
                    session.recorder.publish_update(Update::Stopping(StopDetail::Refusal));
                }
                return Err(SessionError::fatal(error));
            }
        }
    }
}

/// Nearly all tool use in a repository leads to a command. Its setup starts once the model is slow
/// to reply, so that it competes with no tool call.
async fn announce_command_when_idle(session: &Session, messages: &[Message]) -> ! {
    if matches!(messages.last(), Some(Message::Tool { .. })) {
        tokio::time::sleep(IDLE_DELAY).await;
        let is_repository = find_dot_git(session.resources.workspace.root()).is_some();
        if is_repository && session.approvals.mode() != Mode::ReadOnly {
            session.commands.announce_command();
        }
    }
    std::future::pending().await
}

fn collect_warnings(model: &ModelClient, messages: &[Message], reply: &Reply) -> Vec<String> {
    let mut warnings = Vec::new();
    let mut new_messages =
        messages.iter().rev().take_while(|message| !matches!(message, Message::Assistant(_)));
    if !model.supports_images() && new_messages.any(|message| !message.images().is_empty()) {
        warnings.push("This model does not take images, so one was left out".into());
    }
    if reply.calls.is_empty() && reply.is_truncated {
        warnings.push("The model reached its token limit, so this reply is not complete".into());
    } else if reply.calls.is_empty() && reply.text.trim().is_empty() {
        warnings.push("The model's reply was empty".into());
    }
    warnings
}

fn handle_stream_event(session: &Session, event: StreamEvent) {
    let recorder = &session.recorder;
    match event {
        StreamEvent::Text(text) => recorder.record_reply_delta(text, String::new()),
        StreamEvent::Reasoning(reasoning) => recorder.record_reply_delta(String::new(), reasoning),
        StreamEvent::ToolCall { tool, byte_count } => {
            if tool == RunCommand::NAME && session.approvals.mode() != Mode::ReadOnly {
                session.commands.announce_command();
            }
            recorder.publish_update(Update::ToolCallProgress { tool, byte_count });
        }
        StreamEvent::Retrying { reason, attempt, delay } => {
            // A journal error recurs when the reply is recorded, which ends the turn.
            let _ = recorder.record_event(Event::ReplyDiscarded);
            recorder.publish_update(Update::Retrying { reason, attempt, delay });
        }
    }
}
