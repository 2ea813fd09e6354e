//! Restricts a tool to some steps, without removing it from the requests of the others.

use crate::round::RoundStep;
use crate::session::ToolError;
use crate::tools::{Tool, ToolContext, ToolOutput};

/// Holds the current step.
#[derive(Clone, Copy)]
pub(super) struct StepGate(pub RoundStep);

pub(super) struct GatedTool<T> {
    tool: T,
    current_step: RoundStep,
    is_allowed: bool,
}

impl StepGate {
    pub(super) fn wrap<T>(self, allowed_steps: &[RoundStep], tool: T) -> GatedTool<T> {
        GatedTool { tool, current_step: self.0, is_allowed: allowed_steps.contains(&self.0) }
    }
}

impl<T: Tool> GatedTool<T> {
    fn check_step(&self) -> Result<(), ToolError> {
        if self.is_allowed {
            return Ok(());
        }
        let step = self.current_step;
        Err(ToolError::Rejected(format!("`{}` cannot be used in the step {step}", T::NAME)))
    }
}

impl<T: Tool> Tool for GatedTool<T> {
    const NAME: &'static str = T::NAME;
    const DESCRIPTION: &'static str = T::DESCRIPTION;
    type Args = T::Args;

    async fn call(&self, context: ToolContext<'_>, args: T::Args) -> Result<ToolOutput, ToolError> {
        self.check_step()?;
        self.tool.call(context, args).await
    }

    fn reject_arguments(&self, reason: String) -> Result<ToolOutput, ToolError> {
        self.check_step()?;
        self.tool.reject_arguments(reason)
    }
}
