//! Kanban boards: headings are lists, and top-level task items are cards.

use std::collections::BTreeSet;
use std::ops::Range;

use pulldown_cmark::{Event, Tag};
use unicode_normalization::UnicodeNormalization;

use super::Dialect;
use super::card_title::CardTitle;
use super::parser::BodyParser;
use crate::text_format::{join_truncated, truncate_line};
use crate::workspace::lines::{find_line_end, find_line_start};

/// The reason that a card check or a card update failed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum KanbanError {
    #[error("the board has no list \"{list}\"; its lists are: {lists}")]
    ListNotFound { list: String, lists: String },
    #[error("the board has no card \"{card}\"{}", format_suggestion(.similar))]
    CardNotFound { card: String, similar: Option<String> },
    #[error("the card is in {list}")]
    WrongList { list: String, offset: usize },
    #[error("the card's checkbox is [{mark}]")]
    WrongState { mark: char, offset: usize },
    #[error("`card` matches cards in several lists ({0}): move the intended one with an edit")]
    Ambiguous(String),
    #[error("`card` is the title of several cards: {0}. Give the full text of one")]
    AmbiguousTitle(String),
    #[error(
        "the board has the card \"{0}\", which differs from `card` only in tags, dates or \
         numbering. Give its title to move it, or use an edit"
    )]
    SimilarCard(String),
    #[error(
        "inserting `card` would break the structure of the board: give one line of text, or use \
         an edit"
    )]
    InvalidPlacement,
}

fn format_suggestion(similar: &Option<String>) -> String {
    similar.as_ref().map_or_else(String::new, |text| format!("; the closest match is \"{text}\""))
}

impl KanbanError {
    /// The byte offset of the card's checkbox mark, if the card was found.
    pub fn offset(&self) -> Option<usize> {
        match self {
            Self::WrongList { offset, .. } | Self::WrongState { offset, .. } => Some(*offset),
            _ => None,
        }
    }
}

/// The lists and cards of a Markdown text.
#[derive(Debug)]
pub struct Board<'a> {
    lists: Vec<List<'a>>,
}

#[derive(Debug)]
struct List<'a> {
    name: &'a str,
    cards: Vec<Card<'a>>,
    /// The byte offset of the end of the heading and the paragraphs below it.
    intro_end: usize,
}

#[derive(Debug)]
struct Card<'a> {
    text: &'a str,
    /// The character between the brackets of the checkbox.
    mark: char,
    mark_offset: usize,
    /// The byte range of the card's lines, including its body.
    lines: Range<usize>,
}

