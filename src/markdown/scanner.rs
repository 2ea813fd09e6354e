//! Scans the body of a note once, for its references, anchors and structure diagnostics.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr_iter, memchr3_iter, memmem};
use pulldown_cmark::{CodeBlockKind, Event, LinkType, Tag, TagEnd};
use regex::regex;

use super::anchors::Heading;
use super::html::scan_html;
use super::parser::{BodyParser, is_escaped, mask_block_markers};
use super::reference::{Role, Syntax};
use super::slug::SlugGenerator;
use super::{Dialect, Document, Reference};
use crate::document::{Diagnostic, Rule};
use crate::text_format::format_count;
use crate::workspace::lines::find_line_end;

/// Adds the content of `text` after its front matter to `document`.
pub(crate) fn scan_body(text: &str, is_mdx: bool, document: &mut Document) {
    let dialect = document.anchors.dialect;
    let text = match dialect {
        Dialect::MkDocs { .. } => mask_block_markers(text),
        _ => Cow::Borrowed(text),
    };
    let body = BodyParser::new(&text, dialect);
    if let Some(offset) = body.nesting_error_offset {
        let message = "nested too deeply to be checked".to_owned();
        document.diagnostics.push(Diagnostic::from_syntax_error(offset, message));
    }
    for (url, span) in body.list_definitions() {
        let Some(link) = Reference::from_url(Syntax::Markdown, span.start, url) else { continue };
        let mut colon_offsets =
            text[span.clone()].match_indices("]:").map(|(offset, _)| span.start + offset);
        if let Some(offset) = colon_offsets.find(|&offset| !is_escaped(&text, offset)) {
            let link = link.with_destination_after(&text[..span.end], offset + 2);
            document.references.push(link.with_role(Role::Definition));
        }
    }
    let mut scanner = Scanner {
        text: &text,
        dialect,
        is_mdx,
        document: std::mem::take(document),
        ..Scanner::default()
    };
    for (event, range) in body.into_events() {
        scanner.handle_event(event, range);
    }
    *document = scanner.document;
}

#[derive(Default)]
struct Scanner<'a> {
    text: &'a str,
    dialect: Dialect,
    is_mdx: bool,
    document: Document,
    /// The level and source text of the previous heading.
    previous_heading: Option<(usize, &'a str)>,
    /// The rendered text so far of the open heading or definition term.
    title: Option<String>,
    /// The number of open images in `title`.
    image_depth: usize,
    column_count: usize,
    is_in_code_block: bool,
    /// Whether the current code block is fenced and outside a math block.
    is_fenced: bool,
    /// The stack of open links and images. An entry is `None` if it was skipped or already
    /// recorded.
    open_links: Vec<Option<Reference>>,
    /// The end offset of the content scanned so far in the innermost open element.
    content_end: usize,
    /// The end offset of the math block, MDX comment or wikilink that is being skipped.
    skip_until: usize,
    /// The last text between `%%` markers, including them.
    comment: Range<usize>,
}

