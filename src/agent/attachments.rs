//! Adds the files that the user mentioned to the history, before the model replies.

use std::collections::{BTreeSet, HashSet};

use super::build_tool_context;
use super::instructions::load_directory_instructions;
use crate::conversation::mention::Mention;
use crate::conversation::user_message::{format_file_block, get_typed_text};
use crate::conversation::{Event, NoticeLevel};
use crate::session::{Resources, Session, SessionError, ToolError};
use crate::tools::{AttachedContent, is_file_mention, read_attachment};

/// The limit for the mentions that precede one request.
const MAX_ATTACHMENTS: usize = 20;

/// Attaches the files that are mentioned in the user's input since the last reply. Their text
/// shares the size of one tool result.
pub(super) async fn attach_mentioned_files(session: &Session) -> Result<(), SessionError> {
    let mut mentions = list_file_mentions(session).await;
    if mentions.is_empty() {
        return Ok(());
    }
    let excess_count = mentions.drain(mentions.len().min(MAX_ATTACHMENTS)..).len();
    let mut remaining_bytes = build_tool_context(session).max_result_bytes;
    let mut text = String::new();
    let mut images = Vec::new();
    let mut labels = Vec::new();
    let mut failures = Vec::new();
    let mut events = Vec::new();
    let mut directories = BTreeSet::new();
    for (index, mention) in mentions.iter().enumerate() {
        // A file cannot use the share of those after it, or it would leave them empty.
        let max_bytes = remaining_bytes / (mentions.len() - index);
        let attachment = match read_attachment(session, mention, max_bytes).await {
            Ok(attachment) => attachment,
            Err(ToolError::Session(error)) => return Err(error),
            Err(ToolError::Rejected(reason)) => {
                failures.push(format!("Not attached: {reason}"));
                continue;
            }
        };
        let content = match attachment.content {
            AttachedContent::Text(content) => content,
            AttachedContent::Image(image) => {
                images.push(image);
                format!("[Image {} of this message]", images.len())
            }
        };
        remaining_bytes = remaining_bytes.saturating_sub(content.len());
        text += &format_file_block(&mention.path, content.trim_end_matches('\n'));
        labels.push(attachment.label);
        events.extend(attachment.read_event);
        directories.insert(attachment.directory);
    }
    if excess_count > 0 {
        let reason = format!("{excess_count} more, because the limit is {MAX_ATTACHMENTS} files");
        failures.push(format!("Not attached: {reason}"));
    }
    if !labels.is_empty() {
        events.push(Event::notice(NoticeLevel::Info, format!("Attached {}", labels.join(", "))));
    }
    for failure in failures {
        text += &format!("\n\n{failure}");
        events.push(Event::notice(NoticeLevel::Warning, failure));
    }
    events.push(Event::FilesAttached { text: text.trim_start().into(), images });
    session.recorder.record_events(events)?;
    // Each directory is recorded before the next, so that a shared ancestor is loaded once.
    for directory in directories {
        let events = load_directory_instructions(session, &directory);
        if !events.is_empty() {
            session.recorder.record_events(events)?;
        }
    }
    Ok(())
}

/// Lists the distinct mentions of files, in order.
async fn list_file_mentions(session: &Session) -> Vec<Mention> {
    let mut inputs = session.state().unanswered_inputs.clone();
    inputs.retain(|input| input.contains('@'));
    if inputs.is_empty() {
        return Vec::new();
    }
    let list_mentions = move |Resources { workspace, .. }: &Resources| {
        let mut seen_mentions = HashSet::new();
        (inputs.iter().flat_map(|input| Mention::find_mentions(get_typed_text(input))))
            .filter(|mention| seen_mentions.insert(mention.clone()))
            .filter(|mention| is_file_mention(workspace, mention))
            .collect()
    };
    session.resources.run_blocking(list_mentions).await
}
