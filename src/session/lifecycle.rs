//! Assembles a session, and starts and stops its turns. An interrupt and a crash end a turn
//! through the same code.

use std::rc::Rc;
use std::sync::Arc;

use tokio::sync::mpsc::UnboundedSender;

use super::{
    Approvals, BatchWriter, ChangeTracker, CommandRunner, InterruptSignal, McpRunner, ModelSlot,
    Recorder, Resources, SessionError, SessionOptions, SyntaxChecker, Update, Verifier, WriteLock,
};
use crate::change::BlobStore;
use crate::config::{AppDirectories, UserConfig};
use crate::conversation::{ConversationState, Event, NoticeLevel, StopReason};
use crate::logging;
use crate::storage::ConversationLog;
use crate::workspace::{Hash, RelPath, Workspace};

pub(crate) struct Session {
    pub config: UserConfig,
    pub directories: AppDirectories,
    pub resources: Resources,
    pub model: ModelSlot,
    pub recorder: Rc<Recorder>,
    pub write_lock: Rc<WriteLock>,
    pub approvals: Rc<Approvals>,
    pub tracker: Rc<ChangeTracker>,
    pub commands: Rc<CommandRunner>,
    pub mcp: McpRunner,
    pub writer: BatchWriter,
    pub syntax_checker: SyntaxChecker,
    pub verifier: Verifier,
}

impl Session {
    /// Does no I/O.
    pub(crate) fn new(
        options: SessionOptions,
        log: ConversationLog,
        updates: UnboundedSender<Update>,
        interrupt: InterruptSignal,
    ) -> Self {
        let secrets = Arc::new(options.directories.open_secrets(&options.workspace));
        logging::register_redactor({
            let secrets = secrets.clone();
            move |text| secrets.redact(text).into_owned()
        });
        let shell = Arc::new(options.create_shell(secrets.clone(), log.directory().join("logs")));
        let mcp_environment = options.create_mcp_environment();
        let SessionOptions { workspace, directories, config, endpoint, policy } = options;
        let data_directory = directories.get_workspace_data_directory(&workspace);
        let store = BlobStore::new(data_directory.clone());
        let resources = Resources { workspace, store, secrets };

        let recorder = Rc::new(Recorder::new(log, updates));
        let write_lock = Rc::new(WriteLock::new(recorder.clone(), resources.clone(), interrupt));
        let approvals =
            Rc::new(Approvals::new(recorder.clone(), policy, config.allow.clone(), data_directory));
        let tracker = Rc::new(ChangeTracker::new(
            recorder.clone(),
            resources.clone(),
            write_lock.clone(),
            shell.clone(),
        ));
        let commands = Rc::new(CommandRunner::new(
            recorder.clone(),
            resources.clone(),
            approvals.clone(),
            tracker.clone(),
            shell.clone(),
        ));
        Self {
            model: ModelSlot::new(endpoint),
            mcp: McpRunner::new(
                recorder.clone(),
                resources.clone(),
                approvals.clone(),
                tracker.clone(),
                config.mcp.clone(),
                mcp_environment,
            ),
            writer: BatchWriter::new(
                recorder.clone(),
                resources.clone(),
                tracker.clone(),
                write_lock.clone(),
            ),
            syntax_checker: SyntaxChecker::new(resources.clone(), shell),
            verifier: Verifier::new(
                recorder.clone(),
                resources.clone(),
                approvals.clone(),
                tracker.clone(),
                commands.clone(),
            ),
            config,
            directories,
            resources,
            recorder,
            write_lock,
            approvals,
            tracker,
            commands,
        }
    }

    /// See [`Recorder::state`].
    pub(crate) fn state(&self) -> Arc<ConversationState> {
        self.recorder.state()
    }

    /// Flushes the journal periodically and prepares the first command. It never returns.
    pub(crate) async fn run_background_tasks(&self) {
        tokio::join!(self.recorder.run_checkpoint_loop(), self.commands.prepare_first_command());
    }

    /// Reconciles the journal with the workspace, however the previous process ended.
    pub(crate) async fn recover_from_crash(&self) -> Result<(), SessionError> {
        self.write_lock.recover_pending_write().await?;
        if self.state().is_running { self.stop_turn(StopReason::Interrupted).await } else { Ok(()) }
    }

    /// Starts a turn, and tells the agent which files have changed since it read them.
    pub(crate) async fn start_turn(&self) -> Result<(), SessionError> {
        self.write_lock.recover_pending_write().await?;
        let mut events = vec![Event::Started];
        events.extend(self.approvals.list_flag_events(&self.state().work));
        if !self.state().context.file_read_states.is_empty() {
            let state = self.state();
            let stale_paths = self
                .resources
                .run_blocking(move |resources| list_stale_reads(&resources.workspace, &state))
                .await;
            if !stale_paths.is_empty() {
                events.push(Event::FilesChanged(stale_paths));
            }
        }
        self.recorder.record_events(events)?;
        self.resources.prefetch_secrets();
        self.tracker.flush_changes().await
    }

    /// Ends a turn with a status that holds for the current files.
    pub(crate) async fn stop_turn(&self, mut reason: StopReason) -> Result<(), SessionError> {
        if self.state().is_reviewing() {
            self.end_review(std::mem::replace(&mut reason, StopReason::AuxiliaryFinished))?;
        }
        let finalize = async {
            self.write_lock.wait_for_commit().await;
            self.tracker.stop_tracking().await?;
            // A task that finishes has just evaluated its report, to decide on a reminder.
            let is_report_current = reason == StopReason::Finished && self.state().round.is_none();
            if is_report_current { Ok(()) } else { self.verifier.reevaluate_report().await }
        };
        let reason = finalize.await.map_or_else(StopReason::from, |()| reason);
        tracing::debug!(?reason, "turn stopped");
        self.recorder.record_event(Event::Stopped(reason))
    }

    /// Makes a verified work current again if the request after it only committed its files.
    /// Returns whether it did.
    pub(crate) async fn restore_committed_work(&self) -> Result<bool, SessionError> {
        if !self.state().has_only_committed_previous_work() {
            return Ok(false);
        }
        self.recorder.record_event(Event::WorkRestored)?;
        self.verifier.reevaluate_report().await.map(|()| true)
    }

    /// Restores the work that a review suspended. `reason` does not become that work's.
    fn end_review(&self, reason: StopReason) -> Result<(), SessionError> {
        let notice = match reason {
            StopReason::Error(text) => Some(Event::notice(NoticeLevel::Error, text)),
            StopReason::NoProgress(text) => Some(Event::notice(NoticeLevel::Warning, text)),
            StopReason::AwaitingInput => Some(Event::notice(
                NoticeLevel::Warning,
                "The review needs an approval. Run it again with --yes, or in the TUI",
            )),
            _ => None,
        };
        self.recorder.record_events(notice.into_iter().chain([Event::WorkRestored]).collect())
    }
}

/// The files whose content differs from what the agent last read or wrote.
fn list_stale_reads(workspace: &Workspace, state: &ConversationState) -> Vec<RelPath> {
    let hash_file =
        |path| workspace.read_buffer_or_file(path).ok().flatten().map(Hash::from_content);
    let stale = state
        .context
        .file_read_states
        .iter()
        .filter(|(path, read)| hash_file(path) != Some(read.hash));
    stale.map(|(path, _)| path.clone()).collect()
}
