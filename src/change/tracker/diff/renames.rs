//! Detects which deleted file a created file was renamed from.

use std::collections::{HashMap, HashSet};

use crate::change::tracker::snapshot::{EntryPair, SnapshotEntry};
use crate::workspace::{Hash, RelPath};

/// An index of the deleted entries, each of which can be the source of one rename.
#[derive(Default)]
pub(crate) struct RenameDetector<'a> {
    by_inode: HashMap<u64, &'a SnapshotEntry>,
    by_hash: HashMap<Hash, Vec<&'a SnapshotEntry>>,
    matched_sources: HashSet<&'a RelPath>,
}

impl<'a> RenameDetector<'a> {
    pub(crate) fn new(differences: &[EntryPair<'a>]) -> Self {
        let mut detector = Self::default();
        for pair in differences {
            if let (Some(deleted), None) = *pair {
                detector.by_inode.insert(deleted.stat.inode, deleted);
                detector.by_hash.entry(deleted.hash).or_default().push(deleted);
            }
        }
        detector
    }

    /// Returns the deleted path with the same inode or the same non-empty content as `added`.
    /// Inode numbers are reused, so an inode match also needs `predates_baseline` or equal content.
    pub(crate) fn find_source(
        &mut self,
        added: &SnapshotEntry,
        predates_baseline: bool,
    ) -> Option<&'a SnapshotEntry> {
        let inode_match = self.by_inode.get(&added.stat.inode).copied();
        let inode_match = inode_match.filter(|entry| predates_baseline || entry.hash == added.hash);
        let candidates = self.by_hash.entry(added.hash).or_default();
        let content_matches =
            std::iter::from_fn(|| candidates.pop()).filter(|entry| entry.stat.size > 0);
        inode_match
            .into_iter()
            .chain(content_matches)
            .find(|entry| self.matched_sources.insert(&entry.path))
    }
}
