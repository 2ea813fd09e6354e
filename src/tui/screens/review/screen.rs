//! The state, input handling and drawing of the review screen.

use std::task::Poll;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Span;

use super::diff_list::DiffList;
use super::file::ReviewFile;
use super::file_edit::FileEdit;
use super::file_tree::FileTree;
use crate::change::{self, FileChange, HunkSelection};
use crate::conversation::{Batch, BatchOrigin, BatchState, DecisionRequest, DecisionResponse};
use crate::engine::EngineCommand;
use crate::id::{BatchId, DecisionId};
use crate::text_format::format_count;
use crate::tui::action::{Action, KeyHint, KeyScope};
use crate::tui::background_task::{self, BackgroundTask};
use crate::tui::context::{Layer, UiContext};
use crate::tui::layout;
use crate::tui::scroll::{ScrollContent, ScrollPosition, ScrollView};
use crate::tui::styles;
use crate::tui::text::{self, create_span};
use crate::tui::theme::DIM;
use crate::verify::{CheckKind, Location};
use crate::work::WorkState;
use crate::workspace::RelPath;

#[derive(Default)]
pub(crate) struct ReviewScreen {
    title: String,
    batch_id: Option<BatchId>,
    pending_decision: Option<DecisionId>,
    load_task: Option<BackgroundTask<Vec<ReviewFile>>>,
    diff_list: DiffList,
    file_tree: FileTree,
    /// An index into `diff_list.regions`.
    selected_region: usize,
    scroll: ScrollView,
    sidebar: Rect,
    file_edit: Option<FileEdit>,
}

/// The hunks that no test notices, in those of `changes` that give a file its probed content.
fn list_untested_hunks(work: &WorkState, changes: &[FileChange]) -> Vec<Location> {
    let find_version = |changes: &[FileChange], path: &RelPath| {
        changes.iter().find(|change| change.path == *path).map(|change| change.after)
    };
    let results = work.report.iter().flat_map(|report| report.results());
    let locations = results
        .filter(|result| result.kind() == CheckKind::Untested)
        .flat_map(|result| result.locations());
    let is_shown = |Location { path, .. }: &&Location| {
        find_version(changes, path) == find_version(&work.changes, path)
    };
    locations.filter(is_shown).cloned().collect()
}

impl ReviewScreen {
    /// Opens the diff of batch `id`, with approval keys if it awaits a decision.
    pub(crate) fn open_batch(id: BatchId, cx: &mut UiContext) {
        let Some(batch) = cx.state.batch(id) else {
            return cx.show_error(format!("there is no batch {id}"));
        };
        let decision = cx.state.pending_decision().filter(|decision| match decision.request {
            DecisionRequest::Batch { id: requested_id, .. } => requested_id == id,
            _ => false,
        });
        let title_prefix = if decision.is_some() { "Review " } else { "" };
        let screen = Self::new(
            format!("{title_prefix}{id}  {}", batch.summary),
            &batch.changes,
            &batch.shrunk_files,
            cx,
        );
        cx.open_layer(Self {
            batch_id: Some(id),
            pending_decision: decision.map(|decision| decision.id),
            ..screen
        });
    }

    /// Opens the combined diff of all batches of the current work.
    pub(crate) fn open_net_changes(cx: &mut UiContext) {
        match cx.state.work.changes.as_slice() {
            [] => cx.show_info("This work has not changed any file. /diff B1 shows a batch"),
            changes => {
                cx.open_layer(Self::new("The net change of the work".to_owned(), changes, &[], cx))
            }
        }
    }

    fn new(
        title: String,
        changes: &[FileChange],
        shrunk_files: &[RelPath],
        cx: &UiContext,
    ) -> Self {
        let store = cx.conversation_store.blob_store();
        let mut changes = changes.to_vec();
        changes.sort_by(|left, right| left.path.cmp(&right.path));
        let shrunk_files = shrunk_files.to_vec();
        let untested_hunks = list_untested_hunks(&cx.state.work, &changes);
        let load_file = move |change: FileChange| {
            let is_shrunk = shrunk_files.contains(&change.path);
            let locations = untested_hunks.iter().filter(|location| location.path == change.path);
            let untested_lines = locations.map(|location| location.line).collect();
            ReviewFile { untested_lines, ..ReviewFile::load_diff(&store, change, is_shrunk) }
        };
        let task = BackgroundTask::start(|| changes.into_iter().map(load_file).collect());
        Self { title, load_task: Some(task), ..Self::default() }
    }

