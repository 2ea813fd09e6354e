//! The tools that each step offers.

use super::amend::Amend;
use super::collect::Collect;
use super::edit_draft::EditDraft;
use super::find_requirements::FindRequirements;
use super::step_gate::StepGate;
use super::submission::{Submission, Submit};
use super::widen_scope::WidenScope;
use super::withdraw_check::WithdrawCheck;
use crate::change::ChangePlan;
use crate::conversation::ConversationState;
use crate::round::{
    RoundStep, Stage, SubmittedAnalysis, SubmittedAssessment, SubmittedDesign,
    SubmittedImplementation, SubmittedObservation, SubmittedSpecification, find_out_of_scope_paths,
};
use crate::round_runner::runner::RoundRunner;
use crate::session::ToolError;
use crate::text_format::join_truncated;
use crate::tools::{AskUser, Job, ProposeChanges, RunCommand, ToolSet, list_read_only_tools};

/// All steps that share a history offer the same tools, so that their requests share a cached
/// prefix. A tool that belongs to another step than `step` rejects its calls.
pub(crate) fn list_step_tools<'a>(
    runner: &'a RoundRunner<'a>,
    stage: Stage,
    step: RoundStep,
) -> ToolSet<'a> {
    use RoundStep::{Analyze, Assess, Design, Draft, Implement, Observe};
    let tools = list_read_only_tools().with_tool(AskUser);
    let gate = StepGate(step);
    match stage {
        Stage::Specification | Stage::Solution => tools
            .with_tool(FindRequirements(runner))
            .with_tool(gate.wrap(&[Analyze, Draft], Submit::<SubmittedAnalysis>::new(runner)))
            .with_tool(gate.wrap(&[Draft], EditDraft(runner)))
            .with_tool(gate.wrap(&[Draft], Submit::<SubmittedSpecification>::new(runner)))
            .with_tool(gate.wrap(&[Design], Submit::<SubmittedDesign>::new(runner))),
        Stage::Implementation => tools
            .with_tool(gate.wrap(&[Implement], ProposeChanges { validate_plan }))
            .with_tool(RunCommand)
            .with_tool(Job)
            .with_tool(gate.wrap(&[Implement], WidenScope(runner)))
            .with_tool(gate.wrap(&[Implement], Amend(runner)))
            .with_tool(gate.wrap(&[Implement], WithdrawCheck(runner)))
            .with_tool(gate.wrap(&[Implement], Submit::<SubmittedImplementation>::new(runner)))
            .with_tool(gate.wrap(&[Observe], Submit::<SubmittedObservation>::new(runner))),
        Stage::Validation => tools
            .with_tool(RunCommand)
            .with_tool(Job)
            .with_tool(FindRequirements(runner))
            .with_tool(Submit::<SubmittedObservation>::new(runner))
            .with_tool(gate.wrap(&[Assess], Collect(runner)))
            .with_tool(gate.wrap(&[Assess], WithdrawCheck(runner)))
            .with_tool(gate.wrap(&[Assess], Submit::<SubmittedAssessment>::new(runner))),
    }
}

/// The tool that completes `step`. `None` for a step that the agent takes no part in.
pub(crate) fn get_submission_tool_name(step: RoundStep) -> Option<&'static str> {
    match step {
        RoundStep::Analyze => Some(SubmittedAnalysis::NAME),
        RoundStep::Draft => Some(SubmittedSpecification::NAME),
        RoundStep::Design => Some(SubmittedDesign::NAME),
        RoundStep::Implement => Some(SubmittedImplementation::NAME),
        RoundStep::Observe => Some(SubmittedObservation::NAME),
        RoundStep::Assess => Some(SubmittedAssessment::NAME),
        _ => None,
    }
}

/// A round's batch must stay in the confirmed scope, and edit only files that the agent has read.
fn validate_plan(state: &ConversationState, plan: &ChangePlan) -> Result<(), ToolError> {
    let Some(round) = state.active_round() else { return Ok(()) };
    let out_of_scope = find_out_of_scope_paths(&round.build_scope(), &plan.changes);
    if !out_of_scope.is_empty() {
        return Err(ToolError::Rejected(format!(
            "{} is outside the confirmed paths ({}). Do without it, or ask with `widen_scope`",
            join_truncated(out_of_scope, 10),
            join_truncated(round.scope_paths(), 20),
        )));
    }
    let unread_paths = plan
        .changes
        .iter()
        .filter(|change| {
            change.before.is_some() && change.before != change.after && !change.links_only
        })
        .map(|change| change.old_path())
        .filter(|path| !state.context.file_read_states.contains_key(*path));
    match join_truncated(unread_paths, 30).as_str() {
        "" => Ok(()),
        files => Err(ToolError::Rejected(format!("read {files} before you change it"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::tokens;
    use crate::round::Project;
    use crate::round_runner::prompts::build_system_prompt;
    use crate::session::Session;
    use crate::tools::{assert_schema_is_flat, list_task_tools};

    #[tokio::test]
    async fn step_tools_have_flat_schemas_within_the_token_budget() {
        let directory = tempfile::tempdir().unwrap();
        let session = Session::create_for_test(directory.path());
        let runner = RoundRunner { session: &session, project: Project::default() };
        let task_tools = list_task_tools();
        for stage in Stage::ALL {
            for &step in stage.steps() {
                let Some(submission_tool) = get_submission_tool_name(step) else { continue };
                let mut specs = list_step_tools(&runner, stage, step).specs().to_vec();
                assert!(specs.iter().any(|spec| spec.name == submission_tool), "{step}");
                specs.retain(|spec| {
                    task_tools.specs().iter().all(|shared| shared.name != spec.name)
                });
                specs.iter().for_each(|spec| assert_schema_is_flat(&spec.parameters, &spec.name));
                let text = build_system_prompt(stage) + &serde_json::to_string(&specs).unwrap();
                let token_count = tokens::estimate_text(&text);
                assert!(token_count < 2600, "{stage} {step} takes {token_count} tokens");
            }
        }
    }
}
