//! Messages from a front end to the engine.

use super::AuditRequest;
use crate::config::{Effort, Endpoint, Mode};
use crate::conversation::{ConversationState, DecisionResponse, RewindScope};
use crate::id::{BatchId, CheckpointId, CriterionId, DecisionId};
use crate::model::Image;
use crate::session::UndoTarget;
use crate::verify::{Criterion, Waiver};
use crate::workspace::RelPath;

/// A command that is rejected changes nothing, and is answered by
/// [`Update::Rejected`](super::Update::Rejected).
#[derive(Debug, Clone)]
pub enum EngineCommand {
    /// Sends a message, answers a pending question with it, or queues it while the agent works.
    /// Files that it names as `@path` are attached.
    SendMessage {
        text: String,
        images: Vec<Image>,
    },
    /// Discards the queued messages.
    ClearQueue,
    Resume,
    Interrupt,
    /// Responds to the pending decision, and resumes the agent if it had stopped.
    Respond(DecisionId, DecisionResponse),
    /// Approves the pending decision if the current mode would not have asked for it.
    ReleaseDecision,
    StartRound(String),
    AbandonRound,
    /// Returns the round to Specification, for this reason.
    ReopenSpecification(String),
    NewWork,

    Undo(UndoTarget),
    Redo(UndoTarget),
    Rewind(CheckpointId, RewindScope),
    /// Marks a file that changed while a command ran as the user's own edit.
    MarkUserEdit(BatchId, RelPath),

    /// Runs every row again, commands included.
    Verify,
    /// Verifies changes that were made outside Surety, as the work of a new conversation.
    Audit(Box<AuditRequest>),
    /// Audits and reviews the changes since the merge base with a revision, or since `HEAD`.
    Review(Option<String>),
    /// Commits the files of the latest work. Without a message, the model proposes one.
    Commit(Option<String>),
    AddCriteria(Vec<Criterion>),
    WaiveCriterion(CriterionId),
    Waive(Waiver),

    /// Runs the user's own command.
    RunShellCommand(String),
    Compact,
    /// Adds a notice with the parts of the next request and their sizes.
    ReportContext,
    SetMode(Mode),
    SetModel(Box<Endpoint>),
    /// `None` selects the default effort.
    SetEffort(Option<Effort>),
    /// Saves the unsent text of the composer.
    SaveDraft(String),
    /// Requests [`Update::Idle`](super::Update::Idle), as soon as nothing is running.
    AwaitIdle,
}

impl EngineCommand {
    pub(crate) fn send_message(text: impl Into<String>) -> Self {
        Self::SendMessage { text: text.into(), images: Vec::new() }
    }

    /// Rejects the decision that the agent waits for, with `text` as the feedback. Returns `None`
    /// if the agent waits for none, or if [`Self::SendMessage`] answers it.
    pub(crate) fn reject_with_feedback(text: &str, state: &ConversationState) -> Option<Self> {
        let decision = state.pending_decision()?;
        (state.is_running && decision.request.parse_response(text).is_none())
            .then(|| Self::Respond(decision.id, DecisionResponse::Reject(text.to_owned())))
    }
}
