//! The argument types of the round tools, and their validation.
//!
//! Validating a submission returns either the event that accepts it or all of its errors.
//!
//! The tool schemas are derived from these types, so the model sees their doc comments. Fields
//! that a schema requires still deserialize to their default when they are missing
//! (`#[serde(default)]` with `#[schemars(!default)]`), so that validation reports them together
//! with every other error.

mod analysis;
mod assessment;
mod collection;
mod design;
mod draft_edits;
mod edited_proposal;
mod implementation;
mod observation;
mod sources;
mod specification;
mod validation_errors;

pub(crate) use analysis::SubmittedAnalysis;
pub use assessment::SubmittedAssessment;
pub(crate) use collection::{validate_collection, validate_withdrawal};
pub(crate) use design::CHECK_DESCRIPTION;
pub use design::SubmittedDesign;
pub use draft_edits::EditDraftArgs;
pub(crate) use edited_proposal::{format_editable_proposal, validate_edited_proposal};
pub(crate) use implementation::SubmittedImplementation;
pub(crate) use observation::SubmittedObservation;
pub use sources::CitableSources;
pub(crate) use sources::FileAccess;
pub use specification::SubmittedSpecification;
pub(crate) use validation_errors::ValidationErrors;
