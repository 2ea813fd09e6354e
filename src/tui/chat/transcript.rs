//! Lays out the transcript as scrollable items.
//!
//! Each entry maps to two items. The head holds the gap above the entry and a reply's collapsed
//! reasoning, and the body holds the content. The rows of a streaming body can therefore be
//! borrowed from the renderer without a copy.

use std::borrow::Cow;

use ratatui::layout::Size;
use ratatui::text::Span;

use super::batch_diffs::BatchDiffs;
use super::cards;
use crate::conversation::{
    BatchState, CommitProposal, ConversationState, DecisionRequest, DecisionResponse,
    ExecutionState, TranscriptEntry,
};
use crate::round::REJECTION_NOTICE;
use crate::text_format::format_count;
use crate::tui::cache::LayoutCache;
use crate::tui::context::UiContext;
use crate::tui::markdown::{self, StreamRenderer};
use crate::tui::scroll::ScrollContent;
use crate::tui::styles;
use crate::tui::text::{self, Row, WrapMode, create_padding, create_span};
use crate::tui::theme::{BOLD, DIM, TITLE};

const MAX_MESSAGE_ROWS: usize = 12;
const MAX_ACTIVITIES: usize = 8;
const INDENT: usize = 2;

/// Returns the item index of an entry's body.
pub(crate) fn to_body_item(entry_index: usize) -> usize {
    2 * entry_index + 1
}

/// Returns the index of the entry that `item` belongs to.
pub(crate) fn to_entry_index(item: usize) -> usize {
    item / 2
}

/// The cached rows of the transcript at the current width.
#[derive(Default)]
pub(crate) struct TranscriptLayout {
    cache: LayoutCache,
    pub batch_diffs: BatchDiffs,
    stream_renderer: StreamRenderer,
    /// The number of replies that finished before the one in `stream_renderer`.
    streamed_reply_index: usize,
}

impl TranscriptLayout {
    pub(crate) fn set_size(&mut self, Size { width, height }: Size) {
        self.batch_diffs.max_proposal_rows = usize::from(height).saturating_sub(cards::BORDER_ROWS);
        if self.cache.set_width(width) {
            self.stream_renderer = StreamRenderer::default();
        }
    }

    pub(crate) fn poll_tasks(&mut self) {
        if self.batch_diffs.poll_tasks() {
            self.cache.clear();
        }
    }

    pub(crate) fn as_items<'a>(&'a mut self, cx: &'a UiContext) -> TranscriptItems<'a> {
        TranscriptItems { layout: self, cx }
    }
}

/// The transcript and its layout, borrowed as [`ScrollContent`].
pub(crate) struct TranscriptItems<'a> {
    layout: &'a mut TranscriptLayout,
    cx: &'a UiContext,
}

