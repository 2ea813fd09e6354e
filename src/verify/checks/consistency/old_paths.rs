//! Finds the mentions of a moved file's old path that are not references.

use std::collections::{BTreeSet, HashMap};

use aho_corasick::{AhoCorasick, MatchKind};

use super::search::{Match, Search, create_leftover_notes};
use crate::markdown::{Dialect, MoveSet, has_references, scan_document};
use crate::verify::CheckResult;
use crate::verify::criterion::quote_text;
use crate::verify::workspace_view::{Revision, WorkspaceView};
use crate::workspace::RelPath;
use crate::workspace::lines::get_line_numbers;

struct PathSearch {
    quoted_paths: Vec<String>,
    /// Has a pattern for each of `quoted_paths`, and then one for each new path. A new path can
    /// contain an old one, and is matched so that this part of it is not.
    finder: AhoCorasick,
    /// Finds the last component of each old path.
    name_finder: AhoCorasick,
    index_by_path: HashMap<RelPath, usize>,
}

pub(super) fn create_search(view: &WorkspaceView) -> Option<Box<dyn Search>> {
    let moved: Vec<(RelPath, RelPath)> = view
        .changes
        .iter()
        .filter(|change| change.after.is_some() && change.old_path() != &change.path)
        .map(|change| (change.old_path().clone(), change.path.clone()))
        .collect();
    let old_files: Vec<RelPath> = moved.iter().map(|(from, _)| from.clone()).collect();
    let moves = MoveSet::new(&moved, &old_files);
    let mut pairs: Vec<_> =
        moves.list_moves().filter(|(from, _)| !view.exists(from, Revision::Current)).collect();
    if pairs.is_empty() {
        return None;
    }
    pairs.sort_unstable();
    // A name such as `docs` is also a word, so a top-level directory needs its slash.
    let format_path = |path: &RelPath| {
        if path.as_str().contains(['.', '/']) { path.to_string() } else { format!("{path}/") }
    };
    let old_paths: Vec<String> = pairs.iter().map(|(from, _)| format_path(from)).collect();
    let patterns = old_paths.iter().cloned().chain(pairs.iter().map(|(_, to)| format_path(to)));
    let finder =
        AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(patterns).ok()?;
    Some(Box::new(PathSearch {
        quoted_paths: old_paths.iter().map(|path| quote_text(path)).collect(),
        finder,
        name_finder: AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(pairs.iter().map(|(from, _)| from.file_name()))
            .ok()?,
        index_by_path: pairs.iter().map(|(from, _)| RelPath::clone(from)).zip(0..).collect(),
    }))
}

impl PathSearch {
    /// Yields the offset and the index of each old path that is relative to the file at `path`.
    fn find_relative_mentions(
        &self,
        path: &RelPath,
        text: &str,
    ) -> impl Iterator<Item = (usize, usize)> {
        let directory = path.parent();
        self.name_finder.find_iter(text).filter_map(move |found| {
            let is_path_character = |c: char| is_name_character(c) || matches!(c, '.' | '/');
            let start = text[..found.start()].trim_end_matches(is_path_character).len();
            let mention = &text[start..found.end()];
            if !mention.contains(['.', '/']) || text[found.end()..].starts_with(is_name_character) {
                return None;
            }
            Some((start, *self.index_by_path.get(&directory.join(mention).ok()?)?))
        })
    }
}

fn is_name_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '-')
}

impl Search for PathSearch {
    fn includes_file(&self, _path: &RelPath) -> bool {
        true
    }

    fn find_matches(&self, path: &RelPath, text: &str) -> Vec<Match> {
        let is_whole_path = |found: &aho_corasick::Match| {
            let old_path = &text[found.range()];
            let before = &text[..found.start()];
            // `other/a.md` is not `a.md`, but a URL that ends in `docs/a.md` likely is that file.
            let is_top_level = !old_path.trim_end_matches('/').contains('/');
            let prefix = if is_top_level { before.trim_end_matches('/') } else { before };
            !prefix.ends_with(is_name_character)
                && (old_path.ends_with('/') || !text[found.end()..].starts_with(is_name_character))
        };
        let is_old_path =
            |found: &aho_corasick::Match| found.pattern().as_usize() < self.quoted_paths.len();
        let mut mentions: Vec<_> =
            (self.finder.find_iter(text).filter(is_old_path).filter(is_whole_path))
                .map(|found| (found.start(), found.pattern().as_usize()))
                .chain(self.find_relative_mentions(path, text))
                .collect();
        mentions.sort_unstable();
        // A reference either resolves or fails the `links` check.
        if !mentions.is_empty() && has_references(path) {
            let references = scan_document(path, text, Dialect::GitHub).references;
            mentions.retain(|&(offset, _)| {
                !references.iter().any(|reference| reference.has_path_at(offset))
            });
        }
        let line_numbers =
            get_line_numbers(text.as_bytes(), mentions.iter().map(|&(offset, _)| offset));
        let lines = BTreeSet::from_iter(mentions.iter().map(|&(_, index)| index).zip(line_numbers));
        lines.into_iter().map(|(index, line)| Match::new(index, path, line)).collect()
    }

    fn build_notes(&self, matches: &[Match]) -> Vec<CheckResult> {
        create_leftover_notes(&self.quoted_paths, matches)
    }
}
