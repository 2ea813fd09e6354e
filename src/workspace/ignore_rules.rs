//! Determines the visibility of each path, from git's index, ignore files and known names.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::{env, fs};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::builtin_ignores::{
    BUILD_DIRECTORIES, CACHE_DIRECTORIES, CACHE_EXTENSIONS, CACHE_FILES, CACHE_MARKERS,
    HOME_CACHES, HOME_STATE, IGNORED_CACHE_DIRECTORIES, MANIFESTS, REPORT_DIRECTORIES,
    STATE_DIRECTORIES,
};
use super::file_type::FileType;
use super::git::{Git, TrackedFiles};
use super::ignore_patterns::PatternStack;
use super::{RelPath, Workspace};

/// In ascending order of precedence.
const IGNORE_FILES: &[&str] = &[".gitignore", ".ignore"];

/// How Surety treats a path. Every value but `Visible` is called hidden.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Visibility {
    /// It is searched, verified and restored by undo.
    #[default]
    Visible,
    /// It is only restored by undo.
    Ignored,
    /// It is part of a git directory, and only restored by undo.
    Git,
    /// A tool rebuilds it, or it is Surety's own data. It is never read.
    Cache,
}

/// Selects which version of the ignore files and manifests applies.
#[derive(Debug, Clone, Copy)]
pub(crate) enum IgnoreSource<'a> {
    /// The files on disk.
    Current,
    /// The files on disk, overridden by these contents. `None` means that the file did not exist.
    Baseline(&'a HashMap<RelPath, Option<Vec<u8>>>),
    /// No ignore file applies. Caches and tool state are still hidden.
    BuiltIn,
}

/// Whether the content or existence of `path` can cause other files to be ignored.
pub(crate) fn affects_ignore_rules(path: &RelPath) -> bool {
    IGNORE_FILES.contains(&path.file_name()) || MANIFESTS.contains(&path.file_name())
}

/// Whether git would leave the file `path` out of `git add --all`.
pub(crate) fn is_ignored(workspace: &Workspace, path: &RelPath) -> bool {
    let rules = IgnoreRules::new(workspace, IgnoreSource::Current);
    let mut directories: Vec<RelPath> = path.ancestors().chain([RelPath::default()]).collect();
    let mut context = rules.load_outer_context();
    while let Some(directory) = directories.pop() {
        if !directory.is_root() && rules.matches_pattern(&context, &directory, true) {
            return !context.is_tracked(path, FileType::File);
        }
        let has_entry = |name: &str| workspace.to_absolute(&directory).join(name).exists();
        context = rules.load_patterns(context, &directory, &[".gitignore"], has_entry);
    }
    !context.is_tracked(path, FileType::File) && rules.matches_pattern(&context, path, false)
}

/// What determines the visibility of the entries of one directory. Cloning is cheap.
#[derive(Clone, Default)]
pub(super) struct DirectoryContext {
    patterns: PatternStack,
    tracked_files: Option<Arc<TrackedFiles>>,
    /// The visibility that untracked entries inherit from the directory.
    inherited: Visibility,
}

impl DirectoryContext {
    /// The context of a directory in which nothing is visible.
    pub(crate) fn new_hidden(visibility: Visibility) -> Self {
        Self { inherited: visibility, ..Self::default() }
    }

    /// The context at the root of a work tree. The ignore files above it do not apply.
    fn new_work_tree(git: &Git) -> Self {
        let tracked_files = git.load_tracked_files();
        let mut patterns = PatternStack::default();
        if let Some(root) = git.work_tree_root() {
            for path in &tracked_files.exclude_files {
                patterns = patterns.with_file(root, &read_regular_file(path));
            }
        }
        Self { patterns, tracked_files: Some(tracked_files), inherited: Visibility::Visible }
    }

    fn is_tracked(&self, path: &RelPath, file_type: FileType) -> bool {
        self.tracked_files.as_ref().is_some_and(|files| match file_type {
            FileType::Directory => files.contains(path) || files.has_files_below(path),
            _ => files.contains(path),
        })
    }

    fn is_ignored(&self, absolute_path: &Path, is_directory: bool) -> bool {
        let ignores_case = self.tracked_files.as_ref().is_some_and(|files| files.ignores_case);
        self.patterns.is_ignored(absolute_path, is_directory, ignores_case)
    }
}

