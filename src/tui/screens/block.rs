//! The content units of a page or a card.

use ratatui::style::Style;
use ratatui::text::Span;

use crate::tui::markdown;
use crate::tui::text::{self, Row, WrapMode, create_span};
use crate::tui::theme::PLAIN;

type Spans = Vec<Span<'static>>;

pub(crate) enum Block {
    /// `prefix` starts the first row, and the other rows are indented by its width.
    Text { prefix: Spans, text: Spans, wrap_mode: WrapMode },
    /// The first record is the header.
    Table(Vec<Vec<Spans>>),
}

impl Block {
    pub(crate) fn from_text(text: impl Into<String>, style: Style) -> Self {
        Self::Text {
            prefix: Vec::new(),
            text: vec![create_span(text.into(), style)],
            wrap_mode: WrapMode::Word,
        }
    }

    /// Returns one block for each line of `text`, with whitespace preserved.
    pub(crate) fn from_verbatim_lines(text: &str) -> impl Iterator<Item = Self> {
        text.lines().map(|line| Self::Text {
            prefix: Vec::new(),
            text: vec![create_span(line.to_owned(), PLAIN)],
            wrap_mode: WrapMode::Code,
        })
    }

    pub(crate) fn render_rows(&self, width: usize) -> Vec<Row> {
        match self {
            Self::Text { prefix, text, wrap_mode } => {
                text::wrap_with_prefix(prefix, text, width, *wrap_mode)
            }
            Self::Table(records) => markdown::Table::from_records(records).render_rows(width),
        }
    }

    /// Returns the unstyled text, for search and copy. Table cells are separated by tabs.
    pub(super) fn to_plain_text(&self) -> String {
        let join_spans =
            |spans: &Spans| spans.iter().map(|span| &*span.content).collect::<String>();
        let join_cells =
            |cells: &Vec<Spans>| cells.iter().map(join_spans).collect::<Vec<_>>().join("\t");
        match self {
            Self::Text { prefix, text, .. } => join_spans(prefix) + &join_spans(text),
            Self::Table(records) => records.iter().map(join_cells).collect::<Vec<_>>().join("\n"),
        }
    }
}
