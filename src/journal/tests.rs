use std::assert_matches;
use std::fs::{self, File};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::*;
use crate::fault_injection::injected::run_with_full_disk;

fn create_journal(entry_count: usize) -> (tempfile::TempDir, Vec<String>) {
    let directory = tempfile::tempdir().unwrap();
    let entries: Vec<_> =
        (0..entry_count).map(|index| format!("{index} ").repeat(1 + index % 4 * 400)).collect();
    let (mut journal, _) = Journal::open::<String>(directory.path()).unwrap();
    entries.iter().for_each(|entry| journal.append(entry).unwrap());
    (directory, entries)
}

fn truncate_file(file: &Path, retained_fraction: f64) {
    let file = File::options().write(true).open(file).unwrap();
    file.set_len((file.metadata().unwrap().len() as f64 * retained_fraction) as u64).unwrap();
}

#[test]
fn inline_and_overflow_entries_are_read_in_order() {
    let (directory, entries) = create_journal(300);
    let (_, contents) = Journal::open::<String>(directory.path()).unwrap();
    assert_eq!((contents.entries, contents.truncation), (entries, None));
}

#[test]
fn locked_journal_can_be_read_but_not_opened() {
    let (directory, entries) = create_journal(5);
    let _journal = Journal::open::<String>(directory.path()).unwrap();
    assert!(matches!(Journal::open::<String>(directory.path()), Err(JournalError::Locked)));
    assert_eq!(Journal::read_contents::<String>(directory.path()).unwrap().entries, entries);
}

#[test]
fn flushed_entries_are_visible_to_a_reader() {
    let (directory, mut entries) = create_journal(2);
    let (mut journal, _) = Journal::open::<String>(directory.path()).unwrap();
    for entry in ["third", "fourth"] {
        journal.append(&entry).unwrap();
        entries.push(entry.to_owned());
    }
    journal.flush().unwrap();
    let contents = Journal::read_contents::<String>(directory.path()).unwrap();
    assert_eq!((contents.entries, contents.truncation), (entries, None));
}

#[test]
fn truncated_journal_recovers_complete_entries_and_accepts_appends() {
    let (directory, entries) = create_journal(40);
    truncate_file(&directory.path().join("long"), 0.99);
    let (mut journal, contents) = Journal::open::<String>(directory.path()).unwrap();
    assert_eq!(contents.entries, entries[..39]);
    let truncation = contents.truncation.unwrap();
    assert!(truncation.lost_entry_count == 1 && truncation.backup_directory.join("long").exists());

    journal.append(&"next").unwrap();
    drop(journal);
    let (_, contents) = Journal::open::<String>(directory.path()).unwrap();
    assert_eq!((contents.entries.len(), contents.truncation), (40, None));
}

#[test]
fn database_truncation_is_always_reported() {
    for retained_fraction in [0.0, 0.01, 0.2, 0.5, 0.9] {
        let (directory, entries) = create_journal(200);
        truncate_file(&directory.path().join("events/db"), retained_fraction);
        match Journal::open::<String>(directory.path()) {
            Ok((_, contents)) => {
                assert!(!contents.entries.is_empty() && entries.starts_with(&contents.entries));
                assert_eq!(
                    contents.truncation.is_none(),
                    contents.entries == entries,
                    "{retained_fraction}"
                );
            }
            Err(JournalError::Damaged(backup_directory)) => {
                assert!(backup_directory.join("events/db").exists())
            }
            Err(other) => panic!("{retained_fraction}: {other}"),
        }
    }
}

#[test]
fn corrupted_overflow_entry_is_detected() {
    let (directory, entries) = create_journal(8);
    let mut overflow_bytes = fs::read(directory.path().join("long")).unwrap();
    *overflow_bytes.iter_mut().rfind(|byte| **byte == b'7').unwrap() = b'8';
    fs::write(directory.path().join("long"), overflow_bytes).unwrap();
    let (_, contents) = Journal::open::<String>(directory.path()).unwrap();
    assert!(contents.entries == entries[..7] && contents.truncation.is_some());
}

#[test]
fn interrupted_repair_loses_no_further_entries() {
    for write_index in [0, 3, 8] {
        let (directory, entries) = create_journal(8);
        truncate_file(&directory.path().join("long"), 0.99);
        let open = || Journal::open::<String>(directory.path());
        assert!(run_with_full_disk(write_index..usize::MAX, open).is_err());
        assert_eq!(open().unwrap().1.entries, entries[..7]);
    }
}

#[test]
fn incomplete_sled_snapshot_loses_no_entries() {
    let (directory, entries) = create_journal(8);
    fs::write(directory.path().join("events/snap.0000000000000FFF.generating"), "torn").unwrap();
    let (_, contents) = Journal::open::<String>(directory.path()).unwrap();
    assert_eq!((contents.entries, contents.truncation), (entries, None));
}

#[derive(Debug, Serialize, Deserialize)]
enum CurrentEntry {
    Current { text: String },
}

#[test]
fn entry_of_unknown_shape_is_an_error_and_changes_no_entry() {
    let current_entry = json!({"Current": {"text": "x".repeat(3000)}});
    for newer_entry in [json!({"Newer": {}}), json!({"Current": {"text": "", "newer": 1}})] {
        for is_also_truncated in [false, true] {
            let directory = tempfile::tempdir().unwrap();
            let directory = directory.path();
            let entries = [current_entry.clone(), newer_entry.clone(), current_entry.clone()];
            let (mut journal, _) = Journal::open::<Value>(directory).unwrap();
            entries.iter().for_each(|entry| journal.append(entry).unwrap());
            drop(journal);
            if is_also_truncated {
                truncate_file(&directory.join("long"), 0.99);
            }

            assert_matches!(
                Journal::open::<CurrentEntry>(directory),
                Err(JournalError::UnknownShape { index: 1, .. })
            );
            assert_matches!(
                Journal::read_contents::<CurrentEntry>(directory),
                Err(JournalError::UnknownShape { index: 1, .. })
            );
            let contents = Journal::read_contents::<Value>(directory).unwrap();
            assert_eq!(contents.entries, entries[..3 - usize::from(is_also_truncated)]);
            assert_eq!(contents.truncation.is_some(), is_also_truncated);
        }
    }
}
