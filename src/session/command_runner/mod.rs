//! Runs shell commands: approved, journaled, and tracked for the files that they change.

mod agent_commands;
mod exemptions;
mod loopback;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;

use super::{Approvals, ChangeTracker, Recorder, Resources, SessionError, ToolError, Update};
use crate::config::Mode;
use crate::conversation::{
    ApprovalWarning, Batch, CommandInitiator, DecisionRequest, Event, NoticeLevel,
};
use crate::id::{CheckpointId, JobId, RunId};
use crate::shell::{
    Access, CommandOutput, CommandRequest, DEFAULT_TIMEOUT_SECONDS, FileOverride,
    NormalizedCommand, SandboxDescription, Shell, ShellError, Termination, Tree, allow_rules,
};
use crate::text_format::join_truncated;
use crate::verify::{RunContext, RunRequest, TreeKind};
use crate::workspace::Hash;
use crate::workspace::git::Git;
use crate::workspace::secrets::PLACEHOLDER_CONTENT;

/// A command that starts within this time of its announcement gains nothing from a prefetch.
const PREFETCH_DELAY: Duration = Duration::from_millis(30);

/// The exit code with which a shell reports a command that it cannot start.
const CANNOT_EXECUTE: Termination = Termination::Exited(126);

/// The approval that a command has before it is run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum CommandApproval {
    /// The user wrote or confirmed it.
    Granted,
    /// The agent chose it.
    Required,
    /// The workspace's config names it.
    FromWorkspaceConfig,
    /// Surety detected it as the project's test command.
    Detected,
}

/// The reason why a command of the agent needs no approval.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Exemption {
    /// The mode, a flag or an allow rule approves it.
    Policy,
    /// It appears to only read, and the sandbox can enforce that.
    ReadOnly,
    /// It is a spelling of an approved command, or of an accepted check.
    Approved,
    /// It is a spelling of a detected check that the user has not accepted yet.
    UnacceptedCheck,
    None,
}

pub(crate) struct CommandRunner {
    recorder: Rc<Recorder>,
    resources: Resources,
    approvals: Rc<Approvals>,
    tracker: Rc<ChangeTracker>,
    shell: Arc<Shell>,
    command_announced: Notify,
    has_described_sandbox: Cell<bool>,
    /// Each job that was started, with the number of checkpoints at that time.
    started_jobs: RefCell<Vec<(JobId, usize)>>,
}

impl CommandRunner {
    pub(super) fn new(
        recorder: Rc<Recorder>,
        resources: Resources,
        approvals: Rc<Approvals>,
        tracker: Rc<ChangeTracker>,
        shell: Arc<Shell>,
    ) -> Self {
        Self {
            recorder,
            resources,
            approvals,
            tracker,
            shell,
            command_announced: Notify::new(),
            has_described_sandbox: Cell::default(),
            started_jobs: RefCell::default(),
        }
    }

    /// Signals that a command is likely to run soon.
    pub(crate) fn announce_command(&self) {
        self.command_announced.notify_one();
    }

    /// Does the setup of the first command while the model writes it or the user reviews it.
    pub(super) async fn prepare_first_command(&self) {
        self.command_announced.notified().await;
        tokio::time::sleep(PREFETCH_DELAY).await;
        self.tracker.prefetch_snapshot();
        self.run_with_shell(Shell::warm_up).await;
    }

    /// Validates `request`, raises its access to the default, and lists the risks of running it.
    pub(crate) async fn assess_request(
        &self,
        request: &mut CommandRequest,
    ) -> Result<Vec<ApprovalWarning>, ToolError> {
        request.validate().map_err(ToolError::rejected)?;
        let default_access = self.get_default_access();
        let mut warnings = Vec::new();
        if request.access > default_access {
            warnings.push(ApprovalWarning::Access(request.access));
        }
        request.access = request.access.max(default_access);
        if self.recorder.state().unknown_outcome_commands.contains(&request.command) {
            warnings.push(ApprovalWarning::OutcomeUnknown);
        }
        if request.access != Access::Full {
            warnings.extend(self.check_sandbox(request.clone()).await?);
        }
        Ok(warnings)
    }

