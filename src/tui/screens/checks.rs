//! The verification report: its table rows, and the screen that navigates them.

use std::borrow::Cow;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Span;

use crate::conversation::ConversationState;
use crate::engine::EngineCommand;
use crate::tui::action::{Action, KeyHint, KeyScope};
use crate::tui::cache::LayoutCache;
use crate::tui::context::{Layer, UiContext};
use crate::tui::effect::Effect;
use crate::tui::layout;
use crate::tui::scroll::{ScrollContent, ScrollView};
use crate::tui::styles;
use crate::tui::text::{self, Row, WrapMode, create_padding, create_span};
use crate::tui::theme::{DIM, ERROR};
use crate::verify::{CheckResult, Location, Verdict, VerificationReport, Waiver, WaiverTarget};

/// At a smaller width, the BEFORE column is omitted.
const MIN_WIDTH_FOR_BASELINE_COLUMN: usize = 40;
const ID_COLUMN_WIDTH: usize = 3;
const MAX_TABLE_WIDTH: u16 = 120;
/// A shorter detail of a passed check is appended to its label instead of taking a row.
const MAX_INLINE_DETAIL_BYTES: usize = 24;

/// Wraps `label` between the `id` column and the baseline and current `results` columns.
pub(crate) fn render_columns(
    id: Option<String>,
    label: &[Span],
    results: [Span<'static>; 2],
    width: usize,
) -> Vec<Row> {
    let visible_results = results.into_iter().skip((width < MIN_WIDTH_FOR_BASELINE_COLUMN).into());
    let results: Vec<_> = visible_results
        .map(|cell| create_span(format!("  {:6}", cell.content), cell.style))
        .collect();
    let available_width = width.saturating_sub(text::measure_width(&results));
    let id = id.map_or(create_padding(ID_COLUMN_WIDTH), |id| {
        create_span(format!("{:ID_COLUMN_WIDTH$}", format!("{id} ")), DIM)
    });
    let mut rows = text::wrap_with_prefix(&[id], label, available_width, WrapMode::Word);
    if let Some(first) = rows.first_mut() {
        *first = text::pad_row(std::mem::take(first), available_width);
        first.spans.extend(results);
    }
    rows
}

pub(crate) fn render_header(width: usize) -> Vec<Row> {
    render_columns(
        None,
        &[create_span("CHECK", DIM)],
        [create_span("BEFORE", DIM), create_span("NOW", DIM)],
        width,
    )
}

/// Formats the ID that the user knows the check of `result` by. A round has IDs of its own.
pub(crate) fn format_check_name(result: &CheckResult, state: &ConversationState) -> Option<String> {
    let criterion_id = result.id()?;
    let round_id =
        state.round.as_ref().and_then(|round| round.find_verification_id(result.label()));
    Some(round_id.map_or_else(|| criterion_id.to_string(), |id| id.to_string()))
}

/// Renders the baseline status and the current status of `result`.
pub(crate) fn render_results(result: &CheckResult) -> [Span<'static>; 2] {
    let baseline = result
        .baseline_status()
        .map_or(create_padding(0), |baseline| create_span(baseline.to_string(), DIM));
    [baseline, create_span(result.status().to_string(), styles::get_verdict_style(result.status()))]
}

/// Renders the label and statuses of `result`, followed by its detail.
pub(crate) fn render_check(result: &CheckResult, name: Option<String>, width: usize) -> Vec<Row> {
    let mut label = vec![Span::raw(result.label())];
    let is_detail_inline = result.status().is_passed()
        && result.diagnostics().is_empty()
        && result.detail().len() < MAX_INLINE_DETAIL_BYTES;
    if is_detail_inline && !result.detail().is_empty() {
        label.push(create_span(format!(" ({})", result.detail()), DIM));
    }
    let mut rows = render_columns(name, &label, render_results(result), width);
    if !is_detail_inline && !result.detail().is_empty() {
        let style = if result.status() == Verdict::Failed { ERROR } else { DIM };
        let detail = [Span::styled(result.detail(), style)];
        rows.extend(text::wrap_with_prefix(
            &[create_padding(ID_COLUMN_WIDTH + 2)],
            &detail,
            width,
            WrapMode::Word,
        ));
    }
    rows
}

/// A check, or one of its diagnostics or locations.
struct CheckItem {
    check_index: usize,
    /// The text of the diagnostic or location. `None` for the check itself.
    note: Option<String>,
    location: Option<Location>,
}

struct CheckTable {
    report: VerificationReport,
    /// The name of each result of `report`. It is filled before the first draw.
    names: Vec<Option<String>>,
    items: Vec<CheckItem>,
    cache: LayoutCache,
}

impl CheckTable {
    fn new(report: VerificationReport) -> Self {
        let mut items = Vec::new();
        for (check_index, result) in report.results().iter().enumerate() {
            let location = result.locations().first().cloned();
            items.push(CheckItem { check_index, note: None, location });
            let mut push_note = |note, location| {
                items.push(CheckItem { check_index, note: Some(note), location: Some(location) });
            };
            for diagnostic in result.diagnostics() {
                let location = Location { path: diagnostic.path.clone(), line: diagnostic.line };
                push_note(diagnostic.to_string(), location);
            }
            if result.diagnostics().is_empty() && result.locations().len() > 1 {
                for location in result.locations() {
                    push_note(location.to_string(), location.clone());
                }
            }
        }
        Self { report, names: Vec::new(), items, cache: LayoutCache::default() }
    }

    fn get_item(&self, index: usize) -> Option<(&CheckItem, &CheckResult)> {
        let item = self.items.get(index)?;
        Some((item, self.report.results().get(item.check_index)?))
    }
}

impl ScrollContent for CheckTable {
    fn item_count(&self) -> usize {
        self.items.len()
    }

    fn layout_item(&mut self, index: usize) -> &[Row] {
        let content = self
            .items
            .get(index)
            .map(|item| (&item.note, self.report.results().get(item.check_index)));
        let name = self.items.get(index).and_then(|item| self.names.get(item.check_index)?.clone());
        self.cache.get_or_layout(index, 0, |width| match content {
            Some((Some(note), _)) => text::wrap_with_prefix(
                &[create_span("     ↳ ", DIM)],
                &[Span::raw(note)],
                width,
                WrapMode::Word,
            ),
            Some((None, Some(result))) => render_check(result, name.clone(), width),
            _ => Vec::new(),
        })
    }

    fn get_search_text(&self, index: usize) -> Cow<'_, str> {
        let get_text = |(item, result): (&CheckItem, &CheckResult)| {
            item.note.clone().unwrap_or_else(|| result.to_string())
        };
        self.get_item(index).map(get_text).unwrap_or_default().into()
    }
}

