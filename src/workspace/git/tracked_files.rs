//! The paths in git's index, and the settings that determine which other paths git ignores.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::workspace::RelPath;
use crate::workspace::file_stat::FileStat;

/// What git reports about one work tree. It has no paths if git cannot read the repository.
#[derive(Debug, Default)]
pub(crate) struct TrackedFiles {
    /// The files and submodules in the index, sorted.
    pub(super) paths: Vec<RelPath>,
    /// Those `paths` that a sparse checkout omits.
    pub(super) sparse_paths: Vec<RelPath>,
    /// `core.excludesFile` and `info/exclude`, in ascending order of precedence.
    pub exclude_files: Vec<PathBuf>,
    /// `core.ignoreCase`.
    pub ignores_case: bool,
    /// Whether `core.fileMode` is off.
    pub ignores_executable_bit: bool,
}

/// The metadata of a repository's index and config, or `None` for a missing file.
pub(super) type CacheKey = [Option<FileStat>; 2];

/// The last result for each work tree of a workspace.
#[derive(Debug, Default)]
pub(crate) struct TrackedFilesCache(
    pub(super) Mutex<HashMap<RelPath, (CacheKey, Arc<TrackedFiles>)>>,
);

impl TrackedFiles {
    /// Whether `path` is a tracked file or a submodule.
    pub(crate) fn contains(&self, path: &RelPath) -> bool {
        self.paths.binary_search(path).is_ok()
    }

    pub(crate) fn has_files_below(&self, directory: &RelPath) -> bool {
        has_descendant(&self.paths, directory)
    }

    /// Whether a sparse checkout omits `path`, or a descendant of it.
    pub(crate) fn is_sparse(&self, path: &RelPath) -> bool {
        self.sparse_paths.binary_search(path).is_ok() || has_descendant(&self.sparse_paths, path)
    }
}

fn has_descendant(sorted_paths: &[RelPath], directory: &RelPath) -> bool {
    let prefix = format!("{directory}/");
    let index = sorted_paths.partition_point(|path| path.as_str() < prefix.as_str());
    sorted_paths.get(index).is_some_and(|path| path.as_str().starts_with(&prefix))
}
