//! Reads a workspace's Records and Artifacts, and checks their integrity.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{fs, io};

use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::round::envelope::{self, IntegrityError, VerifiedEnvelope};
use crate::round::views::render_overview;
use crate::round::{
    Document, IdAllocator, Project, ROUNDS_DIRECTORY, Record, RecordBody, RecordKind, RecordName,
    RoundName, Stage,
};
use crate::workspace::{Hash, ReadError, RelPath, Workspace, text};

/// The stages that leave an Artifact, in the order of [`Project::record_indexes`].
pub(super) const ARTIFACTS: [(Stage, &str); 3] = [
    (Stage::Specification, ".surety/requirements"),
    (Stage::Solution, ".surety/design"),
    (Stage::Validation, ".surety/validation"),
];

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("{ROUNDS_DIRECTORY} cannot be listed: {0}")]
    List(io::Error),
    #[error("{0} {1}. Update Surety")]
    UnsupportedFormat(String, IntegrityError),
    #[error("{0} {1}. It is derived from the Records, so run `surety rebuild`")]
    Artifact(String, IntegrityError),
    #[error("{0} {1}. A Record never changes: restore it from version control")]
    Record(String, IntegrityError),
    #[error("{artifact} does not follow from {record}, as after a merge. Run `surety rebuild`")]
    StaleArtifact { artifact: String, record: String },
    #[error(
        "{0} is missing. Restore it from version control. To do without its round, remove the \
         round's directory and run `surety rebuild`"
    )]
    MissingRecord(String),
    #[error(
        "{0} is missing, or is not what this round wrote. Restore it or switch back to its \
         branch, or end the round with `/round abandon`"
    )]
    RecordChanged(String),
    #[error("{0} already exists, and a Record is never overwritten. Abandon this round")]
    RecordExists(String),
    #[error("there are no Records in {ROUNDS_DIRECTORY} to derive the Artifacts from")]
    NoRecords,
    #[error("cannot write a Record as JSON: {0}")]
    Encode(#[from] serde_json::Error),
    #[error(transparent)]
    Write(#[from] crate::change::Error),
    #[error("cannot keep a copy of {0} before replacing it: {1}")]
    Backup(String, io::Error),
    #[error("{0}")]
    InvalidRequest(String),
}

pub(super) type Result<T> = std::result::Result<T, StoreError>;

/// Renders the requirements, with the last result of each acceptance.
pub fn load_requirements_overview(workspace: &Workspace) -> Result<Document> {
    Ok(render_overview(&load_project(workspace)?))
}

/// Loads the Artifacts, and checks that they index the existing Records without opening those.
pub fn load_project(workspace: &Workspace) -> Result<Project> {
    let [requirements, designs, validation] = ARTIFACTS.map(|(_, stem)| format!("{stem}.json"));
    let project = Project {
        requirements: read_artifact(workspace, &requirements)?,
        designs: read_artifact(workspace, &designs)?,
        validation: read_artifact(workspace, &validation)?,
    };
    check_record_indexes(workspace, &project).map(|()| project)
}

/// Fails unless `project` indexes exactly the Records that exist.
pub(super) fn check_record_indexes(workspace: &Workspace, project: &Project) -> Result<()> {
    let present = list_record_names(workspace)?;
    for ((stage, stem), index) in ARTIFACTS.into_iter().zip(project.record_indexes()) {
        let listed: BTreeSet<RecordName> = index.records.iter().map(|entry| entry.name).collect();
        if let Some(missing) = listed.difference(&present).next() {
            return Err(StoreError::MissingRecord(missing.path()));
        } else if let Some(extra) =
            present.difference(&listed).find(|name| name.kind.updates_artifact(stage))
        {
            return Err(build_stale_artifact_error(stem, *extra));
        }
    }
    Ok(())
}

/// Checks that every Record is intact and has the hash that the Artifacts were derived from.
/// Returns the IDs in use, some of which only an Implementation Record holds.
pub fn verify_records(workspace: &Workspace, project: &Project) -> Result<IdAllocator> {
    #[derive(Deserialize)]
    struct RecordHeader {
        highest: IdAllocator,
    }
    let listed = ARTIFACTS.iter().zip(project.record_indexes()).flat_map(|(&(_, stem), index)| {
        index.records.iter().map(move |entry| (entry.name, (stem, entry.hash)))
    });
    let listed: BTreeMap<RecordName, (&str, Hash)> = listed.collect();
    let names = list_record_names(workspace)?;
    check_record_chains(&names)?;
    let verify_record = |&name: &RecordName| match listed.get(&name) {
        None => with_record(workspace, name, |record| {
            Ok(record.parse_partial::<RecordHeader>()?.highest)
        }),
        Some(&(_, hash)) if read_record_hash(workspace, name)? == hash => {
            Ok(IdAllocator::default())
        }
        Some(&(stem, _)) => Err(build_stale_artifact_error(stem, name)),
    };
    let mut highest = project.compute_highest_ids();
    for ids in names.par_iter().map(verify_record).collect::<Vec<_>>() {
        highest.merge(&ids?);
    }
    Ok(highest)
}

/// Each Record of a round builds on the one before, so a gap is an error.
pub(super) fn check_record_chains(names: &BTreeSet<RecordName>) -> Result<()> {
    for &name in names.iter().filter(|name| name.kind != RecordKind::Maintenance) {
        let kinds = Stage::ALL.into_iter().map(RecordKind::from);
        let earlier_kinds = kinds.filter(|&kind| kind < name.kind);
        let prerequisites = earlier_kinds.map(|kind| RecordName { kind, revision: 1, ..name });
        let earlier_revision = RecordName { revision: name.revision.max(2) - 1, ..name };
        if let Some(missing) =
            prerequisites.chain([earlier_revision]).find(|required| !names.contains(required))
        {
            return Err(StoreError::MissingRecord(missing.path()));
        }
    }
    Ok(())
}

/// Fails unless each of an active round's `records` still has its hash.
pub(super) fn check_round_records(
    workspace: &Workspace,
    records: &[(RecordName, Hash)],
) -> Result<()> {
    for &(name, hash) in records {
        match read_record_hash(workspace, name) {
            Ok(actual) if actual == hash => {}
            Ok(_) | Err(StoreError::MissingRecord(_)) => {
                return Err(StoreError::RecordChanged(name.path()));
            }
            Err(other) => return Err(other),
        }
    }
    Ok(())
}

pub(super) fn list_record_names(workspace: &Workspace) -> Result<BTreeSet<RecordName>> {
    let files = list_round_files(workspace)?;
    Ok(files.iter().filter_map(|(round, file_name)| RecordName::parse(*round, file_name)).collect())
}

/// Lists the name of each file in a round's directory, with the name of that round.
pub(super) fn list_round_files(workspace: &Workspace) -> Result<Vec<(RoundName, String)>> {
    let rounds = workspace.root().join(ROUNDS_DIRECTORY);
    let mut files = Vec::new();
    for entry in list_file_names(&rounds)? {
        let Ok(round) = entry.parse() else { continue };
        files.extend(list_file_names(&rounds.join(entry))?.into_iter().map(|name| (round, name)));
    }
    Ok(files)
}

pub(super) fn list_file_names(directory: &Path) -> Result<Vec<String>> {
    let names: io::Result<Vec<String>> = match fs::read_dir(directory) {
        Ok(entries) => {
            entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        Err(error) => Err(error),
    };
    names.map_err(StoreError::List)
}

pub(super) fn read_record(workspace: &Workspace, name: RecordName) -> Result<(Record, Hash)> {
    with_record(workspace, name, |envelope| {
        let mut record: Record = envelope.parse()?;
        if record.name != name {
            return Err(IntegrityError::NameMismatch(record.name.path()));
        }
        // Every round has a full snapshot, and only the part around its changes is needed.
        if let RecordBody::Specification(body) = &mut record.body {
            body.snapshot = body.snapshot.select_changed(&body.proposal.changes);
        }
        Ok((record, envelope.hash))
    })
}

fn with_record<T>(
    workspace: &Workspace,
    name: RecordName,
    read: impl FnOnce(VerifiedEnvelope) -> std::result::Result<T, IntegrityError>,
) -> Result<T> {
    let path = name.path();
    read_envelope(workspace, &path, StoreError::Record, read)?
        .ok_or(StoreError::MissingRecord(path))
}

fn read_record_hash(workspace: &Workspace, name: RecordName) -> Result<Hash> {
    with_record(workspace, name, |record| Ok(record.hash))
}

pub(super) fn read_artifact<T: Serialize + DeserializeOwned + Default>(
    workspace: &Workspace,
    path: &str,
) -> Result<T> {
    Ok(read_envelope(workspace, path, StoreError::Artifact, |artifact| artifact.parse())?
        .unwrap_or_default())
}

fn read_envelope<T>(
    workspace: &Workspace,
    path: &str,
    wrap_error: fn(String, IntegrityError) -> StoreError,
    read: impl FnOnce(VerifiedEnvelope) -> std::result::Result<T, IntegrityError>,
) -> Result<Option<T>> {
    let Some(bytes) = workspace.read_file(&to_rel_path(path))? else { return Ok(None) };
    match envelope::verify_json(&text::decode(&bytes).text).and_then(read) {
        Ok(value) => Ok(Some(value)),
        Err(error @ (IntegrityError::UnsupportedFormat(_) | IntegrityError::UnknownShape(_))) => {
            Err(StoreError::UnsupportedFormat(path.to_owned(), error))
        }
        Err(error) => Err(wrap_error(path.to_owned(), error)),
    }
}

fn build_stale_artifact_error(stem: &str, record: RecordName) -> StoreError {
    StoreError::StaleArtifact { artifact: format!("{stem}.json"), record: record.path() }
}

pub(super) fn to_rel_path(path: &str) -> RelPath {
    RelPath::from_disk(path.as_ref())
}
