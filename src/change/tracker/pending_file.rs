//! What the listing step of a scan passes to the step that reads files.

use super::snapshot::SnapshotEntry;
use crate::workspace::RelPath;
use crate::workspace::file_stat::FileStat;
use crate::workspace::ignore_rules::Visibility;

/// A file that must be read, because the previous scan has no reusable entry for it.
pub(crate) struct PendingFile {
    pub path: RelPath,
    pub stat: FileStat,
    pub visibility: Visibility,
}

impl PendingFile {
    pub(crate) fn to_unavailable_entry(&self) -> SnapshotEntry {
        SnapshotEntry::new_unavailable(self.path.clone(), self.stat, self.visibility)
    }
}