pub(crate) struct ChecksScreen {
    table: CheckTable,
    /// Whether this is the work's current report, in which case a newer report replaces it.
    is_current: bool,
    revision: u64,
    selected_index: usize,
    scroll: ScrollView,
}

impl ChecksScreen {
    pub(crate) fn new(report: VerificationReport, is_current: bool) -> Self {
        Self {
            table: CheckTable::new(report),
            is_current,
            revision: 0,
            selected_index: 0,
            scroll: ScrollView::default(),
        }
    }

    fn select_item(&mut self, index: usize) {
        self.selected_index = index.min(self.table.item_count().saturating_sub(1));
        self.scroll.scroll_into_view(self.selected_index, &mut self.table);
    }

    /// Opens the selected diagnostic's location, or else the check's file, in the external editor.
    fn open_selected_location(&self, cx: &mut UiContext) {
        let Some((item, result)) = self.table.get_item(self.selected_index) else { return };
        let file = result.file().filter(|file| !file.contains(['*', '?', '[']));
        let open_file = |cx: &mut UiContext, Location { path, line }| {
            cx.effects
                .push(Effect::Edit { file: cx.workspace.to_absolute(&path), line: Some(line) });
        };
        if let Some(location) = item.location.clone() {
            open_file(cx, location);
        } else if let Some(file) = file.map(str::to_owned) {
            let workspace = cx.workspace.clone();
            let resolve_location =
                move || workspace.resolve_path(&file).map(|path| Location { path, line: 1 });
            cx.spawn_task(resolve_location, open_file);
        } else {
            cx.show_info("This check does not refer to a single file");
        }
    }