    /// Obtains approval for `request`, which has `warnings`, and for `later_commands` with it.
    /// If the approval is the user's, `request` gets access to their servers on loopback.
    async fn require_approval(
        &self,
        request: &mut CommandRequest,
        mut warnings: Vec<ApprovalWarning>,
        approval: CommandApproval,
        tree: TreeKind,
        later_commands: Vec<String>,
    ) -> Result<(), ToolError> {
        let requires_user = !warnings.iter().all(ApprovalWarning::is_unconfined);
        // Without a sandbox, an approved check runs any code that the agent has written since.
        let needs_prompt =
            requires_user || (self.approvals.is_interactive() && !warnings.is_empty());
        if approval == CommandApproval::Granted && !needs_prompt {
            if self.inherits_loopback(&request.command) {
                request.grant_loopback();
            }
            return Ok(());
        }
        self.announce_command();
        let prefixes = if requires_user {
            Vec::new()
        } else {
            let commands = [std::slice::from_ref(&request.command), &later_commands].concat();
            allow_rules::derive_allow_rules(&commands.join("\n"))
        };
        match approval {
            CommandApproval::FromWorkspaceConfig => {
                warnings.push(ApprovalWarning::FromWorkspaceConfig)
            }
            CommandApproval::Detected => warnings.push(ApprovalWarning::DetectedCheck),
            CommandApproval::Granted | CommandApproval::Required => {}
        }
        if tree != TreeKind::Workspace {
            warnings.push(ApprovalWarning::OtherTree);
        }
        let decision = DecisionRequest::Command {
            request: request.clone(),
            warnings,
            prefixes,
            later_commands,
        };
        let is_user_decision = !self.approvals.is_approved_by_policy(&decision)
            || self.is_approved_by_user(&request.command);
        self.approvals.require_approval(decision).await?;
        if is_user_decision {
            request.grant_loopback();
        }
        Ok(())
    }

    /// Whether no command may change the workspace now.
    fn is_read_only(&self) -> bool {
        self.approvals.mode() == Mode::ReadOnly || self.recorder.state().is_reviewing()
    }

    /// Obtains approval for `command` as a check on `tree`. One that has run in this work needs
    /// no new approval, unless it needs more access than the policy grants.
    pub(super) async fn approve_check(
        &self,
        command: &str,
        approval: CommandApproval,
        tree: TreeKind,
    ) -> Result<CommandRequest, ToolError> {
        let is_approved = {
            let state = self.recorder.state();
            state.work.find_last_run(command).is_some()
                || state.active_round().is_some_and(|round| round.is_command_approved(command))
                || self.approvals.is_approved_check(command, approval == CommandApproval::Detected)
                // Another tree is run only after the workspace, possibly in another spelling.
                || tree != TreeKind::Workspace
        };
        let mut request = self.build_check_request(command);
        let warnings = self.assess_request(&mut request).await?;
        let is_approved = is_approved
            || (approval != CommandApproval::FromWorkspaceConfig
                && warnings.is_empty()
                && self.find_exemption(&request).await == Exemption::Approved);
        let approval = if is_approved { CommandApproval::Granted } else { approval };
        self.require_approval(&mut request, warnings, approval, tree, Vec::new()).await?;
        Ok(request)
    }

    /// Approves and runs `command` in the workspace, for a verification.
    pub(crate) async fn run_check(
        &self,
        command: &str,
        approval: CommandApproval,
    ) -> Result<CommandOutput, ToolError> {
        let request = self.approve_check(command, approval, TreeKind::Workspace).await?;
        Ok(self.run_approved_check(request, RunContext::default()).await?)
    }