impl ScrollContent for TranscriptItems<'_> {
    fn item_count(&self) -> usize {
        2 * self.cx.state.transcript.entries().len()
    }

    fn layout_item(&mut self, item: usize) -> &[Row] {
        let cx = self.cx;
        let index = to_entry_index(item);
        let TranscriptLayout { cache, batch_diffs, stream_renderer, streamed_reply_index } =
            &mut *self.layout;
        let entries = cx.state.transcript.entries();
        let Some(entry) = entries.get(index) else { return &[] };
        let revision = u64::from(cx.state.transcript.revision(index));
        match entry {
            _ if is_blank(entry, &cx.state) => &[],
            _ if item != to_body_item(index) => cache.get_or_layout(item, revision, |width| {
                let previous_entry =
                    entries.iter().take(index).rfind(|entry| !is_blank(entry, &cx.state));
                render_head(entry, previous_entry.map(classify_entry), width)
            }),
            TranscriptEntry::Reply { text, is_streaming: true, .. } => {
                if *streamed_reply_index != cx.transient.finished_reply_count {
                    *streamed_reply_index = cx.transient.finished_reply_count;
                    *stream_renderer = StreamRenderer::default();
                }
                stream_renderer.render_text(text, cache.width())
            }
            TranscriptEntry::Command(id)
                if cx
                    .state
                    .execution(*id)
                    .is_some_and(|execution| execution.state == ExecutionState::Running) =>
            {
                // The complement cannot collide with the entry's own revisions.
                let output_revision = !(cx.transient.output_byte_count as u64);
                cache.get_or_layout(item, output_revision, |width| {
                    render_body(entry, batch_diffs, cx, width)
                })
            }
            _ => {
                // The card of a proposed batch also depends on the height of the view.
                let is_proposal = matches!(entry, TranscriptEntry::Batch(id)
                    if cx.state.batch(*id).is_some_and(|batch| batch.state == BatchState::Proposed));
                let max_rows = if is_proposal { batch_diffs.max_proposal_rows as u64 } else { 0 };
                let render_rows = |width| render_body(entry, batch_diffs, cx, width);
                cache.get_or_layout(item, revision | (max_rows << u32::BITS), render_rows)
            }
        }
    }

    fn get_search_text(&self, item: usize) -> Cow<'_, str> {
        let index = to_entry_index(item);
        match self.cx.state.transcript.entries().get(index) {
            Some(entry) if item == to_body_item(index) => format_entry_text(entry, &self.cx.state),
            _ => Cow::default(),
        }
    }
}

/// Formats the untruncated content of `entry` as plain text, for searching and copying.
pub(crate) fn format_entry_text<'a>(
    entry: &'a TranscriptEntry,
    state: &'a ConversationState,
) -> Cow<'a, str> {
    let text = match entry {
        TranscriptEntry::UserMessage(text) => return Cow::Borrowed(text),
        TranscriptEntry::Reply { text, .. } | TranscriptEntry::Notice { text, .. } => {
            return text.into();
        }
        TranscriptEntry::Activity(calls) => Some(calls.join("\n")),
        TranscriptEntry::Batch(id) => state.batch(*id).map(|batch| {
            let committed_files = batch.commits.iter().flat_map(|commit| &commit.files);
            let paths = batch.paths().chain(committed_files.map(|file| &file.path));
            let paths = paths.map(|path| format!("\n{path}"));
            format!("{id} {}{}", batch.summary, paths.collect::<String>())
        }),
        TranscriptEntry::Command(id) => {
            state.execution(*id).map(|execution| match &execution.state {
                ExecutionState::Finished(result) => {
                    format!("$ {}\n{}", execution.request.command, result.output)
                }
                _ => format!("$ {}", execution.request.command),
            })
        }
        TranscriptEntry::Decision(id) => {
            state.decision(*id).map(|decision| decision.request.to_string())
        }
        TranscriptEntry::Verification(report) => Some(report.to_string()),
        TranscriptEntry::Summary(document) => Some(document.to_string()),
    };
    text.unwrap_or_default().into()
}

/// Returns whether `entry` is written for the model. It takes one row, and opens as a page.
pub(crate) fn is_folded(entry: &TranscriptEntry) -> bool {
    matches!(entry, TranscriptEntry::Notice { text, .. } if text.starts_with(REJECTION_NOTICE))
}

/// Returns whether `entry` renders no rows. That holds for an empty reply, and for the approval of
/// a command or a commit without warnings, because its own card follows.
pub(crate) fn is_blank(entry: &TranscriptEntry, state: &ConversationState) -> bool {
    match entry {
        TranscriptEntry::Reply { text, reasoning, .. } => {
            [text, reasoning].iter().all(|part| part.trim_start().is_empty())
        }
        TranscriptEntry::Decision(id) => state.decision(*id).is_some_and(|decision| {
            let (DecisionRequest::Command { warnings, .. }
            | DecisionRequest::Commit(CommitProposal { warnings, .. })) = &decision.request
            else {
                return false;
            };
            warnings.is_empty() && decision.response == Some(DecisionResponse::Approve)
        }),
        _ => false,
    }
}

/// Determines spacing: consecutive notices and consecutive cards have no gap between them.
#[derive(PartialEq)]
enum EntryGroup {
    Message,
    Notice,
    Card,
}

