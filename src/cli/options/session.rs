//! Builds [`SessionOptions`] from flags, environment variables and configuration files.

use std::path::Path;

use anyhow::{Context, Result};

use crate::cli::console::print_progress;
use crate::config::{AppDirectories, Endpoint, Mode, ModelArgs, UserConfig, WorkspaceConfig};
use crate::engine::{PermissionPolicy, SessionOptions};
use crate::model::{self, LocalServer};
use crate::workspace::Workspace;

const NO_MODEL_MESSAGE: &str = "no model is set, and no local server with one was found. \
    Pass --base-url and --model, set OPENAI_BASE_URL and SURETY_MODEL, \
    or run `surety` to choose one";

/// The flags that set the [`PermissionPolicy`].
#[derive(Debug, Clone, Default, clap::Args)]
pub(crate) struct PermissionArgs {
    /// What the agent may do without asking [default: review]
    #[arg(long, global = true)]
    pub mode: Option<Mode>,
    /// Allow commands and `fetch_url` to access the network
    #[arg(long, global = true)]
    pub allow_network: bool,
    /// Run commands without a sandbox
    #[arg(long, global = true)]
    pub no_sandbox: bool,
}

/// Builds interactive options for the current directory, with no endpoint.
pub(crate) fn build_options_without_model(permissions: &PermissionArgs) -> Result<SessionOptions> {
    build_workspace_options(Path::new("."), permissions)
}

/// Builds interactive options for the current directory, with the configured endpoint, if any.
pub(crate) fn build_options_with_model(
    model_args: &ModelArgs,
    permissions: &PermissionArgs,
) -> Result<SessionOptions> {
    add_model(build_options_without_model(permissions)?, model_args)
}

/// Builds non-interactive options for the current directory. Fails if no model is available.
pub(crate) async fn build_headless_options(
    model_args: &ModelArgs,
    permissions: &PermissionArgs,
) -> Result<SessionOptions> {
    let mut options = build_options_with_discovery(Path::new("."), model_args, permissions).await?;
    options.policy.interactive = false;
    Ok(options)
}

/// Builds interactive options for `directory`. If no endpoint is configured, uses a local server,
/// because only the TUI can prompt for a model.
pub(crate) async fn build_options_with_discovery(
    directory: &Path,
    model_args: &ModelArgs,
    permissions: &PermissionArgs,
) -> Result<SessionOptions> {
    let mut options = add_model(build_workspace_options(directory, permissions)?, model_args)?;
    if options.endpoint.is_none() {
        let servers = model::discover_local_servers().await;
        let profile = LocalServer::select_profile(&servers, model_args.get_model_name().as_deref());
        let endpoint = Endpoint::from_profile(&profile.context(NO_MODEL_MESSAGE)?)?;
        print_progress(format_args!("Using {} at {}", endpoint.model, endpoint.base_url));
        options.endpoint = Some(endpoint.with_effort(model_args.effort));
    }
    Ok(options)
}

fn build_workspace_options(
    directory: &Path,
    permissions: &PermissionArgs,
) -> Result<SessionOptions> {
    let workspace = Workspace::open(directory)?;
    let directories = AppDirectories::locate()?;
    let config = UserConfig::load(&directories)?;
    let policy = PermissionPolicy {
        allow_network: permissions.allow_network,
        sandbox: !permissions.no_sandbox,
        ..PermissionPolicy::interactive(permissions.mode.or(config.mode).unwrap_or_default())
    };
    Ok(SessionOptions { workspace, directories, config, endpoint: None, policy })
}

fn add_model(options: SessionOptions, model_args: &ModelArgs) -> Result<SessionOptions> {
    // Report an invalid workspace configuration at startup instead of at the first change.
    WorkspaceConfig::load(&options.workspace)?;
    Ok(SessionOptions { endpoint: Endpoint::resolve(model_args, &options.config)?, ..options })
}
