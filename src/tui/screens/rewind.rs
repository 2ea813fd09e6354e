//! The list of the user's messages, from which they choose the checkpoint to rewind to.

use std::cmp::Reverse;

use crossterm::event::KeyEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Span;

use super::list::{FilterList, ListItem};
use crate::change::compose_changes;
use crate::conversation::{Checkpoint, CheckpointOrigin, ConversationState, RewindScope};
use crate::engine::EngineCommand;
use crate::id::CheckpointId;
use crate::text_format::{format_count, truncate_line};
use crate::tui::action::{Action, KeyHint, KeyScope};
use crate::tui::context::{Layer, UiContext};
use crate::tui::text::{self, Row, create_span};
use crate::tui::theme::{ACCENT, DIM, PLAIN, WARNING};
use crate::tui::{layout, styles};

const MAX_WIDTH: u16 = 110;
const MAX_MESSAGE_CHARS: usize = 200;
/// The rows of the filter above the list, and of the gap below it.
const LIST_MARGIN_ROWS: usize = 3;
const SCOPE_LABELS: [(RewindScope, &str); 3] = [
    (RewindScope::All, "Files and conversation"),
    (RewindScope::Conversation, "Conversation only"),
    (RewindScope::Files, "Files only"),
];

/// It stays open until the engine has rewound, so that another scope can follow a conflict.
pub(crate) struct RewindScreen {
    list: FilterList<CheckpointId>,
    item_count: usize,
    scope: RewindScope,
    /// The area of each scope's button in the last frame.
    button_areas: Vec<(Rect, RewindScope)>,
}

impl RewindScreen {
    pub(crate) fn new(state: &ConversationState) -> Self {
        let mut checkpoints: Vec<_> =
            state.list_message_checkpoints().chain(state.list_abandoned_checkpoints()).collect();
        checkpoints.sort_by_key(|checkpoint| Reverse(checkpoint.id));
        let items = checkpoints.iter().map(|checkpoint| build_list_item(checkpoint, state));
        let mut list = FilterList::new("Type to search", items.collect());
        let last_message = state.list_message_checkpoints().next();
        list.select_first(|&id| last_message.is_some_and(|checkpoint| checkpoint.id == id));
        let item_count = checkpoints.len();
        Self { list, item_count, scope: RewindScope::All, button_areas: Vec::new() }
    }

    fn draw_scope_buttons(&mut self, mut area: Rect, frame: &mut Buffer) {
        for (scope, label) in SCOPE_LABELS {
            let row = Row::from(styles::render_button(label, scope == self.scope));
            let width = u16::try_from(row.width()).unwrap_or(u16::MAX).min(area.width);
            let button_area = Rect { width, ..area };
            text::draw_rows([&row], button_area, frame);
            self.button_areas.push((button_area, scope));
            let offset = (width + 2).min(area.width);
            area = Rect { x: area.x + offset, width: area.width - offset, ..area };
        }
    }
}

fn build_list_item(checkpoint: &Checkpoint, state: &ConversationState) -> ListItem<CheckpointId> {
    let (name, details) = match &checkpoint.origin {
        CheckpointOrigin::Message(text) => (&**text, render_change_summary(checkpoint, state)),
        CheckpointOrigin::Rewind(last_message) => (
            last_message.as_deref().unwrap_or("(no message)"),
            vec![create_span("abandoned branch", ACCENT)],
        ),
    };
    let name = truncate_line(name, MAX_MESSAGE_CHARS).into_owned();
    ListItem { name, details, value: checkpoint.id }
}

/// Renders what the agent changed in response to the message of `checkpoint`.
fn render_change_summary(checkpoint: &Checkpoint, state: &ConversationState) -> Vec<Span<'static>> {
    let batches = state.list_batches_after(checkpoint);
    let changes = compose_changes(batches.iter().flat_map(|batch| batch.changes.iter()));
    let files = match changes.as_slice() {
        [] if batches.iter().any(|batch| !batch.hidden_changes.is_empty()) => {
            return vec![create_span("git or ignored files", DIM)];
        }
        [] => return vec![create_span("no changes", DIM)],
        [change] => text::truncate_start(change.path.as_str(), 24).into_owned(),
        _ => format_count(changes.len(), "file"),
    };
    [vec![create_span(format!("{files}  "), DIM)], styles::render_line_counts(&changes)].concat()
}

