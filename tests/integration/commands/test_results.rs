//! Per-test results from real runners. An ignored test needs its runner in `PATH`.

use std::fs;

use surety::internals::shell::{
    CommandRequest, FileOverride, OverrideContent, Termination, TestReport, TestSelection,
    select_tests,
};
use surety::internals::workspace::RelPath;

use super::fixture::ShellFixture;

const PYTHON_TESTS: &str = "import unittest
class Trees(unittest.TestCase):
    def test_grows(self): pass
    def test_rows(self):
        for row in [1, 2]:
            with self.subTest(row=row): self.assertEqual(row, 1)
    @unittest.skip('winter')
    def test_rests(self): pass
";
const PYTHON_FILES: &[(&str, &str)] = &[
    ("test_trees.py", PYTHON_TESTS),
    (
        "test_hedges.py",
        "import unittest\nclass Hedges(unittest.TestCase):\n    def test_grows(self): pass",
    ),
];
const PYTHON_CASES: &[&str] = &[
    "Passed test_hedges.py::Hedges::test_grows",
    "Passed test_trees.py::Trees::test_grows",
    "Failed test_trees.py::Trees::test_rows",
    "Failed test_trees.py::Trees::test_rows (row=2)",
    "Skipped test_trees.py::Trees::test_rests",
];

const JAVASCRIPT_TESTS: &str = "describe('trees', () => {
  it('grows', () => {});
  it(\"prunes $(it's) `old`\", () => { throw new Error(); });
  it.skip('rests', () => {});
});";
const JAVASCRIPT_CASES: &[&str] = &[
    "Passed hedges.test.js > grows",
    "Passed trees.test.js > trees > grows",
    "Failed trees.test.js > trees > prunes $(it's) `old`",
    "Skipped trees.test.js > trees > rests",
];

const RUST_FILES: &[(&str, &str)] = &[
    (
        "Cargo.toml",
        "[package]\nname = 'orchard'\nedition = '2024'\n[lib]\ndoctest = false\n[workspace]",
    ),
    ("src/lib.rs", "#[test] fn grows() {}"),
    ("tests/late-harvest.rs", "#[test] fn grows() { panic!() }\n#[test] fn picks() {}"),
];
const RUST_CASES: &[&str] = &[
    "Passed orchard grows",
    "Passed orchard::late-harvest picks",
    "Failed orchard::late-harvest grows",
];

fn create_project(files: &[(&str, &str)]) -> ShellFixture {
    let fixture = ShellFixture::new(true);
    write_files(&fixture, files);
    fixture
}

