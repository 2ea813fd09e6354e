//! Matches a file's current diagnostics with its baseline diagnostics to find the new ones. No I/O.

use std::collections::{HashMap, VecDeque};

use crate::change::{Segment, align_lines};
use crate::document::{Diagnostic, Rule};
use crate::workspace::lines::get_line_numbers;

/// A file's text and its diagnostics, sorted by offset.
#[derive(Debug, Default)]
pub(crate) struct FileDiagnostics {
    pub text: String,
    pub diagnostics: Vec<Diagnostic>,
}

impl FileDiagnostics {
    /// Yields the line number of each diagnostic.
    pub(crate) fn compute_line_numbers(&self) -> impl Iterator<Item = usize> {
        let offsets = self.diagnostics.iter().map(|diagnostic| diagnostic.offset);
        get_line_numbers(self.text.as_bytes(), offsets)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct DiagnosticDiff {
    /// For each current diagnostic, whether it has no baseline match.
    pub is_new: Vec<bool>,
    /// The number of baseline diagnostics that have no current match.
    pub fixed_count: usize,
}

/// A diagnostic that takes part in matching.
struct Candidate<'a> {
    diagnostic: &'a Diagnostic,
    /// The diff region of the diagnostic's line. See [`compute_region_ids`].
    region_id: usize,
    is_matched: bool,
}

/// An optional region ID and a text. Two diagnostics of one rule match if their keys are equal.
type MatchKey<'a> = (Option<usize>, &'a str);

/// Matches each `baseline` diagnostic with at most one `current` diagnostic, so that fixing one
/// never masks a new one.
pub(crate) fn match_diagnostics(
    baseline: &FileDiagnostics,
    current: &FileDiagnostics,
) -> DiagnosticDiff {
    if baseline.diagnostics.is_empty() || current.diagnostics.is_empty() {
        return DiagnosticDiff {
            is_new: vec![true; current.diagnostics.len()],
            fixed_count: baseline
                .diagnostics
                .iter()
                .filter(|diagnostic| is_problem(diagnostic))
                .count(),
        };
    }
    let [old_region_ids, new_region_ids] = compute_region_ids(&baseline.text, &current.text);
    let mut old = list_candidates(baseline, &old_region_ids);
    let mut new = list_candidates(current, &new_region_ids);

    // The same source text in the same region.
    match_by_key(&mut old, &mut new, |diagnostic, region_id| {
        Some((Some(region_id), &diagnostic.source_text))
    });
    // The same source text in any region: the line moved.
    match_by_key(&mut old, &mut new, |diagnostic, _| Some((None, &diagnostic.source_text)));
    // The same missing link target, written as a different path.
    match_by_key(&mut old, &mut new, |diagnostic, _| {
        (diagnostic.rule == Rule::BrokenLink).then_some((None, &diagnostic.message))
    });
    // The same message in the same region: the line was edited.
    match_by_key(&mut old, &mut new, |diagnostic, region_id| {
        Some((Some(region_id), &diagnostic.message))
    });
    DiagnosticDiff {
        is_new: new.iter().map(|candidate| !candidate.is_matched).collect(),
        fixed_count: old
            .iter()
            .filter(|candidate| !candidate.is_matched && is_problem(candidate.diagnostic))
            .count(),
    }
}

fn is_problem(diagnostic: &Diagnostic) -> bool {
    diagnostic.rule != Rule::UncheckedLink
}

fn list_candidates<'a>(file: &'a FileDiagnostics, region_ids: &[usize]) -> Vec<Candidate<'a>> {
    file.diagnostics
        .iter()
        .zip(file.compute_line_numbers())
        .map(|(diagnostic, line)| Candidate {
            diagnostic,
            region_id: region_ids.get(line - 1).copied().unwrap_or(usize::MAX),
            is_matched: false,
        })
        .collect()
}

/// Pairs, in order, the unmatched candidates of `old` and `new` that have the same rule and key.
/// `get_key` takes a diagnostic and its region ID, and returns `None` to skip the diagnostic.
fn match_by_key<'a>(
    old: &mut [Candidate<'a>],
    new: &mut [Candidate<'a>],
    get_key: impl Fn(&'a Diagnostic, usize) -> Option<MatchKey<'a>>,
) {
    let get_rule_and_key = |candidate: &Candidate<'a>| {
        Some((candidate.diagnostic.rule, get_key(candidate.diagnostic, candidate.region_id)?))
    };
    let mut unmatched: HashMap<_, VecDeque<&mut Candidate>> = HashMap::new();
    for candidate in old.iter_mut().filter(|candidate| !candidate.is_matched) {
        if let Some(key) = get_rule_and_key(candidate) {
            unmatched.entry(key).or_default().push_back(candidate);
        }
    }
    for candidate in new.iter_mut().filter(|candidate| !candidate.is_matched) {
        if let Some(key) = get_rule_and_key(candidate)
            && let Some(old_candidate) = unmatched.get_mut(&key).and_then(VecDeque::pop_front)
        {
            old_candidate.is_matched = true;
            candidate.is_matched = true;
        }
    }
}

/// Assigns a region ID to each line of `old_text` and `new_text`. An old and a new line have the
/// same ID if they are the same unchanged line or belong to the same changed hunk.
fn compute_region_ids(old_text: &str, new_text: &str) -> [Vec<usize>; 2] {
    let old_lines: Vec<&str> = old_text.lines().collect();
    let new_lines: Vec<&str> = new_text.lines().collect();
    let mut region_ids = [Vec::with_capacity(old_lines.len()), Vec::with_capacity(new_lines.len())];
    for Segment { is_equal, old: old_range, new: new_range } in align_lines(&old_lines, &new_lines)
    {
        let first_id = old_range.start + new_range.start;
        let step = usize::from(is_equal);
        for (ids, range) in region_ids.iter_mut().zip([old_range, new_range]) {
            ids.extend((0..range.len()).map(|index| first_id + index * step));
        }
    }
    region_ids
}
