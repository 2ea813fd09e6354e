//! Owns the TUI's engine. Opening an engine reads a journal and dropping one joins its thread, so
//! both run in background tasks.

use super::background_task::{self, BackgroundTask};
use crate::engine::{Engine, EngineCommand, OpenError, OpenedConversation, SessionOptions, Update};
use crate::storage::ConversationSelector;

/// The current engine and its replacement. Only dropping the host blocks: it waits until every
/// engine has stored its conversation.
pub(crate) struct EngineHost {
    /// `None` during a restart.
    engine: Option<Engine>,
    /// Commands that were sent during a restart, for delivery to the next engine.
    queued_commands: Vec<EngineCommand>,
    open_task: Option<BackgroundTask<Result<(Engine, OpenedConversation), OpenError>>>,
    close_task: Option<BackgroundTask<()>>,
}

impl EngineHost {
    pub(crate) fn new(engine: Engine) -> Self {
        Self {
            engine: Some(engine),
            queued_commands: Vec::new(),
            open_task: None,
            close_task: None,
        }
    }

    pub(crate) fn has_engine(&self) -> bool {
        self.engine.is_some()
    }

    pub(crate) fn is_opening(&self) -> bool {
        self.open_task.is_some()
    }

    pub(crate) fn send_command(&mut self, command: EngineCommand) {
        match &self.engine {
            Some(engine) => engine.send_command(command),
            None => self.queued_commands.push(command),
        }
    }

    /// Returns `None` if the engine terminated. Never resolves during a restart.
    pub(crate) async fn receive_update(&mut self) -> Option<Update> {
        match &mut self.engine {
            Some(engine) => engine.receive_update().await,
            None => std::future::pending().await,
        }
    }

    pub(crate) fn try_receive_update(&mut self) -> Option<Update> {
        self.engine.as_mut()?.try_receive_update()
    }

    /// Starts opening the conversation that `selector` names, or a new one for `None`. The current
    /// engine runs until [`Self::poll_open_task`] replaces it.
    pub(crate) fn open_conversation(
        &mut self,
        options: SessionOptions,
        selector: Option<ConversationSelector>,
    ) {
        let superseded_task = self.open_task.take();
        let close_task = self.close_task.take();
        self.open_task = Some(BackgroundTask::start(move || {
            // Either task may still hold the lock on the selected conversation.
            drop(superseded_task.and_then(BackgroundTask::join));
            close_task.and_then(BackgroundTask::join);
            Engine::open(options, selector.as_ref())
        }));
    }

    /// Starts closing the current engine, which releases the lock on its conversation.
    pub(crate) fn close_engine(&mut self) {
        let Some(engine) = self.engine.take() else { return };
        let previous_task = self.close_task.take();
        self.close_task = Some(BackgroundTask::start(move || {
            drop(engine);
            previous_task.and_then(BackgroundTask::join);
        }));
    }

    /// If the open task has finished, switches to its engine and returns its conversation.
    pub(crate) fn poll_open_task(&mut self) -> Option<Result<OpenedConversation, OpenError>> {
        let result = background_task::take_result(&mut self.open_task)?;
        Some(result.map(|(engine, conversation)| {
            self.replace_engine(engine);
            conversation
        }))
    }

    fn replace_engine(&mut self, engine: Engine) {
        self.close_engine();
        self.queued_commands.drain(..).for_each(|command| engine.send_command(command));
        self.engine = Some(engine);
    }
}

impl Drop for EngineHost {
    fn drop(&mut self) {
        if let Some(Ok((engine, _))) = self.open_task.take().and_then(BackgroundTask::join) {
            self.replace_engine(engine);
        }
        self.close_task.take().and_then(BackgroundTask::join);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tempfile::TempDir;

    use super::*;
    use crate::config::{AppDirectories, Mode, UserConfig};
    use crate::engine::PermissionPolicy;
    use crate::workspace::Workspace;

    fn create_options(directory: &TempDir) -> SessionOptions {
        let root = directory.path().join("workspace");
        std::fs::create_dir(&root).unwrap();
        SessionOptions {
            workspace: Workspace::open(&root).unwrap(),
            directories: AppDirectories {
                data: directory.path().join("data"),
                config: directory.path().join("config"),
            },
            config: UserConfig::default(),
            endpoint: None,
            policy: PermissionPolicy::interactive(Mode::Review),
        }
    }

    /// Opens a new conversation, and stores it by saving `draft`.
    fn create_host(options: &SessionOptions, draft: &str) -> (EngineHost, ConversationSelector) {
        let (engine, conversation) = Engine::open(options.clone(), None).unwrap();
        let mut host = EngineHost::new(engine);
        host.send_command(EngineCommand::SaveDraft(draft.to_owned()));
        (host, ConversationSelector::Id(conversation.id))
    }

    fn wait_until_opened(host: &mut EngineHost) -> OpenedConversation {
        loop {
            match host.poll_open_task() {
                Some(result) => return result.unwrap(),
                None => std::thread::sleep(Duration::from_millis(1)),
            }
        }
    }

    #[test]
    fn conversation_reopens_while_its_previous_engine_closes() {
        let directory = tempfile::tempdir().unwrap();
        let options = create_options(&directory);
        let (mut host, selector) = create_host(&options, "first");
        host.open_conversation(options.clone(), None);
        assert_eq!(wait_until_opened(&mut host).draft, "");
        host.open_conversation(options, Some(selector));
        assert_eq!(wait_until_opened(&mut host).draft, "first");
    }

    #[test]
    fn command_sent_during_restart_is_delivered_before_exit() {
        let directory = tempfile::tempdir().unwrap();
        let options = create_options(&directory);
        let (mut host, selector) = create_host(&options, "first");
        host.close_engine();
        host.open_conversation(options.clone(), Some(selector.clone()));
        host.send_command(EngineCommand::SaveDraft("second".to_owned()));
        drop(host);
        assert_eq!(Engine::open(options, Some(&selector)).unwrap().1.draft, "second");
    }
}
