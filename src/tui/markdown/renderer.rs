//! Converts Markdown parser events to styled rows.

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use ratatui::style::Style;
use ratatui::text::Span;

use super::table::Table;
use crate::tui::highlight::Highlighter;
use crate::tui::text::{self, Row, WrapMode, create_padding, create_span};
use crate::tui::theme::{ACCENT, BOLD, DIM, PLAIN, SUCCESS, TITLE};

/// Code beyond this many bytes per reply is not highlighted, which bounds the layout time.
pub(super) const MAX_HIGHLIGHTED_BYTES: usize = 24 << 10;

pub(crate) fn render_markdown(markdown: &str, width: usize) -> Vec<Row> {
    render_fragment(markdown, width, MAX_HIGHLIGHTED_BYTES)
}

/// Renders `markdown`, highlighting at most `highlight_budget` bytes of code.
pub(super) fn render_fragment(markdown: &str, width: usize, highlight_budget: usize) -> Vec<Row> {
    let mut renderer = Renderer { width, highlight_budget, ..Renderer::default() };
    create_parser(markdown).for_each(|event| renderer.handle_event(event));
    renderer.flush_text();
    renderer.rows
}

/// Returns the source text of each code block in `markdown`.
pub(crate) fn extract_code_blocks(markdown: &str) -> Vec<String> {
    let mut blocks = Vec::new();
    let mut open_block = None;
    for event in create_parser(markdown) {
        match (event, &mut open_block) {
            (Event::Start(Tag::CodeBlock(_)), _) => open_block = Some(String::new()),
            (Event::Text(text), Some(code)) => code.push_str(&text),
            (Event::End(TagEnd::CodeBlock), _) => blocks.extend(open_block.take()),
            _ => {}
        }
    }
    blocks
}

fn create_parser(markdown: &str) -> Parser<'_> {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    Parser::new_ext(markdown, options)
}

/// The marker or indentation that a block quote or list item adds before its rows.
struct LinePrefix {
    /// The prefix of the next row: the marker for the first row, then `continuation`.
    next: Span<'static>,
    continuation: Span<'static>,
}

#[derive(Default)]
struct Renderer {
    width: usize,
    rows: Vec<Row>,
    prefixes: Vec<LinePrefix>,
    /// The next item number of each open list, or `None` for an unordered list.
    list_counters: Vec<Option<u64>>,
    styles: Vec<Style>,
    pending_spans: Vec<Span<'static>>,
    /// The URL of each open link, and the index in `pending_spans` where its text starts.
    links: Vec<(String, usize)>,
    /// The language and the text of the open code block.
    code_block: Option<(String, String)>,
    table: Option<Table>,
    /// The remaining number of code bytes to highlight.
    highlight_budget: usize,
    needs_blank_row: bool,
}

impl Renderer {
    fn handle_event(&mut self, event: Event) {
        match event {
            Event::Start(tag) => self.start_tag(tag),
            Event::End(tag) => self.end_tag(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                match &mut self.code_block {
                    Some((_, code)) => code.push_str(&text),
                    None if self.table.is_some() && &*text == "<br>" => self.push_text("\n", PLAIN),
                    None => self.push_text(&text, PLAIN),
                }
            }
            Event::Code(code) => self.push_text(&code, ACCENT),
            // Soft breaks are preserved, because a chat reply uses them as line breaks.
            Event::SoftBreak | Event::HardBreak => self.push_text("\n", PLAIN),
            Event::TaskListMarker(true) => self.push_text("[x] ", SUCCESS),
            Event::TaskListMarker(false) => self.push_text("[ ] ", DIM),
            Event::Rule => {
                self.flush_text();
                self.emit_rows(vec![text::render_rule(self.get_available_width()).into()]);
                self.needs_blank_row = true;
            }
            _ => {}
        }
    }

