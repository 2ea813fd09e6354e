//! The journal events of a round. The serde names are part of the stored format.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{
    Analysis, Assessment, Confirmation, Design, Document, Draft, Evidence, IdAllocator, ItemReport,
    RecordName, RoundName, RoundOutcome, RoundStep, Specification, Stage, UserAnswer,
    ValidationErrors, Verification, WithdrawnCheck,
};
use crate::workspace::Hash;

/// The start of the notice for a rejected submission. The rest of it is written for the model.
pub(crate) const REJECTION_NOTICE: &str = "The submission was rejected:";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Started {
        name: RoundName,
        request: String,
        ids: IdAllocator,
        #[serde(rename = "marks")]
        cursor: ConversationCursor,
    },
    /// Announces a step to the front ends. It causes no transition.
    #[serde(rename = "entered")]
    StepEntered {
        stage: Stage,
        step: RoundStep,
    },
    /// A stage begins. `ids` and `requirements` are the project's used IDs and requirements hash.
    #[serde(rename = "prepared")]
    StagePrepared {
        ids: IdAllocator,
        requirements: Hash,
        #[serde(rename = "marks")]
        cursor: ConversationCursor,
    },
    /// The prompt of the current step was sent to the agent.
    #[serde(rename = "briefed")]
    StepPromptSent,
    /// A submission failed validation.
    #[serde(rename = "returned")]
    SubmissionRejected(ValidationErrors),
    /// The user chose to continue after the round stopped for a decision.
    Continued(ConversationCursor),
    /// A user decision was carried out without a transition.
    #[serde(rename = "noted")]
    Notice(String),
    /// The user acknowledged this command, whose outcome was never recorded.
    #[serde(rename = "settled")]
    CommandAcknowledged(String),

    #[serde(rename = "analysed")]
    AnalysisAccepted(Analysis),
    #[serde(rename = "answered")]
    QuestionAnswered(UserAnswer),
    #[serde(rename = "drafted")]
    DraftEdited(Draft),
    /// Another round changed the requirements that the draft is based on.
    #[serde(rename = "overtaken")]
    RequirementsChanged,
    #[serde(rename = "specified")]
    SpecificationAccepted(Specification),
    #[serde(rename = "designed")]
    DesignAccepted(Design),
    #[serde(rename = "declined")]
    ProposalDeclined {
        shown: Document,
        feedback: String,
    },
    /// The user edited the proposal that `shown` renders. The events of the new version follow.
    #[serde(rename = "edited")]
    ProposalEdited {
        shown: Document,
    },
    /// The user's edited `text` is not a valid proposal. It is kept for their next edit.
    EditRejected {
        text: String,
        errors: ValidationErrors,
    },
    #[serde(rename = "confirmed")]
    ProposalConfirmed {
        confirmation: Confirmation,
        commands: BTreeSet<String>,
    },

    /// The user added these paths to the scope.
    #[serde(rename = "widened")]
    ScopeExtended(Vec<String>),
    /// The user agreed to amend the confirmed design, which `shown` renders.
    #[serde(rename = "amended")]
    AmendmentApproved {
        shown: Document,
        reason: String,
    },
    /// The user returned the round to Specification, for this reason.
    SpecificationReopened(String),
    /// The agent reported each item's status. If `verify` is false, the checks are not rerun.
    #[serde(rename = "accounted")]
    ItemsReported {
        #[serde(rename = "accounts")]
        reports: Vec<ItemReport>,
        verify: bool,
    },
    /// The checks ran on `candidate`. `snapshot` is kept to list the files that differ from it
    /// later.
    #[serde(rename = "checked")]
    ChecksCompleted {
        candidate: Hash,
        snapshot: Hash,
        evidence: Vec<Evidence>,
    },
    /// Adds an observation, or the result of a check that Validation requested.
    #[serde(rename = "gathered")]
    EvidenceAdded(Evidence),
    /// Validation added a check, which is required for the rest of the round.
    CheckCollected(Verification),
    CheckWithdrawn(WithdrawnCheck),
    /// The agent stopped with procedures left unobserved.
    #[serde(rename = "observing_ended")]
    ObservationEnded,
    /// The check step found no open item, so the stage can commit.
    #[serde(rename = "cleared")]
    CheckPassed,
    /// The check step found open items that require a user decision.
    #[serde(rename = "held")]
    UserInputRequired,
    /// The candidate failed a check, and returns to the agent for repair.
    #[serde(rename = "failed")]
    CandidateFailed {
        #[serde(rename = "reasons")]
        errors: ValidationErrors,
        #[serde(rename = "marks")]
        cursor: ConversationCursor,
    },
    /// The workspace no longer matches the candidate that was checked.
    #[serde(rename = "outdated")]
    CandidateChanged,
    /// The user passed `candidate` to Validation despite `open_items`.
    #[serde(rename = "handed_over")]
    PartialHandoff {
        candidate: Hash,
        snapshot: Hash,
        #[serde(rename = "open")]
        open_items: Vec<String>,
    },

    #[serde(rename = "assessed")]
    AssessmentAccepted(Assessment),
    /// The user chose to commit Validation without the listed evidence.
    #[serde(rename = "left_uncollected")]
    EvidenceSkipped(Vec<String>),
    /// The user returned the round to Implementation because `files` changed after the handoff.
    #[serde(rename = "sent_back")]
    ReturnedForDrift {
        files: String,
    },

    /// The user returned the round to Implementation to repair the listed failures.
    #[serde(rename = "reopened")]
    ReturnedForRepair(String),
    #[serde(rename = "committed")]
    RecordCommitted {
        record: RecordName,
        hash: Hash,
    },
    Ended {
        outcome: RoundOutcome,
        summary: Option<Document>,
    },
}

