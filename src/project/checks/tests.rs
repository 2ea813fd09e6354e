use std::cell::Cell;
use std::process::{Command, Stdio};

use super::*;
use crate::project::files::MemoryFiles;

const CARGO: &str = "cargo test --no-fail-fast --offline";
const PYTEST: &str = "-m pytest --continue-on-collection-errors --maxfail=0 -p no:cacheprovider";
const PYTEST_FILE: &str = "def test_a(): ...\n";
const UNITTEST_FILE: &str = "class A(unittest.TestCase):\n    def test_a(self): ...\n";
const JEST_PACKAGE: &str = r#"{"scripts": {"test": "jest"}}"#;
const NO_COMMANDS: [&str; 0] = [];

fn parse_paths(paths: &[&str]) -> Vec<RelPath> {
    paths.iter().map(|path| RelPath::new(path).unwrap()).collect()
}

fn detect_commands(files: &[(&str, &str)], changed_paths: &[&str]) -> Vec<String> {
    detect_checks(&MemoryFiles::new(files), &parse_paths(changed_paths))
}

#[test]
fn path_selects_the_package_of_its_language_or_else_the_nearest() {
    let files = [
        ("Cargo.toml", ""),
        ("go.mod", ""),
        ("it's $web/package.json", JEST_PACKAGE),
        ("-site/package.json", JEST_PACKAGE),
        ("docs/package.json", "{}"),
        ("tests/fixtures/app/Cargo.toml", ""),
    ];
    let cases: [(&[&str], &[&str]); 9] = [
        (&[], &[CARGO, "go test ./..."]),
        (&["src/a.rs", "src/b.rs", "README.md"], &[CARGO]),
        (&["a/b.go"], &["go test ./..."]),
        (&["data/a.json"], &[CARGO, "go test ./..."]),
        (&["it's $web/a.css"], &[r#"cd "it's "'$web' && npm test"#]),
        (&["-site/a.ts"], &["cd ./-site && npm test"]),
        (&["tests/fixtures/app/src/a.rs"], &[CARGO]),
        (&["docs/a.js"], &[]),
        (&["README.md", "logo.png"], &[]),
    ];
    for (paths, expected) in cases {
        assert_eq!(detect_commands(&files, paths), expected, "{paths:?}");
    }
    assert_eq!(
        detect_commands(&[("a.py", ""), ("notes.md", "")], &["a.py", "b.json"]),
        NO_COMMANDS
    );
}

#[test]
fn cargo_member_is_tested_with_its_dependents() {
    let root = "[workspace]\nmembers = ['crates/*']\nexclude = ['fuzz']\n\
                [workspace.dependencies]\nalias = { path = 'crates/a', package = 'a' }\n";
    let mut files = vec![
        ("Cargo.toml", root),
        ("Cargo.lock", ""),
        ("crates/a/Cargo.toml", "package.name = 'a'"),
        ("crates/b/Cargo.toml", "package.name = 'b'\ndependencies.alias.workspace = true"),
        ("crates/c/Cargo.toml", "package.name = 'c'\ntarget.unix.dev-dependencies.b.path = '../b'"),
        ("crates/d/Cargo.toml", "package.name = 'd'"),
        ("fuzz/Cargo.toml", "package.name = 'fuzz'"),
    ];
    let format_cargo = |selection| CARGO.replace("test", &format!("test {selection}"));
    let cases: [(&[&str], _); 5] = [
        (&["crates/a/src/lib.rs"], "-p a -p b -p c"),
        (&["crates/c/src/lib.rs", "crates/d/data.json"], "-p c -p d"),
        (&["crates/new/src/lib.rs"], "--workspace"),
        (&["crates/d/Cargo.toml"], "--workspace"),
        (&[], "--workspace"),
    ];
    for (paths, selection) in cases {
        assert_eq!(detect_commands(&files, paths), [format_cargo(selection)], "{paths:?}");
    }
    assert_eq!(detect_commands(&files, &["fuzz/a.rs"]), [format!("cd fuzz && {CARGO}")]);

    files[1].1 = "name = \"d\"\nname = \"d\"\n";
    assert_eq!(detect_commands(&files, &["crates/d/a.rs"]), [format_cargo("--workspace")]);
}

#[test]
fn go_workspace_tests_each_module() {
    let files = [
        ("go.work", "go 1.26\nuse (\n\t./a\n\t./b // ./c\n)\n"),
        ("a/go.mod", ""),
        ("b/go.mod", ""),
        ("c/go.mod", ""),
    ];
    assert_eq!(
        detect_commands(&files, &["a/a.go"]),
        ["cd a && go test ./...", "cd b && go test ./..."]
    );
    assert_eq!(detect_commands(&files, &["c/c.go"]), ["cd c && go test ./..."]);
}

#[test]
fn python_runner_follows_the_configuration_or_the_tests() {
    let pytest = format!("python3 {PYTEST}");
    let unittest = |options| format!("python3 -m unittest discover -v{options}");
    let cases: [(&[(&str, &str)], String); 11] = [
        (&[("test_a.py", PYTEST_FILE)], pytest.clone()),
        (&[("tests/unit/test_a.py", "class TestA:\n    def test_a(self): ...")], pytest.clone()),
        (&[("test_a.py", UNITTEST_FILE), ("requirements-dev.txt", "pytest")], pytest.clone()),
        (&[("tests.py", PYTEST_FILE)], format!("{pytest} -o 'python_files=test*.py'")),
        (
            &[("pyproject.toml", ""), ("src/a.py", ""), ("tests/test_a.py", PYTEST_FILE)],
            format!("{pytest} -o pythonpath=src"),
        ),
        (
            &[("pytest.ini", "addopts = --ff\ntestpaths = checks")],
            pytest.replace(" -p no:cacheprovider", ""),
        ),
        (&[("test_a.py", UNITTEST_FILE)], unittest("")),
        (&[("tests/test_a.py", UNITTEST_FILE)], unittest(" -s tests")),
        (&[("tests/test_a.py", UNITTEST_FILE), ("tests/__init__.py", "")], unittest("")),
        (&[("a_test.py", UNITTEST_FILE)], unittest(" -p '*_test.py'")),
        (
            &[("manage.py", ""), ("tests.py", UNITTEST_FILE)],
            "python3 manage.py test --noinput -v 2".to_owned(),
        ),
    ];
    for (files, expected) in cases {
        assert_eq!(detect_commands(files, &["a.py"]), [expected.as_str()]);
        assert_eq!(detect_commands(files, &[]), [expected]);
    }
    assert_eq!(detect_commands(&[("lib/a/test_a.py", PYTEST_FILE)], &["b.py"]), [pytest]);
    assert_eq!(
        detect_commands(&[("pyproject.toml", "pytest"), ("testing.py", "")], &["a.py"]),
        NO_COMMANDS
    );
}

#[test]
fn python_runs_in_the_environment_of_the_project() {
    let cases = [
        ("api/.venv/pyvenv.cfg", ".venv/bin/python"),
        ("venv/pyvenv.cfg", "../venv/bin/python"),
        ("uv.lock", "uv run --no-sync --offline python"),
        ("api/poetry.lock", "poetry run python"),
        ("api/env/settings.py", "python3"),
    ];
    for (marker, python) in cases {
        let files = [("api/pyproject.toml", ""), ("api/test_a.py", PYTEST_FILE), (marker, "")];
        assert_eq!(
            detect_commands(&files, &["api/a.py"]),
            [format!("cd api && {python} {PYTEST}")]
        );
    }
}

#[test]
fn package_script_runs_with_the_package_manager_of_the_project() {
    let cases = [
        ("package-lock.json", "npm test"),
        ("pnpm-lock.yaml", "pnpm --config.verify-deps-before-run=false test"),
        ("yarn.lock", "yarn test"),
        ("bun.lock", "bun run test"),
    ];
    for (lockfile, expected) in cases {
        assert_eq!(
            detect_commands(&[("package.json", JEST_PACKAGE), (lockfile, "")], &[]),
            [expected]
        );
    }
    let declared = r#"{"packageManager": "yarn@4.0.0", "scripts": {"test": "jest"}}"#;
    assert_eq!(detect_commands(&[("package.json", declared)], &[]), ["yarn test"]);
    assert_eq!(
        detect_commands(&[("a.test.js", "require('node:test')")], &["a.js"]),
        ["node --test"]
    );
}

#[test]
fn package_script_runs_every_test_once() {
    let cases = [
        (r#""test": "echo \"Error: no test specified\" && exit 1""#, None),
        (r#""test": "echo none""#, None),
        (r#""test": "node --test --watch""#, None),
        (r#""test": "npm run dev", "dev": "nodemon a.js""#, None),
        (r#""test": "node --test --watch", "test:ci": "node --test""#, Some("npm run test:ci")),
        (
            r#""test": "tsc && jest --watchAll --bail""#,
            Some("npm test -- --watch=false --watchAll=false --bail=0"),
        ),
        (r#""test": "react-scripts test""#, Some("npm test -- --watch=false --watchAll=false")),
        (r#""test": "mocha -w -b""#, Some("npm test -- --no-watch --no-bail")),
        (r#""test": "vitest watch""#, Some("npm test -- --run")),
        (r#""test": "vitest""#, Some("npm test")),
        (r#""test": "ng test --watch=false""#, Some("npm test")),
    ];
    for (scripts, expected) in cases {
        let manifest = format!(r#"{{"scripts": {{{scripts}}}}}"#);
        assert_eq!(
            detect_commands(&[("package.json", &manifest)], &["a.js"]),
            Vec::from_iter(expected),
            "{scripts}"
        );
    }
}

#[test]
fn javascript_member_is_tested_with_its_dependents() {
    let mut files = vec![
        ("package.json", r#"{"workspaces": ["packages/**"]}"#),
        ("packages/a/package.json", r#"{"name": "a"}"#),
        (
            "packages/b/package.json",
            r#"{"name": "b", "dependencies": {"a": "*"}, "scripts": {"test": "jest"}}"#,
        ),
        ("packages/x/c/package.json", JEST_PACKAGE),
    ];
    let [in_b, in_c] = ["cd packages/b && npm test", "cd packages/x/c && npm test"];
    assert_eq!(detect_commands(&files, &["packages/a/a.js"]), [in_b]);
    assert_eq!(detect_commands(&files, &["tsconfig.json"]), [in_b, in_c]);

    files[0].1 = r#"{"workspaces": {"packages": ["packages/**"]}, "scripts": {"test": "vitest"}}"#;
    assert_eq!(detect_commands(&files, &["packages/a/a.js"]), [in_b, "npm test"]);
    assert_eq!(detect_commands(&files, &["packages/x/c/c.js"]), [in_c]);

    files[0] = ("pnpm-workspace.yaml", "packages:\n  - 'packages/*'\n");
    assert!(detect_commands(&files, &["packages/a/a.js"])[0].starts_with("cd packages/b && pnpm"));
}

#[test]
fn jvm_module_is_tested_from_the_root_of_its_build() {
    let maven = [
        ("pom.xml", "<module>a</module>"),
        ("mvnw", ""),
        ("a/pom.xml", ""),
        ("b/pom.xml", ""),
        ("c/pom.xml", ""),
        ("b/src/test/A.java", ""),
    ];
    let arguments = "test --batch-mode --offline --fail-at-end";
    assert_eq!(detect_commands(&maven, &["a/src/A.java"]), [format!("./mvnw {arguments}")]);
    assert_eq!(detect_commands(&maven, &["b/src/A.java"]), [format!("cd b && mvn {arguments}")]);
    assert_eq!(detect_commands(&maven, &["c/src/A.java"]), NO_COMMANDS);

    let gradle =
        [("settings.gradle.kts", "include(\"a\")"), ("gradlew", ""), ("a/build.gradle.kts", "")];
    assert_eq!(
        detect_commands(&gradle, &["a/A.kt"]),
        ["./gradlew test --offline --continue --no-daemon --console=plain"]
    );
}

#[test]
fn dotnet_skips_the_restore_only_if_it_was_done() {
    let mut files = vec![
        ("Shop/Shop.csproj", ""),
        ("Shop.Specs/Shop.Specs.csproj", "<PackageReference Include=\"xunit\"/>"),
    ];
    assert_eq!(detect_commands(&files[..1], &["Shop/A.cs"]), NO_COMMANDS);
    assert_eq!(detect_commands(&files, &["Shop/A.cs"]), ["cd Shop.Specs && dotnet test"]);

    files.push(("Shop.sln", r#"Project("{1}") = "Specs", "Shop.Specs\Shop.Specs.csproj""#));
    assert_eq!(detect_commands(&files, &["Shop/A.cs"]), ["dotnet test"]);

    files.extend([("Shop.Specs/obj/project.assets.json", ""), ("Tool.csproj", "")]);
    assert_eq!(detect_commands(&files, &["Shop/A.cs"]), ["dotnet test Shop.sln --no-restore"]);
}

#[test]
fn make_tests_what_has_no_other_command() {
    let files =
        [("Makefile", "all check: a\n"), ("rust/Cargo.toml", ""), ("lib/Makefile", "latest:\n")];
    assert_eq!(detect_commands(&files, &[]), ["make -k check"]);
    assert_eq!(detect_commands(&files, &["lib/a.c", "b.py"]), ["make -k check"]);
    assert_eq!(detect_commands(&files, &["rust/a.rs"]), [format!("cd rust && {CARGO}")]);
}

/// A tree in which every directory has the subdirectories `src` and `tests`.
#[derive(Default)]
struct InfiniteTree {
    listing_count: Cell<usize>,
}

impl ProjectFiles for InfiniteTree {
    fn read_file(&self, _path: &RelPath) -> Option<Vec<u8>> {
        None
    }

    fn exists(&self, _path: &RelPath) -> bool {
        false
    }

    fn list_directory(&self, _path: &RelPath) -> Vec<String> {
        self.listing_count.update(|count| count + 1);
        vec!["src".to_owned(), "tests".to_owned()]
    }
}

#[test]
fn root_detection_lists_few_directories() {
    let tree = InfiniteTree::default();
    assert_eq!(detect_checks(&tree, &[]), NO_COMMANDS);
    assert!(tree.listing_count.get() < 30, "{}", tree.listing_count.get());
}

#[test]
fn syntax_check_is_listed_for_source_that_has_a_parser() {
    let paths =
        parse_paths(&["a.py", "-a.js", "a.tsx", "a.md", "data/a.rb", "tests/fixtures/broken.py"]);
    let checks = list_syntax_checks(&paths);
    assert_eq!(
        Vec::from_iter(checks.iter().map(|check| check.path.as_str())),
        ["a.py", "-a.js", "data/a.rb"]
    );
    assert_eq!(checks[1].command, "node --check ./-a.js");
}

#[test]
fn syntax_check_parses_without_executing() {
    let cases = [
        ("-it's $(a).sh", "touch executed\n", "if true\n"),
        ("a b.rs", "mod absent;\nasync fn a() {}", "fn a() { let b = ; }"),
    ];
    for (name, valid_text, invalid_text) in cases {
        let directory = tempfile::tempdir().unwrap();
        let command = &list_syntax_checks(&parse_paths(&[name]))[0].command;
        let run_check = |text| {
            std::fs::write(directory.path().join(name), text).unwrap();
            let mut shell = Command::new("bash");
            shell.args(["-c", command]).current_dir(&directory).stderr(Stdio::null());
            shell.status().unwrap().code().unwrap()
        };
        assert_eq!(run_check(valid_text), 0, "{command}");
        assert!(matches!(run_check(invalid_text), 1 | 2), "{command}");
        assert_eq!(directory.path().read_dir().unwrap().count(), 1);
    }
}
