//! Adds the user's messages to the history.

use super::instructions::expand_custom_command;
use crate::conversation::{BatchState, Event, PendingEffect, ToolResult};
use crate::model::Image;
use crate::session::{Session, SessionError};
use crate::tools::format_interrupted_call;

/// Builds the event for a user message, expanding a leading `/name` of a skill or a custom command.
pub(crate) fn build_user_message(session: &Session, text: String, images: Vec<Image>) -> Event {
    let text = expand_custom_command(session, &text).unwrap_or(text);
    Event::UserMessage { text: text.into(), images }
}

/// Moves the messages that the user sent during a turn into the history.
pub(crate) fn flush_message_queue(session: &Session) -> Result<(), SessionError> {
    let queue = session.state().message_queue.clone();
    if queue.is_empty() {
        return Ok(());
    }
    let messages = queue.into_iter().map(|text| build_user_message(session, text, Vec::new()));
    session.recorder.record_events([Event::QueueCleared].into_iter().chain(messages).collect())
}

/// Gives every pending tool call a result without executing it, so that a message can follow.
pub(crate) fn cancel_pending_calls(session: &Session) -> Result<(), SessionError> {
    while session.state().context.history.next_call().is_some() {
        let effect = session.state().context.history.effect();
        if let Some(PendingEffect::Batch(id)) = effect
            && session.state().batch(id).is_some_and(|batch| batch.state == BatchState::Proposed)
        {
            let reason = "the user went on without deciding".to_owned();
            session.recorder.record_event(Event::BatchDropped { batch: id, reason })?;
        }
        let text = format_interrupted_call(&session.state()).into();
        let result = ToolResult { text, ..ToolResult::default() };
        session.recorder.record_event(Event::ToolResult(result))?;
    }
    Ok(())
}
