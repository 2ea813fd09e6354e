//! Finds the values that prose and tables state.

use std::ops::Range;
use std::sync::Arc;

use regex::regex;

use super::list_cell_delimiters;
use super::page::Page;
use super::paragraph::{Block, BlockKind, list_blocks};
use super::subject::{Context, Form, Subject};
use super::term::{Words, collect_stems, is_stop_word, list_terms};
use super::value::Value;
use crate::workspace::RelPath;

/// A longer sentence is data, not prose.
const MAX_PASSAGE_BYTES: usize = 2000;
/// Bounds the size of each subject in a wide table.
const MAX_KEY_CELLS: usize = 3;

/// One value in a sentence or table row.
#[derive(Debug, Clone)]
pub struct Statement {
    pub(crate) value: Value,
    /// The byte range of the value.
    pub range: Range<usize>,
    /// The byte range of the sentence or row.
    pub passage: Range<usize>,
    /// The offset of the parent of the nearest heading, and that heading's level.
    scope: (usize, usize),
    /// Whether a comparison operator precedes the value.
    is_bound: bool,
    pub(super) subject: Subject,
}

impl Statement {
    /// A number without a unit needs a common label, which says what it counts.
    pub(super) fn has_similar_subject(&self, other: &Self) -> bool {
        self.subject.is_similar_to(&other.subject, self.value.is_bare_number())
    }

    /// Whether both assert a value for the same attribute of the same thing. A bound, such as a
    /// target, does not contradict an actual value.
    pub(super) fn has_same_subject(&self, other: &Self) -> bool {
        self.is_bound == other.is_bound
            && self.has_similar_subject(other)
            && self.subject.is_same_as(&other.subject)
    }

    /// Whether this and `other`, from the same file, are both fields, or are in one section, in
    /// sibling sections, or under equal headings. Similar wording there describes different things.
    pub(crate) fn is_parallel_to(&self, other: &Self) -> bool {
        (self.subject.is_field() && other.subject.is_field())
            || self.scope == other.scope
            || self.subject.has_same_heading_as(&other.subject)
    }
}

/// Returns the statements in `text`, the content of `path`, in order.
pub fn list_statements(path: &RelPath, text: &str) -> Vec<Statement> {
    let blocks = list_blocks(text);
    let page = Arc::new(Page::new(path, text, &blocks));
    let name = page.name.clone();
    let mut collector = StatementCollector { text, page, ..StatementCollector::default() };
    collector.enter_section(Heading { level: 0, offset: 0, words: name });
    let header = text.lines().next().unwrap_or_default();
    match list_cell_delimiters(path)
        .iter()
        .max_by_key(|&&delimiter| header.matches(delimiter).count())
    {
        Some(&delimiter) => text
            .lines()
            .filter_map(|row| text.substr_range(row))
            .for_each(|row| collector.add_row(row.into(), delimiter)),
        None => {
            // Front matter describes its own file, so it cannot conflict with another.
            let front_matter_or_comment = regex!(r"(?ms)\A---\r?\n.*?\n---\r?\n|^[ \t]*<!--.*?-->");
            let mut skipped = front_matter_or_comment.find_iter(text).peekable();
            for block in blocks {
                while skipped.next_if(|found| found.end() <= block.range.start).is_some() {}
                if skipped.peek().is_none_or(|found| block.range.start < found.start()) {
                    collector.add_block(block);
                }
            }
        }
    }
    collector.statements
}

struct Heading {
    level: usize,
    offset: usize,
    words: Words,
}

#[derive(Default)]
struct StatementCollector<'a> {
    text: &'a str,
    statements: Vec<Statement>,
    /// The enclosing headings, outermost first. The file name is one of level 0.
    headings: Vec<Heading>,
    page: Arc<Page>,
    context: Arc<Context>,
    scope: (usize, usize),
    /// The words of each header cell of the current table. Empty outside a table.
    columns: Vec<Words>,
    /// The characters that underline headings, in the order of first use, which gives their levels.
    underline_markers: Vec<char>,
}

