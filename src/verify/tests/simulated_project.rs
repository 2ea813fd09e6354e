//! A project whose commands are simulated from the content of each tree.

use std::collections::BTreeMap;

use super::*;
use crate::shell::{FileOverride, OverrideContent};

type Files = BTreeMap<String, String>;

const TEST_FILE: &str = "tests/test_lib.py";

impl Fixture {
    /// Each of `tests` is `name CONSTANT value`, and asserts on a constant in `lib.py`.
    pub(super) fn with_suite(source: &str, tests: &[&str]) -> Self {
        let mut fixture =
            Self::with_files(&[("lib.py", source), (TEST_FILE, &format_tests(tests))]);
        fixture.standing_checks.push("suite".to_owned());
        fixture
    }

    pub(super) fn write_tests(&mut self, tests: &[&str]) -> &mut Self {
        self.write_file(TEST_FILE, &format_tests(tests))
    }

    pub(super) fn verify(&mut self, criteria: &[Criterion]) -> VerificationReport {
        self.verify_with(criteria, simulate_command)
    }

    /// Evaluates until no run is requested. `run_command` answers each request but syntax checks.
    pub(super) fn verify_with(
        &mut self,
        criteria: &[Criterion],
        mut run_command: impl FnMut(&str, &Files) -> CommandOutput,
    ) -> VerificationReport {
        let criteria = register_criteria(criteria);
        for _ in 0..20 {
            let requests = Default::default();
            let hash_tree = |overrides: &[FileOverride]| self.hash_tree(overrides);
            let host = Some(ExperimentHost {
                hash_tree: &hash_tree,
                first_valid_run: 0,
                requests: &requests,
            });
            let report =
                evaluate_work(&VerificationInput { criteria: &criteria, host, ..self.to_input() });
            let Some(request) = requests.into_inner().into_iter().next() else { return report };
            let outcome = if request.context.is_syntax_check {
                create_exit_output(0)
            } else {
                run_command(&request.command, &self.read_tree(&request.overrides.unwrap()))
            };
            let RunRequest { command, context, fingerprint, .. } = request;
            self.runs.push(CommandRun {
                command,
                outcome,
                fingerprint: fingerprint.unwrap(),
                context,
                is_from_agent: false,
            });
        }
        panic!("the evaluation keeps requesting runs: {:#?}", self.runs.last());
    }

    pub(super) fn list_run_trees(&self) -> Vec<TreeKind> {
        let contexts = self.runs.iter().map(|run| run.context);
        contexts.filter(|context| !context.is_syntax_check).map(|context| context.tree).collect()
    }

    pub(super) fn hash_tree(&self, overrides: &[FileOverride]) -> Hash {
        Hash::from_json(&self.read_tree(overrides))
    }

    /// Reads the project's two files and the changed ones.
    fn read_tree(&self, overrides: &[FileOverride]) -> Files {
        let names =
            self.changes.iter().map(|change| change.path.as_str()).chain(["lib.py", TEST_FILE]);
        let read_file = |name: &str| {
            Some((name.to_owned(), fs::read_to_string(self.get_absolute_path(name)).ok()?))
        };
        let mut files: Files = names.filter_map(read_file).collect();
        for FileOverride { path, content } in overrides {
            match content {
                Some(OverrideContent::File { bytes, .. }) => {
                    files.insert(path.to_string(), String::from_utf8_lossy(bytes).into())
                }
                _ => files.remove(path.as_str()),
            };
        }
        files
    }
}

fn format_tests(tests: &[&str]) -> String {
    let format_test = |test: &&str| {
        let [name, constant, value] = Vec::from_iter(test.split(' '))[..] else { panic!("{test}") };
        format!("def test_{name}():\n    assert {constant} == {value}\n\n")
    };
    tests.iter().map(format_test).collect()
}

/// Simulates `grep 'TEXT' FILE`, or else the suite. An undefined constant is an import error.
fn simulate_command(command: &str, files: &Files) -> CommandOutput {
    let source = &files["lib.py"];
    if let [_, text, rest] = Vec::from_iter(command.split('\''))[..] {
        let file = rest.split_whitespace().next().unwrap();
        return create_exit_output(i32::from(!files[file].contains(text)));
    }
    let run_test = |text: &str| {
        let (name, assertion) = text.trim().strip_prefix("def ")?.split_once("():\n    assert ")?;
        let (constant, value) = assertion.split_once(" == ")?;
        let actual =
            source.lines().find_map(|line| line.strip_prefix(constant)?.strip_prefix(" = "))?;
        let status = if actual == value { TestStatus::Passed } else { TestStatus::Failed };
        Some(create_case(&format!("{TEST_FILE}::{name}"), status))
    };
    let cases: Option<_> = files[TEST_FILE].split_terminator("\n\n").map(run_test).collect();
    create_output_from_cases(
        cases
            .unwrap_or_else(|| vec![create_case(&format!("{TEST_FILE}::"), TestStatus::LoadError)]),
    )
}
