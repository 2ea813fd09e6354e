//! Calls the tools of MCP servers: journaled, and tracked for the files that they change.

use std::rc::Rc;

use tokio::sync::OnceCell;

use super::{Approvals, ChangeTracker, Recorder, Resources, SessionError, format_rejection};
use crate::config::{McpServerConfigs, ProjectMcpConfig};
use crate::conversation::{CommandInitiator, DecisionRequest, Event, NoticeLevel};
use crate::mcp::{McpOutput, McpServers, ServerEnvironment};
use crate::model::ToolSpec;

pub(crate) struct McpRunner {
    recorder: Rc<Recorder>,
    resources: Resources,
    approvals: Rc<Approvals>,
    tracker: Rc<ChangeTracker>,
    /// The servers of the user and the editor, which need no approval to start.
    trusted_configs: McpServerConfigs,
    environment: ServerEnvironment,
    /// Set once the servers of the workspace are approved or rejected.
    servers: OnceCell<McpServers>,
}

impl McpRunner {
    pub(super) fn new(
        recorder: Rc<Recorder>,
        resources: Resources,
        approvals: Rc<Approvals>,
        tracker: Rc<ChangeTracker>,
        trusted_configs: McpServerConfigs,
        environment: ServerEnvironment,
    ) -> Self {
        let servers = OnceCell::new();
        Self { recorder, resources, approvals, tracker, trusted_configs, environment, servers }
    }

    /// Lists the tools of all servers, and records each server's error once as a warning.
    pub(crate) async fn list_tools(&self) -> Result<Vec<ToolSpec>, SessionError> {
        let (tools, warnings) = self.get_or_load_servers().await?.list_tools().await;
        for warning in warnings {
            // A warning can quote the server's stderr.
            self.record_warning(self.redact_secrets(warning).await)?;
        }
        Ok(tools)
    }

    /// Makes an approved call, and returns its redacted result or error.
    pub(crate) async fn call_tool(
        &self,
        name: &str,
        arguments: &str,
    ) -> Result<McpOutput, SessionError> {
        let servers = self.get_or_load_servers().await?;
        let call_journaled = async |_fingerprint| {
            self.recorder.record_intent(Event::McpCallStarted)?;
            Ok(servers.call_tool(name, arguments).await.unwrap_or_else(|error| McpOutput {
                text: format!("The call failed: {error}"),
                images: Vec::new(),
            }))
        };
        let McpOutput { text, images } =
            self.tracker.track_changes(name, CommandInitiator::Agent, call_journaled).await?;
        Ok(McpOutput { text: self.redact_secrets(text).await, images })
    }

    async fn get_or_load_servers(&self) -> Result<&McpServers, SessionError> {
        let load_servers = async || {
            let mut configs = self.load_project_servers().await?;
            configs.extend(self.trusted_configs.clone());
            let servers = McpServers::new(configs, self.environment.clone());
            for value in servers.list_secret_values() {
                self.resources.secrets.add_value(&value);
            }
            Ok(servers)
        };
        self.servers.get_or_try_init(load_servers).await
    }

    /// Returns the servers in the workspace's `.mcp.json`, if the user approves its content.
    async fn load_project_servers(&self) -> Result<McpServerConfigs, SessionError> {
        let ProjectMcpConfig { content, servers, warnings } =
            match ProjectMcpConfig::load(&self.resources.workspace) {
                Ok(Some(config)) => config,
                Ok(None) => return Ok(McpServerConfigs::new()),
                Err(error) => {
                    self.record_warning(error.to_string())?;
                    return Ok(McpServerConfigs::new());
                }
            };
        let is_approved = servers.is_empty() || self.request_approval(content).await?;
        if !is_approved {
            return Ok(McpServerConfigs::new());
        }
        warnings.into_iter().try_for_each(|warning| self.record_warning(warning))?;
        Ok(servers)
    }

    async fn request_approval(&self, content: String) -> Result<bool, SessionError> {
        let request = DecisionRequest::McpServers { content };
        let response = self.approvals.request_decision(request).await?;
        if !response.is_approval() && !self.approvals.is_interactive() {
            self.record_warning(format!(
                "The servers in {} are not approved, so their tools are unavailable. To use them, \
                 review the file and run `surety mcp approve`",
                ProjectMcpConfig::PATH
            ))?;
        }
        if let Some(feedback) = response.text() {
            let rejection = format_rejection(Some(feedback));
            let text = format!("The project's MCP servers were not started. {rejection}");
            self.recorder.record_event(Event::system_message(text))?;
        }
        Ok(response.is_approval())
    }

    async fn redact_secrets(&self, text: String) -> String {
        let redact = move |Resources { secrets, .. }: &Resources| {
            secrets.refresh();
            secrets.redact(&text).into_owned()
        };
        self.resources.run_blocking(redact).await
    }

    fn record_warning(&self, text: String) -> Result<(), SessionError> {
        self.recorder.record_notice(NoticeLevel::Warning, text)
    }
}
