//! The `job` tool.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::result_text::format_captured_batches;
use super::{Tool, ToolContext, ToolOutput};
use crate::id::JobId;
use crate::session::ToolError;

const WAIT_TIMEOUT: Duration = Duration::from_secs(120);

pub(crate) struct Job;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct JobArgs {
    #[schemars(with = "String")]
    id: JobId,
    action: JobAction,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum JobAction {
    Output,
    Wait,
    Stop,
}

impl Tool for Job {
    const NAME: &str = "job";
    const DESCRIPTION: &str =
        "Read the output of a background command, wait for its exit, or stop it.";
    type Args = JobArgs;

    async fn call(
        &self,
        context: ToolContext<'_>,
        args: Self::Args,
    ) -> Result<ToolOutput, ToolError> {
        let session = context.session;
        let JobArgs { id, action } = args;
        let first_batch = session.state().batches.len();
        let (output, verb) = match action {
            JobAction::Output => (session.commands.read_job(id).await?, "Read the output of"),
            JobAction::Wait => {
                session.commands.wait_for_job(id, WAIT_TIMEOUT).await?;
                (session.commands.read_job(id).await?, "Waited for")
            }
            JobAction::Stop => (session.commands.stop_job(id).await?, "Stopped"),
        };
        let batches = format_captured_batches(&session.state(), first_batch);
        let text = context.truncate_middle(&output) + &batches;
        Ok(ToolOutput::from_text(text).with_activity(format!("{verb} {id}")))
    }
}
