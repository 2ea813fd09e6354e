//! The messages that are sent to the model.

use std::collections::VecDeque;
use std::sync::Arc;

use super::ToolResult;
use crate::id::{BatchId, DecisionId, RunId};
use crate::model::{Image, Message, Reply, ToolCall};

const PRUNED_PLACEHOLDER: &str =
    "[Output dropped to save room. If you need it, call again for a small part.]";

/// The effect that the current tool call has already started, so that a resume does not repeat it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum PendingEffect {
    Batch(BatchId),
    Command(RunId),
    McpCall,
}

/// No message is inserted between a tool call and its result, because servers reject that.
#[derive(Debug, Clone, Default)]
pub struct MessageHistory {
    messages: Vec<Message>,
    pending_calls: VecDeque<ToolCall>,
    /// Messages that are appended when `pending_calls` becomes empty.
    deferred_messages: Vec<Message>,
    is_reply_truncated: bool,
    pub(super) effect: Option<PendingEffect>,
    /// The latest decision on several commands of the last reply.
    pub(super) group_decision: Option<DecisionId>,
}

impl MessageHistory {
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// Returns the oldest tool call that has no result.
    pub(crate) fn next_call(&self) -> Option<&ToolCall> {
        self.pending_calls.front()
    }

    /// Iterates over the calls that have no result, except one that the token limit truncated.
    pub(crate) fn list_complete_calls(&self) -> impl Iterator<Item = &ToolCall> {
        let count = self.pending_calls.len().saturating_sub(self.is_reply_truncated.into());
        self.pending_calls.iter().take(count)
    }

    /// Whether the output token limit ended the reply inside [`Self::next_call`].
    pub(crate) fn is_next_call_truncated(&self) -> bool {
        self.is_reply_truncated && self.pending_calls.len() == 1
    }

    pub(crate) fn effect(&self) -> Option<PendingEffect> {
        self.effect
    }

    /// Whether the last message is a reply without tool calls.
    pub(crate) fn has_stopped(&self) -> bool {
        self.pending_calls.is_empty() && matches!(self.messages.last(), Some(Message::Assistant(_)))
    }

    pub(super) fn push_user_message(&mut self, text: Arc<str>, images: Vec<Image>) {
        let messages = if self.pending_calls.is_empty() {
            &mut self.messages
        } else {
            &mut self.deferred_messages
        };
        messages.push(Message::User { text, images });
    }

    /// Appends generated `text` with the `user` role.
    pub(super) fn push_system_message(&mut self, text: impl Into<Arc<str>>) {
        self.push_user_message(text.into(), Vec::new());
    }

    pub(super) fn push_reply(&mut self, reply: Arc<Reply>) {
        self.pending_calls = reply.calls.iter().cloned().collect();
        self.is_reply_truncated = reply.is_truncated;
        self.effect = None;
        self.group_decision = None;
        self.messages.push(Message::Assistant(reply));
    }

    pub(super) fn push_tool_result(&mut self, result: &ToolResult) {
        let Some(call) = self.pending_calls.pop_front() else { return };
        self.messages.push(Message::Tool {
            call_id: call.id,
            text: result.text.clone(),
            images: result.images.clone(),
        });
        self.effect = None;
        if self.pending_calls.is_empty() {
            self.messages.append(&mut self.deferred_messages);
        }
    }

    /// Returns the pruned form of `message`, or `None` if pruning leaves it unchanged.
    pub(crate) fn prune_message(message: &Message) -> Option<Message> {
        let Message::Tool { call_id, text, images } = message else { return None };
        let is_large = text.len() > 3 * PRUNED_PLACEHOLDER.len() || !images.is_empty();
        is_large.then(|| Message::Tool {
            call_id: call_id.clone(),
            text: PRUNED_PLACEHOLDER.into(),
            images: vec![],
        })
    }

    pub(super) fn prune_tool_results(&mut self, message_count: usize) {
        for message in self.messages.iter_mut().take(message_count) {
            if let Some(pruned) = Self::prune_message(message) {
                *message = pruned;
            }
        }
    }

    pub(super) fn replace_with_summary(&mut self, message_count: usize, summary: Arc<str>) {
        let summary_message = Message::User { text: summary, images: Vec::new() };
        self.messages.splice(..message_count.min(self.messages.len()), [summary_message]);
    }
}
