//! `surety run`: runs a task or a round without the TUI.

use anyhow::{Result, bail, ensure};

use crate::cli::console::block_on;
use crate::cli::exit_status::ExitStatus;
use crate::cli::headless::{HeadlessClient, OutputFormat};
use crate::cli::options::{CriterionArgs, PermissionArgs, VerdictArgs, build_headless_options};
use crate::cli::stdin_prompt::UserInput;
use crate::config::ModelArgs;
use crate::conversation::{ConversationState, DecisionRequest};
use crate::engine::{ConfirmFlag, EngineCommand, slash_command};
use crate::storage::ConversationSelector;

#[derive(Debug, clap::Args)]
pub(crate) struct RunArgs {
    /// The request, the answer to a pending question, or a slash command. Piped input is appended
    prompt: Option<String>,
    /// Approve batches and sandboxed commands
    #[arg(long, short)]
    yes: bool,
    /// Run the request through the four stages of a round
    #[arg(long)]
    round: bool,
    /// Confirm this version of a round's proposal, or `any` for every version
    #[arg(long, value_name = "VERSION|any")]
    confirm: Option<ConfirmFlag>,
    #[command(flatten)]
    verdict: VerdictArgs,
    /// Continue a conversation
    #[arg(long, value_name = "ID|last")]
    resume: Option<ConversationSelector>,
    /// Print one JSON object per line
    #[arg(long)]
    json: bool,
    #[command(flatten, next_help_heading = "Your own criteria")]
    criteria: CriterionArgs,
}

pub(crate) fn run_request(
    args: RunArgs,
    model_args: &ModelArgs,
    permissions: &PermissionArgs,
) -> Result<ExitStatus> {
    let starts_with_slash = args.prompt.as_ref().is_some_and(|prompt| prompt.starts_with('/'));
    let input = UserInput::read_stdin(args.prompt, args.resume.is_some())?;
    ensure!(
        input.is_some() || args.resume.is_some(),
        "missing PROMPT or --resume. Example: surety run \"Fix the failing test\""
    );
    let criteria = args.criteria.build_criteria(&[]);
    ensure!(
        !args.round || criteria.is_empty(),
        "--round does not accept criterion flags, because a round has its own targets. \
         State the criteria in the request"
    );
    block_on(async {
        let mut options = build_headless_options(model_args, permissions).await?;
        options.policy.auto_approve = args.yes;
        options.policy.confirm = args.confirm.clone();
        args.verdict.apply_to(&mut options.policy);
        let message = input.map(|input| input.into_message(&options));
        // Piped input is data, so only the PROMPT argument can start a slash command.
        let slash_command = match &message {
            Some(text) if starts_with_slash => slash_command::parse_engine_command(text)?,
            _ => None,
        };
        let format = if args.json { OutputFormat::Json } else { OutputFormat::Text };
        let mut client = HeadlessClient::open(options, args.resume.as_ref(), format)?;
        if args.resume.is_some() {
            client.wait_until_idle().await?;
        }
        if let Some(ConfirmFlag::Version(version)) = &args.confirm {
            check_proposal_version(client.state(), version)?;
        }
        if !criteria.is_empty() {
            client.execute_or_fail(EngineCommand::AddCriteria(criteria)).await?;
        }
        let command = match message {
            _ if slash_command.is_some() => slash_command,
            Some(request) if args.round => Some(EngineCommand::StartRound(request)),
            Some(text) => Some(EngineCommand::send_message(text)),
            None => client.state().can_resume().then_some(EngineCommand::Resume),
        };
        if let Some(command) = command {
            client.execute_or_fail(command).await?;
        }
        client.print_result()
    })
}

fn check_proposal_version(state: &ConversationState, version: &str) -> Result<()> {
    let request = state.pending_decision().map(|decision| &decision.request);
    let Some(DecisionRequest::Confirm(proposal)) = request else {
        bail!("cannot confirm version {version}: no proposal is pending");
    };
    ensure!(
        proposal.version == version,
        "the pending proposal has version {}, not {version}",
        proposal.version
    );
    Ok(())
}
