//! The interface through which this module reads a workspace.

use crate::workspace::RelPath;

/// Read access to the files of one revision.
pub trait FileTree {
    /// Whether there is a file or directory at `path`.
    fn exists(&self, path: &RelPath) -> bool;
    /// Whether there is one at `path`, which is relative to the root and leads out of it.
    fn exists_outside(&self, path: &str) -> bool;
    /// Returns `None` if `path` is not a readable text file.
    fn read_text(&self, path: &RelPath) -> Option<String>;
    /// Lists the files that a name can resolve to. Every call must return the same list.
    fn list_files(&self) -> &[RelPath];
}
