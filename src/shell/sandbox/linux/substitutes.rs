//! The files and directories that one command gets in place of the real ones.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::placeholders::PlaceholderWatcher;
use super::protected_files::get_backup_path;
use crate::shell::command_spec::Confinement;
use crate::shell::sandbox::git_config::GitConfig;
use crate::shell::sandbox::policy::{PathAccess, SandboxPolicy};
use crate::workspace::private_files;
use crate::workspace::secrets::PLACEHOLDER_CONTENT;

/// They are deleted on drop. If one cannot be created, as on a full disk, the command still runs,
/// with less access.
#[derive(Default)]
pub(crate) struct Substitutes {
    parent_directory: PathBuf,
    directory: Option<TempDir>,
    temporary_directory: Option<TempDir>,
    watcher: PlaceholderWatcher,
    /// The copy of git's config that the command edits.
    config_copy: Option<PathBuf>,
    /// The paths whose changes the supervisor reverts, and moves to `backup_directory`.
    protected_paths: Vec<PathBuf>,
    backup_directory: Option<PathBuf>,
}

impl Substitutes {
    /// Creates the substitutes below `parent_directory`, and adds them to `confinement`.
    pub(crate) fn create(
        helper_command: &mut Command,
        confinement: &mut Confinement,
        git_config: Option<&GitConfig>,
        parent_directory: &Path,
    ) -> Self {
        let mut substitutes = Self::default();
        substitutes.parent_directory = parent_directory.to_owned();
        match confinement {
            Confinement::None => {}
            Confinement::Sandbox(policy) if !policy.uses_landlock => {
                substitutes.add_placeholders(policy);
                substitutes.config_copy =
                    git_config.and_then(|config| substitutes.copy_git_config(policy, config).ok());
            }
            Confinement::Sandbox(policy) | Confinement::FileSystem(policy) => {
                substitutes.add_backup_directory(policy);
                substitutes.add_temporary_directory(helper_command, policy);
            }
        }
        substitutes
    }

    /// Returns the masked files whose placeholder the command opened.
    pub(crate) fn list_opened_placeholders(&self) -> Vec<PathBuf> {
        self.watcher.list_opened_files()
    }

    /// Returns the protected paths that the command changed.
    pub(crate) fn list_reverted_paths(&self) -> Vec<PathBuf> {
        let paths = self.protected_paths.iter();
        paths.filter(|path| self.find_backup(path).is_some()).cloned().collect()
    }

    /// Returns the command's version of the git config at `path`.
    pub(crate) fn find_edited_config(&self, path: &Path) -> Option<PathBuf> {
        self.config_copy
            .clone()
            .or_else(|| self.find_backup(path).filter(|backup| backup.is_file()))
    }

    /// Returns the directory with the reverted changes if there is one and it `is_needed`. They may
    /// be the user's, so it is deleted only if this is called without `is_needed`.
    pub(crate) fn release_backup(&mut self, is_needed: bool) -> Option<PathBuf> {
        if !is_needed {
            self.backup_directory = None;
        }
        self.backup_directory.clone().filter(|directory| directory.exists())
    }

    fn find_backup(&self, path: &Path) -> Option<PathBuf> {
        let backup = get_backup_path(self.backup_directory.as_ref()?, path);
        backup.symlink_metadata().is_ok().then_some(backup)
    }

    /// Returns the path for the substitute `name`, whose parent directory exists.
    fn prepare_path(&mut self, name: &str) -> io::Result<PathBuf> {
        let directory = match &mut self.directory {
            Some(directory) => directory,
            slot => {
                private_files::create_dir(&self.parent_directory)?;
                slot.insert(TempDir::with_prefix_in(
                    "sandbox-",
                    self.parent_directory.canonicalize()?,
                )?)
            }
        };
        Ok(directory.path().join(name))
    }

    fn add_placeholders(&mut self, policy: &mut SandboxPolicy) {
        let rules = policy.rules().filter(|(_, access)| *access == PathAccess::Placeholder);
        let masked_files = Vec::from_iter(rules.map(|(path, _)| path.to_owned()));
        for (index, masked_file) in masked_files.into_iter().enumerate() {
            let placeholder = (self.prepare_path(&format!("placeholder-{index}")))
                .and_then(|path| fs::write(&path, PLACEHOLDER_CONTENT).map(|()| path));
            match placeholder {
                Ok(placeholder) => {
                    policy.set_replacement(&masked_file, &placeholder);
                    self.watcher.watch_file(&placeholder, masked_file);
                }
                Err(_) => policy.set_access(&masked_file, PathAccess::Hide),
            }
        }
    }

    /// Git replaces its config by a rename, which a mount point does not allow. It does follow a
    /// symlink first, so the config is replaced by a symlink to a writable copy.
    fn copy_git_config(
        &mut self,
        policy: &mut SandboxPolicy,
        config: &GitConfig,
    ) -> io::Result<PathBuf> {
        let directory = self.prepare_path("git")?;
        let copy = directory.join("config");
        let link = self.prepare_path("config-link")?;
        fs::create_dir(&directory)?;
        fs::write(&copy, config.original())?;
        symlink(&copy, &link)?;
        policy.set_access(&directory, PathAccess::Write);
        policy.set_replacement(config.path(), &link);
        Ok(copy)
    }

    fn add_backup_directory(&mut self, policy: &mut SandboxPolicy) {
        self.protected_paths = policy.protected_paths().map(Path::to_owned).collect();
        if !self.protected_paths.is_empty() {
            self.backup_directory = self.prepare_path("reverted").ok();
            policy.backup_directory = self.backup_directory.clone().map(Into::into);
        }
    }

    /// Landlock cannot allow new files in a directory that has a restricted descendant.
    fn add_temporary_directory(
        &mut self,
        helper_command: &mut Command,
        policy: &mut SandboxPolicy,
    ) {
        let Ok(system_directory) = std::env::temp_dir().canonicalize() else { return };
        let is_restricted = |(path, access): (&Path, _)| {
            access < PathAccess::Write && path.starts_with(&system_directory)
        };
        if policy.rules().any(is_restricted)
            && let Ok(directory) = TempDir::with_prefix_in("surety-", &system_directory)
        {
            helper_command.env("TMPDIR", directory.path());
            self.temporary_directory = Some(directory);
        }
    }
}

impl Drop for Substitutes {
    fn drop(&mut self) {
        let has_backup = self.backup_directory.as_deref().is_some_and(Path::exists);
        if let Some(directory) = &mut self.directory {
            directory.disable_cleanup(has_backup);
        }
    }
}
