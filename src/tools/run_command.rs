//! The `run_command` tool.

use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::parse_arguments;
use super::result_text::{OUTCOME_UNKNOWN_MESSAGE, format_captured_batches, format_command_result};
use super::schema::get_schema;
use super::{Tool, ToolContext, ToolOutput};
use crate::conversation::PendingEffect;
use crate::model::ToolCall;
use crate::session::{Session, ToolError};
use crate::shell::{Access, CommandRequest, NormalizedCommand};
use crate::workspace::Workspace;

pub(crate) struct RunCommand;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct RunCommandArgs {
    command: String,
    #[serde(default)]
    directory: String,
    timeout_seconds: Option<u64>,
    /// For a server; see job
    #[serde(default)]
    background: bool,
    /// Only if the sandbox is in the way: asks the user
    #[serde(default)]
    #[schemars(with = "String", extend("enum" = ["loopback", "network", "full"]))]
    access: Access,
}

impl Tool for RunCommand {
    const NAME: &str = "run_command";
    const DESCRIPTION: &str = "Run a shell command, by default at the workspace root, in a \
        sandbox with no stdin or network. What it changes becomes a batch.";
    type Args = RunCommandArgs;

    async fn call(
        &self,
        context: ToolContext<'_>,
        args: Self::Args,
    ) -> Result<ToolOutput, ToolError> {
        let session = context.session;
        let first_batch = session.state().batches.len();
        // A resumed call does not run its command again.
        if session.state().context.history.effect().is_none() {
            let request = args.into_request(&session.resources.workspace)?;
            let later_requests = list_later_requests(session);
            let command = session.commands.approve_agent_command(request, later_requests).await?;
            if command.can_change_files() {
                session.verifier.prepare_for_changes()?;
            }
            session.commands.run_agent_command(command).await?;
        }
        let state = session.state();
        let result = match state.context.history.effect() {
            Some(PendingEffect::Command(id)) => format_command_result(&state, id),
            _ => OUTCOME_UNKNOWN_MESSAGE.to_owned(),
        };
        let text = context.truncate_middle(&result) + &format_captured_batches(&state, first_batch);
        Ok(ToolOutput::from_text(text))
    }
}

/// [`RunCommand`] as it is described where commands are read-only. The session enforces that.
pub(crate) struct RunReadOnlyCommand;

impl Tool for RunReadOnlyCommand {
    const NAME: &str = RunCommand::NAME;
    const DESCRIPTION: &str = "Run a shell command, such as git log or the tests, with no stdin or \
        network. What it writes is discarded when it ends. `background` and `access` are refused.";
    type Args = RunCommandArgs;

    async fn call(
        &self,
        context: ToolContext<'_>,
        args: Self::Args,
    ) -> Result<ToolOutput, ToolError> {
        RunCommand.call(context, args).await
    }
}

impl RunCommandArgs {
    fn into_request(self, workspace: &Workspace) -> Result<CommandRequest, ToolError> {
        let Self { command, directory, timeout_seconds, background, access } = self;
        let command = add_directory(workspace, &directory, command)?;
        Ok(CommandRequest { command, timeout_seconds, background, access })
    }
}

/// Lists the commands that directly follow the current call in its reply.
fn list_later_requests(session: &Session) -> Vec<CommandRequest> {
    let state = session.state();
    let later_calls = state.context.history.list_complete_calls().skip(1);
    let parse_call = |call: &ToolCall| {
        let schema = get_schema::<RunCommandArgs>();
        let args: RunCommandArgs = parse_arguments(&call.arguments, &schema).ok()?;
        args.into_request(&session.resources.workspace).ok()
    };
    later_calls.take_while(|call| call.name == RunCommand::NAME).map_while(parse_call).collect()
}

/// Prefixes `command` with a `cd`, so that the approval, the journal and a check see one shell line.
fn add_directory(
    workspace: &Workspace,
    directory: &str,
    command: String,
) -> Result<String, ToolError> {
    let path = workspace.resolve_path(directory).map_err(ToolError::rejected)?;
    if path.is_root() || command.trim().is_empty() {
        return Ok(command);
    } else if !workspace.to_absolute(&path).is_dir() {
        return Err(ToolError::Rejected(format!("`directory` {path} is not a directory")));
    }
    let prefix = if path.as_str().starts_with('-') { "./" } else { "" };
    let target = format!("{prefix}{path}");
    let target = shlex::try_quote(&target).map_err(ToolError::rejected)?;
    // `&&` covers only the first command of a list such as `server & client`.
    let is_single_program =
        NormalizedCommand::parse(&command, workspace.root()).is_single_program();
    let separator = if is_single_program { " &&" } else { " || exit;" };
    Ok(format!("cd {target}{separator} {command}"))
}
