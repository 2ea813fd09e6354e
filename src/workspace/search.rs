//! Searches workspace files for lines that match a pattern.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::fmt;

use parking_lot::Mutex;
use regex::{Regex, RegexBuilder};
use unicode_normalization::UnicodeNormalization;

use super::secrets::Redactor;
use super::walk::{FileType, WalkItem, walk_named_directory};
use super::{RelPath, Workspace, text};

/// A long line is truncated to this many bytes on each side of the start of its match.
const CONTEXT_BYTES: usize = 150;
const MAX_MATCHES: usize = 200;

#[derive(Debug, thiserror::Error)]
pub(crate) enum PatternError {
    #[error("the pattern is empty")]
    Empty,
    #[error("{0}\nFix the pattern, or omit `regex` to search for literal text")]
    Regex(#[from] regex::Error),
}

/// A search pattern, with the number of context lines on each side of a match.
#[derive(Debug)]
pub(crate) struct Pattern {
    regex: Regex,
    context_line_count: usize,
}

impl Pattern {
    /// Unless `is_regex`, `pattern` is literal text and matches in both NFC and NFD form.
    /// By default, `ignore_case` is true unless `pattern` contains an uppercase letter.
    pub(crate) fn new(
        pattern: &str,
        is_regex: bool,
        ignore_case: Option<bool>,
    ) -> Result<Self, PatternError> {
        if pattern.is_empty() {
            return Err(PatternError::Empty);
        }
        let escape = |literal: String| regex::escape(&literal).replace('\n', r"\r?\n");
        let source = if is_regex {
            pattern.to_owned()
        } else if pattern.is_ascii() {
            escape(pattern.to_owned())
        } else {
            format!("{}|{}", escape(pattern.nfc().collect()), escape(pattern.nfd().collect()))
        };
        let mut builder = RegexBuilder::new(&source);
        let ignore_case = ignore_case.unwrap_or_else(|| !pattern.contains(char::is_uppercase));
        builder.case_insensitive(ignore_case).multi_line(true).crlf(true);
        Ok(Self { regex: builder.build()?, context_line_count: 0 })
    }

    #[must_use]
    pub(crate) fn with_context(self, line_count: usize) -> Self {
        Self { context_line_count: line_count, ..self }
    }
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Match {
    pub path: RelPath,
    /// The 1-based line number.
    pub line: usize,
    pub text: String,
    /// The numbers and the text of the lines around the match, including its own.
    pub context: Vec<(usize, String)>,
}

impl fmt::Display for Match {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.path, self.line, self.text)
    }
}

#[derive(Debug, Default)]
pub(crate) struct SearchResults {
    /// The first [`MAX_MATCHES`] matches, ordered by path and line number.
    pub matches: BTreeSet<Match>,
    /// The total number of matching lines, including those not in `matches`.
    pub line_count: usize,
    /// The files with a match.
    pub files: BTreeSet<RelPath>,
    /// The error messages for files and directories that could not be read.
    pub errors: BTreeSet<String>,
}

impl SearchResults {
    /// Adds the matches of `pattern` in `text`, the content of `path`.
    fn add_file(results: &Mutex<Self>, path: &RelPath, text: &str, pattern: &Pattern) {
        let mut lines = find_matching_lines(text, pattern);
        let all_lines = LazyCell::new(|| text.lines().collect::<Vec<_>>());
        let get_context = |line: usize| match pattern.context_line_count {
            0 => Vec::new(),
            radius => (line.saturating_sub(radius).max(1)..=line + radius)
                .filter_map(|number| Some((number, *all_lines.get(number - 1)?)))
                .map(|(number, line)| (number, truncate_around(line, 0)))
                .collect(),
        };
        let matches: Vec<Match> = (lines.by_ref().take(MAX_MATCHES))
            .map(|(line, text, offset)| Match {
                path: path.clone(),
                line,
                text: truncate_around(text, offset),
                context: get_context(line),
            })
            .collect();
        if matches.is_empty() {
            return;
        }
        let line_count = matches.len() + lines.count();
        let mut results = results.lock();
        results.files.insert(path.clone());
        results.line_count += line_count;
        results.matches.extend(matches);
        while results.matches.len() > MAX_MATCHES {
            results.matches.pop_last();
        }
    }
}

