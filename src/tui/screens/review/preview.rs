//! The short diff on a batch's card.

use super::diff_list::render_diff_lines;
use super::file::ReviewFile;
use crate::change::{BlobStore, DiffLine, DiffLineKind, FileChange, Hunk};
use crate::tui::styles;
use crate::tui::text::{self, Row, WrapMode, create_span};
use crate::tui::theme::{DIM, WARNING};
use crate::workspace::Secrets;

/// The most files and diff lines that a card shows at any terminal size.
const MAX_FILES: usize = 20;
const MAX_LINES: usize = 100;
/// The most files that a card lists if it cannot show the whole diff.
const MAX_ABRIDGED_FILES: usize = 8;
/// The diff of a file with more changed lines is not computed for a card.
const MAX_COMPARED_LINES: usize = 2000;
const MAX_LINE_BYTES: usize = 2000;
/// Fewer rows for a file would show no removed and added line before the `…`.
const MIN_ROWS_PER_FILE: usize = 3;

/// The start of the diff of each of a batch's first files.
#[derive(Default)]
pub(crate) struct DiffPreview {
    files: Vec<FilePreview>,
}

struct FilePreview {
    /// Has one hunk, with the changed lines and the non-blank lines next to them.
    file: ReviewFile,
    is_truncated: bool,
}

pub(crate) struct RenderedPreview {
    pub rows: Vec<Row>,
    /// Whether `rows` show every file and every changed line.
    pub is_complete: bool,
}

impl DiffPreview {
    /// Reads the blob store. A file without changed lines can be a large binary, so it is compared
    /// only if `is_proposal`.
    pub(crate) fn load(
        store: &BlobStore,
        secrets: &Secrets,
        changes: &[FileChange],
        is_proposal: bool,
    ) -> Self {
        let load_file = |change: &FileChange| {
            let line_count = change.lines_added.saturating_add(change.lines_removed);
            let is_secret = change.paths().any(|path| secrets.is_secret(path));
            if is_secret || line_count > MAX_COMPARED_LINES || (line_count == 0 && !is_proposal) {
                let file = ReviewFile::from_hunks(change.clone(), Vec::new(), Vec::new());
                FilePreview { file, is_truncated: is_secret || line_count > 0 }
            } else {
                FilePreview::from_file(ReviewFile::load_diff(store, change.clone(), false))
            }
        };
        Self { files: changes.iter().take(MAX_FILES).map(load_file).collect() }
    }

    /// Renders `changes` in full if that takes at most `max_complete_rows`. Otherwise it lists the
    /// files, which share `max_abridged_rows` for the start of their diffs.
    pub(crate) fn render_rows(
        &self,
        changes: &[FileChange],
        max_complete_rows: usize,
        max_abridged_rows: usize,
        width: usize,
    ) -> RenderedPreview {
        let is_available =
            self.files.len() == changes.len() && self.files.iter().all(|file| !file.is_truncated);
        if is_available
            && let Some(rows) = [true, false]
                .into_iter()
                .find_map(|has_context| self.render_all(has_context, max_complete_rows, width))
        {
            return RenderedPreview { rows, is_complete: true };
        }
        let listed_count = changes.len().min(MAX_ABRIDGED_FILES);
        let max_body_rows = max_abridged_rows.saturating_sub(listed_count);
        let mut bodies = self.render_starts(listed_count, max_body_rows, width).into_iter();
        let mut rows = Vec::new();
        for change in &changes[..listed_count] {
            rows.extend(render_header(change, width));
            rows.extend(bodies.next().unwrap_or_default());
        }
        rows.extend(styles::render_omitted_count(changes.len() - listed_count, "more file", width));
        RenderedPreview { rows, is_complete: false }
    }

