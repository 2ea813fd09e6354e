//! Connects the app to the terminal and the engine. The loop draws only after a change, and sets no
//! timer while no deadline is pending.

use std::io;
use std::time::{Duration, Instant};

use crossterm::event::Event;
use futures::future::OptionFuture;

use super::app::App;
use super::effect::Effect;
use super::engine_host::EngineHost;
use super::exit::{ExitReason, TuiError};
use super::input::InputReader;
use super::signals::{self, SignalListener, SignalRequest};
use super::terminal::{self, Terminal};
use super::theme::Palette;
use super::{background_task, editor, styles};
use crate::engine::{Engine, EngineCommand, OpenError, SessionOptions, Update};
use crate::storage::ConversationSelector;

/// How long updates accumulate after a stream delta, so that a fast model wakes the loop once per
/// frame instead of once per token.
const STREAM_FRAME_INTERVAL: Duration = Duration::from_millis(40);
/// Prevents a flood of updates from starving input.
const MAX_UPDATES_PER_FRAME: usize = 10_000;
/// The minimum interval between frames during a burst of input or of other updates.
const MIN_FRAME_INTERVAL: Duration = Duration::from_millis(4);
/// The maximum age of unsaved composer text, which is lost if the process is killed.
const DRAFT_SAVE_DELAY: Duration = Duration::from_millis(250);

pub(crate) struct EventLoop {
    // Declared first, so that the terminal is restored before dropping `engine` blocks.
    terminal: Terminal,
    /// `None` while the external editor reads the terminal.
    input: Option<InputReader>,
    signals: SignalListener,
    engine: EngineHost,
    options: SessionOptions,
    app: App,
    /// Whether the terminal has reported that it has the focus.
    has_focus: bool,
    last_frame_at: Instant,
    last_input_at: Option<Instant>,
    frame_deadline: Option<Instant>,
    update_deadline: Option<Instant>,
    draft_deadline: Option<Instant>,
    saved_draft: String,
}

impl EventLoop {
    pub(crate) fn new(options: SessionOptions, engine: Engine, app: App) -> io::Result<Self> {
        let now = Instant::now();
        Ok(Self {
            signals: SignalListener::register_handlers()?,
            terminal: Terminal::new(Palette::from_theme(options.config.theme))?,
            input: Some(InputReader::new()),
            saved_draft: app.chat.composer.text(),
            has_focus: false,
            last_frame_at: now,
            last_input_at: None,
            frame_deadline: Some(now),
            update_deadline: None,
            draft_deadline: None,
            engine: EngineHost::new(engine),
            options,
            app,
        })
    }

    pub(crate) async fn run(mut self) -> Result<ExitReason, TuiError> {
        let result = self.run_until_exit().await;
        self.save_draft();
        drop(self.terminal);
        self.app.cx.join_tasks();
        result
    }

    async fn run_until_exit(&mut self) -> Result<ExitReason, TuiError> {
        loop {
            let now = Instant::now();
            self.app.cx.now = now;
            if self.update_deadline.take_if(|deadline| *deadline <= now).is_some() {
                self.drain_updates(None);
            }
            self.app.sync_layers();
            self.poll_open_task()?;
            for effect in std::mem::take(&mut self.app.cx.effects) {
                if let Some(exit_reason) = self.execute_effect(effect).await? {
                    return Ok(exit_reason);
                }
            }
            self.handle_deadlines()?;
            if self.app.cx.effects.is_empty() {
                self.wait_for_event().await?;
            }
        }
    }

    async fn wait_for_event(&mut self) -> Result<(), TuiError> {
        let deadline = [self.frame_deadline, self.update_deadline, self.draft_deadline]
            .into_iter()
            .flatten()
            .min();
        let timer =
            OptionFuture::from(deadline.map(|deadline| tokio::time::sleep_until(deadline.into())));
        let input = OptionFuture::from(self.input.as_mut().map(InputReader::read_event));
        tokio::select! {
            biased;
            request = self.signals.receive_request() => self.app.cx.effects.push(match request {
                SignalRequest::Quit | SignalRequest::Interrupt => Effect::Quit,
                SignalRequest::Suspend => Effect::Suspend,
            }),
            Some(event) = input => match event? {
                Some(event) => self.handle_input(event)?,
                None => self.app.cx.effects.push(Effect::Quit),
            },
            Some(()) = timer => {}
            () = background_task::wait_for_any_task() => self.schedule_frame(Instant::now()),
            update = self.engine.receive_update(), if self.update_deadline.is_none() => match update {
                Some(update) => self.drain_updates(Some(update)),
                None => {
                    let panic_message = terminal::take_background_panic().unwrap_or_default();
                    return Err(TuiError::EngineTerminated(panic_message));
                }
            },
        }
        Ok(())
    }