fn write_files(fixture: &ShellFixture, files: &[(&str, &str)]) {
    for (path, content) in files {
        let path = fixture.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
}

async fn run_tests(fixture: &ShellFixture, command: &str) -> TestReport {
    let output = fixture.run(command).await;
    output.tests.unwrap_or_else(|| panic!("{command} has no report: {}", output.output))
}

fn format_cases(report: &TestReport) -> Vec<String> {
    report.cases.iter().map(|case| format!("{:?} {}", case.status, case.id)).collect()
}

async fn assert_cases(fixture: &ShellFixture, command: &str, expected: &[&str]) -> TestReport {
    let report = run_tests(fixture, command).await;
    assert_eq!(format_cases(&report), expected, "{command}");
    assert!(report.is_complete(), "{command}: {report:?}");
    report
}

/// Asserts the cases of `command` with its output diverted, and with a selection of its failures
/// and of its first file.
async fn assert_runner(fixture: &ShellFixture, command: &str, expected: &[&str]) {
    let report = assert_cases(fixture, command, expected).await;
    for suffix in ["| head -1", ">/dev/null 2>&1 || true"] {
        assert_eq!(run_tests(fixture, &format!("{command} {suffix}")).await, report, "{suffix}");
    }
    let failures = Vec::from_iter(report.cases.iter().filter(|case| case.status.is_failure()));
    let selected_command = select_tests(command, &report, TestSelection::Cases(&failures)).unwrap();
    let expected_failures =
        Vec::from_iter(expected.iter().copied().filter(|case| case.starts_with("Failed")));
    assert_cases(fixture, &selected_command, &expected_failures).await;

    let file = [report.cases[0].file.clone().unwrap()];
    let selected_command = select_tests(command, &report, TestSelection::Files(&file)).unwrap();
    assert_cases(fixture, &selected_command, &expected[..1]).await;
}

async fn assert_javascript_runner(script: &str, imports: &str) {
    let fixture = create_project(&[
        ("package.json", &format!(r#"{{"scripts": {{"test": "{script}"}}}}"#)),
        ("trees.test.js", &format!("{imports}{JAVASCRIPT_TESTS}")),
        ("hedges.test.js", &format!("{imports}it('grows', () => {{}});")),
    ]);
    assert_runner(&fixture, "npm test", JAVASCRIPT_CASES).await;
    write_files(&fixture, &[("bad.test.js", "require('./missing');")]);
    let report = run_tests(&fixture, "npm test").await;
    assert_eq!(format_cases(&report)[0], "LoadError bad.test.js");
    // Only Mocha aborts.
    assert_eq!(report.is_complete(), !script.starts_with("mocha"));
}

#[tokio::test]
async fn unittest_results_are_recorded_and_selected() {
    let fixture = create_project(PYTHON_FILES);
    assert_runner(&fixture, "python3 -m unittest", PYTHON_CASES).await;
    write_files(&fixture, &[("run.sh", "python3 -m unittest -v 2>&1 | tail -1")]);
    for command in [
        "sh run.sh",
        "PYTHONPATH=src python3 -m unittest",
        "mkdir a; cd a; python3 -m unittest discover ..",
    ] {
        assert_cases(&fixture, command, PYTHON_CASES).await;
    }
    let fail_fast_command = "python3 -m unittest -f test_trees test_hedges";
    assert!(run_tests(&fixture, fail_fast_command).await.stopped_at_failure);
    assert!(run_tests(&fixture, "python3 -m unittest -k misspelled").await.is_empty_run());
}

#[tokio::test]
async fn console_is_read_if_a_script_overrides_the_hook() {
    let fixture = create_project(PYTHON_FILES);
    write_files(
        &fixture,
        &[("run.sh", "PYTHONPATH=${PYTHONPATH:-src}; echo $PYTHONPATH; python3 -m unittest")],
    );
    let output = fixture.run("sh run.sh | head -1").await;
    assert!(output.output.contains("src\n"), "{output:?}");
    let report = output.tests.unwrap();
    assert_eq!(format_cases(&report), PYTHON_CASES[2..4]);
    assert_eq!((report.passed, report.skipped), (2, 1));
}

#[tokio::test]
async fn nested_run_is_not_counted_and_crash_is_incomplete() {
    let outer_tests = "import os, subprocess, sys, unittest
class Outer(unittest.TestCase):
    def test_spawns(self):
        self.assertEqual(subprocess.run([sys.executable, '-m', 'unittest', 'test_trees']).returncode, 1)
    def test_terminates(self):
        if 'CRASH' in os.environ: os._exit(0)
";
    let fixture = create_project(&[("outer.py", outer_tests), PYTHON_FILES[0]]);
    let command = "python3 -m unittest outer";
    let expected =
        ["Passed outer.py::Outer::test_spawns", "Passed outer.py::Outer::test_terminates"];
    let report = assert_cases(&fixture, command, &expected).await;
    let selected_command =
        select_tests(command, &report, TestSelection::Cases(&[&report.cases[0]]));
    assert_cases(&fixture, &selected_command.unwrap(), &expected[..1]).await;
    assert!(!run_tests(&fixture, &format!("CRASH=1 {command}")).await.is_complete());
}

#[tokio::test]
async fn ids_are_equal_on_every_kind_of_tree() {
    let mut fixtures = vec![ShellFixture::new(true), ShellFixture::new(false)];
    #[cfg(target_os = "linux")]
    fixtures.push(ShellFixture::new(false).without_user_namespaces());
    for fixture in fixtures {
        write_files(&fixture, &PYTHON_FILES[1..]);
        let content =
            Some(OverrideContent::File { bytes: PYTHON_TESTS.into(), is_executable: false });
        let overrides = [FileOverride { path: RelPath::new("test_trees.py").unwrap(), content }];
        let tree = fixture.shell.prepare_tree(&overrides).unwrap();
        let report_command = "sh -c \"echo '<testsuite><testcase name=\\\"a\\\"/></testsuite>' > tests.xml\" tests.xml";
        for (command, expected) in [
            ("python3 -m unittest", PYTHON_CASES),
            ("PYTHONPATH=. python3 -m unittest 2>&1 | tail -1", PYTHON_CASES),
            (report_command, &["Passed a"]),
        ] {
            let request = CommandRequest::new(command);
            let output =
                fixture.shell.run_command(&request, Some(&tree), &mut |_| ()).await.unwrap();
            assert_eq!(format_cases(&output.tests.unwrap()), expected, "{command}");
        }
    }
}

#[tokio::test]
async fn relay_preserves_output_and_exit_status() {
    let fixture = create_project(&[("script", "echo out; echo error >&2; exit 3")]);
    fixture.run_setup("chmod +x script");
    for (command, expected_status, expected_output) in [
        ("./script 2>/dev/null", 3, "out\n"),
        ("./script >log; cat log", 0, "error\nout\n"),
        ("./script >>log 2>&1; cat log", 0, "out\nout\nerror\n"),
        ("echo 庭 | A='b c' sh -c 'cat; echo $A' | cat", 0, "庭\nb c\n"),
        ("sh -c yes | head -1", 0, "y\n"),
        ("./missing >/dev/null 2>&1", 127, ""),
        ("sh -c 'kill -KILL $$' >/dev/null 2>&1", 137, ""),
        ("echo 'make() { echo function; }' >env; . ./env; make | cat", 0, "function\n"),
        (
            "sh -c '(until [ -e go ]; do sleep 0.01; done; echo late) &' >log; touch go; \
             until [ -s log ]; do sleep 0.01; done; cat log",
            0,
            "late\n",
        ),
    ] {
        let output = fixture.run(command).await;
        assert_eq!(output.termination, Termination::Exited(expected_status), "{command}");
        assert_eq!((output.output.as_str(), output.tests), (expected_output, None), "{command}");
    }
}

#[tokio::test]
async fn cargo_results_are_recorded_and_selected() {
    let command = "CARGO_TARGET_DIR=target cargo test --offline --no-fail-fast";
    assert_runner(&create_project(RUST_FILES), command, RUST_CASES).await;
}

#[tokio::test]
#[ignore = "needs cargo-nextest"]
async fn nextest_results_are_recorded_and_selected() {
    let command = "CARGO_TARGET_DIR=target cargo nextest run --offline --no-fail-fast";
    assert_runner(&create_project(RUST_FILES), command, RUST_CASES).await;
}

#[tokio::test]
#[ignore = "needs pytest"]
async fn pytest_results_are_recorded_and_selected() {
    let fixture = create_project(PYTHON_FILES);
    assert_runner(&fixture, "pytest -qq -rs", PYTHON_CASES).await;
    write_files(
        &fixture,
        &[("Makefile", "test:\n\tpytest -v >/dev/null"), ("bad_test.py", "import missing")],
    );
    let report = run_tests(&fixture, "make test").await;
    assert_eq!(format_cases(&report), ["LoadError bad_test.py"]);
    assert!(!report.is_complete());
}

#[tokio::test]
#[ignore = "needs go"]
async fn go_results_are_recorded_and_selected() {
    let header = "package trees\nimport \"testing\"\nfunc TestGrows(t *testing.T) {}\n";
    let failure =
        "func TestPrunes(t *testing.T) { t.Run(\"old wood\", func(t *testing.T) { t.Fail() }) }";
    let fixture = create_project(&[
        ("go.mod", "module orchard"),
        ("hedges/a_test.go", header),
        ("trees/a_test.go", &format!("{header}{failure}")),
    ]);
    let expected = [
        "Passed orchard/hedges TestGrows",
        "Passed orchard/trees TestGrows",
        "Failed orchard/trees TestPrunes",
        "Failed orchard/trees TestPrunes/old_wood",
    ];
    assert_runner(&fixture, "go test -json ./...", &expected).await;
}

#[tokio::test]
#[ignore = "needs npm"]
async fn node_results_are_recorded_and_selected() {
    assert_javascript_runner("node --test", "const { describe, it } = require('node:test');").await;
}

#[tokio::test]
#[ignore = "needs npm and jest"]
async fn jest_results_are_recorded_and_selected() {
    assert_javascript_runner("jest --colors", "").await;
}

#[tokio::test]
#[ignore = "needs npm and vitest"]
async fn vitest_results_are_recorded_and_selected() {
    assert_javascript_runner("vitest run --globals", "").await;
}

#[tokio::test]
#[ignore = "needs npm and mocha"]
async fn mocha_results_are_recorded_and_selected() {
    assert_javascript_runner("mocha *.test.js", "").await;
}
