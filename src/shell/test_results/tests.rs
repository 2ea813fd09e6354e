//! The samples are the output of real runs, with stack frames dropped and paths shortened.
//! `docs/test-runners.md` lists the versions.

use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::*;
use crate::shell::text_decoder::TextDecoder;
use crate::shell::{Termination, TestReport};
use crate::workspace::{RelPath, Secrets};

macro_rules! sample {
    ($name:literal) => {
        include_str!(concat!("samples/", $name, ".txt"))
    };
}

/// The files of the projects that the samples come from, as far as IDs depend on them.
const PROJECT_FILES: &[(&str, &str)] = &[
    ("Cargo.toml", "[package]\nname = 'orchard'\n[workspace]\nmembers = ['crates/tool-shed']"),
    ("src/lib.rs", ""),
    ("src/main.rs", ""),
    ("src/soil.rs", ""),
    ("tests/bad.rs", ""),
    ("tests/early.rs", ""),
    ("tests/late-harvest.rs", ""),
    ("crates/tool-shed/Cargo.toml", "[package]\nname = 'tool-shed'"),
    ("crates/tool-shed/src/lib.rs", ""),
    ("crates/tool-shed/tests/early.rs", ""),
    ("go.mod", "module example.com/orchard\n"),
    ("trees_test.go", "func TestGrows(\nfunc TestRests(\nfunc TestPrunes(\nt.Run(\"old wood\""),
    ("soil/soil_test.go", "func TestGrows("),
    ("package.json", r#"{"scripts": {"test": "npm run unit && mocha", "unit": "jest"}}"#),
    ("Makefile", "test: unit\n\tmocha\nunit:\n\t@pytest\nother:\n\tjest\n"),
];

struct Project(tempfile::TempDir);

impl Project {
    fn new() -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        PROJECT_FILES.iter().for_each(|(path, content)| project.write_file(path, content));
        project
    }

    fn write_file(&self, path: &str, content: &str) {
        let path = self.0.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn create_recorder(&self, command: &str) -> TestRecorder {
        let paths = RecorderPaths {
            workspace_root: self.0.path(),
            output_root: self.0.path(),
            log_directory: &self.0.path().join(".logs"),
            helper_program: Some(Path::new("/surety")),
        };
        TestRecorder::new(command, &paths)
    }
}

fn scan_output(output: &str) -> TestOutputScanner {
    let mut text = String::new();
    TextDecoder::default().append_decoded(&mut text, output.as_bytes(), true);
    let mut scanner = TestOutputScanner::default();
    text.split_inclusive('e').for_each(|chunk| scanner.push(chunk));
    scanner
}

fn finish_recorder(recorder: TestRecorder, console: TestOutputScanner) -> Option<TestReport> {
    let secrets = Secrets::default();
    secrets.add_value("medlar-jelly");
    recorder.build_report(console, Termination::Exited(1), &secrets.get_redactor())
}

/// Returns the report of `command`, which printed `output` and failed.
fn parse_output(command: &str, output: &str) -> Option<TestReport> {
    let project = Project::new();
    finish_recorder(project.create_recorder(command), scan_output(output))
}

fn format_summary(report: &TestReport) -> String {
    let flags = [
        (report.incomplete, ", incomplete"),
        (report.stopped_at_failure, ", stopped"),
        (report.uncounted, ", uncounted"),
    ];
    let flags: String = flags.iter().filter(|(is_set, _)| *is_set).map(|(_, text)| *text).collect();
    let TestReport { runner, passed, skipped, .. } = report;
    format!("{runner}: {passed} passed, {skipped} skipped{flags}")
}

fn format_report(report: &TestReport) -> String {
    let mut text = format_summary(report);
    for TestCase { id, name, file, status } in &report.cases {
        let file = file.as_ref().map_or("no file", RelPath::as_str);
        text += &format!("\n  {status:?}: {id} | {name} | {file}");
    }
    text
}

#[test]
fn each_sample_has_the_expected_cases() {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/shell/test_results/samples");
    let mut paths: Vec<_> =
        directory.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let project = Project::new();
    let mut reports = String::new();
    for path in paths {
        let content = fs::read_to_string(&path).unwrap().replace("/orchard/", "$ROOT/");
        let content =
            (content.replace("com$ROOT", "com/orchard").replace("build$ROOT", "build/orchard"))
                .replace("$ROOT", project.0.path().to_str().unwrap());
        let recorder = project.create_recorder("./run");
        let is_file = path.extension() != Some("txt".as_ref());
        if is_file {
            fs::write(
                recorder.report_directory().unwrap().join(path.file_name().unwrap()),
                &content,
            )
            .unwrap();
        }
        let report = finish_recorder(recorder, scan_output(if is_file { "" } else { &content }));
        let name = path.file_name().unwrap().display();
        reports += &format!("# {name}\n{}\n\n", format_report(&report.unwrap_or_default()));
    }
    insta::assert_snapshot!(reports);
}

#[test]
fn failure_ids_are_independent_of_output_options() {
    for [first, second] in [
        [sample!("pytest-verbose"), sample!("pytest-qq")],
        [sample!("go"), sample!("go-verbose")],
        [sample!("go"), sample!("go-json")],
        [sample!("cargo-first"), sample!("cargo-nocapture")],
        [sample!("cargo-first"), sample!("nextest-first")],
        [sample!("jest"), sample!("vitest")],
    ] {
        let [first, second] = [first, second].map(|output| parse_output("./run", output).unwrap());
        assert!(!first.failed.is_empty());
        assert_eq!(first.failed, second.failed);
    }
}

#[test]
fn cargo_targets_are_matched_when_stderr_is_separate() {
    for output in [sample!("cargo"), sample!("cargo-quiet"), sample!("cargo-first")] {
        let is_stderr = |line: &&str| {
            ["     Running ", "   Doc-tests ", "    Finished ", "error: "]
                .iter()
                .any(|start| line.starts_with(start))
        };
        let (stderr, stdout): (Vec<_>, Vec<_>) = output.split_inclusive('\n').partition(is_stderr);
        let mut scanner = scan_output(&stdout.concat());
        scanner.begin_stderr();
        scanner.push(&stderr.concat());
        let project = Project::new();
        let report = finish_recorder(project.create_recorder("./run"), scanner);
        assert_eq!(report, parse_output("./run", output));
    }
}

#[test]
fn truncated_output_is_never_a_complete_report_with_fewer_failures() {
    for output in [
        sample!("cargo-first"),
        sample!("nextest"),
        sample!("pytest"),
        sample!("unittest"),
        sample!("jest"),
        sample!("vitest"),
        sample!("node-tap"),
        sample!("bats"),
    ] {
        let project = Project::new();
        let parse =
            |output: &str| finish_recorder(project.create_recorder(":"), scan_output(output));
        let expected_count = parse(output).unwrap().failed.len();
        for (end, _) in output.match_indices('\n') {
            if let Some(report) = parse(&output[..end]).filter(TestReport::is_complete) {
                assert!(report.failed.len() >= expected_count, "{}", &output[..end]);
            }
        }
    }
}

#[test]
fn completeness_depends_on_the_command() {
    for (command, output, is_complete) in [
        ("pytest", sample!("pytest"), true),
        ("pip install pytest && pytest && ruff check", sample!("pytest"), true),
        ("pytest && cargo test", sample!("pytest"), false),
        ("make unit", sample!("pytest"), true),
        ("make test", sample!("pytest"), false),
        ("npm run unit", sample!("jest"), true),
        ("npm test", sample!("jest"), false),
        ("go test ./...", sample!("go"), true),
        ("go test -failfast ./...", sample!("go"), false),
        ("mocha -b", sample!("mocha"), false),
        ("cargo test", sample!("cargo-first"), false),
        ("cargo test --lib", sample!("cargo-first"), false),
        ("cargo test -p orchard --lib", sample!("cargo-first"), true),
    ] {
        assert_eq!(parse_output(command, output).unwrap().is_complete(), is_complete, "{command}");
    }
}

#[test]
fn library_build_error_is_a_load_error_only_in_a_test_command() {
    let output = "error: could not compile `orchard` (lib) due to 1 previous error\n";
    assert_eq!(parse_output("cargo build", output), None);
    let report = parse_output("cargo +stable nextest run", output).unwrap();
    assert_eq!(
        format_report(&report),
        "cargo nextest: 0 passed, 0 skipped, incomplete\n  LoadError: orchard | orchard | src/lib.rs"
    );
}

#[test]
fn reports_of_multiple_runners_are_merged() {
    let output = [sample!("pytest-qq"), sample!("cargo-none"), sample!("go-none")].concat();
    let report = parse_output("./run", &output).unwrap();
    assert_eq!(format_summary(&report), "cargo test and pytest and go test: 2 passed, 1 skipped");
}

#[test]
fn unrelated_output_produces_no_report() {
    let output = "running migrations\nFAILED to connect\n12 files in 0.3s\nRan 3 jobs in 2s\n\
                  done\nok\nok 1\n# pass 3\n--- a/file\nTests: none\n<?xml version='1.0'?><a/>\n\
                  FAIL\nProgress: [ 20%]\n==== ERRORS ====\n✔ built\n     Running `target/debug/a`\n";
    assert_eq!(parse_output("make", output), None);
}

#[test]
fn counts_saturate_on_overflow() {
    let output = format!("1 failed, {} passed in 1s\n", usize::MAX).repeat(2);
    assert_eq!(parse_output("pytest", &output).unwrap().count_executed(), usize::MAX);
}

#[test]
fn only_fresh_report_files_are_read() {
    let project = Project::new();
    for module in ["core", "web", "stale"] {
        project.write_file(
            &format!("{module}/target/surefire-reports/TEST-a.xml"),
            include_str!("samples/maven.xml"),
        );
    }
    project.write_file("out/my report.xml", include_str!("samples/ctest.xml"));
    let list_failures = |command| {
        let recorder = project.create_recorder(command);
        for path in [
            "core/target/surefire-reports/TEST-a.xml",
            "web/target/surefire-reports/TEST-a.xml",
            "out/my report.xml",
        ] {
            set_modified(&project.0.path().join(path), SystemTime::now() + Duration::from_secs(60));
        }
        Vec::from_iter(finish_recorder(recorder, scan_output("")).unwrap_or_default().failed)
    };
    set_modified(
        &project.0.path().join("stale/target/surefire-reports/TEST-a.xml"),
        SystemTime::UNIX_EPOCH,
    );
    let expected = ["core", "web"].map(|module| format!("{module} > orchard.TreesTest > prunes"));
    assert_eq!(list_failures("./mvnw verify"), expected);
    assert_eq!(list_failures("./run --to='out/my report.xml'"), ["missing", "prunes"]);
    assert_eq!(list_failures("./run"), [""; 0]);
}

fn set_modified(path: &Path, time: SystemTime) {
    fs::File::open(path).unwrap().set_modified(time).unwrap();
}

#[test]
fn hook_log_takes_precedence_unless_it_missed_a_run() {
    let log = r#"{"start": "pytest"}
        {"case": {"origin": {"file": "a.py"}, "title": "t[<A at 0x7f>\u001b\nmedlar-jelly]", "name": "t", "status": "failed"}}
        {"end": "complete"}"#;
    let project = Project::new();
    let parse = |logs: &[&str], output: &str| {
        let recorder = project.create_recorder("./run");
        for (index, log) in logs.iter().enumerate() {
            fs::write(recorder.report_directory().unwrap().join(format!("{index}.jsonl")), log)
                .unwrap();
        }
        finish_recorder(recorder, scan_output(output)).unwrap()
    };
    let expected = "pytest: 0 passed, 0 skipped\n  Failed: a.py::t[<A>␛\\n[secret]] | t | a.py";
    let two_runs = sample!("pytest").repeat(2);
    assert_eq!(format_report(&parse(&[log], sample!("pytest"))), expected);
    assert_eq!(format_report(&parse(&[log, r#"{"nested": "pytest"}"#], &two_runs)), expected);
    assert_eq!(parse(&[log], &two_runs).passed, 4);
    assert_eq!(parse(&[log], sample!("cargo")).runner, "cargo test");
    assert!(!parse(&[log.rsplit_once('\n').unwrap().0], "").is_complete());
}

#[test]
fn only_test_commands_with_diverted_output_are_relayed() {
    for (command, expected_programs) in [
        ("cargo test 2>&1", &[][..]),
        ("cat log | tail", &[]),
        ("npm start >log &", &[]),
        ("case a in go) make;; esac >log", &[]),
        ("tools=(go make); echo >log", &[]),
        ("A=1 cargo test | python3 filter.py", &["cargo"]),
        ("(cd web && npm test) | sh filter.sh; go test", &["npm", "go"]),
        ("if ! 2>/dev/null ./check; then echo go; fi", &["./check;"]),
    ] {
        let script = instrumentation::instrument_command(command, &[], Some(Path::new("/surety")));
        let rests = script.split("surety_relay ").skip(1);
        let programs: Vec<_> = rests.filter_map(|rest| rest.split(' ').next()).collect();
        assert_eq!(programs, expected_programs, "{command}");
    }
}

#[test]
fn stored_cases_round_trip_and_are_compact() {
    let mut report =
        parse_output("./run", &[sample!("go-verbose"), sample!("pytest")].concat()).unwrap();
    report.cases.extend((0..50_000).map(|index| TestCase {
        id: format!("tests/庭/test_{}.py::TestTrees::test_庭_{index}", index / 100),
        name: format!("test_庭_{index}"),
        file: RelPath::new(&format!("tests/庭/test_{}.py", index / 100)).ok(),
        status: TestStatus::Passed,
    }));
    let json = serde_json::to_vec(&report).unwrap();
    assert!(json.len() < 10 * report.cases.len(), "{} bytes", json.len());
    assert_eq!(crate::stored_json::decode::<TestReport>(&json).unwrap(), report);
}

#[test]
fn cases_are_selected_by_arguments_or_environment() {
    for (command, output, id, expected) in [
        (
            "cd . && cargo test -q --offline 2>&1 | tail",
            sample!("cargo"),
            "orchard::late-harvest picks",
            Some(
                "cd . && cargo test --no-fail-fast '--test=late-harvest'  --offline -- picks 2>&1 | tail",
            ),
        ),
        (
            "cargo nextest run --no-fail-fast --tests -- --nocapture",
            sample!("nextest"),
            "orchard tests::prunes",
            Some("cargo nextest run --no-fail-fast --tests -- --nocapture tests::prunes"),
        ),
        (
            "cargo test",
            sample!("cargo"),
            "orchard src/lib.rs - rows",
            Some("cargo test --no-fail-fast -- src/lib.rs"),
        ),
        (
            "cargo test",
            sample!("cargo-broken"),
            "orchard::bad",
            Some("cargo test --no-fail-fast '--test=bad'"),
        ),
        ("cargo test $FLAGS", sample!("cargo"), "orchard tests::prunes", None),
        ("cargo test; cargo test --release", sample!("cargo"), "orchard tests::prunes", None),
        ("make test", sample!("cargo"), "orchard tests::prunes", None),
        (
            "go test -race ./...",
            sample!("go"),
            "example.com/orchard TestPrunes/old_wood",
            Some("go test -race example.com/orchard -v '-run=''^(TestPrunes)$'"),
        ),
        ("go test . -args x", sample!("go"), "example.com/orchard TestPrunes", None),
        (
            "uv run pytest",
            sample!("pytest"),
            "tests/test_trees.py::test_names[a - b::c]",
            Some(
                r#"export SURETY_TEST_SELECTION='{"tests/test_trees.py":["test_names"]}'; uv run pytest"#,
            ),
        ),
        (
            "npm test",
            sample!("jest"),
            "bad.test.js",
            Some(r#"export SURETY_TEST_SELECTION='{"bad.test.js":null}'; npm test"#),
        ),
        ("bats .", sample!("bats"), "prunes", None),
    ] {
        let report = parse_output(command, output).unwrap();
        let case = report.cases.iter().find(|case| case.id == id).unwrap();
        let actual = select_tests(command, &report, TestSelection::Cases(&[case]));
        assert_eq!(actual.as_deref(), expected, "{command}");
    }
}

#[test]
fn files_are_selected_by_target_or_package() {
    for (command, output, file, expected) in [
        (
            "cargo test",
            sample!("cargo"),
            "src/soil.rs",
            Some("cargo test --no-fail-fast --lib -- soil"),
        ),
        (
            "cargo test",
            sample!("cargo"),
            "tests/early.rs",
            Some("cargo test --no-fail-fast '--test=early'"),
        ),
        ("cargo test", sample!("cargo"), "tests/unknown.rs", None),
        (
            "cd api && go test ./...",
            sample!("go"),
            "api/new/a_test.go",
            Some("cd api && go test ./new/... -v"),
        ),
        ("go test ./...", sample!("go"), "testdata/a.json", None),
    ] {
        let report = parse_output(command, output).unwrap();
        let actual =
            select_tests(command, &report, TestSelection::Files(&[RelPath::new(file).unwrap()]));
        assert_eq!(actual.as_deref(), expected, "{command} {file}");
    }
}
