//! Detects losses in a hidden directory that has too many entries to be part of a snapshot.
//!
//! The snapshot records only how many files are older than it. A command that modifies or removes
//! one of them lowers that number.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::workspace::file_stat::{FileStat, UnixNanos};
use crate::workspace::ignore_rules::{IgnoreSource, Visibility};
use crate::workspace::traversal::{ListedFile, Traversal, Visitor};
use crate::workspace::{RelPath, Workspace};

/// Counts the files below `root` whose last change was before `time`, except caches.
pub(super) fn count_older_files(workspace: &Workspace, root: &RelPath, time: UnixNanos) -> u64 {
    let counter = OlderFileCounter { time, count: AtomicU64::new(0) };
    let traversal = Traversal::new(workspace, IgnoreSource::BuiltIn, usize::MAX);
    traversal.visit_hidden_tree(root, Visibility::Ignored, &counter);
    counter.count.into_inner()
}

struct OlderFileCounter {
    time: UnixNanos,
    count: AtomicU64,
}

impl Visitor for OlderFileCounter {
    fn should_list(&self, _: &RelPath, visibility: Visibility) -> bool {
        visibility != Visibility::Cache
    }

    fn visit_directory(&self, _: &RelPath, _: Visibility, _: Option<io::Error>) {}

    fn visit_file(&self, file: ListedFile, visibility: Visibility) {
        if visibility != Visibility::Cache
            && let Ok(metadata) = file.read_metadata()
            && FileStat::from_metadata(&metadata).ctime < self.time
        {
            self.count.fetch_add(1, Relaxed);
        }
    }
}