    fn handle_input(&mut self, event: Event) -> io::Result<()> {
        let now = Instant::now();
        self.app.cx.now = now;
        match event {
            Event::Resize(width, height) => self.terminal.resize(width, height),
            Event::FocusGained => {
                self.has_focus = true;
                self.app.cx.refresh_branch();
            }
            Event::FocusLost => self.has_focus = false,
            event => {
                self.app.handle_input(event);
                self.draft_deadline.get_or_insert(now + DRAFT_SAVE_DELAY);
            }
        }
        let previous_input_at = self.last_input_at.replace(now);
        let is_burst = previous_input_at.is_some_and(|time| now < time + MIN_FRAME_INTERVAL);
        if is_burst {
            self.schedule_frame(self.last_frame_at + MIN_FRAME_INTERVAL);
        } else if let Some((rows, cursor)) = self.app.draw_typed_text()
            && self.terminal.draw_rows(&rows, cursor)?
        {
            // Typing can also change the hints. While a reply streams, its next frame shows them.
            self.schedule_frame(now + STREAM_FRAME_INTERVAL);
        } else {
            self.schedule_frame(now);
        }
        Ok(())
    }

    fn drain_updates(&mut self, first_update: Option<Update>) {
        let now = Instant::now();
        self.app.cx.now = now;
        let queued_updates =
            std::iter::from_fn(|| self.engine.try_receive_update()).take(MAX_UPDATES_PER_FRAME);
        let mut interval = None;
        for update in first_update.into_iter().chain(queued_updates) {
            interval = Some(if update.is_stream_delta() {
                STREAM_FRAME_INTERVAL
            } else {
                MIN_FRAME_INTERVAL
            });
            if update.may_follow_branch_change() {
                self.app.cx.refresh_branch();
            }
            self.app.handle_update(update);
        }
        if let Some(interval) = interval {
            self.frame_deadline = Some(now);
            self.update_deadline = Some(now + interval);
        }
    }

    fn schedule_frame(&mut self, deadline: Instant) {
        self.frame_deadline =
            Some(self.frame_deadline.map_or(deadline, |current| current.min(deadline)));
    }

    fn handle_deadlines(&mut self) -> io::Result<()> {
        let now = Instant::now();
        if self.frame_deadline.take_if(|deadline| *deadline <= now).is_some() {
            self.terminal.set_title(self.app.format_title());
            self.terminal.draw(|frame| self.app.draw(frame))?;
            self.last_frame_at = Instant::now();
            self.frame_deadline =
                self.app.is_animated().then_some(self.last_frame_at + styles::SPINNER_INTERVAL);
        }
        if self.draft_deadline.take_if(|deadline| *deadline <= now).is_some() {
            self.save_draft();
        }
        Ok(())
    }

    fn save_draft(&mut self) {
        let draft = self.app.chat.composer.text();
        if draft != self.saved_draft {
            self.engine.send_command(EngineCommand::SaveDraft(draft.clone()));
            self.saved_draft = draft;
        }
    }

