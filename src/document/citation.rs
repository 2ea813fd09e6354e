//! Finds the file citations in a reply, and checks them against a file's text.

use std::fmt;
use std::ops::RangeInclusive;

use regex::regex;

use super::paragraph::{BlockKind, list_blocks, normalize_words, strip_markup};
use crate::text_format::{format_count, truncate_line};

/// The most words before a file name that can be part of its path.
const MAX_PATH_WORDS: usize = 8;
/// Each file name is analyzed with its whole line, so an unlimited number takes quadratic time.
const MAX_FILE_NAMES: usize = 500;

/// `example.com:8080` is a host and a port.
const DOMAIN_SUFFIXES: &[&str] = &[
    "ai",
    "app",
    "co",
    "com",
    "dev",
    "example",
    "internal",
    "io",
    "local",
    "localhost",
    "net",
    "org",
    "test",
];

/// A `path:line`, or a quotation that is attributed to a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Citation {
    /// The path as written, followed by its longer readings if a space can be part of it.
    pub paths: Vec<String>,
    pub lines: Option<RangeInclusive<usize>>,
    pub quotation: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum CitationError {
    #[error("there is no such file")]
    FileNotFound,
    #[error("the file has {}", format_count(*.0, "line"))]
    LineOutOfRange(usize),
    #[error("the file does not contain \"{}\"", truncate_line(.0, 80))]
    QuotationNotFound(String),
    #[error("the quotation is at line {0}")]
    QuotationElsewhere(usize),
}

impl Citation {
    /// Returns the distinct citations in the Markdown `reply`, outside its code blocks.
    pub fn find_citations(reply: &str) -> Vec<Self> {
        // This is much faster than compiling the pattern.
        if !reply.split('.').skip(1).any(|rest| rest.starts_with(char::is_alphabetic)) {
            return Vec::new();
        }
        let pattern = regex!(
            r"(?<path>[\w./~@+-]*[\w-]\.(?<extension>[A-Za-z][A-Za-z0-9]{0,7}))\b(?:(?::|#L|`?,? \(?lines? )(?<first>[0-9]+)(?:[-–]L?(?<last>[0-9]+))?(?::[0-9]+)?)?"
        );
        let mut text = reply.to_owned();
        for block in list_blocks(reply).into_iter().filter(|block| block.kind == BlockKind::Code) {
            text.replace_range(block.range.clone(), &"\n".repeat(block.range.len()));
        }
        let mut citations = Vec::new();
        for captures in pattern.captures_iter(&text).take(MAX_FILE_NAMES) {
            let range = captures.get_match().range();
            let before = &text[..range.start];
            let parse_line = |name| captures.name(name)?.as_str().parse::<usize>().ok();
            let lines = parse_line("first")
                .map(|first| first..=parse_line("last").unwrap_or(first).max(first));
            let quotation = find_quotation(before, &text[range.end..]);
            let path = &captures["path"];
            let is_remote = path.starts_with("//")
                || (DOMAIN_SUFFIXES.contains(&&captures["extension"]) && !path.contains('/'));
            let citation = Self { paths: list_path_readings(before, path), lines, quotation };
            // An abbreviation such as `e.g.` can precede a quotation.
            let is_abbreviation =
                regex!(r"^(?:\w\.)+\w$").is_match(path) && citation.lines.is_none();
            if (citation.lines.is_some() || citation.quotation.is_some())
                && !is_remote
                && !is_abbreviation
                && !citations.contains(&citation)
            {
                citations.push(citation);
            }
        }
        citations
    }

