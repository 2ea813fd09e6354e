//! `surety rewind`: takes back the last messages of a conversation.

use std::num::NonZero;

use anyhow::Result;

use crate::cli::console::{block_on, print_error, print_progress};
use crate::cli::exit_status::ExitStatus;
use crate::cli::headless::{HeadlessClient, OutputFormat};
use crate::cli::options::{PermissionArgs, build_options_without_model};
use crate::conversation::{ConversationState, RewindScope};
use crate::engine::EngineCommand;
use crate::id::CheckpointId;
use crate::storage::{ConversationMetadata, ConversationSelector, ConversationStore};
use crate::text_format::format_count;

#[derive(Debug, clap::Args)]
pub(crate) struct RewindArgs {
    /// How many of your messages to take back
    #[arg(value_name = "N", default_value = "1")]
    message_count: NonZero<usize>,
    /// Restore only this part [default: both]
    #[arg(long, value_name = "PART")]
    only: Option<RewindPart>,
    /// Return to the state before the last rewind
    #[arg(long, conflicts_with = "message_count")]
    undo: bool,
    /// The conversation to rewind [default: the workspace's latest]
    #[arg(long, value_name = "ID")]
    conversation: Option<ConversationSelector>,
    /// Print one JSON object per line
    #[arg(long)]
    json: bool,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum RewindPart {
    Files,
    Conversation,
}

impl RewindArgs {
    fn get_scope(&self) -> RewindScope {
        match self.only {
            None => RewindScope::All,
            Some(RewindPart::Files) => RewindScope::Files,
            Some(RewindPart::Conversation) => RewindScope::Conversation,
        }
    }

    fn find_checkpoint(&self, state: &ConversationState) -> Result<CheckpointId, String> {
        let checkpoint = if self.undo {
            state.list_abandoned_checkpoints().next().ok_or("this conversation was not rewound")?
        } else {
            let checkpoints: Vec<_> = state.list_message_checkpoints().collect();
            *checkpoints.get(self.message_count.get() - 1).ok_or_else(|| {
                let requested = format_count(self.message_count.get(), "message");
                format!("cannot take back {requested}: the conversation has {}", checkpoints.len())
            })?
        };
        Ok(checkpoint.id)
    }
}

pub(crate) fn run_rewind(args: RewindArgs) -> Result<ExitStatus> {
    let mut options = build_options_without_model(&PermissionArgs::default())?;
    options.policy.interactive = false;
    let store = ConversationStore::new(&options.directories, &options.workspace);
    let find_latest = || {
        let latest = store.list_conversations().into_iter().find(ConversationMetadata::has_content);
        latest.map(|metadata| ConversationSelector::Id(metadata.id))
    };
    let Some(selector) = args.conversation.clone().or_else(find_latest) else {
        print_error("this workspace has no conversation to rewind");
        return Ok(ExitStatus::Failed);
    };
    block_on(async {
        let format = if args.json { OutputFormat::Json } else { OutputFormat::TextWithoutSummary };
        let mut client = HeadlessClient::open(options, Some(&selector), format)?;
        let rejection = match args.find_checkpoint(client.state()) {
            Ok(id) => client.execute_command(EngineCommand::Rewind(id, args.get_scope())).await?,
            Err(reason) => Some(reason),
        };
        match &rejection {
            Some(reason) => print_error(reason),
            None if args.json => {}
            None => print_progress("To go back: surety rewind --undo"),
        }
        client.print_result()?;
        Ok(ExitStatus::from_success(rejection.is_none()))
    })
}
