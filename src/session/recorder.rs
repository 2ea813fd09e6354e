//! Journals events, applies them to the state and publishes them to the front end.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::sync::mpsc::UnboundedSender;

use super::{SessionError, Update};
use crate::conversation::{ConversationState, Event, NoticeLevel, Rewind};
use crate::storage::ConversationLog;

/// A kill loses at most this much of a streaming reply, or of the current step of a turn.
const CHECKPOINT_INTERVAL: Duration = Duration::from_millis(200);

pub(crate) struct Recorder {
    log: RefCell<ConversationLog>,
    updates: UnboundedSender<Update>,
    revision: Cell<u64>,
    wait_count: Cell<u64>,
    event_recorded: Notify,
}

impl Recorder {
    pub(super) fn new(log: ConversationLog, updates: UnboundedSender<Update>) -> Self {
        Self {
            log: log.into(),
            updates,
            revision: Cell::new(0),
            wait_count: Cell::new(0),
            event_recorded: Notify::new(),
        }
    }

    /// An immutable snapshot of the state. It can be held across an `await` or sent to another
    /// thread. Recording an event while a snapshot is held costs one copy of the state.
    pub(crate) fn state(&self) -> Arc<ConversationState> {
        self.log.borrow().state().clone()
    }

    /// Increases with every journal entry.
    pub(crate) fn revision(&self) -> u64 {
        self.revision.get()
    }

    /// Increases whenever a wait for the model, a command, a write or the user ends.
    pub(super) fn wait_count(&self) -> u64 {
        self.wait_count.get()
    }

    pub(crate) fn record_event(&self, event: impl Into<Event>) -> Result<(), SessionError> {
        self.record_events(vec![event.into()])
    }

    /// Journals `events` atomically, then applies and publishes them.
    pub(crate) fn record_events(&self, events: Vec<Event>) -> Result<(), SessionError> {
        self.log.borrow_mut().record(&events)?;
        self.event_recorded.notify_one();
        self.revision.update(|revision| revision + 1);
        for event in events {
            if matches!(
                event,
                Event::Started
                    | Event::ReplyCompleted { .. }
                    | Event::TrackingEnded { .. }
                    | Event::DecisionMade(_)
                    | Event::WriteCommitted
            ) {
                self.wait_count.update(|count| count + 1);
            }
            self.publish_update(match event {
                Event::Rewound(rewind) => self.build_rewind_update(&rewind),
                event => Update::Event(event),
            });
        }
        Ok(())
    }

    fn build_rewind_update(&self, rewind: &Rewind) -> Update {
        let state = self.log.borrow_mut().share_state();
        let message = match state.checkpoint(rewind.checkpoint) {
            Some(checkpoint) if rewind.scope.includes_conversation() => {
                checkpoint.message().cloned()
            }
            _ => None,
        };
        Update::Rewound { state: state.into(), message }
    }

    /// Records `event` and syncs the journal, so that it survives a power loss during its effect.
    pub(super) fn record_intent(&self, event: Event) -> Result<(), SessionError> {
        self.record_event(event)?;
        Ok(self.log.borrow_mut().sync()?)
    }

    /// Makes every recorded event survive a kill.
    pub(crate) fn flush_journal(&self) -> Result<(), SessionError> {
        Ok(self.log.borrow_mut().flush()?)
    }

    pub(crate) fn record_notice(
        &self,
        level: NoticeLevel,
        text: impl Into<String>,
    ) -> Result<(), SessionError> {
        self.record_event(Event::notice(level, text))
    }

    /// Applies and publishes an event that the journal failed to store.
    pub(crate) fn publish_unrecorded_event(&self, event: Event) {
        self.log.borrow_mut().apply_without_journaling(&event);
        self.publish_update(Update::Event(event));
    }

    pub(crate) fn publish_update(&self, update: Update) {
        // The receiver is closed only while the engine shuts down.
        let _ = self.updates.send(update);
    }

    /// Publishes part of a reply now. [`Recorder::run_checkpoint_loop`] journals it.
    pub(crate) fn record_reply_delta(&self, text: String, reasoning: String) {
        let event = self.log.borrow_mut().apply_reply_delta(text, reasoning);
        self.publish_update(Update::Event(event));
        self.event_recorded.notify_one();
    }

    /// Flushes the journal periodically. It never returns, and is idle while nothing is recorded.
    pub(super) async fn run_checkpoint_loop(&self) {
        loop {
            self.event_recorded.notified().await;
            tokio::time::sleep(CHECKPOINT_INTERVAL).await;
            // A journal error recurs at the end of the step, and then ends the turn.
            let _ = self.flush_journal();
        }
    }

    pub(crate) fn save_draft(&self, text: &str) -> Result<(), SessionError> {
        Ok(self.log.borrow_mut().save_draft(text)?)
    }
}