impl<'a> Board<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut lists: Vec<List> = Vec::new();
        let mut depth = 0_usize;
        let mut consumed_end = 0;
        for (event, range) in BodyParser::new(text, Dialect::GitHub).into_events() {
            let source = &text[range.clone()];
            // A block that follows a bare carriage return is on the same line as the previous
            // block.
            let shares_line = range.start < consumed_end;
            let mut consume_lines = || {
                consumed_end =
                    find_line_end(text.as_bytes(), range.start + source.trim_end().len());
                find_line_start(text.as_bytes(), range.start)..consumed_end
            };
            match (&event, depth, lists.last_mut()) {
                _ if shares_line => {}
                (Event::Start(Tag::Heading { .. }), 0, _) => {
                    let name = parse_list_name(source);
                    let intro_end = consume_lines().end;
                    lists.push(List { name, cards: Vec::new(), intro_end });
                }
                // The Obsidian plugin keeps its settings in a `%%` comment after the last list.
                (Event::Start(Tag::Paragraph), 0, Some(list)) if !source.starts_with("%%") => {
                    list.intro_end = consume_lines().end;
                }
                (Event::Start(Tag::Item), 1, Some(list)) => {
                    list.cards.extend(Card::parse(text, consume_lines()));
                }
                _ => {}
            }
            match event {
                Event::Start(_) => depth += 1,
                Event::End(_) => depth = depth.saturating_sub(1),
                _ => {}
            }
        }
        Self { lists }
    }

    /// Checks that `list` contains `card` with its checkbox set to `done`.
    pub fn check_card(&self, card: &str, list: &str, done: bool) -> Result<(), KanbanError> {
        self.find_list(list)?;
        let card = self.resolve_title(card)?.unwrap_or(card);
        let (in_list, in_other_lists): (Vec<_>, Vec<_>) =
            self.find_cards(card).partition(|(parent, _)| parent.has_name(list));
        match (in_list.first(), in_other_lists.first()) {
            _ if in_list.iter().any(|(_, found)| found.has_state(done)) => Ok(()),
            (Some((_, found)), _) => {
                Err(KanbanError::WrongState { mark: found.mark, offset: found.mark_offset })
            }
            (None, Some((parent, found))) => Err(KanbanError::WrongList {
                list: parent.name.to_owned(),
                offset: found.mark_offset,
            }),
            (None, None) => {
                let query = card.trim().to_lowercase();
                let mut texts =
                    self.lists.iter().flat_map(|list| &list.cards).map(|card| card.text);
                let similar = texts.find(|text| text.to_lowercase().contains(&query));
                let similar = similar.map(|text| truncate_line(text, 200).into_owned());
                Err(KanbanError::CardNotFound { card: card.to_owned(), similar })
            }
        }
    }

    /// Returns the full text of the card that `query` names, by that text or else by its title.
    fn resolve_title(&self, query: &str) -> Result<Option<&'a str>, KanbanError> {
        if let Some((_, card)) = self.find_cards(query).next() {
            return Ok(Some(card.text));
        }
        let query = CardTitle::parse(query);
        let list_matches = |is_archived: bool| {
            let lists = self.lists.iter().filter(|list| list.has_name("Archive") == is_archived);
            let texts = lists.flat_map(|list| &list.cards).map(|card| card.text);
            BTreeSet::from_iter(texts.filter(|text| CardTitle::parse(text).matches(&query)))
        };
        let mut matches = list_matches(false);
        if matches.is_empty() {
            matches = list_matches(true);
        }
        if matches.len() > 1 {
            let quoted = matches.iter().map(|text| format!("\"{}\"", truncate_line(text, 100)));
            return Err(KanbanError::AmbiguousTitle(join_truncated(quoted, 6)));
        }
        Ok(matches.pop_first())
    }

    /// Fails if inserting `card` would repeat the title of a card that is not archived.
    fn reject_similar_card(&self, card: &str) -> Result<(), KanbanError> {
        let title = CardTitle::parse(card);
        let lists = self.lists.iter().filter(|list| !list.has_name("Archive"));
        let mut texts = lists.flat_map(|list| &list.cards).map(|card| card.text);
        match texts.find(|text| CardTitle::parse(text).has_same_words(&title)) {
            Some(text) => Err(KanbanError::SimilarCard(truncate_line(text, 200).into_owned())),
            None => Ok(()),
        }
    }

    /// Returns each list's name with the checkbox mark and text of its cards other than `card`.
    fn list_other_cards(&self, card: &str) -> Vec<(&str, Vec<(char, &str)>)> {
        let lists = self.lists.iter().map(|list| {
            let others = list.cards.iter().filter(|other| !is_same_text(other.text, card));
            (list.name, others.map(|other| (other.mark, other.text)).collect())
        });
        lists.collect()
    }

    fn find_list(&self, name: &str) -> Result<&List<'a>, KanbanError> {
        self.lists.iter().find(|list| list.has_name(name)).ok_or_else(|| {
            KanbanError::ListNotFound {
                list: name.to_owned(),
                lists: match self.lists.as_slice() {
                    [] => "none, because it has no heading".to_owned(),
                    lists => {
                        join_truncated(lists.iter().map(|list| truncate_line(list.name, 60)), 12)
                    }
                },
            }
        })
    }

    fn find_cards(&self, text: &str) -> impl Iterator<Item = (&List<'a>, &Card<'a>)> {
        let cards =
            self.lists.iter().flat_map(|list| list.cards.iter().map(move |card| (list, card)));
        cards.filter(move |(_, card)| is_same_text(card.text, text))
    }
}

impl List<'_> {
    fn has_name(&self, name: &str) -> bool {
        is_same_text(self.name, name)
    }
}

impl<'a> Card<'a> {
    fn parse(text: &'a str, lines: Range<usize>) -> Option<Self> {
        let first_line = text[lines.clone()].lines().next()?;
        let marker = first_line.trim_start().trim_start_matches(|c: char| c.is_ascii_digit());
        let checkbox = marker.strip_prefix(['-', '*', '+', '.', ')'])?.trim_start();
        let mark = checkbox.strip_prefix('[')?.chars().next()?;
        let rest = checkbox[1 + mark.len_utf8()..].strip_prefix(']')?.strip_prefix([' ', '\t'])?;
        let break_offsets = ["<br>", "<br/>", "<br />"].iter().filter_map(|tag| rest.find(tag));
        let title = rest[..break_offsets.min().unwrap_or(rest.len())].trim();
        let is_block_id = |id: &str| id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        let title = match title.rsplit_once(" ^") {
            Some((title, id)) if !id.is_empty() && is_block_id(id) => title.trim_end(),
            _ => title,
        };
        let mark_offset = lines.start + first_line.len() - checkbox.len() + 1;
        Some(Self { text: title, mark, mark_offset, lines })
    }

