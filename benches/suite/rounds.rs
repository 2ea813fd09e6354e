//! A project with 200 finished rounds and 2,000 requirements, each with an acceptance.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use divan::Bencher;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use surety::internals::change::{BlobStore, FileChange, Writer, plan_writes};
use surety::internals::id::generate_random_tag;
use surety::internals::round::{
    Candidate, CitableSources, Confirmation, ConfirmationSource, ConversationCursor, EditDraftArgs,
    Event, EvidenceOutcome, ItemReport, Project, Round, RoundName, Stage, StageActivity,
    SubmittedAssessment, SubmittedDesign, SubmittedSpecification, UserAnswer, build_record,
};
use surety::internals::round_runner::{
    load_project, load_requirements_overview, prepare_commit, rebuild_artifacts, verify_records,
};
use surety::internals::verify::{VerificationInput, evaluate_criterion};
use surety::internals::workspace::{Hash, Secrets, Workspace};

const ROUND_COUNT: u32 = 200;
const REQUIREMENTS_PER_ROUND: usize = 10;

struct Fixture {
    workspace: Workspace,
    blob_store: BlobStore,
    /// The state of one more round before each of its commits. Its Records are not on disk.
    uncommitted_states: Vec<Round>,
    temp_directory: PathBuf,
}

static FIXTURE: LazyLock<Fixture> = LazyLock::new(|| {
    // Statics are never dropped, so remove the files of the previous run.
    let temp_directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("rounds");
    let _ = fs::remove_dir_all(&temp_directory);
    let root = temp_directory.join("workspace");
    fs::create_dir_all(&root).unwrap();
    fs::write(root.join("log.txt"), "All is well.\n").unwrap();

    let mut fixture = Fixture {
        workspace: Workspace::open(&root).unwrap(),
        blob_store: BlobStore::new(temp_directory.join("data")),
        uncommitted_states: Vec::new(),
        temp_directory,
    };
    let mut project = Project::default();
    for round_number in 1..=ROUND_COUNT {
        fixture.run_round(round_number, &mut project, true);
    }
    fixture.uncommitted_states = fixture.run_round(ROUND_COUNT + 1, &mut project, false);
    fixture
});

fn parse_json<T: DeserializeOwned>(json: Value) -> T {
    serde_json::from_value(json).unwrap()
}

impl Fixture {
    /// Runs one round through submission validation, and returns its state before each commit.
    fn run_round(
        &self,
        round_number: u32,
        project: &mut Project,
        should_write: bool,
    ) -> Vec<Round> {
        let mut round = Round::default();
        let mut states = Vec::new();
        let name = RoundName::random(round_number);
        let cursor = ConversationCursor::default();
        let request = "Another feature".to_owned();
        round.apply_event(&Event::Started {
            name,
            request,
            ids: project.compute_highest_ids(),
            cursor,
        });
        for stage in Stage::ALL {
            let ids = project.compute_highest_ids();
            let requirements = project.hash_requirements();
            round.apply_event(&Event::StagePrepared { ids, requirements, cursor });
            match stage {
                Stage::Specification => run_specification_stage(&mut round, project),
                Stage::Solution => self.run_solution_stage(&mut round, project),
                Stage::Implementation | Stage::Validation => {
                    self.run_stage_checks(&mut round, project)
                }
            }
            states.push(round.clone());
            let record = build_record(&round, project, StageActivity::default()).unwrap();
            let (files, hash) = prepare_commit(&self.workspace, project, &record).unwrap();
            if should_write {
                for (path, bytes) in &files {
                    fs::create_dir_all(self.workspace.to_absolute(&path.parent())).unwrap();
                    fs::write(self.workspace.to_absolute(path), bytes).unwrap();
                }
            }
            round.apply_event(&Event::RecordCommitted { record: record.name, hash });
        }
        states
    }

    fn run_solution_stage(&self, round: &mut Round, project: &Project) {
        let verifications = round.specification.targets.iter().map(|target| {
            let check = json!({"kind": "present", "file": "log.txt", "text": "All is well"});
            json!({"text": "Look in the log", "targets": [target.id], "responsibility": "both", "check": check})
        });
        let design = json!({
            "summary": "One more part of the harbor's logbook",
            "items": [{"text": "Write it", "work": round.specification.work_ids(), "paths": ["log.txt"]}],
            "verifications": Vec::from_iter(verifications),
        });
        let sources = CitableSources {
            files: &self.workspace,
            read_paths: &BTreeSet::new(),
            shown_paths: &BTreeSet::new(),
            has_user_message: false,
        };
        round.apply_event(
            &parse_json::<SubmittedDesign>(design).validate(round, project, &sources, &Ok).unwrap(),
        );
        confirm_stage(round);
    }

