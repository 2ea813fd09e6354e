//! `surety demo`: runs a scripted model in a temporary workspace.

use anyhow::Result;

use crate::cli::console::{block_on, print_progress};
use crate::cli::exit_status::ExitStatus;
use crate::cli::headless::{HeadlessClient, OutputFormat};
use crate::demo::{self, Demo, DemoKind};
use crate::engine::ConfirmFlag;
use crate::tui::{self, StartScreen};

#[derive(Debug, clap::Args)]
pub(crate) struct DemoArgs {
    /// Replay a round through its four stages, instead of a task
    #[arg(long)]
    round: bool,
    /// Print one JSON object per line, without the terminal UI
    #[arg(long)]
    json: bool,
}

pub(crate) fn run_demo(args: DemoArgs) -> Result<ExitStatus> {
    let kind = if args.round { DemoKind::Round } else { DemoKind::Task };
    if !args.json && tui::has_terminal() {
        return run_demo_in_tui(kind);
    }
    let demo = Demo::start(kind)?;
    let mut options = demo.options.clone();
    options.policy.interactive = false;
    options.policy.auto_approve = true;
    options.policy.confirm = Some(ConfirmFlag::Any);
    print_progress(demo::NOTICE);
    block_on(async {
        let format = if args.json { OutputFormat::Json } else { OutputFormat::Text };
        let mut client = HeadlessClient::open(options, None, format)?;
        client.execute_or_fail(demo.build_initial_command()).await?;
        client.print_result()
    })
}

pub(crate) fn run_demo_in_tui(kind: DemoKind) -> Result<ExitStatus> {
    let demo = Demo::start(kind)?;
    let start = StartScreen::Demo { notice: demo::NOTICE, request: demo.format_user_input() };
    tui::run_tui(demo.options.clone(), start)?;
    Ok(ExitStatus::Success)
}
