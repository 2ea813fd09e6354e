//! The profile of an ordinary task: plan, change, verify.

use super::plan_approval::{find_plan_request, request_plan_approval};
use super::{AgentProfile, build_user_message, truncate_user_messages};
use crate::config::Mode;
use crate::conversation::Event;
use crate::session::{RerunPolicy, Session, SessionError};
use crate::tools::{self, ToolSet};
use crate::verify::VerificationReport;
use crate::work::{StepStatus, WorkStatus};

const MAX_REMINDERS: usize = 2;

#[derive(Debug)]
pub(crate) struct TaskProfile;

impl AgentProfile for TaskProfile {
    fn build_system_prompt(&self, session: &Session) -> String {
        match session.approvals.mode() {
            Mode::ReadOnly => include_str!("../../assets/prompts/read-only.md").to_owned(),
            Mode::Review | Mode::Auto => include_str!("../../assets/prompts/task.md").to_owned(),
        }
    }

    async fn list_tools(&self, session: &Session) -> Result<ToolSet<'_>, SessionError> {
        Ok(match session.approvals.mode() {
            Mode::ReadOnly => tools::list_planning_tools(),
            Mode::Review | Mode::Auto => {
                tools::list_task_tools().with_tools(tools::list_mcp_tools(session).await?)
            }
        })
    }

    async fn handle_stop(&self, session: &Session) -> Result<Option<Event>, SessionError> {
        session.tracker.flush_changes().await?;
        if session.restore_committed_work().await? {
            return Ok(None);
        } else if let Some(request) = find_plan_request(session) {
            return request_plan_approval(session, request).await;
        }
        session.verifier.reevaluate_report().await?;
        // The user's criteria are checked even if the model does not call `verify_work`.
        if session.state().work.has_user_criteria() && !session.state().work.has_final_report() {
            session.verifier.run_verification(RerunPolicy::Stale).await?;
        }
        let report =
            session.state().work.report.clone().filter(VerificationReport::is_awaiting_user);
        if let Some(report) = report
            && session.approvals.is_interactive()
        {
            match session.verifier.request_waiver(&report).await? {
                Some(feedback) => {
                    return Ok(Some(build_user_message(session, feedback, Vec::new())));
                }
                None => drop(session.verifier.run_verification(RerunPolicy::Stale).await?),
            }
        }
        let state = session.state();
        let work = &state.work;
        let is_blocked =
            work.plan.iter().any(|plan| plan.has_step_with_status(StepStatus::Blocked));
        let open_items = work.list_open_items();
        let is_open = matches!(work.compute_status(), WorkStatus::Pending | WorkStatus::Failed)
            && !open_items.is_empty();
        let can_remind = state.has_changes_since_user_input && state.reminder_count < MAX_REMINDERS;
        Ok((is_open && can_remind && !is_blocked).then(|| {
            Event::reminder(format!(
                "The work is not done.\n{}\nFinish it and call verify_work, or mark a step \
                 blocked and say why.",
                open_items.join("\n")
            ))
        }))
    }

    fn build_state_summary(&self, session: &Session) -> String {
        let work = &session.state().work;
        let messages = truncate_user_messages(session, &work.requests).join("\n\n");
        format!("The user said:\n{messages}\n\n{}", work.build_state_summary())
    }
}
