//! The interface of a console parser, and the text helpers that the parsers share.

use crate::shell::test_results::run::RunList;

/// The limit on nested suites, and on runs inside the output of a test.
pub(super) const MAX_DEPTH: usize = 64;

/// Each parser receives each line, since one command may invoke several runners.
pub(super) trait OutputParser: Send {
    /// Adds each run that `line` ends to `runs`.
    fn parse_line(&mut self, line: &str, runs: &mut RunList);

    /// Adds the run in progress to `runs`.
    fn finish(&mut self, runs: &mut RunList);

    /// Whether the next line may be a test's own output. No other parser receives such a line, so
    /// a runner that a test spawns is not counted.
    fn is_in_test_output(&self) -> bool {
        false
    }

    /// The lines so far are a program's whole stdout, and the rest are its stderr.
    fn begin_stderr(&mut self) {}
}

/// Sums the numbers in `summary` that precede any of `labels`, as in `2 passed, 1 failed`.
pub(super) fn sum_labeled_counts(summary: &str, labels: &[&str]) -> usize {
    let words = || summary.split([' ', ',', ';']).filter(|word| !word.is_empty());
    let numbers = words().zip(words().skip(1)).filter(|(_, label)| labels.contains(label));
    numbers.filter_map(|(number, _)| number.parse().ok()).fold(0, usize::saturating_add)
}

/// Removes a parenthesized suffix, such as a duration or a line number, from `name`.
pub(super) fn strip_parenthesized_suffix(name: &str) -> &str {
    match name.rsplit_once(" (") {
        Some((prefix, suffix)) if suffix.ends_with(')') => prefix,
        _ => name,
    }
}

/// Removes the `:line:column` suffix from `location`.
pub(super) fn strip_position(location: &str) -> &str {
    location.rsplitn(3, ':').last().unwrap_or(location)
}

/// Returns the number of leading spaces in `line`, and the text after them.
pub(super) fn split_indentation(line: &str) -> (usize, &str) {
    let text = line.trim_start_matches(' ');
    (line.len() - text.len(), text)
}
