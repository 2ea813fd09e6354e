//! The boxed entries of the transcript: batches, commands, decisions and verifications.

use ratatui::text::Span;

use super::batch_diffs::BatchDiffs;
use crate::conversation::{
    Batch, BatchOrigin, BatchState, CommandExecution, CommandInitiator, ConversationState,
    Decision, DecisionRequest, DecisionResponse, ExecutionState, TranscriptEntry,
};
use crate::round::{Document, LineMarker};
use crate::text_format::{format_count, join_truncated};
use crate::tui::action::Action;
use crate::tui::context::UiContext;
use crate::tui::screens::{self, Block, checks, document};
use crate::tui::styles::{self, render_omitted_count};
use crate::tui::text::{self, Row, WrapMode, create_padding, create_span};
use crate::tui::theme::{ACCENT, BOLD, DIM, ERROR, PLAIN, SUCCESS, WARNING};
use crate::verify::{self, CheckKind, VerificationReport};

/// Beyond this width a card gains only padding between its columns.
const MAX_CARD_WIDTH: usize = 120;
pub(crate) const BORDER_ROWS: usize = 2;
/// A run's label moves from the border to the body if it would leave less than this for the command.
const MIN_TITLE_WIDTH: usize = 30;
const MAX_CHECKS: usize = 12;
const MAX_ROWS_PER_CHECK: usize = 5;
const MAX_SUMMARY_ROWS: usize = 30;
const MAX_OUTPUT_ROWS: usize = 6;
const MAX_COMMITTED_FILES: usize = 8;

#[derive(Default)]
struct Card {
    title: Vec<Span<'static>>,
    badge: Vec<Span<'static>>,
    body: Vec<Row>,
}

/// Renders `entry` with a border and its buttons. A message, activity or notice has no card, and
/// yields an empty box.
pub(crate) fn render_card(
    entry: &TranscriptEntry,
    batch_diffs: &mut BatchDiffs,
    cx: &UiContext,
    width: usize,
) -> Vec<Row> {
    let state = &cx.state;
    let width = width.clamp(8, MAX_CARD_WIDTH);
    let inner_width = width - 4;
    let is_pending = is_pending_decision(entry, state);
    let card = match entry {
        TranscriptEntry::Batch(id) if let Some(batch) = state.find_commit_batch(*id) => {
            Some(build_commit_card(batch, inner_width))
        }
        TranscriptEntry::Batch(id) => state.batch(*id).map(|batch| {
            build_batch_card(batch, batch_diffs.render_rows(batch, cx, inner_width), inner_width)
        }),
        TranscriptEntry::Command(id) => state
            .execution(*id)
            .map(|execution| build_command_card(execution, &cx.transient.output, inner_width)),
        TranscriptEntry::Decision(id) => state
            .decision(*id)
            .map(|decision| build_decision_card(decision, is_pending, inner_width)),
        TranscriptEntry::Verification(report) => {
            Some(build_verification_card(report, state, inner_width))
        }
        TranscriptEntry::Summary(document) => Some(build_summary_card(document, inner_width)),
        _ => None,
    };
    let Card { title, badge, body } = card.unwrap_or_default();
    let border_style = if is_pending { ACCENT } else { DIM };
    let add_border = |left, row: Row, right| {
        Row::from(
            [
                vec![create_span(left, border_style)],
                row.spans,
                vec![create_span(right, border_style)],
            ]
            .concat(),
        )
    };
    let mut rows = vec![add_border(
        "╭",
        styles::render_labeled_rule(&title, &badge, border_style, width - 2),
        "╮",
    )];
    rows.extend(
        body.into_iter().map(|row| add_border("│ ", text::pad_row(row, inner_width), " │")),
    );
    let buttons = list_buttons(entry, state).iter().enumerate().flat_map(|(index, (label, _))| {
        [create_padding(1), styles::render_button(label, index == 0 && is_pending)]
    });
    let buttons: Vec<_> = buttons.skip(1).collect();
    rows.push(add_border(
        "╰",
        styles::render_labeled_rule(&[], &buttons, border_style, width - 2),
        "╯",
    ));
    rows
}

