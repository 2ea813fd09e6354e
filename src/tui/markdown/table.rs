//! Table layout with wrapped cells.

use std::iter::repeat;

use pulldown_cmark::Alignment;
use ratatui::text::Span;

use crate::tui::text::{self, Row, WrapMode, create_padding, create_span};
use crate::tui::theme::DIM;

const COLUMN_GAP: usize = 2;
/// If a column would have to wrap to fewer cells, the table is rendered as a list.
const MIN_COLUMN_WIDTH: usize = 6;

type Cell = Vec<Span<'static>>;

/// Cells in row-major order. The first record is the header.
pub(crate) struct Table {
    alignments: Vec<Alignment>,
    cells: Vec<Cell>,
}

impl Table {
    pub(crate) fn new(alignments: Vec<Alignment>) -> Self {
        Self { alignments, cells: Vec::new() }
    }

    /// Pads each of `records` with empty cells to the length of the longest.
    pub(crate) fn from_records(records: &[Vec<Cell>]) -> Self {
        let column_count = records.iter().map(Vec::len).max().unwrap_or(0);
        let pad_record = |record: &Vec<Cell>| {
            record.clone().into_iter().chain(repeat(Cell::new())).take(column_count)
        };
        Self {
            alignments: vec![Alignment::None; column_count],
            cells: records.iter().flat_map(pad_record).collect(),
        }
    }

    pub(crate) fn push_cell(&mut self, cell: Cell) {
        self.cells.push(cell);
    }

    pub(crate) fn render_rows(&self, width: usize) -> Vec<Row> {
        let records = || self.cells.chunks(self.alignments.len().max(1));
        let Some(widths) = compute_column_widths(records(), width) else {
            return render_as_list(records(), width);
        };
        let mut rows = Vec::new();
        for (index, record) in records().enumerate() {
            rows.extend(render_record(record, &widths, &self.alignments));
            if index == 0 {
                let rules: Vec<_> =
                    widths.iter().map(|&width| vec![text::render_rule(width)]).collect();
                rows.extend(render_record(&rules, &widths, &[]));
            }
        }
        rows
    }
}

/// Gives narrow columns their content width and divides the rest of `width` among the others.
/// Returns `None` if a column would shrink below [`MIN_COLUMN_WIDTH`].
fn compute_column_widths<'a>(
    records: impl Iterator<Item = &'a [Cell]>,
    width: usize,
) -> Option<Vec<usize>> {
    let mut widths: Vec<usize> = Vec::new();
    for record in records {
        widths.resize(widths.len().max(record.len()), 1);
        for (width, cell) in widths.iter_mut().zip(record) {
            *width = text::measure_width(cell).max(*width);
        }
    }
    let mut remaining_width = width.checked_sub(COLUMN_GAP * widths.len().saturating_sub(1))?;
    let mut narrowest_first: Vec<&mut usize> = widths.iter_mut().collect();
    narrowest_first.sort();
    let column_count = narrowest_first.len();
    for (assigned_count, width) in narrowest_first.into_iter().enumerate() {
        let max_width = remaining_width / (column_count - assigned_count);
        if max_width < MIN_COLUMN_WIDTH.min(*width) {
            return None;
        }
        *width = max_width.min(*width);
        remaining_width -= *width;
    }
    Some(widths)
}

fn render_record(record: &[Cell], widths: &[usize], alignments: &[Alignment]) -> Vec<Row> {
    let wrap_cell = |(cell, &width): (&Cell, _)| text::wrap_spans(cell, width, WrapMode::Word);
    let cells: Vec<_> = record.iter().zip(widths).map(wrap_cell).collect();
    let mut rows = vec![Row::default(); cells.iter().map(Vec::len).max().unwrap_or(0)];
    for (column, (cell, &width)) in cells.into_iter().zip(widths).enumerate() {
        let cell_rows = cell.into_iter().chain(repeat(Row::default()));
        for (row, cell_row) in rows.iter_mut().zip(cell_rows) {
            let padding = width.saturating_sub(text::measure_width(&cell_row.spans));
            let left_padding = match alignments.get(column) {
                Some(Alignment::Right) => padding,
                Some(Alignment::Center) => padding / 2,
                _ => 0,
            };
            row.push_span(create_padding(left_padding + if column == 0 { 0 } else { COLUMN_GAP }));
            row.spans.extend(cell_row.spans);
            row.push_span(create_padding(padding - left_padding));
        }
    }
    rows
}

fn render_as_list<'a>(mut records: impl Iterator<Item = &'a [Cell]>, width: usize) -> Vec<Row> {
    let header = records.next().unwrap_or_default();
    let mut rows = Vec::new();
    for record in records {
        if !rows.is_empty() {
            rows.push(Row::default());
        }
        for (name, cell) in header.iter().zip(record) {
            let field = [name.as_slice(), &[create_span(": ", DIM)], cell].concat();
            rows.extend(text::wrap_spans(&field, width, WrapMode::Word));
        }
    }
    if rows.is_empty() {
        rows.extend(header.iter().flat_map(|name| text::wrap_spans(name, width, WrapMode::Word)));
    }
    rows
}

#[cfg(test)]
mod tests {
    use crate::tui::markdown::render_markdown;
    use crate::tui::text::to_plain_text;

    const TABLE: &str = "| Crop | kg |\n|---|--:|\n| 大根 and winter leeks | 7 |";

    #[test]
    fn cells_wrap_and_align() {
        let expected = "Crop          kg\n────────────  ──\n大根 and       7\nwinter leeks";
        assert_eq!(to_plain_text(&render_markdown(TABLE, 16)), expected);
    }

    #[test]
    fn table_renders_as_list_below_minimum_width() {
        assert_eq!(
            to_plain_text(&render_markdown(TABLE, 9)),
            "Crop: 大\n根 and\nwinter\nleeks\nkg: 7"
        );
    }
}
