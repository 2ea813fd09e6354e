//! The events of a conversation. Their JSON form is the journal format.
//!
//! A variant or field that a release has stored keeps its serialized name, and is never removed.

use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{
    CommandInitiator, DecisionRequest, DecisionResponse, FilePart, Rewind, TrackingWindow,
};
use crate::change::{ChangePlan, FileChange, SnapshotDiff};
use crate::id::{BatchId, CriterionId, RunId};
use crate::model::{Image, Reply, Usage};
use crate::round;
use crate::shell::{CommandOutput, CommandRequest};
use crate::verify::{ChangeType, Criterion, ProbeReport, RunContext, VerificationReport, Waiver};
use crate::work::Plan;
use crate::workspace::git::Commit;
use crate::workspace::{Hash, RelPath};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// The engine started an operation.
    Started,
    Stopped(StopReason),
    /// A message for the user that is not sent to the model.
    Notice {
        level: NoticeLevel,
        text: String,
    },

    /// A user message was added to the message history.
    #[serde(rename = "said")]
    UserMessage {
        text: Arc<str>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        images: Vec<Image>,
    },
    /// The files that the unanswered inputs mention were added to the message history.
    FilesAttached {
        text: Arc<str>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        images: Vec<Image>,
    },
    /// A user message was queued until the agent can accept it.
    #[serde(rename = "queued")]
    MessageQueued(String),
    /// All queued messages were sent or discarded.
    #[serde(rename = "unqueued")]
    QueueCleared,
    /// A generated message for the model that is not shown to the user.
    #[serde(rename = "told")]
    SystemMessage(Arc<str>),
    /// Like [`Event::SystemMessage`], sent when the model stops while the work has open items.
    #[serde(rename = "reminded")]
    ReminderSent(Arc<str>),
    /// A streamed fragment of an incomplete reply.
    #[serde(rename = "streamed")]
    ReplyDelta {
        text: String,
        reasoning: String,
    },
    /// The streamed fragments are discarded because the request is retried.
    #[serde(rename = "retracted")]
    ReplyDiscarded,
    #[serde(rename = "replied")]
    ReplyCompleted {
        reply: Arc<Reply>,
        usage: Option<Usage>,
    },
    /// The result of the oldest pending tool call.
    #[serde(rename = "returned")]
    ToolResult(ToolResult),

    /// The agent read the content of `path` that has this `hash`.
    #[serde(rename = "read")]
    FileRead {
        path: RelPath,
        hash: Hash,
        /// `None` if it read the whole file.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        part: Option<FilePart>,
    },
    /// These files changed on disk after the agent last read or wrote them.
    #[serde(rename = "outdated")]
    FilesChanged(Vec<RelPath>),
    /// The system prompt describes the environment with this text from now on.
    EnvironmentDescribed(Arc<str>),
    /// The instructions of this directory were added to the message history.
    #[serde(rename = "guided")]
    InstructionsLoaded(RelPath),
    /// Tool results in the first `message_count` messages were replaced by a placeholder.
    Pruned {
        #[serde(rename = "before")]
        message_count: usize,
    },
    /// The first `message_count` messages were replaced by `summary`.
    Compacted {
        #[serde(rename = "before")]
        message_count: usize,
        #[serde(rename = "account")]
        summary: Arc<str>,
        /// The token usage of the summarization request.
        usage: Option<Usage>,
    },
    /// A sub-agent received a reply. Only its usage is stored.
    SubAgentReplied {
        usage: Option<Usage>,
    },
    /// The message history and the file read states were reset.
    ContextCleared,
    /// Applying it takes the earlier events; see
    /// [`ConversationState::from_events`](super::ConversationState::from_events).
    Rewound(Rewind),

    #[serde(rename = "work_began")]
    WorkStarted,
    /// The user asked for a review with this text. The work is suspended until
    /// [`Event::WorkRestored`].
    ReviewStarted(Arc<str>),
    /// The work that a review suspended, or else the one whose files were just committed, is
    /// current again.
    WorkRestored,
    #[serde(rename = "planned")]
    PlanSet(Plan),
    #[serde(rename = "required")]
    CriteriaAdded {
        criteria: Vec<Criterion>,
        #[serde(rename = "by_person")]
        by_user: bool,
    },
    #[serde(rename = "withdrawn")]
    CriterionWithdrawn {
        id: CriterionId,
        reason: String,
        #[serde(rename = "by_person")]
        by_user: bool,
    },
    /// The user waived the `tests` check.
    TestsWaived,
    Waived(Waiver),
    ChangeTypeSet {
        change_type: ChangeType,
        by_user: bool,
    },
    /// The workspace configures no checks, and these are the detected ones.
    ChecksDetected(Vec<String>),
    /// Makes these changes, which were made outside Surety, the current work.
    AuditStarted(Vec<FileChange>),
    HunksProbed(ProbeReport),
    /// The user declined to run this check in the current work.
    CheckDeclined(String),
    /// Starts the baseline run of the standing checks, before the first change of the work.
    /// [`Event::StandingChecksSet`] ends it.
    #[serde(rename = "baseline")]
    BaselineStarted(SystemTime),
    /// The commands of the standing checks that apply to the work.
    #[serde(rename = "standing")]
    StandingChecksSet(Vec<String>),
    /// The report of an explicitly requested verification.
    Verified(VerificationReport),
    /// The last verification was re-evaluated because files changed.
    Rechecked(VerificationReport),

    #[serde(rename = "proposed")]
    BatchProposed {
        summary: String,
        #[serde(rename = "planned")]
        plan: ChangePlan,
    },
    /// A proposed batch was discarded without being applied.
    #[serde(rename = "dropped")]
    BatchDropped {
        batch: BatchId,
        #[serde(rename = "cause")]
        reason: String,
    },
    /// The intent to write. [`Event::WriteCommitted`] or [`Event::WriteAborted`] follows.
    #[serde(rename = "writing")]
    WriteStarted(PendingWrite),
    #[serde(rename = "written")]
    WriteCommitted,
    #[serde(rename = "not_written")]
    WriteAborted,
    /// The user marked the change to `path` in `batch` as their own edit.
    #[serde(rename = "disowned")]
    MarkedAsUserEdit {
        batch: BatchId,
        path: RelPath,
    },

    /// Workspace changes are attributed to this window until [`Event::TrackingEnded`].
    #[serde(rename = "watching")]
    TrackingStarted(TrackingWindow),
    /// Closes the tracking window. `outputs` are files created by a check, which `diff` excludes.
    #[serde(rename = "swept")]
    TrackingEnded {
        #[serde(rename = "captured")]
        diff: SnapshotDiff,
        outputs: Vec<RelPath>,
    },
    /// The intent to run a command. Its outcome is unknown until [`Event::CommandFinished`].
    #[serde(rename = "running")]
    CommandStarted {
        request: CommandRequest,
        #[serde(rename = "purpose")]
        initiator: CommandInitiator,
        /// The workspace fingerprint at the start of the command.
        #[serde(rename = "content")]
        fingerprint: Hash,
        #[serde(default, skip_serializing_if = "RunContext::is_default")]
        context: RunContext,
    },
    #[serde(rename = "ran")]
    CommandFinished {
        run: RunId,
        #[serde(rename = "outcome")]
        output: CommandOutput,
    },
    /// The last command made `commits`. `batch` has its changes to git's state, if any was tracked.
    Committed {
        batch: Option<BatchId>,
        commits: Vec<Commit>,
    },
    /// The intent to call an MCP tool.
    #[serde(rename = "calling")]
    McpCallStarted,

    #[serde(rename = "asked")]
    DecisionRequested(DecisionRequest),
    /// The response to the pending decision.
    #[serde(rename = "decided")]
    DecisionMade(DecisionResponse),

    Round(Box<round::Event>),
}

