//! The files that rounds commit: immutable Records, and the Artifacts derived from them.

mod artifact;
mod builder;
pub(crate) mod envelope;
mod maintenance;
mod project;
mod record;

pub(crate) use artifact::{
    AcceptanceResult, RecordIndex, RecordIndexEntry, RoundDesign, RoundResult,
};
pub use artifact::{DesignArtifact, RequirementsArtifact, ValidationArtifact};
pub use builder::{StageActivity, build_record};
pub(crate) use maintenance::{
    MaintenanceRequest, build_abandonment_record, build_maintenance_record,
};
pub use project::Project;
pub use record::{Confirmation, ConfirmationSource, Record, RecordBody};
pub(crate) use record::{
    ImplementationRecord, MaintenanceAction, MaintenanceRecord, ROUNDS_DIRECTORY, RecordKind,
    RecordName, RecordedFileChange, RecordedOperation, SolutionRecord, SpecificationRecord,
    ValidationRecord,
};
