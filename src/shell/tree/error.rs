//! The reasons why a command cannot run on a tree.

use std::io;
use std::path::{Path, PathBuf};

use crate::workspace::RelPath;

/// The limits of a copy, which exclude the dependencies that it links to.
pub(super) const MAX_COPY_ENTRIES: u64 = 500_000;
pub(super) const MAX_COPY_BYTES: u64 = 4 << 30;

#[derive(Debug, thiserror::Error)]
pub enum TreeError {
    #[error("cannot create another version of {}: {io_error}", path.display())]
    Io { path: PathBuf, io_error: io::Error },
    #[error("`{0}` cannot be both a file and a directory")]
    ConflictingOverrides(RelPath),
    #[error("no directory outside the workspace can hold another version of it. Set TMPDIR to one")]
    NoStorage,
    #[error(
        "this system cannot mount an overlay, and a copy of the workspace would exceed the limit \
         of {MAX_COPY_ENTRIES} files or {} GiB",
        MAX_COPY_BYTES >> 30
    )]
    TooLarge,
    #[error(
        "the command ran in a copy of the workspace, but reads the original {} through a path \
         that cannot be redirected",
        .0.display()
    )]
    WorkspaceFileRead(PathBuf),
}

impl TreeError {
    /// Returns a function that converts an I/O error about `path`.
    pub(super) fn with_path(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |io_error| Self::Io { path: path.to_owned(), io_error }
    }
}
