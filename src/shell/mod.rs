//! Command execution: allow rules, the sandbox and output capture.
//!
//! Each command runs under a supervisor, which is a helper process started from this executable.
//! The supervisor enters the sandbox, and terminates every process of the command when its control
//! socket to Surety closes.

pub(crate) mod allow_rules;
mod ansi_filter;
mod capture;
mod cargo_config;
mod command_spec;
mod command_variants;
mod environment;
mod git_command;
mod helper;
mod jobs;
mod launcher;
mod normalized_command;
mod output;
mod output_log;
mod pipeline;
mod process;
mod read_only;
mod request;
mod sandbox;
mod supervisor;
mod syntax;
mod test_results;
mod text_command;
mod text_decoder;
mod tree;
mod truncation;

use std::future::pending;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

pub use self::capture::OutputCapture;
pub(crate) use self::command_variants::ApprovedCommand;
pub(crate) use self::git_command::imports_commits_only;
use self::helper::HelperProgram;
use self::jobs::JobTable;
use self::launcher::{Launch, Launcher};
pub(crate) use self::normalized_command::NormalizedCommand;
pub(crate) use self::output::format_refused_ports;
pub use self::output::{CommandOutput, Termination, TestReport};
use self::process::{Process, ProcessEvent};
pub(crate) use self::request::DEFAULT_TIMEOUT_SECONDS;
pub use self::request::{Access, CommandRequest, ShellError, ShellSettings};
use self::sandbox::Sandbox;
pub(crate) use self::supervisor::{is_in_search_path, run_helper_if_requested};
pub(crate) use self::syntax::list_output_files;
pub(crate) use self::test_results::abbreviate_selection;
pub use self::test_results::{
    RecorderPaths, TestCase, TestRecorder, TestSelection, TestStatus, select_tests,
};
pub(crate) use self::text_command::only_reads_text;
pub use self::tree::{FileOverride, OverrideContent, Tree, TreeError};
pub(crate) use self::truncation::HeadTailBuffer;
use crate::id::JobId;
use crate::task::run_blocking;
use crate::workspace::{RelPath, Secrets, Workspace};

pub(crate) struct SandboxDescription {
    /// A phrase that follows "commands are confined by".
    pub text: String,
    pub is_fallback: bool,
}

/// Runs the commands of one conversation. Dropping it stops its background jobs.
#[derive(Debug)]
pub struct Shell {
    launcher: Arc<Launcher>,
    jobs: JobTable,
    /// Incremented whenever a command may have written build output to the workspace.
    workspace_generation: AtomicU64,
}

impl Shell {
    pub fn new(workspace: &Workspace, secrets: Arc<Secrets>, settings: ShellSettings) -> Self {
        environment::register_secret_values(&settings, &secrets);
        let launcher =
            Launcher::new(workspace.clone(), secrets, settings, HelperProgram::default());
        Self {
            launcher: Arc::new(launcher),
            jobs: JobTable::default(),
            workspace_generation: AtomicU64::default(),
        }
    }

    /// Starts helper processes from `program` instead of the current executable. A caller whose
    /// `main` does not call `run_helper_if_requested`, such as a test, needs this.
    #[must_use]
    pub fn with_helper(self, program: impl Into<PathBuf>) -> Self {
        let Launcher { workspace, secrets, settings, .. } = &*self.launcher;
        let helper = HelperProgram::from_path(program.into());
        let launcher = Launcher::new(workspace.clone(), secrets.clone(), settings.clone(), helper);
        Self { launcher: Arc::new(launcher), ..self }
    }

    /// Opens the sandbox and scans for secrets, so that the first command does not wait for that.
    pub(crate) fn warm_up(&self) {
        tree::remove_abandoned_trees(&self.launcher.settings.tree_directory);
        self.launcher.warm_up();
    }

    /// Prepares the tree that is the current workspace with `overrides` applied. Blocks.
    pub fn prepare_tree(&self, overrides: &[FileOverride]) -> Result<Tree, TreeError> {
        tree::prepare_tree(&self.launcher, overrides)
    }

    /// Runs a command to completion, on `tree` or else in the workspace. Dropping the future
    /// terminates every process that it started.
    ///
    /// `on_output` receives sanitized output at short intervals, truncated if one interval has too
    /// much.
    pub async fn run_command(
        &self,
        request: &CommandRequest,
        tree: Option<&Tree>,
        on_output: &mut dyn FnMut(&str),
    ) -> Result<CommandOutput, ShellError> {
        self.run_to_completion(request, tree, None, on_output).await
    }

