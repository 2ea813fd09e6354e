//! Resolves the `file` field of a criterion to a set of files.

use super::InvalidCriterion;
use super::workspace_view::{Revision, WorkspaceView};
use crate::workspace::{Glob, RelPath};

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

/// The parsed `file` field of a criterion.
pub(crate) enum FileSelector {
    /// One file. `resolved` differs from `named` if a path component is a symlink.
    Single { named: RelPath, resolved: RelPath },
    /// The visible files under `directory` that match `glob`, or all of them if it is `None`.
    Multiple { directory: RelPath, glob: Option<Glob> },
}

/// The files that a selector matches in the current revision.
pub(crate) struct FileSelection {
    pub files: Vec<RelPath>,
    /// Errors from the directory walk. If there are any, `files` may be incomplete.
    pub read_errors: Vec<String>,
}

impl FileSelector {
    pub(crate) fn new(file: &str, view: &WorkspaceView) -> Result<Self, InvalidCriterion> {
        if matches!(file, "*" | "**" | "**/*") {
            return Ok(Self::Multiple { directory: RelPath::default(), glob: None });
        }
        let resolved = view.workspace.resolve_path(file)?;
        // Names such as `[id].tsx` are common, so an existing path takes precedence over a glob.
        let is_literal_path =
            || view.exists(&resolved, Revision::Current) || view.is_changed(&resolved);
        if file.contains(WILDCARDS) && !is_literal_path() {
            return Self::from_glob(file, view);
        }
        let is_directory = match view.workspace.to_absolute(&resolved).metadata() {
            Ok(metadata) => metadata.is_dir(),
            Err(_) => view
                .list_baseline_paths()
                .any(|path| path.strip_prefix(&resolved).is_some_and(|rest| !rest.is_empty())),
        };
        if is_directory {
            return Ok(Self::Multiple { directory: resolved, glob: None });
        }
        let named = RelPath::new(file).unwrap_or_else(|_| resolved.clone());
        Ok(Self::Single { named, resolved })
    }

    fn from_glob(pattern: &str, view: &WorkspaceView) -> Result<Self, InvalidCriterion> {
        let root = view.workspace.root().to_str().unwrap_or_default();
        let pattern =
            pattern.strip_prefix(root).filter(|rest| rest.starts_with('/')).unwrap_or(pattern);
        let literal_prefix = pattern.split(WILDCARDS).next().unwrap_or_default();
        let directory = literal_prefix.rsplit_once('/').map_or("", |(directory, _)| directory);
        let directory = RelPath::new(directory.trim_start_matches('/'))?;
        Ok(Self::Multiple { directory, glob: Some(Glob::new(pattern)?) })
    }

    pub(crate) fn contains(&self, path: &RelPath) -> bool {
        match self {
            Self::Single { resolved, .. } => resolved == path,
            Self::Multiple { directory, glob } => {
                path.strip_prefix(directory).is_some()
                    && glob.as_ref().is_none_or(|glob| glob.matches(path))
            }
        }
    }

    /// Lists the matching files. A `Single` selector yields its path even if no file exists there.
    pub(crate) fn select_files(&self, view: &WorkspaceView) -> FileSelection {
        self.select_files_where(view, |_| true)
    }

    /// Like [`Self::select_files`], but a `Multiple` selector is also filtered by `predicate`.
    pub(crate) fn select_files_where(
        &self,
        view: &WorkspaceView,
        predicate: impl Fn(&RelPath) -> bool,
    ) -> FileSelection {
        let list = match self {
            Self::Single { resolved, .. } => {
                return FileSelection { files: vec![resolved.clone()], read_errors: Vec::new() };
            }
            Self::Multiple { directory, .. } if directory.is_root() => view.visible_files(),
            Self::Multiple { directory, .. } => &view.list_files(directory),
        };
        let files = list.files.iter().filter(|path| predicate(path) && self.contains(path));
        FileSelection { files: files.cloned().collect(), read_errors: list.errors.clone() }
    }

    /// Rejects a selector that matches no file in either revision. The error quotes `file`.
    pub(crate) fn require_files(
        &self,
        file: &str,
        view: &WorkspaceView,
    ) -> Result<(), InvalidCriterion> {
        let has_files = || {
            view.list_baseline_paths().any(|path| self.contains(path))
                || !self.select_files(view).files.is_empty()
        };
        match self {
            Self::Single { resolved, .. }
                if !view.exists(resolved, Revision::Current)
                    && !view.exists(resolved, Revision::Baseline) =>
            {
                Err(InvalidCriterion::FileNotFound(file.to_owned()))
            }
            Self::Multiple { .. } if !self.is_whole_workspace() && !has_files() => {
                Err(InvalidCriterion::NoMatch(file.to_owned()))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn is_single(&self) -> bool {
        matches!(self, Self::Single { .. })
    }

    pub(crate) fn is_whole_workspace(&self) -> bool {
        matches!(self, Self::Multiple { directory, glob: None } if directory.is_root())
    }

    /// Lists the paths that the criterion names explicitly: none for a directory or a glob.
    pub(crate) fn list_named_paths(&self) -> Vec<RelPath> {
        match self {
            Self::Single { named, resolved } => vec![named.clone(), resolved.clone()],
            Self::Multiple { .. } => Vec::new(),
        }
    }
}
