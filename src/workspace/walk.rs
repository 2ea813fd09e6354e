//! Walks the visible files of the workspace.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use rayon::prelude::*;

pub(crate) use super::file_type::FileType;
use super::ignore_rules::{IgnoreSource, Visibility};
use super::traversal::{ListedFile, Traversal, Visitor};
use super::{RelPath, Workspace};

#[derive(Debug)]
pub(crate) enum WalkItem {
    Entry(RelPath, FileType),
    /// The error message for a directory that could not be listed.
    Unreadable(String),
}

/// Calls `visit`, from multiple threads, for each visible item at or below `start` and for the
/// ancestors of `start`. Symlinks are reported but not followed.
pub(crate) fn walk_directory(
    workspace: &Workspace,
    start: &RelPath,
    visit: impl Fn(WalkItem) + Sync,
) {
    Walker::new(workspace, start, IgnoreSource::Current).visit_items(usize::MAX, visit);
}

/// Like [`walk_directory`], for a `start` that was requested by name. If it is hidden, everything
/// below it is visited, except git directories and Surety's own data.
pub(crate) fn walk_named_directory(
    workspace: &Workspace,
    start: &RelPath,
    visit: impl Fn(WalkItem) + Sync,
) {
    let is_visible = AtomicBool::new(false);
    walk_directory(workspace, start, |item| {
        if matches!(&item, WalkItem::Entry(path, _) if path == start) {
            is_visible.store(true, Relaxed);
        }
        visit(item);
    });
    if is_visible.into_inner() {
        return;
    } else if !workspace.to_absolute(start).is_dir() {
        return visit(WalkItem::Entry(start.clone(), FileType::File));
    }
    let is_selected = |path: &RelPath, visibility| {
        visibility != Visibility::Git
            && workspace.data_directory().is_none_or(|data| path.strip_prefix(data).is_none())
    };
    Traversal::new(workspace, IgnoreSource::BuiltIn, usize::MAX).visit_hidden_tree(
        start,
        Visibility::Cache,
        &ItemVisitor { is_selected, visit },
    );
}

/// Returns the visible regular files at or below `start`, sorted.
pub(crate) fn list_files(workspace: &Workspace, start: &RelPath) -> Vec<RelPath> {
    Walker::new(workspace, start, IgnoreSource::Current).list_files().files
}

#[derive(Debug, Default)]
pub(crate) struct FileList {
    /// Regular files, sorted.
    pub files: Vec<RelPath>,
    pub symlinks: Vec<RelPath>,
    /// The error messages for directories that could not be listed, sorted.
    pub errors: Vec<String>,
}

pub(crate) struct Walker<'a> {
    workspace: &'a Workspace,
    start: &'a RelPath,
    ignore_source: IgnoreSource<'a>,
}

impl<'a> Walker<'a> {
    pub(crate) fn new(
        workspace: &'a Workspace,
        start: &'a RelPath,
        ignore_source: IgnoreSource<'a>,
    ) -> Self {
        Self { workspace, start, ignore_source }
    }

    pub(crate) fn list_files(&self) -> FileList {
        let list = Mutex::new(FileList::default());
        self.visit_items(usize::MAX, |item| {
            let mut list = list.lock();
            match item {
                WalkItem::Entry(path, FileType::File) => list.files.push(path),
                WalkItem::Entry(path, FileType::Symlink) => list.symlinks.push(path),
                WalkItem::Entry(..) => {}
                WalkItem::Unreadable(message) => list.errors.push(message),
            }
        });
        let mut list = list.into_inner();
        list.files.par_sort_unstable();
        list.errors.sort_unstable();
        list
    }

    /// Returns whether the walk completed within `max_entries` directory entries.
    fn visit_items(&self, max_entries: usize, visit: impl Fn(WalkItem) + Sync) -> bool {
        let is_selected = |path: &RelPath, visibility| {
            visibility == Visibility::Visible
                && (path.strip_prefix(self.start).is_some()
                    || self.start.strip_prefix(path).is_some())
        };
        // The traversal begins at the root, so that the ignore files above `start` apply.
        Traversal::new(self.workspace, self.ignore_source, max_entries)
            .visit_workspace(&ItemVisitor { is_selected, visit })
    }
}

