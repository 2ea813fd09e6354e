//! The chat: the bottom layer of the stack, with the transcript, the panel and the composer.

mod batch_diffs;
mod cards;
mod commands;
mod entry_actions;
mod frame;
mod hints;
mod history;
mod panel;
mod status;
mod transcript;
mod transcript_view;
mod usage;

use std::sync::mpsc::Receiver;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::action::{Action, KeyHint, KeyScope};
use super::background_task::{self, BackgroundTask};
use super::composer::{Composer, Draft};
use super::context::{Layer, UiContext};
use super::effect::Effect;
use super::screens::{self, ChecksScreen, RewindScreen};
use super::text_input::TextInput;
use crate::conversation::{DecisionResponse, Event};
use crate::engine::{EngineCommand, Update};
use crate::workspace::{RelPath, text, walk};
use frame::ChatFrame;
use history::InputHistory;
use transcript_view::TranscriptView;

/// The layer that shows the conversation and accepts messages.
pub struct Chat {
    pub composer: Composer,
    transcript: TranscriptView,
    frame: ChatFrame,
    history: InputHistory,
    /// The last submitted draft, until the engine accepts it. A rejection restores it.
    unacknowledged_draft: Option<Draft>,
    file_list_task: Option<BackgroundTask<Vec<RelPath>>>,
    /// Receives the composer's text from the external editor.
    editor_result: Option<Receiver<Vec<u8>>>,
    /// Whether the previous input was an Esc with no other effect. A second one opens the rewind list.
    is_rewind_pending: bool,
}

impl Default for Chat {
    fn default() -> Self {
        Self {
            composer: Composer::new(""),
            transcript: TranscriptView::default(),
            frame: ChatFrame::default(),
            history: InputHistory::default(),
            unacknowledged_draft: None,
            file_list_task: None,
            editor_result: None,
            is_rewind_pending: false,
        }
    }
}

impl Chat {
    /// Tracks whether the engine accepted or rejected the last submitted draft.
    pub fn handle_update(&mut self, update: &Update) {
        match update {
            Update::Rejected(_) if self.composer.input.is_empty() => {
                if let Some(draft) = self.unacknowledged_draft.take() {
                    self.composer.restore_draft(&draft);
                }
            }
            Update::Rewound { message, .. } => {
                self.transcript = TranscriptView::default();
                if let Some(message) = message
                    && self.composer.input.is_empty()
                {
                    self.composer.set_text(message);
                }
            }
            Update::Event(Event::ReplyDelta { .. }) => {}
            Update::Event(_) => self.unacknowledged_draft = None,
            _ => {}
        }
    }

    /// Draws the rows that the composer had in the last frame, unless the layout has changed.
    pub(crate) fn redraw_composer(&mut self) -> Option<(Buffer, Position)> {
        let is_editing = !self.transcript.has_focus() && !self.composer.completion.is_open();
        is_editing.then(|| self.frame.redraw_composer(&mut self.composer))?
    }

    fn submit_composer(&mut self, cx: &mut UiContext) {
        let Composer { completion, input, .. } = &mut self.composer;
        if completion.is_open() && !completion.accept_selection(input) {
            return;
        }
        let draft = self.composer.build_draft();
        if draft.text.trim().is_empty() {
            return self.activate_default_button(cx);
        }
        let engine_command = match commands::execute_draft(&draft, cx) {
            Ok(engine_command) => engine_command,
            Err(error) => return cx.show_error(error),
        };
        self.composer.take_text();
        let is_message = matches!(engine_command, Some(EngineCommand::SendMessage { .. }));
        if !is_message {
            self.history.push_command(&draft, &cx.state);
        }
        if let Some(command) = engine_command {
            cx.send_command(command);
            let is_bare_command = draft.text.starts_with('/') && !draft.text.trim().contains(' ');
            self.unacknowledged_draft = (!is_bare_command).then_some(draft);
            self.transcript.scroll_to_end();
        }
    }

