//! A tree as a copy, for systems that cannot mount an overlay.
//!
//! The copy of a path is that absolute path below a prefix. The ancestors of a copied directory
//! contain symlinks to their other entries, so `..` and the search for a config file still work.
//! References to the originals are redirected. In case one is missed, the command can neither write
//! to the originals nor read those that differ from the tree.

mod cargo_artifacts;
mod copier;
mod environment;
mod prefix_filter;
mod redirects;

use std::borrow::Cow;
use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use self::copier::{Copier, DirectoryKind};
pub(crate) use self::prefix_filter::PrefixFilter;
use self::redirects::{Redirects, add_prefix};
use super::differences::{ChangedPath, Differences, write_content};
use super::directory::TreeDirectory;
use super::file_system::is_directory;
use super::roots::TreeRoots;
use super::{OverrideContent, TreeError};
use crate::shell::command_spec::{CommandSpec, Confinement};
use crate::shell::launcher::Launcher;
use crate::shell::sandbox::{self, DenialScanner, PathAccess, SandboxPolicy, platform};

#[derive(Debug)]
pub(crate) struct TreeCopy {
    directory: TreeDirectory,
    prefix: PathBuf,
    roots: TreeRoots,
    /// Whether the originals can be made read-only for a command that has no sandbox.
    can_protect_originals: bool,
}

impl TreeCopy {
    pub(crate) fn create(
        launcher: &Launcher,
        directory: TreeDirectory,
        roots: &TreeRoots,
        differences: &Differences,
    ) -> Result<Self, TreeError> {
        let copy = Self {
            prefix: directory.path().join("root"),
            directory,
            roots: roots.clone(),
            can_protect_originals: platform::can_confine_file_system(),
        };
        copy.create_root_directories(roots)?;
        environment::create_files(copy.directory.path())
            .map_err(TreeError::with_path(copy.directory.path()))?;

        let redirects = Redirects::new(&copy.prefix, roots, launcher.workspace.root());
        let hidden_paths = sandbox::list_hidden_paths(&launcher.settings);
        let is_private = |path: &Path| {
            hidden_paths.iter().any(|hidden_path| hidden_path == path) || launcher.is_secret(path)
        };
        let copier = Copier::new(&redirects, differences, &is_private, copy.can_protect_originals);
        for root in [&roots.project].into_iter().chain(&roots.git_directory) {
            copier.copy_entries(root, DirectoryKind::Source)?;
        }
        for root in roots.cargo_outputs.iter().map(|root| &root.canonical_path) {
            if roots.has_cargo_package && cargo_artifacts::is_output_directory(root) {
                copier.copy_entries(root, DirectoryKind::CargoOutput)?;
            }
        }
        let project_copy = copy.to_copy_path(&roots.project);
        differences.write_entries(&roots.project, &project_copy, |path, content| {
            content.map_or(Ok(()), |content| {
                write_content(path, &redirect_content(content, &redirects))
            })
        })?;
        Ok(copy)
    }

    pub(crate) fn adapt_command(
        &self,
        helper_command: &mut Command,
        spec: &mut CommandSpec,
        changed_paths: &[ChangedPath],
    ) -> Result<(), TreeError> {
        let roots = self.roots.with_command_outputs(&spec.command);
        self.create_root_directories(&roots)?;
        let workspace_root = PathBuf::from(&spec.working_directory);
        let redirects = Redirects::new(&self.prefix, &roots, &workspace_root);
        let directory = self.directory.path();
        environment::redirect_variables(
            helper_command,
            directory,
            &redirects,
            &roots,
            &workspace_root,
        );
        spec.command = environment::redirect_command(&spec.command, directory, &redirects);
        spec.working_directory = self.to_copy_path(&workspace_root).into();

        if matches!(spec.confinement, Confinement::None) && self.can_protect_originals {
            spec.confinement = Confinement::FileSystem(SandboxPolicy::allow_all());
        }
        if let Confinement::FileSystem(policy) | Confinement::Sandbox(policy) =
            &mut spec.confinement
        {
            roots.paths().for_each(|root| policy.deny_writes(root));
            for path in list_hidden_originals(changed_paths) {
                policy.restrict_access(path, PathAccess::Hide);
                // Python does not open a source file that has valid bytecode.
                policy.restrict_access(&path.with_file_name("__pycache__"), PathAccess::Hide);
            }
            if policy.get_access(directory) < PathAccess::Read {
                policy.set_access(directory, PathAccess::Read);
            }
            policy.set_access(&self.prefix, PathAccess::Write);
            policy.add_scratch_directory(&self.prefix);
        }
        Ok(())
    }

