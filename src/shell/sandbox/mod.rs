//! Confines commands. A platform-independent policy defines the permitted access, and a backend
//! for each platform enforces it.

#[cfg(target_os = "linux")]
pub(crate) mod linux;
#[cfg(any(test, not(target_os = "linux")))]
pub(crate) mod macos;

mod denials;
mod git_config;
mod git_subcommands;
mod home_paths;
#[cfg(any(test, not(target_os = "linux")))]
mod macos_ports;
mod monitor;
mod policy;
mod read_only;
mod repository;
mod secret_masks;
mod tool_caches;

use std::path::{Path, PathBuf};
use std::process::Command;

use parking_lot::Mutex;
use rustix::process::Pid;

pub(crate) use self::denials::DenialScanner;
use self::git_config::GitConfig;
#[cfg(target_os = "linux")]
pub(crate) use self::linux as platform;
#[cfg(not(target_os = "linux"))]
pub(crate) use self::macos as platform;
pub(crate) use self::monitor::CommandMonitor;
pub(crate) use self::policy::{PathAccess, SandboxPolicy};
use self::secret_masks::SecretMasks;
pub(crate) use self::tool_caches::configure_tools;
use super::helper::HelperProgram;
use super::{Access, CommandRequest, ShellSettings};
use crate::text_format::join_truncated;
use crate::workspace::git_directory::RepositoryLayout;
use crate::workspace::{RelPath, Secrets, Workspace};

#[derive(Debug)]
pub(crate) struct Sandbox {
    workspace: Workspace,
    backend: platform::SandboxBackend,
    /// Resolved once, before any command could forge a `.git` file that points elsewhere.
    external_repository: Option<RepositoryLayout>,
    /// The masks for the secret files in the workspace.
    workspace_masks: Mutex<SecretMasks>,
    /// The masks for the secret files in the rest of the enclosing repository.
    repository_masks: Mutex<SecretMasks>,
}

impl Sandbox {
    /// The error is the reason why the sandbox is unavailable on this system.
    pub(crate) fn open(
        helper: &HelperProgram,
        workspace: &Workspace,
        settings: &ShellSettings,
    ) -> Result<Self, String> {
        Ok(Self {
            workspace: workspace.clone(),
            backend: platform::SandboxBackend::open(helper, settings)?,
            external_repository: RepositoryLayout::find_external(workspace.root()),
            workspace_masks: Mutex::default(),
            repository_masks: Mutex::default(),
        })
    }

    /// Builds the command that starts a supervisor in the sandbox. It prevents the creation of
    /// protected paths in `guarded_root`.
    pub(crate) fn build_command(
        &self,
        helper: &HelperProgram,
        access: Access,
        guarded_root: Option<&Path>,
    ) -> Command {
        self.backend.build_command(helper, access, guarded_root)
    }

    /// Returns the path of the sandbox's user namespace. The error is the reason why it has none.
    pub(crate) fn get_user_namespace_path(&self) -> Result<PathBuf, String> {
        self.backend.get_user_namespace_path()
    }

    /// Makes the servers of the job that `helper` runs reachable until the guard is dropped.
    pub(crate) fn forward_ports(&self, helper: Pid) -> Option<platform::PortForwardGuard> {
        self.backend.forward_ports(helper)
    }

    /// Completes `policy` so that it refuses the user's servers, unless it allows them. Blocks.
    pub(crate) fn guard_host_ports(
        &self,
        policy: &mut SandboxPolicy,
    ) -> Option<platform::RefusalWatcher> {
        self.backend.guard_host_ports(policy)
    }

    /// Returns the secret files in the workspace that the last policy masked.
    pub(crate) fn list_masked_files(&self) -> Vec<RelPath> {
        if self.is_fallback() {
            return Vec::new();
        }
        self.workspace_masks.lock().files().cloned().collect()
    }

    /// Names the mechanism, and for the fallback the reason why it is used.
    pub(crate) fn describe(&self) -> String {
        self.backend.describe()
    }

    /// Whether this is the Landlock sandbox, which cannot enforce every rule.
    pub(crate) fn is_fallback(&self) -> bool {
        self.backend.is_fallback()
    }