    /// Renders the start of each of the first `file_count` diffs, in `max_rows` together. Shorter
    /// diffs are rendered first, and leave the rest of their share to the longer ones.
    fn render_starts(&self, file_count: usize, mut max_rows: usize, width: usize) -> Vec<Vec<Row>> {
        let mut files: Vec<_> = self.files.iter().take(file_count).enumerate().collect();
        files.sort_by_key(|(_, file)| file.list_lines(false).count());
        let mut bodies = vec![Vec::new(); files.len()];
        for (rank, (index, file)) in files.iter().enumerate() {
            if max_rows >= MIN_ROWS_PER_FILE {
                let share = (max_rows / (files.len() - rank)).max(MIN_ROWS_PER_FILE);
                bodies[*index] = file.render_start(share, width);
                max_rows -= bodies[*index].len();
            }
        }
        bodies
    }

    /// Returns `None` if the result exceeds `max_rows`.
    fn render_all(&self, has_context: bool, max_rows: usize, width: usize) -> Option<Vec<Row>> {
        let line_counts = self.files.iter().map(|file| file.list_lines(has_context).count() + 1);
        if line_counts.sum::<usize>() > max_rows {
            return None;
        }
        let mut rows = Vec::new();
        for file in &self.files {
            rows.extend(render_header(&file.file.change, width));
            rows.extend(file.render_body(has_context, MAX_LINES, width));
        }
        (rows.len() <= max_rows).then_some(rows)
    }
}

impl FilePreview {
    fn from_file(mut file: ReviewFile) -> Self {
        let hunks = std::mem::take(&mut file.hunks);
        let mut relevant_lines = hunks.iter().flat_map(list_relevant_lines).peekable();
        let mut lines = Vec::new();
        while lines.len() < MAX_LINES
            && let Some(line) = relevant_lines.next_if(|line| line.text.len() <= MAX_LINE_BYTES)
        {
            lines.push(line.clone());
        }
        file.hunks = vec![Hunk { heading: String::new(), lines }];
        Self { file, is_truncated: relevant_lines.peek().is_some() }
    }

    fn list_lines(&self, has_context: bool) -> impl Iterator<Item = &DiffLine> {
        let lines = self.file.hunks.iter().flat_map(|hunk| &hunk.lines);
        lines.filter(move |line| has_context || line.kind != DiffLineKind::Context)
    }

    fn render_body(&self, has_context: bool, max_lines: usize, width: usize) -> Vec<Row> {
        let notes = self.file.notes.iter().map(|note| format!("! {note}"));
        let mut rows: Vec<_> =
            notes.flat_map(|note| text::wrap_text(&note, WARNING, width)).collect();
        let lines: Vec<_> = self.list_lines(has_context).take(max_lines).cloned().collect();
        if !lines.is_empty() {
            rows.extend(render_diff_lines(&self.file, &lines, true, width));
        }
        rows
    }

    /// Renders at most `max_rows`. The last one is an ellipsis if changed lines are omitted.
    fn render_start(&self, max_rows: usize, width: usize) -> Vec<Row> {
        let mut rows = self.render_body(false, max_rows + 1, width);
        if self.is_truncated || rows.len() > max_rows {
            rows.truncate(max_rows - 1);
            rows.push(create_span("  …", DIM).into());
        }
        rows
    }
}

/// Lists the changed lines of `hunk`, and the non-blank lines that are adjacent to one.
fn list_relevant_lines(hunk: &Hunk) -> impl Iterator<Item = &DiffLine> {
    let is_changed = |line: &DiffLine| line.kind != DiffLineKind::Context;
    hunk.lines.iter().enumerate().filter_map(move |(index, line)| {
        let neighbors = &hunk.lines[index.saturating_sub(1)..hunk.lines.len().min(index + 2)];
        let is_context = !line.text.trim().is_empty() && neighbors.iter().any(is_changed);
        (is_changed(line) || is_context).then_some(line)
    })
}

/// Renders the path, which wraps instead of being truncated, and the line counts.
fn render_header(change: &FileChange, width: usize) -> Vec<Row> {
    let counts = styles::render_line_counts([change]);
    let name_width = width.saturating_sub(text::measure_width(&counts) + 1);
    let mut rows = text::wrap_spans(&styles::render_file_name(change), name_width, WrapMode::Code);
    rows[0] = text::justify_row(&rows[0].spans, &counts, width);
    rows
}
