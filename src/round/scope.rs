//! The paths that a round may change.

use std::collections::BTreeSet;

use crate::change::FileChange;
use crate::verify::{is_lockfile_for, list_lockfile_manifests};
use crate::workspace::{Glob, RelPath};

/// A set of path patterns: files, directories and globs.
pub(crate) struct Scope {
    /// Every pattern as a literal file or directory path, because a real name can contain glob
    /// characters (`pages/[id].tsx`).
    literal_paths: BTreeSet<RelPath>,
    globs: Vec<Glob>,
}

impl Scope {
    pub(crate) fn new<'a>(patterns: impl IntoIterator<Item = &'a String>) -> Self {
        let mut scope = Self { literal_paths: BTreeSet::new(), globs: Vec::new() };
        for pattern in patterns {
            scope.literal_paths.extend(RelPath::new(pattern));
            scope.globs.extend(compile_glob(pattern).into_iter().flatten());
        }
        scope
    }

    /// Rejects a `pattern` that is empty, outside the workspace, protected, or an invalid glob.
    pub(crate) fn validate_pattern(pattern: &str) -> Result<(), String> {
        let pattern = pattern.trim();
        let path = RelPath::new(pattern).map_err(|error| error.to_string())?;
        if pattern.is_empty() {
            Err("a path is empty".to_owned())
        } else if path.is_protected() {
            Err(format!("`{pattern}` is in .git or .surety, which a round cannot change"))
        } else {
            compile_glob(pattern).transpose().map(drop).map_err(|error| error.to_string())
        }
    }

    /// Whether `path` matches a pattern, or is the lockfile of a manifest that does.
    pub(crate) fn is_allowed(&self, path: &RelPath) -> bool {
        let sibling_manifests = list_lockfile_manifests(path);
        // A package workspace has one lockfile at its root for the manifests in its subdirectories.
        let is_root_lockfile = || {
            !sibling_manifests.is_empty()
                && self.literal_paths.iter().any(|manifest| is_lockfile_for(path, manifest))
        };
        self.matches_path(path)
            || sibling_manifests.iter().any(|manifest| self.matches_path(manifest))
            || is_root_lockfile()
    }

    fn matches_path(&self, path: &RelPath) -> bool {
        path.ancestors()
            .chain([path.clone(), RelPath::default()])
            .any(|prefix| self.literal_paths.contains(&prefix))
            || self.globs.iter().any(|glob| glob.matches(path))
    }
}

/// Returns the paths in `changes` that `scope` does not allow.
pub(crate) fn find_out_of_scope_paths<'a>(
    scope: &Scope,
    changes: &'a [FileChange],
) -> Vec<&'a RelPath> {
    changes
        .iter()
        // Automatic link rewrites are exempt: they result from a move, which must be in scope.
        .filter(|change| !change.links_only || change.from.is_some())
        .flat_map(FileChange::paths)
        .filter(|path| !scope.is_allowed(path))
        .collect()
}

/// Returns `None` if `pattern` has no glob character. A literal name denotes one path, whereas as a
/// glob it would match in every directory.
fn compile_glob(pattern: &str) -> Option<Result<Glob, globset::Error>> {
    pattern.contains(['*', '?', '[', '{']).then(|| Glob::new(pattern))
}
