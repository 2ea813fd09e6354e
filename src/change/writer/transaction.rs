//! The intent record of a transaction: its changes, and the temporary paths that each one uses.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::change::{ChangeCategory, Error, FileChange, Result, file_system};
use crate::workspace::{RelPath, Workspace};

/// The file name prefix of staged files and backups, which exist only during a transaction.
const TEMPORARY_FILE_PREFIX: &str = ".surety-writing-";

pub(crate) fn is_temporary_file(path: &RelPath) -> bool {
    path.file_name().starts_with(TEMPORARY_FILE_PREFIX)
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Transaction {
    pub tag: String,
    pub steps: Vec<TransactionStep>,
    /// The changes of directories, sorted by path.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub directories: Vec<FileChange>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct TransactionStep {
    pub change: FileChange,
    /// The temporary path of the new content. `None` if the file is only renamed or deleted.
    #[serde(rename = "staged")]
    pub staged_path: Option<RelPath>,
    /// The temporary path of the old file, if the change renames or deletes it.
    #[serde(rename = "aside")]
    pub backup_path: RelPath,
    /// Whether the file is overwritten instead of replaced, so that its hard links are preserved.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_in_place: bool,
}

impl Transaction {
    /// `originals` has the metadata of the old file of each of `changes`.
    pub(crate) fn new(
        workspace: &Workspace,
        tag: &str,
        changes: &[FileChange],
        originals: &[Option<Metadata>],
        mut directories: Vec<FileChange>,
    ) -> Self {
        let changed_paths: HashSet<&RelPath> = changes.iter().map(|change| &change.path).collect();
        let mut version_by_inode = HashMap::new();
        let build_step =
            |(index, (change, original)): (usize, (&FileChange, &Option<Metadata>))| {
                // Two names of one inode cannot both be overwritten with different contents.
                let is_in_place = original.as_ref().is_some_and(|original| {
                    let inode = (original.dev(), original.ino());
                    should_preserve_inode(change, original)
                        && *version_by_inode.entry(inode).or_insert(change.after) == change.after
                });
                let build_temporary_path = |path, extension| {
                    find_stable_ancestor(workspace, path, &changed_paths)
                        .join(&format!("{TEMPORARY_FILE_PREFIX}{tag}-{index}.{extension}"))
                        .unwrap_or_default()
                };
                let has_new_version = change.after.is_some() && change.after != change.before;
                TransactionStep {
                    staged_path: has_new_version.then(|| build_temporary_path(&change.path, "new")),
                    backup_path: build_temporary_path(change.old_path(), "old"),
                    change: change.clone(),
                    is_in_place,
                }
            };
        let steps = changes.iter().zip(originals).enumerate().map(build_step).collect();
        directories.sort_by(|left, right| left.path.cmp(&right.path));
        Self { tag: tag.to_owned(), steps, directories }
    }

    pub(crate) fn changes(&self) -> impl Iterator<Item = &FileChange> {
        self.steps.iter().map(|step| &step.change)
    }

    /// Syncs each directory whose entries the transaction changes, making its renames durable.
    pub(crate) fn sync_directories(&self, workspace: &Workspace) -> Result<()> {
        let mut directories = BTreeSet::new();
        for change in self.changes().chain(&self.directories) {
            directories.insert(change.old_path().parent());
            let mut ancestor = change.path.clone();
            for _ in 0..=change.directories.created {
                ancestor = ancestor.parent();
                directories.insert(ancestor.clone());
            }
        }
        let paths: Vec<PathBuf> = directories
            .iter()
            .map(|directory| workspace.to_absolute(directory))
            .filter(|path| path.is_dir())
            .collect();
        file_system::sync_paths(&paths).map_err(Error::from_write_io(&RelPath::default()))
    }
}

/// Whether `change` edits a regular file that has other hard links, which must show the edit too.
fn should_preserve_inode(change: &FileChange, original: &Metadata) -> bool {
    // These links only save space: pnpm's store, a local clone or a snapshot must not change.
    let is_deduplicated = matches!(change.category, ChangeCategory::Git { .. })
        || change.path.components().any(|component| component == "node_modules");
    original.is_file()
        && original.nlink() > 1
        && change.from.is_none()
        && change.after.is_some_and(|after| !after.is_symlink())
        && change.hard_links.is_none()
        && !is_deduplicated
}

/// Returns the closest ancestor of `path` that is a directory throughout the transaction.
/// A temporary file there is on the same file system as `path`, so it can be renamed to it.
fn find_stable_ancestor(
    workspace: &Workspace,
    path: &RelPath,
    changed_paths: &HashSet<&RelPath>,
) -> RelPath {
    let is_stable = |ancestor: &RelPath| {
        !changed_paths.contains(ancestor)
            && workspace
                .to_absolute(ancestor)
                .symlink_metadata()
                .is_ok_and(|metadata| metadata.is_dir())
    };
    let ancestors: Vec<RelPath> = path.ancestors().collect();
    ancestors.into_iter().rev().take_while(is_stable).last().unwrap_or_default()
}
