//! The description of a tree.

use std::path::PathBuf;

use crate::workspace::RelPath;

/// A path at which a tree differs from the workspace.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileOverride {
    pub path: RelPath,
    /// `None` if the file does not exist in the tree.
    pub content: Option<OverrideContent>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum OverrideContent {
    File { bytes: Vec<u8>, is_executable: bool },
    Symlink(PathBuf),
}
