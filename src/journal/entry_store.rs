//! Stores journal entries in sled, keyed by their sequence numbers.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::panic;
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::fault_injection;
use crate::workspace::private_files;

const DATABASE_DIRECTORY: &str = "events";
const DATABASE_FILE: &str = "events/db";
const OVERFLOW_FILE_NAME: &str = "long";

/// sled stores a large page in a file that it never syncs, so a longer entry is written to the
/// overflow file. Its database value is a NUL byte, which cannot start JSON, followed by the
/// entry's offset, length and checksum.
const MAX_INLINE_BYTES: usize = 2048;

/// After a database is dropped, a child process that another thread is spawning can briefly hold
/// sled's file lock.
const LOCK_TIMEOUT: Duration = Duration::from_millis(200);

/// The JSON text of a journal entry.
pub(crate) type RawEntry = Vec<u8>;

#[derive(Debug)]
pub(crate) struct EntryStore {
    database: sled::Db,
    database_file: File,
    overflow_file: File,
    is_overflow_dirty: bool,
    /// The files and directories of a new database that the first sync must also cover.
    unsynced_paths: Vec<PathBuf>,
    /// Syncs those paths from the first flush on, so that the first sync rarely waits for them.
    path_sync_thread: Option<JoinHandle<io::Result<()>>>,
    entry_count: u64,
}

impl EntryStore {
    /// Returns the entries before the first unreadable one, and the store if all were readable.
    pub(crate) fn load(directory: &Path) -> io::Result<(Option<Self>, Vec<RawEntry>)> {
        let mut entries = Vec::new();
        // sled panics on some kinds of corruption.
        let result = panic::catch_unwind(panic::AssertUnwindSafe(|| {
            let mut store = Self::open(directory)?;
            for pair in store.database.iter() {
                let (key, value) = pair?;
                if *key != store.entry_count.to_be_bytes() {
                    return Err(ErrorKind::InvalidData.into());
                }
                entries.push(store.read_entry(&value)?);
                store.entry_count += 1;
            }
            io::Result::Ok(store)
        }));
        match result {
            // An OS error, such as a full disk, does not indicate a damaged journal.
            Ok(Err(error)) if error.raw_os_error().is_some() => Err(error),
            result => Ok((result.ok().and_then(Result::ok), entries)),
        }
    }

    /// Replaces the database in `directory` with a new one that contains `entries`.
    pub(crate) fn rebuild(directory: &Path, entries: &[RawEntry]) -> io::Result<Self> {
        fs::remove_dir_all(directory.join(DATABASE_DIRECTORY))?;
        let mut store = Self::open(directory)?;
        entries.iter().try_for_each(|entry| store.push(entry))?;
        store.sync()?;
        Ok(store)
    }

    /// Atomically copies the store in `directory` to `destination`, unless that already exists.
    pub(crate) fn copy_files(directory: &Path, destination: &Path) -> io::Result<()> {
        if destination.exists() {
            return Ok(());
        }
        let temp_directory = tempfile::tempdir_in(directory)?;
        for name in [DATABASE_DIRECTORY, OVERFLOW_FILE_NAME]
            .into_iter()
            .filter(|name| directory.join(name).exists())
        {
            copy_tree(&directory.join(name), &temp_directory.path().join(name))?;
        }
        fs::rename(temp_directory.path(), destination)
    }

    pub(crate) fn get_database_size_in(directory: &Path) -> u64 {
        fs::metadata(directory.join(DATABASE_FILE)).map_or(0, |metadata| metadata.len())
    }

    pub(crate) fn get_database_size(&self) -> io::Result<u64> {
        Ok(self.database_file.metadata()?.len())
    }

    pub(crate) fn entry_count(&self) -> u64 {
        self.entry_count
    }

    pub(crate) fn read_entries(&self) -> io::Result<Vec<RawEntry>> {
        self.database.iter().values().map(|value| self.read_entry(&value?)).collect()
    }

