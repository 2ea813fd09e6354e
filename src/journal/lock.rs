//! The lock that gives one process write access to a journal.

use std::path::Path;

use super::JournalError;
use crate::workspace::FileLock;

pub(crate) const LOCK_FILE_NAME: &str = "lock";

/// Takes the exclusive lock of the journal in `directory`, without blocking.
pub(crate) fn acquire_lock(directory: &Path) -> Result<FileLock, JournalError> {
    FileLock::try_acquire(&directory.join(LOCK_FILE_NAME))?.ok_or(JournalError::Locked)
}
