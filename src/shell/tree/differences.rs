//! Normalizes overrides to the directory entries that differ from the workspace, and writes them.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::ops::Bound;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::Timespec;

use super::file_system::{create_directory_like, is_directory, set_mtime};
use super::{FileOverride, OverrideContent, TreeError};
use crate::workspace::{Secrets, Workspace, file_stat};

/// Entries that do not keep a directory in the tree. Python would import a directory that contains
/// only these as a namespace package.
const GENERATED_NAMES: &[&str] = &["__pycache__", ".DS_Store"];

/// The entries by their absolute path in the workspace. `None` removes a file or a directory.
pub(crate) struct Differences<'a>(BTreeMap<PathBuf, Option<Cow<'a, OverrideContent>>>);

/// What a tree retains of an entry of [`Differences`].
#[derive(Debug)]
pub(crate) struct ChangedPath {
    /// The absolute path in the workspace.
    pub path: PathBuf,
    /// Whether the tree has a regular file at `path`.
    pub is_file: bool,
    pub is_secret: bool,
}

impl<'a> Differences<'a> {
    pub(crate) fn new(
        workspace: &Workspace,
        overrides: &'a [FileOverride],
    ) -> Result<Self, TreeError> {
        let mut differences = Self(BTreeMap::new());
        for FileOverride { path, content } in overrides {
            let absolute_path = workspace.to_absolute(path);
            if content.is_some() || is_removable_file(&absolute_path) {
                differences.0.insert(absolute_path, content.as_ref().map(Cow::Borrowed));
            }
        }
        for FileOverride { path, .. } in overrides.iter().filter(|entry| entry.content.is_some()) {
            if path.is_root() || differences.adds_file_under(&workspace.to_absolute(path)) {
                return Err(TreeError::ConflictingOverrides(path.clone()));
            }
        }
        differences.remove_emptied_directories(workspace.root());
        differences.drop_shadowed_removals();
        differences.add_symlink_targets(workspace);
        Ok(differences)
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.keys().map(PathBuf::as_path)
    }

    pub(crate) fn contains(&self, path: &Path) -> bool {
        self.0.contains_key(path)
    }

    pub(crate) fn has_entry_under(&self, directory: &Path) -> bool {
        self.list_entries_under(directory).next().is_some()
    }

    pub(crate) fn list_changed_paths(
        &self,
        workspace: &Workspace,
        secrets: &Secrets,
    ) -> Vec<ChangedPath> {
        let changed_paths = self.0.iter().map(|(path, content)| ChangedPath {
            path: path.clone(),
            is_file: matches!(content.as_deref(), Some(OverrideContent::File { .. })),
            is_secret: workspace.to_relative(path).is_some_and(|path| secrets.is_secret(&path)),
        });
        changed_paths.collect()
    }

    /// Calls `write_entry` with the destination and content of each entry, after creating the
    /// destination's ancestors. `destination_root` corresponds to `source_root`.
    pub(crate) fn write_entries(
        &self,
        source_root: &Path,
        destination_root: &Path,
        write_entry: impl Fn(&Path, Option<&OverrideContent>) -> io::Result<()>,
    ) -> Result<(), TreeError> {
        self.0.iter().try_for_each(|(path, content)| {
            let relative_path = path.strip_prefix(source_root).unwrap_or(path);
            create_ancestors(relative_path, source_root, destination_root)
                .and_then(|()| {
                    write_entry(&destination_root.join(relative_path), content.as_deref())
                })
                .map_err(TreeError::with_path(path))
        })
    }

    /// Yields, for each entry strictly below `directory`, whether it has content.
    fn list_entries_under(&self, directory: &Path) -> impl Iterator<Item = bool> {
        (self.0.range::<Path, _>((Bound::Excluded(directory), Bound::Unbounded)))
            .take_while(move |(path, _)| path.starts_with(directory))
            .map(|(_, content)| content.is_some())
    }

    fn adds_file_under(&self, directory: &Path) -> bool {
        self.list_entries_under(directory).any(|has_content| has_content)
    }

    /// Removes each directory below `root` from which every file is removed, as git would.
    fn remove_emptied_directories(&mut self, root: &Path) {
        let directories: BTreeSet<PathBuf> = (self.0.iter())
            .filter(|(_, content)| content.is_none())
            .flat_map(|(path, _)| path.ancestors().skip(1).take_while(|parent| *parent != root))
            .map(Path::to_owned)
            .collect();
        // In reverse order, each directory precedes its parent.
        for directory in directories.into_iter().rev() {
            let is_removed = |entry: fs::DirEntry| {
                self.contains(&entry.path())
                    || GENERATED_NAMES.iter().any(|name| entry.file_name() == *name)
            };
            if !self.adds_file_under(&directory)
                && directory.read_dir().is_ok_and(|entries| entries.flatten().all(is_removed))
            {
                self.0.entry(directory).or_insert(None);
            }
        }
    }

    /// Drops each removal below a directory that is itself removed or replaced.
    fn drop_shadowed_removals(&mut self) {
        let paths: BTreeSet<PathBuf> = self.0.keys().cloned().collect();
        self.0.retain(|path, content| {
            content.is_some() || !path.ancestors().skip(1).any(|parent| paths.contains(parent))
        });
    }

