//! An open conversation: its journal, and the state derived from the journal's events.

use std::path::Path;
use std::sync::Arc;
use std::{fs, io, mem};

use super::StorageError;
use super::metadata::{ConversationMetadata, MetadataFileState};
use crate::conversation::{ConversationState, Event, NoticeLevel};
use crate::id::ConversationId;
use crate::journal::{Journal, JournalContents, JournalError, Truncation};
use crate::round;
use crate::text_format::format_count;
use crate::work::WorkStatus;
use crate::workspace::{FileLock, private_files};

const DRAFT_FILE_NAME: &str = "draft";
/// In a workspace's data directory. Open conversations share it, and garbage collection needs it.
pub(super) const USAGE_LOCK_FILE: &str = "usage.lock";

/// Events that are journaled atomically.
type JournalEntry = Vec<Event>;

#[derive(Debug)]
pub struct ConversationLog {
    metadata: ConversationMetadata,
    /// `None` until the first event or draft is stored.
    journal: Option<Journal>,
    /// Held while `journal` is open.
    usage_lock: Option<FileLock>,
    /// Shared with snapshots, and copied on write if one is still held.
    state: Arc<ConversationState>,
    /// The reply text that was streamed since the last journal entry.
    unsaved_text: String,
    /// The reasoning that was streamed since the last journal entry.
    unsaved_reasoning: String,
    has_events: bool,
    /// The entries that opening the journal lost, until [`Self::record_truncation_warning`].
    pub(super) truncation: Option<Truncation>,
}

impl ConversationLog {
    pub(super) fn new(metadata: ConversationMetadata) -> Self {
        Self {
            metadata,
            journal: None,
            usage_lock: None,
            state: Arc::default(),
            unsaved_text: String::new(),
            unsaved_reasoning: String::new(),
            has_events: false,
            truncation: None,
        }
    }

    /// Locks and replays the journal, and repairs a damaged journal or metadata file.
    pub(super) fn open(metadata: ConversationMetadata) -> Result<Self, StorageError> {
        metadata.check_format()?;
        let usage_lock =
            acquire_usage_lock(&metadata).map_err(|error| metadata.wrap_error(error))?;
        let (journal, JournalContents { entries, truncation }) =
            Journal::open(&metadata.directory).map_err(|error| metadata.wrap_error(error))?;
        let has_events = !entries.is_empty();
        let state = ConversationState::from_events(&flatten_entries(&metadata, entries)?);
        let mut log = Self::new(metadata);
        log.journal = Some(journal);
        log.usage_lock = Some(usage_lock);
        log.state = state.into();
        log.has_events = has_events;
        log.truncation = truncation;
        if log.metadata.file_state == MetadataFileState::Damaged {
            log.update_metadata()?;
        }
        Ok(log)
    }

    pub fn id(&self) -> &ConversationId {
        &self.metadata.id
    }

    /// The directory for files that are deleted with the conversation.
    pub(crate) fn directory(&self) -> &Path {
        &self.metadata.directory
    }

    pub fn state(&self) -> &Arc<ConversationState> {
        &self.state
    }

    /// Records and returns a warning if opening the conversation repaired a damaged journal.
    ///
    /// Call this after [`Self::share_state`] and publish the event. Some front ends display only
    /// new events, and not the existing transcript.
    pub(crate) fn record_truncation_warning(&mut self) -> Result<Option<Event>, StorageError> {
        let warning = self.truncation.take().as_ref().map(build_truncation_warning);
        if warning.is_some() {
            self.record(warning.as_slice())?;
        }
        Ok(warning)
    }

    /// Returns a copy of the state for a front end, and enables transcript eviction in this one.
    pub(crate) fn share_state(&mut self) -> ConversationState {
        let shared_state = ConversationState::clone(&self.state);
        Arc::make_mut(&mut self.state).enable_transcript_eviction();
        shared_state
    }