    /// Checks this citation against a file's `text`, and returns the number of the cited line.
    pub fn check_text(&self, text: &str) -> Result<usize, CitationError> {
        let line_count = text.lines().count();
        if self.lines.as_ref().is_some_and(|lines| *lines.start() == 0 || *lines.end() > line_count)
        {
            return Err(CitationError::LineOutOfRange(line_count));
        }
        let cited_line = self.lines.as_ref().map(|lines| *lines.start());
        let Some(quotation) = &self.quotation else { return Ok(cited_line.unwrap_or(1)) };
        let occurrences = find_occurrences(quotation, text);
        let is_cited = |found: &RangeInclusive<usize>| {
            self.lines
                .as_ref()
                .is_none_or(|lines| found.start() <= lines.end() && lines.start() <= found.end())
        };
        match occurrences.first() {
            None => Err(CitationError::QuotationNotFound(quotation.clone())),
            Some(first) if occurrences.iter().any(is_cited) => {
                Ok(cited_line.unwrap_or(*first.start()))
            }
            Some(first) => Err(CitationError::QuotationElsewhere(*first.start())),
        }
    }
}

impl fmt::Display for Citation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.paths.first().map_or("", String::as_str))?;
        match &self.lines {
            Some(lines) if lines.start() == lines.end() => write!(f, ":{}", lines.start()),
            Some(lines) => write!(f, ":{}-{}", lines.start(), lines.end()),
            None => Ok(()),
        }
    }
}

/// Returns `path`, and `path` extended over each of the words that end `before`.
fn list_path_readings(before: &str, path: &str) -> Vec<String> {
    let clause =
        before.rsplit(['\n', '`', '"', '“', '*', '[', '|', ':']).next().unwrap_or_default();
    let starts = clause.rmatch_indices([' ', '(']).map(|(offset, _)| offset + 1).chain([0]);
    let prefixes = starts
        .map(|start| &clause[start..])
        .filter(|prefix| !prefix.is_empty() && !prefix.starts_with([' ', '(']));
    std::iter::once("")
        .chain(prefixes.take(MAX_PATH_WORDS))
        .map(|prefix| format!("{prefix}{path}"))
        .collect()
}

/// Returns the quotation that the text `before` or `after` a file name attributes to that file.
fn find_quotation(before: &str, after: &str) -> Option<String> {
    let following = regex!(
        r#"^[`*)\]]*(?:[:,]|\s[-–—]|\s(?:still\s|also\s|now\s)?(?:says|states|reads|writes|notes)(?:\sthat)?[:,]?)?(?:\ +[*_]*["“]([^"“”\n]+)["”]|\s*\n\s*((?:>.*\n?)+))"#
    );
    let preceding = regex!(
        r#"["“]([^"“”\s][^"“”\n]*)["”][*_.,]*\ *(?:\((?:in\ |from\ |see\ )?|[–—]\ ?)[`*\[]*(?:[\w/-]+\ ){0,4}$"#
    );
    let line = before.rsplit('\n').next().unwrap_or_default();
    let captures = preceding.captures(line).or_else(|| following.captures(after))?;
    let (_, [quotation]) = captures.extract();
    Some(quotation.trim_matches(['>', ' ', '\n']).to_owned())
        .filter(|quotation| !normalize_words(quotation).is_empty())
}

/// Returns the lines of each occurrence of the words of `quotation`. An ellipsis or a bracketed
/// insertion stands for any text.
fn find_occurrences(quotation: &str, text: &str) -> Vec<RangeInclusive<usize>> {
    let mut words = " ".to_owned();
    let mut line_ends = Vec::new();
    for line in text.lines() {
        words.push_str(&normalize_words(line));
        line_ends.push(words.len());
    }
    let get_line_number = |offset| line_ends.partition_point(|&end| end <= offset) + 1;
    let quotation = strip_markup(quotation);
    let parts = regex!(r"…|\.\.\.|\[[^\[\]]*\]").split(&quotation).map(normalize_words);
    let parts: Vec<String> =
        parts.filter(|part| !part.is_empty()).map(|part| format!(" {part}")).collect();
    let Some(first_part) = parts.first() else { return Vec::new() };
    let match_parts = |(start, _): (usize, &str)| {
        // Adjacent parts share the space between them.
        let find_end = |offset: usize, part: &String| {
            Some(offset + words[offset..].find(part)? + part.len() - 1)
        };
        let end = parts.iter().try_fold(start, find_end)?;
        Some(get_line_number(start + 1)..=get_line_number(end))
    };
    words.match_indices(first_part).map_while(match_parts).collect()
}