/// Returns whether `entry` is the card of the pending decision.
pub(crate) fn is_pending_decision(entry: &TranscriptEntry, state: &ConversationState) -> bool {
    state.pending_decision().is_some_and(|decision| match (entry, &decision.request) {
        (TranscriptEntry::Batch(batch), DecisionRequest::Batch { id, .. }) => batch == id,
        (TranscriptEntry::Decision(id), _) => *id == decision.id,
        _ => false,
    })
}

fn list_buttons(
    entry: &TranscriptEntry,
    state: &ConversationState,
) -> &'static [(&'static str, Action)] {
    if let Some(decision) = state.pending_decision()
        && is_pending_decision(entry, state)
    {
        return match &decision.request {
            DecisionRequest::Question { options, .. } if options.is_empty() => &[],
            DecisionRequest::Question { .. } | DecisionRequest::Choice { .. } => {
                &[("Choose", Action::Open)]
            }
            _ => &[("Review", Action::Open)],
        };
    }
    match entry {
        TranscriptEntry::Batch(id) if let Some(batch) = state.find_commit_batch(*id) => {
            match batch.state {
                BatchState::Undone => &[("Redo", Action::Redo)],
                _ => &[("Undo", Action::Undo)],
            }
        }
        TranscriptEntry::Batch(id) => match state.batch(*id).map(|batch| batch.state) {
            Some(BatchState::Applied) => &[("Undo", Action::Undo), ("Diff", Action::Open)],
            Some(BatchState::Undone) => &[("Redo", Action::Redo), ("Diff", Action::Open)],
            _ => &[("Diff", Action::Open)],
        },
        _ => &[],
    }
}

/// Returns the action of the button at `column` in the last row of a card of `width` columns.
pub(crate) fn find_button_at(
    entry: &TranscriptEntry,
    state: &ConversationState,
    column: usize,
    width: usize,
) -> Option<Action> {
    let mut end = width.min(MAX_CARD_WIDTH).checked_sub(2)?;
    list_buttons(entry, state).iter().rev().find_map(|&(label, action)| {
        let columns = end.saturating_sub(styles::render_button(label, false).width())..end;
        end = columns.start.saturating_sub(1);
        columns.contains(&column).then_some(action)
    })
}

/// Truncates `rows` to `max_rows`. The last row then states the number of omitted rows.
fn truncate_rows(mut rows: Vec<Row>, max_rows: usize, width: usize) -> Vec<Row> {
    if rows.len() > max_rows {
        let omitted_count = rows.split_off(max_rows.saturating_sub(1)).len();
        rows.extend(render_omitted_count(omitted_count, "more row", width));
    }
    rows
}

fn build_batch_card(batch: &Batch, diff_rows: Vec<Row>, width: usize) -> Card {
    let mut body = diff_rows;
    for line in batch.describe_hidden_changes(5) {
        body.extend(text::wrap_text(&line, PLAIN, width));
    }
    let path_lists = [
        ("! Drops most of", &batch.shrunk_files, WARNING),
        ("! Undo cannot restore", &batch.unrestorable_files, WARNING),
        ("Your own edit:", &batch.user_edited_files, DIM),
    ];
    for (label, paths, style) in path_lists.into_iter().filter(|(_, paths, _)| !paths.is_empty()) {
        body.extend(text::wrap_text(
            &format!("{label} {}", join_truncated(paths, 5)),
            style,
            width,
        ));
    }
    if !batch.close_reason.is_empty() {
        let reason_rows = match batch.state {
            BatchState::Rejected => render_response_text(&batch.close_reason, width),
            _ => text::wrap_text(&batch.close_reason, DIM, width),
        };
        body.extend(truncate_rows(reason_rows, MAX_OUTPUT_ROWS, width));
    }
    let style = if batch.origin == BatchOrigin::Captured { WARNING } else { PLAIN };
    let title = vec![
        create_span(format!("{}  ", batch.id), BOLD),
        create_span(batch.summary.clone(), style),
    ];
    Card { title, badge: vec![styles::render_batch_state(batch.state)], body }
}