impl Event {
    pub(crate) fn notice(level: NoticeLevel, text: impl Into<String>) -> Self {
        Self::Notice { level, text: text.into() }
    }

    pub fn reminder(text: String) -> Self {
        Self::ReminderSent(text.into())
    }

    pub fn system_message(text: impl Into<Arc<str>>) -> Self {
        Self::SystemMessage(text.into())
    }
}

impl From<round::Event> for Event {
    fn from(event: round::Event) -> Self {
        Self::Round(Box::new(event))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoticeLevel {
    Info,
    Warning,
    Error,
}

/// The reason why the engine ended an operation.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    #[default]
    Finished,
    /// An auxiliary operation, such as a user command, ended. The work keeps its stop reason.
    #[serde(rename = "aside")]
    AuxiliaryFinished,
    /// A decision is pending, and the front end is not interactive.
    #[serde(rename = "paused")]
    AwaitingInput,
    /// The user interrupted the operation, or the process terminated.
    Interrupted,
    /// The model made no progress. The value is the message for the user.
    #[serde(rename = "stuck")]
    NoProgress(String),
    /// An error that persisted after retries.
    Error(String),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolResult {
    pub text: Arc<str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    /// A short description for the transcript, for a call that has no entry of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activity: Option<String>,
    #[serde(rename = "refused", skip_serializing_if = "std::ops::Not::not")]
    pub is_rejected: bool,
}

/// A workspace transaction that is journaled before it starts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PendingWrite {
    /// Identifies the transaction, so that its outcome can be looked up after a crash.
    #[serde(rename = "tag")]
    pub transaction_tag: String,
    pub intent: WriteIntent,
    pub changes: Arc<[FileChange]>,
}

impl PendingWrite {
    pub(crate) fn is_rewind(&self) -> bool {
        matches!(&self.intent, WriteIntent::Internal(events) if matches!(**events, [Event::Rewound(_)]))
    }

    /// Returns the events that record the outcome of the transaction.
    pub(crate) fn build_outcome_events(&self, is_committed: bool) -> Vec<Event> {
        if !is_committed {
            return vec![Event::WriteAborted];
        }
        let mut events = vec![Event::WriteCommitted];
        if let WriteIntent::Internal(dependent_events) = &self.intent {
            events.extend_from_slice(dependent_events);
        }
        events
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WriteIntent {
    Apply(BatchId),
    Undo(BatchId),
    Redo(BatchId),
    /// Writes Records and Artifacts, or rewinds. The events are journaled if and only if the write
    /// commits.
    #[serde(rename = "own")]
    Internal(Vec<Event>),
}
