//! Arranges and draws the parts of the chat: header, transcript, panel, status rows and composer.

use std::borrow::Cow;

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};

use super::transcript_view::TranscriptView;
use super::{panel, status};
use crate::config::Mode;
use crate::conversation::DecisionRequest;
use crate::tui::action::{Action, KeyScope};
use crate::tui::cache::LayoutCache;
use crate::tui::composer::Composer;
use crate::tui::context::UiContext;
use crate::tui::layout::{self, split_off_bottom, split_off_top};
use crate::tui::styles;
use crate::tui::text::{self, create_span};
use crate::tui::theme::{DIM, WARNING};

/// The minimum terminal width at which the panel is drawn beside the transcript.
const MIN_SIDE_PANEL_WIDTH: u16 = 100;
const INSET: Margin = Margin::new(1, 0);

/// The panel's visibility, and the clickable areas of the last frame.
#[derive(Default)]
pub(crate) struct ChatFrame {
    panel_area: Rect,
    button_area: Rect,
    /// The rows of the composer, at the terminal's width.
    composer_area: Rect,
    max_composer_height: u16,
    is_wide: bool,
    /// Whether the panel's visibility is the inverse of the default for the terminal's width.
    is_panel_toggled: bool,
    panel_cache: LayoutCache,
}

impl ChatFrame {
    pub(crate) fn panel_area(&self) -> Rect {
        self.panel_area
    }

    pub(crate) fn button_area(&self) -> Rect {
        self.button_area
    }

    pub(crate) fn toggle_panel(&mut self) {
        self.is_panel_toggled = !self.is_panel_toggled;
    }

    /// Returns whether the panel is reduced to one line in the rule above the composer.
    pub(crate) fn is_panel_collapsed(&self) -> bool {
        self.is_wide == self.is_panel_toggled
    }

    /// Returns whether the panel replaces the transcript, as it does in a narrow terminal.
    pub(crate) fn is_transcript_hidden(&self) -> bool {
        !self.is_wide && self.is_panel_toggled
    }

    /// Draws the chat and returns the cursor position.
    pub(crate) fn draw(
        &mut self,
        composer: &mut Composer,
        transcript: &mut TranscriptView,
        mut area: Rect,
        frame: &mut Buffer,
        cx: &UiContext,
    ) -> Option<Position> {
        let has_header = area.height > 6;
        let has_spacing = area.height > 14;
        let cursor = self.draw_composer(composer, &mut area, frame, cx);
        let rule_area = split_off_bottom(&mut area, frame.area.height > 4);
        if has_header {
            let header = status::render_header(cx, area.inner(INSET).width.into());
            text::draw_rows(&[header], split_off_top(&mut area, 1).inner(INSET), frame);
            split_off_top(&mut area, has_spacing);
        }

        self.is_wide = area.width >= MIN_SIDE_PANEL_WIDTH;
        self.panel_area = rule_area;
        let has_side_panel = self.is_wide && !self.is_panel_toggled;
        if has_side_panel {
            let panel_width = (area.width / 4).clamp(34, 46);
            area.width -= panel_width;
            layout::draw_divider(area.right(), area, frame);
            let panel_area = Rect { x: area.right() + 1, width: panel_width - 1, ..area };
            self.draw_panel(panel_area, frame, cx);
        }
        let status_row_count = self.draw_status_rows(&mut area, frame, cx);
        split_off_bottom(&mut area, has_spacing && status_row_count > 0);

        let inner_area = area.inner(INSET);
        transcript.forget_visible_decision();
        if self.is_transcript_hidden() {
            self.draw_panel(area, frame, cx);
        } else if cx.state.transcript.entries().is_empty() {
            let welcome = status::render_welcome(cx, inner_area.width.into());
            text::draw_rows(&welcome, inner_area, frame);
        } else {
            transcript.draw(inner_area, frame, cx);
        }
        let divider_column = has_side_panel.then_some(area.right());
        self.draw_rule(rule_area, divider_column, transcript.is_at_end(), frame, cx);
        if transcript.has_focus() { None } else { cursor }
    }