/// The card of a batch whose command only committed.
fn build_commit_card(batch: &Batch, width: usize) -> Card {
    let mut body = Vec::new();
    for commit in &batch.commits {
        let id = create_span(format!("{} ", commit.short_id), ACCENT);
        let subject = create_span(commit.subject.clone(), BOLD);
        body.extend(text::wrap_with_prefix(&[id], &[subject], width, WrapMode::Word));
        body.extend(commit.files.iter().take(MAX_COMMITTED_FILES).map(|file| {
            let counts = styles::render_added_and_removed(file.lines_added, file.lines_removed);
            text::justify_row(&[create_span(file.path.to_string(), PLAIN)], &counts, width)
        }));
        let omitted_count = commit.files.len().saturating_sub(MAX_COMMITTED_FILES);
        body.extend(render_omitted_count(omitted_count, "more file", width));
    }
    let branch = batch.commits.last().and_then(|commit| commit.branch.as_deref());
    let count = format_count(batch.commits.len(), "commit");
    let title = vec![
        create_span(format!("{}  ", batch.id), BOLD),
        create_span(format!("{count} on {}", branch.unwrap_or("a detached HEAD")), PLAIN),
    ];
    let badge = match batch.state {
        BatchState::Applied => create_span("committed", SUCCESS),
        state => styles::render_batch_state(state),
    };
    Card { title, badge: vec![badge], body }
}

fn build_command_card(execution: &CommandExecution, live_output: &str, width: usize) -> Card {
    let (mut badge, output) = match &execution.state {
        ExecutionState::Running => (vec![create_span("running", ACCENT)], live_output),
        ExecutionState::OutcomeUnknown if execution.context.is_isolated() => {
            (vec![create_span("interrupted", DIM)], "")
        }
        ExecutionState::OutcomeUnknown => (
            vec![create_span("unsettled", WARNING)],
            "Its outcome is unknown. It is not rerun automatically.",
        ),
        ExecutionState::Finished(result) if execution.request.background && result.is_success() => {
            (vec![create_span("in the background", ACCENT)], result.output.as_str())
        }
        ExecutionState::Finished(result) => {
            let tests = result.tests.as_ref().map(|tests| match tests.failed.len() {
                0 => create_span(format!("{} passed", tests.passed), DIM),
                failed_count => create_span(
                    format!("{failed_count} of {} failed", tests.count_executed()),
                    ERROR,
                ),
            });
            let duration = create_span(format!("{:.1}s", result.duration_ms as f64 / 1000.0), DIM);
            let termination = create_span(
                result.termination.to_string(),
                if result.is_success() { SUCCESS } else { ERROR },
            );
            (
                styles::join_with_dots(tests.into_iter().chain([duration, termination])),
                result.output.as_str(),
            )
        }
    };
    let mut title = vec![
        create_span(if execution.initiator == CommandInitiator::User { "! " } else { "$ " }, DIM),
        create_span(execution.context.format_command(&execution.request.command), BOLD),
    ];
    let mut label_row = None;
    if let Some(label) = execution.context.format_label() {
        let prefix = [create_span(format!("{label} · "), DIM)];
        let title_width = text::measure_width(&title).min(MIN_TITLE_WIDTH);
        if title_width + text::measure_width(&prefix) + text::measure_width(&badge) + 3 <= width {
            badge.splice(0..0, prefix);
        } else {
            label_row = Some(text::truncate_row(&[create_span(label, DIM)], width));
        }
    }
    if execution.context.is_isolated() {
        // A failure on another tree is often the expected result, so it is not highlighted.
        title.iter_mut().chain(&mut badge).for_each(|span| span.style = DIM);
        return Card { title, badge, body: Vec::from_iter(label_row) };
    }
    let mut lines = output.trim_end().lines().rev();
    let last_rows = lines
        .by_ref()
        .take(MAX_OUTPUT_ROWS)
        .map(|line| text::truncate_row(&[Span::styled(line, DIM)], width));
    let mut body: Vec<_> = last_rows.collect();
    if execution.state != ExecutionState::Running {
        body.extend(render_omitted_count(lines.count(), "earlier line", width));
    }
    body.extend(label_row);
    body.reverse();
    Card { title, badge, body }
}