    /// With a `scratch_directory`, the command is read-only.
    async fn run_to_completion(
        &self,
        request: &CommandRequest,
        tree: Option<&Tree>,
        scratch_directory: Option<&Path>,
        on_output: &mut dyn FnMut(&str),
    ) -> Result<CommandOutput, ShellError> {
        let _run_guard = match tree {
            Some(tree) => Some(tree.run_lock.lock().await),
            None => None,
        };
        let start_instant = Instant::now();
        let Launch { helper_command, spec, redactor, mut monitor, recorder } =
            self.prepare_launch(request, tree, scratch_directory, true).await?;
        let process = Process::spawn(helper_command, &spec).await?;
        let mut capture =
            OutputCapture::new(redactor.clone(), &self.launcher.settings.log_directory);
        let mut filter = tree.map(|tree| tree.state.create_output_filter()).unwrap_or_default();
        let mut flush_live_output = |capture: &mut OutputCapture| {
            let text = capture.take_live_output();
            if !text.is_empty() {
                on_output(&text);
            }
        };
        let termination = process
            .wait_for_exit(request.get_timeout(), pending(), |event| match event {
                ProcessEvent::Output(bytes) => {
                    monitor.scanner.push(bytes);
                    capture.push(&filter.filter_chunk(bytes));
                }
                ProcessEvent::Flush => flush_live_output(&mut capture),
            })
            .await?;
        capture.push(&filter.finish());
        let console = capture.finish();
        let tests =
            run_blocking(move || recorder?.build_report(console, termination, &redactor)).await;
        flush_live_output(&mut capture);
        let mut output = capture.take_output();
        let has_failed = termination != Termination::Exited(0);
        let ((notices, opened_secret_files), scanner, refused_ports) = run_blocking(move || {
            (monitor.finish(has_failed), monitor.scanner, monitor.refused_ports)
        })
        .await;
        match tree {
            Some(tree) => tree.state.check_denials(&scanner)?,
            None => self.advance_generation(),
        }
        // Prepend them, so that the last line is still the command's.
        output.insert_str(0, &self.launcher.secrets.redact(&notices));
        let duration_ms = start_instant.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
        Ok(CommandOutput {
            termination,
            output,
            tests,
            duration_ms,
            opened_secret_files,
            refused_ports,
        })
    }

    /// Starts a background job, and waits briefly for its first output or its exit.
    pub async fn start_job(&self, request: &CommandRequest) -> Result<JobId, ShellError> {
        self.jobs.check_capacity()?;
        let Launch { helper_command, spec, redactor, monitor, .. } =
            self.prepare_launch(request, None, None, false).await?;
        let process = Process::spawn(helper_command, &spec).await?;
        let capture = OutputCapture::new(redactor, &self.launcher.settings.log_directory);
        let sandbox = self.launcher.select_sandbox(request.access);
        let port_forward = sandbox.and_then(|open| open.forward_ports(process.get_helper_pid()));
        Ok(self.jobs.add_job(process, capture, monitor, request.get_timeout(), port_forward).await)
    }

    /// Returns the status of job `id` and its output since the previous call. May block briefly.
    pub fn take_job_output(&self, id: JobId) -> Result<String, ShellError> {
        self.jobs.take_output(id)
    }

    pub(crate) async fn wait_for_job(&self, id: JobId) -> Result<(), ShellError> {
        self.jobs.wait_for_job(id).await
    }

    /// Terminates job `id` and returns its remaining output.
    pub async fn stop_job(&self, id: JobId) -> Result<String, ShellError> {
        self.jobs.stop_job(id).await
    }

    /// Returns the secret files in the workspace that the last sandboxed command could not read.
    pub(crate) fn list_masked_files(&self) -> Vec<RelPath> {
        self.launcher.get_open_sandbox().map(Sandbox::list_masked_files).unwrap_or_default()
    }

    pub(crate) fn is_job_running(&self, id: JobId) -> bool {
        self.jobs.is_running(id)
    }

    /// Whether any background job is running.
    pub fn has_jobs(&self) -> bool {
        self.jobs.count_running_jobs() > 0
    }

    /// Returns the reason why the sandbox is unavailable although the settings enable it. Commands
    /// then run unconfined.
    pub fn get_sandbox_error(&self) -> Option<String> {
        self.launcher.get_sandbox()?.as_ref().err().cloned()
    }

    /// Returns what the sandbox cannot enforce for `request`, if it is the fallback. Blocks.
    pub fn find_sandbox_gap(&self, request: &CommandRequest) -> Option<String> {
        self.launcher.find_sandbox_gap(request)
    }

    /// Returns the sandbox that is in use, or `None` if there is none. Blocks.
    pub(crate) fn describe_sandbox(&self) -> Option<SandboxDescription> {
        let sandbox = self.launcher.select_sandbox(Access::Sandbox)?;
        Some(SandboxDescription { text: sandbox.describe(), is_fallback: sandbox.is_fallback() })
    }

    /// Prepares `request` on a worker thread, since that scans the workspace.
    async fn prepare_launch(
        &self,
        request: &CommandRequest,
        tree: Option<&Tree>,
        scratch_directory: Option<&Path>,
        records_tests: bool,
    ) -> Result<Launch, ShellError> {
        request.validate()?;
        if tree.is_none() || self.has_jobs() {
            self.advance_generation();
        }
        let generation = self.workspace_generation.load(Ordering::Relaxed);
        let launcher = self.launcher.clone();
        let request = request.clone();
        let tree = tree.map(|tree| tree.state.clone());
        let scratch_directory = scratch_directory.map(Path::to_owned);
        let is_isolated = tree.is_some() || scratch_directory.is_some();
        run_blocking(move || {
            let output_root = tree.as_ref().map(|tree| tree.get_output_directory());
            let recorder = records_tests
                .then(|| launcher.create_test_recorder(&request, output_root.as_deref()));
            let (mut helper_command, mut spec) = launcher.build_command(&request, is_isolated);
            if let Some(directory) = &scratch_directory {
                launcher.apply_read_only_rules(&mut helper_command, &mut spec, directory)?;
            }
            recorder.iter().for_each(|recorder| recorder.adapt_spec(&mut spec));
            if let Some(tree) = &tree {
                tree.adapt_command(&mut helper_command, &mut spec, generation)?;
            }
            recorder
                .iter()
                .for_each(|recorder| recorder.configure_environment(&mut helper_command));
            Ok(launcher.create_launch(helper_command, spec, recorder, is_isolated))
        })
        .await
    }

    fn advance_generation(&self) {
        self.workspace_generation.fetch_add(1, Ordering::Relaxed);
    }
}
