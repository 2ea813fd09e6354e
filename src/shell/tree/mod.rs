//! Runs commands on a tree: the workspace with some files replaced, added or removed.
//!
//! A tree is an overlay mount on the workspace's own path where the system allows one, and a copy
//! elsewhere. Either way, what a command writes stays in the tree's directory.

mod copy;
mod differences;
mod directory;
mod error;
mod file_system;
mod overlay;
mod overrides;
mod roots;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use parking_lot::Mutex;

pub(crate) use self::copy::PrefixFilter;
use self::copy::TreeCopy;
use self::differences::{ChangedPath, Differences};
use self::directory::TreeDirectory;
pub(crate) use self::directory::remove_abandoned_trees;
pub use self::error::TreeError;
use self::overlay::Overlay;
pub use self::overrides::{FileOverride, OverrideContent};
use self::roots::TreeRoots;
use super::command_spec::CommandSpec;
use super::launcher::Launcher;
use super::sandbox::{DenialScanner, PathAccess, SandboxPolicy};
use crate::workspace::Workspace;

/// A build daemon that was started outside the tree would build the workspace instead.
const NO_DAEMON_VARIABLES: &[(&str, &str)] = &[
    ("RUSTC_WRAPPER", ""),
    ("MSBUILDDISABLENODEREUSE", "1"),
    ("UseSharedCompilation", "false"),
    ("NX_DAEMON", "false"),
];

/// A prepared tree. It is valid until the workspace's source files change. Its runs are
/// serialized, and each sees the files that earlier ones wrote.
///
/// An overlay reads the workspace's build output. A command that builds by mtime, as Cargo and make
/// do, must therefore not run on a tree and on the workspace at the same time.
///
/// Dropping it deletes its files, which blocks.
#[derive(Debug)]
pub struct Tree {
    pub(super) state: Arc<TreeState>,
    pub(super) run_lock: tokio::sync::Mutex<()>,
}

impl Tree {
    /// Whether the tree is a copy at another path, and not an overlay.
    pub fn is_copy(&self) -> bool {
        matches!(self.state.backend, TreeBackend::Copy(_))
    }
}

/// The part of a [`Tree`] that a worker thread needs to start a command.
#[derive(Debug)]
pub(crate) struct TreeState {
    backend: TreeBackend,
    changed_paths: Vec<ChangedPath>,
    /// The workspace generation at which the mtimes of `changed_paths` were last updated.
    touched_generation: Mutex<Option<u64>>,
    workspace: Workspace,
}

#[derive(Debug)]
enum TreeBackend {
    Overlay(Overlay),
    Copy(TreeCopy),
}

/// Prepares an overlay, or a copy if no overlay can be mounted.
pub(super) fn prepare_tree(
    launcher: &Launcher,
    overrides: &[FileOverride],
) -> Result<Tree, TreeError> {
    let Launcher { workspace, secrets, settings, .. } = launcher;
    remove_abandoned_trees(&settings.tree_directory);
    let differences = Differences::new(workspace, overrides)?;
    let roots = TreeRoots::find(workspace, &differences);
    let create_directory = || TreeDirectory::create(&settings.tree_directory, &roots);
    let backend = match Overlay::create(launcher, create_directory()?, &roots, &differences) {
        Ok(overlay) => TreeBackend::Overlay(overlay),
        Err(error) => {
            tracing::debug!(%error, "cannot mount an overlay; copying the workspace");
            TreeBackend::Copy(TreeCopy::create(
                launcher,
                create_directory()?,
                &roots,
                &differences,
            )?)
        }
    };
    let state = TreeState {
        backend,
        changed_paths: differences.list_changed_paths(workspace, secrets),
        touched_generation: Mutex::default(),
        workspace: workspace.clone(),
    };
    Ok(Tree { state: Arc::new(state), run_lock: tokio::sync::Mutex::default() })
}

impl TreeState {
    /// Changes a command that was prepared for the workspace, so that it runs on this tree.
    ///
    /// `workspace_generation` changes whenever a command may have built the workspace.
    pub(super) fn adapt_command(
        &self,
        helper_command: &mut Command,
        spec: &mut CommandSpec,
        workspace_generation: u64,
    ) -> Result<(), TreeError> {
        let touched_generation = self.touched_generation.lock().replace(workspace_generation);
        if touched_generation != Some(workspace_generation) {
            differences::touch_files(&self.changed_paths, |path| self.to_stored_path(path));
        }
        configure_environment(helper_command);
        match &self.backend {
            TreeBackend::Overlay(overlay) => overlay.adapt_command(spec)?,
            TreeBackend::Copy(copy) => {
                copy.adapt_command(helper_command, spec, &self.changed_paths)?
            }
        }
        if let Some(policy) = spec.confinement.sandbox_policy_mut()
            // Landlock hides no file in the workspace either.
            && !policy.uses_landlock
        {
            self.update_masks(policy);
        }
        Ok(())
    }

    /// Returns the filter that restores the workspace's path in the output of a command.
    pub(super) fn create_output_filter(&self) -> PrefixFilter {
        match &self.backend {
            TreeBackend::Overlay(_) => PrefixFilter::default(),
            TreeBackend::Copy(copy) => copy.create_output_filter(),
        }
    }

    /// Fails if `scanner` shows that a command in a copy tried to read a file in the workspace that
    /// differs from the tree's.
    pub(super) fn check_denials(&self, scanner: &DenialScanner) -> Result<(), TreeError> {
        let TreeBackend::Copy(_) = self.backend else { return Ok(()) };
        match copy::find_denied_file(scanner, &self.changed_paths) {
            Some(path) => Err(TreeError::WorkspaceFileRead(path.to_owned())),
            None => Ok(()),
        }
    }

    /// Returns the directory that contains the files that commands wrote in the workspace.
    pub(super) fn get_output_directory(&self) -> PathBuf {
        self.to_stored_path(self.workspace.root())
    }

    /// Returns where the tree stores its version of the workspace's `path`.
    fn to_stored_path(&self, path: &Path) -> PathBuf {
        match &self.backend {
            TreeBackend::Overlay(overlay) => overlay.to_upper_path(path),
            TreeBackend::Copy(copy) => copy.to_copy_path(path),
        }
    }

    /// The rules of `policy` describe the workspace's files, so this replaces those of the paths
    /// that differ.
    fn update_masks(&self, policy: &mut SandboxPolicy) {
        for ChangedPath { path, is_file, is_secret } in &self.changed_paths {
            let (visible_path, access) = match &self.backend {
                TreeBackend::Overlay(_) => (path.clone(), policy.get_access(path)),
                TreeBackend::Copy(copy) => (copy.to_copy_path(path), PathAccess::Write),
            };
            policy.remove_rules(&visible_path);
            if *is_file && access < PathAccess::Read {
                policy.set_access(&visible_path, access);
            } else if *is_file && *is_secret {
                policy.set_access(&visible_path, PathAccess::Hide);
            }
        }
    }
}

fn configure_environment(command: &mut Command) {
    command.envs(NO_DAEMON_VARIABLES.iter().copied());
    // Bytecode is then read and written beside the source, which is in the tree.
    command.env_remove("PYTHONPYCACHEPREFIX");
}