fn build_decision_card(decision: &Decision, is_pending: bool, width: usize) -> Card {
    let (title, blocks) = screens::build_decision_blocks(&decision.request);
    let mut body = render_blocks(&blocks, width);
    let badge = match &decision.response {
        None if is_pending => create_span("waits for you", WARNING),
        None => create_span("not answered", DIM),
        Some(DecisionResponse::Always) => create_span("always", SUCCESS),
        Some(DecisionResponse::ConfirmedByFlag) => create_span("confirmed by a flag", WARNING),
        Some(response) if response.is_approval() => create_span("approved", SUCCESS),
        Some(DecisionResponse::Edited(_)) => create_span("edited", DIM),
        Some(DecisionResponse::Reject(_)) => create_span("rejected", DIM),
        Some(_) => create_span("answered", SUCCESS),
    };
    if let Some(response) = &decision.response {
        body = truncate_rows(body, MAX_CHECKS, width);
        let response_text = decision.request.get_response_text(response);
        let response_rows = response_text.map(|text| render_response_text(text, width));
        body.extend(truncate_rows(response_rows.unwrap_or_default(), MAX_OUTPUT_ROWS, width));
    }
    Card { title: vec![create_span(title, BOLD)], badge: vec![badge], body }
}

/// Renders the user's answer or feedback.
fn render_response_text(response: &str, width: usize) -> Vec<Row> {
    let prefix = [create_span("› ", ACCENT)];
    text::wrap_with_prefix(&prefix, &[Span::raw(response)], width, WrapMode::Word)
}

/// Passed structure checks without a criterion or a diagnostic are merged into one row.
fn build_verification_card(
    report: &VerificationReport,
    state: &ConversationState,
    width: usize,
) -> Card {
    let is_mergeable = |result: &verify::CheckResult| {
        let is_plain_pass =
            result.id().is_none() && result.status().is_passed() && result.diagnostics().is_empty();
        is_plain_pass && result.kind() == CheckKind::Structure
    };
    let mergeable_count = report.results().iter().filter(|result| is_mergeable(result)).count();
    let mut is_first = true;
    let results = report
        .results()
        .iter()
        .filter(|result| !is_mergeable(result) || std::mem::take(&mut is_first));
    let results: Vec<_> = results.collect();
    let mut body = checks::render_header(width);
    for result in results.iter().take(MAX_CHECKS) {
        body.extend(if mergeable_count > 1 && is_mergeable(result) {
            let label = create_span(
                format!("structure of {}", format_count(mergeable_count, "file")),
                PLAIN,
            );
            let [_, current_status] = checks::render_results(result);
            checks::render_columns(None, &[label], [create_padding(0), current_status], width)
        } else {
            let name = checks::format_check_name(result, state);
            truncate_rows(checks::render_check(result, name, width), MAX_ROWS_PER_CHECK, width)
        });
    }
    body.extend(render_omitted_count(
        results.len().saturating_sub(MAX_CHECKS),
        "more check",
        width,
    ));
    let basis = report.format_basis().map(|basis| text::wrap_text(&basis, DIM, width));
    body.extend(basis.unwrap_or_default());
    Card {
        title: vec![create_span("Verification", BOLD)],
        badge: vec![styles::render_report_result(report)],
        body,
    }
}

fn build_summary_card(document: &Document, width: usize) -> Card {
    let mut body = Vec::new();
    for section in &document.sections {
        body.extend((!body.is_empty()).then(Row::default));
        body.extend(text::wrap_text(&section.title, ACCENT, width));
        body.extend(render_blocks(&document::build_blocks(&section.lines, false), width));
    }
    let verdicts = document.sections.iter().take(1).flat_map(|section| &section.lines);
    let has_failure =
        verdicts.filter_map(|line| line.marker).any(|marker| marker == LineMarker::Failed);
    Card {
        title: vec![create_span(
            document.title.clone(),
            if has_failure { ERROR.bold() } else { BOLD },
        )],
        badge: Vec::new(),
        body: truncate_rows(body, MAX_SUMMARY_ROWS, width),
    }
}

fn render_blocks(blocks: &[Block], width: usize) -> Vec<Row> {
    blocks.iter().flat_map(|block| block.render_rows(width)).collect()
}
