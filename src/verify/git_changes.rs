//! Computes the changes to a workspace since a git revision, in the form that a work records.

use std::collections::{HashMap, HashSet};

use bstr::ByteSlice;
use rayon::prelude::*;

use crate::change::{self, BlobStore, FileChange, FileVersion};
use crate::config::WorkspaceConfig;
use crate::workspace::file_stat::{SYMLINK_MODE, get_mode, is_executable};
use crate::workspace::git::{Blob, Git, GitError, Tree};
use crate::workspace::ignore_rules::is_ignored;
use crate::workspace::{Hash, RelPath, Workspace, walk};

/// A line that occurs in more deleted files than this is ignored in rename detection.
const MAX_FILES_PER_LINE: usize = 8;

#[derive(Debug, thiserror::Error)]
pub(crate) enum GitChangesError {
    #[error("the workspace is not in a git repository, so there is no revision to compare with")]
    NoRepository,
    #[error(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    Store(#[from] change::Error),
}

/// Lists the changes from `revision` to the current files.
///
/// Only files that satisfy `is_relevant` are compared by content and have their old version written
/// to `store`. Other files are listed only if they were created or deleted.
pub(crate) fn list_changes_since(
    workspace: &Workspace,
    store: &BlobStore,
    revision: &str,
    is_relevant: impl Fn(&RelPath) -> bool + Sync,
) -> Result<Vec<FileChange>, GitChangesError> {
    let git = Git::discover(workspace).ok_or(GitChangesError::NoRepository)?;
    let tree = match git.read_tree(revision) {
        Err(_) if revision == "HEAD" && git.is_unborn() => Tree::default(),
        result => result?,
    };
    let trees = expand_submodules(workspace, git, tree)?;
    let read_content = |path: &RelPath| match workspace.to_absolute(path).read_link() {
        Ok(target) => target.into_os_string().into_encoded_bytes(),
        Err(_) => workspace.read_file(path).ok().flatten().unwrap_or_default(),
    };
    let describe_current = |path: &RelPath| -> Result<Option<FileVersion>, change::Error> {
        let Ok(metadata) = workspace.to_absolute(path).symlink_metadata() else { return Ok(None) };
        let bytes = if is_relevant(path) { read_content(path) } else { Vec::new() };
        // A verification reads a regular file from the workspace, and a link from the store.
        let hash =
            if metadata.is_symlink() { store.put_blob(&bytes)? } else { Hash::from_content(bytes) };
        Ok(Some(FileVersion { hash, mode: get_mode(&metadata) }))
    };
    let mut changes = Vec::new();
    let mut deleted = Vec::new();
    for (git, blobs) in &trees {
        let tracked_files = git.load_tracked_files();
        let is_changed = |blob: &&Blob| {
            let Ok(metadata) = workspace.to_absolute(&blob.path).symlink_metadata() else {
                return !tracked_files.is_sparse(&blob.path);
            };
            let has_other_mode = metadata.is_file()
                && !tracked_files.ignores_executable_bit
                && is_executable(get_mode(&metadata)) != blob.is_executable;
            is_relevant(&blob.path)
                && (has_other_mode || !blob.id.matches_checkout(&read_content(&blob.path)))
        };
        let mut reader = git.spawn_blob_reader()?;
        for blob in blobs.par_iter().filter(is_changed).collect::<Vec<_>>() {
            let bytes =
                if is_relevant(&blob.path) { reader.read_blob(&blob.id)? } else { Vec::new() };
            let hash = store.put_blob(&bytes)?;
            let before = if blob.is_symlink {
                FileVersion { hash, mode: SYMLINK_MODE }
            } else {
                FileVersion::from_executable_bit(hash, blob.is_executable)
            };
            let after = describe_current(&blob.path)?;
            if after.is_none() {
                deleted.push((changes.len(), bytes));
            }
            changes.push(FileChange::new(blob.path.clone(), Some(before), after));
        }
    }

    let mut sources = RenameSources::new(&deleted);
    let is_new = |path: &RelPath| {
        trees.iter().all(|(_, blobs)| blobs.binary_search_by(|blob| blob.path.cmp(path)).is_err())
    };
    // The config is hidden, but it is part of the changes unless git ignores it.
    let config_path = Some(WorkspaceConfig::get_path())
        .filter(|path| workspace.to_absolute(path).is_file() && !is_ignored(workspace, path));
    let visible_paths = walk::list_files(workspace, &RelPath::default());
    for path in visible_paths.into_iter().chain(config_path).filter(is_new) {
        let may_have_moved = is_relevant(&path) && !deleted.is_empty();
        let source =
            if may_have_moved { sources.take_best_match(&read_content(&path)) } else { None };
        let after = describe_current(&path)?;
        match source.and_then(|index| changes.get_mut(index)) {
            Some(moved) => {
                moved.from = Some(std::mem::replace(&mut moved.path, path));
                moved.after = after;
            }
            None => changes.push(FileChange::new(path, None, after)),
        }
    }
    Ok(changes)
}

