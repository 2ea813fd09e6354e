//! The budget of a snapshot. `docs/undo.md` states these limits.

use super::pending_file::PendingFile;
use super::scan_mode::ScanMode;
use super::snapshot::{MAX_FINGERPRINTED_BYTES, Snapshot};
use crate::change::BlobStore;
use crate::change::git::is_object_path;
use crate::workspace::file_stat::FileStat;
use crate::workspace::ignore_rules::Visibility;
use crate::workspace::{MAX_FILE_BYTES, RelPath};

/// The limit for the files and directories that are visible, and for those of each hidden tree.
pub(crate) const MAX_ENTRIES: usize = 500_000;
/// The limit for the contents of each visibility. The largest files are omitted first.
const MAX_TOTAL_BYTES: u64 = 1 << 30;
/// A file up to this size is stored even if [`MAX_TOTAL_BYTES`] is exceeded.
const ALWAYS_STORED_BYTES: u64 = 16 << 10;
/// A smaller git object file is copied, because a copy also survives being overwritten in place.
const MIN_LINKED_BYTES: u64 = 16 << 20;

/// Whether a file is stored as a hard link where that is possible, outside the budget.
pub(crate) fn is_linkable(path: &RelPath, stat: FileStat, visibility: Visibility) -> bool {
    stat.size >= MIN_LINKED_BYTES && visibility == Visibility::Git && is_object_path(path)
}

/// Removes from `pending`, which all have `visibility`, and returns the files that exceed the
/// budget. Small files have priority, because they are the most likely to be hand-written.
pub(crate) fn split_off_oversized(
    pending: &mut Vec<PendingFile>,
    visibility: Visibility,
    snapshot: &Snapshot,
    mode: ScanMode,
    store: &BlobStore,
) -> Vec<PendingFile> {
    let stored_entries = snapshot.entries.iter().filter(|entry| {
        entry.visibility == visibility
            && !entry.is_directory()
            && !entry.is_unavailable()
            && !is_linkable(&entry.path, entry.stat, visibility)
    });
    let stored_bytes: u64 = stored_entries.map(|entry| entry.stat.size).sum();
    let mut budget = MAX_TOTAL_BYTES.saturating_sub(stored_bytes);
    // The visible files alone must determine the fingerprint.
    if visibility != Visibility::Visible {
        budget = budget.min(store.measure_free_bytes() / 2);
    }
    let max_file_bytes = match (mode, visibility) {
        (ScanMode::HashOnly, _) => MAX_FINGERPRINTED_BYTES,
        (ScanMode::StoreContent, Visibility::Git) => MAX_TOTAL_BYTES,
        (ScanMode::StoreContent, _) => MAX_FILE_BYTES,
    };
    pending.sort_unstable_by(|left, right| {
        left.stat.size.cmp(&right.stat.size).then_with(|| left.path.cmp(&right.path))
    });
    let mut total_bytes = 0u64;
    let within_limits = pending.iter().take_while(|file| {
        total_bytes = total_bytes.saturating_add(file.stat.size);
        file.stat.size <= if total_bytes <= budget { max_file_bytes } else { ALWAYS_STORED_BYTES }
    });
    pending.split_off(within_limits.count())
}
