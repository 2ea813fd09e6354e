//! `surety doctor`: diagnoses configuration problems and suggests fixes.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use crate::cli::console::{block_on, print_line};
use crate::cli::exit_status::ExitStatus;
use crate::cli::mcp_status::{McpStatus, check_mcp_servers};
use crate::config::{
    AppDirectories, Endpoint, KeySource, Mode, ModelArgs, UserConfig, WorkspaceConfig,
};
use crate::conversation::NoticeLevel;
use crate::engine::{PermissionPolicy, SessionOptions};
use crate::model::{self, LocalServer, ModelClient, ModelError};
use crate::round_runner;
use crate::shell::SandboxDescription;
use crate::text_format::{format_count, join_truncated};
use crate::tui::Keymap;
use crate::workspace::Workspace;

const MAX_LISTED_NAMES: usize = 40;

pub(crate) fn run_doctor(model_args: &ModelArgs) -> Result<ExitStatus> {
    let mut doctor = Doctor { has_failed: false };
    block_on(doctor.run_checks(model_args))?;
    Ok(ExitStatus::from_success(!doctor.has_failed))
}

/// Prints each finding immediately, because a model can be slow to load.
struct Doctor {
    has_failed: bool,
}

impl Doctor {
    async fn run_checks(&mut self, model_args: &ModelArgs) -> Result<()> {
        let directories = AppDirectories::locate()?;
        let workspace = Workspace::open(Path::new("."))?;
        self.check_data_directory(&directories.data)?;
        self.check_workspace(&workspace)?;
        let config = match UserConfig::load(&directories) {
            Ok(config) => config,
            Err(error) => return Ok(self.report_failure("config", error)?),
        };
        let config_path = directories.config_file();
        let suffix = if config_path.exists() { "" } else { " (not found; using the defaults)" };
        self.report_success("config", format_args!("{}{suffix}", config_path.display()))?;
        if let Err(error) = Keymap::from_config(&config.keys) {
            self.report_failure("keys", error)?;
        }
        let policy = PermissionPolicy::interactive(Mode::default());
        let options = SessionOptions { workspace, directories, config, endpoint: None, policy };
        self.check_sandbox(&options)?;
        self.check_mcp_servers(&options).await?;
        self.check_endpoint(model_args, &options.config).await
    }

    fn check_data_directory(&mut self, directory: &Path) -> io::Result<()> {
        let existing = directory.ancestors().find(|path| path.exists()).unwrap_or(directory);
        match tempfile::tempfile_in(existing) {
            Ok(_) => self.report_success("data", directory.display()),
            Err(error) => {
                let finding = format!("cannot write to {}: {error}", existing.display());
                self.report_failure("data", finding)
            }
        }
    }

    fn check_workspace(&mut self, workspace: &Workspace) -> io::Result<()> {
        match WorkspaceConfig::load(workspace) {
            Ok(config) => {
                let finding = match config.checks {
                    Some(checks) => format_count(checks.len(), "standing check"),
                    None => "its checks are detected".to_owned(),
                };
                self.report_success("workspace", finding)?;
            }
            Err(error) => self.report_failure("workspace", error)?,
        }
        match round_runner::store::load_project(workspace) {
            Ok(_) => Ok(()),
            Err(error) => self.report_failure("rounds", error),
        }
    }

    fn check_sandbox(&self, options: &SessionOptions) -> io::Result<()> {
        let shell = options.create_shell(Arc::default(), PathBuf::new());
        match (shell.describe_sandbox(), shell.get_sandbox_error()) {
            (Some(SandboxDescription { text, is_fallback: false }), _) => {
                self.report_success("sandbox", text)
            }
            (Some(SandboxDescription { text, .. }), _) => {
                let limits = "Commands have no loopback network, and auto mode asks before each one \
                              in a workspace with secret files";
                self.report_warning("sandbox", format!("{text}. {limits}"))
            }
            (None, Some(error)) => self
                .report_warning("sandbox", format!("{error}. Auto mode asks before each command")),
            (None, None) => self.report_warning("sandbox", "disabled by --no-sandbox"),
        }
    }

    async fn check_mcp_servers(&mut self, options: &SessionOptions) -> io::Result<()> {
        for McpStatus { summary, level, .. } in check_mcp_servers(options).await {
            match level {
                NoticeLevel::Info => self.report_success("mcp", summary)?,
                NoticeLevel::Warning => self.report_warning("mcp", summary)?,
                NoticeLevel::Error => self.report_failure("mcp", summary)?,
            }
        }
        Ok(())
    }

