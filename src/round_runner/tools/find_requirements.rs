//! The `find_requirements` tool.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::round::views::search_requirements;
use crate::round_runner::reports::search_reports;
use crate::round_runner::runner::RoundRunner;
use crate::session::{Resources, ToolError};
use crate::text_format::truncate_line;
use crate::tools::{Tool, ToolContext, ToolOutput};

pub(crate) struct FindRequirements<'a>(pub &'a RoundRunner<'a>);

#[derive(Deserialize, JsonSchema)]
pub(crate) struct FindRequirementsArgs {
    #[serde(default)]
    #[schemars(!default)]
    query: String,
}

impl Tool for FindRequirements<'_> {
    const NAME: &'static str = "find_requirements";
    const DESCRIPTION: &'static str = "Look up requirements with their checks, findings and the reports of rounds, by ID or by \
         words. An empty query lists them.";
    type Args = FindRequirementsArgs;

    async fn call(&self, _: ToolContext<'_>, args: Self::Args) -> Result<ToolOutput, ToolError> {
        let Self(runner) = self;
        let query = args.query.clone();
        let search = move |Resources { workspace, secrets, .. }: &Resources| {
            search_reports(workspace, secrets, &query)
        };
        let reports =
            runner.session.resources.run_blocking(search).await.map_err(ToolError::rejected)?;
        let mut text = search_requirements(&runner.project, &args.query).to_string();
        if !reports.is_empty() {
            text.extend(["\nReports\n", &reports]);
        }
        let activity = format!("Looked up \"{}\"", truncate_line(&args.query, 60));
        Ok(ToolOutput::from_text(text).with_activity(activity))
    }
}
