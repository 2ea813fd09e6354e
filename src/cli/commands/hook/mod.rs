//! `surety hook`: audits another agent's turn before that agent stops.

mod settings;
mod turn;

use anyhow::Result;

use self::settings::SettingsArgs;
use crate::cli::exit_status::ExitStatus;
use crate::cli::options::PermissionArgs;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum HookCommand {
    /// Record the baseline of a turn. Reads the hook's JSON on stdin
    Start,
    /// Audit the turn, and exit 2 if the agent must go on. Reads the hook's JSON on stdin
    Stop,
    /// Add both hooks to an agent's settings
    Install(SettingsArgs),
    /// Remove both hooks from an agent's settings
    Uninstall(SettingsArgs),
}

pub(crate) fn run_hook(command: HookCommand, permissions: &PermissionArgs) -> Result<ExitStatus> {
    match command {
        HookCommand::Start => Ok(turn::handle_event(turn::start_turn, permissions)),
        HookCommand::Stop => Ok(turn::handle_event(turn::stop_turn, permissions)),
        HookCommand::Install(args) => settings::install_hooks(&args, permissions),
        HookCommand::Uninstall(args) => settings::uninstall_hooks(&args),
    }
}
