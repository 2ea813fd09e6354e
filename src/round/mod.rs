//! The rules of a round: its four stages, the submission of each, and the Records they commit.
//!
//! This module performs no I/O. `round_runner` connects it to the agent, the workspace and the
//! user.

mod analysis;
mod assessment;
mod design;
mod event;
mod evidence;
mod id;
mod implementation;
mod records;
mod requirements;
mod scope;
mod specification;
mod state;
mod step;
mod submissions;
mod transitions;
pub(crate) mod views;

pub use analysis::UserAnswer;
pub(crate) use analysis::{Analysis, Fact};
pub(crate) use assessment::{
    Assessment, Certainty, Finding, FindingStatus, FindingUpdate, Severity, TargetAssessment,
    TargetVerdict, VerdictCounts,
};
pub use design::VerificationMethod;
pub(crate) use design::{
    CheckReplacement, Design, DesignItem, DesignObject, ObjectChange, RecordedVerification,
    Responsibility, Verification, WithdrawnCheck,
};
pub(crate) use event::REJECTION_NOTICE;
pub use event::{ConversationCursor, Event};
pub use evidence::EvidenceOutcome;
pub(crate) use evidence::{Evidence, EvidencePurpose, PendingCheck};
pub use id::RoundName;
pub(crate) use id::{Id, IdAllocator, IdKind};
pub use implementation::ItemReport;
pub(crate) use implementation::ItemStatus;
pub(crate) use records::{
    AcceptanceResult, ImplementationRecord, MaintenanceAction, MaintenanceRecord,
    MaintenanceRequest, ROUNDS_DIRECTORY, RecordIndex, RecordIndexEntry, RecordKind, RecordName,
    RecordedFileChange, RecordedOperation, RoundDesign, RoundResult, SolutionRecord,
    SpecificationRecord, ValidationRecord, build_abandonment_record, build_maintenance_record,
    envelope,
};
pub use records::{
    Confirmation, ConfirmationSource, DesignArtifact, Project, Record, RecordBody,
    RequirementsArtifact, StageActivity, ValidationArtifact, build_record,
};
pub(crate) use requirements::{Draft, RequirementChange, RequirementNode, RequirementTree};
pub(crate) use scope::{Scope, find_out_of_scope_paths};
pub(crate) use specification::{Specification, Target, WorkItem};
pub(crate) use state::Attempt;
pub use state::{Candidate, Round};
pub use step::Stage;
pub(crate) use step::{RoundOutcome, RoundStep};
pub(crate) use submissions::{
    CHECK_DESCRIPTION, FileAccess, SubmittedAnalysis, SubmittedImplementation,
    SubmittedObservation, ValidationErrors, format_editable_proposal, validate_collection,
    validate_edited_proposal, validate_withdrawal,
};
pub use submissions::{
    CitableSources, EditDraftArgs, SubmittedAssessment, SubmittedDesign, SubmittedSpecification,
};
pub(crate) use transitions::MAX_REJECTIONS;
pub use views::{Document, render_round_page};
pub(crate) use views::{Line, LineMarker, Proposal, Section};

#[cfg(test)]
mod tests;
