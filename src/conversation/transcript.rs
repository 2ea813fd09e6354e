//! The entries that front ends display.

use std::ops::Range;
use std::sync::Arc;

use super::NoticeLevel;
use crate::id::{BatchId, DecisionId, RunId};
use crate::round::Document;
use crate::verify::VerificationReport;

#[derive(Debug, Clone)]
pub enum TranscriptEntry {
    UserMessage(Arc<str>),
    /// `text` and `reasoning` are only appended to while `is_streaming`, unless the request is
    /// retried.
    Reply {
        text: String,
        reasoning: String,
        is_streaming: bool,
    },
    /// The descriptions of consecutive tool calls that have no entry of their own.
    Activity(Vec<String>),
    Batch(BatchId),
    Command(RunId),
    /// A decision about a batch has no entry of this kind; it is displayed with the batch.
    Decision(DecisionId),
    Verification(VerificationReport),
    /// The final table of a round.
    Summary(Document),
    Notice {
        level: NoticeLevel,
        text: String,
    },
}

/// An append-only list, so the index of an entry never changes.
#[derive(Debug, Clone, Default)]
pub struct Transcript {
    /// The number of evicted entries, which precede `entries`.
    evicted_count: usize,
    entries: Vec<TranscriptEntry>,
    revisions: Vec<u32>,
    /// The length of the prefix that is unchanged since the last [`Self::take_changed_range`].
    unchanged_count: usize,
    /// The index of the reply that is being streamed.
    streaming_index: Option<usize>,
    /// The index of the latest verification of the current work.
    pub(super) verification_index: Option<usize>,
}

impl Transcript {
    /// Returns the entries that were not evicted; see
    /// [`enable_transcript_eviction`](super::ConversationState::enable_transcript_eviction).
    pub fn entries(&self) -> &[TranscriptEntry] {
        &self.entries
    }

    pub fn get(&self, index: usize) -> Option<&TranscriptEntry> {
        self.entries.get(index.checked_sub(self.evicted_count)?)
    }

    /// Whether the entry at `index` is the latest verification of the current work.
    pub(crate) fn is_current_verification(&self, index: usize) -> bool {
        self.verification_index == Some(index)
    }

    /// Returns the indexes for which [`Self::get`] returns an entry.
    pub(crate) fn retained_range(&self) -> Range<usize> {
        self.evicted_count..self.evicted_count + self.entries.len()
    }

    /// Returns a counter that increases when the entry, or the batch, command or decision that it
    /// refers to, changes.
    pub(crate) fn revision(&self, index: usize) -> u32 {
        self.revisions.get(index.wrapping_sub(self.evicted_count)).copied().unwrap_or_default()
    }

    /// Returns the indexes of the entries that may have changed since the last call, so that a
    /// front end does not scan the whole transcript after every event.
    pub(crate) fn take_changed_range(&mut self) -> Range<usize> {
        let Range { start, end } = self.retained_range();
        std::mem::replace(&mut self.unchanged_count, end).max(start)..end
    }

    pub(super) fn push(&mut self, entry: TranscriptEntry) -> usize {
        self.entries.push(entry);
        self.revisions.push(0);
        self.retained_range().end - 1
    }

    pub(super) fn evict_entries(&mut self) {
        self.evicted_count = self.retained_range().end;
        self.entries = Vec::new();
        self.revisions = Vec::new();
        self.streaming_index = None;
    }

    /// Marks the entry at `index` as changed, and returns it unless it was evicted.
    pub(super) fn touch_entry(&mut self, index: usize) -> Option<&mut TranscriptEntry> {
        let offset = index.checked_sub(self.evicted_count)?;
        *self.revisions.get_mut(offset)? += 1;
        self.unchanged_count = self.unchanged_count.min(index);
        self.entries.get_mut(offset)
    }

    pub(super) fn push_notice(&mut self, level: NoticeLevel, text: impl Into<String>) {
        self.push(TranscriptEntry::Notice { level, text: text.into() });
    }

    pub(super) fn push_activity(&mut self, text: &str) {
        if let Some(TranscriptEntry::Activity(_)) = self.entries.last()
            && let Some(TranscriptEntry::Activity(descriptions)) =
                self.touch_entry(self.retained_range().end - 1)
        {
            descriptions.push(text.to_owned());
        } else {
            self.push(TranscriptEntry::Activity(vec![text.to_owned()]));
        }
    }

    pub(super) fn append_reply_delta(&mut self, text_delta: &str, reasoning_delta: &str) {
        let index = self.streaming_index.unwrap_or_else(|| {
            self.push(TranscriptEntry::Reply {
                text: String::new(),
                reasoning: String::new(),
                is_streaming: true,
            })
        });
        self.streaming_index = Some(index);
        if let Some(TranscriptEntry::Reply { text, reasoning, .. }) = self.touch_entry(index) {
            text.push_str(text_delta);
            reasoning.push_str(reasoning_delta);
        }
    }

    /// Replaces the streamed fragments with the complete reply.
    pub(super) fn complete_reply(&mut self, text: &str, reasoning: &str) {
        let reply = TranscriptEntry::Reply {
            text: text.into(),
            reasoning: reasoning.into(),
            is_streaming: false,
        };
        match self.streaming_index.take().and_then(|index| self.touch_entry(index)) {
            Some(entry) => *entry = reply,
            None if text.trim().is_empty() && reasoning.trim().is_empty() => {}
            None => drop(self.push(reply)),
        }
    }

    /// Ends the streaming reply, and returns the text received so far.
    pub(super) fn interrupt_reply(&mut self) -> Option<String> {
        let index = self.streaming_index.take()?;
        let TranscriptEntry::Reply { text, is_streaming, .. } = self.touch_entry(index)? else {
            return None;
        };
        *is_streaming = false;
        Some(text.clone())
    }

    /// Clears the streaming reply. The entry remains, and the retried request fills it.
    pub(super) fn discard_partial_reply(&mut self) {
        if let Some(index) = self.streaming_index
            && let Some(TranscriptEntry::Reply { text, reasoning, .. }) = self.touch_entry(index)
        {
            text.clear();
            reasoning.clear();
        }
    }
}
