//! A work: everything from a request to "done and verified". No I/O.

mod plan;
mod state;
mod status;

pub(crate) use plan::{Plan, PlanStep, StepStatus};
pub(crate) use state::{ChangeTypeClaim, WorkState};
pub use status::WorkStatus;
