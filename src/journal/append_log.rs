//! Opens, repairs, reads and appends to a journal.

use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{fs, io};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::JournalError;
use super::entry_store::{EntryStore, RawEntry};
use super::length_marker::{LengthMarker, LengthMarkerFile, MARKER_FILE_NAME};
use super::lock::{LOCK_FILE_NAME, acquire_lock};
use crate::fault_injection;
use crate::stored_json::{self, DecodeError};
use crate::workspace::FileLock;

/// The entries of a journal, up to the first damaged one.
#[derive(Debug)]
pub struct JournalContents<T> {
    pub entries: Vec<T>,
    pub truncation: Option<Truncation>,
}

/// The unreadable suffix of a journal.
#[derive(Debug, PartialEq, Eq)]
pub struct Truncation {
    pub lost_entry_count: u64,
    /// The directory that contains the damaged files.
    pub backup_directory: PathBuf,
}

/// A journal that is open for appending. It holds the journal's lock until it is dropped.
#[derive(Debug)]
pub struct Journal {
    store: EntryStore,
    marker_file: LengthMarkerFile,
    has_unflushed_entries: bool,
    _lock: FileLock,
}

impl Journal {
    /// Opens or creates the journal in `directory`, which must exist.
    ///
    /// A damaged journal is backed up and rebuilt from its readable prefix. An entry that is valid
    /// JSON but not a `T` is not damage: it is an error, and no entry is changed.
    pub fn open<T>(directory: &Path) -> Result<(Self, JournalContents<T>), JournalError>
    where
        T: Serialize + DeserializeOwned,
    {
        let lock = acquire_lock(directory)?;
        let marker_file = LengthMarkerFile::open(directory)?;
        let expected = marker_file.read()?;
        // The marker is not written until a repair completes, so an interrupted repair derives the
        // same name again and reuses its backup.
        let marker_time = Self::get_modified_time(directory)?.duration_since(UNIX_EPOCH);
        let backup_name = format!("damaged-{}", marker_time.unwrap_or_default().as_micros());
        let backup_directory = directory.join(backup_name);
        // Opening a truncated database can shrink it further, so it is backed up first.
        if EntryStore::get_database_size_in(directory) < expected.database_size {
            EntryStore::copy_files(directory, &backup_directory)?;
        }
        let (store, raw_entries) = EntryStore::load(directory)?;
        let entries = decode_entries(&raw_entries)?;
        let is_complete =
            entries.len() == raw_entries.len() && entries.len() as u64 >= expected.entry_count;
        let (store, contents) = match store {
            Some(store) if is_complete => (store, JournalContents { entries, truncation: None }),
            damaged_store => {
                drop(damaged_store);
                repair_store(directory, backup_directory, expected.entry_count)?
            }
        };
        let journal = Self { store, marker_file, has_unflushed_entries: false, _lock: lock };
        if contents.truncation.is_some() {
            journal.update_marker()?;
        }
        Ok((journal, contents))
    }

    /// Reads the journal in `directory` without locking or repairing it.
    pub fn read_contents<T>(directory: &Path) -> Result<JournalContents<T>, JournalError>
    where
        T: Serialize + DeserializeOwned,
    {
        let expected_count = LengthMarkerFile::open(directory)?.read()?.entry_count;
        let entries = decode_entries(&read_entries_from_copy(directory)?)?;
        let truncation = match expected_count.saturating_sub(entries.len() as u64) {
            0 => None,
            _ if entries.is_empty() => return Err(JournalError::Damaged(directory.to_owned())),
            lost_entry_count => {
                Some(Truncation { lost_entry_count, backup_directory: directory.to_owned() })
            }
        };
        Ok(JournalContents { entries, truncation })
    }

    /// Reads every entry again. Unlike in [`Self::open`], a damaged one is an error.
    pub(crate) fn read_entries<T>(&self) -> Result<Vec<T>, JournalError>
    where
        T: Serialize + DeserializeOwned,
    {
        let entries = decode_entries(&self.store.read_entries()?)?;
        if entries.len() as u64 != self.store.entry_count() {
            return Err(io::Error::from(io::ErrorKind::InvalidData).into());
        }
        Ok(entries)
    }

