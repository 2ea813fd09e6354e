//! The configured servers and their combined tool list.

use std::sync::Arc;

use futures::future::join_all;
use rmcp::model::Tool;
use tokio::sync::{Mutex, OnceCell};

use super::arguments::parse_arguments;
use super::connection::Connection;
use super::process::ServerEnvironment;
use super::tool_filter::apply_tool_filter;
use super::tool_result::McpOutput;
use super::tool_spec::build_tool_spec;
use super::variables::list_used_variables;
use super::{ConnectionError, McpError};
use crate::config::{McpConfigSource, McpServerConfig, McpServerConfigs, ProjectMcpConfig};
use crate::model::ToolSpec;

const MAX_TOOLS_PER_SERVER: usize = 500;

/// The servers start when their tools are first needed, and stop when this is dropped.
pub(crate) struct McpServers {
    environment: ServerEnvironment,
    servers: Vec<Server>,
    /// Fetched once, because a changed tool list would invalidate the provider's prompt cache.
    tools: OnceCell<Vec<McpTool>>,
}

struct Server {
    name: String,
    config: McpServerConfig,
    connection: Mutex<Option<Arc<Connection>>>,
}

struct McpTool {
    spec: ToolSpec,
    server_index: usize,
    /// The tool's name on its server. `spec.name` is prefixed and sanitized.
    original_name: String,
}

impl McpServers {
    pub(crate) fn new(configs: McpServerConfigs, environment: ServerEnvironment) -> Self {
        let servers = configs.into_iter().map(|(name, config)| Server {
            name,
            config,
            connection: Mutex::default(),
        });
        Self { environment, servers: servers.collect(), tools: OnceCell::new() }
    }

    /// Lists the values of the secret variables that the servers receive and could repeat.
    pub(crate) fn list_secret_values(&self) -> Vec<String> {
        let variables = self.servers.iter().flat_map(|server| list_used_variables(&server.config));
        let secrets = variables.filter(|(name, _)| self.environment.is_secret_variable(name));
        secrets.map(|(_, value)| value.trim().to_owned()).collect()
    }

    /// Returns the tools of all working servers and, on the first call only, one warning for each
    /// server that failed and for each pattern in a tool filter that matches nothing.
    pub(crate) async fn list_tools(&self) -> (Vec<ToolSpec>, Vec<String>) {
        let mut warnings = Vec::new();
        let tools = self.tools.get_or_init(|| self.fetch_tools(&mut warnings)).await;
        (tools.iter().map(|tool| tool.spec.clone()).collect(), warnings)
    }

    /// Calls `tool_name` with `arguments_json`, which must be the text that the model wrote, and
    /// returns the result. A failed call is never retried. A server that has exited is
    /// restarted for the next call.
    pub(crate) async fn call_tool(
        &self,
        tool_name: &str,
        arguments_json: &str,
    ) -> Result<McpOutput, McpError> {
        let mut warnings = Vec::new();
        let tools = self.tools.get_or_init(|| self.fetch_tools(&mut warnings)).await;
        let tool = tools.iter().find(|tool| tool.spec.name == tool_name);
        let tool = tool.ok_or_else(|| McpError::UnknownTool(tool_name.to_owned()))?;
        let arguments = parse_arguments(arguments_json)?;
        let server = &self.servers[tool.server_index];
        tracing::info!(server = server.name, tool = tool.original_name, "calling MCP tool");
        let call = async {
            let connection = server.get_or_open_connection(&self.environment).await?;
            connection.call_tool(&tool.original_name, arguments).await
        };
        let result = call.await.map_err(|error| server.report_error(error))?;
        let output = McpOutput::from_result(&result);
        if result.is_error == Some(true) { Err(McpError::Tool(output.text)) } else { Ok(output) }
    }

    /// Queries all servers concurrently, and adds a message to `warnings` for each that fails.
    async fn fetch_tools(&self, warnings: &mut Vec<String>) -> Vec<McpTool> {
        let requests = self.servers.iter().map(|server| async {
            server.get_or_open_connection(&self.environment).await?.list_tools().await
        });
        let results = join_all(requests).await;
        let mut tools: Vec<McpTool> = Vec::new();
        for (server_index, (server, result)) in self.servers.iter().zip(results).enumerate() {
            for tool in server.select_tools(result, warnings) {
                let is_name_used = |name: &str| tools.iter().any(|tool| tool.spec.name == name);
                let spec = build_tool_spec(&server.name, &tool, is_name_used);
                tools.push(McpTool { spec, server_index, original_name: tool.name.into_owned() });
            }
        }
        tools
    }
}

impl Server {
    /// Applies the tool filter to the `result` of listing the tools. A failure becomes a warning.
    fn select_tools(
        &self,
        result: Result<Vec<Tool>, ConnectionError>,
        warnings: &mut Vec<String>,
    ) -> Vec<Tool> {
        let advice = match self.config.source {
            McpConfigSource::User => format!("Check [mcp.{}] in your config", self.name),
            McpConfigSource::Project => format!("Check {}", ProjectMcpConfig::PATH),
            McpConfigSource::Editor => "Check the editor's settings".to_owned(),
        };
        let result = result.and_then(|mut tools| {
            for pattern in apply_tool_filter(&self.config.tool_filter, &mut tools) {
                let name = &self.name;
                warnings
                    .push(format!("No tool of the MCP server {name} matches {pattern}. {advice}"));
            }
            if tools.len() > MAX_TOOLS_PER_SERVER {
                return Err(ConnectionError::TooManyTools(MAX_TOOLS_PER_SERVER));
            }
            Ok(tools)
        });
        result.unwrap_or_else(|error| {
            let error = self.report_error(error);
            warnings.push(format!("{error}. Its tools are unavailable. {advice}"));
            Vec::new()
        })
    }

    async fn get_or_open_connection(
        &self,
        environment: &ServerEnvironment,
    ) -> Result<Arc<Connection>, ConnectionError> {
        let mut cached_connection = self.connection.lock().await;
        if let Some(connection) = &*cached_connection
            && connection.is_open()
        {
            return Ok(connection.clone());
        }
        let connection = Connection::open(&self.config, environment).await?;
        let transport = <&str>::from(&self.config.transport);
        tracing::info!(server = self.name, transport, "connected to MCP server");
        Ok(cached_connection.insert(connection.into()).clone())
    }

    /// Logs `error` and adds the server's name to it.
    fn report_error(&self, error: ConnectionError) -> McpError {
        tracing::warn!(server = self.name, kind = <&str>::from(&error), "MCP request failed");
        McpError::Server { server: self.name.clone(), error }
    }
}