    fn run_stage_checks(&self, round: &mut Round, project: &Project) {
        let build_report = |id| parse_json::<ItemReport>(json!({"id": id, "status": "reused"}));
        let reports = round.design.item_ids().into_iter().map(build_report).collect();
        round.apply_event(&Event::ItemsReported { reports, verify: true });
        let mut pending_checks = round.list_planned_checks();
        if round.stage() == Stage::Validation {
            pending_checks.extend(round.list_earlier_checks(project));
        }
        let secrets = Secrets::new(&self.workspace);
        let result = evaluate_criterion(
            &pending_checks[0].criterion,
            &VerificationInput::new(&self.workspace, &self.blob_store, &secrets),
        );
        let outcomes = pending_checks
            .into_iter()
            .map(|check| (check.purpose, check.targets, EvidenceOutcome::from(&result)));
        let candidate =
            Candidate { hash: Hash::from_content("files"), snapshot: Hash::from_content("files") };
        round.apply_event(&round.build_checks_event(candidate, outcomes.collect()));
        if round.stage() == Stage::Validation {
            let targets = round.specification.target_ids().into_iter();
            let verdicts =
                Vec::from_iter(targets.map(|id| json!({"id": id, "verdict": "verified"})));
            round.apply_event(
                &parse_json::<SubmittedAssessment>(json!({"targets": verdicts}))
                    .validate(round, project)
                    .unwrap(),
            );
        }
    }

    /// Performs a commit step without journaling it.
    fn commit_record(&self, round: &Round) -> Vec<FileChange> {
        let mut project = load_project(&self.workspace).unwrap();
        // A random answer makes each Record unique, so that the blob store cannot deduplicate it.
        let user_answers = vec![UserAnswer { question: None, answer: generate_random_tag(8) }];
        let record = build_record(
            round,
            &project,
            StageActivity { user_answers, ..StageActivity::default() },
        )
        .unwrap();
        let (files, _) = prepare_commit(&self.workspace, &mut project, &record).unwrap();
        let writer = Writer::lock(&self.workspace, &self.blob_store).unwrap();
        let changes = plan_writes(&self.workspace, &self.blob_store, &files).unwrap();
        writer.commit_changes(&generate_random_tag(16), &changes).unwrap();
        changes
    }
}

fn run_specification_stage(round: &mut Round, project: &Project) {
    let build_addition = |kind, name: String, parent: String| {
        let text =
            format!("When tide {name} of round {} turns, the log shows its height", round.name);
        json!({"op": "add", "kind": kind, "ref": name, "parent": parent, "text": text})
    };
    let mut edits = vec![build_addition("feature", "f".into(), String::new())];
    for index in 0..REQUIREMENTS_PER_ROUND {
        edits.push(build_addition("requirement", format!("r{index}"), "f".into()));
        edits.push(build_addition("acceptance", format!("a{index}"), format!("r{index}")));
    }
    let edits: EditDraftArgs = parse_json(json!({"edits": edits}));
    let (draft, _) = edits.apply_to_draft(round, project).unwrap();
    round.apply_event(&Event::DraftEdited(draft));
    let acceptance = Vec::from_iter((0..REQUIREMENTS_PER_ROUND).map(|index| format!("a{index}")));
    let submitted =
        json!({"summary": "More tides", "work": [{"text": "Log them", "acceptance": acceptance}]});
    round.apply_event(
        &parse_json::<SubmittedSpecification>(submitted).validate(round, project).unwrap(),
    );
    confirm_stage(round);
}

fn confirm_stage(round: &mut Round) {
    let confirmation =
        Confirmation { version: "00000000".to_owned(), by: ConfirmationSource::Flag };
    round.apply_event(&Event::ProposalConfirmed { confirmation, commands: BTreeSet::new() });
}

#[divan::bench(sample_count = 20)]
fn open_requirements(bencher: Bencher) {
    let workspace = &FIXTURE.workspace;
    bencher.bench(|| load_requirements_overview(workspace).unwrap());
}

#[divan::bench(args = Stage::ALL, sample_count = 20, sample_size = 1)]
fn commit_stage(bencher: Bencher, stage: Stage) {
    let fixture = &*FIXTURE;
    let committed_changes = std::cell::RefCell::new(Vec::new());
    let revert_commit = || {
        let changes: Vec<FileChange> = committed_changes.take();
        let inverse: Vec<_> = changes.iter().map(FileChange::to_inverse).collect();
        let writer = Writer::lock(&fixture.workspace, &fixture.blob_store).unwrap();
        if !inverse.is_empty() {
            writer.commit_changes(&generate_random_tag(16), &inverse).unwrap();
        }
    };
    let (earlier_states, remaining_states) = fixture.uncommitted_states.split_at(stage as usize);
    let earlier_commits: Vec<_> =
        earlier_states.iter().map(|round| fixture.commit_record(round)).collect();
    bencher.with_inputs(revert_commit).bench_local_values(|()| {
        committed_changes.replace(fixture.commit_record(&remaining_states[0]))
    });
    revert_commit();
    for changes in earlier_commits.into_iter().rev() {
        committed_changes.replace(changes);
        revert_commit();
    }
}

/// Times the integrity check that starts every round and `surety verify`.
#[divan::bench(sample_count = 5)]
fn audit_every_record(bencher: Bencher) {
    let workspace = &FIXTURE.workspace;
    bencher.bench(|| verify_records(workspace, &load_project(workspace).unwrap()).unwrap());
}

#[divan::bench(sample_count = 3)]
fn rebuild_all_artifacts(bencher: Bencher) {
    let workspace = &FIXTURE.workspace;
    let data_directory = FIXTURE.temp_directory.join("data");
    bencher.bench(|| rebuild_artifacts(workspace, &data_directory).unwrap());
}
