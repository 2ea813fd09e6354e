//! Markdown export. Text from the user, the model or a command is escaped or fenced.

use std::fmt::{self, Write};

use crate::change::{self, BlobStore, FileChange};
use crate::conversation::{
    Batch, CommandExecution, ConversationState, Decision, DecisionRequest, DecisionResponse,
    ExecutionState, TranscriptEntry,
};
use crate::text_format::{escape_markdown, format_code_block};
use crate::verify::VerificationReport;
use crate::workspace::Secrets;

/// Renders the transcript of `state`, with the diff of each batch read from `store`.
/// `secrets` are redacted, and the diff of a secret file is omitted.
pub fn render_markdown(state: &ConversationState, store: &BlobStore, secrets: &Secrets) -> String {
    let mut writer = MarkdownWriter(String::new());
    // Writing to a string cannot fail.
    let _ = writer.write_conversation(state, store, secrets);
    secrets.redact(&writer.0).into_owned()
}

struct MarkdownWriter(String);

impl MarkdownWriter {
    fn write_conversation(
        &mut self,
        state: &ConversationState,
        store: &BlobStore,
        secrets: &Secrets,
    ) -> fmt::Result {
        let title = if state.title.is_empty() { "Conversation" } else { &state.title };
        writeln!(
            self.0,
            "# {}\n\nStatus: **{}**\n",
            escape_markdown(title),
            state.compute_status()
        )?;
        if let Some(plan) = state.work.build_display_plan() {
            self.write_code_block("text", &plan.to_string())?;
        }
        for entry in state.transcript.entries() {
            match entry {
                TranscriptEntry::UserMessage(text) => self.write_message("You", text),
                TranscriptEntry::Reply { text, .. } if text.trim().is_empty() => Ok(()),
                TranscriptEntry::Reply { text, .. } => self.write_message("Surety", text),
                TranscriptEntry::Activity(descriptions) => {
                    self.write_paragraph(&descriptions.join(" · "))
                }
                TranscriptEntry::Batch(id) => {
                    state.batch(*id).map_or(Ok(()), |batch| self.write_batch(batch, store, secrets))
                }
                TranscriptEntry::Command(id) => {
                    state.execution(*id).map_or(Ok(()), |execution| self.write_execution(execution))
                }
                TranscriptEntry::Decision(id) => {
                    state.decision(*id).map_or(Ok(()), |decision| self.write_decision(decision))
                }
                TranscriptEntry::Verification(report) => {
                    writeln!(self.0, "## Verification\n\n{}", format_report_table(report))
                }
                TranscriptEntry::Summary(document) => {
                    self.write_code_block("text", &document.to_string())
                }
                TranscriptEntry::Notice { text, .. } => self.write_paragraph(text),
            }?;
        }
        Ok(())
    }

    /// Writes `text` in a code block, so that it cannot forge a report table or load a remote
    /// image.
    fn write_message(&mut self, author: &str, text: &str) -> fmt::Result {
        writeln!(self.0, "## {author}\n")?;
        self.write_code_block("markdown", text)
    }

    fn write_batch(&mut self, batch: &Batch, store: &BlobStore, secrets: &Secrets) -> fmt::Result {
        let Batch { id, state, summary, .. } = batch;
        writeln!(self.0, "## {id}, {state}: {}\n", escape_markdown(summary))?;
        for line in batch.describe_hidden_changes(usize::MAX) {
            self.write_paragraph(&line)?;
        }
        let format_diff = |change: &FileChange| {
            if secrets.is_secret(&change.path) {
                return format!("{} is a secret file, so its diff is omitted\n", change.path);
            }
            change::format_unified_diff(store, change).unwrap_or_else(|error| format!("{error}\n"))
        };
        self.write_code_block("diff", &batch.changes.iter().map(format_diff).collect::<String>())
    }

    fn write_execution(&mut self, execution: &CommandExecution) -> fmt::Result {
        let result = match &execution.state {
            ExecutionState::Finished(output) => output.to_string(),
            ExecutionState::Running | ExecutionState::OutcomeUnknown => "[unsettled]".to_owned(),
        };
        if let Some(description) = execution.context.format_label() {
            self.write_paragraph(&format!("Run {description}:"))?;
        }
        self.write_code_block("console", &format!("$ {}\n{result}", execution.request.command))
    }

    fn write_decision(&mut self, Decision { request, response, .. }: &Decision) -> fmt::Result {
        let response_text = match response {
            None => "Not decided".to_owned(),
            Some(DecisionResponse::ConfirmedByFlag) => "Confirmed by a flag".to_owned(),
            Some(DecisionResponse::Edited(_)) => "Edited".to_owned(),
            Some(DecisionResponse::Reject(feedback)) => format!("Declined. {feedback}"),
            Some(response) => request.get_response_text(response).unwrap_or("Approved").to_owned(),
        };
        if let DecisionRequest::Confirm(proposal) = request {
            self.write_code_block("text", &proposal.document.to_string())?;
        }
        self.write_paragraph(&format!("{request} → {response_text}"))
    }

    fn write_paragraph(&mut self, text: &str) -> fmt::Result {
        writeln!(self.0, "{}\n", escape_markdown(text))
    }

    fn write_code_block(&mut self, language: &str, text: &str) -> fmt::Result {
        writeln!(self.0, "{}", format_code_block(language, text))
    }
}

pub(crate) fn format_report_table(report: &VerificationReport) -> String {
    let mut table = "| Check | Before | Now | Detail |\n|---|---|---|---|\n".to_owned();
    for result in report.results() {
        let baseline_status =
            result.baseline_status().map(|status| status.to_string()).unwrap_or_default();
        let label = escape_markdown(result.label());
        let detail = escape_markdown(result.detail());
        let _ = writeln!(table, "| {label} | {baseline_status} | {} | {detail} |", result.status());
    }
    table + &report.format_basis().map(|basis| format!("\n{basis}\n")).unwrap_or_default()
}
