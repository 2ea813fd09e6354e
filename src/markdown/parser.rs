//! Wraps the Markdown parser to skip front matter and to limit nesting depth.

use std::borrow::Cow;
use std::ops::Range;

use memchr::memchr_iter;
use pulldown_cmark::{Event, Options, Parser};
use regex::{Captures, regex};

use super::Dialect;
use crate::workspace::lines::find_line_end;

/// Without footnotes and task lists, `[^1]: text` and `[x]` would be read as links.
const PARSER_OPTIONS: Options = Options::ENABLE_TABLES
    .union(Options::ENABLE_FOOTNOTES)
    .union(Options::ENABLE_TASKLISTS)
    .union(Options::ENABLE_MATH);

/// Blockquotes and lists may always nest this deep. The limit grows with the average line length.
const MIN_NESTING_LIMIT: usize = 1000;

/// Parses the text after the front matter. Ranges are relative to the start of the file.
pub(crate) struct BodyParser<'a> {
    parser: Parser<'a>,
    body_offset: usize,
    /// The offset of a line that exceeds the nesting limit. If set, the body is parsed as empty.
    pub nesting_error_offset: Option<usize>,
}

impl<'a> BodyParser<'a> {
    pub(crate) fn new(text: &'a str, dialect: Dialect) -> Self {
        let body_offset = match find_front_matter(text) {
            Some(range) => find_line_end(text.as_bytes(), range.end),
            None => measure_byte_order_mark(text),
        };
        let mut options = PARSER_OPTIONS;
        if let Dialect::MdBook { has_smart_punctuation } = dialect {
            options.insert(Options::ENABLE_DEFINITION_LIST);
            options.set(Options::ENABLE_SMART_PUNCTUATION, has_smart_punctuation);
        }
        let nesting_error_offset = find_excessive_nesting(text);
        let body = if nesting_error_offset.is_some() { "" } else { &text[body_offset..] };
        Self { parser: Parser::new_ext(body, options), body_offset, nesting_error_offset }
    }

    /// Yields the destination and byte range of each `[label]: destination`.
    pub(crate) fn list_definitions(&self) -> impl Iterator<Item = (&str, Range<usize>)> {
        let definitions = self.parser.reference_definitions().iter();
        definitions.map(|(_, definition)| {
            (&*definition.dest, shift_range(&definition.span, self.body_offset))
        })
    }

    pub(crate) fn into_events(self) -> impl Iterator<Item = (Event<'a>, Range<usize>)> {
        let Self { parser, body_offset, .. } = self;
        parser
            .into_offset_iter()
            .map(move |(event, range)| (event, shift_range(&range, body_offset)))
    }
}

/// Returns the offset of a line that opens enough containers to make parsing quadratic. The parser
/// visits every open blockquote and list for each line.
fn find_excessive_nesting(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    if bytes.len() <= 16 * MIN_NESTING_LIMIT {
        return None;
    }
    let line_starts =
        || std::iter::once(0).chain(memchr_iter(b'\n', bytes).map(|newline| newline + 1));
    let max_depth =
        MIN_NESTING_LIMIT.max(MIN_NESTING_LIMIT * bytes.len() / 16 / line_starts().count());
    line_starts().find(|&start| {
        let prefix = bytes[start..].iter().take_while(|byte| b"> \t-*+.)0123456789".contains(byte));
        prefix.filter(|byte| b"> \t".contains(byte)).count() > max_depth
    })
}

fn shift_range(range: &Range<usize>, offset: usize) -> Range<usize> {
    range.start + offset..range.end + offset
}

fn measure_byte_order_mark(text: &str) -> usize {
    text.len() - text.trim_start_matches('\u{FEFF}').len()
}

/// Returns the range between the delimiter lines of the front matter. The parser's metadata option
/// is unsuitable: it rejects a leading blank line, which kanban boards have, and matches mid-file.
pub(crate) fn find_front_matter(text: &str) -> Option<Range<usize>> {
    let mut lines = text[measure_byte_order_mark(text)..].split_inclusive('\n');
    let opening_line = lines.next().filter(|line| line.trim_end() == "---")?;
    let closing_line = lines.find(|line| matches!(line.trim_end(), "---" | "..."))?;
    Some(text.substr_range(opening_line)?.end..text.substr_range(closing_line)?.start)
}

/// Replaces the marker of each MkDocs admonition, tab and definition with a list marker of the same
/// length. Their content is indented by four spaces, and would otherwise parse as code.
pub(crate) fn mask_block_markers(text: &str) -> Cow<'_, str> {
    let marker = regex!(r"(?m)^([ \t]*)((?:!!!|\?\?\?\+?|===[+!]*) *[a-zA-Z\x22]|:   [!-~])");
    marker.replace_all(text, |captures: &Captures| match &captures[2] {
        // The last character is kept, because it can be the start of a link.
        marker if let Some(content) = marker.strip_prefix(':') => {
            format!("{}-{content}", &captures[1])
        }
        marker => format!("{}-   {}", &captures[1], "x".repeat(marker.len() - 4)),
    })
}

/// Whether an odd number of backslashes precedes `offset`.
pub(crate) fn is_escaped(text: &str, offset: usize) -> bool {
    text.as_bytes()[..offset].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
}
