//! The demo: a scripted model server driving the real client and engine in a temporary workspace.

mod server;

use std::collections::BTreeMap;
use std::fs;

use serde::Deserialize;
use tempfile::TempDir;

use crate::config::{AppDirectories, Endpoint, Mode, Profile, UserConfig};
use crate::engine::{EngineCommand, PermissionPolicy, SessionOptions};
use crate::workspace::Workspace;

/// Displayed when a demo starts.
pub(crate) const NOTICE: &str = "This is a replay. The model's replies are scripted; the files, batches \
    and checks are real, in a temporary directory.";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum DemoKind {
    Task,
    Round,
}

/// A file in `assets/demo`.
#[derive(Deserialize)]
struct DemoScript {
    directory_name: String,
    files: BTreeMap<String, String>,
    request: String,
    replies: Vec<server::ScriptedReply>,
}

/// A running demo. Dropping it deletes the temporary workspace and its conversation.
#[derive(Debug)]
pub(crate) struct Demo {
    pub options: SessionOptions,
    pub kind: DemoKind,
    pub request: String,
    _temporary_directory: TempDir,
}

impl Demo {
    /// Writes the files of the script to a temporary workspace and starts the model server.
    pub(crate) fn start(kind: DemoKind) -> anyhow::Result<Self> {
        let script: DemoScript = toml::from_str(match kind {
            DemoKind::Task => include_str!("../../assets/demo/task.toml"),
            DemoKind::Round => include_str!("../../assets/demo/round.toml"),
        })?;
        let temporary_directory = tempfile::Builder::new().prefix("surety-demo-").tempdir()?;
        let root = temporary_directory.path().join(script.directory_name);
        for (name, content) in script.files {
            let path = root.join(name);
            fs::create_dir_all(path.parent().unwrap_or(&root))?;
            fs::write(path, content)?;
        }
        let profile = Profile {
            base_url: Some(server::spawn_server(script.replies)?),
            model: Some("replay".to_owned()),
            ..Profile::default()
        };
        let options = SessionOptions {
            workspace: Workspace::open(&root)?,
            directories: AppDirectories {
                data: temporary_directory.path().join("data"),
                config: temporary_directory.path().join("config"),
            },
            config: UserConfig::default(),
            endpoint: Some(Endpoint::from_profile(&profile)?),
            policy: PermissionPolicy::interactive(Mode::Review),
        };
        Ok(Self {
            options,
            kind,
            request: script.request,
            _temporary_directory: temporary_directory,
        })
    }

    /// Builds the command that starts the scripted task or round.
    pub(crate) fn build_initial_command(&self) -> EngineCommand {
        match self.kind {
            DemoKind::Task => EngineCommand::send_message(&self.request),
            DemoKind::Round => EngineCommand::StartRound(self.request.clone()),
        }
    }

    /// Formats the initial command as the user would type it.
    pub(crate) fn format_user_input(&self) -> String {
        match self.kind {
            DemoKind::Task => self.request.clone(),
            DemoKind::Round => format!("/round {}", self.request),
        }
    }
}
