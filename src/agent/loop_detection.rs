//! Detects a model that repeats a tool call without making progress.

use std::collections::HashMap;

use crate::conversation::{ConversationState, ToolResult};
use crate::model::ToolCall;
use crate::session::SessionError;
use crate::workspace::Hash;

const WARNING_THRESHOLD: usize = 3;
const STOP_THRESHOLD: usize = 6;

/// Counts calls with equal arguments and results, on the same changes and user messages.
#[derive(Debug, Default)]
pub(crate) struct LoopDetector {
    counts: HashMap<Hash, usize>,
    /// A batch count, and the hash of the work's changes at that count.
    cached_change_hash: Option<(usize, Hash)>,
    looping_tool: Option<String>,
}

impl LoopDetector {
    /// Returns a warning for the model when `call` reaches the warning threshold.
    pub(crate) fn record_call(
        &mut self,
        call: &ToolCall,
        result: &ToolResult,
        state: &ConversationState,
    ) -> Option<String> {
        let batch_count = state.batches.len();
        let change_hash = match self.cached_change_hash {
            Some((count, hash)) if count == batch_count => hash,
            _ => Hash::from_json(&state.work.changes),
        };
        self.cached_change_hash = Some((batch_count, change_hash));
        let message_count = state.work.requests.len();
        let key = Hash::from_json(&(
            change_hash,
            message_count,
            &call.name,
            &call.arguments,
            &result.text,
        ));
        let count = self.counts.entry(key).or_default();
        *count += 1;
        if *count >= STOP_THRESHOLD {
            self.looping_tool = Some(call.name.clone());
        }
        (*count == WARNING_THRESHOLD).then(|| {
            format!(
                "That {} call has got the same result {WARNING_THRESHOLD} times. Try another way, \
                 or stop and say what is in the way.",
                call.name
            )
        })
    }

    pub(crate) fn check_progress(&self) -> Result<(), SessionError> {
        let Some(tool) = &self.looping_tool else { return Ok(()) };
        Err(SessionError::NoProgress(format!(
            "Stopped: the model made the same {tool} call {STOP_THRESHOLD} times, with the same \
             result. Tell it what to try instead"
        )))
    }
}
