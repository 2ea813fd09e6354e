//! The `edit_draft` tool.

use crate::round::{EditDraftArgs, Event};
use crate::round_runner::runner::RoundRunner;
use crate::session::ToolError;
use crate::text_format::format_count;
use crate::tools::{Tool, ToolContext, ToolOutput};

pub(crate) struct EditDraft<'a>(pub &'a RoundRunner<'a>);

impl Tool for EditDraft<'_> {
    const NAME: &'static str = "edit_draft";
    const DESCRIPTION: &'static str = "Edit the requirements, all edits or none. Returns the IDs. \
        add(kind, ref, parent, text); update(id, text or parent); retire(id), with all below it.";
    type Args = EditDraftArgs;

    async fn call(&self, _: ToolContext<'_>, args: Self::Args) -> Result<ToolOutput, ToolError> {
        let Self(runner) = self;

        let (draft, results) = args
            .apply_to_draft(&runner.round(), &runner.project)
            .map_err(|errors| ToolError::Rejected(format!("no edit was made.\n{errors}")))?;
        Ok(ToolOutput::from_text(results.join("\n"))
            .with_activity(format!("Drafted {}", format_count(results.len(), "edit")))
            .with_events([Event::DraftEdited(draft)]))
    }
}
