//! Edits reflogs, whose lines are `OLD_ID NEW_ID IDENTITY TIME\tMESSAGE`. The stash is a reflog.

use std::collections::HashSet;
use std::time::{SystemTime, UNIX_EPOCH};

use bstr::ByteSlice;

use crate::workspace::git::ObjectId;

/// Applies to `current` the entries that were added and removed from `base` to `target`. Entries
/// that only `current` has stay the newest.
pub(crate) fn merge_reflogs(base: &[u8], current: &[u8], target: &[u8]) -> Vec<u8> {
    if current == base {
        return target.to_vec();
    }
    let [base_entries, current_entries, target_entries] =
        [base, current, target].map(|log| list_entries(log).collect::<HashSet<_>>());
    let restored = list_entries(target)
        .filter(|entry| current_entries.contains(entry) || !base_entries.contains(entry));
    let later = list_entries(current)
        .filter(|entry| !base_entries.contains(entry) && !target_entries.contains(entry));
    let mut log = Vec::new();
    let mut previous_id = None;
    for entry in restored.chain(later) {
        let id = entry.split_str(" ").next().unwrap_or_default();
        let old_id = previous_id.replace(id).map_or_else(|| vec![b'0'; id.len()], Vec::from);
        log.extend([&old_id[..], b" ", entry, b"\n"].concat());
    }
    log
}

/// Yields the new ID of each entry, oldest first.
pub(crate) fn list_ids(log: &[u8]) -> impl Iterator<Item = ObjectId> {
    list_entries(log).filter_map(|entry| ObjectId::parse(entry.split_str(" ").next()?))
}

pub(crate) fn format_entry(old_id: &ObjectId, new_id: &ObjectId) -> String {
    let seconds = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    format!("{old_id} {new_id} Surety <surety@localhost> {seconds} +0000\tsurety: undo or redo\n")
}

/// Yields each line without its old ID, which git rewrites when it drops the preceding entry.
fn list_entries(log: &[u8]) -> impl Iterator<Item = &[u8]> {
    log.lines().filter_map(|line| Some(line.split_once_str(" ")?.1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dropped_entry_returns_to_its_position_below_later_entries() {
        let target = b"0 a first\na b second\nb c third\n";
        let base = b"0 a first\na c third\n";
        let current = b"0 c third\nc d later\n";
        assert_eq!(merge_reflogs(base, current, target), b"0 b second\nb c third\nc d later\n");
    }
}
