//! The checks of file content: `present`, `absent` and `kanban`.

use std::collections::HashMap;

use crate::document::is_markdown;
use crate::markdown::Board;
use crate::text_format::{format_count, join_truncated};
use crate::verify::check_result::{CheckStatus, MAX_DETAIL_ITEMS, MAX_LOCATIONS};
use crate::verify::evidence::{CoverageEvidence, EvaluatedCheck};
use crate::verify::file_selector::{FileSelection, FileSelector};
use crate::verify::text_matcher::TextMatcher;
use crate::verify::workspace_view::{Revision, WorkspaceView, combine_file_hashes};
use crate::verify::{CheckResult, Location};
use crate::workspace::lines::get_line_numbers;
use crate::workspace::{Hash, RelPath, Secrets, parallel, text};

/// The result of a query on one file.
#[derive(Debug, Clone)]
enum MatchResult {
    /// Holds the numbers of the matching lines.
    Match(Vec<usize>),
    /// Holds the reason for the mismatch and its line number, if they are known.
    NoMatch(Option<(String, usize)>),
    Missing,
    /// Holds the message of the read error.
    Unreadable(String),
}

impl MatchResult {
    fn from_lines(lines: Vec<usize>) -> Self {
        if lines.is_empty() { Self::NoMatch(None) } else { Self::Match(lines) }
    }

    /// `None` if the file is unreadable.
    fn is_match(&self) -> Option<bool> {
        match self {
            Self::Match(_) => Some(true),
            Self::NoMatch(_) | Self::Missing => Some(false),
            Self::Unreadable(_) => None,
        }
    }
}

/// The predicate that a content criterion applies to each selected file.
pub(crate) enum ContentQuery<'a> {
    Text(Box<TextMatcher>),
    Card { card: &'a str, list: &'a str, done: bool, secrets: &'a Secrets },
}

impl ContentQuery<'_> {
    pub(crate) fn from_present_text(text: &str) -> Self {
        Self::Text(Box::new(TextMatcher::new(text)))
    }

    pub(crate) fn from_absent_text(text: &str) -> Self {
        Self::Text(Box::new(TextMatcher::new(text).with_soft_line_breaks()))
    }

    /// Returns the result for `path` in `revision`, and the file's hash (zero if it was not read).
    fn match_file(
        &self,
        view: &WorkspaceView,
        path: &RelPath,
        revision: Revision,
    ) -> (MatchResult, Hash) {
        let outcome = match (self, revision) {
            (Self::Text(matcher), Revision::Current) => matcher
                .search_file(view.workspace, path)
                .map(|found| found.map(|(lines, hash)| (MatchResult::from_lines(lines), hash))),
            _ => view.read_file(path, revision).map(|content| {
                content.map(|bytes| (self.match_bytes(path, &bytes), Hash::from_content(&bytes)))
            }),
        };
        let zero_hash = Hash::from([0; 32]);
        match outcome {
            Ok(Some(result_and_hash)) => result_and_hash,
            Ok(None) => (MatchResult::Missing, zero_hash),
            Err(error) => (MatchResult::Unreadable(error), zero_hash),
        }
    }

    fn match_bytes(&self, path: &RelPath, bytes: &[u8]) -> MatchResult {
        match self {
            Self::Text(matcher) => matcher
                .find_lines(path, bytes)
                .map_or_else(MatchResult::Unreadable, MatchResult::from_lines),
            Self::Card { card, list, done, secrets } => {
                let text = text::decode(bytes).text;
                match Board::parse(&text).check_card(card, list, *done) {
                    Ok(()) => MatchResult::Match(Vec::new()),
                    // The error message quotes the board.
                    Err(_) if secrets.is_secret(path) => MatchResult::NoMatch(None),
                    Err(error) => {
                        let line =
                            get_line_numbers(text.as_bytes(), error.offset().into_iter()).next();
                        MatchResult::NoMatch(Some((error.to_string(), line.unwrap_or(1))))
                    }
                }
            }
        }
    }
}

