//! Runs an audit in a conversation of its own, which is kept only if it has something to undo.

use anyhow::Result;

use super::{HeadlessClient, OutputFormat};
use crate::cli::console::{block_on, print_progress};
use crate::cli::exit_status::ExitStatus;
use crate::config::Mode;
use crate::conversation::ConversationState;
use crate::engine::{AuditRequest, EngineCommand, SessionOptions};
use crate::storage::ConversationStore;

pub(crate) struct AuditOutcome {
    pub state: ConversationState,
    pub exit_status: ExitStatus,
}

/// Asking for the audit approves the checks, as `--yes` would.
pub(crate) fn run_audit_request(
    mut options: SessionOptions,
    request: AuditRequest,
    format: OutputFormat,
) -> Result<AuditOutcome> {
    options.policy.interactive = false;
    options.policy.auto_approve = true;
    options.policy.mode = Mode::Review;
    let store = ConversationStore::new(&options.directories, &options.workspace);
    block_on(async {
        let mut client = HeadlessClient::open(options, None, format)?;
        let execution = client.execute_or_fail(EngineCommand::Audit(Box::new(request))).await;
        let id = client.id().clone();
        let state = client.state().clone();
        // The client must be dropped in either case, since that closes the conversation.
        let exit_status = execution.and_then(move |()| client.print_result());
        if state.batches.is_empty() {
            store.discard_conversation(&id)?;
        } else if format != OutputFormat::Silent {
            print_progress(format_args!("A check changed files. See `surety resume {id}`"));
        }
        Ok(AuditOutcome { state, exit_status: exit_status? })
    })
}
