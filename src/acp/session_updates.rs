//! Converts transcript entries into ACP session updates, for both replay and live streaming.

use std::collections::BTreeMap;

use agent_client_protocol::v1::schema::{
    ContentChunk, Diff, Plan, PlanEntry, PlanEntryPriority, PlanEntryStatus, SessionUpdate,
    ToolCall, ToolCallContent, ToolCallLocation, ToolCallStatus, ToolKind,
};

use crate::change::{BlobStore, FileChange};
use crate::conversation::{
    Batch, BatchState, CommandExecution, ConversationState, Decision, DecisionRequest,
    DecisionResponse, ExecutionState, TranscriptEntry,
};
use crate::export::format_report_table;
use crate::text_format::{
    escape_control_characters, escape_markdown, format_code_block, join_truncated,
};
use crate::verify::CheckResult;
use crate::work::{self, StepStatus};
use crate::workspace::{Workspace, text};
use similar::TextDiff;

/// Computes the difference between the transcript and what the editor has received.
pub(crate) struct SessionUpdateBuilder {
    workspace: Workspace,
    blob_store: BlobStore,
    /// The progress of each retained transcript entry, by entry index.
    sent: BTreeMap<usize, SentProgress>,
    plan: Option<work::Plan>,
}

/// The part of one transcript entry that was sent to the editor.
#[derive(Default, Clone, Copy)]
struct SentProgress {
    revision: Option<u32>,
    /// The byte count for a reply, or the item count for an activity.
    length: usize,
    reasoning_length: usize,
}

impl SessionUpdateBuilder {
    pub(crate) fn new(workspace: &Workspace, blob_store: BlobStore) -> Self {
        Self { workspace: workspace.clone(), blob_store, sent: BTreeMap::new(), plan: None }
    }

    /// Returns the updates that were not sent yet. User messages are included only if `is_replay`,
    /// because the editor shows its own prompts.
    pub(crate) fn collect_updates(
        &mut self,
        state: &mut ConversationState,
        is_replay: bool,
    ) -> Vec<SessionUpdate> {
        let changed_range = state.transcript.take_changed_range();
        let mut updates = Vec::new();
        let mut progress_by_index = std::mem::take(&mut self.sent);
        progress_by_index
            .extract_if(..state.transcript.retained_range().start, |_, _| true)
            .for_each(drop);
        for index in changed_range {
            let Some(entry) = state.transcript.get(index) else { continue };
            let sent = progress_by_index.entry(index).or_default();
            let revision = Some(state.transcript.revision(index));
            if sent.revision != revision
                && (is_replay || !matches!(entry, TranscriptEntry::UserMessage(_)))
            {
                updates.extend(self.build_entry_updates(index, entry, sent, state));
            }
            sent.revision = revision;
        }
        self.sent = progress_by_index;
        let plan = state.work.build_display_plan();
        if plan != self.plan {
            let steps = plan.iter().flat_map(|plan| &plan.steps);
            updates.push(SessionUpdate::Plan(Plan::new(steps.map(build_plan_entry).collect())));
            self.plan = plan;
        }
        updates
    }