    pub(super) async fn run_approved_check(
        &self,
        request: CommandRequest,
        context: RunContext,
    ) -> Result<CommandOutput, SessionError> {
        if !self.is_read_only() {
            return self.execute_command(request, CommandInitiator::Check, context).await;
        }
        let fingerprint = self.tracker.compute_fingerprint().await?;
        let tree = self.prepare_tree(Arc::default()).await.map(Some);
        let output = self.run_isolated(request, context, fingerprint, tree.clone()).await;
        self.resources.run_blocking(move |_| drop(tree)).await;
        output
    }

    pub(super) async fn prepare_tree(
        &self,
        overrides: Arc<[FileOverride]>,
    ) -> Result<Arc<Tree>, String> {
        let shell = self.shell.clone();
        let tree = self.resources.run_blocking(move |_| shell.prepare_tree(&overrides)).await;
        tree.map(Arc::new).map_err(|error| error.to_string())
    }

    /// Runs a check that cannot change the workspace, so that it needs no change tracking.
    /// If `tree` is an error, that is recorded as the reason why the command could not start.
    pub(super) async fn run_isolated(
        &self,
        request: CommandRequest,
        mut context: RunContext,
        fingerprint: Hash,
        tree: Result<Option<Arc<Tree>>, String>,
    ) -> Result<CommandOutput, SessionError> {
        let run = RunId::from_index(self.recorder.state().executions.len());
        context.is_copy = matches!(&tree, Ok(Some(tree)) if tree.is_copy());
        let initiator = CommandInitiator::Check;
        self.recorder.record_event(Event::CommandStarted {
            request: request.clone(),
            initiator,
            fingerprint,
            context,
        })?;
        let output = match tree {
            Ok(tree) => self.spawn_command(&request, tree.as_deref(), false, run).await,
            Err(reason) => CommandOutput::from_text(CANNOT_EXECUTE, reason),
        };
        self.recorder.record_event(Event::CommandFinished { run, output: output.clone() })?;
        Ok(output)
    }

    /// Runs a check that was approved in the workspace on `tree`, with no record. Returns `None`
    /// if it cannot start, if its approval would need the user, or if it is refused a port.
    pub(super) async fn run_unrecorded(
        &self,
        mut request: CommandRequest,
        tree: &Tree,
    ) -> Option<CommandOutput> {
        request.access = self.get_default_access();
        if self.inherits_loopback(&request.command) {
            request.grant_loopback();
        }
        if request.access != Access::Full
            && self.check_sandbox(request.clone()).await.ok()?.is_some()
        {
            return None;
        }
        let result = self.shell.run_command(&request, Some(tree), &mut |_| ()).await;
        result.ok().filter(|output| output.refused_ports.is_empty())
    }

    /// Whether the run of `earlier` may also be the result that `request` asks for.
    pub(super) fn may_satisfy(&self, earlier: &RunRequest, request: &RunRequest) -> bool {
        let parse = |command| NormalizedCommand::parse(command, self.resources.workspace.root());
        earlier.fingerprint == request.fingerprint
            && parse(&earlier.command).selects_same_tests(&parse(&request.command))
    }

    /// Runs a command that the user typed or confirmed, without another approval.
    pub(crate) async fn run_user_command(
        &self,
        mut request: CommandRequest,
    ) -> Result<(), SessionError> {
        if self.approvals.is_interactive() {
            request.grant_loopback();
        }
        self.execute_command(request, CommandInitiator::User, RunContext::default()).await.map(drop)
    }

    /// Returns what job `id` has printed since the last call.
    pub(crate) async fn read_job(&self, id: JobId) -> Result<String, ToolError> {
        let output = self.run_with_shell(move |shell| shell.take_job_output(id)).await;
        self.tracker.flush_changes().await?;
        output.map_err(ToolError::rejected)
    }

