//! Renders the files that committing a Record writes: the Record, its round's page and the
//! Artifacts.

use super::store::{ARTIFACTS, Result, StoreError, list_file_names, read_record, to_rel_path};
use crate::round::{
    Document, Project, ROUNDS_DIRECTORY, Record, RecordKind, RecordName, RoundName, Stage,
    envelope, render_round_page,
};
use crate::workspace::{Hash, RelPath, Workspace, text};

/// Prevents merge conflicts in derived files. Their checksum then fails, and Surety asks for a
/// rebuild.
const GIT_ATTRIBUTES: (&str, &str) = (
    ".surety/.gitattributes",
    "# These are derived from rounds/. After a merge, run `surety rebuild`.\n\
     /*.json merge=union\n/*.md merge=union\n",
);

/// Makes GitHub and GitLab collapse the JSON files in a review.
const GENERATED_ATTRIBUTES: &str = "*.json linguist-generated gitlab-generated\n";

type FileContent = (RelPath, Vec<u8>);

/// Fails if the page of an Artifact has manual edits, which a commit would lose.
pub(super) fn check_artifact_pages(workspace: &Workspace) -> Result<()> {
    ARTIFACTS.iter().try_for_each(|(_, stem)| check_page(workspace, &format!("{stem}.md")))
}

fn check_page(workspace: &Workspace, path: &str) -> Result<()> {
    let Some(bytes) = workspace.read_file(&to_rel_path(path))? else { return Ok(()) };
    envelope::verify_markdown_checksum(&text::decode(&bytes).text)
        .map_err(|error| StoreError::Artifact(path.to_owned(), error))
}

/// Applies `record` to `project`. Returns the files to write and the hash of the Record.
pub fn prepare_commit(
    workspace: &Workspace,
    project: &mut Project,
    record: &Record,
) -> Result<(Vec<FileContent>, Hash)> {
    let RecordName { round, kind, .. } = record.name;
    let path = record.name.path();
    if workspace.read_file(&to_rel_path(&path))?.is_some() {
        return Err(StoreError::RecordExists(path));
    }
    check_page(workspace, &format_page_path(round))?;
    let mut records = read_round_records(workspace, round)?;
    records.push(record.clone());
    records.sort_by_key(|record| record.name);
    let (json, hash) = envelope::encode_json(record)?;
    project.apply_record(record, hash);
    let mut files = vec![(to_rel_path(&path), json.into()), build_round_page(round, &records)];
    if kind != RecordKind::Implementation {
        check_artifact_pages(workspace)?;
        // A page can show data from every Artifact, so all pages are rendered again.
        for ((stage, _), index) in ARTIFACTS.into_iter().zip(project.record_indexes()) {
            if kind.updates_artifact(stage) {
                files.extend(build_artifact_json(project, stage)?);
            }
            if !index.records.is_empty() {
                files.extend(build_artifact_page(project, stage));
            }
        }
    }
    files.extend(build_attributes_file(workspace, record)?);
    Ok((files, hash))
}

fn read_round_records(workspace: &Workspace, round: RoundName) -> Result<Vec<Record>> {
    let directory = workspace.root().join(ROUNDS_DIRECTORY).join(round.to_string());
    let file_names = list_file_names(&directory)?;
    let names = file_names.iter().filter_map(|file_name| RecordName::parse(round, file_name));
    names.map(|name| Ok(read_record(workspace, name)?.0)).collect()
}

/// The first Record creates the file. A later one completes it, unless the user has removed it.
fn build_attributes_file(workspace: &Workspace, record: &Record) -> Result<Option<FileContent>> {
    let path = to_rel_path(GIT_ATTRIBUTES.0);
    let mut content = match workspace.read_file(&path)? {
        Some(content) if text::decode(&content).text.contains("linguist-generated") => {
            return Ok(None);
        }
        Some(content) => content,
        None if record.builds_on.is_none() => GIT_ATTRIBUTES.1.into(),
        None => return Ok(None),
    };
    if !content.ends_with(b"\n") {
        content.push(b'\n');
    }
    content.extend(GENERATED_ATTRIBUTES.as_bytes());
    Ok(Some((path, content)))
}

/// Returns `None` if `stage` has no Artifact.
pub(super) fn build_artifact_json(project: &Project, stage: Stage) -> Result<Option<FileContent>> {
    let [requirements, designs, validation] = ARTIFACTS.map(|(_, stem)| stem);
    let (stem, (json, _)) = match stage {
        Stage::Specification => (requirements, envelope::encode_json(&project.requirements)?),
        Stage::Solution => (designs, envelope::encode_json(&project.designs)?),
        Stage::Implementation => return Ok(None),
        Stage::Validation => (validation, envelope::encode_json(&project.validation)?),
    };
    Ok(Some((to_rel_path(&format!("{stem}.json")), json.into())))
}

/// Returns `None` if `stage` has no Artifact.
pub(super) fn build_artifact_page(project: &Project, stage: Stage) -> Option<FileContent> {
    let [requirements, designs, validation] = ARTIFACTS.map(|(_, stem)| stem);
    let (stem, document) = match stage {
        Stage::Specification => (requirements, project.render_requirements()),
        Stage::Solution => (designs, project.render_design()),
        Stage::Implementation => return None,
        Stage::Validation => (validation, project.render_validation()),
    };
    Some(build_page(&format!("{stem}.md"), &document))
}

pub(super) fn build_round_page(round: RoundName, records: &[Record]) -> FileContent {
    build_page(&format_page_path(round), &render_round_page(records))
}

fn format_page_path(round: RoundName) -> String {
    format!("{ROUNDS_DIRECTORY}/{round}/README.md")
}

fn build_page(path: &str, document: &Document) -> FileContent {
    (to_rel_path(path), envelope::append_markdown_checksum(&document.to_markdown()).into())
}
