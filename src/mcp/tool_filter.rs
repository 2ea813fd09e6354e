//! Selecting the tools of a server by name.

use globset::Glob;
use rmcp::model::Tool;

use crate::config::ToolFilter;

/// Removes the `tools` that `filter` does not select. Returns the patterns that match no tool.
pub(super) fn apply_tool_filter<'a>(
    filter: &'a ToolFilter,
    tools: &mut Vec<Tool>,
) -> Vec<&'a Glob> {
    let mut unmatched_patterns = Vec::new();
    let mut find_matches = |patterns: &'a [Glob]| {
        let mut matched_names = Vec::new();
        for pattern in patterns {
            let matcher = pattern.compile_matcher();
            let previous_count = matched_names.len();
            let names = tools.iter().map(|tool| tool.name.clone());
            matched_names.extend(names.filter(|name| matcher.is_match(&**name)));
            if matched_names.len() == previous_count {
                unmatched_patterns.push(pattern);
            }
        }
        matched_names
    };
    let included_names = filter.included.as_deref().map(&mut find_matches);
    let excluded_names = find_matches(&filter.excluded);
    tools.retain(|tool| {
        included_names.as_ref().is_none_or(|names| names.contains(&tool.name))
            && !excluded_names.contains(&tool.name)
    });
    unmatched_patterns
}
