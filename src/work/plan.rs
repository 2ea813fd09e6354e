//! The goal of a work and its steps.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MAX_STEPS: usize = 20;

/// The reason that a plan from the model is rejected.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum PlanError {
    #[error("a plan must have 1 to {MAX_STEPS} steps, but `steps` has {0}. Merge or add steps")]
    InvalidStepCount(usize),
    #[error("`goal` and the `text` of every step must not be blank")]
    BlankText,
    #[error("`status` must be pending, done or blocked. To drop a step, omit it")]
    DroppedStatus,
}

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[schemars(inline)]
pub enum StepStatus {
    // The aliases are the status names that models learn from other tools.
    #[default]
    #[serde(alias = "in_progress")]
    Pending,
    #[serde(alias = "completed")]
    Done,
    Blocked,
    // The step was open when a revised plan omitted it. A doc comment on any variant would turn
    // the schema into a `oneOf`.
    #[schemars(skip)]
    Dropped,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct PlanStep {
    pub text: String,
    #[serde(default)]
    #[schemars(!default)]
    pub status: StepStatus,
}

impl PlanStep {
    pub(crate) fn is_open(&self) -> bool {
        matches!(self.status, StepStatus::Pending | StepStatus::Blocked)
    }
}

impl fmt::Display for PlanStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}] {}", self.status, self.text)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Plan {
    pub goal: String,
    pub steps: Vec<PlanStep>,
}

impl Plan {
    /// Validates a plan from the model, and appends as dropped each unfinished step of `previous`
    /// that it omits.
    pub(crate) fn into_revision_of(mut self, previous: Option<&Self>) -> Result<Self, PlanError> {
        let is_blank = |text: &String| text.trim().is_empty();
        if !(1..=MAX_STEPS).contains(&self.steps.len()) {
            return Err(PlanError::InvalidStepCount(self.steps.len()));
        } else if is_blank(&self.goal) || self.steps.iter().any(|step| is_blank(&step.text)) {
            return Err(PlanError::BlankText);
        } else if self.has_step_with_status(StepStatus::Dropped) {
            return Err(PlanError::DroppedStatus);
        }
        for step in previous.iter().flat_map(|plan| &plan.steps) {
            let is_retained =
                self.steps.iter().any(|new_step| new_step.text.trim() == step.text.trim());
            if !is_retained && step.status != StepStatus::Done {
                self.steps.push(PlanStep { text: step.text.clone(), status: StepStatus::Dropped });
            }
        }
        Ok(self)
    }

    /// Marks the pending steps as done. Blocked steps stay open.
    pub fn into_finished(mut self) -> Self {
        for step in self.steps.iter_mut().filter(|step| step.status == StepStatus::Pending) {
            step.status = StepStatus::Done;
        }
        self
    }

    pub fn open_steps(&self) -> impl Iterator<Item = &PlanStep> {
        self.steps.iter().filter(|step| step.is_open())
    }

    pub(crate) fn has_step_with_status(&self, status: StepStatus) -> bool {
        self.steps.iter().any(|step| step.status == status)
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Goal: {}", self.goal)?;
        self.steps.iter().try_for_each(|step| write!(f, "\n- {step}"))
    }
}

#[cfg(test)]
mod tests {
    use super::StepStatus::{Blocked, Done, Dropped, Pending};
    use super::*;

    fn create_plan(steps: &[(&str, StepStatus)]) -> Plan {
        let steps = steps.iter().map(|&(text, status)| PlanStep { text: text.into(), status });
        Plan { goal: "Tidy the shed".into(), steps: steps.collect() }
    }

    #[test]
    fn open_steps_omitted_from_a_revision_are_marked_dropped() {
        let first = create_plan(&[("sweep", Done), ("sort", Pending), ("paint", Blocked)]);
        let second = create_plan(&[("sort", Done)]).into_revision_of(Some(&first)).unwrap();
        assert_eq!(second, create_plan(&[("sort", Done), ("paint", Dropped)]));

        let third = create_plan(&[("paint", Pending)]).into_revision_of(Some(&second)).unwrap();
        assert_eq!(third, create_plan(&[("paint", Pending)]));
    }

    #[test]
    fn schema_is_flat_and_omits_the_dropped_status() {
        let schema = schemars::SchemaGenerator::default().subschema_for::<Plan>();
        let step = serde_json::json!({
            "type": "object",
            "properties": {
                "text": { "type": "string" },
                "status": { "type": "string", "enum": ["pending", "done", "blocked"] },
            },
            "required": ["text", "status"],
        });
        let expected = serde_json::json!({
            "type": "object",
            "properties": {
                "goal": { "type": "string" },
                "steps": { "type": "array", "items": step },
            },
            "required": ["goal", "steps"],
        });
        assert_eq!(schema.to_value(), expected);
    }

    #[test]
    fn invalid_plans_are_rejected() {
        let get_error = |steps: &[_]| create_plan(steps).into_revision_of(None).err();
        assert_eq!(get_error(&[("a", Pending); 20]), None);
        assert_eq!(get_error(&[("a", Pending); 21]), Some(PlanError::InvalidStepCount(21)));
        assert_eq!(get_error(&[]), Some(PlanError::InvalidStepCount(0)));
        assert_eq!(get_error(&[(" ", Done)]), Some(PlanError::BlankText));
        assert_eq!(get_error(&[("a", Dropped)]), Some(PlanError::DroppedStatus));
    }
}
