//! The front end's handle to the engine thread.

use std::thread::JoinHandle;

use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::task::LocalSet;

use super::EngineCommand;
use super::event_loop::run_event_loop;
use crate::conversation::ConversationState;
use crate::id::ConversationId;
use crate::session::{InterruptSignal, Session, SessionOptions, Update};
use crate::storage::{ConversationSelector, ConversationStore, StorageError};
use crate::task::create_runtime;

#[derive(Debug, thiserror::Error)]
pub(crate) enum OpenError {
    #[error(transparent)]
    Storage(#[from] StorageError),
    #[error("Surety cannot start: {0}")]
    System(#[from] std::io::Error),
}

/// A conversation as it was stored.
#[derive(Debug)]
pub(crate) struct OpenedConversation {
    pub id: ConversationId,
    /// The front end's own copy, to which it applies each [`Update::Event`].
    pub state: ConversationState,
    pub draft: String,
}

/// Dropping it interrupts the agent, and blocks until the conversation is stored.
#[derive(Debug)]
pub(crate) struct Engine {
    commands: Option<UnboundedSender<EngineCommand>>,
    updates: UnboundedReceiver<Update>,
    interrupt: InterruptSignal,
    thread: Option<JoinHandle<()>>,
}

impl Engine {
    /// Opens the selected conversation, or a new one. Nothing runs until a command is sent.
    pub(crate) fn open(
        options: SessionOptions,
        selector: Option<&ConversationSelector>,
    ) -> Result<(Self, OpenedConversation), OpenError> {
        let store = ConversationStore::new(&options.directories, &options.workspace);
        let mut log = match selector {
            Some(selector) => store.open_conversation(store.find_conversation(selector)?)?,
            None => store.create_conversation(),
        };
        let conversation = OpenedConversation {
            id: log.id().clone(),
            state: log.share_state(),
            draft: log.read_draft(),
        };
        let (command_sender, command_receiver) = mpsc::unbounded_channel();
        let (update_sender, update_receiver) = mpsc::unbounded_channel();
        if let Some(warning) = log.record_truncation_warning()? {
            // The send cannot fail, because the receiver is alive.
            let _ = update_sender.send(Update::Event(warning));
        }
        let interrupt = InterruptSignal::default();
        let runtime = create_runtime()?;
        let thread = std::thread::Builder::new().name("engine".to_owned()).spawn({
            let interrupt = interrupt.clone();
            move || {
                let tasks = LocalSet::new();
                let blob_store = tasks.block_on(&runtime, async {
                    let session = Session::new(options, log, update_sender, interrupt.clone());
                    let blob_store = session.resources.store.clone();
                    run_event_loop(session, command_receiver, interrupt).await;
                    blob_store
                });
                // Dropping the session stops its background commands, which needs the runtime.
                runtime.block_on(async { drop(tasks) });
                // A hung DNS lookup or an abandoned scan must not delay the exit.
                runtime.shutdown_background();
                store.collect_garbage_if_due(&blob_store);
            }
        })?;
        let engine = Self {
            commands: Some(command_sender),
            updates: update_receiver,
            interrupt,
            thread: Some(thread),
        };
        Ok((engine, conversation))
    }

    pub(crate) fn send_command(&self, command: EngineCommand) {
        if matches!(command, EngineCommand::Interrupt) {
            self.interrupt.raise();
        }
        // If the engine has ended, `receive_update` reports it.
        let _ = self.commands.as_ref().map(|commands| commands.send(command));
    }

    /// Returns `None` once the engine has ended. It is cancellation safe.
    pub(crate) async fn receive_update(&mut self) -> Option<Update> {
        self.updates.recv().await
    }

    /// Returns an update that has already arrived.
    pub(crate) fn try_receive_update(&mut self) -> Option<Update> {
        self.updates.try_recv().ok()
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.interrupt.raise();
        self.commands = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
