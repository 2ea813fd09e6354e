//! The tools that change nothing and run nothing. Each registers itself in its own file.

use super::ToolSet;

/// Pass one to `inventory::submit!`, and every mode and every round step offers the tool.
pub(crate) struct ReadOnlyTool {
    pub name: &'static str,
    pub add_to_set: fn(ToolSet<'_>) -> ToolSet<'_>,
}

inventory::collect!(ReadOnlyTool);

/// The tools are sorted by name, because the order of registration depends on the linker, and a
/// server's prompt cache requires the same order in every request.
pub(crate) fn list_read_only_tools<'a>() -> ToolSet<'a> {
    let mut tools = Vec::from_iter(inventory::iter::<ReadOnlyTool>);
    tools.sort_by_key(|tool| tool.name);
    tools.iter().fold(ToolSet::default(), |set, tool| (tool.add_to_set)(set))
}
