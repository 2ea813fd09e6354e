//! An advisory lock on a file, for mutual exclusion between processes.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;

use super::private_files;

/// A lock, released on drop or when the process exits.
#[derive(Debug)]
pub(crate) struct FileLock(File);

impl FileLock {
    /// Locks the file at `path` without blocking, and creates it with mode 0600 if it is missing.
    /// Returns `None` if another `FileLock`, in any process, holds it.
    pub(crate) fn try_acquire(path: &Path) -> io::Result<Option<Self>> {
        let file = private_files::open_file(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Takes a lock that only excludes [`Self::try_acquire`]. Blocks while such a lock is held.
    pub(crate) fn acquire_shared(path: &Path) -> io::Result<Self> {
        let file = private_files::open_file(path)?;
        file.lock_shared()?;
        Ok(Self(file))
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // Closing the file is not enough: a child that another thread has forked shares the
        // descriptor, and with it the lock, until it calls `exec`.
        let _ = self.0.unlock();
    }
}
