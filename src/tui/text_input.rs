//! An editable text input with Readline key bindings.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::widgets::Widget;
use ratatui_textarea::{CursorMove, TextArea, WrapMode};

use super::text;
use super::theme::{DIM, PLAIN};
use crate::text_format::escape_control_characters;

const MAX_UNDO_STEPS: usize = 1000;

pub struct TextInput {
    text_area: TextArea<'static>,
    /// The width that the text was last wrapped to.
    width: u16,
}

impl TextInput {
    pub fn new(placeholder: &str) -> Self {
        let mut text_area = TextArea::default();
        text_area.set_wrap_mode(WrapMode::WordOrGlyph);
        text_area.set_max_histories(MAX_UNDO_STEPS);
        // Show only the terminal's cursor, because input method editors position themselves at it.
        text_area.set_cursor_style(PLAIN);
        text_area.set_cursor_line_style(PLAIN);
        text_area.set_selection_style(PLAIN.reversed());
        text_area.set_placeholder_style(DIM);
        text_area.set_placeholder_text(placeholder);
        Self { text_area, width: 0 }
    }

    pub(crate) fn set_placeholder(&mut self, text: &str) {
        self.text_area.set_placeholder_text(text);
    }

    pub fn text(&self) -> String {
        self.text_area.lines().join("\n")
    }

    pub fn is_empty(&self) -> bool {
        self.text_area.is_empty()
    }

    /// Returns whether the cursor, or the start of the selection, precedes all text.
    pub(crate) fn is_cursor_at_start(&self) -> bool {
        let cursor = self.text_area.cursor();
        let start = self.text_area.selection_range().map_or((cursor.0, cursor.1), |range| range.0);
        start == (0, 0)
    }

    /// Returns the text from the start of the cursor's line to the cursor.
    pub(crate) fn get_text_before_cursor(&self) -> &str {
        let cursor = self.text_area.cursor();
        let line = self.text_area.lines().get(cursor.0).map_or("", String::as_str);
        line.char_indices().nth(cursor.1).map_or(line, |(end, _)| &line[..end])
    }

    pub(crate) fn insert_text(&mut self, text: &str) {
        self.text_area.insert_str(escape_control_characters(text));
    }

    /// Replaces all text as an undoable edit.
    pub(crate) fn replace_text(&mut self, text: &str) {
        self.text_area.select_all();
        self.insert_text(text);
    }

    pub(crate) fn delete_before_cursor(&mut self, character_count: usize) {
        for _ in 0..character_count {
            self.text_area.delete_char();
        }
    }

    /// Undoes the last edit. Consecutive typed characters are undone one word at a time.
    pub(crate) fn undo_edit(&mut self) {
        loop {
            let previous_column = self.get_text_before_cursor().chars().count();
            let has_undone = self.text_area.undo();
            let remaining = self.get_text_before_cursor();
            let has_removed_character = remaining.chars().count() + 1 == previous_column;
            if !(has_undone && has_removed_character && remaining.ends_with(char::is_alphanumeric))
            {
                break;
            }
        }
    }

    pub(crate) fn redo_edit(&mut self) {
        self.text_area.redo();
    }

    /// Moves the cursor one row up or down. Returns whether it moved.
    pub(crate) fn move_cursor_vertically(&mut self, is_upward: bool) -> bool {
        let row = self.text_area.screen_cursor().row;
        self.text_area.move_cursor(if is_upward { CursorMove::Up } else { CursorMove::Down });
        self.text_area.screen_cursor().row != row
    }

    pub(crate) fn handle_key(&mut self, key: KeyEvent) {
        let is_control = key.modifiers == KeyModifiers::CONTROL;
        match key.code {
            KeyCode::Char('u') if is_control => _ = self.text_area.delete_line_by_head(),
            KeyCode::Backspace if is_control => _ = self.text_area.delete_word(),
            KeyCode::Left if key.modifiers == KeyModifiers::ALT => {
                self.text_area.move_cursor(CursorMove::WordBack);
            }
            KeyCode::Right if key.modifiers == KeyModifiers::ALT => {
                self.text_area.move_cursor(CursorMove::WordForward);
            }
            KeyCode::Enter | KeyCode::Tab => {}
            _ => _ = self.text_area.input(key),
        }
    }

    /// Returns the number of rows that the text occupies at `width`, at most `max_height`.
    pub(crate) fn measure_height(&mut self, width: u16, max_height: u16) -> u16 {
        let width = get_text_width(width);
        if self.width != width {
            // `TextArea` updates its wrap width only when it is rendered.
            let mut offscreen = Buffer::empty(Rect::new(0, 0, width, max_height.max(1)));
            self.text_area.render(offscreen.area, &mut offscreen);
            self.width = width;
        }
        // `screen_to_data` clamps, so a row past the end maps to the same position as the last row.
        let get_row_start = |row: u16| self.text_area.screen_to_data(row.into(), 0);
        let row_count = (1..=max_height).find(|&row| get_row_start(row) == get_row_start(row - 1));
        let scroll_offset = i16::try_from(self.text_area.scroll_offset().0).unwrap_or(i16::MAX);
        if row_count.is_some() && scroll_offset > 0 {
            self.text_area.scroll((-scroll_offset, 0));
        }
        row_count.unwrap_or(max_height)
    }

    /// Draws the text, or the placeholder if it is empty. Returns the cursor position.
    pub fn draw(&mut self, area: Rect, frame: &mut Buffer) -> Option<Position> {
        let text_bounds = Rect { width: get_text_width(area.width), ..area };
        if area.is_empty() {
            return None;
        }
        if self.is_empty() {
            let placeholder =
                text::wrap_text(self.text_area.placeholder_text(), DIM, area.width.into());
            text::draw_rows(placeholder.first(), area, frame);
            return Some(area.as_position());
        }
        self.text_area.render(text_bounds, frame);
        self.width = text_bounds.width;
        let cursor = self.text_area.screen_cursor();
        let row = cursor.row.saturating_sub(self.text_area.scroll_offset().0.into());
        let clamp_offset =
            |offset: usize, size: u16| u16::try_from(offset).unwrap_or(size).min(size - 1);
        Some(Position::new(
            area.x + clamp_offset(cursor.col, area.width),
            area.y + clamp_offset(row, area.height),
        ))
    }
}

/// Reserves the last column of `width` for the cursor after a full row.
fn get_text_width(width: u16) -> u16 {
    width.saturating_sub(1).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn type_text(text: &str) -> TextInput {
        let mut input = TextInput::new("");
        text.chars().for_each(|character| input.handle_key(KeyCode::Char(character).into()));
        input
    }

    #[test]
    fn cursor_position_accounts_for_wrapping_and_wide_characters() {
        let mut input = type_text("sow seeds 庭に");
        assert_eq!(input.measure_height(12, 5), 2);
        let mut frame = Buffer::empty(Rect::new(0, 0, 12, 2));
        assert_eq!(input.draw(frame.area, &mut frame), Some(Position::new(4, 1)));
    }

    #[test]
    fn undo_reverts_one_word_or_one_replacement() {
        let mut input = type_text("sow seeds");
        input.undo_edit();
        assert_eq!(input.text(), "sow ");
        input.replace_text("");
        assert!(input.is_empty());
        input.undo_edit();
        assert_eq!(input.text(), "sow ");
    }
}
