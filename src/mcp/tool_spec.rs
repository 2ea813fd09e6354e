//! Converting an MCP tool definition into one that every model server accepts.

use rmcp::model::Tool;

use crate::model::{ToolSpec, normalize_schema_root};
use crate::workspace::Hash;

/// OpenAI's limit. It also allows only letters, digits, `_` and `-`.
const MAX_NAME_BYTES: usize = 64;
const MAX_DESCRIPTION_CHARS: usize = 2000;

/// Builds the spec for `tool`. A name that is too long or already used gets a hash suffix.
pub(crate) fn build_tool_spec(
    server_name: &str,
    tool: &Tool,
    is_name_used: impl Fn(&str) -> bool,
) -> ToolSpec {
    let full_name = format!("{}{server_name}__{}", ToolSpec::MCP_PREFIX, tool.name);
    let is_invalid = |character: char| !character.is_ascii_alphanumeric() && character != '-';
    let mut name = full_name.replace(is_invalid, "_");
    if name.len() > MAX_NAME_BYTES || is_name_used(&name) {
        name = format!("{name:.55}_{:.8}", Hash::from_content(full_name.as_bytes()));
    }
    let description = tool.description.as_deref().unwrap_or_default();
    ToolSpec {
        name,
        description: description.chars().take(MAX_DESCRIPTION_CHARS).collect(),
        parameters: normalize_schema_root((*tool.input_schema).clone()).into(),
    }
}
