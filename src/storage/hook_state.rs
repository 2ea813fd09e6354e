//! What the stop hook remembers about each session of another agent.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::conversation_log::USAGE_LOCK_FILE;
use crate::workspace::{FileLock, Hash, private_files};

const DIRECTORY: &str = "hooks-1";
/// A state that was not written for this long is deleted, and with it its snapshot.
const MAX_AGE: Duration = Duration::from_hours(7 * 24);
/// A session whose state was not written for this long does not count as active.
const MAX_ACTIVE_AGE: Duration = Duration::from_hours(1);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct HookState {
    /// The snapshot of the workspace before the agent's work.
    pub baseline: Hash,
    /// The checks that the workspace configured then.
    pub checks: Option<Vec<String>>,
    /// How many times in a row the hook has sent the agent back.
    pub refusal_count: usize,
    /// Whether the agent was last allowed to stop, so that its next turn gets a new baseline.
    pub is_settled: bool,
}

/// The file that holds the [`HookState`] of one session.
#[derive(Debug)]
pub(crate) struct HookStateFile {
    data_directory: PathBuf,
    path: PathBuf,
}

impl HookStateFile {
    pub(crate) fn new(data_directory: PathBuf, session_id: &str) -> Self {
        let name = format!("{:.32}.json", Hash::from_content(session_id));
        Self { path: data_directory.join(DIRECTORY).join(name), data_directory }
    }

    pub(crate) fn read_state(&self) -> Option<HookState> {
        read_state(&self.path)
    }

    pub(crate) fn write_state(&self, state: &HookState) -> io::Result<()> {
        private_files::replace_file(&self.path, &serde_json::to_vec(state)?)
    }

    /// Creates the file's directory, and prevents garbage collection until the result is dropped.
    pub(crate) fn lock_store(&self) -> io::Result<FileLock> {
        private_files::create_dir(&self.data_directory.join(DIRECTORY))?;
        FileLock::acquire_shared(&self.data_directory.join(USAGE_LOCK_FILE))
    }

    /// Whether another session is in the middle of a turn in the same workspace.
    pub(crate) fn has_active_sibling(&self) -> bool {
        list_state_files(&self.data_directory).any(|(path, age)| {
            path != self.path
                && age < MAX_ACTIVE_AGE
                && read_state(&path).is_some_and(|state| !state.is_settled)
        })
    }
}

/// Deletes the expired states in `data_directory`, and returns the baselines of the others.
pub(super) fn retain_recent_baselines(data_directory: &Path) -> Vec<Hash> {
    let is_retained =
        |(path, age): &(PathBuf, Duration)| *age < MAX_AGE || fs::remove_file(path).is_err();
    let files = list_state_files(data_directory).filter(is_retained);
    files.filter_map(|(path, _)| Some(read_state(&path)?.baseline)).collect()
}

fn read_state(path: &Path) -> Option<HookState> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

/// Lists each file with the time since it was written.
fn list_state_files(data_directory: &Path) -> impl Iterator<Item = (PathBuf, Duration)> + use<> {
    let entries = fs::read_dir(data_directory.join(DIRECTORY)).into_iter().flatten().flatten();
    entries.filter_map(|entry| {
        let age = entry.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default();
        Some((entry.path(), age))
    })
}
