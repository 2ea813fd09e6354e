//! Starts the MCP servers of a workspace to report their status, outside any conversation.

use futures::future::join_all;

use crate::config::{McpServerConfig, McpServerConfigs, McpTransport, ProjectMcpConfig};
use crate::conversation::NoticeLevel;
use crate::engine::SessionOptions;
use crate::mcp::McpServers;
use crate::text_format::{format_count, join_truncated};

const MAX_LISTED_SERVERS: usize = 20;

/// One finding about a server, or about the workspace's `.mcp.json`.
pub(crate) struct McpStatus {
    pub summary: String,
    pub tool_names: Vec<String>,
    pub level: NoticeLevel,
}

impl McpStatus {
    fn new(level: NoticeLevel, summary: String) -> Self {
        Self { summary, tool_names: Vec::new(), level }
    }

    fn from_error(summary: String) -> Self {
        Self::new(NoticeLevel::Error, summary)
    }
}

/// A server of the workspace starts only if it is approved.
pub(crate) async fn check_mcp_servers(options: &SessionOptions) -> Vec<McpStatus> {
    let mut configs = McpServerConfigs::new();
    let mut project_statuses = Vec::new();
    match ProjectMcpConfig::load(&options.workspace) {
        Ok(Some(ProjectMcpConfig { content, servers, warnings })) => {
            project_statuses.extend(warnings.into_iter().map(McpStatus::from_error));
            if options.are_project_servers_approved(&content) {
                configs = servers;
            } else if !servers.is_empty() {
                let summary = format!(
                    "{}: not approved. Review {}, and run `surety mcp approve`",
                    join_truncated(servers.keys(), MAX_LISTED_SERVERS),
                    ProjectMcpConfig::PATH
                );
                project_statuses.push(McpStatus::new(NoticeLevel::Warning, summary));
            }
        }
        Ok(None) => {}
        Err(error) => project_statuses.push(McpStatus::from_error(error.to_string())),
    }
    configs.extend(options.config.mcp.clone());
    let checks = configs.into_iter().map(|(name, config)| check_server(name, config, options));
    join_all(checks).await.into_iter().flatten().chain(project_statuses).collect()
}

async fn check_server(
    name: String,
    config: McpServerConfig,
    options: &SessionOptions,
) -> Vec<McpStatus> {
    let label = format!("{name} ({})", describe_transport(&config.transport));
    let servers = McpServers::new([(name, config)].into(), options.create_mcp_environment());
    let (tools, warnings) = servers.list_tools().await;
    let mut statuses = Vec::new();
    if !tools.is_empty() || warnings.is_empty() {
        statuses.push(McpStatus {
            summary: format!("{label}: {}", format_count(tools.len(), "tool")),
            tool_names: tools.into_iter().map(|tool| tool.name).collect(),
            level: NoticeLevel::Info,
        });
    }
    statuses.extend(warnings.into_iter().map(McpStatus::from_error));
    statuses
}

/// Omits the arguments, and the credentials, path and query of a URL, which can contain a key.
fn describe_transport(transport: &McpTransport) -> String {
    match transport {
        McpTransport::Stdio { command, .. } => command.clone(),
        McpTransport::Http { url, .. } => reqwest::Url::parse(url)
            .map_or_else(|_| "http".to_owned(), |url| url.origin().ascii_serialization()),
    }
}
