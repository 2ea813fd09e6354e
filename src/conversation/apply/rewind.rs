//! Replays a journal, and applies checkpoints and rewinds.
//!
//! A checkpoint holds no copy of the state, which would make memory use quadratic. A replay copies
//! the state at only those checkpoints that a later event rewinds to.

use std::collections::{HashMap, HashSet};
use std::mem;
use std::sync::Arc;

use crate::conversation::user_message::get_typed_text;
use crate::conversation::{
    Batch, BatchState, Checkpoint, CheckpointOrigin, ConversationState, Event, Rewind, RewindScope,
    StopReason, UsageTotals,
};
use crate::id::CheckpointId;
use crate::round;

/// The `entry_index` of a batch that has no entry in the transcript.
const NO_ENTRY: usize = usize::MAX;

impl ConversationState {
    /// Returns the state after `events`, which are a whole journal.
    pub fn from_events(events: &[Event]) -> Self {
        let positions = locate_rewind_targets(events);
        let saved_positions: HashSet<_> = positions.values().collect();
        let mut saved_states = HashMap::new();
        let mut state = Self::default();
        for (position, event) in events.iter().enumerate() {
            if saved_positions.contains(&position) {
                saved_states.insert(position, state.clone());
            }
            state.apply_event(event);
            if let Event::Rewound(rewind) = event
                && let Some(position) = positions.get(&rewind.checkpoint)
                && let Some(saved_state) = saved_states.get(position)
                && rewind.scope.includes_conversation()
            {
                state.restore_conversation(saved_state.clone());
            }
        }
        state
    }

    /// Adds a checkpoint if `event`, which is not applied yet, is a message.
    pub(super) fn add_message_checkpoint(&mut self, event: &Event) {
        let Some(text) = extract_typed_message(event) else { return };
        // After a rewind of every message, the title is still that of the abandoned branch.
        if self.branch.is_empty() {
            self.title.clear();
        }
        let id = self.add_checkpoint(CheckpointOrigin::Message(text));
        self.branch.push(id);
    }

    /// Applies the writes of `rewind`. Only [`Self::from_events`] can restore the conversation.
    pub(super) fn apply_rewound(&mut self, rewind: &Rewind) {
        let last_message = self.list_message_checkpoints().find_map(Checkpoint::message).cloned();
        self.add_checkpoint(CheckpointOrigin::Rewind(last_message));
        if let Some(target) =
            self.checkpoints.iter_mut().find(|checkpoint| checkpoint.id == rewind.checkpoint)
        {
            target.was_restored |= rewind.scope == RewindScope::All;
        }
        self.apply_inversions(&rewind.writes, "rewound the files");
    }

    fn add_checkpoint(&mut self, origin: CheckpointOrigin) -> CheckpointId {
        let id = CheckpointId::from_index(self.checkpoints.len());
        let candidate = self.active_round().and_then(|round| round.candidate);
        self.checkpoints.push(Checkpoint {
            id,
            origin,
            was_restored: false,
            write_count: self.writes.len(),
            record_write_count: self.record_write_count,
            candidate_snapshot: candidate.map(|candidate| candidate.snapshot),
        });
        id
    }

    /// Replaces the state with `earlier`, except for what a rewind cannot take back: the history of
    /// the workspace, the checkpoints and the tokens that were used. Every batch therefore keeps
    /// its ID, and can still be undone or redone.
    fn restore_conversation(&mut self, mut earlier: Self) {
        let latest = mem::take(self);
        let mut earlier_batches = mem::take(&mut earlier.batches).into_iter();
        let batches = latest.batches.into_iter();
        *self = Self {
            batches: batches.map(|batch| merge_batch(batch, earlier_batches.next())).collect(),
            writes: latest.writes,
            applied_batch_count: latest.applied_batch_count,
            record_write_count: latest.record_write_count,
            pending_write: latest.pending_write,
            last_transaction_tag: latest.last_transaction_tag,
            tracking_window: latest.tracking_window,
            unknown_outcome_commands: latest.unknown_outcome_commands,
            checkpoints: latest.checkpoints,
            usage: UsageTotals { context_tokens: earlier.usage.context_tokens, ..latest.usage },
            title: if earlier.title.is_empty() { latest.title } else { earlier.title },
            ..earlier
        };
        // A queued message was sent during a turn.
        let was_running = mem::take(&mut self.is_running);
        if self.is_reviewing() {
            self.apply_work_restored();
        } else if was_running {
            self.stop_reason = StopReason::Interrupted;
        }
        self.message_queue.clear();
        // The abandoned commands may have changed the environment.
        self.work.first_reusable_run = self.work.runs.len();
        self.clear_decisions();
        self.recompute_net_changes();
    }
}

/// Returns what the user typed to cause `event`, if it is a message, a review or a round.
fn extract_typed_message(event: &Event) -> Option<Arc<str>> {
    match event {
        Event::UserMessage { text, .. } | Event::ReviewStarted(text) => {
            Some(get_typed_text(text).into())
        }
        Event::Round(event) if let round::Event::Started { request, .. } = &**event => {
            Some(format!("/round {}", get_typed_text(request)).into())
        }
        _ => None,
    }
}

/// Returns `latest` with the role that it had in the restored conversation, in which it was
/// `earlier`. A batch that did not exist then belongs to no work.
fn merge_batch(latest: Batch, earlier: Option<Batch>) -> Batch {
    let mut batch = match earlier {
        Some(Batch { is_in_current_work, entry_index, losses, .. }) => {
            Batch { is_in_current_work, entry_index, losses, ..latest }
        }
        None => {
            Batch { is_in_current_work: false, entry_index: NO_ENTRY, losses: Vec::new(), ..latest }
        }
    };
    if batch.state == BatchState::Proposed {
        batch.state = BatchState::Dropped;
        batch.close_reason = "the user rewound the conversation".to_owned();
    }
    batch
}