pub(super) struct IgnoreRules<'a> {
    workspace: &'a Workspace,
    source: IgnoreSource<'a>,
    is_home_directory: bool,
}

impl<'a> IgnoreRules<'a> {
    pub(crate) fn new(workspace: &'a Workspace, source: IgnoreSource<'a>) -> Self {
        let home = env::home_dir().and_then(|home| home.canonicalize().ok());
        Self {
            workspace,
            source,
            is_home_directory: home.is_some_and(|home| home == workspace.root()),
        }
    }

    /// Returns the context that an enclosing repository gives the workspace root.
    pub(crate) fn load_outer_context(&self) -> DirectoryContext {
        let root = self.workspace.root();
        let git = Git::discover(self.workspace).filter(|git| git.read_head().is_some());
        let Some((git, work_tree)) =
            git.as_ref().and_then(|git| Some((git, git.work_tree_root()?)))
        else {
            return DirectoryContext::default();
        };
        if work_tree == root || matches!(self.source, IgnoreSource::BuiltIn) {
            return DirectoryContext::default();
        }
        let mut context = DirectoryContext::new_work_tree(git);
        let directories: Vec<&Path> =
            root.ancestors().take_while(|ancestor| ancestor.starts_with(work_tree)).collect();
        for [child, parent] in directories.array_windows().rev() {
            let content = read_regular_file(&parent.join(".gitignore"));
            context.patterns = context.patterns.with_file(parent, &content);
            // The user opened an ignored directory, so it is not meant as part of that repository.
            if context.is_ignored(child, true) {
                return DirectoryContext { patterns: PatternStack::default(), ..context };
            }
        }
        context
    }

    /// Returns the context for the entries of `directory`, or `None` if they show it to be a
    /// cache. `parent` is the context in which `directory` has `visibility`.
    pub(crate) fn enter_directory(
        &self,
        parent: &DirectoryContext,
        directory: &RelPath,
        visibility: Visibility,
        has_entry: impl Fn(&str) -> bool,
    ) -> Option<DirectoryContext> {
        let mut context = parent.clone();
        if visibility == Visibility::Ignored && CACHE_MARKERS.iter().any(|name| has_entry(name)) {
            return None;
        } else if visibility != Visibility::Visible {
            return Some(DirectoryContext::new_hidden(visibility));
        } else if !directory.is_root() && parent.is_tracked(directory, FileType::Directory) {
            context.inherited = self.classify_directory(parent, directory, true);
        }
        Some(self.load_patterns(context, directory, IGNORE_FILES, has_entry))
    }

    /// Returns the visibility of `path`, an entry of the directory that has `context`.
    pub(crate) fn get_visibility(
        &self,
        context: &DirectoryContext,
        path: &RelPath,
        file_type: FileType,
    ) -> Visibility {
        let name = path.file_name();
        let is_directory = file_type == FileType::Directory;
        if context.inherited == Visibility::Git || (is_directory && name == ".git") {
            Visibility::Git
        } else if self.workspace.data_directory() == Some(path) {
            Visibility::Cache
        } else if name == ".git" || (is_directory && STATE_DIRECTORIES.contains(&name)) {
            // In a linked work tree or a submodule, `.git` is a file.
            Visibility::Ignored
        } else if context.is_tracked(path, file_type) {
            Visibility::Visible
        } else if is_directory {
            self.classify_directory(context, path, false)
        } else {
            self.classify_file(context, path)
        }
    }

    /// Returns the visibility of the untracked content of the directory `path`.
    fn classify_directory(
        &self,
        context: &DirectoryContext,
        path: &RelPath,
        has_tracked_files: bool,
    ) -> Visibility {
        let is_named = |names: &[&str]| names.contains(&path.file_name());
        let is_ignored = self.is_untracked_path_ignored(context, path, true);
        let is_build_output =
            |names| !has_tracked_files && is_named(names) && self.has_sibling_manifest(path);
        let is_cache = if is_ignored {
            is_named(CACHE_DIRECTORIES)
                || is_named(IGNORED_CACHE_DIRECTORIES)
                || is_build_output(BUILD_DIRECTORIES)
                || is_build_output(REPORT_DIRECTORIES)
        } else {
            is_named(CACHE_DIRECTORIES) && !has_tracked_files
        };
        if is_cache || context.inherited == Visibility::Cache || self.is_in_home(path, HOME_CACHES)
        {
            Visibility::Cache
        } else if is_ignored || is_build_output(BUILD_DIRECTORIES) {
            Visibility::Ignored
        } else {
            Visibility::Visible
        }
    }

