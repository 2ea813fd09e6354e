//! The roles of the files in a git directory. See gitrepository-layout(5).

use crate::change::{ChangeCategory, FileChange};
use crate::workspace::RelPath;

/// Files that git rewrites as a side effect, and that hold nothing of their own.
const DERIVED_FILES: &[&str] =
    &["AUTO_MERGE", "COMMIT_EDITMSG", "FETCH_HEAD", "ORIG_HEAD", "gc.log", "gc.pid", "info/refs"];

/// The top-level entries that all work trees of a repository share.
const SHARED_ENTRIES: &[&str] = &[
    "config",
    "hooks",
    "info",
    "lfs",
    "logs",
    "objects",
    "packed-refs",
    "refs",
    "reftable",
    "shallow",
    "worktrees",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum GitFile {
    /// An immutable file that is named after its content, such as a pack.
    Object,
    /// `HEAD` or a loose ref.
    Ref,
    PackedRefs,
    Reflog,
    /// Part of the binary ref storage that replaces the three above if it is enabled.
    Reftable,
    Index,
    Derived,
    Other,
}

impl GitFile {
    /// `name` is relative to the git directory.
    pub(crate) fn from_name(name: &str) -> Self {
        let name = strip_work_tree_prefix(name);
        let has_prefix = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        match name {
            "HEAD" => Self::Ref,
            "index" => Self::Index,
            "packed-refs" => Self::PackedRefs,
            "objects/info/alternates" => Self::Other,
            _ if DERIVED_FILES.contains(&name) => Self::Derived,
            _ if has_prefix(&["objects/info/", "objects/pack/multi-pack-index"]) => Self::Derived,
            _ if has_prefix(&["objects/", "lfs/objects/", "sharedindex."]) => Self::Object,
            _ if has_prefix(&["lfs/"]) => Self::Derived,
            _ if has_prefix(&["refs/"]) => Self::Ref,
            _ if has_prefix(&["logs/"]) => Self::Reflog,
            _ if has_prefix(&["reftable/"]) => Self::Reftable,
            _ => Self::Other,
        }
    }
}

impl FileChange {
    /// Splits the path of a change in a git directory into that directory and the rest.
    pub(in crate::change) fn split_git_path(&self) -> Option<(RelPath, &str)> {
        let ChangeCategory::Git { depth } = self.category else { return None };
        let name_length = self.path.components().count().checked_sub(depth)?;
        let directory =
            [self.path.clone()].into_iter().chain(self.path.ancestors()).nth(name_length)?;
        let name = self.path.strip_prefix(&directory)?;
        Some((directory, name))
    }
}

/// Appends `name`, which may have several components, to `directory`.
pub(crate) fn join_path(directory: &RelPath, name: &str) -> RelPath {
    directory.join_file_name(name.as_ref())
}

/// Whether `path`, which is in some git directory, is in an object database.
pub(crate) fn is_object_path(path: &RelPath) -> bool {
    path.as_str().contains("/objects/")
}

/// Whether `name` in a common git directory belongs to the main work tree alone.
pub(crate) fn is_private_to_work_tree(name: &str) -> bool {
    name == "logs/HEAD" || !SHARED_ENTRIES.contains(&name.split('/').next().unwrap_or_default())
}

/// Removes `worktrees/ID/`, below which a linked work tree has its own `HEAD` and index.
pub(crate) fn strip_work_tree_prefix(name: &str) -> &str {
    let rest = name.strip_prefix("worktrees/").and_then(|rest| rest.split_once('/'));
    rest.map_or(name, |(_, rest)| rest)
}
