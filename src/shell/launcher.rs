//! The blocking part of starting a command: the sandbox, the scan for secrets and the environment.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::command_spec::{CommandSpec, Confinement};
use super::helper::{HelperProgram, HelperRole};
use super::sandbox::platform::Substitutes;
use super::sandbox::{self, CommandMonitor, PathAccess, Sandbox, SandboxPolicy};
use super::{
    Access, CommandRequest, RecorderPaths, ShellSettings, TestRecorder, environment, pipeline,
};
use crate::workspace::secrets::Redactor;
use crate::workspace::{RelPath, Secrets, Workspace};

/// About the time that a command takes to start, in which a new secret file is missed anyway.
const MAX_SCAN_AGE: Duration = Duration::from_millis(10);

#[derive(Debug)]
pub(crate) struct Launcher {
    pub workspace: Workspace,
    pub secrets: Arc<Secrets>,
    pub settings: ShellSettings,
    pub helper: HelperProgram,
    /// The secrets in the rest of the repository, if the workspace is a subdirectory of one.
    repository_secrets: OnceLock<Option<Secrets>>,
    sandbox: OnceLock<Result<Sandbox, String>>,
    /// When [`Self::warm_up`] scanned for secrets, if no command has started since.
    warm_up_time: Mutex<Option<Instant>>,
}

/// Everything that is needed to spawn one command.
pub(crate) struct Launch {
    pub helper_command: Command,
    pub spec: CommandSpec,
    pub redactor: Arc<Redactor>,
    pub monitor: CommandMonitor,
    pub recorder: Option<TestRecorder>,
}

impl Launcher {
    pub(crate) fn new(
        workspace: Workspace,
        secrets: Arc<Secrets>,
        settings: ShellSettings,
        helper: HelperProgram,
    ) -> Self {
        Self {
            workspace,
            secrets,
            settings,
            helper,
            repository_secrets: OnceLock::new(),
            sandbox: OnceLock::new(),
            warm_up_time: Mutex::default(),
        }
    }

    /// `output_root` receives the writes of `request` if it runs on a tree.
    pub(crate) fn create_test_recorder(
        &self,
        request: &CommandRequest,
        output_root: Option<&Path>,
    ) -> TestRecorder {
        let helper_program = self.helper.find_path();
        let paths = RecorderPaths {
            workspace_root: self.workspace.root(),
            output_root: output_root.unwrap_or(self.workspace.root()),
            log_directory: &self.settings.log_directory,
            helper_program: helper_program.as_deref(),
        };
        TestRecorder::new(&request.command, &paths)
    }

    /// Prepares `request` to run in the workspace. If `is_isolated`, nothing is created there.
    pub(crate) fn build_command(
        &self,
        request: &CommandRequest,
        is_isolated: bool,
    ) -> (Command, CommandSpec) {
        let root = self.workspace.root();
        let sandbox = self.select_sandbox(request.access);
        let guarded_root = (!is_isolated).then_some(root);
        let mut helper_command = match sandbox {
            Some(sandbox) => sandbox.build_command(&self.helper, request.access, guarded_root),
            None => self.helper.build_command(HelperRole::Supervise),
        };
        environment::configure_environment(&mut helper_command, &self.settings, sandbox.is_some());
        if sandbox.is_some() || is_isolated {
            sandbox::configure_tools(&mut helper_command, root);
        }
        if sandbox.is_none() {
            // A policy and an overlay create them too, and a check's outcome must not depend on that.
            sandbox::prepare_shared_directories(root);
        }
        self.secrets.add_mentioned_files(&request.command);
        self.refresh_stale_secrets();
        let policy = sandbox.map(|sandbox| {
            let mut policy = self.build_policy(sandbox, request);
            sandbox.adapt_policy(&mut policy, request);
            policy
        });
        let spec = CommandSpec {
            working_directory: root.into(),
            command: pipeline::ignore_sigpipe(&request.command),
            confinement: policy.map_or(Confinement::None, Confinement::Sandbox),
            overlay: None,
        };
        (helper_command, spec)
    }

    /// Completes the result of [`Self::build_command`], after any change to its policy.
    pub(crate) fn create_launch(
        &self,
        mut helper_command: Command,
        mut spec: CommandSpec,
        recorder: Option<TestRecorder>,
        is_isolated: bool,
    ) -> Launch {
        let sandbox = self.get_open_sandbox().zip(spec.confinement.sandbox_policy());
        let git_config =
            sandbox.and_then(|(sandbox, policy)| sandbox.read_git_config(&spec.command, policy));
        let mut monitor = CommandMonitor::new(Substitutes::create(
            &mut helper_command,
            &mut spec.confinement,
            git_config.as_ref(),
            &self.settings.log_directory,
        ));
        if let Some(policy) = spec.confinement.sandbox_policy_mut() {
            let watcher = self.get_open_sandbox().and_then(|open| open.guard_host_ports(policy));
            let git_config = if is_isolated { None } else { git_config };
            monitor.set_sandbox(policy, self.find_masked_files(policy), git_config, watcher);
        }
        Launch { helper_command, spec, redactor: self.secrets.get_redactor(), monitor, recorder }
    }