    fn start_tag(&mut self, tag: Tag) {
        match tag {
            Tag::Emphasis => self.push_style(PLAIN.italic()),
            Tag::Strong | Tag::TableHead => self.push_style(BOLD),
            Tag::Strikethrough => self.push_style(PLAIN.crossed_out()),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push((dest_url.into_string(), self.pending_spans.len()));
                self.push_style(PLAIN.underlined());
            }
            block => {
                self.flush_text();
                self.start_block(block);
            }
        }
    }

    fn start_block(&mut self, tag: Tag) {
        match tag {
            Tag::Heading { level, .. } => {
                self.push_style(if level <= HeadingLevel::H2 { TITLE } else { BOLD });
            }
            Tag::BlockQuote(_) => {
                self.flush_blank_row();
                self.prefixes.push(LinePrefix {
                    next: create_span("▎ ", DIM),
                    continuation: create_span("▎ ", DIM),
                });
            }
            Tag::List(first_number) => self.list_counters.push(first_number),
            Tag::Item => {
                self.flush_blank_row();
                let marker = match self.list_counters.last_mut() {
                    Some(Some(number)) => format!("{}. ", std::mem::replace(number, *number + 1)),
                    _ => "• ".to_owned(),
                };
                let continuation = create_padding(marker.chars().count());
                self.prefixes.push(LinePrefix { next: create_span(marker, DIM), continuation });
            }
            Tag::CodeBlock(CodeBlockKind::Fenced(info)) => {
                let language = info.split([' ', ',', ':']).next().unwrap_or_default();
                self.code_block = Some((language.to_owned(), String::new()));
            }
            Tag::CodeBlock(CodeBlockKind::Indented) | Tag::HtmlBlock => {
                self.code_block = Some(Default::default());
            }
            Tag::Table(alignments) => self.table = Some(Table::new(alignments)),
            _ => {}
        }
    }

    fn end_tag(&mut self, tag: TagEnd) {
        match (tag, &mut self.table) {
            (TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough | TagEnd::TableHead, _) => {
                self.styles.pop();
            }
            (TagEnd::Link | TagEnd::Image, _) => self.end_link(),
            (TagEnd::TableCell, Some(table)) => {
                table.push_cell(std::mem::take(&mut self.pending_spans))
            }
            (TagEnd::TableRow, _) => {}
            (TagEnd::Item, _) => {
                self.flush_text();
                if self.prefixes.last().is_some_and(|prefix| prefix.next != prefix.continuation) {
                    self.emit_rows(vec![Row::default()]);
                }
                self.prefixes.pop();
            }
            (TagEnd::List(_), _) => {
                self.list_counters.pop();
                self.needs_blank_row |= self.list_counters.is_empty();
            }
            (block, _) => self.end_block(block),
        }
    }

    fn end_block(&mut self, tag: TagEnd) {
        self.flush_text();
        if let Some((language, code)) = self.code_block.take() {
            let rows = render_code_block(
                &language,
                &code,
                self.get_available_width(),
                &mut self.highlight_budget,
            );
            self.emit_rows(rows);
        }
        if let Some(table) = self.table.take() {
            self.emit_rows(table.render_rows(self.get_available_width()));
        }
        match tag {
            TagEnd::Heading(_) => drop(self.styles.pop()),
            TagEnd::BlockQuote(_) => drop(self.prefixes.pop()),
            _ => {}
        }
        self.needs_blank_row = true;
    }

    /// Appends the URL unless it equals the link text, so that the text cannot disguise it.
    fn end_link(&mut self) {
        self.styles.pop();
        let Some((url, start)) = self.links.pop() else { return };
        let text: String =
            self.pending_spans.iter().skip(start).map(|span| &*span.content).collect();
        if text != url && !url.is_empty() {
            self.push_text(&format!(" ({url})"), DIM);
        }
    }

    fn get_current_style(&self) -> Style {
        self.styles.last().copied().unwrap_or_default()
    }

    fn push_style(&mut self, style: Style) {
        self.styles.push(self.get_current_style().patch(style));
    }

    fn push_text(&mut self, text: &str, style: Style) {
        self.pending_spans
            .push(create_span(text.to_owned(), self.get_current_style().patch(style)));
    }

    fn flush_text(&mut self) {
        if !self.pending_spans.is_empty() {
            let spans = std::mem::take(&mut self.pending_spans);
            self.emit_rows(text::wrap_spans(&spans, self.get_available_width(), WrapMode::Word));
        }
    }

    /// Returns how many prefixes fit in half of the width. Deeper prefixes are not drawn.
    fn count_visible_prefixes(&self) -> usize {
        let mut total_width = 0;
        let fits = |prefix: &&LinePrefix| {
            total_width += prefix.continuation.width();
            total_width <= self.width / 2
        };
        self.prefixes.iter().take_while(fits).count()
    }

    fn get_available_width(&self) -> usize {
        let prefixes = self.prefixes.iter().take(self.count_visible_prefixes());
        self.width - prefixes.map(|prefix| prefix.continuation.width()).sum::<usize>()
    }

    fn flush_blank_row(&mut self) {
        if std::mem::take(&mut self.needs_blank_row) && !self.rows.is_empty() {
            let prefixes = self.prefixes.iter().take(self.count_visible_prefixes());
            self.rows.push(prefixes.map(|prefix| prefix.continuation.clone()).collect());
        }
    }

    fn emit_rows(&mut self, rows: Vec<Row>) {
        self.flush_blank_row();
        let prefix_count = self.count_visible_prefixes();
        for mut row in rows {
            let take_next_prefix = |prefix: &mut LinePrefix| {
                std::mem::replace(&mut prefix.next, prefix.continuation.clone())
            };
            row.spans
                .splice(..0, self.prefixes.iter_mut().take(prefix_count).map(take_next_prefix));
            self.rows.push(row);
        }
    }
}