    fn get_batch<'a>(&self, cx: &'a UiContext) -> Option<&'a Batch> {
        cx.state.batch(self.batch_id?)
    }

    fn get_selected_file_index(&self) -> usize {
        self.diff_list.regions.get(self.selected_region).map_or(0, |region| region.file_index)
    }

    /// Returns whether the first row of the region at `index` is visible.
    fn is_region_visible(&self, index: usize) -> bool {
        let Some(region) = self.diff_list.regions.get(index) else { return false };
        self.scroll.visible_rows().contains(&ScrollPosition::from_item(region.item_range.start))
    }

    fn select_region(&mut self, index: usize) {
        let Some(region) = self.diff_list.regions.get(index) else { return };
        let is_end_visible = self
            .scroll
            .visible_rows()
            .last()
            .is_some_and(|last| last.item >= region.item_range.end);
        if !(self.is_region_visible(index) && is_end_visible) {
            self.scroll.scroll_to(ScrollPosition::from_item(region.item_range.start));
        }
        self.selected_region = index;
    }

    fn toggle_selected_region(&mut self) {
        let Some(region) = self.diff_list.regions.get(self.selected_region) else { return };
        if let Some(file) = self.diff_list.files.get_mut(region.file_index) {
            file.toggle_inclusion(region.hunk_index);
        }
        self.diff_list.cache.clear();
    }

    fn approve_batch(&self, id: DecisionId, cx: &mut UiContext) {
        let amendments: Vec<_> =
            self.diff_list.files.iter().filter_map(ReviewFile::to_amendment).collect();
        let excluded_count = amendments
            .iter()
            .filter(|amendment| amendment.selection == HunkSelection::Nothing)
            .count();
        match amendments.len() {
            _ if self.load_task.is_some() || self.file_edit.is_some() => {
                cx.show_info("The diff is still loading")
            }
            0 => cx.submit_decision(id, DecisionResponse::Approve),
            _ if excluded_count == self.diff_list.files.len() => {
                let reject_key = cx.keymap.get_key_name(KeyScope::Approval, Action::Reject);
                cx.show_info(format!("Nothing is kept. {reject_key} rejects the batch"))
            }
            _ => cx.submit_decision(id, DecisionResponse::Amend(amendments)),
        }
    }

    fn open_in_editor(&mut self, cx: &mut UiContext) {
        let file_index = self.get_selected_file_index();
        let Some(file) = self.diff_list.files.get(file_index) else { return };
        if file.change.after.is_none_or(|after| after.is_symlink()) {
            let path = &file.change.path;
            return cx.show_error(format!(
                "cannot edit {path}: the batch deletes it or makes it a symbolic link"
            ));
        }
        self.file_edit.get_or_insert_with(|| FileEdit::start(file_index, file, cx));
    }

    fn poll_file_edit(&mut self, cx: &mut UiContext) {
        let Some(edit) = &mut self.file_edit else { return };
        let Poll::Ready(result) = edit.poll_result(cx) else { return };
        let file_index = edit.file_index;
        self.file_edit = None;
        match result {
            Ok(Some(edited_file)) => {
                let mut files = std::mem::take(&mut self.diff_list.files);
                files[file_index] = edited_file;
                self.diff_list = DiffList::new(files, true);
                self.select_file(file_index);
            }
            Ok(None) => {}
            Err(error) => cx.show_error(error),
        }
    }

    fn select_file(&mut self, file_index: usize) {
        self.select_region(
            self.diff_list.regions.partition_point(|region| region.file_index < file_index),
        );
    }

    fn copy_patch(&self, cx: &mut UiContext) {
        let blob_store = cx.conversation_store.blob_store();
        let changes: Vec<_> = self.diff_list.files.iter().map(|file| file.change.clone()).collect();
        let format_patch = move || -> change::Result<String> {
            changes.iter().map(|change| change::format_unified_diff(&blob_store, change)).collect()
        };
        cx.spawn_task(format_patch, UiContext::copy_to_clipboard);
    }

    /// Returns the engine command for `action`, if the state of the batch permits it.
    fn build_batch_command(&self, action: Action, cx: &UiContext) -> Option<EngineCommand> {
        let batch = self.get_batch(cx)?;
        match (action, batch.state) {
            (Action::Undo, BatchState::Applied) => Some(EngineCommand::Undo(batch.id.into())),
            (Action::Redo, BatchState::Undone) => Some(EngineCommand::Redo(batch.id.into())),
            (Action::MarkUserEdit, BatchState::Applied)
                if batch.origin == BatchOrigin::Captured =>
            {
                Some(EngineCommand::MarkUserEdit(
                    batch.id,
                    self.diff_list.files.get(self.get_selected_file_index())?.change.path.clone(),
                ))
            }
            _ => None,
        }
    }

    fn get_sidebar_offset(&self) -> usize {
        layout::compute_first_visible_index(
            self.file_tree.find_row_index(self.get_selected_file_index()),
            self.file_tree.row_count(),
            self.sidebar.height.into(),
        )
    }

    /// Returns the preferred sidebar width, which is 0 for a single file.
    fn measure_sidebar(&self) -> usize {
        if self.diff_list.files.len() < 2 { 0 } else { self.file_tree.width() }
    }

    /// Renders the batch state, the file count and the line counts, for the title bar.
    fn render_summary(&self, cx: &UiContext) -> Vec<Span<'static>> {
        let files = &self.diff_list.files;
        let mut parts = Vec::new();
        if self.pending_decision.is_none()
            && let Some(batch) = self.get_batch(cx)
        {
            parts.push(styles::render_batch_state(batch.state));
        }
        parts.extend([create_span(format_count(files.len(), "file"), DIM), create_span("", DIM)]);
        let mut summary = styles::join_with_dots(parts);
        summary.extend(styles::render_line_counts(files.iter().map(|file| &file.change)));
        summary
    }

    fn draw_file_tree(&self, frame: &mut Buffer) {
        let files = &self.diff_list.files;
        let selected_index = self.get_selected_file_index();
        for (area, row_index) in self.sidebar.rows().zip(self.get_sidebar_offset()..) {
            let row =
                self.file_tree.render_row(row_index, files, selected_index, area.width.into());
            text::draw_rows(&row, area, frame);
        }
    }
}