    /// Returns what the sandbox cannot enforce for `request`.
    pub(crate) fn find_sandbox_gap(&self, request: &CommandRequest) -> Option<String> {
        let sandbox =
            self.select_sandbox(request.access).filter(|sandbox| sandbox.is_fallback())?;
        self.refresh_secrets();
        sandbox.find_gap(&self.build_policy(sandbox, request), request)
    }

    /// Opens the sandbox while it scans for secrets.
    pub(crate) fn warm_up(&self) {
        std::thread::scope(|scope| {
            scope.spawn(|| self.get_sandbox());
            self.refresh_secrets();
            *self.warm_up_time.lock() = Some(Instant::now());
        });
    }

    /// Opens the sandbox on first use. Returns `None` if the settings disable it.
    pub(crate) fn get_sandbox(&self) -> Option<&Result<Sandbox, String>> {
        self.settings.sandbox.then(|| self.open_sandbox())
    }

    /// Returns the sandbox if it is already open. Does not block.
    pub(crate) fn get_open_sandbox(&self) -> Option<&Sandbox> {
        self.sandbox.get()?.as_ref().ok()
    }

    /// Returns the sandbox for a command with `access`, or `None` if it runs unconfined.
    pub(crate) fn select_sandbox(&self, access: Access) -> Option<&Sandbox> {
        match access {
            Access::Sandbox | Access::Loopback | Access::Network => {
                self.get_sandbox()?.as_ref().ok()
            }
            Access::Full => None,
        }
    }

    /// Returns the path of a user namespace in which a helper process can mount file systems, even
    /// if the settings disable the sandbox. The error is the reason why there is none.
    pub(crate) fn get_user_namespace_path(&self) -> Result<PathBuf, String> {
        self.open_sandbox().as_ref()?.get_user_namespace_path()
    }

    /// Whether the absolute `path` is a secret file of the workspace or its repository.
    pub(crate) fn is_secret(&self, path: &Path) -> bool {
        self.list_secret_sets().any(|(workspace, secrets)| {
            workspace.to_relative(path).is_some_and(|path| secrets.is_secret(&path))
        })
    }

    fn refresh_secrets(&self) {
        if let Some(repository_secrets) = self.get_repository_secrets() {
            repository_secrets.refresh();
            for value in repository_secrets.get_redactor().values() {
                self.secrets.add_value(value);
            }
        }
        self.secrets.refresh();
    }

    fn open_sandbox(&self) -> &Result<Sandbox, String> {
        self.sandbox.get_or_init(|| Sandbox::open(&self.helper, &self.workspace, &self.settings))
    }

    /// A command can read outside the workspace, and a monorepo often has credentials in its root.
    fn get_repository_secrets(&self) -> Option<&Secrets> {
        let load_secrets = || Secrets::from_enclosing_repository(&self.workspace);
        self.repository_secrets.get_or_init(load_secrets).as_ref()
    }

    fn list_secret_sets(&self) -> impl Iterator<Item = (&Workspace, &Secrets)> {
        let secret_sets = [self.secrets.as_ref()].into_iter().chain(self.get_repository_secrets());
        secret_sets.filter_map(|secrets| Some((secrets.workspace()?, secrets)))
    }

    /// Skips the scan for a command that starts immediately after [`Self::warm_up`].
    fn refresh_stale_secrets(&self) {
        let warm_up_time = self.warm_up_time.lock().take();
        if warm_up_time.is_none_or(|time| time.elapsed() > MAX_SCAN_AGE) {
            self.refresh_secrets();
        }
    }

    fn build_policy(&self, sandbox: &Sandbox, request: &CommandRequest) -> SandboxPolicy {
        sandbox.build_policy(&self.settings, request, &self.secrets, self.get_repository_secrets())
    }

    /// Returns the canonical and the relative path of each secret file that `policy` masks.
    fn find_masked_files(&self, policy: &SandboxPolicy) -> Vec<(PathBuf, RelPath)> {
        let files = self.list_secret_sets().flat_map(|(workspace, secrets)| {
            (secrets.list_files().into_iter())
                .filter_map(|path| Some((workspace.to_absolute(&path).canonicalize().ok()?, path)))
        });
        files.filter(|(path, _)| policy.get_access(path) < PathAccess::Read).collect()
    }
}