    /// Returns when job `id` has exited or `timeout` has elapsed.
    pub(crate) async fn wait_for_job(&self, id: JobId, timeout: Duration) -> Result<(), ToolError> {
        let result = tokio::time::timeout(timeout, self.shell.wait_for_job(id)).await;
        result.unwrap_or(Ok(())).map_err(ToolError::rejected)
    }

    /// Lists the jobs that were started after `checkpoint` and have not exited.
    pub(super) fn list_running_jobs_since(&self, checkpoint: CheckpointId) -> Vec<JobId> {
        let jobs = self.started_jobs.borrow();
        let later_jobs = jobs.iter().filter(|(_, count)| *count >= checkpoint.0);
        later_jobs.map(|&(id, _)| id).filter(|&id| self.shell.is_job_running(id)).collect()
    }

    /// Stops job `id`, and returns its unread output.
    pub(crate) async fn stop_job(&self, id: JobId) -> Result<String, ToolError> {
        let output = self.shell.stop_job(id).await;
        self.tracker.flush_changes().await?;
        output.map_err(ToolError::rejected)
    }

    /// Returns a warning if `request` cannot be confined. Tells the user once about a fallback.
    async fn check_sandbox(
        &self,
        request: CommandRequest,
    ) -> Result<Option<ApprovalWarning>, SessionError> {
        let inspect_sandbox = move |shell: &Shell| {
            let warning = (shell.get_sandbox_error().map(ApprovalWarning::NoSandbox))
                .or_else(|| shell.find_sandbox_gap(&request).map(ApprovalWarning::SandboxGap));
            (warning, shell.describe_sandbox())
        };
        let (warning, description) = self.run_with_shell(inspect_sandbox).await;
        if let Some(SandboxDescription { text, is_fallback: true }) = description
            && !self.has_described_sandbox.replace(true)
        {
            let notice = format!("Commands are confined by {text}. They have no loopback network");
            self.recorder.record_notice(NoticeLevel::Info, notice)?;
        }
        Ok(warning)
    }

    /// A criterion names only a command. The check inherits the timeout and the access of the
    /// agent's last run of it, and the user is asked for that access again.
    fn build_check_request(&self, command: &str) -> CommandRequest {
        let state = self.recorder.state();
        let mut agent_requests = state
            .executions
            .iter()
            .skip(state.prior_execution_count)
            .filter(|execution| execution.initiator == CommandInitiator::Agent)
            .map(|execution| &execution.request);
        let Some(last) =
            agent_requests.rfind(|request| request.command == command && !request.background)
        else {
            return CommandRequest::new(command);
        };
        // Access to loopback follows from the approval, and is not asked for again.
        let asks_again = self.approvals.is_interactive() && last.access > Access::Loopback;
        CommandRequest {
            timeout_seconds: last.timeout_seconds.filter(|&limit| limit > DEFAULT_TIMEOUT_SECONDS),
            access: if asks_again { last.access } else { Access::Sandbox },
            ..CommandRequest::new(command)
        }
    }

    async fn execute_command(
        &self,
        request: CommandRequest,
        initiator: CommandInitiator,
        context: RunContext,
    ) -> Result<CommandOutput, SessionError> {
        let is_check = initiator == CommandInitiator::Agent
            && self.recorder.state().work.list_check_commands().contains(&request.command);
        let tracked_as = if is_check { CommandInitiator::Check } else { initiator };
        let first_batch = self.recorder.state().batches.len();
        let git = Git::discover(&self.resources.workspace);
        let reflog_offset = git.as_ref().map_or(0, Git::measure_reflog);
        let run_journaled = async |fingerprint| {
            let run = RunId::from_index(self.recorder.state().executions.len());
            let started =
                Event::CommandStarted { request: request.clone(), initiator, fingerprint, context };
            self.recorder.record_intent(started)?;
            let output = self.spawn_command(&request, None, false, run).await;
            self.recorder.record_event(Event::CommandFinished { run, output: output.clone() })?;
            Ok(output)
        };
        let output =
            self.tracker.track_changes(&request.command, tracked_as, run_journaled).await?;
        self.warn_about_placeholder_copies(first_batch).await?;
        self.record_commits(reflog_offset, first_batch).await?;
        Ok(output)
    }

