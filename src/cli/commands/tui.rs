//! `surety` and `surety resume`: start the terminal UI.

use anyhow::Result;

use super::demo::run_demo_in_tui;
use crate::cli::console::print_progress;
use crate::cli::exit_status::ExitStatus;
use crate::cli::options::{PermissionArgs, build_options_with_model};
use crate::config::ModelArgs;
use crate::demo::DemoKind;
use crate::tui::{self, ExitReason, StartScreen};

pub(crate) fn run_tui(
    start: StartScreen,
    model_args: &ModelArgs,
    permissions: &PermissionArgs,
) -> Result<ExitStatus> {
    match tui::run_tui(build_options_with_model(model_args, permissions)?, start)? {
        ExitReason::Quit(Some(id)) => {
            print_progress(format_args!("To continue: surety resume {id}"));
        }
        ExitReason::Quit(None) => {}
        ExitReason::Demo => return run_demo_in_tui(DemoKind::Task),
    }
    Ok(ExitStatus::Success)
}
