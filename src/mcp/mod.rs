//! The client for MCP servers.

mod arguments;
mod connection;
mod error;
mod process;
mod servers;
#[cfg(test)]
mod tests;
mod tool_filter;
mod tool_result;
mod tool_spec;
mod variables;

pub(crate) use error::{ConnectionError, McpError};
pub(crate) use process::ServerEnvironment;
pub(crate) use servers::McpServers;
pub(crate) use tool_result::McpOutput;
