//! The directories of which a tree has its own version.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::differences::Differences;
use crate::shell::cargo_config::{self, CargoOutput};
use crate::workspace::git_directory::{RepositoryLayout, find_dot_git};
use crate::workspace::{Workspace, resolve_symlinks};

/// Matches an absolute Cargo output directory in a command.
static CARGO_OUTPUT_ARGUMENT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?:CARGO_\w*(?:TARGET|BUILD)_DIR=|--target-dir[= ])["']?(/[^\s"'$;&|)]+)"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// A directory, with the spelling by which a config file or a command refers to it.
#[derive(Debug, Clone)]
pub(crate) struct Root {
    pub canonical_path: PathBuf,
    pub alias: PathBuf,
}

#[derive(Debug, Clone)]
pub(crate) struct TreeRoots {
    /// The repository's work tree, since other packages in it may import the workspace. It is the
    /// workspace itself outside a repository.
    pub project: PathBuf,
    /// The git directory, if it is outside `project`.
    pub git_directory: Option<PathBuf>,
    /// Cargo's output directories outside `project`. They may not exist.
    pub cargo_outputs: Vec<Root>,
    /// Whether a Cargo package contains the workspace or a changed file.
    pub has_cargo_package: bool,
}

impl TreeRoots {
    pub(crate) fn find(workspace: &Workspace, differences: &Differences) -> Self {
        let root = workspace.root();
        let dot_git = find_dot_git(root);
        // A repository that contains the home directory tracks dotfiles, and is not the project.
        let work_tree =
            dot_git.as_deref().and_then(Path::parent).filter(|path| !contains_home(path));
        let project = work_tree.unwrap_or(root).to_owned();
        let git_directory = RepositoryLayout::find_external(root)
            .map(|repository| repository.common_directory)
            .filter(|directory| !directory.starts_with(&project));

        let directories: BTreeSet<&Path> = (differences.paths())
            .flat_map(|path| path.ancestors().skip(1))
            .chain(root.ancestors())
            .collect();
        let default_targets = Vec::from_iter(
            (directories.iter().filter(|directory| directory.join("Cargo.toml").exists()))
                .map(|directory| directory.join("target")),
        );
        let has_cargo_package = !default_targets.is_empty();
        let configured_outputs = cargo_config::list_outputs(root, directories);
        let mut roots =
            Self { project, git_directory, cargo_outputs: Vec::new(), has_cargo_package };
        let configured_paths = configured_outputs.into_iter().map(|CargoOutput { path, .. }| path);
        for path in configured_paths.chain(default_targets.into_iter().filter(|path| path.exists()))
        {
            roots.add_cargo_output(path);
        }
        roots
    }

    /// Returns these roots plus the Cargo output directories that `command` names.
    pub(crate) fn with_command_outputs(&self, command: &str) -> Self {
        let mut roots = self.clone();
        for captures in CARGO_OUTPUT_ARGUMENT.captures_iter(command) {
            roots.add_cargo_output(captures[1].into());
        }
        roots
    }

    /// Yields the canonical path of each root, starting with `project`.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        let cargo_outputs = self.cargo_outputs.iter().map(|root| &root.canonical_path);
        ([&self.project].into_iter().chain(&self.git_directory).chain(cargo_outputs))
            .map(PathBuf::as_path)
    }

    /// Whether the canonical `path` is at or below a root.
    pub(crate) fn contains(&self, path: &Path) -> bool {
        self.paths().any(|root| path.starts_with(root))
    }

    fn add_cargo_output(&mut self, alias: PathBuf) {
        if let Ok(canonical_path) = resolve_symlinks(&alias)
            && !self.contains(&canonical_path)
            && !self.project.starts_with(&canonical_path)
            && !contains_home(&canonical_path)
        {
            self.cargo_outputs.retain(|root| !root.canonical_path.starts_with(&canonical_path));
            self.cargo_outputs.push(Root { canonical_path, alias });
        }
    }
}

fn contains_home(directory: &Path) -> bool {
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    directory.parent().is_none() || home.is_some_and(|home| home.starts_with(directory))
}
