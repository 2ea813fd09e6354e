//! The work panel: status, plan, checks and batches.

use std::cmp::Ordering;

use ratatui::text::Span;

use crate::conversation::ConversationState;
use crate::round::{Round, RoundOutcome, Stage};
use crate::text_format::{format_count, truncate_line};
use crate::tui::context::UiContext;
use crate::tui::layout;
use crate::tui::styles;
use crate::tui::text::{self, Row, WrapMode, create_span};
use crate::tui::theme::{ACCENT, BOLD, DIM, ERROR, PLAIN, SUCCESS, TITLE, WARNING};
use crate::verify::Verdict;
use crate::work::{Plan, PlanStep, StepStatus};

const MAX_OPEN_CHECKS: usize = 3;
const MAX_BATCHES: usize = 5;

/// Renders the expanded panel. The plan has priority, and the other sections use the rows that
/// remain of `height`.
pub(crate) fn render_panel(cx: &UiContext, width: usize, height: usize) -> Vec<Row> {
    let state = &cx.state;
    let plan = state.work.build_display_plan();
    let mut rows = vec![render_heading("WORK", styles::render_work_status(cx).as_slice(), width)];
    let goal =
        state.round.as_ref().map(Round::request).or(plan.as_ref().map(|plan| plan.goal.as_str()));
    match goal {
        Some(goal) => rows.extend(wrap_truncated(&[], Span::styled(goal, BOLD), 3, width)),
        None if state.work.is_undone => {
            rows.extend(text::wrap_text("/redo brings it back", DIM, width))
        }
        None => rows.extend(text::wrap_text("No plan yet", DIM, width)),
    }
    append_section(
        &mut rows,
        state.round.iter().flat_map(|round| render_stages(round, width)).collect(),
    );
    let failures = state.round.as_ref().and_then(|round| render_validation_failures(round, width));
    let checks = failures.unwrap_or_else(|| render_checks(state, width));
    let available_height = height.saturating_sub(rows.len() + 1 + checks.len().min(1) * 2);
    append_section(
        &mut rows,
        plan.map(|plan| render_steps(&plan, width, available_height)).unwrap_or_default(),
    );
    append_section(&mut rows, checks);
    let available_height = height.saturating_sub(rows.len() + 2).min(MAX_BATCHES);
    append_section(&mut rows, render_batches(state, width, available_height));
    rows
}

/// Renders the panel as one line. The result is empty before any work has started.
pub(crate) fn render_collapsed_panel(cx: &UiContext) -> Vec<Span<'static>> {
    let state = &cx.state;
    let mut parts = Vec::from_iter(styles::render_work_status(cx));
    parts
        .extend(state.active_round().map(|round| create_span(format_round_position(round), PLAIN)));
    if let Some(plan) = state.work.build_display_plan() {
        let done_count = plan.steps.iter().filter(|step| step.status == StepStatus::Done).count();
        let step_count =
            plan.steps.iter().filter(|step| step.status != StepStatus::Dropped).count();
        parts
            .push(create_span(format!("{done_count}/{}", format_count(step_count, "step")), PLAIN));
        let next_step = plan.steps.iter().find(|step| step.is_open());
        parts.push(create_span(next_step.map_or(&plan.goal, |step| &step.text).clone(), PLAIN));
    }
    styles::join_with_dots(parts)
}

fn append_section(rows: &mut Vec<Row>, section: Vec<Row>) {
    rows.extend((!section.is_empty()).then(Row::default));
    rows.extend(section);
}

fn render_heading(title: &'static str, status: &[Span], width: usize) -> Row {
    text::justify_row(&[create_span(title, DIM)], status, width)
}

