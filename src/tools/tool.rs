//! The interface that every built-in tool implements.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::conversation::mention::Mention;
use crate::conversation::user_message::get_typed_text;
use crate::conversation::{DecisionRequest, Event, ToolResult};
use crate::session::{Session, SessionError, ToolError};
use crate::shell::HeadTailBuffer;
use crate::workspace::RelPath;

/// A call that a crash interrupts is made again on resume. A tool with a side effect therefore
/// journals its intent first, and checks the history's pending effect before it acts.
pub(crate) trait Tool {
    const NAME: &str;
    /// Sent with every request, so keep it short.
    const DESCRIPTION: &str;
    /// Whether calls have no side effect, so that those of one reply can run at the same time.
    const IS_CONCURRENT: bool = false;

    /// The source of the schema. Doc comments on its fields are descriptions for the model.
    type Args: DeserializeOwned + JsonSchema + 'static;

    async fn call(
        &self,
        context: ToolContext<'_>,
        args: Self::Args,
    ) -> Result<ToolOutput, ToolError>;

    /// Produces the result of a call whose arguments do not match the schema.
    fn reject_arguments(&self, reason: String) -> Result<ToolOutput, ToolError> {
        Err(ToolError::Rejected(reason))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct ToolContext<'a> {
    pub session: &'a Session,
    /// The size of the largest result that fits the model's context window.
    pub max_result_bytes: usize,
    /// False for a concurrent call, because only one decision can be pending.
    pub can_prompt: bool,
}

impl ToolContext<'_> {
    /// Requires approval of `request`, once per conversation. Unless `can_prompt`, a missing
    /// approval is [`SessionError::AwaitingInput`].
    pub(crate) async fn require_approval(self, request: DecisionRequest) -> Result<(), ToolError> {
        if self.session.approvals.is_preapproved(&request) {
            Ok(())
        } else if self.can_prompt {
            self.session.approvals.require_approval(request).await
        } else {
            Err(SessionError::AwaitingInput.into())
        }
    }

    /// Lists the words that the user typed in this work, without surrounding punctuation.
    pub(crate) fn list_user_words(self) -> Vec<String> {
        let state = self.session.state();
        let is_separator =
            |character: char| character.is_whitespace() || "\"'`()<>".contains(character);
        let messages = state.work.requests.iter().map(|message| get_typed_text(message));
        let mentions = messages.clone().flat_map(Mention::find_mentions);
        messages
            .flat_map(|message| message.split(is_separator))
            .map(|word| {
                word.trim_start_matches('@').trim_end_matches([',', '.', ';', ':', '?', '!'])
            })
            .map(str::to_owned)
            .chain(mentions.map(|mention| mention.path))
            .collect()
    }

    /// Keeps the start and the end of `text`, within `max_result_bytes`.
    pub(crate) fn truncate_middle(self, text: &str) -> String {
        HeadTailBuffer::truncate_middle(text, self.max_result_bytes)
    }

    /// Keeps the first whole lines of `text`, within `max_result_bytes`.
    pub(crate) fn truncate_lines(self, mut text: String) -> String {
        let limit = text.floor_char_boundary(self.max_result_bytes);
        if limit < text.len() {
            text.truncate(text[..limit].rfind('\n').unwrap_or(limit));
            text.push_str("\n[The rest does not fit. Narrow it down.]");
        }
        text
    }
}

#[derive(Debug, Default)]
pub(crate) struct ToolOutput {
    pub result: ToolResult,
    /// Journaled atomically with `result`.
    pub events: Vec<Event>,
    /// The directory that the call worked in. The agent loads its instruction files.
    pub directory: RelPath,
}

impl ToolOutput {
    pub(crate) fn from_text(text: impl Into<String>) -> Self {
        ToolResult { text: text.into().into(), ..ToolResult::default() }.into()
    }

    /// Sets a short description for the transcript, for calls that have no card.
    #[must_use]
    pub(crate) fn with_activity(mut self, activity: impl Into<String>) -> Self {
        self.result.activity = Some(activity.into());
        self
    }

    #[must_use]
    pub(crate) fn with_events(
        mut self,
        events: impl IntoIterator<Item = impl Into<Event>>,
    ) -> Self {
        self.events.extend(events.into_iter().map(Into::into));
        self
    }

    #[must_use]
    pub(crate) fn with_directory(self, directory: RelPath) -> Self {
        Self { directory, ..self }
    }
}

impl From<ToolResult> for ToolOutput {
    fn from(result: ToolResult) -> Self {
        Self { result, ..Self::default() }
    }
}
