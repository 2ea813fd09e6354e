//! A fast test for whether a file can refer to one of a set of paths.

use aho_corasick::AhoCorasick;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use unicode_normalization::is_nfd;

use super::link_style::is_index_page;
use crate::document::is_canvas;
use crate::workspace::RelPath;

#[derive(Debug)]
pub(crate) struct NameFilter {
    /// Finds a part of any name. `None` if a reference to one of the paths can omit its name.
    finder: Option<AhoCorasick>,
}

impl NameFilter {
    pub(crate) fn new<'a>(paths: impl IntoIterator<Item = &'a RelPath>) -> Self {
        let patterns: Option<Vec<_>> = paths.into_iter().map(list_spellings).collect();
        let finder = patterns.and_then(|patterns| {
            AhoCorasick::builder().ascii_case_insensitive(true).build(patterns.concat()).ok()
        });
        Self { finder }
    }

    /// Returns false only if `bytes`, the content of `source`, name none of the paths.
    pub(crate) fn is_match(&self, source: &RelPath, bytes: &[u8]) -> bool {
        // JSON can escape any character, and a NUL byte indicates UTF-16.
        is_canvas(source)
            || self.finder.as_ref().is_none_or(|finder| finder.is_match(bytes))
            || memchr::memchr(0, bytes).is_some()
    }
}

/// Returns the ways to write the longest part of the stem of `path` that has few of them.
fn list_spellings(path: &RelPath) -> Option<Vec<String>> {
    // `../` can link to an index page.
    if is_index_page(path) {
        return None;
    }
    let name = path.file_name();
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let has_one_form = |c: char| {
        let is_cased = c.is_lowercase() || c.is_uppercase();
        c.is_ascii_alphanumeric()
            || matches!(c, '-' | ' ')
            || (c.is_alphabetic() && !is_cased && is_nfd(c.encode_utf8(&mut [0; 4])))
    };
    let part = stem.split(|c| !has_one_form(c)).map(str::trim).max_by_key(|part| part.len())?;
    let encoded = utf8_percent_encode(part, const { &NON_ALPHANUMERIC.remove(b'-') }).to_string();
    // A GitHub wiki accepts a space for each hyphen.
    let spaced = part.replace('-', " ");
    let spellings =
        [part.replace(' ', "%20"), spaced.replace(' ', "%20"), part.to_owned(), encoded, spaced];
    (!part.is_empty()).then(|| spellings.into())
}