fn classify_entry(entry: &TranscriptEntry) -> EntryGroup {
    match entry {
        TranscriptEntry::Reply { text, .. } if text.trim_start().is_empty() => EntryGroup::Notice,
        TranscriptEntry::UserMessage(_) | TranscriptEntry::Reply { .. } => EntryGroup::Message,
        TranscriptEntry::Activity(_) | TranscriptEntry::Notice { .. } => EntryGroup::Notice,
        _ => EntryGroup::Card,
    }
}

fn render_head(
    entry: &TranscriptEntry,
    previous_group: Option<EntryGroup>,
    width: usize,
) -> Vec<Row> {
    let has_gap = previous_group.is_some_and(|previous_group| {
        previous_group == EntryGroup::Message || previous_group != classify_entry(entry)
    });
    let mut rows: Vec<_> = has_gap.then(Row::default).into_iter().collect();
    if let TranscriptEntry::Reply { text, reasoning, is_streaming } = entry
        && !reasoning.trim().is_empty()
    {
        let preview = if *is_streaming && text.is_empty() {
            let tail_start =
                reasoning.floor_char_boundary(reasoning.len().saturating_sub(4 * width));
            let last_line = reasoning[tail_start..].trim_end().lines().last().unwrap_or_default();
            text::truncate_start(last_line, width.saturating_sub(14))
        } else {
            reasoning.trim_start().into()
        };
        rows.push(text::truncate_row(
            &[create_span("▸ Reasoning  ", DIM), Span::styled(preview, DIM.italic())],
            width,
        ));
    }
    rows
}

fn render_body(
    entry: &TranscriptEntry,
    batch_diffs: &mut BatchDiffs,
    cx: &UiContext,
    width: usize,
) -> Vec<Row> {
    match entry {
        TranscriptEntry::UserMessage(message) => render_user_message(message, width),
        TranscriptEntry::Reply { text, .. } => markdown::render_markdown(text, width),
        TranscriptEntry::Activity(calls) => {
            let omitted_count = calls.len().saturating_sub(MAX_ACTIVITIES);
            let omitted_label =
                (omitted_count > 0).then(|| format_count(omitted_count, "earlier call"));
            let labels = omitted_label.into_iter().chain(calls.iter().skip(omitted_count).cloned());
            let summary = create_span(labels.collect::<Vec<_>>().join("    "), DIM);
            text::wrap_with_prefix(&[create_span("· ", DIM)], &[summary], width, WrapMode::Word)
        }
        TranscriptEntry::Notice { text, .. } if is_folded(entry) => {
            let summary = create_span(text.replace("\n- ", " ").replace('\n', " "), DIM);
            vec![text::truncate_row(&[create_span("▸ ", DIM), summary], width)]
        }
        TranscriptEntry::Notice { level, text } => {
            let (marker, style) = styles::get_level_style(*level);
            text::wrap_with_prefix(
                &[create_span(marker, style)],
                &[create_span(text::capitalize_sentence(text), style)],
                width,
                WrapMode::Word,
            )
        }
        card => cards::render_card(card, batch_diffs, cx, width),
    }
}

/// Lays out only a prefix of `message`, which may be a paste of any size.
fn render_user_message(message: &str, width: usize) -> Vec<Row> {
    let prefix = &message[..message.floor_char_boundary(4 * (MAX_MESSAGE_ROWS + 1) * width.max(1))];
    let mut rows = text::wrap_with_prefix(
        &[create_span("› ", TITLE)],
        &[Span::styled(prefix.trim_end(), BOLD)],
        width,
        WrapMode::Word,
    );
    if rows.len() > MAX_MESSAGE_ROWS || prefix.len() < message.len() {
        rows.truncate(MAX_MESSAGE_ROWS / 2);
        let size_label =
            create_span(format!("… {} in all", format_count(message.lines().count(), "line")), DIM);
        rows.push(text::truncate_row(&[create_padding(INDENT), size_label], width));
    }
    rows
}
