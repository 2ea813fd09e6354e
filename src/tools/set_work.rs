//! The `set_work` tool.

use super::{Tool, ToolContext, ToolOutput};
use crate::conversation::Event;
use crate::session::ToolError;
use crate::work::Plan;

pub(crate) struct SetWork;

impl Tool for SetWork {
    const NAME: &str = "set_work";
    const DESCRIPTION: &str = "Record or update the whole plan, of 1 to 20 steps.";
    type Args = Plan;

    async fn call(&self, context: ToolContext<'_>, plan: Plan) -> Result<ToolOutput, ToolError> {
        let state = context.session.state();
        let plan = plan.into_revision_of(state.work.plan.as_ref()).map_err(ToolError::rejected)?;
        let text = format!("Plan recorded. Open steps: {}.", plan.open_steps().count());
        Ok(ToolOutput::from_text(text).with_events([Event::PlanSet(plan)]))
    }
}