/// Wraps `text` after `prefix`, and truncates it to `max_rows` with an ellipsis.
fn wrap_truncated(prefix: &[Span<'static>], text: Span, max_rows: usize, width: usize) -> Vec<Row> {
    let truncated_text = truncate_line(&text.content, (max_rows + 1) * width);
    let mut rows = text::wrap_with_prefix(
        prefix,
        &[Span::styled(truncated_text, text.style)],
        width,
        WrapMode::Word,
    );
    if rows.len() > max_rows {
        rows.truncate(max_rows);
        if let Some(last_row) = rows.last_mut() {
            last_row.push_span(create_span("…", DIM));
            *last_row = text::truncate_row(&last_row.spans, width);
        }
    }
    rows
}

fn format_round_position(round: &Round) -> String {
    let (stage, step) = round.position();
    format!("{stage}: {step}")
}

fn render_stages(round: &Round, width: usize) -> Vec<Row> {
    let (current_stage, step) = round.position();
    let render_stage = |stage: Stage| {
        let (marker, style, note) = match (stage.cmp(&current_stage), round.outcome()) {
            (Ordering::Less, _) | (_, Some(RoundOutcome::Verified)) => {
                ("✓ ", SUCCESS, String::new())
            }
            (Ordering::Greater, _) => ("○ ", DIM, String::new()),
            (_, None) if !round.list_validation_failures().is_empty() => {
                ("✗ ", ERROR, "negative".to_owned())
            }
            (_, None) => ("▸ ", TITLE, step.to_string()),
            (_, Some(RoundOutcome::Failed)) => ("✗ ", ERROR, "failed".to_owned()),
            (_, Some(RoundOutcome::Abandoned)) => ("− ", DIM, "abandoned".to_owned()),
        };
        let name = create_span(
            text::capitalize_sentence(&stage.to_string()),
            if style == SUCCESS { PLAIN } else { style },
        );
        text::justify_row(&[create_span(marker, style), name], &[create_span(note, DIM)], width)
    };
    Stage::ALL.into_iter().map(render_stage).collect()
}

/// Fits the steps into `height`: first by reducing the rows per step, then by omitting the steps
/// farthest from the first open one.
fn render_steps(plan: &Plan, width: usize, height: usize) -> Vec<Row> {
    let next_index = plan.steps.iter().position(PlanStep::is_open);
    let layout_steps = |max_rows: usize| {
        let rows = plan.steps.iter().enumerate().flat_map(|(index, step)| {
            let (marker, marker_style, style) = match step.status {
                StepStatus::Done => ("✓ ", SUCCESS, PLAIN),
                StepStatus::Pending if Some(index) == next_index => ("▸ ", TITLE, ACCENT),
                StepStatus::Pending => ("○ ", DIM, PLAIN),
                StepStatus::Blocked => ("! blocked: ", WARNING, PLAIN),
                StepStatus::Dropped => ("− dropped: ", DIM, DIM),
            };
            wrap_truncated(
                &[create_span(marker, marker_style)],
                Span::styled(&step.text, style),
                max_rows,
                width,
            )
        });
        rows.collect::<Vec<_>>()
    };
    if let Some(rows) = [4, 2, 1].into_iter().map(layout_steps).find(|rows| rows.len() <= height) {
        return rows;
    }
    let step_count = plan.steps.len();
    let visible_count = height.saturating_sub(1);
    let first_index = layout::compute_first_visible_index(
        next_index.unwrap_or(step_count),
        step_count,
        visible_count,
    );
    let omitted_row = styles::render_omitted_count(step_count - visible_count, "other step", width);
    layout_steps(1).into_iter().skip(first_index).take(visible_count).chain(omitted_row).collect()
}

/// Returns `None` unless the assessment is negative. The verification table can pass even then.
fn render_validation_failures(round: &Round, width: usize) -> Option<Vec<Row>> {
    let failures = round.list_validation_failures();
    if failures.is_empty() {
        return None;
    }
    let counts = round.attempt.assessment.as_ref()?.count_verdicts().to_string();
    let mut rows = vec![render_heading("VALIDATION", &[create_span("FAILED", ERROR)], width)];
    rows.extend(text::wrap_text(&counts, ERROR, width));
    for failure in failures.iter().take(MAX_OPEN_CHECKS) {
        rows.extend(wrap_truncated(&[create_span("✗ ", ERROR)], Span::raw(failure), 3, width));
    }
    Some(rows)
}

fn render_checks(state: &ConversationState, width: usize) -> Vec<Row> {
    if state.work.is_undone {
        return Vec::new();
    }
    let Some(report) = &state.work.report else {
        let criterion_rows = state.work.active_criteria().map(|registered| {
            wrap_truncated(
                &[create_span("○ ", DIM)],
                Span::raw(registered.criterion.to_string()),
                2,
                width,
            )
        });
        let mut rows: Vec<_> = criterion_rows.take(MAX_OPEN_CHECKS).flatten().collect();
        rows.splice(
            ..0,
            (!rows.is_empty())
                .then(|| render_heading("CHECKS", &[create_span("not run yet", DIM)], width)),
        );
        return rows;
    };
    let verdict_counts = styles::render_verdict_counts(report);
    let mut rows = vec![render_heading("CHECKS", &verdict_counts, width)];
    if text::measure_width(&verdict_counts) + "CHECKS  ".len() > width {
        rows = [
            vec![render_heading("CHECKS", &[], width)],
            text::wrap_spans(&verdict_counts, width, WrapMode::Word),
        ]
        .concat();
    }
    for result in report.results().iter().take(MAX_OPEN_CHECKS) {
        let (marker, detail) = match result.status() {
            Verdict::Failed => (create_span("✗ ", ERROR), result.detail()),
            Verdict::Stale if result.command().is_some() => {
                (create_span("~ ", WARNING), "/verify runs it again")
            }
            Verdict::Stale => (create_span("~ ", WARNING), ""),
            _ => break,
        };
        rows.extend(wrap_truncated(&[marker], Span::raw(result.label()), 2, width));
        if !detail.is_empty() {
            rows.extend(wrap_truncated(
                &[text::create_padding(2)],
                Span::styled(detail, DIM),
                2,
                width,
            ));
        }
    }
    rows
}

fn render_batches(state: &ConversationState, width: usize, max_rows: usize) -> Vec<Row> {
    let recent_batches = state.batches.iter().skip(state.batches.len().saturating_sub(max_rows));
    let mut rows: Vec<_> = recent_batches
        .map(|batch| {
            let file_count = batch.changes.len() + batch.list_ignored_changes().count();
            let size = match batch.commits.len() {
                0 => format_count(file_count, "file"),
                commit_count => format_count(commit_count, "commit"),
            };
            text::justify_row(
                &[create_span(batch.id.to_string(), PLAIN), create_span(format!("  {size}"), DIM)],
                &[styles::render_batch_state(batch.state)],
                width,
            )
        })
        .collect();
    rows.splice(..0, (!rows.is_empty()).then(|| render_heading("BATCHES", &[], width)));
    rows
}
