//! Changes the requirements, their checks or a finding at the user's request, without a model.

use super::record_files::prepare_commit;
use super::store::{self, StoreError};
use crate::change::{self, BlobStore, Writer};
use crate::id::generate_random_tag;
use crate::round::{Document, MaintenanceRequest, build_maintenance_record, render_round_page};
use crate::verify::{VerificationInput, validate_criterion};
use crate::workspace::{Secrets, Workspace};

/// Commits a Record that carries out `request`. Returns the page of that Record.
pub(crate) fn maintain_requirements(
    workspace: &Workspace,
    blob_store: &BlobStore,
    mut request: MaintenanceRequest,
    reason: &str,
) -> Result<Document, StoreError> {
    let secrets = Secrets::new(workspace);
    if let MaintenanceRequest::ReplaceCheck(_, criterion) = &mut request {
        let input = VerificationInput::new(workspace, blob_store, &secrets);
        *criterion = validate_criterion(criterion.clone(), &input)
            .map_err(|error| StoreError::InvalidRequest(error.to_string()))?;
    }
    let writer = Writer::lock(workspace, blob_store)?;
    let mut project = store::load_project(workspace)?;
    let record =
        build_maintenance_record(request, reason, &project).map_err(StoreError::InvalidRequest)?;
    let (files, _) = prepare_commit(workspace, &mut project, &record)?;
    let changes = change::plan_writes(workspace, blob_store, &files)?;
    writer.commit_changes(&generate_random_tag(16), &changes)?;
    let title = format!("Recorded {}", record.name.path());
    Ok(Document { title, ..render_round_page(&[record]) })
}