    fn build_entry_updates(
        &self,
        index: usize,
        entry: &TranscriptEntry,
        sent: &mut SentProgress,
        state: &ConversationState,
    ) -> Vec<SessionUpdate> {
        let is_new = sent.revision.is_none();
        let to_update = |call: ToolCall| match is_new {
            true => SessionUpdate::ToolCall(call),
            false => SessionUpdate::ToolCallUpdate(call.into()),
        };
        let update = match entry {
            TranscriptEntry::UserMessage(text) => {
                Some(SessionUpdate::UserMessageChunk(build_text_chunk(text)))
            }
            TranscriptEntry::Reply { text, reasoning, .. } => {
                let thought = take_unsent_chunk(reasoning, &mut sent.reasoning_length)
                    .map(SessionUpdate::AgentThoughtChunk);
                let message =
                    take_unsent_chunk(text, &mut sent.length).map(SessionUpdate::AgentMessageChunk);
                return thought.into_iter().chain(message).collect();
            }
            TranscriptEntry::Activity(titles) => {
                let unsent = titles
                    .iter()
                    .enumerate()
                    .skip(std::mem::replace(&mut sent.length, titles.len()));
                let build_read_call = |(item_index, title): (usize, &String)| {
                    let call = ToolCall::new(
                        format!("A{index}.{item_index}"),
                        escape_control_characters(title),
                    );
                    SessionUpdate::ToolCall(
                        call.kind(ToolKind::Read).status(ToolCallStatus::Completed),
                    )
                };
                return unsent.map(build_read_call).collect();
            }
            TranscriptEntry::Batch(id) => {
                state.batch(*id).map(|batch| to_update(self.build_batch_call(batch)))
            }
            TranscriptEntry::Command(id) => {
                state.execution(*id).map(|execution| to_update(build_command_call(execution)))
            }
            TranscriptEntry::Decision(id) => {
                state.decision(*id).and_then(|decision| match &decision.request {
                    DecisionRequest::Question { question, options } if is_new => {
                        let options =
                            options.iter().map(|option| format!("\n- {}", escape_markdown(option)));
                        let question = escape_markdown(question);
                        let options = String::from_iter(options);
                        Some(build_agent_message(format!("\n\n{question}\n{options}\n")))
                    }
                    DecisionRequest::Question { .. } => None,
                    _ => Some(to_update(build_decision_call(
                        decision,
                        state.pending_decision().is_some_and(|pending| pending.id == *id),
                    ))),
                })
            }
            TranscriptEntry::Verification(report) => {
                let title = format!("Verification {}", report.get_headline());
                let status = if report.is_passed() {
                    ToolCallStatus::Completed
                } else {
                    ToolCallStatus::Failed
                };
                let call = ToolCall::new(format!("V{index}"), title).status(status);
                Some(to_update(call.content(vec![format_report_table(report).into()])))
            }
            TranscriptEntry::Summary(document) => Some(build_agent_message(format!(
                "\n\n{}",
                format_code_block("text", &document.to_string())
            ))),
            TranscriptEntry::Notice { text, .. } => Some(build_notice(text)),
        };
        update.into_iter().collect()
    }

    pub(crate) fn build_batch_call(&self, batch: &Batch) -> ToolCall {
        let Batch { id, state, summary, .. } = batch;
        let status = match state {
            BatchState::Proposed => ToolCallStatus::Pending,
            BatchState::Applied | BatchState::Undone => ToolCallStatus::Completed,
            BatchState::Rejected | BatchState::Dropped => ToolCallStatus::Failed,
        };
        let warnings = [
            ("Drops most of", &batch.shrunk_files),
            ("Undo cannot restore", &batch.unrestorable_files),
        ];
        let warnings = warnings.into_iter().filter(|(_, paths)| !paths.is_empty());
        let mut content: Vec<ToolCallContent> = warnings
            .map(|(warning, paths)| {
                escape_markdown(&format!("{warning} {}", join_truncated(paths, 20))).into()
            })
            .collect();
        let hidden_changes = batch.describe_hidden_changes(20);
        content.extend(hidden_changes.iter().map(|line| escape_markdown(line).into()));
        content.extend(batch.changes.iter().flat_map(|change| self.build_diff_content(change)));
        let locations =
            batch.paths().map(|path| ToolCallLocation::new(self.workspace.to_absolute(path)));
        ToolCall::new(
            id.to_string(),
            escape_control_characters(&format!("{id} {state}: {summary}")),
        )
        .kind(ToolKind::Edit)
        .status(status)
        .content(content)
        .locations(locations.collect())
    }

    /// Builds the diff of `change`. An ACP diff cannot express a move or a deletion, so a text note
    /// precedes it.
    fn build_diff_content(&self, change: &FileChange) -> Vec<ToolCallContent> {
        let FileChange { path, before, after, .. } = change;
        let load_text = |version| {
            let bytes =
                self.blob_store.load_version(path, version).map_err(|error| error.to_string())?;
            let decoded =
                (!text::is_binary(&bytes)).then(|| text::decode(&bytes).text.into_owned());
            decoded.ok_or_else(|| format!("{} {path}, a binary file", change.status_letter()))
        };
        let note = match &change.from {
            Some(from) => Some(format!("Moves {from} to {path}")),
            None => after.is_none().then(|| format!("Deletes {path}")),
        };
        let diff = match load_text(*before).and_then(|old| Ok((old, load_text(*after)?))) {
            Ok((old, new)) => Diff::new(self.workspace.to_absolute(path), new)
                .old_text(before.map(|_| old))
                .into(),
            Err(error) => escape_markdown(&error).into(),
        };
        note.map(|note| escape_markdown(&note).into()).into_iter().chain([diff]).collect()
    }
}

