//! Converts a round's documents (proposals, requirements and results) to pages.

use ratatui::text::Span;

use super::{Block, Page};
use crate::round::{Document, Line, LineMarker};
use crate::tui::text::{WrapMode, create_padding, create_span};
use crate::tui::theme::{ACCENT, BOLD, DIM, ERROR, PLAIN, SUCCESS, WARNING};

const CHANGE_MARKER: &str = "• ";

pub(crate) fn build_page(document: &Document) -> Page {
    let mut lines = document.sections.iter().flat_map(|section| &section.lines);
    let has_changes = lines.any(|line| line.is_changed);
    let mut page = Page::new(&document.title);
    if has_changes {
        let legend = create_span("changed since the last version", DIM);
        page = page.with_status(vec![create_span(CHANGE_MARKER, WARNING), legend]);
    }
    for section in &document.sections {
        page = page.with_section(&section.title, build_blocks(&section.lines, has_changes));
    }
    page
}

/// If `has_changes`, each line starts with a column for the change marker.
pub(crate) fn build_blocks(lines: &[Line], has_changes: bool) -> Vec<Block> {
    let groups = lines.chunk_by(|left, right| left.is_row() && right.is_row());
    groups
        .map(|group| match group {
            [line] if !line.is_row() => build_text_block(line, has_changes),
            rows => build_table_block(rows, has_changes),
        })
        .collect()
}

fn build_text_block(line: &Line, has_changes: bool) -> Block {
    let mut prefix = vec![create_padding(line.indent_width())];
    prefix.splice(..0, has_changes.then(|| render_change_marker(line)));
    prefix.extend(line.marker.map(render_line_marker));
    prefix.extend(line.id.iter().map(|id| create_span(format!("{id}  "), ACCENT)));
    let style =
        if line.is_removed || line.marker == Some(LineMarker::Retired) { DIM } else { PLAIN };
    Block::Text {
        prefix,
        text: vec![create_span(line.format_text().into_owned(), style)],
        wrap_mode: WrapMode::Word,
    }
}

fn build_table_block(rows: &[Line], has_changes: bool) -> Block {
    let has_line_markers = rows.iter().any(|row| row.marker.is_some());
    let build_record = |(index, line): (usize, &Line)| {
        let style = if index == 0 { BOLD } else { PLAIN };
        let mut cells: Vec<_> =
            line.cells.iter().map(|cell| vec![create_span(cell.clone(), style)]).collect();
        if let Some(first_cell) = cells.first_mut() {
            first_cell.splice(
                ..0,
                has_line_markers.then(|| line.marker.map_or(create_padding(2), render_line_marker)),
            );
            first_cell.splice(..0, has_changes.then(|| render_change_marker(line)));
        }
        cells
    };
    Block::Table(rows.iter().enumerate().map(build_record).collect())
}

fn render_change_marker(line: &Line) -> Span<'static> {
    if line.is_changed { create_span(CHANGE_MARKER, WARNING) } else { create_padding(2) }
}

fn render_line_marker(marker: LineMarker) -> Span<'static> {
    let style = match marker {
        LineMarker::Added | LineMarker::Passed => SUCCESS,
        LineMarker::Retired | LineMarker::Failed => ERROR,
        LineMarker::Changed => WARNING,
        LineMarker::Note => DIM,
    };
    create_span(format!("{} ", marker.symbol()), style)
}
