//! The TUI's state machine. It turns input and engine updates into frames and effects, without
//! terminal I/O.

use std::time::{Duration, Instant};

use crossterm::event::{Event, KeyEvent, KeyEventKind, MouseButton, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::action::{Action, KeyScope};
use super::chat::Chat;
use super::context::{INPUT_GUARD_INTERVAL, Layer, Navigation, UiContext};
use super::effect::Effect;
use super::footer::Footer;
use super::key_name::format_key_name;
use super::prompt::Prompt;
use super::screens;
use super::selection::Selection;
use super::styles;
use crate::config::Mode;
use crate::engine::{EngineCommand, OpenedConversation, Update};
use crate::id::DecisionId;

/// How long auto mode must stay selected before it approves the pending decision. The mode key
/// passes through auto on its way from review to read-only.
pub(crate) const AUTO_RELEASE_DELAY: Duration = Duration::from_millis(700);

/// A layer above the chat.
struct OpenScreen {
    layer: Box<dyn Layer>,
    opened_at: Instant,
}

/// The layer stack, the footer and the state that they share.
pub struct App {
    pub cx: UiContext,
    pub chat: Chat,
    screens: Vec<OpenScreen>,
    prompt: Option<Prompt>,
    footer: Footer,
    selection: Option<Selection>,
    /// Whether the previous key was `Action::Cancel`, in which case a second one quits.
    is_quit_pending: bool,
    /// The decision that was pending when auto mode was selected, and when to release it.
    scheduled_release: Option<(DecisionId, Instant)>,
    /// Whether the last input was a key that no action consumed, until it is drawn.
    has_typed_text: bool,
}

impl App {
    pub fn new(cx: UiContext) -> Self {
        Self {
            cx,
            chat: Chat::default(),
            screens: Vec::new(),
            prompt: None,
            footer: Footer::default(),
            selection: None,
            is_quit_pending: false,
            scheduled_release: None,
            has_typed_text: false,
        }
    }

    /// Borrows the top layer, the prompt and the context simultaneously.
    fn get_top_layer(&mut self) -> (&mut dyn Layer, &mut Option<Prompt>, &mut UiContext) {
        let layer: &mut dyn Layer = match self.screens.last_mut() {
            Some(screen) => screen.layer.as_mut(),
            None => &mut self.chat,
        };
        (layer, &mut self.prompt, &mut self.cx)
    }

    pub fn handle_input(&mut self, event: Event) {
        self.has_typed_text = false;
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.handle_key(key),
            Event::Paste(text) => match self.get_top_layer() {
                (layer, Some(prompt), cx) => prompt.handle_paste(&text, layer, cx),
                (layer, None, cx) => layer.handle_paste(&text, cx),
            },
            Event::Mouse(mouse) => self.handle_mouse(mouse),
            _ => {}
        }
        self.sync_layers();
    }

    pub fn handle_update(&mut self, update: Update) {
        if matches!(update, Update::Rewound { .. }) {
            self.screens.clear();
            self.prompt = None;
        }
        self.chat.handle_update(&update);
        self.cx.handle_update(update);
    }

    /// Replaces the current conversation, closes all screens and restores the stored draft.
    pub(crate) fn show_conversation(&mut self, conversation: OpenedConversation) {
        self.cx.conversation_id = Some(conversation.id);
        self.cx.state = conversation.state;
        self.chat = Chat::default();
        self.chat.composer.set_text(&conversation.draft);
        self.screens.clear();
        self.prompt = None;
        self.scheduled_release = None;
    }

    /// Returns whether the app needs periodic frames, for a spinner or a scheduled release.
    pub(crate) fn is_animated(&self) -> bool {
        self.is_loading()
            || self.scheduled_release.is_some()
            || (self.screens.is_empty() && self.cx.is_working())
    }

    pub(crate) fn is_loading(&self) -> bool {
        self.screens.last().map_or(self.chat.is_busy(), |screen| screen.layer.is_busy())
    }

    /// Formats the title of the terminal window.
    pub(crate) fn format_title(&self) -> String {
        let status = match self.cx.state.pending_decision() {
            Some(_) => Some("waits for you".into()),
            None => styles::render_work_status(&self.cx).map(|status| status.content),
        };
        let status = status.map(|status| format!("{status} · ")).unwrap_or_default();
        format!("{status}surety · {}", self.cx.workspace_label)
    }

    /// Applies finished tasks and pending navigations, and closes the screens whose decision is no
    /// longer pending.
    pub(crate) fn sync_layers(&mut self) {
        self.cx.poll_tasks();
        self.chat.poll_tasks(&mut self.cx);
        self.screens.iter_mut().for_each(|screen| screen.layer.poll_tasks(&mut self.cx));
        for navigation in std::mem::take(&mut self.cx.navigations) {
            self.prompt = None;
            match navigation {
                Navigation::Open(layer) => {
                    self.screens.push(OpenScreen { layer, opened_at: self.cx.now });
                }
                Navigation::Close => drop(self.screens.pop()),
                Navigation::OpenFeedbackPrompt(id) => self.prompt = Some(Prompt::for_feedback(id)),
                Navigation::OpenSearchPrompt(query) => {
                    let (layer, prompt, cx) = self.get_top_layer();
                    *prompt = Some(Prompt::for_search(&query, layer, cx));
                }
            }
        }
        let pending_id = self.cx.state.pending_decision().map(|decision| decision.id);
        let previous_count = self.screens.len();
        self.screens
            .retain(|screen| screen.layer.decision_id().is_none_or(|id| Some(id) == pending_id));
        if self.screens.len() < previous_count {
            self.prompt = None;
        }
        self.release_decision_if_due(pending_id);
    }

    /// A decision whose screen is open is not released, because hunks may be excluded there.
    fn release_decision_if_due(&mut self, pending_id: Option<DecisionId>) {
        if let Some((id, _)) = self.scheduled_release.take_if(|(_, time)| *time <= self.cx.now)
            && Some(id) == pending_id
            && self.screens.iter().all(|screen| screen.layer.decision_id().is_none())
        {
            self.cx.send_command(EngineCommand::ReleaseDecision);
        }
    }

    fn cycle_mode(&mut self) {
        let cx = &mut self.cx;
        cx.mode = cx.mode.next();
        cx.send_command(EngineCommand::SetMode(cx.mode));
        cx.show_info(format!("{}: {}", cx.mode, styles::describe_mode(cx.mode)));
        self.scheduled_release = match cx.state.pending_decision() {
            Some(decision) if cx.mode == Mode::Auto => {
                Some((decision.id, cx.now + AUTO_RELEASE_DELAY))
            }
            _ => None,
        };
    }

    /// Draws the top layer and the footer, and returns the cursor position.
    pub fn draw(&mut self, frame: &mut Buffer) -> Option<Position> {
        let mut footer = std::mem::take(&mut self.footer);
        let (layer, prompt, cx) = self.get_top_layer();
        let (area, prompt_cursor) = footer.draw(prompt.as_mut(), cx, frame);
        let layer_cursor = layer.draw(area, frame, cx);
        let hints = prompt.as_ref().map_or_else(|| layer.list_hints(cx), Prompt::list_hints);
        footer.draw_hints(&hints, &cx.keymap, frame);
        self.footer = footer;
        if let Some(selection) = &self.selection
            && selection.start != selection.end
        {
            let text = selection.draw(frame);
            if selection.is_released {
                self.selection = None;
                self.cx.copy_to_clipboard(text);
            }
        }
        prompt_cursor.or(layer_cursor)
    }

    /// Draws only the composer's rows, if the last input was typed there and has moved nothing else.
    /// That is much faster than [`Self::draw`]. Returns the rows and the cursor position.
    pub(crate) fn draw_typed_text(&mut self) -> Option<(Buffer, Position)> {
        let is_typed_in_chat = std::mem::take(&mut self.has_typed_text) && self.screens.is_empty();
        is_typed_in_chat.then(|| self.chat.redraw_composer())?
    }

    /// Returns whether the top screen presents a decision and is newer than
    /// [`INPUT_GUARD_INTERVAL`].
    fn is_input_suppressed(&self) -> bool {
        self.screens.last().is_some_and(|screen| {
            screen.layer.decision_id().is_some()
                && self.cx.now.duration_since(screen.opened_at) < INPUT_GUARD_INTERVAL
        })
    }

    fn handle_key(&mut self, key: KeyEvent) {
        let key_name = format_key_name(key);
        let global_action = self.cx.keymap.find_action(&[KeyScope::Global], &key_name);
        let is_cancel = global_action == Some(Action::Cancel);
        let was_quit_pending = std::mem::replace(&mut self.is_quit_pending, is_cancel);
        if is_cancel && was_quit_pending {
            return self.cx.effects.push(Effect::Quit);
        }
        if self.is_input_suppressed() && global_action.is_none() {
            return;
        }
        self.cx.message = None;
        let is_for_prompt =
            global_action.is_none_or(|action| matches!(action, Action::Back | Action::Cancel));
        if let (layer, prompt @ Some(_), cx) = self.get_top_layer()
            && is_for_prompt
        {
            prompt.take_if(|prompt| !prompt.handle_key(key, layer, cx));
        } else {
            let scopes = self.get_top_layer().0.key_scopes().iter();
            let actions =
                scopes.filter_map(|&scope| self.cx.keymap.find_action(&[scope], &key_name));
            let actions: Vec<_> = actions.chain(global_action).collect();
            if !actions.into_iter().any(|action| self.handle_action(action)) {
                let (layer, _, cx) = self.get_top_layer();
                layer.handle_key(key, cx);
                self.has_typed_text = true;
            }
        }
        if self.is_quit_pending {
            self.cx.show_info(format!("{key_name} again quits"));
        }
    }

    fn handle_action(&mut self, action: Action) -> bool {
        let (layer, _, cx) = self.get_top_layer();
        if layer.handle_action(action, cx) {
            return true;
        }
        match action {
            Action::Back | Action::Cancel => cx.close_layer(),
            Action::Suspend => cx.effects.push(Effect::Suspend),
            Action::Repaint => cx.effects.push(Effect::Repaint),
            Action::Help => cx.open_layer(screens::build_help_page(&cx.keymap)),
            Action::CycleMode => self.cycle_mode(),
            _ => return false,
        }
        true
    }

    fn handle_mouse(&mut self, mouse: MouseEvent) {
        let position = Position::new(mouse.column, mouse.row);
        match (mouse.kind, &mut self.selection) {
            (MouseEventKind::ScrollUp, _) => _ = self.handle_action(Action::WheelUp),
            (MouseEventKind::ScrollDown, _) => _ = self.handle_action(Action::WheelDown),
            (MouseEventKind::Down(MouseButton::Left), _) => {
                let bounds =
                    self.get_top_layer().0.text_area().filter(|area| area.contains(position));
                let bounds = bounds.unwrap_or(Rect::new(0, 0, u16::MAX, u16::MAX));
                self.selection =
                    Some(Selection { bounds, start: position, end: position, is_released: false });
            }
            (MouseEventKind::Drag(MouseButton::Left), Some(selection)) => selection.end = position,
            (MouseEventKind::Up(_), Some(selection)) if selection.start != selection.end => {
                selection.is_released = true;
            }
            (MouseEventKind::Up(_), Some(_)) => {
                self.selection = None;
                self.handle_click(position);
            }
            _ => {}
        }
    }

    fn handle_click(&mut self, position: Position) {
        if self.is_input_suppressed() {
            return;
        }
        self.cx.message = None;
        match (self.footer.find_action_at(position), self.get_top_layer()) {
            (Some(action), (layer, prompt @ Some(_), cx)) => {
                prompt.take_if(|prompt| !prompt.handle_action(action, layer, cx));
            }
            (Some(action), _) => _ = self.handle_action(action),
            (None, (layer, _, cx)) => layer.handle_click(position, cx),
        }
    }
}
