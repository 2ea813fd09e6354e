//! An initialized connection to one server.

use std::collections::BTreeMap;
use std::time::Duration;

use http::{HeaderName, HeaderValue};
use rmcp::model::{
    CallToolRequestParams, CallToolResult, ClientConfig, Implementation, ProtocolVersion, Tool,
};
use rmcp::service::RunningService;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{ClientLifecycleMode, ClientServiceExt, RoleClient, ServiceError};
use serde_json::{Map, Value};

use super::error::{ConnectionError, format_root_cause};
use super::process::{ServerEnvironment, ServerProcess};
use super::variables::expand_transport;
use crate::config::{McpServerConfig, McpTransport};
use crate::model::build_http_client;
use crate::text_format::truncate_line;

/// Caps the configured timeout during startup, because the first model request waits for all
/// servers.
const MAX_STARTUP_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_PAGES: usize = 100;
const MAX_ERROR_CHARS: usize = 2000;

pub(crate) struct Connection {
    service: RunningService<RoleClient, ClientConfig>,
    /// `None` for the HTTP transport.
    process: Option<ServerProcess>,
    timeout: Duration,
}

impl Connection {
    /// Starts the server if it uses stdio, and performs the handshake that it supports.
    pub(crate) async fn open(
        config: &McpServerConfig,
        environment: &ServerEnvironment,
    ) -> Result<Self, ConnectionError> {
        // rmcp's `Auto` mode sends `server/discover` first, which makes some older servers exit
        // and others stall. A server without `initialize` rejects it at once.
        match Self::connect(config, environment, ClientLifecycleMode::Initialize).await {
            Err(initialize_error @ ConnectionError::Connect { .. }) => {
                let preferred_versions = vec![ProtocolVersion::LATEST];
                let lifecycle = ClientLifecycleMode::Discover { preferred_versions };
                Self::connect(config, environment, lifecycle).await.or(Err(initialize_error))
            }
            result => result,
        }
    }

    async fn connect(
        config: &McpServerConfig,
        environment: &ServerEnvironment,
        lifecycle: ClientLifecycleMode,
    ) -> Result<Self, ConnectionError> {
        let client_info = Implementation::new("surety", env!("CARGO_PKG_VERSION"));
        let client = ClientConfig::new(Default::default(), client_info)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
        let timeout = config.timeout.min(MAX_STARTUP_TIMEOUT);
        let mut process = None;
        let handshake = match expand_transport(config, &mut |name| std::env::var(name).ok())? {
            McpTransport::Stdio { command, args, env } => {
                let (child, pipes) = ServerProcess::spawn(&command, &args, &env, environment)
                    .map_err(|error| ConnectionError::Spawn { command, error })?;
                process = Some(child);
                tokio::time::timeout(timeout, client.serve_with_lifecycle(pipes, lifecycle)).await
            }
            McpTransport::Http { url, headers, .. } => {
                let transport = build_http_transport(&url, &headers)?;
                tokio::time::timeout(timeout, client.serve_with_lifecycle(transport, lifecycle))
                    .await
            }
        };
        match handshake {
            Ok(Ok(service)) => Ok(Self { service, process, timeout: config.timeout }),
            Ok(Err(error)) => Err(ConnectionError::Connect {
                reason: format_root_cause(&error),
                stderr_line: read_last_stderr_line(process.as_ref()).await,
            }),
            Err(_) => {
                let stderr_line = read_last_stderr_line(process.as_ref()).await;
                Err(ConnectionError::Timeout { timeout, stderr_line })
            }
        }
    }

    pub(crate) fn is_open(&self) -> bool {
        !self.service.is_transport_closed()
    }

    pub(crate) async fn list_tools(&self) -> Result<Vec<Tool>, ConnectionError> {
        let request = self.service.list_all_tools_with_max_pages(MAX_PAGES);
        Ok(self.await_response(self.timeout.min(MAX_STARTUP_TIMEOUT), request).await?.items)
    }

    pub(crate) async fn call_tool(
        &self,
        tool_name: &str,
        arguments: Map<String, Value>,
    ) -> Result<CallToolResult, ConnectionError> {
        let params = CallToolRequestParams::new(tool_name.to_owned()).with_arguments(arguments);
        self.await_response(self.timeout, self.service.call_tool(params)).await
    }

    async fn await_response<T>(
        &self,
        timeout: Duration,
        request: impl Future<Output = Result<T, ServiceError>>,
    ) -> Result<T, ConnectionError> {
        let Ok(result) = tokio::time::timeout(timeout, request).await else {
            return Err(ConnectionError::Timeout { timeout, stderr_line: None });
        };
        match result {
            Ok(response) => Ok(response),
            Err(ServiceError::McpError(error)) => Err(ConnectionError::Rejected(
                truncate_line(&error.message, MAX_ERROR_CHARS).into(),
            )),
            Err(ServiceError::TransportClosed) => {
                let stderr_line = read_last_stderr_line(self.process.as_ref()).await;
                Err(ConnectionError::Closed { stderr_line })
            }
            Err(error) => Err(ConnectionError::Request(format_root_cause(&error))),
        }
    }
}

async fn read_last_stderr_line(process: Option<&ServerProcess>) -> Option<String> {
    process?.read_last_stderr_line().await
}

fn build_http_transport(
    url: &str,
    headers: &BTreeMap<String, String>,
) -> Result<StreamableHttpClientTransport<reqwest::Client>, ConnectionError> {
    let parsed_url =
        reqwest::Url::parse(url).map_err(|error| ConnectionError::InvalidUrl(error.to_string()))?;
    let headers = headers.iter().map(|(name, value)| {
        parse_header(name, value).ok_or_else(|| ConnectionError::InvalidHeader(name.clone()))
    });
    let config = StreamableHttpClientTransportConfig::with_uri(url)
        .custom_headers(headers.collect::<Result<_, _>>()?);
    let client = build_http_client(&parsed_url.into()).map_err(|error| {
        ConnectionError::Connect { reason: format_root_cause(&error), stderr_line: None }
    })?;
    Ok(StreamableHttpClientTransport::with_client(client, config))
}

fn parse_header(name: &str, value: &str) -> Option<(HeaderName, HeaderValue)> {
    let mut value: HeaderValue = value.trim().parse().ok()?;
    value.set_sensitive(true);
    Some((name.parse().ok()?, value))
}
