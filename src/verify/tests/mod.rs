//! Each test creates a workspace, applies changes as a work would, and asserts on the results.

mod commands;
mod consistency;
mod content;
mod coverage;
mod criterion;
mod expectations;
mod report;
mod simulated_project;
mod structure;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::*;
use crate::change::{BlobStore, FileChange, FileVersion, Replacement};
use crate::id::CriterionId;
use crate::shell::{CommandOutput, Termination, TestCase, TestReport, TestStatus};

use crate::workspace::{Hash, RelPath, Secrets, Workspace};

struct Fixture {
    _temp_directory: tempfile::TempDir,
    workspace: Workspace,
    store: BlobStore,
    secrets: Secrets,
    changes: Vec<FileChange>,
    replacements: Vec<Replacement>,
    standing_checks: Vec<String>,
    runs: Vec<CommandRun>,
    change_type: Option<ChangeType>,
    waivers: Vec<Waiver>,
    user_messages: Vec<Arc<str>>,
    started_at: SystemTime,
}

impl Fixture {
    fn with_files(files: &[(&str, &str)]) -> Self {
        let temp_directory = tempfile::tempdir().unwrap();
        fs::create_dir(temp_directory.path().join("workspace")).unwrap();
        let workspace = Workspace::open(&temp_directory.path().join("workspace")).unwrap();
        let fixture = Self {
            store: BlobStore::new(temp_directory.path().join("store")),
            secrets: Secrets::new(&workspace),
            _temp_directory: temp_directory,
            workspace,
            changes: Vec::new(),
            replacements: Vec::new(),
            standing_checks: Vec::new(),
            runs: Vec::new(),
            change_type: None,
            waivers: Vec::new(),
            user_messages: Vec::new(),
            started_at: SystemTime::now() + Duration::from_secs(3600),
        };
        files.iter().for_each(|(name, content)| fixture.write_untracked_file(name, content));
        fixture
    }

    fn get_absolute_path(&self, name: &str) -> PathBuf {
        self.workspace.root().join(name)
    }

    /// Writes a file without recording a change.
    fn write_untracked_file(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.get_absolute_path(name).parent().unwrap()).unwrap();
        fs::write(self.get_absolute_path(name), content).unwrap();
    }

    fn store_version(&self, name: &str) -> Option<FileVersion> {
        fs::read(self.get_absolute_path(name))
            .ok()
            .map(|bytes| FileVersion::new_regular(self.store.put_blob(&bytes).unwrap()))
    }

    fn write_file(&mut self, name: &str, content: &str) -> &mut Self {
        let before = self.store_version(name);
        self.write_untracked_file(name, content);
        self.record_change(FileChange::new(parse_path(name), before, self.store_version(name)))
    }

    fn edit_file(&mut self, name: &str, old: &str, new: &str) -> &mut Self {
        let text = fs::read_to_string(self.get_absolute_path(name)).unwrap();
        assert!(text.contains(old), "{name} does not contain {old}");
        self.replacements.push(Replacement { old: old.into(), new: new.into() });
        self.write_file(name, &text.replacen(old, new, 1))
    }

    fn delete_file(&mut self, name: &str) -> &mut Self {
        let before = self.store_version(name);
        fs::remove_file(self.get_absolute_path(name)).unwrap();
        self.record_change(FileChange::new(parse_path(name), before, None))
    }

    fn rename_file(&mut self, from: &str, to: &str) -> &mut Self {
        let version = self.store_version(from);
        self.write_untracked_file(to, "");
        fs::rename(self.get_absolute_path(from), self.get_absolute_path(to)).unwrap();
        self.record_change(FileChange {
            from: Some(parse_path(from)),
            ..FileChange::new(parse_path(to), version, version)
        })
    }

    fn record_change(&mut self, change: FileChange) -> &mut Self {
        let change = change.recount_lines(&self.store).unwrap();
        self.changes = crate::change::compose_changes(self.changes.iter().chain([&change]));
        self
    }

    fn record_run(&mut self, command: &str, output: CommandOutput) -> &mut Self {
        self.runs.push(CommandRun {
            command: command.into(),
            outcome: output,
            fingerprint: self.hash_tree(&[]),
            context: RunContext::default(),
            is_from_agent: true,
        });
        self
    }

    fn to_input(&self) -> VerificationInput<'_> {
        VerificationInput {
            changes: &self.changes,
            started_at: Some(self.started_at),
            replacements: &self.replacements,
            standing_checks: &self.standing_checks,
            runs: &self.runs,
            fingerprint: Some(self.hash_tree(&[])),
            change_type: self.change_type,
            waivers: &self.waivers,
            user_messages: &self.user_messages,
            include_coverage: true,
            ..VerificationInput::new(&self.workspace, &self.store, &self.secrets)
        }
    }

    fn evaluate_work(&self, criteria: &[Criterion]) -> VerificationReport {
        evaluate_work(&VerificationInput {
            criteria: &register_criteria(criteria),
            ..self.to_input()
        })
    }

    /// Evaluates `criterion` and formats its result as `BASELINE_STATUS STATUS detail`.
    fn format_criterion_result(&self, criterion: Criterion) -> String {
        let result = evaluate_criterion(&criterion, &self.to_input());
        let baseline = result.baseline_status().map_or("?".to_owned(), |status| status.to_string());
        format!("{baseline} {} {}", result.status(), result.detail()).trim_end().to_owned()
    }

    /// Formats each automatic result of `kind` as `STATUS detail`.
    fn format_automatic_results(&self, kind: CheckKind, criteria: &[Criterion]) -> Vec<String> {
        let report = self.evaluate_work(criteria);
        let results =
            report.results().iter().filter(|result| result.kind() == kind && result.id().is_none());
        results
            .map(|result| format!("{} {}", result.status(), result.detail()).trim_end().to_owned())
            .collect()
    }
}

