//! The footer below every layer: the message, the prompt and the key hints.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::text::Span;

use super::action::{Action, KeyHint};
use super::context::UiContext;
use super::keymap::Keymap;
use super::layout::split_off_bottom;
use super::prompt::Prompt;
use super::styles;
use super::text::{self, Row, WrapMode, create_span};
use super::theme::{ACCENT, BOLD, DIM};
use crate::conversation::NoticeLevel;

const HINT_GAP: u16 = 3;
const INSET: Margin = Margin::new(1, 0);

#[derive(Default)]
pub(crate) struct Footer {
    hint_area: Rect,
    /// The area and action of each hint in the last frame.
    click_targets: Vec<(Rect, Action)>,
}

impl Footer {
    pub(crate) fn find_action_at(&self, position: Position) -> Option<Action> {
        self.click_targets
            .iter()
            .find(|(area, _)| area.contains(position))
            .map(|&(_, action)| action)
    }

    /// Draws the message and the prompt, and reserves the row for [`Self::draw_hints`]. Returns
    /// the remaining area and the prompt's cursor position.
    pub(crate) fn draw(
        &mut self,
        prompt: Option<&mut Prompt>,
        cx: &UiContext,
        frame: &mut Buffer,
    ) -> (Rect, Option<Position>) {
        let mut area = frame.area;
        self.hint_area = split_off_bottom(&mut area, frame.area.height > 3).inner(INSET);
        let width = self.hint_area.width;
        let max_height = area.height / 2;
        match &cx.message {
            Some((NoticeLevel::Info, message)) if message.len() < usize::from(width / 2) => {
                self.draw_inline_message(message, frame);
            }
            Some((level, message)) => {
                let (marker, style) = styles::get_level_style(*level);
                let prefix = [create_span(marker, style)];
                let rows = text::wrap_with_prefix(
                    &prefix,
                    &[Span::raw(message)],
                    width.into(),
                    WrapMode::Word,
                );
                let message_area = split_off_bottom(&mut area, rows.len().min(max_height.into()));
                text::draw_rows(&rows, message_area.inner(INSET), frame);
            }
            None => {}
        }
        let Some(prompt) = prompt else { return (area, None) };
        let label = Row::from(create_span(prompt.label(), ACCENT));
        let label_width = (label.width() as u16).min(width / 2);
        let height = prompt.composer.compute_height(width - label_width, max_height.max(1));
        let prompt_area = split_off_bottom(&mut area, height).inner(INSET);
        text::draw_rows(&[label], Rect { width: label_width, ..prompt_area }, frame);
        let input_area = Rect {
            x: prompt_area.x + label_width,
            width: prompt_area.width.saturating_sub(label_width),
            ..prompt_area
        };
        (area, prompt.composer.draw(input_area, frame))
    }

    /// Draws `message` at the right end of the hint row, and shrinks the area for the hints.
    fn draw_inline_message(&mut self, message: &str, frame: &mut Buffer) {
        let area = self.hint_area;
        let row = text::truncate_row(&[Span::styled(message, ACCENT)], area.width.into());
        let width = text::measure_width(&row.spans).min(area.width.into()) as u16;
        text::draw_rows(&[row], Rect { x: area.right() - width, width, ..area }, frame);
        self.hint_area.width = area.width.saturating_sub(width + HINT_GAP);
    }

    /// Draws as many of `hints` as fit. The last hint leaves the screen, so it is omitted last.
    pub(crate) fn draw_hints(&mut self, hints: &[KeyHint], keymap: &Keymap, frame: &mut Buffer) {
        let area = self.hint_area;
        let gap = usize::from(HINT_GAP);
        let render_hint = |hint: &KeyHint| {
            let key = create_span(keymap.find_hint_key(hint)?.to_owned(), BOLD);
            let label = create_span(format!(" {}", hint.label), DIM);
            Some((Row::from(vec![key, label]), hint.action))
        };
        let mut rows: Vec<_> = hints.iter().filter_map(render_hint).collect();
        let max_width = usize::from(area.width) + gap;
        while rows.iter().map(|(row, _)| row.width() + gap).sum::<usize>() > max_width {
            rows.remove(rows.len().saturating_sub(2));
        }
        self.click_targets.clear();
        let mut x = area.x;
        for (row, action) in rows {
            let target_area = Rect { x, width: row.width().try_into().unwrap_or(0), ..area };
            text::draw_rows([&row], target_area, frame);
            self.click_targets.push((target_area, action));
            x = target_area.right().saturating_add(HINT_GAP);
        }
    }
}