impl StatementCollector<'_> {
    fn enter_section(&mut self, heading: Heading) {
        self.headings.retain(|parent| parent.level < heading.level);
        self.scope = (self.headings.last().map_or(0, |parent| parent.offset), heading.level);
        let parent_words = self.headings.iter().flat_map(|parent| &parent.words);
        self.context = Arc::new(Context {
            words: parent_words.chain(&heading.words).chain(&self.page.title).cloned().collect(),
            heading: heading.words.clone(),
            page: self.page.clone(),
        });
        self.headings.push(heading);
    }

    fn assign_heading_level(&mut self, source: &str) -> usize {
        let underline = source.split_once('\n').map(|(_, underline)| underline);
        let Some(marker) = underline.and_then(|underline| underline.chars().next_back()) else {
            return source.split(' ').next().map_or(1, str::len).max(1);
        };
        if !self.underline_markers.contains(&marker) {
            self.underline_markers.push(marker);
        }
        self.underline_markers.iter().take_while(|&&other| other != marker).count() + 1
    }

    fn add_block(&mut self, Block { kind, range }: Block) {
        let source = &self.text[range.clone()];
        if kind != BlockKind::TableRow {
            self.columns.clear();
        }
        match kind {
            BlockKind::Heading => {
                let level = self.assign_heading_level(source);
                self.enter_section(Heading {
                    level,
                    offset: range.start,
                    words: collect_stems(source),
                });
            }
            BlockKind::TableRow => self.add_row(range, '|'),
            // A comment in MDX or Obsidian, or a directive or field list in reStructuredText.
            BlockKind::Text if regex!(r"^\s*(?:\{/\*|%%|\.\. |:[\w -]+:\s)").is_match(source) => {}
            BlockKind::Text => {
                let boundaries = regex!(r"[.!?;]\s+[\p{Lu}`*\[]|;\s")
                    .find_iter(source)
                    .map(|found| range.start + found.start() + 1);
                let mut start = range.start;
                for end in boundaries.chain([range.end]) {
                    self.add_sentence(start..end);
                    start = end;
                }
            }
            BlockKind::Code => {}
        }
    }

    fn add_sentence(&mut self, passage: Range<usize>) {
        let sentence = &self.text[passage.clone()];
        // Like front matter, "Last updated: 3 May" describes its own file.
        if regex!(r"(?i)^\W*(?:last )?(?:created|edited|modified|reviewed|updated)\b")
            .is_match(sentence)
        {
            return;
        }
        let values = list_stated_values(sentence);
        let masked = mask_values(sentence, &values);
        for (value, range) in values {
            let before = list_terms(&masked[..range.start], true);
            let after = list_terms(&masked[range.end..], false);
            let form = classify_form(&sentence[..range.start], &sentence[range.end..]);
            let subject = Subject::from_sentence(&before, &after, form, self.context.clone());
            let range = passage.start + range.start..passage.start + range.end;
            self.add_statement(value, range, passage.clone(), subject);
        }
    }

    /// The subject of a cell is its column's header and its row's key: the first cell with words
    /// and no value, and those that directly follow it.
    fn add_row(&mut self, passage: Range<usize>, delimiter: char) {
        let text = self.text;
        let mut is_quoted = false;
        let is_delimiter = |c| {
            is_quoted ^= c == '"' && delimiter != '|';
            c == delimiter && !is_quoted
        };
        let cells: Vec<&str> = text[passage.clone()].split(is_delimiter).collect();
        if self.columns.len() < 2 {
            self.columns = cells.iter().copied().map(collect_stems).collect();
            return;
        }
        let is_key =
            |cell: &&str| list_stated_values(cell).is_empty() && !collect_stems(cell).is_empty();
        let Some(key_index) = cells.iter().position(is_key) else { return };
        let key_cells = cells[key_index..].iter().copied().take_while(is_key);
        let key_cells: Vec<Words> = key_cells.take(MAX_KEY_CELLS).map(collect_stems).collect();
        // A value before the key numbers or dates its row.
        for (index, cell) in cells.iter().enumerate().skip(key_index) {
            let offset = text.substr_range(cell).map_or(passage.start, |range| range.start);
            let column = self.columns.get(index).cloned().unwrap_or_default();
            let values = list_stated_values(cell);
            let masked = mask_values(cell, &values);
            for (value, range) in values {
                let before = list_terms(&masked[..range.start], true);
                let subject =
                    Subject::from_cell(&key_cells, &column, &before, self.context.clone());
                let range = offset + range.start..offset + range.end;
                self.add_statement(value, range, passage.clone(), subject);
            }
        }
    }

    fn add_statement(
        &mut self,
        value: Value,
        range: Range<usize>,
        passage: Range<usize>,
        subject: Subject,
    ) {
        let before = &self.text[passage.start..range.start];
        let is_bound = regex!(r"(?:[≤≥<]|[^\w\n-] ?>)=?[ *`]*$").is_match(before);
        let scope = self.scope;
        self.statements.push(Statement { value, range, passage, scope, is_bound, subject });
    }
}