fn register_criteria(criteria: &[Criterion]) -> Vec<RegisteredCriterion> {
    let register = |(index, criterion): (usize, &Criterion)| RegisteredCriterion {
        id: CriterionId::from_index(index),
        criterion: criterion.clone(),
        is_from_user: false,
        waiver_reason: None,
    };
    criteria.iter().enumerate().map(register).collect()
}

/// Asserts that a row of `kind`, formatted as `STATUS detail`, starts with `expected`.
#[track_caller]
fn assert_row(report: &VerificationReport, kind: CheckKind, expected: &str) {
    let mut rows = report.results().iter().filter(|result| result.kind() == kind);
    let is_expected = |result: &CheckResult| {
        format!("{} {}", result.status(), result.detail()).starts_with(expected)
    };
    assert!(rows.any(is_expected), "expected {expected:?} in:\n{report}");
}

fn parse_path(text: &str) -> RelPath {
    RelPath::new(text).unwrap()
}

fn create_present_criterion(file: &str, text: &str) -> Criterion {
    Criterion::Present { file: file.into(), text: text.into() }
}

fn create_absent_criterion(file: &str, text: &str) -> Criterion {
    Criterion::Absent { file: file.into(), text: text.into() }
}

fn create_command_criterion(command: &str) -> Criterion {
    Criterion::from_command(command)
}

fn create_exit_output(status: i32) -> CommandOutput {
    CommandOutput {
        termination: Termination::Exited(status),
        output: String::new(),
        tests: None,
        duration_ms: 0,
        opened_secret_files: Vec::new(),
        refused_ports: Default::default(),
    }
}

fn create_test_output(passed: usize, failed: &[&str]) -> CommandOutput {
    let passed_ids: Vec<_> = (0..passed).map(|index| format!("passing_{index}")).collect();
    let cases = passed_ids.iter().map(|id| create_case(id, TestStatus::Passed));
    create_output_from_cases(
        cases.chain(failed.iter().map(|id| create_case(id, TestStatus::Failed))).collect(),
    )
}

/// `id` is a name, or `file::name`.
fn create_case(id: &str, status: TestStatus) -> TestCase {
    let (file, name) =
        id.split_once("::").map_or((None, id), |(file, name)| (Some(parse_path(file)), name));
    TestCase { id: id.into(), name: name.into(), file, status }
}

fn create_output_from_cases(cases: Vec<TestCase>) -> CommandOutput {
    let list_ids =
        |status| cases.iter().filter(move |case| case.status == status).map(|case| case.id.clone());
    let failed: Vec<_> =
        list_ids(TestStatus::Failed).chain(list_ids(TestStatus::LoadError)).collect();
    let tests = TestReport {
        passed: list_ids(TestStatus::Passed).count(),
        incomplete: list_ids(TestStatus::LoadError).count() > 0,
        cases,
        failed: failed.iter().map(ToString::to_string).collect(),
        ..TestReport::default()
    };
    CommandOutput { tests: Some(tests), ..create_exit_output(i32::from(!failed.is_empty())) }
}