impl Layer for ReviewScreen {
    fn key_scopes(&self) -> &'static [KeyScope] {
        &[KeyScope::Approval, KeyScope::Review, KeyScope::Pager]
    }

    fn handle_action(&mut self, action: Action, cx: &mut UiContext) -> bool {
        let previous = self.selected_region.wrapping_sub(1);
        let next = self.selected_region + 1;
        let region_count = self.diff_list.regions.len();
        match (action, self.pending_decision) {
            (Action::Approve, Some(id)) => self.approve_batch(id, cx),
            (Action::Reject, Some(id)) => cx.open_feedback_prompt(id),
            (Action::Toggle, Some(_)) => self.toggle_selected_region(),
            (Action::Edit, Some(_)) => self.open_in_editor(cx),
            (Action::Next, _) => self.select_region(next % region_count.max(1)),
            (Action::Previous, _) => self.select_region(previous),
            (Action::Down, _) if self.is_region_visible(next) => self.selected_region = next,
            (Action::Up, _) if self.is_region_visible(previous) => self.selected_region = previous,
            (Action::Find, _) => cx.open_search_prompt(""),
            (Action::Copy, _) => self.copy_patch(cx),
            _ => match self.build_batch_command(action, cx) {
                Some(command) => {
                    cx.send_command(command);
                    cx.close_layer();
                }
                None => return self.scroll.handle_action(action, &mut self.diff_list),
            },
        }
        true
    }

    fn poll_tasks(&mut self, cx: &mut UiContext) {
        self.poll_file_edit(cx);
        if let Some(files) = background_task::take_result(&mut self.load_task) {
            let paths: Vec<_> = files.iter().map(|file| file.change.path.as_str()).collect();
            self.file_tree = FileTree::new(&paths, self.pending_decision.is_some());
            self.diff_list = DiffList::new(files, self.pending_decision.is_some());
        }
    }

    fn draw(&mut self, area: Rect, frame: &mut Buffer, cx: &UiContext) -> Option<Position> {
        if let Some(task) = &self.load_task {
            let body = layout::draw_screen_frame(&self.title, &[], area, frame);
            text::draw_rows(
                &[styles::render_progress("Comparing", task.elapsed()).into()],
                body,
                frame,
            );
            return None;
        }
        let body = layout::draw_screen_frame(&self.title, &self.render_summary(cx), area, frame);
        let sidebar_width = self.measure_sidebar().min(usize::from(area.width) * 3 / 10);
        let (sidebar, body) = layout::split_sidebar(sidebar_width as u16, body, frame);
        self.sidebar = sidebar;
        self.diff_list.cache.set_width(body.width);
        self.scroll.draw(&mut self.diff_list, body, frame);
        if let Some((first, last)) = self.scroll.get_visible_item_bounds() {
            let first_region = self.diff_list.find_region_index(first);
            let last_region = self.diff_list.find_region_index(last);
            self.selected_region = self.selected_region.clamp(first_region, last_region);
        }
        if self.diff_list.regions.len() > 1
            && let Some(region) = self.diff_list.regions.get(self.selected_region)
        {
            self.scroll.draw_marker(|index| region.item_range.contains(&index), frame);
        }
        self.draw_file_tree(frame);
        layout::draw_bottom_rule(self.scroll.is_at_end(), area, frame);
        None
    }

    fn list_hints(&self, cx: &UiContext) -> Vec<KeyHint> {
        let approval_hint = |action| KeyHint::new(KeyScope::Approval, action);
        let review_hint = |action| KeyHint::new(KeyScope::Review, action);
        let mut hints = Vec::new();
        if self.pending_decision.is_some() {
            hints.extend([
                approval_hint(Action::Approve).with_label("apply"),
                approval_hint(Action::Reject),
            ]);
            hints.extend([Action::Toggle, Action::Edit].map(review_hint));
        }
        let batch_actions = [Action::Undo, Action::Redo, Action::MarkUserEdit].into_iter();
        hints.extend(
            batch_actions
                .filter(|&action| self.build_batch_command(action, cx).is_some())
                .map(review_hint),
        );
        hints.extend((self.diff_list.regions.len() > 1).then(|| review_hint(Action::Next)));
        hints.extend(
            [Action::Down, Action::Find].map(|action| KeyHint::new(KeyScope::Pager, action)),
        );
        hints.push(KeyHint::back());
        hints
    }

    fn handle_click(&mut self, point: Position, _: &mut UiContext) {
        if self.sidebar.contains(point) {
            let row_index = self.get_sidebar_offset() + usize::from(point.y - self.sidebar.y);
            let Some(file_index) = self.file_tree.get_file_index(row_index) else { return };
            self.select_file(file_index);
            if self.file_tree.is_checkbox_at(row_index, usize::from(point.x - self.sidebar.x)) {
                self.toggle_selected_region();
            }
        } else if let Some(position) = self.scroll.get_position_at(point.y) {
            self.selected_region = self.diff_list.find_region_index(position.item);
            if self.pending_decision.is_some()
                && let Some(region) = self.diff_list.regions.get(self.selected_region)
                && region.item_range.start == position.item
            {
                self.toggle_selected_region();
            }
        }
    }

    fn is_busy(&self) -> bool {
        self.load_task.is_some()
    }

    fn search_text(&mut self, query: &str, _: &UiContext) -> bool {
        self.scroll.search_text(query, &mut self.diff_list)
    }

    fn decision_id(&self) -> Option<DecisionId> {
        self.pending_decision
    }

    fn text_area(&self) -> Option<Rect> {
        (self.diff_list.item_count() > 0).then(|| self.scroll.area())
    }
}