/// Builds the tool call that represents `decision` in the editor.
pub(crate) fn build_decision_call(decision: &Decision, is_pending: bool) -> ToolCall {
    let Decision { id, request, response, .. } = decision;
    let status = match response {
        None if is_pending => ToolCallStatus::Pending,
        None | Some(DecisionResponse::Reject(_)) => ToolCallStatus::Failed,
        Some(_) => ToolCallStatus::Completed,
    };
    let (kind, details) = match request {
        DecisionRequest::Command { request, warnings, later_commands, .. } => {
            let warnings = warnings.iter().map(|warning| escape_markdown(&warning.to_string()));
            let commands = std::iter::once(&request.command).chain(later_commands);
            let commands = commands.map(|command| format_code_block("sh", command));
            (ToolKind::Execute, commands.chain(warnings).collect())
        }
        DecisionRequest::Commit(proposal) => {
            let notes = proposal.list_notes().into_iter().map(|note| escape_markdown(&note));
            (ToolKind::Execute, notes.collect())
        }
        DecisionRequest::McpServers { content } => {
            (ToolKind::Execute, vec![format_code_block("json", content)])
        }
        DecisionRequest::Confirm(proposal) => {
            (ToolKind::Think, vec![format_code_block("text", &proposal.document.to_string())])
        }
        DecisionRequest::Waiver(results) => {
            (ToolKind::Other, results.iter().flat_map(format_waiver_details).collect())
        }
        _ => (ToolKind::Other, Vec::new()),
    };
    let call = ToolCall::new(id.to_string(), escape_control_characters(&request.to_string()))
        .kind(kind)
        .status(status);
    call.content(details.into_iter().map(Into::into).collect())
}

/// The row, followed by a diff of each test that it names.
fn format_waiver_details(result: &CheckResult) -> impl Iterator<Item = String> {
    let diffs = result.changed_tests().iter().filter_map(|test| {
        let after = test.after.as_deref().unwrap_or_default();
        let diff = TextDiff::from_lines(test.before.as_deref()?, after);
        let diff = diff
            .unified_diff()
            .missing_newline_hint(false)
            .header(&test.name, &test.name)
            .to_string();
        (!diff.is_empty()).then(|| format_code_block("diff", &diff))
    });
    std::iter::once(escape_markdown(result.detail())).chain(diffs)
}

fn build_command_call(execution: &CommandExecution) -> ToolCall {
    let (status, output) = match &execution.state {
        ExecutionState::Running => (ToolCallStatus::InProgress, None),
        ExecutionState::OutcomeUnknown => (ToolCallStatus::Failed, Some("[unsettled]".to_owned())),
        ExecutionState::Finished(output) => (
            // A failure on another tree is often the expected result.
            if output.is_success() || execution.context.is_isolated() {
                ToolCallStatus::Completed
            } else {
                ToolCallStatus::Failed
            },
            Some(output.to_string()),
        ),
    };
    let mut title = execution.context.format_command(&execution.request.command);
    title.extend(execution.context.format_label().map(|label| format!(" ({label})")));
    let call = ToolCall::new(execution.id.to_string(), escape_control_characters(&title));
    let content = output.map(|output| format_code_block("text", &output).into());
    call.kind(ToolKind::Execute).status(status).content(content.into_iter().collect())
}

/// ACP has no blocked or dropped status, so the entry's text states it.
fn build_plan_entry(step: &work::PlanStep) -> PlanEntry {
    let (text, status) = match step.status {
        StepStatus::Pending => (step.text.clone(), PlanEntryStatus::Pending),
        StepStatus::Done => (step.text.clone(), PlanEntryStatus::Completed),
        StepStatus::Blocked | StepStatus::Dropped => (step.to_string(), PlanEntryStatus::Pending),
    };
    PlanEntry::new(text, PlanEntryPriority::Medium, status)
}

/// Returns the part of `text` after `sent_length`, and advances `sent_length`. If a discarded reply
/// shortened `text`, returns a paragraph break.
fn take_unsent_chunk(text: &str, sent_length: &mut usize) -> Option<ContentChunk> {
    let unsent = text.get(std::mem::replace(sent_length, text.len())..).unwrap_or("\n\n");
    (!unsent.is_empty()).then(|| build_text_chunk(unsent))
}

fn build_text_chunk(text: &str) -> ContentChunk {
    ContentChunk::new(text.into())
}

pub(crate) fn build_agent_message(markdown: String) -> SessionUpdate {
    SessionUpdate::AgentMessageChunk(build_text_chunk(&markdown))
}

/// Formats a notice as a quote or code block, to distinguish it from the model's reply.
pub(crate) fn build_notice(text: &str) -> SessionUpdate {
    match text.contains('\n') {
        true => build_agent_message(format!("\n\n{}", format_code_block("text", text))),
        false => build_agent_message(format!("\n\n> {}\n\n", escape_markdown(text))),
    }
}
