//! The input history of the composer.

use crate::conversation::{ConversationState, TranscriptEntry};
use crate::tui::composer::Draft;

/// Merges the submitted slash and shell commands with the transcript's user messages.
#[derive(Default)]
pub(crate) struct InputHistory {
    /// Each command, with the transcript's length when it was submitted.
    commands: Vec<(usize, Draft)>,
}

impl InputHistory {
    pub(crate) fn push_command(&mut self, draft: &Draft, state: &ConversationState) {
        let draft = Draft { text: draft.text.trim_end().to_owned(), ..*draft };
        self.commands.push((state.transcript.entries().len(), draft));
    }

    /// Lists commands and messages, most recent first, without consecutive duplicates.
    pub(crate) fn list_drafts<'a>(
        &'a self,
        state: &'a ConversationState,
    ) -> impl Iterator<Item = Draft> {
        let commands = self.commands.iter();
        let mut inputs: Vec<_> = commands
            .map(|(index, draft)| (*index, draft.text.as_str(), draft.is_shell_command))
            .collect();
        for (index, entry) in state.transcript.entries().iter().enumerate() {
            if let TranscriptEntry::UserMessage(text) = entry {
                inputs.push((index, text, false));
            }
        }
        inputs.sort_by_key(|&(index, ..)| index);
        inputs.dedup_by_key(|(_, text, _)| *text);
        let inputs = inputs.into_iter().rev();
        inputs.map(|(_, text, is_shell_command)| Draft { text: text.to_owned(), is_shell_command })
    }
}