    /// Returns `None` if `composer` no longer has the height that it had in the last frame.
    pub(crate) fn redraw_composer(&self, composer: &mut Composer) -> Option<(Buffer, Position)> {
        let area = self.composer_area.inner(INSET);
        if area.is_empty()
            || composer.compute_height(area.width, self.max_composer_height) != area.height
        {
            return None;
        }
        let mut rows = Buffer::empty(self.composer_area);
        let cursor = composer.draw(area, &mut rows)?;
        Some((rows, cursor))
    }

    /// Splits the composer and its completion menu off the bottom of `area`, draws them, and returns
    /// the cursor position.
    fn draw_composer(
        &mut self,
        composer: &mut Composer,
        area: &mut Rect,
        frame: &mut Buffer,
        cx: &UiContext,
    ) -> Option<Position> {
        let width = area.inner(INSET).width;
        composer.input.set_placeholder(&get_placeholder(cx));
        self.max_composer_height = (area.height / 3).max(1);
        let height = composer.compute_height(width, self.max_composer_height);
        self.composer_area = split_off_bottom(area, height);
        let cursor = composer.draw(self.composer_area.inner(INSET), frame);
        let menu_rows = composer.completion.render_rows(width.into(), (area.height / 2).into());
        text::draw_rows(&menu_rows, split_off_bottom(area, menu_rows.len()).inner(INSET), frame);
        cursor
    }

    /// Splits the status rows off the bottom of `area`, draws them, and returns their count.
    fn draw_status_rows(&mut self, area: &mut Rect, frame: &mut Buffer, cx: &UiContext) -> usize {
        let rows = status::render_status_rows(cx, area.inner(INSET).width.into());
        let row_count = rows.len().min((area.height / 2).into());
        let mut status_area = split_off_bottom(area, row_count).inner(INSET);
        text::draw_rows(rows.iter().skip(rows.len() - row_count), status_area, frame);
        self.button_area = split_off_bottom(&mut status_area, status::has_resume_button(cx));
        row_count
    }

    /// Draws the rule above the composer. It contains the collapsed panel, or joins the side
    /// panel's divider at `divider_column`.
    fn draw_rule(
        &self,
        area: Rect,
        divider_column: Option<u16>,
        is_at_end: bool,
        frame: &mut Buffer,
        cx: &UiContext,
    ) {
        let is_collapsed = self.is_panel_collapsed();
        let left = if is_collapsed { panel::render_collapsed_panel(cx) } else { Vec::new() };
        let right = match &cx.state.work.report {
            _ if !is_at_end => vec![create_span("↓ more", WARNING)],
            Some(report) if is_collapsed && area.width >= 70 && !cx.state.work.is_undone => {
                styles::render_verdict_counts(report)
            }
            _ => Vec::new(),
        };
        let width = divider_column.unwrap_or(area.width);
        let mut row =
            styles::render_labeled_rule(&left, &right, DIM, width.saturating_sub(2).into());
        row.spans.insert(0, text::render_rule(1));
        row.push_span(text::render_rule(1));
        if divider_column.is_some() {
            row.spans.extend([create_span("┴", DIM), text::render_rule(area.width.into())]);
        }
        text::draw_rows(&[row], area, frame);
    }

    fn draw_panel(&mut self, area: Rect, frame: &mut Buffer, cx: &UiContext) {
        self.panel_area = area.inner(INSET);
        self.panel_cache.set_width(self.panel_area.width);
        let height = usize::from(self.panel_area.height);
        let render_panel = |width| panel::render_panel(cx, width, height);
        let rows = self.panel_cache.get_or_layout(height, cx.revision, render_panel);
        text::draw_rows(rows, self.panel_area, frame);
    }
}

fn get_placeholder(cx: &UiContext) -> Cow<'static, str> {
    Cow::Borrowed(match cx.state.pending_decision().map(|decision| &decision.request) {
        Some(DecisionRequest::Question { .. } | DecisionRequest::Choice { .. }) => {
            "Type your answer"
        }
        Some(_) => "Decide, or say what to do instead",
        None if cx.state.is_running => "A message is queued for the agent's next step",
        None if cx.mode == Mode::ReadOnly => {
            let mode_key = cx.keymap.get_key_name(KeyScope::Global, Action::CycleMode);
            return format!("Ask a question, or for a plan. {mode_key} allows changes").into();
        }
        None => "Ask, or say what to change",
    })
}
