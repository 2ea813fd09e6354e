//! Errors of planning, committing, undoing and tracking changes.

use std::io;
use std::path::{Path, PathBuf};

use super::plan::PlanError;
use crate::workspace::{Hash, ReadError, RelPath};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// `operation_number` is 1-based.
    #[error("change {operation_number} is invalid, so no change was applied: {reason}")]
    Rejected { operation_number: usize, reason: PlanError },
    #[error("the batch has no change at or below {0}")]
    UnknownPath(RelPath),
    #[error("the batch changes no file. Read the files to check whether it is already applied")]
    NoChanges,
    #[error("{path} {conflict}")]
    Conflict { path: RelPath, conflict: Conflict },
    #[error("{0} is read-only. Its owner must make it writable first")]
    ReadOnly(RelPath),
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("cannot write {path}: {error}. No file was changed")]
    Write { path: RelPath, error: io::Error },
    #[error(
        "recovery of an interrupted write to the workspace failed: {0}. \
         Surety retries it before the next write"
    )]
    RecoveryFailed(Box<Error>),
    #[error(
        "an interrupted write to the workspace was only partly rolled back. These files keep \
         their new content, because the saved version is missing: {0}"
    )]
    IncompleteRollback(String),
    #[error(
        "its transaction file is corrupt. Recover what you need from the `.surety-writing-*` \
         files in the workspace, then delete {}", .0.display()
    )]
    CorruptIntent(PathBuf),
    #[error("transaction file {} was written by a newer Surety. Upgrade to recover it", .0.display())]
    NewerIntent(PathBuf),
    #[error("cannot access Surety's data at {}: {error}. Check disk space and permissions", path.display())]
    Storage { path: PathBuf, error: io::Error },
    #[error("the saved content {} is missing or corrupt", .0.to_short_hex())]
    MissingBlob(Hash),
    #[error("the saved version of {0} is missing or corrupt, so no file was changed")]
    MissingVersion(RelPath),
    #[error(
        "timed out waiting for the workspace's write lock, which another Surety process holds. \
         Retry when that process finishes"
    )]
    LockTimeout,
    #[error(
        "the workspace exceeds the limit of {0} files for tracking a command's changes. \
         Exclude files in .gitignore or .ignore, or open a smaller directory"
    )]
    TooManyFiles(usize),
}

/// Why a change cannot be applied to the current workspace. Each message follows the file's path.
#[derive(Debug, thiserror::Error)]
pub enum Conflict {
    #[error("has a conflicting later edit at line {line}:\n{excerpt}")]
    Overlap { line: usize, excerpt: String },
    #[error("was modified later, and cannot be merged because it is not text")]
    NotText,
    #[error("was edited later, and deleting it would lose that edit")]
    Edited,
    #[error("was deleted or moved later")]
    Missing,
    #[error("already exists, and would be overwritten")]
    Occupied,
    #[error("was reverted by a later batch. Undo that batch first")]
    Superseded,
    #[error("was later moved to {0}. Undo that move first")]
    MovedAgain(RelPath),
    #[error("no longer has an object that the batch refers to, because git has pruned it")]
    Pruned,
    #[error("was modified by another process during the write. Try again")]
    ConcurrentModification,
}

impl Error {
    /// Whether the same call can succeed later, as when the disk is no longer full.
    pub(crate) fn is_transient(&self) -> bool {
        matches!(self, Self::Storage { .. } | Self::LockTimeout | Self::RecoveryFailed(_))
    }

    /// Formats the error for the model, omitting the excerpt of a file for which `is_secret` holds.
    pub(crate) fn format_without_secrets(&self, is_secret: impl Fn(&RelPath) -> bool) -> String {
        match self {
            Self::Conflict { path, conflict: Conflict::Overlap { .. } } if is_secret(path) => {
                format!("{path} has a conflicting later edit")
            }
            _ => self.to_string(),
        }
    }

    /// Names `path` as the file that a missing blob is a version of.
    pub(super) fn with_version_path(self, path: &RelPath) -> Self {
        match self {
            Self::MissingBlob(_) => Self::MissingVersion(path.clone()),
            error => error,
        }
    }

    /// Returns a `map_err` adapter for an I/O error at `path` in Surety's data directory.
    pub(super) fn from_storage_io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::Storage { path: path.to_owned(), error }
    }

    /// Returns a `map_err` adapter for an error writing `path` in the workspace.
    pub(super) fn from_write_io(path: &RelPath) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::Write { path: path.clone(), error }
    }
}

impl Conflict {
    pub(super) fn into_error(self, path: &RelPath) -> Error {
        Error::Conflict { path: path.clone(), conflict: self }
    }
}