    /// Journals `events` atomically, and applies them to the state only if that succeeds. They
    /// survive a kill once this returns, unless all of them can wait for the next flush.
    pub fn record(&mut self, events: &[Event]) -> Result<(), StorageError> {
        // A complete reply supersedes its unsaved fragments.
        if matches!(events.first(), Some(Event::ReplyCompleted { .. })) {
            self.unsaved_text.clear();
            self.unsaved_reasoning.clear();
        }
        self.append_reply_delta()?;
        if events.iter().any(|event| matches!(event, Event::Rewound(_))) {
            let state = self.replay_journal_with(events)?;
            self.append_entry(events)?;
            self.state = state.into();
        } else {
            self.append_entry(events)?;
            events.iter().for_each(|event| Arc::make_mut(&mut self.state).apply_event(event));
        }
        if events.iter().any(is_metadata_event) { self.update_metadata() } else { Ok(()) }
    }

    /// Applies `event` to the state only. Used to report that the journal cannot be written.
    pub(crate) fn apply_without_journaling(&mut self, event: &Event) {
        Arc::make_mut(&mut self.state).apply_event(event);
    }

    /// Applies a reply fragment, and buffers it until [`Self::flush`] or the next event.
    pub(crate) fn apply_reply_delta(&mut self, text: String, reasoning: String) -> Event {
        self.unsaved_text.push_str(&text);
        self.unsaved_reasoning.push_str(&reasoning);
        let event = Event::ReplyDelta { text, reasoning };
        Arc::make_mut(&mut self.state).apply_event(&event);
        event
    }

    /// Writes the recorded events and the buffered reply fragments, so that they survive a kill.
    pub(crate) fn flush(&mut self) -> Result<(), StorageError> {
        self.append_reply_delta()?;
        let result = self.journal.as_mut().map_or(Ok(()), Journal::flush);
        result.map_err(|error| self.metadata.wrap_error(error))
    }

    /// Journals the buffered reply fragments as one event.
    fn append_reply_delta(&mut self) -> Result<(), StorageError> {
        let text = mem::take(&mut self.unsaved_text);
        let reasoning = mem::take(&mut self.unsaved_reasoning);
        if text.is_empty() && reasoning.is_empty() {
            return Ok(());
        }
        self.append_entry(&[Event::ReplyDelta { text, reasoning }])
    }

    /// Syncs the recorded events to disk, so that they survive a power failure.
    pub fn sync(&mut self) -> Result<(), StorageError> {
        let result = self.get_or_create_journal().and_then(Journal::sync);
        result.map_err(|error| self.metadata.wrap_error(error))
    }

    /// Returns the saved unsent message, or an empty string if there is none.
    pub(crate) fn read_draft(&self) -> String {
        if self.journal.is_none() {
            return String::new();
        }
        fs::read_to_string(self.directory().join(DRAFT_FILE_NAME)).unwrap_or_default()
    }

    pub(crate) fn save_draft(&mut self, text: &str) -> Result<(), StorageError> {
        if self.journal.is_none() && text.is_empty() {
            return Ok(());
        }
        let path = self.directory().join(DRAFT_FILE_NAME);
        self.get_or_create_journal()
            .and_then(Journal::prepare_first_flush)
            .and_then(|()| Ok(private_files::replace_file(&path, text.as_bytes())?))
            .map_err(|error| self.metadata.wrap_error(error))
    }

    /// Returns the state after the journal's events and `new_events`.
    fn replay_journal_with(&self, new_events: &[Event]) -> Result<ConversationState, StorageError> {
        let entries = self.journal.as_ref().map_or(Ok(Vec::new()), Journal::read_entries);
        let entries = entries.map_err(|error| self.metadata.wrap_error(error))?;
        let mut events = flatten_entries(&self.metadata, entries)?;
        events.extend_from_slice(new_events);
        Ok(ConversationState::from_events(&events))
    }

    fn append_entry(&mut self, events: &[Event]) -> Result<(), StorageError> {
        self.has_events = true;
        let result = self.get_or_create_journal().and_then(|journal| {
            journal.append(&events)?;
            if events.iter().all(can_defer_flush) { Ok(()) } else { journal.flush() }
        });
        result.map_err(|error| self.metadata.wrap_error(error))
    }

    fn get_or_create_journal(&mut self) -> Result<&mut Journal, JournalError> {
        let journal = match self.journal.take() {
            Some(journal) => journal,
            None => {
                private_files::create_dir(self.directory())?;
                self.usage_lock = Some(acquire_usage_lock(&self.metadata)?);
                self.metadata.write()?;
                Journal::open::<JournalEntry>(self.directory())?.0
            }
        };
        Ok(self.journal.insert(journal))
    }

