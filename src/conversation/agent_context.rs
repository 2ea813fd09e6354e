//! What one agent knows, as opposed to what the conversation has done.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{FilePart, FileReadState, MessageHistory};
use crate::text_format::join_truncated;
use crate::workspace::{Hash, RelPath};

/// The maximum number of paths in the message that reports external changes to the model.
const MAX_LISTED_FILES: usize = 30;

#[derive(Debug, Clone, Default)]
pub struct AgentContext {
    pub history: MessageHistory,
    /// The content of each file when the agent last read or wrote it.
    pub file_read_states: BTreeMap<RelPath, FileReadState>,
    /// The directories whose instructions are in `history`.
    pub instruction_directories: BTreeSet<RelPath>,
}

impl AgentContext {
    /// The hash of the content of `path`, if the agent has seen all of it.
    pub(crate) fn get_read_hash(&self, path: &RelPath) -> Option<Hash> {
        self.file_read_states.get(path).filter(|read| read.is_complete()).map(|read| read.hash)
    }

    pub(super) fn record_read(&mut self, path: &RelPath, hash: Hash, part: Option<FilePart>) {
        let previous = self.file_read_states.remove(path).filter(|read| read.hash == hash);
        let mut read = previous.unwrap_or_else(|| FileReadState::unread(hash));
        read.add_part(part);
        self.file_read_states.insert(path.clone(), read);
    }

    pub(super) fn invalidate_files(&mut self, paths: &[RelPath]) {
        for path in paths {
            self.file_read_states.remove(path);
        }
        let files = join_truncated(paths, MAX_LISTED_FILES);
        self.history
            .push_system_message(format!("Changed on disk since you last saw them: {files}."));
    }

    pub(super) fn compact(&mut self, message_count: usize, summary: Arc<str>) {
        self.history.replace_with_summary(message_count, summary);
        self.instruction_directories.clear();
    }
}