    async fn execute_effect(&mut self, effect: Effect) -> Result<Option<ExitReason>, TuiError> {
        let cx = &mut self.app.cx;
        match effect {
            Effect::Send(command) => {
                self.engine.send_command(command);
                return Ok(None);
            }
            Effect::Copy(text) => self.terminal.copy_to_clipboard(&text),
            Effect::Notify(_) if self.has_focus || !cx.config.notify => {}
            Effect::Notify(message) => self.terminal.send_notification(&message),
            Effect::Repaint => self.terminal.enter_alternate_screen()?,
            Effect::SwitchConversation(id) => {
                let options = self.build_current_options();
                self.engine.open_conversation(options, id.map(ConversationSelector::Id));
            }
            Effect::RestartEngine => self.restart_engine(),
            Effect::Suspend if !signals::can_suspend() => {
                cx.show_info("There is no shell to return to")
            }
            Effect::Suspend => {
                self.save_draft();
                self.terminal.leave_alternate_screen();
                signals::suspend_process_group()?;
                self.terminal.enter_alternate_screen()?;
            }
            Effect::Edit { file, line } => self.run_editor(editor::edit_file(&file, line)).await?,
            Effect::EditContent { file_name, content, result_sender } => {
                let editing = async {
                    let edited_content = editor::edit_content(&file_name, content).await?;
                    // Sending fails only if the requesting layer was closed.
                    let _ = result_sender.send(edited_content);
                    Ok(())
                };
                self.run_editor(editing).await?;
            }
            Effect::StartDemo => return Ok(Some(ExitReason::Demo)),
            Effect::Quit => {
                let is_empty = cx.state.transcript.entries().is_empty();
                let conversation_id = if is_empty { None } else { cx.conversation_id.clone() };
                return Ok(Some(ExitReason::Quit(conversation_id)));
            }
        }
        self.schedule_frame(Instant::now());
        Ok(None)
    }

    /// Releases the terminal until `editing` completes. The agent keeps running, and its updates
    /// accumulate in their channel.
    async fn run_editor(
        &mut self,
        editing: impl Future<Output = io::Result<()>>,
    ) -> io::Result<()> {
        self.save_draft();
        self.input = None;
        self.terminal.leave_alternate_screen();
        let mut editing = std::pin::pin!(editing);
        let result = loop {
            tokio::select! {
                biased;
                request = self.signals.receive_request() => match request {
                    SignalRequest::Quit => {
                        self.app.cx.effects.push(Effect::Quit);
                        return Ok(());
                    }
                    SignalRequest::Suspend => signals::suspend_process_group()?,
                    SignalRequest::Interrupt => {}
                },
                result = &mut editing => break result,
            }
        };
        self.terminal.enter_alternate_screen()?;
        self.input = Some(InputReader::new());
        result.unwrap_or_else(|error| self.app.cx.show_error(error));
        self.app.sync_layers();
        self.draft_deadline = Some(Instant::now());
        Ok(())
    }

    /// Returns the startup options with the current endpoint, config and mode.
    fn build_current_options(&self) -> SessionOptions {
        let cx = &self.app.cx;
        let mut options = self.options.clone();
        options.endpoint = cx.endpoint.clone();
        options.config = cx.config.clone();
        options.policy.mode = cx.mode;
        options
    }

    fn restart_engine(&mut self) {
        self.save_draft();
        let cx = &self.app.cx;
        let is_stored = !cx.state.transcript.entries().is_empty() || !self.saved_draft.is_empty();
        let conversation_id = if is_stored { cx.conversation_id.clone() } else { None };
        let options = self.build_current_options();
        self.engine.close_engine();
        self.engine.open_conversation(options, conversation_id.map(ConversationSelector::Id));
    }

    /// Shows the conversation of a newly opened engine. A failed restart is fatal, because it
    /// leaves no engine.
    fn poll_open_task(&mut self) -> Result<(), OpenError> {
        if !self.engine.is_opening() {
            return Ok(());
        }
        // The draft belongs to the conversation that is about to be replaced.
        self.save_draft();
        let is_restart = !self.engine.has_engine();
        match self.engine.poll_open_task() {
            None => return Ok(()),
            Some(Ok(mut conversation)) => {
                if is_restart {
                    // The user may have typed since the stored draft was read.
                    conversation.draft.clone_from(&self.saved_draft);
                }
                self.saved_draft.clone_from(&conversation.draft);
                self.app.show_conversation(conversation);
            }
            Some(Err(error)) if is_restart => return Err(error),
            Some(Err(error)) => self.app.cx.show_error(error),
        }
        self.schedule_frame(Instant::now());
        Ok(())
    }
}
