//! Styled spans for the statuses, verdicts and other values that several screens display.

use std::time::Duration;

use ratatui::style::Style;
use ratatui::text::Span;

use super::context::UiContext;
use super::text::{self, Row, create_span};
use super::theme::{ACCENT, DIM, ERROR, PLAIN, SELECTED, SUCCESS, WARNING};
use crate::change::FileChange;
use crate::config::Mode;
use crate::conversation::{BatchState, NoticeLevel};
use crate::text_format::format_count;
use crate::verify::{CheckResult, Verdict, VerificationReport};
use crate::work::WorkStatus;

/// The time between two spinner frames.
pub(crate) const SPINNER_INTERVAL: Duration = Duration::from_millis(125);

fn render_spinner(elapsed: Duration) -> Span<'static> {
    let frames = ["⠋", "⠙", "⠸", "⠴", "⠦", "⠇"];
    let frame_index =
        usize::try_from(elapsed.as_millis() / SPINNER_INTERVAL.as_millis()).unwrap_or(0);
    create_span(frames.into_iter().nth(frame_index % frames.len()).unwrap_or_default(), ACCENT)
}

/// Renders a spinner, the `elapsed` time and `label`.
pub(crate) fn render_progress(label: &str, elapsed: Duration) -> Vec<Span<'static>> {
    let time = create_span(format!(" {}", text::format_duration(elapsed)), DIM);
    vec![render_spinner(elapsed), time, create_span(format!(" {label}"), PLAIN)]
}

pub(crate) fn render_status(status: WorkStatus) -> Span<'static> {
    let style = match status {
        WorkStatus::Pending => WARNING,
        WorkStatus::Failed => ERROR.bold(),
        WorkStatus::Verified => SUCCESS.bold(),
        WorkStatus::Answered | WorkStatus::Undone => DIM,
    };
    create_span(status.to_string(), style)
}

/// Returns `None` before the first request.
pub(crate) fn render_work_status(cx: &UiContext) -> Option<Span<'static>> {
    let work = &cx.state.work;
    if cx.is_working() {
        return Some(create_span("running", ACCENT));
    }
    let has_started =
        !work.requests.is_empty() || work.report.is_some() || cx.state.pending_decision().is_some();
    has_started.then(|| render_status(cx.state.compute_status()))
}

pub(crate) fn render_batch_state(state: BatchState) -> Span<'static> {
    let style = match state {
        BatchState::Proposed => WARNING,
        BatchState::Applied => SUCCESS,
        BatchState::Rejected | BatchState::Dropped | BatchState::Undone => DIM,
    };
    create_span(state.to_string(), style)
}

pub(crate) fn get_verdict_style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Passed(_) => SUCCESS,
        Verdict::Failed => ERROR.bold(),
        Verdict::Stale => WARNING,
        Verdict::Waived | Verdict::Note => ACCENT,
    }
}

pub(super) fn render_report_result(report: &VerificationReport) -> Span<'static> {
    let style = match (report.is_passed(), report.has_failures()) {
        (true, _) => SUCCESS.bold(),
        (_, true) => ERROR.bold(),
        _ => WARNING,
    };
    create_span(report.get_headline(), style)
}

/// Renders the number of checks with each verdict, such as `1 failed · 6 passed`.
pub(crate) fn render_verdict_counts(report: &VerificationReport) -> Vec<Span<'static>> {
    let get_variant = |result: &CheckResult| std::mem::discriminant(&result.status());
    let groups = report.results().chunk_by(|left, right| get_variant(left) == get_variant(right));
    join_with_dots(groups.filter_map(|results| {
        let verdict = results.first()?.status();
        let text = match verdict {
            Verdict::Note => format_count(results.len(), "note"),
            _ => format!("{} {}", results.len(), verdict.to_string().to_lowercase()),
        };
        Some(create_span(text, get_verdict_style(verdict)))
    }))
}

/// Returns the prefix and the style of a notice at `level`.
pub(crate) fn get_level_style(level: NoticeLevel) -> (&'static str, Style) {
    match level {
        NoticeLevel::Info => ("· ", DIM),
        NoticeLevel::Warning => ("! ", WARNING),
        NoticeLevel::Error => ("✗ ", ERROR),
    }
}

pub(crate) fn render_status_letter(change: &FileChange) -> Span<'static> {
    let style = match change.status_letter() {
        'A' => SUCCESS,
        'D' => ERROR,
        _ => WARNING,
    };
    create_span(change.status_letter().to_string(), style)
}

/// Renders the status letter and the path of `change`, such as `M src/lib.rs`.
pub(crate) fn render_file_name(change: &FileChange) -> Vec<Span<'static>> {
    let name = match &change.from {
        Some(from) => format!(" {from} → {}", change.path),
        None => format!(" {}", change.path),
    };
    vec![render_status_letter(change), create_span(name, PLAIN)]
}

/// Renders the total of added and removed lines, such as `+3 −1`.
pub(crate) fn render_line_counts<'a>(
    changes: impl IntoIterator<Item = &'a FileChange>,
) -> Vec<Span<'static>> {
    let mut added = 0_usize;
    let mut removed = 0_usize;
    for change in changes {
        added = added.saturating_add(change.lines_added);
        removed = removed.saturating_add(change.lines_removed);
    }
    render_added_and_removed(added, removed)
}

pub(crate) fn render_added_and_removed(added: usize, removed: usize) -> Vec<Span<'static>> {
    let dim_if_zero = |count, style| if count == 0 { DIM } else { style };
    vec![
        create_span(format!("+{added}"), dim_if_zero(added, SUCCESS)),
        create_span(format!(" −{removed}"), dim_if_zero(removed, ERROR)),
    ]
}

pub(crate) fn join_with_dots(parts: impl IntoIterator<Item = Span<'static>>) -> Vec<Span<'static>> {
    parts.into_iter().flat_map(|part| [create_span(" · ", DIM), part]).skip(1).collect()
}

/// Returns `None` if `omitted_count` is 0.
pub(crate) fn render_omitted_count(omitted_count: usize, noun: &str, width: usize) -> Option<Row> {
    (omitted_count > 0).then(|| {
        text::truncate_row(
            &[create_span(format!("… {}", format_count(omitted_count, noun)), DIM)],
            width,
        )
    })
}

pub(crate) fn render_button(label: &str, is_selected: bool) -> Span<'static> {
    create_span(format!("[ {label} ]"), if is_selected { SELECTED } else { PLAIN })
}

/// Renders a horizontal rule of `width` cells with the labels `left` and `right` at its ends.
pub(crate) fn render_labeled_rule(
    left: &[Span],
    right: &[Span],
    style: Style,
    width: usize,
) -> Row {
    let right = pad_label(right, width);
    let available_width = width - text::measure_width(&right);
    let left = pad_label(left, available_width.saturating_sub(1));
    let rule = create_span("─".repeat(available_width - text::measure_width(&left)), style);
    [left, vec![rule], right].concat().into()
}

/// Surrounds `label` with spaces, truncated to `max_width`. Returns no spans if it cannot fit.
fn pad_label(label: &[Span], max_width: usize) -> Vec<Span<'static>> {
    if label.is_empty() || max_width < 4 {
        return Vec::new();
    }
    let space = vec![text::create_padding(1)];
    [space.clone(), text::truncate_row(label, max_width - 2).spans, space].concat()
}

pub(crate) fn describe_mode(mode: Mode) -> &'static str {
    match mode {
        Mode::Review => "you approve what may change files",
        Mode::Auto => "batches and sandboxed commands need no approval",
        Mode::ReadOnly => "nothing is changed",
    }
}
