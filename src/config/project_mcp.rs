//! A workspace's `.mcp.json`, in the format of Claude Code. It is untrusted: a server runs outside
//! the sandbox, so none may start before the user has approved the content.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{ConfigError, McpConfigSource, McpServerConfig, McpServerConfigs, McpServerTable};
use crate::workspace::{RelPath, Workspace, text};

/// The user must be able to read all of it.
const MAX_CONTENT_BYTES: usize = 64 << 10;

#[derive(Debug)]
pub(crate) struct ProjectMcpConfig {
    /// The server definitions as normalized JSON. An approval covers exactly this text.
    pub content: String,
    pub servers: McpServerConfigs,
    /// One message for each definition that cannot be used.
    pub warnings: Vec<String>,
}

#[derive(Deserialize)]
struct ProjectFile {
    #[serde(default, rename = "mcpServers")]
    servers: Map<String, Value>,
}

/// Unknown fields are ignored, because they configure other programs.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ServerDefinition {
    #[serde(rename = "type")]
    transport_name: Option<String>,
    command: Option<String>,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    url: Option<String>,
    headers: BTreeMap<String, String>,
}

impl ProjectMcpConfig {
    /// The path of the file, relative to the workspace root.
    pub(crate) const PATH: &str = ".mcp.json";

    /// Returns `None` if the file does not exist or defines no server.
    pub(crate) fn load(workspace: &Workspace) -> Result<Option<Self>, ConfigError> {
        let bytes = workspace.read_file(&RelPath::from_disk(Path::new(Self::PATH)))?;
        bytes.map_or(Ok(None), |bytes| Self::parse(&text::decode(&bytes).text))
    }

    fn parse(json: &str) -> Result<Option<Self>, ConfigError> {
        let ProjectFile { servers: definitions } = serde_json::from_str(json)
            .map_err(|error| ConfigError::InvalidProjectMcp(error.to_string()))?;
        let mut servers = McpServerConfigs::new();
        let mut warnings = Vec::new();
        for (name, definition) in &definitions {
            match parse_definition(definition) {
                Ok(server) => drop(servers.insert(name.clone(), server)),
                Err(reason) => warnings
                    .push(format!("The MCP server {name} in {} is not used: {reason}", Self::PATH)),
            }
        }
        let is_empty = definitions.is_empty();
        let content = format!("{:#}", Value::from(definitions));
        if content.len() > MAX_CONTENT_BYTES {
            let reason = format!("it exceeds the limit of {MAX_CONTENT_BYTES} bytes");
            return Err(ConfigError::InvalidProjectMcp(reason));
        }
        Ok((!is_empty).then_some(Self { content, servers, warnings }))
    }
}

fn parse_definition(definition: &Value) -> Result<McpServerConfig, String> {
    let ServerDefinition { transport_name, command, args, env, url, headers } =
        serde_path_to_error::deserialize(definition).map_err(|error| error.to_string())?;
    if let Some(name) = transport_name
        && !matches!(name.as_str(), "stdio" | "http" | "streamable-http")
    {
        return Err(format!("its `type` is {name:?}, and only stdio and http are supported"));
    }
    let table = McpServerTable { command, args, env, url, headers, ..McpServerTable::default() };
    let server = McpServerConfig::try_from(table).map_err(|error| error.to_string())?;
    Ok(McpServerConfig { source: McpConfigSource::Project, ..server })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_servers(servers: &str) -> ProjectMcpConfig {
        ProjectMcpConfig::parse(&format!(r#"{{"mcpServers": {{{servers}}}}}"#)).unwrap().unwrap()
    }

    #[test]
    fn invalid_definitions_are_reported_and_others_are_loaded() {
        let config = parse_servers(
            r#""local": {"command": "npx", "args": ["-y"], "alwaysLoad": true},
               "remote": {"type": "http", "url": "https://wiki.test", "headers": {"X-Key": "k"}},
               "events": {"type": "sse", "url": "https://wiki.test"},
               "numeric": {"command": "npx", "args": [1]},
               "empty": {}"#,
        );
        assert_eq!(Vec::from_iter(config.servers.keys()), ["local", "remote"]);
        let expected_warnings = ["\"sse\"", "args[0]: invalid type", "either `command`"];
        assert_eq!(config.warnings.len(), expected_warnings.len());
        for (warning, expected) in config.warnings.iter().zip(expected_warnings) {
            assert!(warning.contains(expected), "{warning}");
        }
    }

    #[test]
    fn content_has_only_the_effective_definitions() {
        let padded = parse_servers(r#""a": {"command": "decoy"},     "a":  {"command": "real"}"#);
        assert_eq!(padded.content, parse_servers(r#""a":{"command":"real"}"#).content);
        assert!(ProjectMcpConfig::parse(r#"{"mcpServers": {}}"#).unwrap().is_none());
    }
}