/// Checks that at least one selected file matches `query` or, if `expects_match` is false, that
/// none does.
///
/// With a `Multiple` selector, files for which `is_restricted` holds are not read, and are listed
/// in the result's label.
pub(crate) fn check_content(
    mut result: CheckResult,
    selector: &FileSelector,
    query: &ContentQuery,
    expects_match: bool,
    view: &WorkspaceView,
    is_restricted: impl Fn(&RelPath) -> bool,
) -> EvaluatedCheck {
    let is_single = selector.is_single();
    let is_applicable =
        |path: &RelPath| is_single || matches!(query, ContentQuery::Text(_)) || is_markdown(path);
    let is_skipped = |path: &RelPath| !is_single && is_restricted(path);
    let FileSelection { mut files, mut read_errors } =
        selector.select_files_where(view, is_applicable);
    let skipped = join_truncated(files.extract_if(.., |path| is_skipped(path)), MAX_DETAIL_ITEMS);
    if files.is_empty() && !skipped.is_empty() {
        read_errors.push(format!("{skipped} may hold secrets"));
    }
    let files: Vec<&RelPath> = files.iter().collect();
    let outcomes = parallel::map(&files, |path| query.match_file(view, path, Revision::Current));
    let current_matches = || files.iter().copied().zip(outcomes.iter().map(|(result, _)| result));

    let baseline_paths: Vec<&RelPath> = view
        .list_baseline_paths()
        .filter(|path| selector.contains(path) && is_applicable(path) && !is_skipped(path))
        .collect();
    let baseline_matches = parallel::map(&baseline_paths, |path| {
        query.match_file(view, path, Revision::Baseline).0.is_match()
    });
    let baseline_matches: HashMap<&RelPath, Option<bool>> =
        baseline_paths.into_iter().zip(baseline_matches).collect();

    let unchanged_matches = current_matches()
        .filter(|(path, _)| !view.is_changed(path))
        .map(|(_, match_result)| match_result.is_match());
    let unknown_matches = || read_errors.iter().map(|_| None);
    let has_baseline_match = combine_matches(
        unchanged_matches.chain(baseline_matches.values().copied()).chain(unknown_matches()),
    );
    let has_current_match = combine_matches(
        current_matches().map(|(_, match_result)| match_result.is_match()).chain(unknown_matches()),
    );

    // A file that the selector did not contain at baseline counts as not matching then.
    let get_baseline_match = |path: &RelPath| {
        let is_match = view.get_baseline_path(path).and_then(|path| baseline_matches.get(path));
        is_match.copied().unwrap_or(Some(false))
    };
    let covered_paths = current_matches()
        .filter(|(path, match_result)| {
            view.is_changed(path)
                && match_result.is_match() == Some(expects_match)
                && get_baseline_match(path) == Some(!expects_match)
        })
        .map(|(path, _)| path.clone())
        .chain(selector.list_named_paths())
        .collect();

    if !is_single {
        let file_count = format_count(files.len(), "file");
        let separator = if skipped.is_empty() { "" } else { ", without " };
        result.label = format!("{} ({file_count}{separator}{skipped})", result.label);
    }
    result.baseline_status =
        has_baseline_match.map(|has_match| CheckStatus::from_passed(has_match == expects_match));
    result.status = CheckStatus::from_passed(has_current_match == Some(expects_match));
    result.input_hash =
        combine_file_hashes(files.iter().copied().zip(outcomes.iter().map(|(_, hash)| *hash)));
    if result.status == CheckStatus::Failed {
        describe_failure(&mut result, current_matches(), read_errors, is_single, expects_match);
    }
    EvaluatedCheck { evidence: CoverageEvidence::from_file_check(&result, covered_paths), result }
}

/// Sets the detail and locations of a FAILED `result` from the per-file `matches`.
fn describe_failure<'a>(
    result: &mut CheckResult,
    matches: impl Iterator<Item = (&'a RelPath, &'a MatchResult)>,
    mut read_errors: Vec<String>,
    is_single: bool,
    expects_match: bool,
) {
    let mut reasons = Vec::new();
    let mut has_match = false;
    for (path, match_result) in matches {
        let to_location = |line| Location { path: path.clone(), line };
        match match_result {
            MatchResult::Match(lines) => {
                has_match = true;
                result.locations.extend(lines.iter().copied().map(to_location));
            }
            MatchResult::Unreadable(error) => read_errors.push(error.clone()),
            MatchResult::Missing if is_single => reasons.push(format!("{path} does not exist")),
            MatchResult::NoMatch(mismatch) if is_single => {
                let (reason, line) =
                    mismatch.clone().unwrap_or_else(|| (format!("not found in {path}"), 1));
                reasons.push(reason);
                result.locations.push(to_location(line));
            }
            MatchResult::Missing | MatchResult::NoMatch(_) => {}
        }
    }
    if has_match {
        reasons.push(join_truncated(&result.locations, MAX_DETAIL_ITEMS));
    } else if expects_match && !is_single {
        reasons.push("not found in any file that was read".to_owned());
    }
    if !read_errors.is_empty() {
        reasons.push(join_truncated(&read_errors, MAX_DETAIL_ITEMS));
    }
    result.detail = reasons.join("; ");
    result.locations.truncate(MAX_LOCATIONS);
}

/// Three-valued OR: true if any of `matches` is true, otherwise `None` if any is `None`.
fn combine_matches(matches: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let mut combined = Some(false);
    for is_match in matches {
        match is_match {
            Some(true) => return Some(true),
            Some(false) => {}
            None => combined = None,
        }
    }
    combined
}
