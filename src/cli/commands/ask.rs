//! `surety ask`: answers a question in read-only mode.

use anyhow::{Context, Result};

use crate::cli::console::block_on;
use crate::cli::exit_status::ExitStatus;
use crate::cli::headless::{HeadlessClient, OutputFormat};
use crate::cli::options::{PermissionArgs, build_headless_options};
use crate::cli::stdin_prompt::UserInput;
use crate::config::{Mode, ModelArgs};
use crate::conversation::StopReason;
use crate::engine::EngineCommand;

#[derive(Debug, clap::Args)]
pub(crate) struct AskArgs {
    /// The question. Piped input is appended to it
    prompt: Option<String>,
    /// Print one JSON object per line
    #[arg(long)]
    json: bool,
}

pub(crate) fn run_ask(
    args: AskArgs,
    model_args: &ModelArgs,
    permissions: &PermissionArgs,
) -> Result<ExitStatus> {
    let input = UserInput::read_stdin(args.prompt, false)?
        .context("missing PROMPT. Example: surety ask \"Where is the port set?\"")?;
    block_on(async {
        let permissions = PermissionArgs { mode: Some(Mode::ReadOnly), ..permissions.clone() };
        let options = build_headless_options(model_args, &permissions).await?;
        let question = input.into_message(&options);
        let format = if args.json { OutputFormat::Json } else { OutputFormat::TextWithoutSummary };
        let mut client = HeadlessClient::open(options, None, format)?;
        client.execute_or_fail(EngineCommand::send_message(question)).await?;
        // A recorded plan leaves the work pending, and is still an answer.
        let is_answered = client.state().stop_reason == StopReason::Finished;
        let status = client.print_result()?;
        Ok(if is_answered { ExitStatus::Success } else { status })
    })
}
