//! An invertible change to one file.

use std::collections::HashSet;
use std::fmt;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::text::DecodedText;
use super::token_diff::diff_lines;
use crate::text_format::join_truncated;
use crate::workspace::file_stat::{SYMLINK_MODE, is_executable};
use crate::workspace::{Hash, RelPath};

/// `S_IFMT`.
const FILE_TYPE_MASK: u32 = 0o170_000;
/// `S_IFREG`.
pub(super) const REGULAR_FILE: u32 = 0o100_000;

/// `S_IFDIR`.
const DIRECTORY: u32 = 0o040_000;

pub(super) fn is_directory(mode: u32) -> bool {
    mode & FILE_TYPE_MASK == DIRECTORY
}

pub(super) fn is_symlink(mode: u32) -> bool {
    mode & FILE_TYPE_MASK == SYMLINK_MODE & FILE_TYPE_MASK
}

/// One version of a file. `hash` is the key of its content in the blob store.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileVersion {
    pub hash: Hash,
    /// The file type and permission bits, as in `st_mode`.
    pub mode: u32,
}

impl FileVersion {
    /// A regular file with mode 0644.
    pub(crate) fn new_regular(hash: Hash) -> Self {
        Self { hash, mode: REGULAR_FILE | 0o644 }
    }

    /// A directory has no content, and no blob.
    pub(super) fn new_directory(mode: u32) -> Self {
        Self { hash: Hash::from([0; _]), mode }
    }

    /// A regular file with mode 0644 or 0755.
    pub(crate) fn from_executable_bit(hash: Hash, is_executable: bool) -> Self {
        Self { hash, mode: REGULAR_FILE | if is_executable { 0o755 } else { 0o644 } }
    }

    pub(crate) fn is_executable(&self) -> bool {
        is_executable(self.mode)
    }

    pub(crate) fn is_symlink(&self) -> bool {
        is_symlink(self.mode)
    }
}

/// What a change affects. Only a `Visible` change is part of a work; undo reverts all of them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeCategory {
    /// A file that a proposal or a command changed and that verification covers.
    #[default]
    Visible,
    /// An ignored file.
    Ignored,
    /// The existence or the mode of a directory.
    Directory,
    /// A file, directory or ref of the git directory at the first `depth` components of the path.
    Git { depth: usize },
}

impl ChangeCategory {
    pub(crate) fn is_visible(&self) -> bool {
        *self == Self::Visible
    }
}

/// The other names of a file whose inode a command replaced, where hard links are involved.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HardLinks {
    /// Another path in the workspace that had the old inode.
    pub before: Option<RelPath>,
    /// Another path in the workspace that has the new inode.
    pub after: Option<RelPath>,
}

/// How many ancestor directories a change creates and removes, counted from the file's parent.
/// Undo removes a directory only if the change created it and it is empty.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DirectoryChanges {
    /// Ancestors of the new path.
    #[serde(rename = "made")]
    pub created: usize,
    /// Ancestors of the old path.
    pub removed: usize,
}

impl DirectoryChanges {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// The creation, modification, rename or deletion of one file.
///
/// Within a batch each path occurs at most once as a file, in `path` or in `from`, and at most once
/// as a directory. The changes are therefore independent of order, and any of them can be omitted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileChange {
    /// The path after the change, or the deleted path.
    pub path: RelPath,
    /// The path before the change, if it is a rename.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<RelPath>,
    /// `None` if the change creates the file.
    pub before: Option<FileVersion>,
    /// `None` if the change deletes the file.
    pub after: Option<FileVersion>,
    pub lines_added: usize,
    pub lines_removed: usize,
    /// Whether the only edits are links that the planner rewrote for a rename.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub links_only: bool,
    #[serde(rename = "folders", default, skip_serializing_if = "DirectoryChanges::is_empty")]
    pub directories: DirectoryChanges,
    #[serde(default, skip_serializing_if = "ChangeCategory::is_visible")]
    pub category: ChangeCategory,
    /// If `None`, an edit of a file with several hard links changes all of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hard_links: Option<Box<HardLinks>>,
}

impl FileChange {
    /// A change that is not a rename, with both line counts set to 0.
    pub fn new(path: RelPath, before: Option<FileVersion>, after: Option<FileVersion>) -> Self {
        Self {
            path,
            from: None,
            before,
            after,
            lines_added: 0,
            lines_removed: 0,
            links_only: false,
            directories: DirectoryChanges::default(),
            category: ChangeCategory::Visible,
            hard_links: None,
        }
    }

