//! Shortens the history by pruning tool output or by replacing old messages with a summary.

use std::slice;

use super::summary::request_summary;
use super::token_budget::{
    CompactionAction, MessageTokens, Role, TYPICAL_PREAMBLE_TOKENS, TokenBudget, sum_tokens,
};
use crate::agent::AgentProfile;
use crate::conversation::{Event, MessageHistory, NoticeLevel};
use crate::model::{Message, ModelClient, ModelRequest};
use crate::session::{Session, SessionError};
use crate::text_format::format_count;

const COMPACTION_HEADER: &str = "Your earlier messages were removed to make room. This is where \
    things stand; go on from here.";

pub(crate) struct Compactor<'a, P> {
    pub session: &'a Session,
    pub profile: &'a P,
    pub model: &'a ModelClient,
    /// The request without its messages.
    pub preamble: ModelRequest<'a>,
}

impl<P: AgentProfile> Compactor<'_, P> {
    /// Shortens the history if it exceeds its budget or `max_tokens`. Returns whether it did.
    pub(crate) async fn compact_if_needed(
        &self,
        max_tokens: Option<u64>,
    ) -> Result<bool, SessionError> {
        let Some(context_window) = self.model.context_window() else { return Ok(false) };
        let preamble_tokens = self.model.estimate_tokens(self.preamble);
        let budget = TokenBudget::from_context_window(context_window, preamble_tokens)
            .with_limit(max_tokens.unwrap_or(u64::MAX));
        if self.estimate_tokens(self.session.state().context.history.messages())
            <= budget.soft_limit
        {
            return Ok(false);
        }
        let state_summary = self.build_state_summary();
        let state_tokens = self.estimate_text_tokens(&state_summary);
        let mut has_shrunk = false;
        while let Some(action) = budget.select_action(&self.measure_history(), state_tokens) {
            has_shrunk = true;
            match action {
                CompactionAction::Prune { message_count } => {
                    let text = format!(
                        "Dropped old tool output to fit {context_window} tokens of context"
                    );
                    let notice = Event::notice(NoticeLevel::Info, text);
                    let events = vec![Event::Pruned { message_count }, notice];
                    self.session.recorder.record_events(events)?;
                }
                CompactionAction::Compact { message_count, summary_tokens } => {
                    self.compact_messages(message_count, state_summary, summary_tokens).await?;
                    break;
                }
            }
        }
        Ok(has_shrunk)
    }

    pub(crate) fn build_overflow_error(&self, request: ModelRequest) -> SessionError {
        let request_tokens = self.model.estimate_tokens(request);
        let preamble_tokens = self.model.estimate_tokens(self.preamble);
        let alternative =
            if request_tokens > 2 * preamble_tokens { ", or send a shorter message" } else { "" };
        SessionError::Fatal(format!(
            "The context window of {} tokens is too small. The request takes about \
             {request_tokens}, of which {preamble_tokens} are instructions and tools. \
             {}{alternative}",
            self.model.context_window().unwrap_or(request_tokens),
            self.model.get_context_window_advice(),
        ))
    }

    /// Replaces the first `message_count` messages by `summary` and the model's own notes.
    async fn compact_messages(
        &self,
        message_count: usize,
        mut summary: String,
        max_note_tokens: u64,
    ) -> Result<(), SessionError> {
        let recorder = &self.session.recorder;
        let messages: Vec<_> = recorder
            .state()
            .context
            .history
            .messages()
            .iter()
            .take(message_count)
            .cloned()
            .collect();
        let subject = format_count(messages.len(), "older message");
        let text = format!("Compacting {subject}. The request, plan and criteria stay");
        recorder.record_notice(NoticeLevel::Info, text)?;
        let (notes, usage) = match request_summary(self.model, &messages, max_note_tokens).await {
            Ok(response) => response,
            Err(error) => {
                let text = format!("Compacted without the model's notes, because {error}");
                recorder.record_notice(NoticeLevel::Warning, text)?;
                Default::default()
            }
        };
        if !notes.is_empty() {
            summary.extend(["\nYour own notes, which may be incomplete:\n", &notes]);
        }
        recorder.record_event(Event::Compacted { message_count, summary: summary.into(), usage })
    }

    fn build_state_summary(&self) -> String {
        format!("{COMPACTION_HEADER}\n\n{}", self.profile.build_state_summary(self.session))
    }

    fn estimate_tokens(&self, messages: &[Message]) -> u64 {
        self.model.estimate_tokens(build_history_request(messages))
    }

    fn estimate_text_tokens(&self, text: &str) -> u64 {
        self.estimate_tokens(&[Message::User { text: text.into(), images: Vec::new() }])
    }

    fn measure_history(&self) -> Vec<MessageTokens> {
        let measure_message = |message| {
            let total = self.estimate_tokens(slice::from_ref(message));
            let after_pruning = MessageHistory::prune_message(message)
                .map_or(total, |pruned| self.estimate_tokens(&[pruned]));
            let role = match message {
                Message::User { .. } => Role::User,
                Message::Assistant(_) => Role::Assistant,
                Message::Tool { .. } => Role::Tool,
            };
            MessageTokens { role, total, prunable: total.saturating_sub(after_pruning) }
        };
        self.session.state().context.history.messages().iter().map(measure_message).collect()
    }
}

/// A request with no system prompt and no tools, for estimating the size of `messages`.
pub(crate) fn build_history_request(messages: &[Message]) -> ModelRequest<'_> {
    ModelRequest { system_prompt: "", messages, tools: &[] }
}

/// Compacts all but the latest messages, whether or not the history fits.
pub(crate) async fn compact_history(
    session: &Session,
    profile: &impl AgentProfile,
) -> Result<(), SessionError> {
    let model = session.model.get_client()?;
    let compactor =
        Compactor { session, profile, model: &model, preamble: build_history_request(&[]) };
    let history = compactor.measure_history();
    let state_summary = compactor.build_state_summary();
    let context_window = model.context_window().unwrap_or(u64::MAX);
    let budget = TokenBudget::from_context_window(context_window, TYPICAL_PREAMBLE_TOKENS)
        .with_limit(sum_tokens(&history));
    let state_tokens = compactor.estimate_text_tokens(&state_summary);
    match budget.plan_compaction(&history, budget.find_recent_start(&history), state_tokens) {
        Some(CompactionAction::Compact { message_count, summary_tokens }) => {
            compactor.compact_messages(message_count, state_summary, summary_tokens).await
        }
        _ => session.recorder.record_notice(NoticeLevel::Info, "There is too little to compact"),
    }
}