fn render_code_block(
    language: &str,
    code: &str,
    width: usize,
    highlight_budget: &mut usize,
) -> Vec<Row> {
    let mut highlighter = Highlighter::new(language, || code.to_owned());
    let rows = code.lines().flat_map(|line| {
        *highlight_budget = highlight_budget.saturating_sub(line.len() + 1);
        let spans = if *highlight_budget > 0 {
            highlighter.highlight_line(line)
        } else {
            vec![Span::raw(line)]
        };
        text::wrap_spans(&spans, width.saturating_sub(2), WrapMode::Code)
    });
    text::prefix_rows(rows.collect(), &create_span("│ ", DIM))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tui::text::to_plain_text;

    #[test]
    fn block_elements_render_to_expected_rows() {
        for (markdown, expected) in [
            ("# Beds\nTwo *raised* ones", "Beds\n\nTwo raised ones"),
            (
                "9. sow\n10. water the new seedlings\n    - daily",
                "9. sow\n10. water the new\n    seedlings\n    • daily",
            ),
            ("> a\n>\n> b\n\nc", "▎ a\n▎\n▎ b\n\nc"),
            ("- [x] dig\n-\n- rake", "• [x] dig\n•\n• rake"),
            ("```\n\tx  y\n```", "│     x  y"),
            ("[safe](http://a.b) <http://c.d>", "safe (http://a.b)\nhttp://c.d"),
            ("Vec<T> &#27;", "Vec<T> ␛"),
        ] {
            assert_eq!(to_plain_text(&render_markdown(markdown, 20)), expected, "{markdown}");
        }
    }

    #[test]
    fn deep_nesting_reserves_half_the_width_for_text() {
        let rows = render_markdown(&format!("{}deep", "> ".repeat(500)), 20);
        assert_eq!(to_plain_text(&rows), "▎ ▎ ▎ ▎ ▎ deep");
    }

    #[test]
    fn code_blocks_are_extracted_verbatim() {
        assert_eq!(extract_code_blocks("a\n- b\n  ```sh\n  ls\t-l\n  ```\n"), ["ls\t-l\n"]);
    }
}
