//! `surety acp`: serves the Agent Client Protocol.

use std::path::Path;

use anyhow::Result;

use crate::acp::{self, SessionFactory};
use crate::cli::console::{block_on, format_error_chain};
use crate::cli::exit_status::ExitStatus;
use crate::cli::options::{PermissionArgs, build_options_with_discovery};
use crate::config::ModelArgs;
use crate::engine::SessionOptions;

struct CliSessionFactory<'a> {
    model_args: &'a ModelArgs,
    permissions: &'a PermissionArgs,
}

impl SessionFactory for CliSessionFactory<'_> {
    async fn build_options(&self, directory: &Path) -> Result<SessionOptions, String> {
        build_options_with_discovery(directory, self.model_args, self.permissions)
            .await
            .map_err(|error| format_error_chain(&error))
    }
}

pub(crate) fn run_acp_server(
    model_args: &ModelArgs,
    permissions: &PermissionArgs,
) -> Result<ExitStatus> {
    let factory = CliSessionFactory { model_args, permissions };
    block_on(async { Ok(acp::serve_stdio(&factory).await?) })?;
    Ok(ExitStatus::Success)
}
