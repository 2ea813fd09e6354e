//! The `widen_scope` tool.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::round::{Event, Scope, ValidationErrors};
use crate::round_runner::choice::require_agreement;
use crate::round_runner::runner::RoundRunner;
use crate::session::ToolError;
use crate::tools::{Tool, ToolContext, ToolOutput};

pub(crate) struct WidenScope<'a>(pub &'a RoundRunner<'a>);

#[derive(Deserialize, JsonSchema)]
pub(crate) struct WidenScopeArgs {
    paths: Vec<String>,
    reason: String,
}

impl Tool for WidenScope<'_> {
    const NAME: &'static str = "widen_scope";
    const DESCRIPTION: &'static str = "Ask the user to let this round change further paths.";
    type Args = WidenScopeArgs;

    async fn call(&self, _: ToolContext<'_>, args: Self::Args) -> Result<ToolOutput, ToolError> {
        let Self(runner) = self;
        let WidenScopeArgs { paths, reason } = args;
        let mut errors = ValidationErrors::default();
        for error in paths.iter().filter_map(|path| Scope::validate_pattern(path).err()) {
            errors.push(error);
        }
        if paths.is_empty() || reason.trim().is_empty() {
            errors.push("give the `paths`, and the `reason` why they must change");
        }
        errors.into_result(()).map_err(ToolError::rejected)?;
        let paths: Vec<String> = paths.iter().map(|path| path.trim().to_owned()).collect();
        let path_list = paths.join(", ");
        let question =
            format!("Let this round change {path_list} too? The agent's reason: {reason}");
        require_agreement(runner, question).await?;
        let text = format!("The scope now includes {path_list}.");
        Ok(ToolOutput::from_text(text).with_events([Event::ScopeExtended(paths)]))
    }
}
