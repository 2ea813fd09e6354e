//! The rows around the transcript: the header, the welcome text and the agent's current activity.

use std::time::Duration;

use ratatui::text::Span;

use super::usage::list_usage_fields;
use crate::config::Mode;
use crate::conversation::{ExecutionState, TranscriptEntry};
use crate::text_format::{format_count, truncate_line};
use crate::tui::action::{Action, KeyScope};
use crate::tui::context::UiContext;
use crate::tui::styles;
use crate::tui::text::{self, Row, WrapMode, create_span};
use crate::tui::theme::{ACCENT, BOLD, DIM, PLAIN, TITLE, WARNING};
use crate::tui::transient_state::Activity;

/// The idle time after which the activity row shows how long no event has arrived.
const STALL_THRESHOLD: Duration = Duration::from_secs(10);
/// The columns of the header that are reserved for the title and the workspace label.
const MIN_TITLE_WIDTH: usize = 26;
const MIN_BRANCH_WIDTH: usize = 12;
const MAX_QUEUED_ROWS: usize = 3;

/// Renders the workspace, its branch, the model, the mode and, as far as `width` allows, the effort and usage.
pub(crate) fn render_header(cx: &UiContext, width: usize) -> Row {
    let model = match &cx.endpoint {
        Some(endpoint) => {
            create_span(text::truncate_start(&endpoint.model, (width / 3).max(8)).into_owned(), DIM)
        }
        None => create_span("no model", WARNING),
    };
    let mode =
        create_span(cx.mode.to_string(), if cx.mode == Mode::Review { DIM } else { WARNING });
    let effort = cx.endpoint.as_ref().and_then(|endpoint| endpoint.effort);
    let effort_field = effort.map(|effort| format!("effort {effort}"));
    let mut fields = vec![model, mode];
    let title_width = MIN_TITLE_WIDTH + if cx.branch.is_some() { MIN_BRANCH_WIDTH } else { 0 };
    for field in
        effort_field.into_iter().chain(list_usage_fields(&cx.state.usage, cx.context_window))
    {
        fields.push(create_span(field, DIM));
        if text::measure_width(&styles::join_with_dots(fields.clone())) + title_width > width {
            fields.pop();
            break;
        }
    }
    let right = styles::join_with_dots(fields);
    let free_width = width.saturating_sub(text::measure_width(&right) + 10);
    let branch = cx.branch.as_deref().map(|branch| truncate_line(branch, (free_width / 2).max(8)));
    let branch =
        create_span(branch.map(|branch| format!(" ({branch})")).unwrap_or_default(), ACCENT);
    let label_width = free_width.saturating_sub(branch.width());
    let workspace_label = Span::raw(text::truncate_start(&cx.workspace_label, label_width));
    text::justify_row(&[create_span("surety  ", TITLE), workspace_label, branch], &right, width)
}

/// Renders the text that replaces an empty transcript.
pub(crate) fn render_welcome(cx: &UiContext, width: usize) -> Vec<Row> {
    let mode_tip = format!("switch the mode. In {}, {}", cx.mode, styles::describe_mode(cx.mode));
    let mut rows = text::wrap_text("Say what to change, or ask about this workspace.", BOLD, width);
    rows.extend(text::wrap_text(
        "Surety checks the real result before it says done, and every change can be taken back.\n",
        DIM,
        width,
    ));
    let model_tip = cx.endpoint.is_none().then_some(("/model", "choose a model first"));
    let tips = [
        ("@", "attach a file"),
        ("!", "run a command of your own"),
        ("/round", "specify, design, build and validate a larger change"),
        ("/resume", "open an earlier conversation"),
        (cx.keymap.get_key_name(KeyScope::Global, Action::CycleMode), &mode_tip),
    ];
    for (key, description) in model_tip.into_iter().chain(tips) {
        rows.extend(text::wrap_with_prefix(
            &[create_span(format!("{key:10} "), ACCENT)],
            &[Span::raw(description)],
            width,
            WrapMode::Word,
        ));
    }
    rows
}

/// Renders a spinner, the agent's current activity and the elapsed time.
fn render_activity(cx: &UiContext) -> Vec<Span<'static>> {
    let idle_time = cx.now.duration_since(cx.transient.last_event_at);
    let is_command_running = cx
        .state
        .executions
        .last()
        .is_some_and(|execution| execution.state == ExecutionState::Running);
    let description = match (&cx.transient.activity, cx.state.transcript.entries().last()) {
        (Some(Activity::Retrying { reason, attempt, retry_at }), _) => {
            let reason = truncate_line(reason, 200);
            match retry_at.checked_duration_since(cx.now) {
                Some(delay) => format!("Trying again in {}s · {reason}", delay.as_secs() + 1),
                None => format!("Trying again, attempt {attempt} · {reason}"),
            }
        }
        _ if is_command_running => {
            return styles::render_progress("Running the command", idle_time);
        }
        _ if idle_time >= STALL_THRESHOLD => {
            format!("Nothing new for {}", text::format_duration(idle_time))
        }
        (Some(Activity::SubAgent(text)), _) => text.clone(),
        (Some(Activity::StreamingToolCall { tool, byte_count }), _) => {
            format!("Writing {tool}, {}", format_count(*byte_count, "byte"))
        }
        (_, Some(TranscriptEntry::Reply { text, is_streaming: true, .. })) if text.is_empty() => {
            "Reasoning".to_owned()
        }
        (_, Some(TranscriptEntry::Reply { is_streaming: true, .. })) => "Replying".to_owned(),
        _ => "Working".to_owned(),
    };
    styles::render_progress(&description, cx.now.duration_since(cx.transient.started_at))
}

pub(crate) fn has_resume_button(cx: &UiContext) -> bool {
    cx.state.can_resume() && cx.state.pending_decision().is_none()
}

/// Renders the queued messages, followed by the activity row or the resume button.
pub(crate) fn render_status_rows(cx: &UiContext, width: usize) -> Vec<Row> {
    let queue = &cx.state.message_queue;
    let visible_messages = queue.iter().skip(queue.len().saturating_sub(MAX_QUEUED_ROWS));
    let mut rows: Vec<_> = visible_messages
        .map(|text| {
            text::truncate_row(&[create_span("queued › ", DIM), Span::styled(text, PLAIN)], width)
        })
        .collect();
    if cx.is_working() {
        rows.push(text::truncate_row(&render_activity(cx), width));
    } else if has_resume_button(cx) {
        let spans = [
            styles::render_button("Resume work", true),
            create_span("  or say what to do instead", DIM),
        ];
        rows.push(text::truncate_row(&spans, width));
    }
    rows
}