/// Renders what a rewind of `scope` to `checkpoint` does, with as many files as fit in `area`.
fn render_preview(
    checkpoint: &Checkpoint,
    scope: RewindScope,
    state: &ConversationState,
    area: Rect,
) -> Vec<Row> {
    let width = usize::from(area.width);
    if state.has_records_since(checkpoint) {
        let reason = "A round has written a Record since then, which cannot be taken back.";
        return text::wrap_text(reason, WARNING, width);
    }
    let conversation_effect = match checkpoint.message() {
        _ if !scope.includes_conversation() => "The conversation stays as it is.".to_owned(),
        Some(_) => match state.count_messages_since(checkpoint) {
            ..=1 => "Moves this message back to the composer.".to_owned(),
            count => format!(
                "Moves this message back to the composer, and drops {}.",
                format_count(count - 1, "later message")
            ),
        },
        None => "Returns to the conversation as it was before that rewind.".to_owned(),
    };
    let mut rows = text::wrap_text(&conversation_effect, PLAIN, width);
    let changes = state.preview_rewind(checkpoint);
    let batches = state.list_batches_to_invert(checkpoint);
    let has_hidden_changes = batches.iter().any(|batch| !batch.hidden_changes.is_empty());
    let file_effect = match (changes.is_empty(), has_hidden_changes) {
        _ if !scope.includes_files() => "The files stay as they are.",
        (true, false) => "No file changes.",
        (true, true) => "Restores what commands did to git or ignored files.",
        (false, false) => "Changes these files, and keeps your own edits:",
        (false, true) => "Restores git or ignored files, changes these, and keeps your own edits:",
    };
    rows.extend(text::wrap_text(file_effect, PLAIN, width));
    if !scope.includes_files() {
        return rows;
    }
    let available_rows = usize::from(area.height).saturating_sub(rows.len());
    let is_truncated = changes.len() > available_rows;
    let visible_count = available_rows.saturating_sub(is_truncated.into());
    for change in changes.iter().take(visible_count) {
        let name = [vec![text::create_padding(2)], styles::render_file_name(change)].concat();
        rows.push(text::justify_row(&name, &styles::render_line_counts([change]), width));
    }
    if is_truncated {
        let omitted = format_count(changes.len() - visible_count, "other file");
        rows.push(text::truncate_row(&[create_span(format!("  … {omitted}"), DIM)], width));
    }
    rows
}

impl Layer for RewindScreen {
    fn key_scopes(&self) -> &'static [KeyScope] {
        &[KeyScope::Rewind, KeyScope::Lists]
    }

    fn handle_action(&mut self, action: Action, cx: &mut UiContext) -> bool {
        match (action, self.list.get_selected_value()) {
            (Action::Open, Some(&id)) => {
                cx.send_command(EngineCommand::Rewind(id, self.scope));
            }
            (Action::Toggle, _) => {
                let scopes = SCOPE_LABELS.iter().map(|&(scope, _)| scope);
                self.scope =
                    scopes.skip_while(|&scope| scope != self.scope).nth(1).unwrap_or_default();
            }
            _ => return self.list.handle_action(action),
        }
        true
    }

    fn handle_key(&mut self, key: KeyEvent, _: &mut UiContext) {
        self.list.handle_key(key);
    }

    fn handle_paste(&mut self, text: &str, _: &mut UiContext) {
        self.list.handle_paste(text);
    }

    /// A click only selects, because a rewind writes files.
    fn handle_click(&mut self, point: Position, _: &mut UiContext) {
        match self.button_areas.iter().find(|(area, _)| area.contains(point)) {
            Some(&(_, scope)) => self.scope = scope,
            None => _ = self.list.handle_click(point),
        }
    }

    fn draw(&mut self, area: Rect, frame: &mut Buffer, cx: &UiContext) -> Option<Position> {
        let body = layout::draw_screen_frame("Rewind to before a message", &[], area, frame);
        let mut body = Rect { width: body.width.min(MAX_WIDTH), ..body };
        let max_list_height = usize::from(body.height).div_ceil(2) + 1;
        let list_height = (self.item_count + LIST_MARGIN_ROWS).min(max_list_height);
        let mut list_area = layout::split_off_top(&mut body, list_height);
        layout::split_off_bottom(&mut list_area, list_height > LIST_MARGIN_ROWS);
        let cursor = self.list.draw("None matches.", list_area, frame);

        self.button_areas.clear();
        let selected = self.list.get_selected_value().and_then(|&id| cx.state.checkpoint(id));
        if let Some(checkpoint) = selected {
            self.draw_scope_buttons(layout::split_off_top(&mut body, 1), frame);
            layout::split_off_top(&mut body, 1);
            text::draw_rows(&render_preview(checkpoint, self.scope, &cx.state, body), body, frame);
        }
        cursor
    }

    fn list_hints(&self, _: &UiContext) -> Vec<KeyHint> {
        vec![
            KeyHint::new(KeyScope::Lists, Action::Open).with_label("rewind"),
            KeyHint::new(KeyScope::Lists, Action::Next).with_label("earlier"),
            KeyHint::new(KeyScope::Rewind, Action::Toggle),
            KeyHint::back(),
        ]
    }
}
