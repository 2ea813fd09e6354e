//! The tools of a task.

use super::{ToolSet, list_read_only_tools};

pub fn list_task_tools<'a>() -> ToolSet<'a> {
    list_read_only_tools()
        .with_tool(super::set_work::SetWork)
        .with_tool(super::ProposeChanges::unrestricted())
        .with_tool(super::RunCommand)
        .with_tool(super::Job)
        .with_tool(super::verify_work::VerifyWork)
        .with_tool(super::AskUser)
}

/// The tools of a review, which can run commands and keeps no change.
pub(crate) fn list_review_tools<'a>() -> ToolSet<'a> {
    list_read_only_tools().with_tool(super::run_command::RunReadOnlyCommand)
}

/// The tools of read-only mode.
pub(crate) fn list_planning_tools<'a>() -> ToolSet<'a> {
    list_review_tools().with_tool(super::set_work::SetWork)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tools::assert_schema_is_flat;

    #[test]
    fn every_task_tool_has_a_flat_schema() {
        for spec in list_task_tools().specs() {
            assert_schema_is_flat(&spec.parameters, &spec.name);
        }
    }
}
