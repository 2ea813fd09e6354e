//! Parallel breadth-first traversal that reports the visibility of each path.
//!
//! The walker of the `ignore` crate knows neither git's index nor [`IgnoreSource::Baseline`].

use std::fs::{self, DirEntry, Metadata};
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::file_type::FileType;
use super::ignore_rules::{DirectoryContext, IgnoreRules, IgnoreSource, Visibility};
use super::{RelPath, Workspace};

/// Receives the entries of a traversal, from multiple threads.
pub(crate) trait Visitor: Sync {
    /// Whether to list `directory`. It is not called for the workspace root.
    fn should_list(&self, directory: &RelPath, visibility: Visibility) -> bool;

    /// Called once for each listed `directory`, with the error that left it without entries, if
    /// any. `visibility` is [`Visibility::Cache`] if its entries show it to be one.
    fn visit_directory(
        &self,
        directory: &RelPath,
        visibility: Visibility,
        error: Option<io::Error>,
    );

    /// Called for each entry that is not a directory. Symlinks are not followed.
    fn visit_file(&self, file: ListedFile, visibility: Visibility);

    /// Called if the tree at `root` exceeds the entry limit. Some of it may have been visited.
    fn visit_oversized_tree(&self, _root: &RelPath, _visibility: Visibility) {}
}

pub(crate) struct ListedFile {
    pub path: RelPath,
    pub file_type: FileType,
    entry: DirEntry,
}

impl ListedFile {
    /// Faster than `lstat` on the path, because it is relative to the open directory.
    pub(crate) fn read_metadata(&self) -> io::Result<Metadata> {
        self.entry.metadata()
    }
}

pub(crate) struct Traversal<'a> {
    workspace: &'a Workspace,
    rules: IgnoreRules<'a>,
    /// The limit for the entries of all visible directories, and for those of each hidden tree.
    max_entries: usize,
}

struct PendingDirectory {
    path: RelPath,
    visibility: Visibility,
    parent_context: DirectoryContext,
    counter: Arc<EntryCounter>,
}

/// The number of entries that have been listed in the tree at `root`.
#[derive(Default)]
struct EntryCounter {
    root: RelPath,
    count: AtomicUsize,
}

impl<'a> Traversal<'a> {
    pub(crate) fn new(
        workspace: &'a Workspace,
        source: IgnoreSource<'a>,
        max_entries: usize,
    ) -> Self {
        Self { workspace, rules: IgnoreRules::new(workspace, source), max_entries }
    }

    /// Traverses the workspace. Returns `false` if its visible directories exceed the entry limit.
    pub(crate) fn visit_workspace(&self, visitor: &impl Visitor) -> bool {
        let context = self.rules.load_outer_context();
        self.visit_tree(RelPath::default(), Visibility::Visible, context, visitor)
    }

    /// Traverses the directory at `path`, which has the hidden `visibility`.
    pub(crate) fn visit_hidden_tree(
        &self,
        path: &RelPath,
        visibility: Visibility,
        visitor: &impl Visitor,
    ) {
        self.visit_tree(path.clone(), visibility, DirectoryContext::default(), visitor);
    }

    fn visit_tree(
        &self,
        path: RelPath,
        visibility: Visibility,
        parent_context: DirectoryContext,
        visitor: &impl Visitor,
    ) -> bool {
        let counter = Arc::new(EntryCounter { root: path.clone(), ..EntryCounter::default() });
        let is_within_limit = || counter.count.load(Relaxed) <= self.max_entries;
        let mut queue =
            vec![PendingDirectory { path, visibility, parent_context, counter: counter.clone() }];
        while !queue.is_empty() && is_within_limit() {
            queue = (queue.into_par_iter())
                .flat_map_iter(|directory| self.visit_directory(&directory, visitor))
                .collect();
        }
        is_within_limit()
    }

    /// Visits `directory` and its files, and returns the subdirectories to list.
    fn visit_directory(
        &self,
        directory: &PendingDirectory,
        visitor: &impl Visitor,
    ) -> Vec<PendingDirectory> {
        let PendingDirectory { path, visibility, parent_context, counter } = directory;
        let mut entries = match self.read_entries(path, counter) {
            Ok(Some(entries)) => entries,
            Ok(None) => {
                visitor.visit_oversized_tree(&counter.root, *visibility);
                return Vec::new();
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Vec::new(),
            Err(error) => {
                visitor.visit_directory(path, *visibility, Some(error));
                return Vec::new();
            }
        };
        let has_entry = |name: &str| {
            let mut paths = entries.iter().map(|entry| &entry.path);
            paths.any(|path| path.as_str().ends_with(name) && path.file_name() == name)
        };
        let Some(context) =
            self.rules.enter_directory(parent_context, path, *visibility, has_entry)
        else {
            visitor.visit_directory(path, Visibility::Cache, None);
            return Vec::new();
        };
        visitor.visit_directory(path, *visibility, None);

        let get_visibility =
            |entry: &ListedFile| self.rules.get_visibility(&context, &entry.path, entry.file_type);
        let mut subdirectories = Vec::new();
        for entry in entries.extract_if(.., |entry| entry.file_type == FileType::Directory) {
            let child_visibility = get_visibility(&entry);
            if !visitor.should_list(&entry.path, child_visibility) {
                continue;
            }
            let counter = if child_visibility == *visibility {
                Arc::clone(counter)
            } else {
                Arc::new(EntryCounter { root: entry.path.clone(), ..EntryCounter::default() })
            };
            subdirectories.push(PendingDirectory {
                path: entry.path,
                visibility: child_visibility,
                parent_context: context.clone(),
                counter,
            });
        }
        entries.into_par_iter().with_min_len(256).for_each(|file| {
            let visibility = get_visibility(&file);
            visitor.visit_file(file, visibility);
        });
        subdirectories
    }

    /// Returns `None` if the entries of `directory` take `counter` past the limit.
    fn read_entries(
        &self,
        directory: &RelPath,
        counter: &EntryCounter,
    ) -> io::Result<Option<Vec<ListedFile>>> {
        let Some(remaining) = self.max_entries.checked_sub(counter.count.load(Relaxed)) else {
            return Ok(None);
        };
        let reader = fs::read_dir(self.workspace.to_absolute(directory))?;
        let mut entries = Vec::new();
        for entry in reader.take(remaining.saturating_add(1)) {
            let entry = entry?;
            let path = directory.join_file_name(&entry.file_name());
            entries.push(ListedFile { path, file_type: entry.file_type()?.into(), entry });
        }
        let count = counter.count.fetch_add(entries.len(), Relaxed) + entries.len();
        Ok((count <= self.max_entries).then_some(entries))
    }
}