/// Returns the form of a sentence that has a value between the texts `before` and `after`.
fn classify_form(before: &str, after: &str) -> Form {
    let condition_or_example =
        regex!(r"(?i)\b(?:if|when)\b[^,]*$|\b(?:for example|for instance|e\.g|suppose)\b");
    let effect = regex!(r"^\W*(?:means|indicates|(?:to |will )?(?:dis|en)ables?)\b");
    let pronoun = regex!(r"(?i)^\W*(?:its?|they|their|this|these|that|those|he|she)\b");
    let has_label = regex!(r":\W*$|:\**\s").is_match(before);
    if condition_or_example.is_match(before) || pronoun.is_match(before) || effect.is_match(after) {
        Form::Indefinite
    } else if !has_label && regex!(r"[.!?;][*_)]*\s*$").is_match(after) {
        Form::Sentence
    } else {
        Form::Fragment
    }
}

/// Replaces each of `values` in `text`, with its backticks, by spaces, so that a month or a unit is
/// not a word of the subject.
fn mask_values(text: &str, values: &[(Value, Range<usize>)]) -> String {
    let mut masked = text.to_owned();
    for (_, range) in values {
        let before = &text[..range.start];
        let after = &text[range.end..];
        let range = if is_code_span(before, after) {
            before.trim_end_matches('`').len()..text.len() - after.trim_start_matches('`').len()
        } else {
            range.clone()
        };
        masked.replace_range(range.clone(), &" ".repeat(range.len()));
    }
    masked
}

/// Whether the text between `before` and `after` is enclosed in backticks.
fn is_code_span(before: &str, after: &str) -> bool {
    before.ends_with('`') && after.starts_with('`')
}

/// Returns the values in `text`, other than those in a URL, a tag or code, and the numbers that are
/// no quantity.
fn list_stated_values(text: &str) -> Vec<(Value, Range<usize>)> {
    if text.len() > MAX_PASSAGE_BYTES {
        return Vec::new();
    }
    let is_stated = |(value, range): &(Value, Range<usize>)| {
        let before = &text[..range.start];
        let after = &text[range.end..];
        let is_in_backticks = regex!("`+").find_iter(before).count() % 2 == 1;
        // A member in JSON, or a string property in JSX, as in `border: '1px solid'`.
        let is_property = regex!(r#""\s*:\s*"?$|: '$"#).is_match(before);
        let is_in_code = (is_in_backticks && !is_code_span(before, after)) || is_property;
        let token_prefix = before.rsplit(char::is_whitespace).next().unwrap_or_default();
        let is_in_tag = before.rfind('<') > before.rfind('>') && token_prefix.contains('=');
        !token_prefix.contains('/')
            && !is_in_tag
            && !is_in_code
            && (!value.is_bare_number() || is_quantity(before, after))
    };
    Value::find_values(text).filter(is_stated).collect()
}

/// Whether a number without a unit, between the texts `before` and `after`, counts or measures
/// something. One that directly follows a noun identifies it instead: "step 3", "version 2.0".
fn is_quantity(before: &str, after: &str) -> bool {
    let markup = ['`', '*', '_', '"', ' ', '\n'];
    let is_in_token = before
        .ends_with(|c: char| !c.is_whitespace() && !markup.contains(&c) && c != '(')
        || regex!(r"^[-:/.]\w").is_match(after);
    let before = before.trim_end_matches(markup);
    let after = after.trim_start_matches(markup);
    let is_whole_cell = before.is_empty() && after.trim().is_empty();
    let is_complement = regex!(r"(?i)(?:\b(?:is|are|of|to|at)|[:=])$").is_match(before);
    let is_count = regex!(r"^\p{Ll}{2,}s\b|^(?:people|children|staff)\b")
        .find(after)
        .is_some_and(|noun| !is_stop_word(noun.as_str()));
    let is_ordinal =
        regex!(r"(?i)\b(?:chapter|item|level|part|phase|section|stage|step|task|tier)$")
            .is_match(before);
    !is_in_token && !is_ordinal && (is_whole_cell || is_complement || is_count)
}