impl<'a> Scanner<'a> {
    fn handle_event(&mut self, event: Event, range: Range<usize>) {
        if !self.is_in_code_block && range.start >= self.skip_until {
            self.skip_until = find_math_block_end(self.text, range.start).unwrap_or(0);
        }
        let is_visible = range.start >= self.skip_until;
        let content_end = if matches!(event, Event::Start(_)) { range.start } else { range.end };
        self.collect_title_text(&event);
        match event {
            Event::Start(Tag::CodeBlock(kind)) => {
                self.is_in_code_block = true;
                self.is_fenced = is_visible && matches!(kind, CodeBlockKind::Fenced(_));
                // MDX has no indented code.
                if is_visible && self.is_mdx && !self.is_fenced {
                    self.collect_nested_links(range);
                }
            }
            Event::End(TagEnd::CodeBlock) => self.end_code_block(range),
            Event::Start(
                Tag::Link { link_type, dest_url, .. } | Tag::Image { link_type, dest_url, .. },
            ) => {
                let is_relevant = is_visible && link_type != LinkType::Email;
                let parse_link = || Reference::from_url(Syntax::Markdown, range.start, &dest_url);
                let mut link = if is_relevant { parse_link() } else { None };
                if let Some(link) = link.take_if(|_| link_type != LinkType::Inline) {
                    self.add_reference(link);
                }
                self.open_links.push(link);
            }
            Event::End(TagEnd::Link | TagEnd::Image) => self.end_link(range),
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) if is_visible => {
                self.collect_html(range);
            }
            Event::Start(Tag::Table(alignments)) => self.column_count = alignments.len(),
            Event::Start(Tag::TableRow) if is_visible => self.check_table_row(range),
            Event::Start(Tag::Heading { .. } | Tag::DefinitionListTitle) if is_visible => {
                self.title = Some(String::new());
            }
            Event::End(TagEnd::Heading(level)) if let Some(title) = self.title.take() => {
                self.check_heading(level as usize, range.clone());
                self.add_heading(level as usize, range, &title);
            }
            Event::End(TagEnd::DefinitionListTitle) if let Some(title) = self.title.take() => {
                let slug = SlugGenerator::new(self.dialect).generate_slug(&title);
                self.document.anchors.ids.push(slug.into());
            }
            Event::Text(_) if !self.is_in_code_block => self.scan_text(range),
            _ => {}
        }
        self.content_end = content_end;
    }

    fn collect_title_text(&mut self, event: &Event) {
        let Some(title) = &mut self.title else { return };
        match event {
            Event::Start(Tag::Image { .. }) => self.image_depth += 1,
            Event::End(TagEnd::Image) => self.image_depth = self.image_depth.saturating_sub(1),
            // The alternative text of an image is not rendered.
            _ if self.image_depth > 0 => {}
            Event::Text(text) | Event::Code(text) | Event::InlineMath(text) => title.push_str(text),
            Event::SoftBreak => title.push(' '),
            _ => {}
        }
    }

    fn add_heading(&mut self, level: usize, range: Range<usize>, rendered_text: &str) {
        let line = &self.text[range.start..self.content_end.max(range.start)];
        let after_markers = line.trim_start_matches('#');
        let is_atx = after_markers.starts_with([' ', '\t']);
        let content = if is_atx { after_markers.trim_start() } else { line };
        let (source, id) = split_attribute_list(content);
        let (rendered_text, _) = split_attribute_list(rendered_text);
        self.document.anchors.headings.push(Heading {
            level,
            source: source.into(),
            offset: range.start + line.len() - content.len(),
            rendered_text: (rendered_text != source).then(|| rendered_text.into()),
            id: id.map(Box::from),
        });
    }

    fn check_heading(&mut self, level: usize, range: Range<usize>) {
        let source = self.text[range.clone()].trim_end();
        let previous = self.previous_heading.replace((level, source));
        if self.content_end == range.start {
            // An empty heading has no text, so the previous heading identifies it.
            let source_text = previous.map_or("", |(_, source)| source);
            let message = "heading is empty".to_owned();
            self.add_diagnostic(Rule::EmptyHeading, range.start, message, source_text);
        }
        if let Some((previous_level, _)) = previous
            && level > previous_level + 1
        {
            let message = format!("heading skips from level {previous_level} to {level}");
            self.add_diagnostic(Rule::HeadingSkip, range.start, message, source);
        }
    }

    /// The parser pads short rows and trims long ones, so cells are counted in the source.
    fn check_table_row(&mut self, range: Range<usize>) {
        let row = self.text[range.clone()].trim_matches([' ', '\t', '\r', '\n']);
        let is_delimiter = |&offset: &usize| {
            offset > 0 && offset + 1 < row.len() && row.as_bytes()[offset - 1] != b'\\'
        };
        let cell_count = memchr_iter(b'|', row.as_bytes()).filter(is_delimiter).count() + 1;
        if cell_count != self.column_count {
            let cells = format_count(cell_count, "cell");
            let message = format!("table row has {cells} and its header has {}", self.column_count);
            self.add_diagnostic(Rule::TableCells, range.start, message, row);
        }
    }

    /// Reports an unclosed fence. Only a closing fence can follow the content within `range`.
    fn end_code_block(&mut self, range: Range<usize>) {
        self.is_in_code_block = false;
        let opening_fence_end = find_line_end(&self.text.as_bytes()[..range.end], range.start);
        let tail =
            self.text.get(self.content_end.max(opening_fence_end)..range.end).unwrap_or_default();
        if self.is_fenced && !tail.contains(['`', '~']) {
            let first_lines: String = self.text[range.clone()].lines().take(2).collect();
            let message = "code fence is never closed".to_owned();
            self.add_diagnostic(Rule::UnclosedFence, range.start, message, &first_lines);
        }
    }

    fn end_link(&mut self, range: Range<usize>) {
        let Some(link) = self.open_links.pop().flatten() else { return };
        let search_start = self.content_end.min(range.end);
        self.add_reference(match self.text[search_start..range.end].find("](") {
            Some(offset) => link.with_destination_after(self.text, search_start + offset + 2),
            None => link,
        });
    }

    fn collect_html(&mut self, range: Range<usize>) {
        for reference in scan_html(self.text, range.clone(), &mut self.document.anchors) {
            self.add_reference(reference);
        }
        let html = &self.text[range.clone()];
        let has_markdown =
            self.is_mdx || (self.dialect.is_generator() && html.contains(" markdown"));
        if has_markdown && !html.trim_start().starts_with("<!--") {
            self.collect_nested_links(range);
        }
    }

    /// Adds the Markdown links in a block that CommonMark does not parse and the site does. The
    /// block can contain code, so they are optional.
    fn collect_nested_links(&mut self, range: Range<usize>) {
        let pattern = regex!(r#"(?s)```.*?```|`[^`\n]*`|\]\(([^\s()<>]+)[ )]"#);
        for captures in pattern.captures_iter(&self.text[range.clone()]) {
            let Some(url) = captures.get(1) else { continue };
            let url_range = range.start + url.start()..range.start + url.end();
            if let Some(link) = Reference::from_url(Syntax::Markdown, url_range.start, url.as_str())
            {
                self.add_reference(
                    link.with_url_range(self.text, url_range).with_role(Role::Optional),
                );
            }
        }
    }

    /// Finds the wikilinks, comments and block IDs in the plain text at `range`.
    fn scan_text(&mut self, range: Range<usize>) {
        let text = self.text;
        let source = &text[range.clone()];
        let comment_start = if self.is_mdx { b'{' } else { b'%' };
        for index in memchr3_iter(b'[', b'^', comment_start, source.as_bytes()) {
            let offset = range.start + index;
            let find_end = |terminator: &str| {
                let length = text[offset + 2..].find(terminator);
                length.map(|length| offset + 2 + length + terminator.len())
            };
            match text.as_bytes()[offset..] {
                _ if offset < self.skip_until => {}
                [b'[', b'[', ..] => {
                    let is_label_first = self.dialect == Dialect::GitHubWiki;
                    if let Some((link, end)) =
                        Reference::parse_wikilink(text, offset, is_label_first)
                    {
                        self.add_reference(link);
                        self.skip_until = end;
                    }
                }
                [b'^', ..] => self.document.anchors.ids.extend(parse_block_id(text, offset)),
                [b'%', b'%', ..] if offset >= self.comment.end => {
                    self.comment = offset..find_end("%%").unwrap_or(offset);
                }
                [b'{', b'/', b'*', ..] => self.skip_until = find_end("*/}").unwrap_or(text.len()),
                _ => {}
            }
        }
    }

    fn add_reference(&mut self, mut reference: Reference) {
        if reference.role == Role::Required && self.comment.contains(&reference.offset) {
            reference.role = Role::Commented;
        }
        self.document.references.push(reference);
    }

    fn add_diagnostic(&mut self, rule: Rule, offset: usize, message: String, source_text: &str) {
        if self.dialect != Dialect::Obsidian || !self.comment.contains(&offset) {
            let source_text = source_text.to_owned();
            self.document.diagnostics.push(Diagnostic { rule, offset, message, source_text });
        }
    }
}

