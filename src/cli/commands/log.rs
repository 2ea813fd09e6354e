//! `surety log`: lists, exports or deletes stored conversations.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use jiff::tz::TimeZone;
use serde_json::json;

use crate::cli::console::print_progress;
use crate::cli::exit_status::ExitStatus;
use crate::config::AppDirectories;
use crate::export;
use crate::storage::{ConversationMetadata, ConversationSelector, ConversationStore};
use crate::text_format::escape_control_characters;
use crate::workspace::Workspace;

#[derive(Debug, clap::Args)]
pub(crate) struct LogArgs {
    /// Export this conversation as Markdown. Without it, list the conversations
    #[arg(value_name = "ID|last")]
    conversation: Option<ConversationSelector>,
    /// List the conversations of every workspace
    #[arg(long, conflicts_with = "conversation")]
    all: bool,
    /// Delete the conversation. Its batches can then no longer be undone
    #[arg(long, requires = "conversation")]
    delete: bool,
    /// Print one JSON object per line
    #[arg(long)]
    json: bool,
}

pub(crate) fn run_log(args: LogArgs) -> Result<ExitStatus> {
    let directories = AppDirectories::locate()?;
    let store = ConversationStore::new(&directories, &Workspace::open(Path::new("."))?);
    match &args.conversation {
        Some(selector) if args.delete => {
            store.delete_conversation(&store.find_conversation(selector)?)?;
        }
        Some(selector) => export_conversation(&directories, &store, selector, &args)?,
        None => list_conversations(&store, &args)?,
    }
    Ok(ExitStatus::Success)
}

fn export_conversation(
    directories: &AppDirectories,
    store: &ConversationStore,
    selector: &ConversationSelector,
    args: &LogArgs,
) -> Result<()> {
    let metadata = store.find_conversation(selector)?;
    let state = store.read_state(&metadata)?;
    let mut output = BufWriter::new(io::stdout().lock());
    if args.json {
        for object in export::json::serialize_conversation(&metadata.id, &state) {
            writeln!(output, "{object}")?;
        }
    } else {
        // If the workspace is gone, the built-in file names and detection by content still apply.
        let secrets = Workspace::open(&metadata.workspace_root)
            .map(|workspace| directories.open_secrets(&workspace))
            .unwrap_or_default();
        let markdown = export::render_markdown(&state, &metadata.blob_store(), &secrets);
        output.write_all(markdown.as_bytes())?;
    }
    Ok(output.flush()?)
}

fn list_conversations(store: &ConversationStore, args: &LogArgs) -> io::Result<()> {
    let conversations =
        if args.all { store.list_all_conversations() } else { store.list_conversations() };
    if conversations.is_empty() && !args.json {
        print_progress("No conversations yet. Start one with `surety`");
    }
    let mut output = BufWriter::new(io::stdout().lock());
    for metadata in &conversations {
        writeln!(output, "{}", format_list_entry(metadata, args))?;
    }
    output.flush()
}

fn format_list_entry(metadata: &ConversationMetadata, args: &LogArgs) -> String {
    let ConversationMetadata { id, title, status, updated_at, applied_batch_count, .. } = metadata;
    let workspace_root = metadata.workspace_root.to_string_lossy();
    if args.json {
        let object = json!({
            "type": "conversation", "id": id, "title": title, "status": status,
            "batches": applied_batch_count, "updated": updated_at, "folder": workspace_root,
        });
        return object.to_string();
    }
    let time = TimeZone::system().to_datetime(*updated_at).strftime("%Y-%m-%d %H:%M");
    let label = if args.all { &format!("{title}  ({workspace_root})") } else { title };
    format!("{id}  {time}  {status:17}  {}", escape_control_characters(label))
}
