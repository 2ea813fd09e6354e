//! The tools that only rounds have.

mod amend;
mod collect;
mod edit_draft;
mod find_requirements;
mod registry;
mod step_gate;
mod submission;
mod submit_analysis;
mod submit_assessment;
mod submit_design;
mod submit_implementation;
mod submit_observation;
mod submit_specification;
mod widen_scope;
mod withdraw_check;

pub(crate) use registry::{get_submission_tool_name, list_step_tools};
pub(super) use submit_design::validate_planned_criterion;