    pub(crate) fn create_output_filter(&self) -> PrefixFilter {
        PrefixFilter::new(self.prefix.as_os_str().as_encoded_bytes())
    }

    pub(crate) fn to_copy_path(&self, path: &Path) -> PathBuf {
        add_prefix(&self.prefix, path)
    }

    /// Creates the directory for the copy of each of `roots`, unless it exists.
    fn create_root_directories(&self, roots: &TreeRoots) -> Result<(), TreeError> {
        roots.paths().try_for_each(|root| {
            let ancestors = Vec::from_iter(root.ancestors().skip(1));
            (ancestors.into_iter().rev())
                .try_for_each(|ancestor| self.mirror_directory(ancestor))
                .and_then(|()| ensure_directory(&self.to_copy_path(root)).map(drop))
                .map_err(TreeError::with_path(root))
        })
    }

    /// Creates the copy of `directory` with a symlink to each of its entries, unless it exists.
    fn mirror_directory(&self, directory: &Path) -> io::Result<()> {
        if !ensure_directory(&self.to_copy_path(directory))? {
            return Ok(());
        }
        for entry in directory.read_dir().into_iter().flatten().flatten() {
            // Cargo would find this config twice, and concatenate its arrays.
            let is_duplicate = entry.file_name() == ".cargo" && self.prefix.starts_with(directory);
            if !is_duplicate {
                symlink(entry.path(), self.to_copy_path(&entry.path()))?;
            }
        }
        Ok(())
    }
}

/// Returns a hidden original for which `scanner` found a permission error.
pub(crate) fn find_denied_file<'a>(
    scanner: &DenialScanner,
    changed_paths: &'a [ChangedPath],
) -> Option<&'a Path> {
    let readable_paths = changed_paths.iter().filter(|changed_path| !changed_path.is_secret);
    list_hidden_originals(readable_paths).find(|path| scanner.is_file_denied(path))
}

/// Yields the files and directories in the workspace that the tree replaces or removes.
fn list_hidden_originals<'a>(
    changed_paths: impl IntoIterator<Item = &'a ChangedPath>,
) -> impl Iterator<Item = &'a Path> {
    (changed_paths.into_iter().map(|changed_path| changed_path.path.as_path()))
        .filter(|path| path.canonicalize().is_ok_and(|canonical_path| canonical_path == *path))
}

/// Makes `path` a directory, replacing a symlink. Returns whether it had to be created.
fn ensure_directory(path: &Path) -> io::Result<bool> {
    if is_directory(path) {
        return Ok(false);
    }
    fs::remove_file(path).ok();
    fs::create_dir(path).map(|()| true)
}

fn redirect_content<'a>(
    content: &'a OverrideContent,
    redirects: &Redirects,
) -> Cow<'a, OverrideContent> {
    match content {
        OverrideContent::Symlink(target) => {
            Cow::Owned(OverrideContent::Symlink(redirects.redirect_path(target)))
        }
        &OverrideContent::File { ref bytes, is_executable } => match redirects.redirect_file(bytes)
        {
            Some(bytes) => Cow::Owned(OverrideContent::File { bytes, is_executable }),
            None => Cow::Borrowed(content),
        },
    }
}
