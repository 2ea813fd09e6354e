//! The handling that all `submit_*` tools share: validate, then accept or return the submission.

use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::conversation::ToolResult;
use crate::round::{Event, RoundStep, Stage, ValidationErrors};
use crate::round_runner::runner::{RoundRunner, build_plan_event};
use crate::session::{SessionError, ToolError};
use crate::tools::{Tool, ToolContext, ToolOutput};

pub(crate) type ValidationResult = Result<Event, ValidationErrors>;

pub(crate) trait Submission: DeserializeOwned + JsonSchema + 'static {
    const NAME: &str;
    const DESCRIPTION: &str;

    /// The check step that happens within the call, so that its errors can be the call's result.
    fn get_check_step(_stage: Stage) -> Option<RoundStep> {
        None
    }

    async fn evaluate(self, runner: &RoundRunner<'_>) -> Result<ValidationResult, SessionError>;
}

/// The tool that receives a submission of type `S`.
pub(crate) struct Submit<'a, S> {
    runner: &'a RoundRunner<'a>,
    submission: PhantomData<S>,
}

impl<'a, S: Submission> Submit<'a, S> {
    pub(crate) fn new(runner: &'a RoundRunner<'a>) -> Self {
        Self { runner, submission: PhantomData }
    }

    fn build_output(&self, result: ValidationResult) -> ToolOutput {
        let mut round = self.runner.round();
        let stage = round.stage();
        let (mut output, event) = match result {
            Ok(event @ Event::EvidenceAdded(_)) => {
                (ToolOutput::from_text(event.format_notice().unwrap_or_default()), event)
            }
            Ok(event) => (ToolOutput::from_text("Accepted."), event),
            Err(errors) => {
                let text = format!("Returned. Fix all of this, and submit again:\n{errors}").into();
                let result = ToolResult { text, is_rejected: true, ..Default::default() };
                (result.into(), Event::SubmissionRejected(errors))
            }
        };
        if let Event::ItemsReported { reports, .. } = &event {
            output = output.with_events([build_plan_event(&round, reports)]);
        }
        let entered = S::get_check_step(stage).map(|step| Event::StepEntered { stage, step });
        let events: Vec<Event> = entered.into_iter().chain([event]).collect();
        events.iter().for_each(|event| round.apply_event(event));
        output.with_events(events).with_events(round.build_step_event())
    }
}

impl<S: Submission> Tool for Submit<'_, S> {
    const NAME: &'static str = S::NAME;
    const DESCRIPTION: &'static str = S::DESCRIPTION;
    type Args = S;

    async fn call(&self, _: ToolContext<'_>, submission: S) -> Result<ToolOutput, ToolError> {
        Ok(self.build_output(submission.evaluate(self.runner).await?))
    }

    /// A malformed submission counts toward the step's rejection limit.
    fn reject_arguments(&self, reason: String) -> Result<ToolOutput, ToolError> {
        Ok(self.build_output(Err(ValidationErrors::from_message(reason))))
    }
}
