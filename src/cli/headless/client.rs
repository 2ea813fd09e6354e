//! Drives an engine and forwards its events to the printer of the output format.

use std::io;

use anyhow::{Context, Result, bail};
use futures::future::select_all;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::json;
use super::text::{self, TextPrinter};
use crate::cli::console::print_progress;
use crate::cli::exit_status::ExitStatus;
use crate::conversation::{ConversationState, Event, WriteIntent};
use crate::engine::{Engine, EngineCommand, OpenedConversation, SessionOptions, Update};
use crate::id::{BatchId, ConversationId};
use crate::storage::ConversationSelector;
use crate::work::WorkStatus;

const ENGINE_EXITED_MESSAGE: &str = "the engine exited unexpectedly. Resume the conversation";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum OutputFormat {
    /// Replies, the last report and the status on stdout; progress on stderr.
    Text,
    /// Like `Text`, without the report and the status.
    TextWithoutSummary,
    /// One JSON object per line on stdout.
    Json,
    /// Prints nothing.
    Silent,
}

pub(crate) struct HeadlessClient {
    engine: Engine,
    id: ConversationId,
    state: ConversationState,
    format: OutputFormat,
    text_printer: TextPrinter,
    has_printed_decision: bool,
    has_printed_report: bool,
    /// Each of these signals interrupts the engine instead of terminating the process.
    signals: [Signal; 3],
}

impl HeadlessClient {
    /// Opens the conversation that `selector` identifies, or a new one if it is `None`.
    pub(crate) fn open(
        options: SessionOptions,
        selector: Option<&ConversationSelector>,
        format: OutputFormat,
    ) -> Result<Self> {
        let signals = [
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
            signal(SignalKind::hangup())?,
        ];
        let (engine, OpenedConversation { id, state, .. }) = Engine::open(options, selector)?;
        Ok(Self {
            engine,
            id,
            state,
            format,
            text_printer: TextPrinter::default(),
            has_printed_decision: false,
            has_printed_report: false,
            signals,
        })
    }

    pub(crate) fn id(&self) -> &ConversationId {
        &self.id
    }

    pub(crate) fn state(&self) -> &ConversationState {
        &self.state
    }

    /// Waits until the engine is idle, which includes recovering from a crash or an external edit.
    /// A rejected command is an error.
    pub(crate) async fn wait_until_idle(&mut self) -> Result<()> {
        match self.process_updates().await? {
            Some(reason) => bail!(reason),
            None => Ok(()),
        }
    }

    /// Runs `command` to completion. Returns the reason if the engine rejected it.
    pub(crate) async fn execute_command(
        &mut self,
        command: EngineCommand,
    ) -> Result<Option<String>> {
        self.engine.send_command(command);
        self.process_updates().await
    }

    /// Like [`Self::execute_command`], but a rejection is an error.
    pub(crate) async fn execute_or_fail(&mut self, command: EngineCommand) -> Result<()> {
        self.engine.send_command(command);
        self.wait_until_idle().await
    }

    /// Prints the final status of the work, and returns the corresponding exit status.
    pub(crate) fn print_result(self) -> Result<ExitStatus> {
        let Self { id, state, .. } = &self;
        let unprinted_decision =
            if self.has_printed_decision { None } else { state.pending_decision() };
        match self.format {
            OutputFormat::Json => {
                json::print_result(id, state, unprinted_decision, self.has_printed_report)?;
            }
            OutputFormat::Text => text::print_result(id, state, unprinted_decision)?,
            OutputFormat::TextWithoutSummary | OutputFormat::Silent => {}
        }
        Ok(match state.compute_status() {
            WorkStatus::Verified => ExitStatus::Success,
            WorkStatus::Failed => ExitStatus::Failed,
            WorkStatus::Pending | WorkStatus::Answered | WorkStatus::Undone => {
                ExitStatus::NotVerified
            }
        })
    }

    /// Prints updates until the engine is idle. Returns the reason of the last rejection, if any.
    async fn process_updates(&mut self) -> Result<Option<String>> {
        self.engine.send_command(EngineCommand::AwaitIdle);
        let mut rejection = None;
        loop {
            match self.receive_update().await? {
                Update::Idle => return Ok(rejection),
                Update::Rejected(reason) => rejection = Some(reason),
                Update::Event(event) => self.handle_event(&event)?,
                Update::Rewound { state, .. } => self.state = *state,
                Update::Retrying { reason, delay, .. } => {
                    let seconds = delay.as_secs_f64();
                    print_progress(format_args!("Trying again in {seconds:.1} s: {reason}"));
                }
                Update::ToolCallProgress { .. }
                | Update::SubAgentProgress(_)
                | Update::CommandOutput { .. }
                | Update::ContextWindow(_)
                | Update::ModeChanged(_)
                | Update::Stopping(_) => {}
            }
        }
    }

    /// Waits for the next update, and interrupts the engine for each signal received meanwhile.
    async fn receive_update(&mut self) -> Result<Update> {
        loop {
            let signals = self.signals.iter_mut().map(|signal| Box::pin(signal.recv()));
            tokio::select! {
                biased;
                update = self.engine.receive_update() => {
                    return update.context(ENGINE_EXITED_MESSAGE);
                }
                _ = select_all(signals) => self.engine.send_command(EngineCommand::Interrupt),
            }
        }
    }

    fn handle_event(&mut self, event: &Event) -> io::Result<()> {
        let batch_id = find_affected_batch(event, &self.state);
        self.state.apply_event(event);
        self.has_printed_decision |= matches!(event, Event::DecisionRequested(_));
        self.has_printed_report |= matches!(event, Event::Verified(_) | Event::Rechecked(_));
        let batch = batch_id.and_then(|id| self.state.batch(id));
        match self.format {
            OutputFormat::Silent => Ok(()),
            OutputFormat::Json => json::print_event(event, batch, &self.state),
            OutputFormat::Text | OutputFormat::TextWithoutSummary => {
                self.text_printer.print_event(event, batch, &self.state)
            }
        }
    }
}

/// Returns the batch that `event` can create or update. `state` must not include `event` yet.
fn find_affected_batch(event: &Event, state: &ConversationState) -> Option<BatchId> {
    match event {
        Event::BatchProposed { .. } | Event::TrackingEnded { .. } => {
            Some(BatchId::from_index(state.batches.len()))
        }
        Event::BatchDropped { batch, .. } => Some(*batch),
        Event::WriteCommitted => match state.pending_write.as_ref()?.intent {
            WriteIntent::Apply(id) | WriteIntent::Undo(id) | WriteIntent::Redo(id) => Some(id),
            WriteIntent::Internal(_) => None,
        },
        _ => None,
    }
}
