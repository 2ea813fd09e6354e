//! The configuration that a session is opened with.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use super::PermissionPolicy;
use super::allowlist::Allowlist;
use crate::config::{AppDirectories, Endpoint, UserConfig};
use crate::mcp::ServerEnvironment;
use crate::shell::{Shell, ShellSettings};
use crate::workspace::{Secrets, Workspace};

#[derive(Debug, Clone)]
pub(crate) struct SessionOptions {
    pub workspace: Workspace,
    pub directories: AppDirectories,
    pub config: UserConfig,
    /// `None` until the user has chosen a model.
    pub endpoint: Option<Endpoint>,
    pub policy: PermissionPolicy,
}

impl SessionOptions {
    /// `log_directory` receives command output that is too long to return in full.
    pub(crate) fn create_shell(&self, secrets: Arc<Secrets>, log_directory: PathBuf) -> Shell {
        let settings = ShellSettings {
            sandbox: self.policy.sandbox,
            api_key_variables: self.config.list_key_variables(),
            loopback_ports: self.config.loopback_ports.clone(),
            private_paths: vec![self.directories.data.clone(), self.directories.config.clone()],
            log_directory,
            tree_directory: self.directories.data.join("trees"),
            cache_directory: self.directories.data.join("cache"),
        };
        Shell::new(&self.workspace, secrets, settings)
    }

    /// Returns the secrets of the workspace and of the environment, for use outside a session.
    pub(crate) fn create_secrets(&self) -> Arc<Secrets> {
        let secrets = Arc::new(self.directories.open_secrets(&self.workspace));
        // Creating a shell registers the values of the environment. It runs no command.
        self.create_shell(secrets.clone(), PathBuf::new());
        secrets
    }

    pub(crate) fn create_mcp_environment(&self) -> ServerEnvironment {
        let key_variables = self.config.list_key_variables();
        ServerEnvironment { workspace: self.workspace.clone(), key_variables }
    }

    /// Whether the user has approved `content` as the workspace's `.mcp.json`.
    pub(crate) fn are_project_servers_approved(&self, content: &str) -> bool {
        let directory = self.directories.get_workspace_data_directory(&self.workspace);
        Allowlist::load(&directory).find_mcp_decision(content) == Some(true)
    }

    pub(crate) fn approve_project_servers(&self, content: &str) -> io::Result<()> {
        let directory = self.directories.get_workspace_data_directory(&self.workspace);
        Allowlist::update(&directory, |allowlist| allowlist.set_mcp_decision(content, true))
    }
}