/// Stores the current content of each of `changes` and counts its lines, so that it can be shown as
/// a diff. A file that has changed since it was listed keeps counts of 0.
pub(crate) fn store_current_versions(
    workspace: &Workspace,
    store: &BlobStore,
    changes: &mut [FileChange],
) -> Result<(), change::Error> {
    for change in changes {
        if let Ok(Some(bytes)) = workspace.read_file(&change.path) {
            store.put_blob(&bytes)?;
        }
        if let Ok(counted) = change.clone().recount_lines(store) {
            *change = counted;
        }
    }
    Ok(())
}

/// Returns the files of `tree` and of each of its submodules that is checked out, each list with
/// the repository that has its contents.
fn expand_submodules(
    workspace: &Workspace,
    git: Git,
    tree: Tree,
) -> Result<Vec<(Git, Vec<Blob>)>, GitError> {
    let mut trees = vec![(git, tree.blobs)];
    for (path, commit) in tree.submodules {
        let Some(submodule) = Git::open_work_tree(workspace, &path) else { continue };
        // A shallow clone may lack the commit.
        let tree = submodule.read_tree(commit.as_str()).or_else(|_| submodule.read_tree("HEAD"))?;
        trees.extend(expand_submodules(workspace, submodule, tree)?);
    }
    Ok(trees)
}

/// An index of the deleted files by line, which detects a rename even if the file was also edited.
struct RenameSources<'a> {
    files_by_line: HashMap<&'a [u8], Vec<usize>>,
    matched: HashSet<usize>,
}

impl<'a> RenameSources<'a> {
    fn new(deleted: &'a [(usize, Vec<u8>)]) -> Self {
        let mut files_by_line: HashMap<_, Vec<_>> = HashMap::new();
        for (index, bytes) in deleted {
            for line in collect_distinct_lines(bytes) {
                files_by_line.entry(line).or_default().push(*index);
            }
        }
        files_by_line.retain(|_, indexes| indexes.len() <= MAX_FILES_PER_LINE);
        Self { files_by_line, matched: HashSet::new() }
    }

    /// Returns the index of the unmatched deleted file that shares the most lines with `bytes`, and
    /// marks it as matched. As in git, at least half of the lines must be shared.
    fn take_best_match(&mut self, bytes: &[u8]) -> Option<usize> {
        let lines = collect_distinct_lines(bytes);
        let mut shared_line_counts: HashMap<usize, usize> = HashMap::new();
        let indexes = lines.iter().filter_map(|line| self.files_by_line.get(*line)).flatten();
        for index in indexes.filter(|index| !self.matched.contains(index)) {
            *shared_line_counts.entry(*index).or_default() += 1;
        }
        let (count, index) =
            shared_line_counts.into_iter().map(|(index, count)| (count, index)).max()?;
        (count * 2 >= lines.len() && self.matched.insert(index)).then_some(index)
    }
}

fn collect_distinct_lines(bytes: &[u8]) -> HashSet<&[u8]> {
    bytes.lines().filter(|line| !line.is_empty()).collect()
}
