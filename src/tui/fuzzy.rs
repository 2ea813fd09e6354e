//! Fuzzy matching for list filters and completion.

use std::cmp::Reverse;

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};

/// Returns the indices of the `items` that match `query`, best first. Ties keep their order.
pub(crate) fn rank_matches(
    query: &str,
    items: impl IntoIterator<Item = impl AsRef<str>>,
) -> Vec<usize> {
    let pattern = Pattern::new(query, CaseMatching::Smart, Normalization::Smart, AtomKind::Fuzzy);
    let mut matcher = Matcher::new(Config::DEFAULT.match_paths());
    let mut buffer = Vec::new();
    let mut matches = Vec::new();
    for (index, item) in items.into_iter().enumerate() {
        if let Some(score) = pattern.score(Utf32Str::new(item.as_ref(), &mut buffer), &mut matcher)
        {
            matches.push((Reverse(score), index));
        }
    }
    matches.sort_unstable();
    matches.into_iter().map(|(_, index)| index).collect()
}