    fn has_state(&self, done: bool) -> bool {
        if done { matches!(self.mark, 'x' | 'X') } else { self.mark == ' ' }
    }

    /// Returns the card's lines from `text`, with the checkbox set to `done`.
    fn format_with_state(&self, text: &str, done: bool) -> String {
        let mark = if self.has_state(done) { self.mark } else { get_checkbox_mark(done) };
        let suffix = &text[self.mark_offset + self.mark.len_utf8()..self.lines.end];
        format!("{}{mark}{suffix}", &text[self.lines.start..self.mark_offset])
    }
}

fn get_checkbox_mark(done: bool) -> char {
    if done { 'x' } else { ' ' }
}

fn is_same_text(actual: &str, expected: &str) -> bool {
    actual.nfc().eq(expected.trim().nfc())
}

/// Strips the `#` markers and a work-in-progress limit such as `(3)` from `heading`.
fn parse_list_name(heading: &str) -> &str {
    let line = heading.lines().next().unwrap_or_default().trim();
    let name = line.trim_start_matches('#');
    let without_closing_sequence = name.trim_end_matches('#');
    let name = if without_closing_sequence.ends_with([' ', '\t']) {
        without_closing_sequence
    } else {
        name
    }
    .trim();
    match name.strip_suffix(')').and_then(|name| name.rsplit_once('(')) {
        Some((name, limit)) if limit.parse::<u64>().is_ok() => name.trim_end(),
        _ => name,
    }
}

/// Returns `text` with `card` in `list` and its checkbox set to `done`.
///
/// A card in another list is moved with its body, and a missing card is inserted. All other bytes
/// are preserved.
pub fn upsert_card(text: &str, card: &str, list: &str, done: bool) -> Result<String, KanbanError> {
    let line_ending = if text.contains("\r\n") { "\r\n" } else { "\n" };
    if !text.ends_with('\n') {
        // Whole lines are moved, so the last line needs a temporary line ending.
        let output = upsert_card(&format!("{text}{line_ending}"), card, list, done)?;
        return Ok(output.strip_suffix(line_ending).unwrap_or(&output).to_owned());
    }
    let board = Board::parse(text);
    let target = board.find_list(list)?;
    let card = match board.resolve_title(card)? {
        Some(text) => text,
        None => board.reject_similar_card(card).map(|()| card)?,
    };
    let mut matches: Vec<_> = board.find_cards(card).collect();
    if matches.iter().any(|(parent, _)| !parent.has_name("Archive")) {
        matches.retain(|(parent, _)| parent.has_name(list) || !parent.has_name("Archive"));
    }
    let mut output = text.to_owned();
    if let Some((_, found)) = matches.iter().find(|(parent, _)| parent.has_name(list)) {
        output.replace_range(found.lines.clone(), &found.format_with_state(text, done));
        return Ok(output);
    }
    let (old_range, mut lines) = match matches.as_slice() {
        [] => (0..0, format!("- [{}] {}{line_ending}", get_checkbox_mark(done), card.trim())),
        [(_, found)] => (found.lines.clone(), found.format_with_state(text, done)),
        _ => {
            let names = matches.iter().map(|(parent, _)| parent.name);
            return Err(KanbanError::Ambiguous(join_truncated(names, 6)));
        }
    };
    let insert_offset = target.cards.last().map_or(target.intro_end, |last| last.lines.end);
    if target.cards.is_empty() && !text[..insert_offset].trim_end().ends_with("**Complete**") {
        lines.insert_str(0, line_ending);
    }
    output.insert_str(insert_offset, &lines);
    let shift = if insert_offset <= old_range.start { lines.len() } else { 0 };
    output.replace_range(old_range.start + shift..old_range.end + shift, "");
    // An inserted line can change how the next one parses: a setext heading can become part of the
    // card. So the result is parsed again and compared.
    let new_board = Board::parse(&output);
    let is_valid = new_board.check_card(card, list, done).is_ok()
        && new_board.list_other_cards(card) == board.list_other_cards(card);
    if is_valid { Ok(output) } else { Err(KanbanError::InvalidPlacement) }
}