    /// Build tools compare the mtime of a symlink's target, so the target must be new too.
    fn add_symlink_targets(&mut self, workspace: &Workspace) {
        let read_target = |(path, content): (&PathBuf, &Option<Cow<OverrideContent>>)| {
            let OverrideContent::Symlink(target) = content.as_deref()? else { return None };
            let target = path.parent()?.join(target).canonicalize().ok()?;
            if target.ancestors().any(|ancestor| self.contains(ancestor)) {
                return None;
            }
            let bytes = workspace.read_file(&workspace.to_relative(&target)?).ok()??;
            let is_executable = file_stat::is_executable(target.metadata().ok()?.mode());
            Some((target, Some(Cow::Owned(OverrideContent::File { bytes, is_executable }))))
        };
        let targets: Vec<_> = self.0.iter().filter_map(read_target).collect();
        self.0.extend(targets);
    }
}

/// Creates `content` at `path`, which must not exist.
pub(crate) fn write_content(path: &Path, content: &OverrideContent) -> io::Result<()> {
    match content {
        OverrideContent::Symlink(target) => symlink(target, path),
        OverrideContent::File { bytes, is_executable } => {
            let mut file = fs::File::create_new(path)?;
            file.write_all(bytes)?;
            file.set_permissions(Permissions::from_mode(if *is_executable { 0o755 } else { 0o644 }))
        }
    }
}

/// Sets the mtime of the tree's version of each of `changed_paths`, and of its directory, to the
/// current time, which is later than that of any build output in the workspace.
pub(crate) fn touch_files(
    changed_paths: &[ChangedPath],
    to_stored_path: impl Fn(&Path) -> PathBuf,
) {
    let get_time = || SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    // Python and mypy reuse a cache entry if the size and the mtime in whole seconds match.
    let time = get_time();
    let is_indistinguishable = |ChangedPath { path, .. }: &ChangedPath| {
        path.metadata().is_ok_and(|original| {
            u64::try_from(original.mtime()) == Ok(time.as_secs())
                && to_stored_path(path).metadata().is_ok_and(|file| file.len() == original.len())
        })
    };
    if changed_paths.iter().any(is_indistinguishable) {
        std::thread::sleep(Duration::from_secs(time.as_secs() + 1).saturating_sub(time));
    }
    let Ok(time) = Timespec::try_from(get_time()) else { return };
    for ChangedPath { path, .. } in changed_paths {
        for stored_path in to_stored_path(path).ancestors().take(2) {
            // A removed file, or one that an earlier run deleted, needs no mtime.
            set_mtime(stored_path, time).ok();
        }
    }
}

/// Whether `path` is an entry other than a directory, and none of its ancestors is a symlink.
fn is_removable_file(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| !metadata.is_dir())
        && path
            .parent()
            .is_some_and(|parent| parent.canonicalize().is_ok_and(|real| real == parent))
}

/// Creates the ancestors of `relative_path` in `destination_root`. Replaces a file or a symlink
/// that is in the way, so that no write follows a symlink.
fn create_ancestors(
    relative_path: &Path,
    source_root: &Path,
    destination_root: &Path,
) -> io::Result<()> {
    let mut directory = PathBuf::new();
    for component in relative_path.parent().into_iter().flat_map(Path::components) {
        directory.push(component);
        let destination = destination_root.join(&directory);
        if !is_directory(&destination) {
            fs::remove_file(&destination).ok();
            create_directory_like(&destination, &source_root.join(&directory))?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workspace::RelPath;

    /// Each of `overrides` is a path, with the prefix `-` if the file is removed. The result has
    /// the same format.
    fn normalize_overrides(files: &[&str], overrides: &[&str]) -> Result<Vec<String>, TreeError> {
        let root = tempfile::tempdir().unwrap();
        for path in files.iter().map(|file| root.path().join(file)) {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        let workspace = Workspace::open(root.path()).unwrap();
        let file = OverrideContent::File { bytes: Vec::new(), is_executable: false };
        let overrides = Vec::from_iter(overrides.iter().map(|entry| FileOverride {
            path: RelPath::new(entry.trim_start_matches('-')).unwrap(),
            content: (!entry.starts_with('-')).then(|| file.clone()),
        }));
        let differences = Differences::new(&workspace, &overrides)?;
        let entries = differences.0.iter().map(|(path, content)| {
            let prefix = if content.is_some() { "" } else { "-" };
            format!("{prefix}{}", workspace.to_relative(path).unwrap())
        });
        Ok(entries.collect())
    }

    #[test]
    fn overrides_are_normalized_to_directory_entries() {
        let cases: &[[&[&str]; 3]] = &[
            [&["a/b/c", "a/b/__pycache__/c.pyc"], &["-a/b/c"], &["-a"]],
            [&["a/b/c", "a/d"], &["-a/b/c"], &["-a/b"]],
            [&["a/b"], &["-a/b", "a/c"], &["-a/b", "a/c"]],
            [&["a/b", "a/c"], &["-a/b", "a"], &["a"]],
            [&["a"], &["-a", "a/b"], &["-a", "a/b"]],
            [&["a/b"], &["-a", "-missing", "-a/b/c"], &[]],
        ];
        for [files, overrides, expected] in cases {
            assert_eq!(normalize_overrides(files, overrides).unwrap(), *expected, "{overrides:?}");
        }
    }

    #[test]
    fn file_below_another_file_is_rejected() {
        for overrides in [&["a", "a/b"][..], &[""]] {
            let result = normalize_overrides(&[], overrides);
            assert!(matches!(result, Err(TreeError::ConflictingOverrides(_))), "{overrides:?}");
        }
    }
}
