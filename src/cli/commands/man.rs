//! `surety man`: prints the manual page.

use std::io::{self, Write};

use anyhow::Result;
use clap::Command;
use clap_mangen::Man;

use crate::cli::exit_status::ExitStatus;

/// Prints one page that includes every subcommand, so that installation needs only one file.
pub(crate) fn print_man_page(command: Command) -> Result<ExitStatus> {
    let mut output = io::stdout().lock();
    let page = Man::new(command.clone());
    page.render_title(&mut output)?;
    page.render_name_section(&mut output)?;
    page.render_synopsis_section(&mut output)?;
    page.render_options_section(&mut output)?;
    for subcommand in command.get_subcommands() {
        write_subcommand_section(&mut output, subcommand)?;
    }
    page.render_extra_section(&mut output)?;
    Ok(ExitStatus::Success)
}

/// Writes the page of `subcommand` as one section, replacing its headings with paragraph breaks.
fn write_subcommand_section(output: &mut impl Write, subcommand: &Command) -> io::Result<()> {
    let name = format!("surety {}", subcommand.get_name());
    writeln!(output, ".SH \"{}\"", name.to_uppercase())?;
    let page = Man::new(subcommand.clone().bin_name(name).disable_help_flag(true));
    let mut sections = Vec::new();
    page.render_description_section(&mut sections)?;
    page.render_synopsis_section(&mut sections)?;
    page.render_options_section(&mut sections)?;
    for line in String::from_utf8_lossy(&sections).lines() {
        writeln!(output, "{}", if line.starts_with(".SH") { ".PP" } else { line })?;
    }
    Ok(())
}