    /// Derives the metadata from the state, and writes it if it changed.
    fn update_metadata(&mut self) -> Result<(), StorageError> {
        let state = &self.state;
        // A write in progress counts as a batch, so that `surety undo` selects this conversation
        // after a kill.
        let may_be_writing = state.pending_write.is_some() || state.tracking_window.is_some();
        let metadata = ConversationMetadata {
            title: state.title.clone(),
            status: if state.is_running { WorkStatus::Pending } else { state.compute_status() },
            applied_batch_count: state.applied_batch_count + usize::from(may_be_writing),
            open_round: state.active_round().map(|round| round.name.number()),
            file_state: MetadataFileState::Valid,
            ..self.metadata.clone()
        };
        if metadata != self.metadata {
            self.metadata = metadata;
            self.metadata.write().map_err(|error| self.metadata.wrap_error(error))?;
        }
        Ok(())
    }
}

/// Deletes a conversation that was stored only for a draft that is now empty.
impl Drop for ConversationLog {
    fn drop(&mut self) {
        if self.journal.is_some() && !self.has_events && self.read_draft().is_empty() {
            let _ = fs::remove_dir_all(self.directory());
        }
    }
}

/// Waits for a garbage collection in progress, and prevents one until the result is dropped.
fn acquire_usage_lock(metadata: &ConversationMetadata) -> io::Result<FileLock> {
    FileLock::acquire_shared(&metadata.workspace_data_directory().join(USAGE_LOCK_FILE))
}

/// Replays the journal without locking or repairing it.
pub(super) fn read_state(
    metadata: &ConversationMetadata,
) -> Result<ConversationState, StorageError> {
    Ok(ConversationState::from_events(&read_events(metadata)?))
}

/// Reads the journal without locking or repairing it. If it is damaged, the last event says so.
pub(super) fn read_events(metadata: &ConversationMetadata) -> Result<Vec<Event>, StorageError> {
    metadata.check_format()?;
    let JournalContents { entries, truncation } =
        Journal::read_contents(&metadata.directory).map_err(|error| metadata.wrap_error(error))?;
    let mut events = flatten_entries(metadata, entries)?;
    events.extend(truncation.as_ref().map(build_truncation_warning));
    Ok(events)
}

fn flatten_entries(
    metadata: &ConversationMetadata,
    entries: Vec<JournalEntry>,
) -> Result<Vec<Event>, StorageError> {
    // A journal that also lost its length marker opens as empty. A title proves that it was not.
    if entries.is_empty() && !metadata.title.is_empty() {
        return Err(metadata.wrap_error(JournalError::Damaged(metadata.directory.clone())));
    }
    Ok(entries.into_iter().flatten().collect())
}

/// Whether `event` is an intermediate step of a turn, which a resumed turn repeats or recovers. A
/// flush costs a disk write, so such events share the one that ends their step.
fn can_defer_flush(event: &Event) -> bool {
    matches!(
        event,
        Event::Started
            | Event::EnvironmentDescribed(_)
            | Event::ReplyDelta { .. }
            | Event::ReplyCompleted { .. }
            | Event::BatchProposed { .. }
            | Event::WriteCommitted
            | Event::CriteriaAdded { by_user: false, .. }
            | Event::BaselineStarted(_)
            | Event::StandingChecksSet(_)
            | Event::ChecksDetected(_)
            | Event::Verified(_)
    )
}

/// Whether `event` can change a field of [`ConversationMetadata`].
fn is_metadata_event(event: &Event) -> bool {
    if let Event::Round(event) = event {
        return matches!(**event, round::Event::Ended { .. });
    }
    matches!(
        event,
        Event::Started
            | Event::Stopped(_)
            | Event::UserMessage { .. }
            | Event::Rewound(_)
            | Event::WorkStarted
            | Event::Rechecked(_)
            | Event::WriteStarted(_)
            | Event::WriteCommitted
            | Event::TrackingStarted(_)
            | Event::TrackingEnded { .. }
    )
}

fn build_truncation_warning(truncation: &Truncation) -> Event {
    let text = format!(
        "The journal was damaged. The conversation is restored up to its last complete event, \
         without the last {}. The damaged journal is in {}",
        format_count(truncation.lost_entry_count as usize, "event"),
        truncation.backup_directory.display()
    );
    Event::notice(NoticeLevel::Warning, text)
}