    async fn check_endpoint(&mut self, model_args: &ModelArgs, config: &UserConfig) -> Result<()> {
        match Endpoint::resolve_server(model_args, config) {
            Ok(Some(endpoint)) => self.check_model(&ModelClient::new(endpoint)).await?,
            Ok(None) => {
                if !config.profiles.is_empty() {
                    let names = join_truncated(config.profiles.keys(), MAX_LISTED_NAMES);
                    let finding = format!("no default profile. Set `profile` to one of: {names}");
                    self.report_warning("config", finding)?;
                }
                self.check_local_servers(model_args).await?;
            }
            Err(error) => self.report_failure("server", error)?,
        }
        Ok(())
    }

    async fn check_local_servers(&mut self, model_args: &ModelArgs) -> Result<()> {
        let servers = model::discover_local_servers().await;
        for server in &servers {
            let models = join_truncated(&server.models, MAX_LISTED_NAMES);
            self.report_success("found", format_args!("{}, with models: {models}", server.name))?;
        }
        match LocalServer::select_profile(&servers, model_args.get_model_name().as_deref()) {
            Some(profile) => {
                self.check_model(&ModelClient::new(Endpoint::from_profile(&profile)?)).await?;
            }
            None if servers.is_empty() => self.report_failure(
                "server",
                "no server is configured, and no local server responds. \
                 Run `surety` to configure one, or pass --base-url and --model",
            )?,
            None => self.report_failure(
                "model",
                "select one of the listed models, with --model or in `surety`",
            )?,
        }
        Ok(())
    }

    async fn check_model(&mut self, client: &ModelClient) -> io::Result<()> {
        let Endpoint { base_url, model, key_source, .. } = client.endpoint();
        let key_description = match key_source {
            Some(KeySource::Variable(variable)) => format!("the key in {variable}"),
            Some(KeySource::Command(_)) => "the key from `key_command`".into(),
            None => "no key".into(),
        };
        let models = match client.list_models().await {
            Ok(models) => models,
            // Some servers accept requests but do not implement the model list.
            Err(ModelError::IncompatibleApi { .. }) if !model.is_empty() => Vec::new(),
            Err(error) => return self.report_failure("server", error),
        };
        if !models.is_empty() {
            self.report_success("server", format_args!("{base_url}, with {key_description}"))?;
        }
        if !base_url.is_https() && !base_url.is_loopback() {
            let finding = "file contents and the API key are sent unencrypted. Use https";
            self.report_warning("server", finding)?;
        }
        let names = join_truncated(&models, MAX_LISTED_NAMES);
        if model.is_empty() {
            return self.report_failure("model", format!("no model is set. Pass --model: {names}"));
        }
        match client.probe_tool_calling().await {
            Ok(()) => self.report_success("model", format_args!("{model} made a tool call"))?,
            Err(error @ ModelError::NoToolCall) => self.report_warning("model", error)?,
            Err(ModelError::UnknownModel { .. }) if !models.is_empty() => {
                let finding = format!("unknown model {model}. Choose from: {names}");
                return self.report_failure("model", finding);
            }
            Err(error) => return self.report_failure("model", error),
        }
        self.check_context_window(client)
    }

    fn check_context_window(&self, client: &ModelClient) -> io::Result<()> {
        match (client.get_small_window_warning(), client.context_window()) {
            (Some(warning), _) => self.report_warning("window", warning),
            (None, Some(size)) => self.report_success("window", format_args!("{size} tokens")),
            (None, None) => self.report_success(
                "window",
                "not reported by the server; set `window` in the profile to see context usage",
            ),
        }
    }

    fn report_success(&self, subject: &str, finding: impl Display) -> io::Result<()> {
        print_finding("ok", subject, finding)
    }

    fn report_warning(&self, subject: &str, finding: impl Display) -> io::Result<()> {
        print_finding("warning", subject, finding)
    }

    fn report_failure(&mut self, subject: &str, finding: impl Display) -> io::Result<()> {
        self.has_failed = true;
        print_finding("FAILED", subject, finding)
    }
}

fn print_finding(verdict: &str, subject: &str, finding: impl Display) -> io::Result<()> {
    print_line(format_args!("{verdict:<8} {subject:<9} {finding}"))
}
