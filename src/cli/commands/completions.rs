//! `surety completions`: prints a shell completion script.

use std::io::{self, Write};

use anyhow::Result;
use clap::Command;
use clap_complete::Shell;

use crate::cli::exit_status::ExitStatus;

pub(crate) fn print_completions(mut command: Command, shell: Shell) -> Result<ExitStatus> {
    // The generator panics on a write error such as a broken pipe, so it writes to a buffer.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "surety", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitStatus::Success)
}