    /// Returns what this sandbox cannot enforce of `policy`, which was built for `request`.
    pub(crate) fn find_gap(
        &self,
        policy: &SandboxPolicy,
        request: &CommandRequest,
    ) -> Option<String> {
        if !self.is_fallback() {
            return None;
        }
        let hidden_rules = policy.rules().filter(|(_, access)| *access < PathAccess::Read);
        let hidden_paths =
            Vec::from_iter(hidden_rules.filter_map(|(path, _)| self.workspace.to_relative(path)));
        if !hidden_paths.is_empty() {
            return Some(format!("Landlock cannot hide {}", join_truncated(hidden_paths, 3)));
        }
        let job_gap = "Landlock cannot keep a background job from git's hooks and .surety/";
        request.background.then(|| job_gap.to_owned())
    }

    /// Reduces `policy`, which was built for `request`, to what this sandbox can enforce.
    pub(crate) fn adapt_policy(&self, policy: &mut SandboxPolicy, request: &CommandRequest) {
        if self.is_fallback() {
            // The user and Surety change the protected paths too while a job runs.
            policy.adapt_to_landlock(self.workspace.root(), !request.background);
        }
    }

    /// Reads the repository's config, if `command` calls git and `policy` lets it write to the
    /// repository. Such a command sees the config as a symlink, which would break a backup that
    /// another command makes with `cp` or `tar`.
    pub(crate) fn read_git_config(
        &self,
        command: &str,
        policy: &SandboxPolicy,
    ) -> Option<GitConfig> {
        if !git_subcommands::mentions_git(command) {
            return None;
        }
        let internal_repository = RepositoryLayout::find_internal(self.workspace.root());
        let repository = internal_repository.as_ref().or(self.external_repository.as_ref())?;
        let path = repository.common_directory.join("config");
        let is_editable = policy.protected_paths().any(|protected_path| protected_path == path);
        is_editable.then(|| GitConfig::read(path).ok())?
    }

    /// Builds the policy for one command. Creates the missing directories that its rules refer to.
    pub(crate) fn build_policy(
        &self,
        settings: &ShellSettings,
        request: &CommandRequest,
        workspace_secrets: &Secrets,
        repository_secrets: Option<&Secrets>,
    ) -> SandboxPolicy {
        let root = self.workspace.root();
        let mut policy = SandboxPolicy::new(request.access);
        for directory in prepare_shared_directories(root) {
            policy.allow_writes(&directory);
        }
        policy.set_access(root, PathAccess::Write);
        for repository in
            self.external_repository.iter().chain(&RepositoryLayout::find_internal(root))
        {
            repository::add_repository_rules(repository, &request.command, &mut policy);
        }
        for name in [".surety", ".suretyignore"] {
            policy.protect_path(&root.join(name));
        }
        // The helper process creates this directory if it is missing.
        if !root.join(".surety").is_symlink() {
            policy.set_access(&root.join(".surety"), PathAccess::Read);
        }
        settings.private_paths.iter().for_each(|path| policy.reserve_directory(path));
        for path in list_hidden_paths(settings) {
            policy.restrict_access(&path, PathAccess::Hide);
            policy.pin_parents(&path);
        }
        if let Ok(log_directory) = settings.log_directory.canonicalize() {
            policy.set_access(&log_directory, PathAccess::Read);
        }
        let mut endpoints = tool_caches::list_daemon_registries();
        endpoints.extend(self.backend.list_reachable_sockets());
        for path in endpoints.iter().filter(|path| !path.starts_with(root)) {
            policy.restrict_access(path, PathAccess::Hide);
        }
        self.workspace_masks.lock().apply_to_policy(&mut policy, workspace_secrets);
        if let Some(secrets) = repository_secrets {
            self.repository_masks.lock().apply_to_policy(&mut policy, secrets);
        }
        policy
    }
}

/// Returns the temporary and cache directories that commands in `workspace_root` may write to, and
/// creates the missing caches.
pub(crate) fn prepare_shared_directories(workspace_root: &Path) -> Vec<PathBuf> {
    let mut directories = vec!["/tmp".into(), "/var/tmp".into(), std::env::temp_dir()];
    directories.extend(tool_caches::prepare_cache_directories(workspace_root));
    directories
}

/// Returns the canonical paths of Surety's own directories and of the user's credentials.
pub(crate) fn list_hidden_paths(settings: &ShellSettings) -> Vec<PathBuf> {
    let paths = settings.private_paths.iter().cloned().chain(home_paths::list_credential_paths());
    paths.filter_map(|path| path.canonicalize().ok()).collect()
}
