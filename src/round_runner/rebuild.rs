//! Regenerates the Artifacts from the Records.

use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::record_files::{build_artifact_json, build_artifact_page, build_round_page};
use super::store::{self, ARTIFACTS, StoreError};
use crate::change::{self, BlobStore, Writer};
use crate::id::generate_random_tag;
use crate::round::{DesignArtifact, Project, Record, RequirementsArtifact, ValidationArtifact};
use crate::workspace::{RelPath, Workspace};

#[derive(Debug)]
pub struct RebuildResult {
    pub project: Project,
    pub record_count: usize,
    pub written_paths: Vec<RelPath>,
    /// Holds the previous content of the replaced files, if there were any.
    pub backup_directory: Option<PathBuf>,
}

pub fn rebuild_artifacts(
    workspace: &Workspace,
    data_directory: &Path,
) -> Result<RebuildResult, StoreError> {
    let blob_store = BlobStore::new(data_directory.to_owned());
    let writer = Writer::lock(workspace, &blob_store)?;
    let (project, records) = derive_project(workspace)?;
    check_artifact_formats(workspace)?;
    // Each file is paired with whether it is created if it is missing.
    let mut derived_files = Vec::new();
    for ((stage, _), index) in ARTIFACTS.into_iter().zip(project.record_indexes()) {
        let pair = [build_artifact_json(&project, stage)?, build_artifact_page(&project, stage)];
        derived_files
            .extend(pair.into_iter().flatten().map(|file| (file, !index.records.is_empty())));
    }
    // A round of release 0.1.0 has a page for each Record instead.
    for round_records in records.chunk_by(|left, right| left.name.round == right.name.round) {
        derived_files.push((build_round_page(round_records[0].name.round, round_records), false));
    }
    let mut files = Vec::new();
    let mut replaced = Vec::new();
    for ((path, new), is_required) in derived_files {
        match workspace.read_file(&path)? {
            Some(old) if old == new => continue,
            Some(old) => replaced.push((path.clone(), old)),
            None if !is_required => continue,
            None => {}
        }
        files.push((path, new));
    }
    let tag = generate_random_tag(16);
    let backup_directory =
        (!replaced.is_empty()).then(|| data_directory.join("replaced").join(&tag[..6]));
    if let Some(directory) = &backup_directory {
        for (path, content) in &replaced {
            let backup_path = directory.join(path.as_str().trim_start_matches(".surety/"));
            fs::create_dir_all(backup_path.parent().unwrap_or(directory))
                .and_then(|()| fs::write(&backup_path, content))
                .map_err(|error| StoreError::Backup(path.to_string(), error))?;
        }
    }
    if !files.is_empty() {
        writer.commit_changes(&tag, &change::plan_writes(workspace, &blob_store, &files)?)?;
    }
    let written_paths = files.into_iter().map(|(path, _)| path).collect();
    Ok(RebuildResult { project, record_count: records.len(), written_paths, backup_directory })
}

/// Replays all Records. Returns the resulting project, and the Records sorted by name.
fn derive_project(workspace: &Workspace) -> Result<(Project, Vec<Record>), StoreError> {
    let names = store::list_record_names(workspace)?;
    if names.is_empty() {
        return Err(StoreError::NoRecords);
    }
    store::check_record_chains(&names)?;
    let records: Vec<_> =
        names.par_iter().map(|&name| store::read_record(workspace, name)).collect();
    let mut records = records.into_iter().collect::<Result<Vec<_>, _>>()?;
    records.sort_by_key(|(record, _)| (record.sequence, record.name));
    let mut project = Project::default();
    records.iter().for_each(|(record, hash)| project.apply_record(record, *hash));
    records.sort_by_key(|(record, _)| record.name);
    Ok((project, records.into_iter().map(|(record, _)| record).collect()))
}

/// Fails if a newer release wrote an Artifact. Any other error is what a rebuild repairs.
fn check_artifact_formats(workspace: &Workspace) -> Result<(), StoreError> {
    let [requirements, designs, validation] = ARTIFACTS.map(|(_, stem)| format!("{stem}.json"));
    let errors = [
        store::read_artifact::<RequirementsArtifact>(workspace, &requirements).err(),
        store::read_artifact::<DesignArtifact>(workspace, &designs).err(),
        store::read_artifact::<ValidationArtifact>(workspace, &validation).err(),
    ];
    let is_newer_format = |error: &StoreError| matches!(error, StoreError::UnsupportedFormat(..));
    errors.into_iter().flatten().find(is_newer_format).map_or(Ok(()), Err)
}
