//! Runs the commands of a verification that belongs to no conversation.
//!
//! Each command runs once, before any file is evaluated, so no run can be stale.

use std::io::{self, Write};

use anyhow::Result;

use super::console::{block_on, print_progress};
use crate::shell::{Access, CommandRequest, Shell};
use crate::text_format::escape_control_characters;
use crate::verify::{CommandRun, RunContext, VerificationInput};
use crate::workspace::Hash;

/// Runs `commands` in order, and streams their output to stderr.
pub(crate) fn run_commands<'a>(
    shell: &Shell,
    commands: impl IntoIterator<Item = &'a str>,
    access: Access,
) -> Result<Vec<CommandRun>> {
    commands.into_iter().map(|command| run_command(shell, command, access)).collect()
}

fn run_command(shell: &Shell, command: &str, access: Access) -> Result<CommandRun> {
    print_progress(format_args!("$ {command}"));
    let request = CommandRequest { access, ..CommandRequest::new(command) };
    let mut print_output =
        |text: &str| drop(write!(io::stderr(), "{}", escape_control_characters(text)));
    let outcome =
        block_on(async { Ok(shell.run_command(&request, None, &mut print_output).await?) })?;
    Ok(CommandRun {
        command: request.command,
        outcome,
        fingerprint: get_placeholder_fingerprint(),
        context: RunContext::default(),
        is_from_agent: false,
    })
}

/// Adds `runs` to `input`, with a fingerprint that marks them as current.
pub(crate) fn with_runs<'a>(
    input: VerificationInput<'a>,
    runs: &'a [CommandRun],
) -> VerificationInput<'a> {
    VerificationInput { runs, fingerprint: Some(get_placeholder_fingerprint()), ..input }
}

/// A constant replaces the workspace fingerprint, because there is only one state to compare.
fn get_placeholder_fingerprint() -> Hash {
    Hash::from_content([])
}