    fn activate_default_button(&mut self, cx: &mut UiContext) {
        self.transcript.scroll_to_end();
        if cx.state.pending_decision().is_some() {
            screens::open_decision(cx);
        } else if status::has_resume_button(cx) {
            cx.send_command(EngineCommand::Resume);
        }
    }

    /// Approves or rejects the pending decision from the chat, and returns whether the shortcut
    /// applies. Approving a request that is not fully visible opens its screen instead.
    fn handle_decision_shortcut(&mut self, is_approval: bool, cx: &mut UiContext) -> bool {
        let Some(decision) = cx.state.pending_decision() else { return false };
        if !hints::has_decision_shortcut(&decision.request) {
            return false;
        }
        if cx.is_decision_new() {
            return true;
        }
        let id = decision.id;
        if !is_approval {
            cx.send_command(EngineCommand::Respond(id, DecisionResponse::Reject(String::new())));
        } else if self.transcript.is_pending_decision_visible(cx) {
            cx.send_command(EngineCommand::Respond(id, DecisionResponse::Approve));
        } else {
            screens::open_decision(cx);
        }
        true
    }

    /// Moves the queued messages back into an empty composer, or else navigates the history.
    fn recall_history(&mut self, is_upward: bool, cx: &mut UiContext) {
        if is_upward && self.composer.input.is_empty() && !cx.state.message_queue.is_empty() {
            self.composer.set_text(&cx.state.message_queue.join("\n\n"));
            return cx.send_command(EngineCommand::ClearQueue);
        }
        self.composer.move_cursor_or_recall_history(is_upward, self.history.list_drafts(&cx.state));
    }

    fn handle_composer_action(&mut self, action: Action, cx: &mut UiContext) -> bool {
        let was_rewind_pending = std::mem::take(&mut self.is_rewind_pending);
        let Composer { completion, input, .. } = &mut self.composer;
        match action {
            Action::Send => self.submit_composer(cx),
            Action::NewLine => self.composer.edit_input(|input| input.insert_text("\n")),
            Action::Undo => self.composer.edit_input(TextInput::undo_edit),
            Action::Redo => self.composer.edit_input(TextInput::redo_edit),
            Action::Up | Action::Down if completion.is_open() => {
                completion.move_selection(action == Action::Up);
            }
            Action::Up | Action::Down => self.recall_history(action == Action::Up, cx),
            Action::FocusCards if completion.is_open() => _ = completion.accept_selection(input),
            Action::FocusCards => self.transcript.focus_last_visible_entry(cx),
            Action::Complete => self.handle_key(KeyCode::Char('/').into(), cx),
            Action::Mention => self.handle_key(KeyCode::Char('@').into(), cx),
            Action::Edit => {
                let content = self.composer.text().into_bytes();
                self.editor_result = Some(cx.edit_content("message.md", content));
            }
            Action::Back if completion.is_open() => completion.close(),
            Action::Cancel if !input.is_empty() => drop(self.composer.take_text()),
            Action::Back | Action::Cancel if cx.state.is_running => {
                cx.send_command(EngineCommand::Interrupt);
                if cx.state.pending_decision().is_some() {
                    cx.show_info("Stopped. The decision still waits");
                }
            }
            Action::Back if was_rewind_pending && input.is_empty() => {
                cx.open_layer(RewindScreen::new(&cx.state))
            }
            Action::Back if input.is_empty() && !cx.state.checkpoints.is_empty() => {
                self.transcript.scroll_to_end();
                self.is_rewind_pending = true;
                let key_name = cx.keymap.get_key_name(KeyScope::Global, Action::Back);
                cx.show_info(format!("{key_name} again rewinds"));
            }
            Action::Back | Action::Cancel => self.transcript.scroll_to_end(),
            Action::Quit if input.is_empty() => cx.effects.push(Effect::Quit),
            _ => return false,
        }
        true
    }

