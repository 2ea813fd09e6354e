//! The errors of MCP connections and tool calls.

use std::error::Error;
use std::io;
use std::time::Duration;

use rmcp::service::ClientInitializeError;
use rmcp::transport::streamable_http_client::StreamableHttpError;

use crate::model::find_root_cause;
use crate::text_format::truncate_line;

const MAX_CAUSE_CHARS: usize = 300;

#[derive(Debug, thiserror::Error)]
pub(crate) enum McpError {
    #[error("no MCP server offers a tool named {0}")]
    UnknownTool(String),
    #[error("the arguments must be a JSON object: {0}")]
    InvalidArguments(#[from] serde_json::Error),
    #[error("the number {0} cannot be sent without rounding. Send it as a string, or round it")]
    InexactNumber(String),
    #[error("the MCP server {server} {error}")]
    Server { server: String, error: ConnectionError },
    #[error("the tool reported an error: {0}")]
    Tool(String),
}

/// The failure of one server. Each message completes the phrase "the MCP server NAME".
///
/// A message can quote server output, which may contain secrets, so only the variant name is
/// logged.
#[derive(Debug, thiserror::Error, strum::IntoStaticStr)]
pub enum ConnectionError {
    #[error("could not be started as `{command}`: {error}")]
    Spawn { command: String, error: io::Error },
    #[error("has an invalid `url`: {0}")]
    InvalidUrl(String),
    #[error("has an invalid name or value for the header {0:?}")]
    InvalidHeader(String),
    #[error("requires the environment variable {0}, which is not set")]
    MissingVariable(String),
    #[error("did not connect: {reason}{}", format_stderr(stderr_line.as_deref()))]
    Connect { reason: String, stderr_line: Option<String> },
    #[error(
        "did not respond within {} s{}",
        timeout.as_secs(),
        format_stderr(stderr_line.as_deref())
    )]
    Timeout { timeout: Duration, stderr_line: Option<String> },
    #[error("closed the connection before responding{}", format_stderr(stderr_line.as_deref()))]
    Closed { stderr_line: Option<String> },
    #[error("lists more than {0} tools. Select some with `tools`")]
    TooManyTools(usize),
    #[error("rejected the request: {0}")]
    Rejected(String),
    #[error("failed: {0}")]
    Request(String),
}

fn format_stderr(line: Option<&str>) -> String {
    line.map(|line| format!(" (last line of stderr: {line})")).unwrap_or_default()
}

/// Formats the innermost source of `error`. The outer errors contain Rust type names, and may quote
/// a URL that contains a key.
pub(crate) fn format_root_cause(error: &(dyn Error + 'static)) -> String {
    let root_cause = find_root_cause(error);
    // These two rmcp errors wrap another error without returning it from `source`.
    if let Some(ClientInitializeError::TransportError { error, .. }) = root_cause.downcast_ref() {
        format_root_cause(error)
    } else if let Some(StreamableHttpError::<reqwest::Error>::Client(error)) =
        root_cause.downcast_ref()
    {
        format_root_cause(error)
    } else if root_cause.is::<reqwest::Error>() {
        "the HTTP request failed".to_owned()
    } else {
        truncate_line(&root_cause.to_string(), MAX_CAUSE_CHARS).into_owned()
    }
}
