//! A structured document, independent of the output format, and its plain text rendering.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::round::Stage;

/// A specification or a design that the user is asked to confirm.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    pub stage: Stage,
    /// A prefix of the hash of `content`. A confirmation applies only to this version.
    pub version: String,
    pub document: Document,
    pub content: serde_json::Value,
    /// The proposal as text for the user's editor.
    #[serde(rename = "editable", default, skip_serializing_if = "String::is_empty")]
    pub editable_text: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Document {
    pub title: String,
    pub sections: Vec<Section>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Section {
    pub title: String,
    pub lines: Vec<Line>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LineMarker {
    Added,
    Changed,
    Retired,
    Passed,
    Failed,
    Note,
}

/// A tree entry or a table row. The first of several consecutive rows is the table's header.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Line {
    pub depth: usize,
    #[serde(rename = "sign", skip_serializing_if = "Option::is_none")]
    pub marker: Option<LineMarker>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// Whether the line differs from the version that the user last saw.
    #[serde(rename = "marked", skip_serializing_if = "std::ops::Not::not")]
    pub is_changed: bool,
    /// Whether the line is only in the version that the user last saw.
    #[serde(rename = "removed", skip_serializing_if = "std::ops::Not::not")]
    pub is_removed: bool,
    /// Whether the line had another position or parent in the version that the user last saw.
    #[serde(rename = "moved", skip_serializing_if = "std::ops::Not::not")]
    pub is_moved: bool,
    /// The cells of a table row. If not empty, `id` and `text` are unused.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cells: Vec<String>,
}

impl LineMarker {
    pub(crate) fn symbol(self) -> char {
        match self {
            Self::Added => '+',
            Self::Changed => '~',
            Self::Retired => '−',
            Self::Passed => '✓',
            Self::Failed => '✗',
            Self::Note => '·',
        }
    }
}

impl Line {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub(crate) fn with_id(id: impl ToString, text: impl Into<String>) -> Self {
        Self { id: Some(id.to_string()), ..Self::new(text) }
    }

    pub(crate) fn from_cells(cells: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { cells: cells.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    pub(crate) fn with_depth(self, depth: usize) -> Self {
        Self { depth, ..self }
    }

    pub(crate) fn with_marker(self, marker: impl Into<Option<LineMarker>>) -> Self {
        Self { marker: marker.into(), ..self }
    }

    /// The indentation in columns. It is capped because a stored line can have any `depth`.
    pub(crate) fn indent_width(&self) -> usize {
        2 * self.depth.min(8)
    }

    pub(crate) fn is_row(&self) -> bool {
        !self.cells.is_empty()
    }

    /// Formats `text` with a label if the line was removed or moved.
    pub(crate) fn format_text(&self) -> Cow<'_, str> {
        if self.is_removed {
            format!("(removed) {}", self.text).into()
        } else if self.is_moved {
            format!("(moved) {}", self.text).into()
        } else {
            Cow::Borrowed(&self.text)
        }
    }
}

impl Document {
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), sections: Vec::new() }
    }

    /// Appends a section, unless `lines` is empty.
    pub(crate) fn with_section(
        mut self,
        title: impl Into<String>,
        lines: impl IntoIterator<Item = Line>,
    ) -> Self {
        let lines: Vec<Line> = lines.into_iter().collect();
        if !lines.is_empty() {
            self.sections.push(Section { title: title.into(), lines });
        }
        self
    }

    /// Appends a section that consists of one table, unless `rows` is empty.
    pub(crate) fn with_table(
        self,
        title: impl Into<String>,
        header: &[&str],
        rows: impl IntoIterator<Item = Line>,
    ) -> Self {
        let mut rows = rows.into_iter().peekable();
        let header = rows.peek().map(|_| Line::from_cells(header.iter().copied()));
        self.with_section(title, header.into_iter().chain(rows))
    }
}

/// Formats the document as plain text with aligned table columns.
impl fmt::Display for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.title)?;
        for section in &self.sections {
            writeln!(f, "\n{}", section.title.replace('\n', " "))?;
            for block in section.lines.chunk_by(|a, b| a.is_row() == b.is_row()) {
                let widths = compute_column_widths(block);
                for line in block {
                    write_line(f, line, &widths)?;
                }
            }
        }
        Ok(())
    }
}

/// A wider cell shifts only the rest of its own row, and does not widen the column.
const MAX_COLUMN_WIDTH: usize = 48;

fn compute_column_widths(rows: &[Line]) -> Vec<usize> {
    let column_count = rows.iter().map(|row| row.cells.len()).max().unwrap_or(0);
    let compute_width = |column: usize| {
        let cells = rows.iter().filter_map(|row| row.cells.get(column));
        let widths = cells.map(|cell| textwrap::core::display_width(cell));
        widths.filter(|&width| width <= MAX_COLUMN_WIDTH).max().unwrap_or(0)
    };
    (0..column_count).map(compute_width).collect()
}

fn write_line(f: &mut fmt::Formatter<'_>, line: &Line, widths: &[usize]) -> fmt::Result {
    let mut text =
        format!("{} {}", if line.is_changed { '•' } else { ' ' }, " ".repeat(line.indent_width()));
    // Continuation lines get extra indentation, so that text cannot imitate a separate entry.
    let continuation = format!("\n{}", " ".repeat(6 + line.indent_width()));
    match line.marker {
        Some(marker) => text.extend([marker.symbol(), ' ']),
        None if line.is_row() => text.push_str("  "),
        None => {}
    }
    if let Some(id) = &line.id {
        text.extend([id, "  "]);
    }
    text.push_str(&line.format_text());
    for (cell, width) in line.cells.iter().zip(widths) {
        let padding = width.saturating_sub(textwrap::core::display_width(cell)) + 2;
        text.extend([cell.as_str(), &" ".repeat(padding)]);
    }
    writeln!(f, "{}", text.trim_end().replace('\n', &continuation))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indentation_is_bounded_for_any_depth() {
        let document = Document::new("Deep")
            .with_section("", [Line::with_id("A", "Moss").with_depth(usize::MAX)]);
        assert!(document.to_string().len() < 80 && document.to_markdown().len() < 80);
    }
}
