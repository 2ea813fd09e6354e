//! `surety undo` and `surety redo`: revert or reapply a batch.

use anyhow::Result;

use crate::cli::console::{block_on, print_error, print_progress};
use crate::cli::exit_status::ExitStatus;
use crate::cli::headless::{HeadlessClient, OutputFormat};
use crate::cli::options::{PermissionArgs, build_options_without_model};
use crate::engine::EngineCommand;
use crate::id::BatchId;
use crate::session::UndoTarget;
use crate::storage::{ConversationMetadata, ConversationSelector, ConversationStore};

#[derive(Debug, clap::Args)]
pub(crate) struct UndoArgs {
    /// A batch such as B2 [default: the latest]
    batch: Option<BatchId>,
    /// The batch's conversation [default: the workspace's latest that changed files]
    #[arg(long, value_name = "ID")]
    conversation: Option<ConversationSelector>,
    /// Leave this file or directory as it is. It can be given several times
    #[arg(long, value_name = "PATH")]
    keep: Vec<String>,
    /// Print one JSON object per line
    #[arg(long)]
    json: bool,
}

/// `build_command` is [`EngineCommand::Undo`] or [`EngineCommand::Redo`].
pub(crate) fn run_undo_or_redo(
    args: UndoArgs,
    build_command: fn(UndoTarget) -> EngineCommand,
) -> Result<ExitStatus> {
    let mut options = build_options_without_model(&PermissionArgs::default())?;
    options.policy.interactive = false;
    let store = ConversationStore::new(&options.directories, &options.workspace);
    let mut conversations = store.list_conversations();
    conversations.retain(ConversationMetadata::may_have_applied_batches);
    let latest =
        conversations.first().map(|metadata| ConversationSelector::Id(metadata.id.clone()));
    let Some(selector) = args.conversation.or(latest) else {
        print_error("no conversation has changed files in this workspace");
        return Ok(ExitStatus::Failed);
    };
    block_on(async {
        let format = if args.json { OutputFormat::Json } else { OutputFormat::TextWithoutSummary };
        let mut client = HeadlessClient::open(options, Some(&selector), format)?;
        let target = UndoTarget { batch: args.batch, kept_paths: args.keep };
        let rejection = client.execute_command(build_command(target)).await?;
        if let Some(reason) = &rejection {
            print_error(reason);
            if args.batch.is_none()
                && let Some(ConversationMetadata { id, title, .. }) =
                    conversations.iter().find(|metadata| metadata.id != *client.id())
            {
                print_progress(format_args!(
                    "For the batches of \"{title}\", add --conversation {id}"
                ));
            }
        }
        client.print_result()?;
        Ok(ExitStatus::from_success(rejection.is_none()))
    })
}