struct ItemVisitor<S, F> {
    is_selected: S,
    visit: F,
}

impl<S, F> Visitor for ItemVisitor<S, F>
where
    S: Fn(&RelPath, Visibility) -> bool + Sync,
    F: Fn(WalkItem) + Sync,
{
    fn should_list(&self, directory: &RelPath, visibility: Visibility) -> bool {
        (self.is_selected)(directory, visibility)
    }

    fn visit_directory(&self, directory: &RelPath, _: Visibility, error: Option<io::Error>) {
        (self.visit)(WalkItem::Entry(directory.clone(), FileType::Directory));
        if let Some(error) = error {
            (self.visit)(WalkItem::Unreadable(format!("{directory} cannot be listed: {error}")));
        }
    }

    fn visit_file(&self, file: ListedFile, visibility: Visibility) {
        if (self.is_selected)(&file.path, visibility) {
            (self.visit)(WalkItem::Entry(file.path, file.file_type));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workspace::tests::{create_workspace, run_shell};

    fn format_file_list(workspace: &Workspace, start: &str, source: IgnoreSource) -> String {
        let list = Walker::new(workspace, &RelPath::new(start).unwrap(), source).list_files();
        list.files.iter().map(RelPath::as_str).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn nearest_ignore_file_takes_precedence_and_is_never_ignored() {
        let (_root, workspace) = create_workspace(&[
            (".gitignore", "\u{FEFF}*.log\r\n/top\r\n[\r\n.gitignore\r\n"),
            ("a/.ignore", "!keep.log"),
            ("a/keep.log", ""),
            ("a/drop.log", ""),
            ("a/top", ""),
            ("top/x", ""),
            ("node_modules/x", ""),
        ]);
        let list = |start, source| format_file_list(&workspace, start, source);
        assert_eq!(list("", IgnoreSource::Current), ".gitignore a/.ignore a/keep.log a/top");
        assert_eq!(list("top", IgnoreSource::Current), "");
        assert_eq!(list("top", IgnoreSource::BuiltIn), "top/x");
    }

    #[test]
    fn baseline_source_applies_the_baseline_ignore_files() {
        let (_root, workspace) = create_workspace(&[
            (".ignore", "a"),
            ("a", ""),
            ("b", ""),
            ("setup.py", ""),
            ("dist/c", ""),
        ]);
        let files = [(".ignore", Some(b"b".to_vec())), ("setup.py", None)];
        let files = files.map(|(path, content)| (RelPath::new(path).unwrap(), content)).into();
        let list = |source| format_file_list(&workspace, "", source);
        assert_eq!(list(IgnoreSource::Current), ".ignore b setup.py");
        assert_eq!(list(IgnoreSource::Baseline(&files)), ".ignore a dist/c setup.py");
    }

    #[test]
    fn tracked_files_are_visible_in_caches_and_build_directories() {
        let paths = ["package.json", "build/a.js", "dist/b.js", "node_modules/c.js", ".surety/d"];
        let (root, workspace) = create_workspace(&paths.map(|path| (path, "")));
        run_shell(
            root.path(),
            "git init -q; git add -f build node_modules .surety
            echo node_modules > .gitignore; touch build/new.js node_modules/new.js",
        );
        assert_eq!(
            format_file_list(&workspace, "", IgnoreSource::Current),
            ".gitignore build/a.js build/new.js node_modules/c.js package.json"
        );
    }

    #[test]
    fn workspace_that_the_enclosing_repository_ignores_is_visible() {
        let (root, _) = create_workspace(&[(".gitignore", "*"), ("notes/a.md", "")]);
        run_shell(root.path(), "git init -q");
        let workspace = Workspace::open(&root.path().join("notes")).unwrap();
        assert_eq!(format_file_list(&workspace, "", IgnoreSource::Current), "a.md");
    }

    #[test]
    fn walk_is_incomplete_above_the_entry_limit() {
        let (_root, workspace) = create_workspace(&[("a/b", ""), ("a/c", "")]);
        let start = RelPath::default();
        let is_complete = |max_entries| {
            Walker::new(&workspace, &start, IgnoreSource::Current).visit_items(max_entries, |_| {})
        };
        assert_eq!([is_complete(2), is_complete(3)], [false, true]);
    }
}
