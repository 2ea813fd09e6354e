//! The `verify_work` tool.

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use super::result_text::{format_captured_batches, format_report};
use super::{Tool, ToolContext, ToolOutput};
use crate::conversation::{ConversationState, DecisionRequest, Event};
use crate::id::CriterionId;
use crate::session::{RerunPolicy, Session, ToolError};
use crate::verify::{self, ChangeType, Criterion, RegisteredCriterion};
use crate::workspace::{RelPath, Workspace};

pub(crate) struct VerifyWork;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct VerifyWorkArgs {
    change_type: Option<ChangeType>,
    #[serde(default)]
    criteria: Vec<Criterion>,
    #[serde(default)]
    withdraw: Vec<Withdrawal>,
    /// Marks the plan's pending steps done, if it passes
    #[serde(default)]
    finish_plan: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Withdrawal {
    #[schemars(with = "String")]
    id: CriterionId,
    reason: String,
}

impl Tool for VerifyWork {
    const NAME: &str = "verify_work";
    const DESCRIPTION: &str = "Run the project's checks, and check the real files against new \
        criteria and all earlier ones. Kinds: present or absent(file, text), exact text, where file \
        may be a glob or \"*\"; exists(file); kanban(file, card, list, done); structure(file); \
        command(command, known_failures?), which must exit 0 except for listed tests that failed \
        before. To withdraw one takes the user's consent, or a new request.";
    type Args = VerifyWorkArgs;

    async fn call(
        &self,
        context: ToolContext<'_>,
        args: Self::Args,
    ) -> Result<ToolOutput, ToolError> {
        let session = context.session;
        session.tracker.flush_changes().await?;
        let criteria = session
            .verifier
            .validate_criteria(args.criteria, verify::validate_agent_criterion)
            .await?;
        let mut events = Vec::new();
        for withdrawal in args.withdraw {
            events.push(approve_withdrawal(session, withdrawal, &criteria).await?);
        }
        let first_batch = session.state().batches.len();
        for criterion in &criteria {
            let is_new = !session.state().work.has_active_criterion(criterion);
            if is_new && let Some(command) = criterion.command() {
                let output = session.verifier.run_new_command(command).await?;
                verify::validate_first_run(&output)
                    .map_err(|error| ToolError::Rejected(format!("`{command}`: {error}")))?;
            }
        }
        let mut text = String::new();
        let claimed_type = session.state().work.change_type.map(|claim| claim.change_type);
        match (args.change_type, claimed_type) {
            (Some(change_type), _) if session.state().work.accepts_change_type(change_type) => {
                events.push(Event::ChangeTypeSet { change_type, by_user: false });
            }
            (Some(change_type), Some(claimed)) if change_type != claimed => {
                text = format!("The change type stays {claimed}: only the user can change it.\n");
            }
            _ => {}
        }
        events.push(Event::CriteriaAdded { criteria, by_user: false });
        session.recorder.record_events(events)?;
        let report = session.verifier.run_verification(RerunPolicy::Stale).await?;
        let plan = session.state().work.plan.clone();
        if args.finish_plan
            && (report.is_passed() || report.is_awaiting_user())
            && let Some(plan) = plan
        {
            session.recorder.record_event(Event::PlanSet(plan.into_finished()))?;
        }
        text += &format_report(context, &report);
        Ok(ToolOutput::from_text(text + &format_captured_batches(&session.state(), first_batch)))
    }
}

async fn approve_withdrawal(
    session: &Session,
    withdrawal: Withdrawal,
    new_criteria: &[Criterion],
) -> Result<Event, ToolError> {
    let Withdrawal { id, reason } = withdrawal;
    let registered = session.state().work.find_criterion(id).cloned();
    let registered = registered.ok_or_else(|| ToolError::Rejected(format!("there is no {id}")))?;
    if registered.is_from_user {
        return Err(ToolError::Rejected(format!("{id} is the user's own, and must be met")));
    } else if reason.trim().is_empty() {
        return Err(ToolError::Rejected(format!("give the `reason` for withdrawing {id}")));
    }
    let is_withdrawable = registered.waiver_reason.is_some()
        || id.0 <= session.state().work.withdrawable_criteria_count
        || is_obsolete(&registered, new_criteria, &session.state(), &session.resources.workspace);
    if !is_withdrawable {
        let criterion = registered.criterion;
        let request = DecisionRequest::Withdraw { id, criterion, reason: reason.clone() };
        session.approvals.require_approval(request).await?;
    }
    Ok(Event::CriterionWithdrawn { id, reason, by_user: false })
}

/// Whether a criterion has passed, and is now replaced by another on the same file, as after a
/// formatter run, or depends on a scratch file that the work created and then deleted.
fn is_obsolete(
    registered: &RegisteredCriterion,
    new_criteria: &[Criterion],
    state: &ConversationState,
    workspace: &Workspace,
) -> bool {
    let RegisteredCriterion { id, criterion, .. } = registered;
    let asserts_presence = |criterion: &Criterion| {
        matches!(criterion, Criterion::Present { .. } | Criterion::Exists { .. })
    };
    let is_replacement = |new: &Criterion| {
        asserts_presence(new) && new.file() == criterion.file() && new != criterion
    };
    let is_replaced = asserts_presence(criterion) && new_criteria.iter().any(is_replacement);
    let uses_deleted_file = state
        .list_created_paths()
        .any(|path| names_path(criterion, path) && !workspace.to_absolute(path).exists());
    state.work.passed_criteria.contains(id) && (is_replaced || uses_deleted_file)
}

/// Whether `path` is the file of `criterion`, or ends with a path in its command.
fn names_path(criterion: &Criterion, path: &RelPath) -> bool {
    let is_separator =
        |character: char| character.is_whitespace() || "\"'`:;=&|<>()".contains(character);
    let words = criterion.command().unwrap_or_default().split(is_separator);
    // A word such as `test` is more likely to be a subcommand than a file.
    let operands = words.filter(|word| word.contains(['.', '/']));
    let mut suffixes =
        operands.filter_map(|word| RelPath::new(word).ok()).filter(|suffix| !suffix.is_root());
    criterion.file() == Some(path.as_str())
        || suffixes.any(|suffix| Path::new(path.as_str()).ends_with(suffix.as_str()))
}
