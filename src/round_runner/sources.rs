//! Determines what a submission may cite from what the agent has seen.

use std::collections::{BTreeSet, HashSet};

use crate::agent::list_directory_instruction_files;
use crate::conversation::ConversationState;
use crate::model::Message;
use crate::round::{CitableSources, FileAccess, Stage};
use crate::workspace::{RelPath, Workspace};

/// The tools whose results are lines of the form `path:line: text`.
const SEARCH_TOOL_NAMES: [&str; 2] = ["search", "find_requirements"];

/// Calls `validate` with the files that the agent has seen, and whether the user has spoken.
pub(crate) fn with_sources<T>(
    state: &ConversationState,
    workspace: &Workspace,
    validate: impl FnOnce(&CitableSources) -> T,
) -> T {
    let read_files = state.context.file_read_states.iter().filter(|(_, read)| read.has_been_read());
    let read_paths: BTreeSet<RelPath> = read_files.map(|(path, _)| path.clone()).collect();
    let mut shown_paths = list_search_hits(state.context.history.messages());
    shown_paths.extend(list_instruction_files(state, workspace));
    let first_message = match &state.round {
        Some(round) if round.stage() > Stage::Solution => round.attempt.start_cursor.messages,
        _ => 0,
    };
    validate(&CitableSources {
        files: workspace,
        read_paths: &read_paths,
        shown_paths: &shown_paths,
        has_user_message: state.work.requests.len() > first_message,
    })
}

fn list_search_hits(messages: &[Message]) -> BTreeSet<RelPath> {
    let mut search_call_ids = HashSet::new();
    let mut paths = BTreeSet::new();
    for message in messages {
        match message {
            Message::Assistant(reply) => {
                let calls = reply.calls.iter();
                let searches = calls.filter(|call| SEARCH_TOOL_NAMES.contains(&call.name.as_str()));
                search_call_ids = searches.map(|call| &call.id).collect();
            }
            Message::Tool { call_id, text, .. } if search_call_ids.contains(call_id) => {
                paths.extend(text.lines().filter_map(parse_hit_path));
            }
            Message::Tool { .. } | Message::User { .. } => {}
        }
    }
    paths
}

fn parse_hit_path(line: &str) -> Option<RelPath> {
    line.match_indices(':').find_map(|(offset, _)| {
        let (number, _) = line[offset + 1..].split_once(':')?;
        number.parse::<usize>().ok()?;
        RelPath::new(&line[..offset]).ok()
    })
}

fn list_instruction_files(state: &ConversationState, workspace: &Workspace) -> Vec<RelPath> {
    let root = RelPath::default();
    let directories = state.context.instruction_directories.iter().chain([&root]);
    directories
        .flat_map(|directory| list_directory_instruction_files(workspace, directory))
        .collect()
}

impl FileAccess for Workspace {
    fn resolve_path(&self, path: &str) -> Option<RelPath> {
        Self::resolve_path(self, path.trim()).ok()
    }

    fn exists(&self, path: &RelPath) -> bool {
        self.to_absolute(path).exists()
    }

    fn count_lines(&self, path: &RelPath) -> Option<usize> {
        Some(self.read_text(path.as_str())?.lines().count())
    }
}