    /// Sets the line counts from the diff of `before` and `after`. Both are 0 for a binary file.
    pub(super) fn with_line_counts(mut self, before: &[u8], after: &[u8]) -> Self {
        self.lines_removed = 0;
        self.lines_added = 0;
        if let Some((old, new)) = DecodedText::decode_pair(before, after) {
            for difference in diff_lines(&old.body, &new.body) {
                self.lines_removed += old.body[difference.old].lines().count();
                self.lines_added += new.body[difference.new].lines().count();
            }
        }
        self
    }

    /// Returns the change that reverts this one.
    pub fn to_inverse(&self) -> Self {
        Self {
            path: self.old_path().clone(),
            from: self.from.is_some().then(|| self.path.clone()),
            before: self.after,
            after: self.before,
            lines_added: self.lines_removed,
            lines_removed: self.lines_added,
            links_only: self.links_only,
            directories: DirectoryChanges {
                created: self.directories.removed,
                removed: self.directories.created,
            },
            category: self.category,
            hard_links: self.hard_links.as_deref().cloned().map(|HardLinks { before, after }| {
                Box::new(HardLinks { before: after, after: before })
            }),
        }
    }

    /// `from`, if this is a rename, followed by `path`.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &RelPath> {
        self.from.iter().chain([&self.path])
    }

    /// The blobs that this change references.
    pub(crate) fn hashes(&self) -> impl Iterator<Item = Hash> + use<> {
        let versions = self.before.into_iter().chain(self.after);
        versions.filter(|version| !is_directory(version.mode)).map(|version| version.hash)
    }

    pub(crate) fn is_directory(&self) -> bool {
        self.before.or(self.after).is_some_and(|version| is_directory(version.mode))
    }

    /// Whether the change leaves a new version of a regular file.
    pub(crate) fn writes_file(&self) -> bool {
        self.after.is_some_and(|version| !version.is_symlink()) && self.before != self.after
    }

    /// Whether the change affects only the file's path or mode.
    pub(crate) fn keeps_content(&self) -> bool {
        self.before.map(|version| version.hash) == self.after.map(|version| version.hash)
    }

    /// Whether the file exists before and after the change, with different content.
    pub(super) fn is_edit(&self) -> bool {
        self.before.zip(self.after).is_some_and(|(before, after)| before.hash != after.hash)
    }

    /// Whether `path` exists only after the change: it is a creation or a rename.
    pub(super) fn creates_path(&self) -> bool {
        self.after.is_some() && (self.before.is_none() || self.from.is_some())
    }

    /// Whether the old path exists only before the change: it is a deletion or a rename.
    pub(super) fn removes_path(&self) -> bool {
        self.before.is_some() && (self.after.is_none() || self.from.is_some())
    }

    pub(super) fn is_no_op(&self) -> bool {
        self.from.is_none() && self.before == self.after
    }

    /// `from` for a rename, and otherwise `path`.
    pub(crate) fn old_path(&self) -> &RelPath {
        self.from.as_ref().unwrap_or(&self.path)
    }

    /// `A`, `D`, `R` or `M`, as in `git status --short`.
    pub(crate) fn status_letter(&self) -> char {
        match (&self.before, &self.after, &self.from) {
            (None, _, _) => 'A',
            (_, None, _) => 'D',
            (_, _, Some(_)) => 'R',
            _ => 'M',
        }
    }
}

/// Formats as `M notes.md` or `R old.md -> new.md`.
impl fmt::Display for FileChange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.from {
            Some(from) => write!(formatter, "{} {from} -> {}", self.status_letter(), self.path),
            None => write!(formatter, "{} {}", self.status_letter(), self.path),
        }
    }
}

/// Joins the first `max_items` distinct paths of `changes`. One item stands for all of git's files.
pub(crate) fn describe_changes<'a>(
    changes: impl IntoIterator<Item = &'a FileChange>,
    max_items: usize,
) -> String {
    let is_git = |change: &&FileChange| matches!(change.category, ChangeCategory::Git { .. });
    let (git_changes, other_changes): (Vec<_>, Vec<_>) = changes.into_iter().partition(is_git);
    let git_state = (!git_changes.is_empty()).then_some("git's state");
    let mut seen_paths = HashSet::new();
    let paths = other_changes.iter().map(|change| change.path.as_str());
    let paths = paths.filter(|path| seen_paths.insert(*path));
    join_truncated(git_state.into_iter().chain(paths), max_items)
}