    pub(crate) fn push(&mut self, json: &[u8]) -> io::Result<()> {
        let value = if json.len() > MAX_INLINE_BYTES {
            let offset = self.overflow_file.metadata()?.len();
            fault_injection::check_fault_point()?;
            self.overflow_file.write_all_at(json, offset)?;
            self.is_overflow_dirty = true;
            let location = [offset, json.len() as u64].map(u64::to_be_bytes);
            [&[0], location.as_flattened(), &compute_checksum(json)].concat()
        } else {
            json.to_vec()
        };
        fault_injection::check_fault_point()?;
        self.database.insert(self.entry_count.to_be_bytes(), value)?;
        self.entry_count += 1;
        Ok(())
    }

    /// Writes the pushed entries to the database file.
    pub(crate) fn flush(&mut self) -> io::Result<()> {
        self.database.flush()?;
        if !self.unsynced_paths.is_empty() {
            let paths = std::mem::take(&mut self.unsynced_paths);
            let sync_paths = move || paths.iter().try_for_each(|path| File::open(path)?.sync_all());
            self.path_sync_thread = Some(thread::Builder::new().spawn(sync_paths)?);
        }
        Ok(())
    }

    /// Flushes the store and calls `fsync` on its files, which sled's `flush` does not do on Linux.
    pub(crate) fn sync(&mut self) -> io::Result<()> {
        self.flush()?;
        if std::mem::take(&mut self.is_overflow_dirty) {
            self.overflow_file.sync_data()?;
        }
        self.database_file.sync_data()?;
        let result = self.path_sync_thread.take().map_or(Ok(Ok(())), JoinHandle::join);
        result.unwrap_or_else(|panic| panic::resume_unwind(panic))
    }

    fn open(directory: &Path) -> io::Result<Self> {
        remove_unfinished_snapshots(&directory.join(DATABASE_DIRECTORY))?;
        let config = sled::Config::new()
            .path(directory.join(DATABASE_DIRECTORY))
            .cache_capacity(1 << 20)
            .flush_every_ms(None);
        let start_time = Instant::now();
        let database = loop {
            match config.open() {
                Err(sled::Error::Io(error)) if error.to_string().contains("acquire lock") => {
                    if start_time.elapsed() > LOCK_TIMEOUT {
                        return Err(rustix::io::Errno::BUSY.into());
                    }
                    thread::sleep(Duration::from_millis(2));
                }
                result => break result?,
            }
        };
        let database_file = File::open(directory.join(DATABASE_FILE))?;
        let overflow_file = private_files::open_file(&directory.join(OVERFLOW_FILE_NAME))?;
        let unsynced_paths =
            ["events/conf", DATABASE_DIRECTORY, ".", ".."].map(|name| directory.join(name)).into();
        Ok(Self {
            database,
            database_file,
            overflow_file,
            is_overflow_dirty: false,
            unsynced_paths,
            path_sync_thread: None,
            entry_count: 0,
        })
    }

    /// Returns the entry that the database `value` contains or points to.
    fn read_entry(&self, value: &[u8]) -> io::Result<RawEntry> {
        let [0, location @ ..] = value else { return Ok(value.to_vec()) };
        let &[offset, length, checksum] = location.as_chunks().0 else {
            return Err(ErrorKind::InvalidData.into());
        };
        let mut json = vec![0; u64::from_be_bytes(length) as usize];
        self.overflow_file.read_exact_at(&mut json, u64::from_be_bytes(offset))?;
        if compute_checksum(&json) != checksum {
            return Err(ErrorKind::InvalidData.into());
        }
        Ok(json)
    }
}

/// sled writes a snapshot on every open. If a kill or a full disk leaves one incomplete, sled still
/// loads it and then reports the database as corrupt.
fn remove_unfinished_snapshots(database: &Path) -> io::Result<()> {
    let files = fs::read_dir(database).into_iter().flatten().flatten().map(|entry| entry.path());
    files
        .filter(|file| file.extension() == Some("generating".as_ref()))
        .try_for_each(fs::remove_file)
}

fn compute_checksum(bytes: &[u8]) -> [u8; 8] {
    blake3::hash(bytes).as_bytes().first_chunk().copied().unwrap_or_default()
}

fn copy_tree(source: &Path, destination: &Path) -> io::Result<()> {
    if !source.is_dir() {
        return fs::copy(source, destination).map(drop);
    }
    fs::create_dir(destination)?;
    fs::read_dir(source)?.try_for_each(|entry| {
        let name = entry?.file_name();
        copy_tree(&source.join(&name), &destination.join(&name))
    })
}