/// A position in the conversation, as the length of each of its lists. Entries at or beyond these
/// indexes were added later.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ConversationCursor {
    pub batches: usize,
    pub runs: usize,
    /// The number of finished command runs in the current work.
    pub finished_runs: usize,
    pub decisions: usize,
    pub messages: usize,
    pub tests_waived: bool,
}

impl Event {
    /// The step that this event announces, if any.
    pub(crate) fn entered_step(&self) -> Option<(Stage, RoundStep)> {
        match self {
            Self::StepEntered { stage, step } => Some((*stage, *step)),
            _ => None,
        }
    }

    /// Formats the transcript line of this event, if it has one.
    pub(crate) fn format_notice(&self) -> Option<String> {
        Some(match self {
            Self::StepEntered { stage, step: RoundStep::Prepare } => format!("{stage} begins"),
            Self::SubmissionRejected(errors) => format!("{REJECTION_NOTICE}\n{errors}"),
            Self::EditRejected { errors, .. } => {
                format!("Your edit was not applied. Edit again to correct it:\n{errors}")
            }
            Self::SpecificationReopened(_) => "The round goes back to Specification".to_owned(),
            Self::CheckWithdrawn(WithdrawnCheck { verification, reason }) => {
                format!("{} is withdrawn: {reason}", verification.id)
            }
            Self::Notice(text) => text.clone(),
            Self::RequirementsChanged => {
                "The requirements changed meanwhile, so the draft starts over".into()
            }
            Self::ScopeExtended(paths) => format!("The scope now includes {}", paths.join(", ")),
            Self::AmendmentApproved { .. } => "The round goes back to design".to_owned(),
            Self::EvidenceAdded(evidence) => evidence.to_string(),
            Self::CandidateFailed { .. } | Self::ReturnedForRepair(_) => {
                "The candidate failed, and goes back for repair".to_owned()
            }
            Self::CandidateChanged => {
                "Files changed after the checks, so they run again".to_owned()
            }
            Self::RecordCommitted { record, .. } => format!("Recorded {}", record.path()),
            Self::Ended { outcome: RoundOutcome::Abandoned, .. } => {
                "The round is abandoned. Its Records and its file changes stay".to_owned()
            }
            _ => return None,
        })
    }

    /// The table of verdicts, if this event ends a validated round.
    pub(crate) fn summary(&self) -> Option<&Document> {
        match self {
            Self::Ended { summary, .. } => summary.as_ref(),
            _ => None,
        }
    }
}
