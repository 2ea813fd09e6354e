//! The settings of one MCP server, as in an `[mcp.NAME]` table of the user config.

use std::collections::BTreeMap;
use std::time::Duration;

use globset::Glob;
use serde::{Deserialize, Serialize};

const DEFAULT_TIMEOUT: Duration = Duration::from_mins(2);

/// By server name.
pub(crate) type McpServerConfigs = BTreeMap<String, McpServerConfig>;

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "McpServerTable")]
pub struct McpServerConfig {
    pub transport: McpTransport,
    /// The timeout for server startup and for each tool call.
    pub timeout: Duration,
    pub tool_filter: ToolFilter,
    pub source: McpConfigSource,
}

/// The values may contain variable references, which are expanded when the server starts.
#[derive(Debug, Clone, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum McpTransport {
    Stdio { command: String, args: Vec<String>, env: BTreeMap<String, String> },
    Http { url: String, headers: BTreeMap<String, String>, key_variable: Option<String> },
}

/// Where a server is defined.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum McpConfigSource {
    User,
    /// The workspace's `.mcp.json`.
    Project,
    /// An ACP request. Its values are literal.
    Editor,
}

/// Patterns for the names that tools have on their server.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ToolFilter {
    /// `None` includes every tool.
    pub included: Option<Vec<Glob>>,
    pub excluded: Vec<Glob>,
}

/// A flat struct, because the error of an untagged enum does not name a mistyped key.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct McpServerTable {
    pub command: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    pub url: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    pub key_variable: Option<String>,
    pub timeout_seconds: Option<u64>,
    pub tools: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exclude_tools: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum InvalidMcpServer {
    #[error(
        "an MCP server has either `command`, with `args` and `env`, or `url`, with `headers` and \
         `key_variable`"
    )]
    Transport,
    #[error(transparent)]
    Pattern(#[from] globset::Error),
}

impl McpServerConfig {
    /// Creates a config with the default timeout and no tool filter.
    pub(crate) fn new(transport: McpTransport, source: McpConfigSource) -> Self {
        Self { transport, timeout: DEFAULT_TIMEOUT, tool_filter: ToolFilter::default(), source }
    }
}

impl TryFrom<McpServerTable> for McpServerConfig {
    type Error = InvalidMcpServer;

    fn try_from(table: McpServerTable) -> Result<Self, Self::Error> {
        let McpServerTable { command, args, env, url, headers, key_variable, .. } = table;
        let transport = match (command, url) {
            (Some(command), None) if headers.is_empty() && key_variable.is_none() => {
                McpTransport::Stdio { command, args, env }
            }
            (None, Some(url)) if args.is_empty() && env.is_empty() => {
                McpTransport::Http { url, headers, key_variable }
            }
            _ => return Err(InvalidMcpServer::Transport),
        };
        let tool_filter = ToolFilter {
            included: table.tools.as_deref().map(parse_patterns).transpose()?,
            excluded: parse_patterns(&table.exclude_tools)?,
        };
        let timeout = table.timeout_seconds.map_or(DEFAULT_TIMEOUT, Duration::from_secs);
        Ok(Self { transport, timeout, tool_filter, source: McpConfigSource::User })
    }
}

fn parse_patterns(patterns: &[String]) -> Result<Vec<Glob>, globset::Error> {
    patterns.iter().map(|pattern| Glob::new(pattern)).collect()
}