    /// Appends `entry`. It survives a process kill after the next [`Self::flush`].
    pub fn append(&mut self, entry: &impl Serialize) -> Result<(), JournalError> {
        self.store.push(&serde_json::to_vec(entry).map_err(io::Error::from)?)?;
        self.has_unflushed_entries = true;
        Ok(())
    }

    /// Writes all entries to the journal's files, so that they survive a process kill.
    pub fn flush(&mut self) -> Result<(), JournalError> {
        if self.has_unflushed_entries {
            self.store.flush()?;
            self.has_unflushed_entries = false;
            // The entries are already stored. A stale marker only weakens truncation detection.
            let _ = self.update_marker();
        }
        Ok(())
    }

    /// Starts sled's I/O threads, for which the first [`Self::flush`] would otherwise wait.
    pub(crate) fn prepare_first_flush(&mut self) -> Result<(), JournalError> {
        Ok(self.store.flush()?)
    }

    /// Syncs all entries to disk, so that they survive a power failure.
    pub fn sync(&mut self) -> Result<(), JournalError> {
        self.flush()?;
        Ok(self.store.sync()?)
    }

    /// Returns the time of the last append to the journal in `directory`.
    pub(crate) fn get_modified_time(directory: &Path) -> io::Result<SystemTime> {
        fs::metadata(directory.join(MARKER_FILE_NAME))
            .or_else(|_| fs::metadata(directory.join(LOCK_FILE_NAME)))?
            .modified()
    }

    fn update_marker(&self) -> io::Result<()> {
        fault_injection::check_fault_point()?;
        self.marker_file.write(LengthMarker {
            entry_count: self.store.entry_count(),
            database_size: self.store.get_database_size()?,
        })
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        let _ = self.flush();
    }
}

/// Backs up the damaged store in `directory`, and rebuilds it from the backup's readable prefix.
fn repair_store<T: Serialize + DeserializeOwned>(
    directory: &Path,
    backup_directory: PathBuf,
    expected_count: u64,
) -> Result<(EntryStore, JournalContents<T>), JournalError> {
    EntryStore::copy_files(directory, &backup_directory)?;
    let mut raw_entries = read_entries_from_copy(&backup_directory)?;
    let entries = decode_entries(&raw_entries)?;
    raw_entries.truncate(entries.len());
    let truncation = match entries.len() as u64 {
        // A kill during the creation of the database corrupts it, but loses no entry.
        0 if expected_count == 0 => None,
        0 => return Err(JournalError::Damaged(backup_directory)),
        entry_count => {
            let lost_entry_count = expected_count.saturating_sub(entry_count).max(1);
            Some(Truncation { lost_entry_count, backup_directory })
        }
    };
    Ok((EntryStore::rebuild(directory, &raw_entries)?, JournalContents { entries, truncation }))
}

/// Decodes `raw_entries` up to the first one that is not valid JSON.
fn decode_entries<T: Serialize + DeserializeOwned>(
    raw_entries: &[RawEntry],
) -> Result<Vec<T>, JournalError> {
    let mut entries = Vec::with_capacity(raw_entries.len());
    for (index, json) in raw_entries.iter().enumerate() {
        match stored_json::decode(json) {
            Ok(entry) => entries.push(entry),
            Err(DecodeError::Syntax(_)) => break,
            Err(DecodeError::UnknownShape(reason)) => {
                return Err(JournalError::UnknownShape { index, reason });
            }
        }
    }
    Ok(entries)
}

/// Reads the store in `directory` through a temporary copy, because sled has no read-only mode.
fn read_entries_from_copy(directory: &Path) -> io::Result<Vec<RawEntry>> {
    let temp_directory = tempfile::tempdir_in(directory)?;
    let copy_directory = temp_directory.path().join("copy");
    EntryStore::copy_files(directory, &copy_directory)?;
    Ok(EntryStore::load(&copy_directory)?.1)
}