    /// Records the commits after `reflog_offset`, with the last batch from index `first_batch` on.
    async fn record_commits(
        &self,
        reflog_offset: u64,
        first_batch: usize,
    ) -> Result<(), SessionError> {
        let git = Git::discover(&self.resources.workspace);
        let Some(git) = git.filter(|git| git.measure_reflog() > reflog_offset) else {
            return Ok(());
        };
        let list_commits = move |resources: &Resources| {
            let mut commits = git.list_commits_since(reflog_offset);
            for commit in &mut commits {
                commit.subject = resources.secrets.redact(&commit.subject).into_owned();
            }
            commits
        };
        let commits = self.resources.run_blocking(list_commits).await;
        if commits.is_empty() {
            return Ok(());
        }
        let batch = self
            .recorder
            .state()
            .batches
            .iter()
            .skip(first_batch)
            .next_back()
            .map(|batch| batch.id);
        self.recorder.record_event(Event::Committed { batch, commits })
    }

    async fn spawn_command(
        &self,
        request: &CommandRequest,
        tree: Option<&Tree>,
        is_read_only: bool,
        run: RunId,
    ) -> CommandOutput {
        let mut publish_output = |text: &str| {
            self.recorder.publish_update(Update::CommandOutput { run, text: text.to_owned() });
        };
        let result = if request.background {
            self.start_job(request).await
        } else if is_read_only {
            self.shell.run_read_only(request, tree, &mut publish_output).await
        } else {
            self.shell.run_command(request, tree, &mut publish_output).await
        };
        let output = result
            .unwrap_or_else(|error| CommandOutput::from_text(CANNOT_EXECUTE, error.to_string()));
        tracing::debug!(request.command, %output.termination, "command finished");
        output
    }

    async fn start_job(&self, request: &CommandRequest) -> Result<CommandOutput, ShellError> {
        let job = self.shell.start_job(request).await?;
        self.started_jobs.borrow_mut().push((job, self.recorder.state().checkpoints.len()));
        let output = self.run_with_shell(move |shell| shell.take_job_output(job)).await?;
        Ok(CommandOutput::from_text(Termination::Exited(0), output))
    }

    /// A command that copies a secret file in the sandbox succeeds, but copies the placeholder.
    /// Checks new secret files and the files of the batches from index `first_batch` on.
    async fn warn_about_placeholder_copies(&self, first_batch: usize) -> Result<(), SessionError> {
        let masked_files = self.shell.list_masked_files();
        if masked_files.is_empty() {
            return Ok(());
        }
        let state = self.recorder.state();
        let find_copies = move |Resources { workspace, secrets, .. }: &Resources| {
            secrets.refresh();
            let mut paths = BTreeSet::from_iter(secrets.list_files());
            paths.retain(|path| !masked_files.contains(path));
            paths.extend(state.batches.iter().skip(first_batch).flat_map(Batch::paths).cloned());
            paths.retain(|path| workspace.has_content(path, PLACEHOLDER_CONTENT));
            paths
        };
        let copies = self.resources.run_blocking(find_copies).await;
        if copies.is_empty() {
            return Ok(());
        }
        let text = format!(
            "The sandbox hides secret files, so {} holds a stand-in and none of the secrets. Keep \
             the original until it is copied outside the sandbox",
            join_truncated(copies, 10)
        );
        let notice = Event::notice(NoticeLevel::Warning, &text);
        self.recorder.record_events(vec![notice, Event::system_message(text)])
    }

    async fn run_with_shell<T: Send + 'static>(
        &self,
        task: impl FnOnce(&Shell) -> T + Send + 'static,
    ) -> T {
        let shell = self.shell.clone();
        self.resources.run_blocking(move |_| task(&shell)).await
    }
}