    fn update_completion(&mut self, cx: &UiContext) {
        let Composer { completion, input, .. } = &mut self.composer;
        if completion.update_query(input, &cx.custom_commands) && self.file_list_task.is_none() {
            let workspace = cx.workspace.clone();
            let list_files = move || walk::list_files(&workspace, &RelPath::default());
            self.file_list_task = Some(BackgroundTask::start(list_files));
        }
    }
}

impl Layer for Chat {
    fn key_scopes(&self) -> &'static [KeyScope] {
        if self.transcript.has_focus() {
            &[KeyScope::PendingDecision, KeyScope::Cards, KeyScope::Pager]
        } else {
            &[KeyScope::PendingDecision, KeyScope::Composer]
        }
    }

    fn handle_action(&mut self, action: Action, cx: &mut UiContext) -> bool {
        let has_card_focus = self.transcript.has_focus();
        let is_consumed = if has_card_focus {
            self.transcript.handle_focus_action(action, cx)
        } else {
            self.handle_composer_action(action, cx)
        };
        match action {
            _ if is_consumed => {}
            Action::Approve | Action::Reject => {
                return self.handle_decision_shortcut(action == Action::Approve, cx);
            }
            Action::Find if has_card_focus || self.composer.input.is_empty() => {
                cx.open_search_prompt("");
            }
            Action::TogglePanel => self.frame.toggle_panel(),
            _ => return self.transcript.handle_scroll_action(action, cx),
        }
        true
    }

    /// A character key moves the focus from the transcript to the composer.
    fn handle_key(&mut self, key: KeyEvent, cx: &mut UiContext) {
        self.is_rewind_pending = false;
        if !self.transcript.has_focus() || matches!(key.code, KeyCode::Char(_)) {
            self.transcript.clear_focus();
            self.composer.handle_key(key);
            self.update_completion(cx);
        }
    }

    fn handle_paste(&mut self, text: &str, _: &mut UiContext) {
        self.transcript.clear_focus();
        self.composer.completion.close();
        self.composer.insert_paste_or_drop(text);
    }

    fn handle_click(&mut self, position: Position, cx: &mut UiContext) {
        if self.frame.button_area().contains(position) {
            self.activate_default_button(cx);
        } else if !self.frame.panel_area().contains(position) {
            self.transcript.handle_click(position, cx);
        } else if let Some(report) = &cx.state.work.report {
            cx.open_layer(ChecksScreen::new(report.clone(), true));
        }
    }

    fn is_busy(&self) -> bool {
        self.transcript.is_loading()
    }

    fn poll_tasks(&mut self, _: &mut UiContext) {
        self.transcript.poll_tasks();
        if let Some(files) = background_task::take_result(&mut self.file_list_task) {
            self.composer.completion.set_files(files);
        }
        if let Some(Ok(content)) = self.editor_result.as_ref().map(Receiver::try_recv) {
            let text = text::decode(&content).text.trim_end().to_owned();
            let draft = Draft { text, ..self.composer.build_draft() };
            self.composer.restore_draft(&draft);
        }
    }

    fn draw(&mut self, area: Rect, frame: &mut Buffer, cx: &UiContext) -> Option<Position> {
        self.frame.draw(&mut self.composer, &mut self.transcript, area, frame, cx)
    }

    fn list_hints(&self, cx: &UiContext) -> Vec<KeyHint> {
        match self.transcript.get_focused_entry(cx) {
            Some(entry) => hints::list_entry_hints(entry, cx),
            None => hints::list_composer_hints(&self.composer, &self.transcript, &self.frame, cx),
        }
    }

    fn search_text(&mut self, query: &str, cx: &UiContext) -> bool {
        self.transcript.search_text(query, cx)
    }

    fn text_area(&self) -> Option<Rect> {
        Some(self.transcript.area())
    }
}
