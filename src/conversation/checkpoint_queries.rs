//! Queries on the checkpoints of a conversation, and on what changed since each.

use super::{Batch, BatchState, Checkpoint, ConversationState};
use crate::change::{self, FileChange};
use crate::id::CheckpointId;

impl ConversationState {
    pub(crate) fn checkpoint(&self, id: CheckpointId) -> Option<&Checkpoint> {
        self.checkpoints.get(id.0.checked_sub(1)?)
    }

    /// Lists the checkpoints of the current branch's messages, newest first.
    pub(crate) fn list_message_checkpoints(&self) -> impl Iterator<Item = &Checkpoint> {
        self.branch.iter().rev().filter_map(|&id| self.checkpoint(id))
    }

    /// Lists the states that a rewind left and that were not restored since, newest first.
    pub(crate) fn list_abandoned_checkpoints(&self) -> impl Iterator<Item = &Checkpoint> {
        let checkpoints = self.checkpoints.iter().rev();
        checkpoints.filter(|checkpoint| checkpoint.message().is_none() && !checkpoint.was_restored)
    }

    /// Counts the messages of the current branch that were sent at or after `checkpoint`.
    pub(crate) fn count_messages_since(&self, checkpoint: &Checkpoint) -> usize {
        self.branch.iter().filter(|&&id| id >= checkpoint.id).count()
    }

    /// Whether a round has written a Record since `checkpoint`. No rewind can remove a Record.
    pub(crate) fn has_records_since(&self, checkpoint: &Checkpoint) -> bool {
        self.record_write_count > checkpoint.record_write_count
    }

    /// Lists the batches whose state is not what it was at `checkpoint`, in the order in which to
    /// invert them. The batches of the user's own commands are omitted.
    pub(crate) fn list_batches_to_invert(&self, checkpoint: &Checkpoint) -> Vec<&Batch> {
        self.list_toggled_batches(checkpoint.write_count, self.writes.len())
    }

    /// Lists the batches that were applied between `checkpoint` and the next one, and still are.
    pub(crate) fn list_batches_after(&self, checkpoint: &Checkpoint) -> Vec<&Batch> {
        let next = self.checkpoint(CheckpointId(checkpoint.id.0 + 1));
        let end = next.map_or(self.writes.len(), |next| next.write_count);
        let mut batches = self.list_toggled_batches(checkpoint.write_count, end);
        batches.retain(|batch| batch.state == BatchState::Applied);
        batches.reverse();
        batches
    }

    /// Returns the changes of visible files that a rewind to `checkpoint` makes, if the user has
    /// not edited those files.
    pub(crate) fn preview_rewind(&self, checkpoint: &Checkpoint) -> Vec<FileChange> {
        let mut changes = Vec::new();
        for batch in self.list_batches_to_invert(checkpoint) {
            match batch.state {
                _ if batch.after_crash => {}
                BatchState::Applied => {
                    changes.extend(batch.changes.iter().map(FileChange::to_inverse))
                }
                _ => changes.extend_from_slice(&batch.changes),
            }
        }
        change::compose_changes(&changes)
    }

    /// Lists the agent's batches with an odd number of `writes[start..end]`, last written first.
    fn list_toggled_batches(&self, start: usize, end: usize) -> Vec<&Batch> {
        let writes = self.writes.get(start..end).unwrap_or_default();
        let mut toggled_ids = change::list_toggled_batches(writes);
        let ids = writes.iter().rev().map(|(id, _)| id).filter(|id| toggled_ids.remove(id));
        ids.filter_map(|&id| self.batch(id)).filter(|batch| !batch.is_from_user).collect()
    }
}