/// Splits an attribute list such as `{#id .class}` off the end of `heading`, and returns its ID.
fn split_attribute_list(heading: &str) -> (&str, Option<&str>) {
    if heading.ends_with('}')
        && let Some(list) =
            regex!(r"\s*\\?\{(?::|/\*?)?\s*(?:[#.][\w-]|[\w-]+=)[^{}]*\}$").find(heading)
    {
        let mut attributes = list.as_str().split([' ', '{', '}']);
        let id =
            attributes.find_map(|attribute| attribute.trim_start_matches(':').strip_prefix('#'));
        return (&heading[..list.start()], id);
    }
    (heading, None)
}

/// Returns the `^id` at `offset` if it ends its line, which makes it the ID of its block.
fn parse_block_id(text: &str, offset: usize) -> Option<Box<str>> {
    let rest =
        text[offset + 1..].trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '-');
    let id = &text[offset..text.len() - rest.len()];
    let ends_line =
        rest.trim_start_matches([' ', '\t']).chars().next().is_none_or(|c| "\r\n|".contains(c));
    (id.len() > 1 && ends_line).then(|| id.into())
}

/// Returns the end offset of the `$$` block that starts at `offset`. The parser recognizes math
/// only within a paragraph, which a blank line or a lone `=` in the formula would end.
fn find_math_block_end(text: &str, offset: usize) -> Option<usize> {
    let rest = text.get(offset..)?.strip_prefix("$$")?;
    let preceding = text[..offset].trim_end_matches([' ', '\t', '>']);
    let is_on_own_line = (preceding.is_empty() || preceding.ends_with('\n'))
        && rest.trim_start_matches([' ', '\t', '\r']).starts_with('\n');
    if !is_on_own_line {
        return None;
    }
    memmem::find(rest.as_bytes(), b"$$").map(|length| offset + length + 4)
}
