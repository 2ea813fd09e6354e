//! The command line. Each flag is defined once; help, completions and the man page derive from it.

mod commands;
mod console;
mod exit_status;
mod headless;
mod mcp_status;
mod options;
mod report_table;
mod standalone_checks;
mod stdin_prompt;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand};

use self::commands::{
    acp, ask, audit, check, completions, demo, doctor, hook, log, man, mcp, rebuild, requirements,
    rewind, run, tui, undo, verify,
};
use self::console::{format_error_chain, print_error};
use self::exit_status::ExitStatus;
use self::options::PermissionArgs;
use crate::config::ModelArgs;
use crate::engine::EngineCommand;
use crate::engine::slash_command::RequirementsArgs;
use crate::logging::{LOG_VARIABLE, start_logging};
use crate::storage::ConversationSelector;
use crate::tui::StartScreen;
use crate::workspace::Workspace;

const EXIT_STATUS_HELP: &str = "Exit status: 0 verified (for other commands, success), 1 failed, \
    2 usage or configuration error, 3 not verified.";

/// Changes a directory of code or notes, and checks the real result before it says done
#[derive(Debug, Parser)]
#[command(name = "surety", version, after_help = EXIT_STATUS_HELP, max_term_width = 100)]
pub struct Cli {
    /// The directory to open as the workspace [default: the current directory]
    directory: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Model")]
    model: ModelArgs,
    #[command(flatten, next_help_heading = "Permissions")]
    permissions: PermissionArgs,
    #[command(subcommand)]
    command: Option<CliCommand>,
}

#[derive(Debug, Subcommand)]
enum CliCommand {
    /// Reopen a conversation in the terminal UI
    Resume {
        /// The conversation to open [default: select from a list]
        #[arg(value_name = "ID|last")]
        conversation: Option<ConversationSelector>,
    },
    /// Run a task or a round without the terminal UI
    Run(run::RunArgs),
    /// Answer a question without changing any file
    Ask(ask::AskArgs),
    /// Revert a batch and keep later edits
    Undo(undo::UndoArgs),
    /// Apply an undone batch again
    Redo(undo::UndoArgs),
    /// Take back your last messages, and what the agent changed after them
    Rewind(rewind::RewindArgs),
    /// Check files against criteria, or for structural errors, without a model
    Check(check::CheckArgs),
    /// Verify uncommitted changes or a branch, whoever made them, without a model
    Audit(audit::AuditArgs),
    /// Audit the turns of Claude Code, Codex, Qwen Code or Gemini CLI
    #[command(subcommand)]
    Hook(hook::HookCommand),
    /// Rerun the checks of every requirement, without a model
    Verify(verify::VerifyArgs),
    /// Print the requirements, or change one without a model
    Requirements(RequirementsArgs),
    /// Regenerate the requirements, design and validation from the Records, after a merge
    Rebuild,
    /// List conversations, or export one
    Log(log::LogArgs),
    /// Replay a scripted model through the real engine, in a temporary directory
    Demo(demo::DemoArgs),
    /// Serve the Agent Client Protocol on stdin and stdout, for use from an editor
    Acp,
    /// Add, list, remove or approve MCP servers
    #[command(subcommand)]
    Mcp(mcp::McpCommand),
    /// Diagnose configuration problems
    Doctor,
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man,
}

/// Parses the process arguments, runs the subcommand, and prints its error if it fails.
pub(crate) fn main() -> ExitCode {
    let status = Cli::parse().run_command().unwrap_or_else(|error| {
        if is_broken_pipe(&error) {
            return ExitStatus::BrokenPipe;
        }
        print_error(format_error_chain(&error));
        ExitStatus::UsageError
    });
    status.into()
}

impl Cli {
    fn run_command(self) -> Result<ExitStatus> {
        let Self { directory, model, permissions, command } = self;
        if let Some(path) = std::env::var_os(LOG_VARIABLE).filter(|path| !path.is_empty()) {
            start_logging(path.as_ref())
                .with_context(|| format!("cannot open {LOG_VARIABLE} file {}", path.display()))?;
        }
        // Every subcommand uses the current directory as its workspace.
        let workspace = Workspace::open(&directory.unwrap_or_else(|| ".".into()))?;
        std::env::set_current_dir(workspace.root())
            .with_context(|| format!("cannot enter {}", workspace.root().display()))?;
        let Some(command) = command else {
            return tui::run_tui(StartScreen::New, &model, &permissions);
        };
        match command {
            CliCommand::Resume { conversation } => {
                let start = conversation.map_or(StartScreen::ConversationList, StartScreen::Resume);
                tui::run_tui(start, &model, &permissions)
            }
            CliCommand::Run(args) => run::run_request(args, &model, &permissions),
            CliCommand::Ask(args) => ask::run_ask(args, &model, &permissions),
            CliCommand::Undo(args) => undo::run_undo_or_redo(args, EngineCommand::Undo),
            CliCommand::Redo(args) => undo::run_undo_or_redo(args, EngineCommand::Redo),
            CliCommand::Rewind(args) => rewind::run_rewind(args),
            CliCommand::Check(args) => check::run_check(args),
            CliCommand::Audit(args) => audit::run_audit(args, &permissions),
            CliCommand::Hook(command) => hook::run_hook(command, &permissions),
            CliCommand::Verify(args) => verify::run_verify(args, &permissions),
            CliCommand::Requirements(args) => requirements::run_requirements(args),
            CliCommand::Rebuild => rebuild::run_rebuild(),
            CliCommand::Log(args) => log::run_log(args),
            CliCommand::Demo(args) => demo::run_demo(args),
            CliCommand::Acp => acp::run_acp_server(&model, &permissions),
            CliCommand::Mcp(command) => mcp::run_mcp_command(command),
            CliCommand::Doctor => doctor::run_doctor(&model),
            CliCommand::Completions { shell } => {
                completions::print_completions(Self::command(), shell)
            }
            CliCommand::Man => man::print_man_page(Self::command()),
        }
    }
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn argument_definitions_are_consistent() {
        Cli::command().debug_assert();
    }
}