    fn build_waive_command(&self) -> Option<EngineCommand> {
        if !self.is_current {
            return None;
        }
        let (_, result) = self.table.get_item(self.selected_index)?;
        if !matches!(result.status(), Verdict::Failed | Verdict::Stale) {
            return None;
        }
        let waiver = Waiver::from_result(result)?;
        Some(match waiver.target {
            WaiverTarget::Criterion(id) => EngineCommand::WaiveCriterion(id),
            _ => EngineCommand::Waive(waiver),
        })
    }
}

impl Layer for ChecksScreen {
    fn key_scopes(&self) -> &'static [KeyScope] {
        &[KeyScope::Checks, KeyScope::Pager]
    }

    fn handle_action(&mut self, action: Action, cx: &mut UiContext) -> bool {
        match action {
            Action::Previous => self.select_item(self.selected_index.saturating_sub(1)),
            Action::Next => self.select_item(self.selected_index + 1),
            Action::Open => self.open_selected_location(cx),
            Action::Verify if self.is_current => {
                cx.send_command(EngineCommand::Verify);
                cx.close_layer();
            }
            Action::Waive => match self.build_waive_command() {
                Some(command) => cx.send_command(command),
                None => cx.show_info(
                    "Only a failed criterion, tests, structure or links row can be waived",
                ),
            },
            Action::Find => cx.open_search_prompt(""),
            Action::Copy => cx.copy_to_clipboard(self.table.report.to_string()),
            _ => return self.scroll.handle_action(action, &mut self.table),
        }
        true
    }

    fn poll_tasks(&mut self, cx: &mut UiContext) {
        let has_changed = std::mem::replace(&mut self.revision, cx.revision) != cx.revision;
        if self.is_current
            && has_changed
            && let Some(report) = &cx.state.work.report
            && *report != self.table.report
        {
            self.table = CheckTable::new(report.clone());
            self.selected_index = 0;
        }
    }

    fn draw(&mut self, area: Rect, frame: &mut Buffer, cx: &UiContext) -> Option<Position> {
        if self.table.names.is_empty() {
            let results = self.table.report.results().iter();
            self.table.names = results.map(|result| format_check_name(result, &cx.state)).collect();
        }
        let title = match self.table.report.format_basis() {
            _ if !self.is_current => "An earlier verification".to_owned(),
            Some(basis) => format!("Verification · {basis}"),
            None => "Verification".to_owned(),
        };
        let mut body = layout::draw_screen_frame(
            &title,
            &styles::render_verdict_counts(&self.table.report),
            area,
            frame,
        );
        body.width = body.width.min(MAX_TABLE_WIDTH);
        text::draw_rows(
            &render_header(body.width.into()),
            layout::split_off_top(&mut body, 1),
            frame,
        );
        self.table.cache.set_width(body.width);
        self.scroll.draw(&mut self.table, body, frame);
        if let Some((first, last)) = self.scroll.get_visible_item_bounds() {
            self.selected_index = self.selected_index.clamp(first, last);
        }
        self.scroll.draw_marker(|index| index == self.selected_index, frame);
        layout::draw_bottom_rule(self.scroll.is_at_end(), area, frame);
        None
    }

    fn list_hints(&self, _: &UiContext) -> Vec<KeyHint> {
        let create_hint = |action| KeyHint::new(KeyScope::Checks, action);
        let mut hints = vec![create_hint(Action::Next), create_hint(Action::Open)];
        hints.extend(self.is_current.then(|| create_hint(Action::Verify)));
        hints.extend(self.build_waive_command().map(|_| create_hint(Action::Waive)));
        hints.extend([KeyHint::new(KeyScope::Pager, Action::Find), KeyHint::back()]);
        hints
    }

    fn handle_click(&mut self, point: Position, cx: &mut UiContext) {
        match self.scroll.get_position_at(point.y) {
            Some(position) if position.item == self.selected_index => {
                _ = self.handle_action(Action::Open, cx)
            }
            Some(position) => self.selected_index = position.item,
            None => {}
        }
    }

    fn search_text(&mut self, query: &str, _: &UiContext) -> bool {
        self.scroll.search_text(query, &mut self.table)
    }
}
