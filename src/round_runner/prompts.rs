//! The prompts of a round. They are built from the state, so they survive resume and compaction.

use super::runner::RoundRunner;
use crate::agent::{build_tool_context, format_diff, truncate_user_messages};
use crate::round::{Document, Evidence, EvidencePurpose, Line, Round, RoundStep, Stage, views};
use crate::session::Session;
use crate::text_format::{format_count, join_truncated};
use crate::tools::format_report;

/// Evidence that did not pass is listed first.
const MAX_LISTED_EVIDENCE: usize = 100;

pub(crate) fn build_system_prompt(stage: Stage) -> String {
    let stage_prompt = match stage {
        // These stages share a history, so they share its prefix too.
        Stage::Specification | Stage::Solution => concat!(
            include_str!("../../assets/prompts/round-specification.md"),
            "\n",
            include_str!("../../assets/prompts/round-solution.md"),
        ),
        Stage::Implementation => include_str!("../../assets/prompts/round-implementation.md"),
        Stage::Validation => include_str!("../../assets/prompts/round-validation.md"),
    };
    [include_str!("../../assets/prompts/round.md"), stage_prompt].join("\n")
}

/// The message that starts a step. It omits what the history already contains.
pub(crate) fn build_step_prompt(runner: &RoundRunner) -> String {
    let round = runner.round();
    let (stage, step) = round.next_step();
    let has_history = !runner.session.state().context.history.messages().is_empty();
    let is_stage_start = step == RoundStep::Analyze && !round.analyses.contains_key(&stage);
    let is_amendment = round.attempt.amendment.is_some();
    if has_history && (is_stage_start || is_amendment) && stage == Stage::Solution {
        let summary = views::render_state_summary(&round, &runner.project);
        format!("{summary}\n{}", format_current_step(runner, &round))
    } else if has_history && !is_stage_start {
        format_current_step(runner, &round)
    } else {
        build_state_summary(runner)
    }
}

/// Formats the round's net changes for the validator.
pub(crate) async fn format_round_diff(session: &Session) -> String {
    let changes = session.state().work.changes.clone();
    format!("The diff of this round:\n{}", format_diff(session, changes).await)
}

/// Everything that an agent with no history needs.
pub(crate) fn build_state_summary(runner: &RoundRunner) -> String {
    let round = runner.round();
    let mut parts = vec![views::render_state_summary(&round, &runner.project).to_string()];
    if round.stage() == Stage::Specification {
        parts.push(views::render_digest(&runner.project).to_string());
    }
    let work = &runner.session.state().work;
    let is_answer = |text: &str| round.answers.iter().any(|response| response.answer == text);
    let messages: Vec<_> =
        work.requests.iter().skip(1).filter(|text| !is_answer(text)).cloned().collect();
    for text in truncate_user_messages(runner.session, &messages) {
        parts.push(format!("The user also said: {text}\n"));
    }
    if work.has_changes() {
        parts.push(format!("Changed in this round: {}\n", join_truncated(&work.changes, 50)));
    }
    parts.push(format_current_step(runner, &round));
    parts.join("\n")
}

fn format_current_step(runner: &RoundRunner, round: &Round) -> String {
    let (stage, step) = round.next_step();
    let mut document = Document::new(format!("Now: {stage}, step {step}."));
    if matches!(step, RoundStep::Draft | RoundStep::Design) {
        let questions = round.analysis(stage).questions;
        let lines = round.answers.iter().filter_map(|response| {
            let question = response.question.as_ref().filter(|text| questions.contains(text))?;
            Some(Line::new(format!("{question} They said: {}", response.answer)))
        });
        document = document.with_section("Answers", lines);
    }
    if matches!(step, RoundStep::Observe | RoundStep::Assess) {
        let procedures = round.list_unobserved_procedures();
        let lines = procedures
            .iter()
            .map(|procedure| Line::with_id(procedure.id, procedure.method.to_string()));
        document = document.with_section("Not yet observed", lines);
    }
    if step == RoundStep::Assess {
        document = document
            .with_section("Evidence about this candidate", render_evidence(&round.attempt.evidence))
            .with_section(
                "Open findings of earlier rounds",
                views::render_findings_digest(&runner.project),
            );
    }
    let mut parts = vec![document.to_string()];
    parts.extend(round.retry_reason.clone());
    if matches!(step, RoundStep::Implement | RoundStep::Assess)
        && round.list_failed_evidence().next().is_some()
        && let Some(report) = &runner.session.state().work.report
        && report.has_failures()
    {
        parts.push(format_report(build_tool_context(runner.session), report));
    }
    parts.join("\n").trim_end().to_owned()
}

fn render_evidence(all_evidence: &[Evidence]) -> Vec<Line> {
    let is_routine = |evidence: &&Evidence| {
        evidence.is_passed()
            && matches!(evidence.purpose, EvidencePurpose::Earlier(_) | EvidencePurpose::Automatic)
    };
    let (routine, mut listed): (Vec<_>, Vec<_>) = all_evidence.iter().partition(is_routine);
    listed.sort_by_key(|evidence| evidence.is_passed());
    let mut texts: Vec<String> =
        listed.iter().take(MAX_LISTED_EVIDENCE).map(ToString::to_string).collect();
    if let Some(omitted_count @ 1..) = listed.len().checked_sub(MAX_LISTED_EVIDENCE) {
        texts.push(format!("and {omitted_count} more"));
    }
    if !routine.is_empty() {
        texts.push(format!("PASSED {}", format_count(routine.len(), "automatic or earlier check")));
    }
    texts.into_iter().map(Line::new).collect()
}
