//! The directory that stores a tree. It is locked while in use, so that the directory of a killed
//! process can be recognized and removed.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::TreeError;
use super::file_system::remove_directory;
use super::roots::TreeRoots;
use crate::workspace::{FileLock, private_files, resolve_symlinks};

const NAME_PREFIX: &str = "surety-tree-";
const LOCK_FILE: &str = "lock";

/// Removed on drop.
#[derive(Debug)]
pub(crate) struct TreeDirectory {
    path: PathBuf,
    _lock: FileLock,
}

impl TreeDirectory {
    /// Creates a directory in `preferred_parent`, or else in a temporary directory.
    ///
    /// The parent must be outside `roots`, or a search of ancestor directories would find the
    /// workspace's files. Its path must need no quoting, since a copy inserts it into scripts.
    pub(crate) fn create(preferred_parent: &Path, roots: &TreeRoots) -> Result<Self, TreeError> {
        let needs_no_quoting = |path: &Path| {
            let bytes = path.as_os_str().as_encoded_bytes();
            bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || b"/._-".contains(byte))
        };
        let parent = list_parents(preferred_parent)
            .find(|parent| !roots.contains(parent) && needs_no_quoting(parent))
            .ok_or(TreeError::NoStorage)?;
        Self::create_in(&parent).map_err(TreeError::with_path(&parent))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    fn create_in(parent: &Path) -> io::Result<Self> {
        private_files::create_dir(parent)?;
        let mut builder = tempfile::Builder::new();
        builder.prefix(NAME_PREFIX).permissions(Permissions::from_mode(0o700));
        loop {
            let path = builder.tempdir_in(parent)?.keep();
            // Until the lock is acquired, another process may remove the directory as abandoned.
            match FileLock::try_acquire(&path.join(LOCK_FILE)) {
                Ok(Some(lock)) if path.join(LOCK_FILE).exists() => {
                    return Ok(Self { path, _lock: lock });
                }
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
    }
}

impl Drop for TreeDirectory {
    fn drop(&mut self) {
        // After an error, `remove_abandoned_trees` tries again.
        remove_directory(&self.path).ok();
    }
}

/// Removes the current user's tree directories that no process has locked.
pub(crate) fn remove_abandoned_trees(preferred_parent: &Path) {
    let user_id = rustix::process::geteuid().as_raw();
    let entries = list_parents(preferred_parent).flat_map(fs::read_dir).flatten().flatten();
    for entry in entries {
        if entry.file_name().as_encoded_bytes().starts_with(NAME_PREFIX.as_bytes())
            && entry.metadata().is_ok_and(|metadata| metadata.is_dir() && metadata.uid() == user_id)
            && let Ok(Some(lock)) = FileLock::try_acquire(&entry.path().join(LOCK_FILE))
        {
            drop(TreeDirectory { path: entry.path(), _lock: lock });
        }
    }
}

/// Yields the canonical paths of the directories that may contain trees, in order of preference.
fn list_parents(preferred_parent: &Path) -> impl Iterator<Item = PathBuf> {
    [preferred_parent.to_owned(), std::env::temp_dir(), "/var/tmp".into()]
        .into_iter()
        .filter(|parent| parent.is_absolute())
        .filter_map(|parent| resolve_symlinks(&parent).ok())
}