/// Maps each checkpoint that a rewind in `events` restores to the number of events before it.
fn locate_rewind_targets(events: &[Event]) -> HashMap<CheckpointId, usize> {
    // The events that only prepare for a message are taken back with it.
    let is_preparation = |event: &&Event| matches!(event, Event::WorkStarted | Event::QueueCleared);
    let mut positions = Vec::new();
    let mut targets = HashMap::new();
    for (position, event) in events.iter().enumerate() {
        if let Event::Rewound(Rewind { checkpoint, .. }) = event {
            let target = checkpoint.0.checked_sub(1).and_then(|index| positions.get(index));
            targets.extend(target.map(|&target| (*checkpoint, target)));
            positions.push(position);
        } else if extract_typed_message(event).is_some() {
            let earlier_events = events.iter().take(position).rev();
            positions.push(position - earlier_events.take_while(is_preparation).count());
        }
    }
    targets
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::conversation::TranscriptEntry;
    use crate::model::{Reply, Usage};
    use crate::work::{Plan, WorkStatus};

    fn build_message(text: &str) -> Event {
        Event::UserMessage { text: text.into(), images: Vec::new() }
    }

    /// A new work with the plan `text`, and a reply that uses 10 input tokens.
    fn build_turn(text: &str) -> Vec<Event> {
        let reply = Reply { text: "Done".into(), ..Reply::default() }.into();
        vec![
            Event::WorkStarted,
            build_message(text),
            Event::Started,
            Event::PlanSet(Plan { goal: text.into(), steps: Vec::new() }),
            Event::ReplyCompleted {
                reply,
                usage: Some(Usage { input_tokens: 10, ..Usage::default() }),
            },
            Event::Stopped(StopReason::Finished),
        ]
    }

    fn build_rewind(number: usize) -> Vec<Event> {
        let checkpoint = CheckpointId(number);
        vec![Event::Rewound(Rewind { checkpoint, scope: RewindScope::All, writes: Vec::new() })]
    }

    fn list_messages(state: &ConversationState) -> Vec<&str> {
        let entries = state.transcript.entries().iter();
        let messages = entries.filter_map(|entry| match entry {
            TranscriptEntry::UserMessage(text) => Some(&**text),
            _ => None,
        });
        messages.collect()
    }

    #[test]
    fn rewind_restores_the_previous_work_and_keeps_the_usage() {
        let events = [build_turn("one"), build_turn("two"), build_rewind(2)].concat();
        let state = ConversationState::from_events(&events);
        assert_eq!(list_messages(&state), ["one"]);
        assert_eq!(state.work.plan.unwrap().goal, "one");
        assert_eq!(state.context.history.messages().len(), 2);
        assert_eq!(state.usage.input_tokens, 20);
    }

    #[test]
    fn every_abandoned_branch_can_be_restored() {
        let mut events =
            [build_turn("one"), build_turn("two"), build_rewind(2), build_turn("other")].concat();
        assert_eq!(list_messages(&ConversationState::from_events(&events)), ["one", "other"]);
        for expected in [["one", "two"], ["one", "other"]] {
            let state = ConversationState::from_events(&events);
            let abandoned: Vec<_> = state.list_abandoned_checkpoints().collect();
            assert_eq!(abandoned.len(), 1);
            events.extend(build_rewind(abandoned[0].id.0));
            assert_eq!(list_messages(&ConversationState::from_events(&events)), expected);
        }
    }

    #[test]
    fn rewind_past_a_compaction_restores_the_original_messages() {
        let compacted = Event::Compacted { message_count: 4, summary: "short".into(), usage: None };
        let events = [build_turn("one"), build_turn("two"), vec![compacted], build_rewind(2)];
        let state = ConversationState::from_events(&events.concat());
        let expected = ConversationState::from_events(&build_turn("one"));
        assert_eq!(
            format!("{:?}", state.context.history),
            format!("{:?}", expected.context.history)
        );
    }

    #[test]
    fn rewind_to_a_queued_message_leaves_an_interrupted_turn() {
        let turn = vec![
            build_message("one"),
            Event::Started,
            Event::MessageQueued("two".into()),
            Event::QueueCleared,
            build_message("two"),
            Event::Stopped(StopReason::Finished),
        ];
        let state = ConversationState::from_events(&[turn, build_rewind(2)].concat());
        assert_eq!(state.compute_status(), WorkStatus::Pending);
        assert!(state.can_resume() && state.message_queue.is_empty());
    }

    #[test]
    fn rewind_into_a_review_restores_the_suspended_work() {
        let review =
            vec![Event::Started, Event::ReviewStarted("/review".into()), build_message("two")];
        let state =
            ConversationState::from_events(&[build_turn("one"), review, build_rewind(3)].concat());
        assert_eq!(list_messages(&state), ["one", "/review"]);
        assert!(!state.is_reviewing() && !state.can_resume());
        assert_eq!(state.work.plan.unwrap().goal, "one");
    }

    #[test]
    fn title_changes_with_the_first_message() {
        let mut events = [build_turn("one"), build_rewind(1)].concat();
        assert_eq!(ConversationState::from_events(&events).title, "one");
        events.extend(build_turn("other"));
        assert_eq!(ConversationState::from_events(&events).title, "other");
    }

    /// A corrupt journal can contain any ID.
    #[test]
    fn rewind_to_an_unknown_checkpoint_keeps_the_conversation() {
        let events = [build_turn("one"), build_rewind(2), build_rewind(9)].concat();
        assert_eq!(list_messages(&ConversationState::from_events(&events)), ["one"]);
    }
}