/// Searches the non-ignored text files at or below `start`, and returns the results of each of
/// `patterns`. A file is read once, and searched for each pattern whose index `should_search`
/// accepts. If `start` itself is ignored, it is still searched. The redacted text is searched, so
/// a match reveals nothing about a secret.
pub(crate) fn search_files(
    workspace: &Workspace,
    start: &RelPath,
    patterns: &[&Pattern],
    redactor: &Redactor,
    should_search: impl Fn(usize, &RelPath) -> bool + Sync,
) -> Vec<SearchResults> {
    let results = Vec::from_iter(patterns.iter().map(|_| Mutex::new(SearchResults::default())));
    let add_error = |index: usize, message: String| {
        results[index].lock().errors.insert(message);
    };
    let search_file = |path: &RelPath| {
        let mut indexes =
            (0..patterns.len()).filter(|&index| should_search(index, path)).peekable();
        if indexes.peek().is_none() {
            return;
        }
        let content = match workspace.read_buffer_or_file(path) {
            Ok(Some(content)) if !text::is_binary(&content) => content,
            Ok(_) => return,
            Err(error) => return indexes.for_each(|index| add_error(index, error.to_string())),
        };
        let text = text::decode(&content).text;
        let redacted = LazyCell::new(|| redactor.redact(&text));
        for index in indexes.filter(|&index| patterns[index].regex.is_match(&text)) {
            SearchResults::add_file(&results[index], path, &redacted, patterns[index]);
        }
    };
    if workspace.to_absolute(start).is_file() {
        search_file(start);
    } else {
        walk_named_directory(workspace, start, |item| match item {
            WalkItem::Entry(path, FileType::File) => search_file(&path),
            WalkItem::Unreadable(message) => {
                (0..patterns.len()).for_each(|index| add_error(index, message.clone()));
            }
            _ => {}
        });
    }
    results.into_iter().map(Mutex::into_inner).collect()
}

/// Yields the number and the text of each line in which a match starts, and its offset in the line.
fn find_matching_lines<'a>(
    text: &'a str,
    pattern: &Pattern,
) -> impl Iterator<Item = (usize, &'a str, usize)> {
    let mut offset = 0;
    let mut next_line_number = 1;
    std::iter::from_fn(move || {
        if offset >= text.len() {
            return None;
        }
        let match_start = pattern.regex.find_at(text, offset)?.start();
        let line_start = text[..match_start].rfind('\n').map_or(0, |index| index + 1);
        let line_end =
            text[match_start..].find('\n').map_or(text.len(), |index| match_start + index);
        let skipped_bytes = &text.as_bytes()[offset..match_start];
        let line_number = next_line_number + memchr::memchr_iter(b'\n', skipped_bytes).count();
        offset = line_end + 1;
        next_line_number = line_number + 1;
        let line = text[line_start..line_end].trim_end_matches('\r');
        Some((line_number, line, match_start - line_start))
    })
}

/// Returns the part of `line` around `offset`, with an ellipsis at each end that is truncated.
fn truncate_around(line: &str, offset: usize) -> String {
    if line.len() <= 2 * CONTEXT_BYTES {
        return line.to_owned();
    }
    let start = line.floor_char_boundary(offset.saturating_sub(CONTEXT_BYTES));
    let end = line.floor_char_boundary(start + 2 * CONTEXT_BYTES);
    let prefix = if start > 0 { "…" } else { "" };
    let suffix = if end < line.len() { "…" } else { "" };
    format!("{prefix}{}{suffix}", &line[start..end])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find_lines<'a>(text: &'a str, pattern: &str, is_regex: bool) -> Vec<(usize, &'a str)> {
        let pattern = Pattern::new(pattern, is_regex, None).unwrap();
        find_matching_lines(text, &pattern).map(|(number, line, _)| (number, line)).collect()
    }

    #[test]
    fn each_matching_line_is_returned_once() {
        let text = "Oak oak\r\nelm\r\n\r\nash, OAK";
        assert_eq!(find_lines(text, "oak", false), [(1, "Oak oak"), (4, "ash, OAK")]);
        assert_eq!(find_lines(text, "OAK", false), [(4, "ash, OAK")]);
        assert_eq!(find_lines(text, "^e.m$", true), [(2, "elm")]);
        assert_eq!(find_lines(text, "e.m", false), []);
        assert_eq!(find_lines(text, "oak\nelm", false), [(1, "Oak oak")]);
        assert_eq!(find_lines("cre\u{300}me", "crème", false).len(), 1);
    }

    #[test]
    fn long_line_is_truncated_around_the_match_with_ellipses() {
        let padding = "é".repeat(5000);
        let text = format!("{padding}\n{padding}oak{padding}\n{:>300}", "oak");
        let pattern = Pattern::new("oak", false, None).unwrap().with_context(1);
        let results = Mutex::default();
        SearchResults::add_file(&results, &RelPath::default(), &text, &pattern);
        let matches = Vec::from_iter(results.into_inner().matches);
        assert_eq!(matches[0].text, format!("…{}oak{}…", "é".repeat(75), "é".repeat(73)));
        assert_eq!(matches[0].context[0], (1, format!("{}…", "é".repeat(150))));
        assert_eq!(matches[1].text, format!("{:>300}", "oak"));
    }
}