    /// Returns the visibility of the untracked file `path`. A pattern never hides an ignore file,
    /// which could otherwise hide other files without appearing as a change itself.
    fn classify_file(&self, context: &DirectoryContext, path: &RelPath) -> Visibility {
        let name = path.file_name();
        if context.inherited == Visibility::Cache || IGNORE_FILES.contains(&name) {
            context.inherited
        } else if !self.is_untracked_path_ignored(context, path, false) {
            Visibility::Visible
        } else if CACHE_FILES.contains(&name) || path.has_extension(CACHE_EXTENSIONS) {
            Visibility::Cache
        } else {
            Visibility::Ignored
        }
    }

    fn is_untracked_path_ignored(
        &self,
        context: &DirectoryContext,
        path: &RelPath,
        is_directory: bool,
    ) -> bool {
        context.inherited != Visibility::Visible
            || self.is_in_home(path, HOME_STATE)
            || self.matches_pattern(context, path, is_directory)
    }

    fn matches_pattern(
        &self,
        context: &DirectoryContext,
        path: &RelPath,
        is_directory: bool,
    ) -> bool {
        !context.patterns.is_empty()
            && context.is_ignored(&self.workspace.to_absolute(path), is_directory)
    }

    fn is_in_home(&self, path: &RelPath, home_paths: &[&str]) -> bool {
        self.is_home_directory && home_paths.contains(&path.as_str())
    }

    /// Adds to `context` the repository that starts at `directory`, if any, and its `file_names`.
    fn load_patterns(
        &self,
        mut context: DirectoryContext,
        directory: &RelPath,
        file_names: &[&str],
        has_entry: impl Fn(&str) -> bool,
    ) -> DirectoryContext {
        if matches!(self.source, IgnoreSource::BuiltIn) {
            return context;
        }
        // Git treats a directory with tracked files as its own, even if that has a repository.
        if has_entry(".git")
            && !context.tracked_files.as_ref().is_some_and(|files| files.has_files_below(directory))
            && let Some(git) = Git::open_work_tree(self.workspace, directory)
        {
            context = DirectoryContext::new_work_tree(&git);
        }
        for &file_name in file_names {
            let path = directory.join_file_name(file_name.as_ref());
            let content = match self.source {
                IgnoreSource::Baseline(files) if let Some(content) = files.get(&path) => {
                    content.clone().unwrap_or_default()
                }
                // Git does not follow a symlink to an ignore file in a work tree.
                _ if has_entry(file_name) && !self.workspace.to_absolute(&path).is_symlink() => {
                    self.workspace.read_file(&path).ok().flatten().unwrap_or_default()
                }
                _ => continue,
            };
            let base_directory = self.workspace.to_absolute(directory);
            context.patterns = context.patterns.with_file(&base_directory, &content);
        }
        context
    }

    fn has_sibling_manifest(&self, path: &RelPath) -> bool {
        MANIFESTS.iter().any(|file_name| {
            let sibling = path.parent().join_file_name(file_name.as_ref());
            match self.source {
                IgnoreSource::Baseline(files) if let Some(content) = files.get(&sibling) => {
                    content.is_some()
                }
                _ => self.workspace.to_absolute(&sibling).exists(),
            }
        })
    }
}

/// Returns no bytes unless `path` is a readable regular file. Opening a named pipe would block.
fn read_regular_file(path: &Path) -> Vec<u8> {
    if path.is_file() { fs::read(path).unwrap_or_default() } else { Vec::new() }
}

/// Parses patterns that may also contain `{a,b}`. The result matches paths relative to its file.
pub(crate) fn parse_patterns(content: &str) -> Gitignore {
    let mut builder = GitignoreBuilder::new(".");
    for line in content.lines() {
        // As in git, an invalid pattern matches nothing.
        builder.add_line(None, line).ok();
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}
