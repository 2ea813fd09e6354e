mod branch_merges;
mod edited_proposals;
mod rendering;
mod submissions;

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::*;
use crate::workspace::{Hash, RelPath};

/// A workspace with the files `read.rs` and `unread.rs`, each of nine lines.
struct MockFiles;

impl FileAccess for MockFiles {
    fn resolve_path(&self, path: &str) -> Option<RelPath> {
        RelPath::new(path).ok()
    }

    fn exists(&self, path: &RelPath) -> bool {
        ["read.rs", "unread.rs"].contains(&path.as_str())
    }

    fn count_lines(&self, path: &RelPath) -> Option<usize> {
        self.exists(path).then_some(9)
    }
}

fn with_sources<T>(callback: impl FnOnce(&CitableSources) -> T) -> T {
    let read_paths = BTreeSet::from([RelPath::new("read.rs").unwrap()]);
    callback(&CitableSources {
        files: &MockFiles,
        read_paths: &read_paths,
        shown_paths: &BTreeSet::new(),
        has_user_message: false,
    })
}

fn parse_json<T: DeserializeOwned>(json: Value) -> T {
    serde_json::from_value(json).unwrap()
}

fn build_add_edit(kind: &str, name: &str, parent: &str) -> Value {
    json!({"op": "add", "kind": kind, "ref": name, "parent": parent, "text": name})
}

/// Builds edits that add a feature, a requirement and an acceptance. Their refs and texts are
/// `name` followed by `-f`, `-r` and `-a`.
fn build_feature_edits(name: &str) -> Vec<Value> {
    let [feature, requirement, acceptance] = ["f", "r", "a"].map(|part| format!("{name}-{part}"));
    vec![
        build_add_edit("feature", &feature, ""),
        build_add_edit("requirement", &requirement, &feature),
        build_add_edit("acceptance", &acceptance, &requirement),
    ]
}

/// Creates a round at the draft step, with an analysis that lists `affects`.
fn create_drafting_round(project: &Project, name: &str, affects: &[String]) -> Round {
    let mut round = Round::default();
    let ids = project.compute_highest_ids();
    let cursor = ConversationCursor::default();
    round.apply_event(&Event::Started {
        name: name.parse().unwrap(),
        request: "A request".to_owned(),
        ids: ids.clone(),
        cursor,
    });
    let requirements = project.hash_requirements();
    round.apply_event(&Event::StagePrepared { ids, requirements, cursor });
    let analysis = json!({"facts": [{"text": "Asked", "source": "request"}], "affects": affects});
    let event = with_sources(|sources| {
        parse_json::<SubmittedAnalysis>(analysis).validate(&round, project, sources)
    });
    round.apply_event(&event.unwrap());
    round
}

fn apply_edits(
    round: &mut Round,
    project: &Project,
    edits: Vec<Value>,
) -> Result<(), ValidationErrors> {
    let edits: EditDraftArgs = parse_json(json!({"edits": edits}));
    let (draft, _) = edits.apply_to_draft(round, project)?;
    round.apply_event(&Event::DraftEdited(draft));
    Ok(())
}

/// Submits and commits the draft, with one work item for all added and updated acceptance.
fn commit_specification(
    round: &mut Round,
    project: &mut Project,
) -> Result<(Record, Hash), ValidationErrors> {
    let changes = round.draft.list_changes(&project.requirements.objects);
    let remaining = changes.iter().filter(|change| !change.is_retirement());
    let ids = remaining.map(|change| change.node().id).filter(|id| id.kind() == IdKind::Acceptance);
    let work = json!([{"text": "Do it", "acceptance": Vec::from_iter(ids), "criteria": ["Once"]}]);
    let submitted: SubmittedSpecification = parse_json(json!({"summary": "S", "work": work}));
    round.apply_event(&submitted.validate(round, project)?);
    let confirmation = Confirmation { version: "v".to_owned(), by: ConfirmationSource::User };
    round.apply_event(&Event::ProposalConfirmed { confirmation, commands: BTreeSet::new() });
    let record = build_record(round, project, StageActivity::default()).unwrap();
    let hash = Hash::from_json(&record);
    project.apply_record(&record, hash);
    round.apply_event(&Event::RecordCommitted { record: record.name, hash });
    Ok((record, hash))
}

/// Returns a project with one feature, the round that added it (now in Solution), and its Record.
fn create_project_fixture() -> (Project, Round, (Record, Hash)) {
    let mut project = Project::default();
    let mut round = create_drafting_round(&project, "001-aaaa", &[]);
    apply_edits(&mut round, &project, build_feature_edits("old")).unwrap();
    let record = commit_specification(&mut round, &mut project).unwrap();
    (project, round, record)
}

/// Asserts that `result` has exactly one error for each substring in `expected`, in order.
#[track_caller]
fn assert_errors<T>(result: Result<T, ValidationErrors>, expected: &[&str]) {
    let text = result.err().map(|errors| errors.to_string()).unwrap_or_default();
    let matches = text.lines().zip(expected).all(|(line, part)| line.contains(part));
    assert!(
        matches && text.lines().count() == expected.len(),
        "expected {expected:?}, got\n{text}"
    );
}
