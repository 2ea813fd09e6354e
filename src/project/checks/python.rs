//! The test commands of a Python package.

use std::collections::BTreeSet;

use super::command_line::{format_command, quote_path};
use super::test_files::{TestFile, find_test_files};
use crate::project::files::Directory;
use crate::workspace::RelPath;

const PYTEST_FILES: &[&str] = &["pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"];
/// The files that configure pytest in a section, or name it as a dependency.
const SHARED_FILES: &[&str] = &["pyproject.toml", "setup.cfg", "tox.ini", "setup.py"];
const REQUIREMENT_FILES: &[&str] = &[
    "requirements.txt",
    "requirements-dev.txt",
    "requirements_dev.txt",
    "requirements-test.txt",
    "dev-requirements.txt",
    "test-requirements.txt",
];
/// The settings that pytest rejects without its cache plugin.
const CACHE_SETTINGS: &[&str] = &[
    "cache_dir",
    "--cache",
    "--lf",
    "--ff",
    "--nf",
    "--sw",
    "--last-failed",
    "--failed-first",
    "--new-first",
];

pub(super) fn has_manifest(directory: &Directory) -> bool {
    directory.contains_any(SHARED_FILES)
        || directory.contains_any(PYTEST_FILES)
        || directory.contains("manage.py")
}

pub(super) fn list_commands(root: &Directory, paths: &[&RelPath]) -> Vec<String> {
    let commands = list_package_commands(root, paths);
    // The tests of a monorepo's member may be at its root.
    match root.walk_up().skip(1).find(has_manifest) {
        Some(parent) if commands.is_empty() => list_commands(&parent, paths),
        _ => commands,
    }
}

fn list_package_commands(root: &Directory, paths: &[&RelPath]) -> Vec<String> {
    let is_test_file = |_: &Directory, name: &str| {
        let stem = name.strip_suffix(".py").unwrap_or_default();
        stem.starts_with("test") || stem.ends_with("_test")
    };
    // A virtual environment holds the tests of other projects.
    let is_package =
        |directory: &Directory| has_manifest(directory) || directory.contains("pyvenv.cfg");
    let files = find_test_files(root, paths, is_test_file, is_package);
    let styles = Vec::from_iter(files.iter().map(|file| (file, detect_style(&file.read_text()))));
    let read_all =
        |names: &[&str]| String::from_iter(names.iter().filter_map(|name| root.read_text(name)));
    let configuration = read_all(PYTEST_FILES) + &read_all(SHARED_FILES);
    let is_pytest_configured = root.contains_any(PYTEST_FILES)
        || root.contains_any(&["conftest.py", "tests/conftest.py", "test/conftest.py"])
        || (configuration.clone() + &read_all(REQUIREMENT_FILES)).contains("pytest");
    let test_files =
        Vec::from_iter(styles.iter().filter(|(_, style)| style.is_some()).map(|(file, _)| *file));
    // The configuration may select tests that have other names, or doctests.
    let has_custom_collection =
        ["testpaths", "python_files", "--doctest"].iter().any(|key| configuration.contains(key));
    if test_files.is_empty() && !has_custom_collection {
        return Vec::new();
    }
    let python = find_interpreter(root);
    let has_source_layout =
        root.contains("src") && !root.contains("src/__init__.py") && has_manifest(root);
    let commands = if is_pytest_configured
        || styles.iter().any(|(_, style)| *style == Some(Style::Pytest))
    {
        let mut command = format!("{python} -m pytest --continue-on-collection-errors --maxfail=0");
        if !CACHE_SETTINGS.iter().any(|setting| configuration.contains(setting)) {
            command.push_str(" -p no:cacheprovider");
        }
        // Otherwise the tests would import an installed copy of the package, or nothing.
        if has_source_layout && !configuration.contains("pythonpath") {
            command.push_str(" -o pythonpath=src");
        }
        // By default, pytest does not collect a file such as `tests.py`.
        let is_collected =
            |file: &&TestFile| file.name.starts_with("test_") || file.name.ends_with("_test.py");
        if !has_custom_collection && !test_files.iter().any(is_collected) {
            command.push_str(" -o 'python_files=test*.py'");
        }
        vec![command]
    } else if root.contains("manage.py") {
        vec![format!("{python} manage.py test --noinput -v 2")]
    } else {
        let prefix = if has_source_layout { "PYTHONPATH=src " } else { "" };
        let options =
            BTreeSet::from_iter(test_files.iter().map(|file| format_discovery_options(root, file)));
        options
            .iter()
            .map(|options| format!("{prefix}{python} -m unittest discover -v{options}"))
            .collect()
    };
    commands.iter().map(|command| format_command(root, command)).collect()
}

#[derive(PartialEq, Eq)]
enum Style {
    Pytest,
    Unittest,
}

/// Returns which runner the Python module `text` needs, or `None` if it has no tests.
fn detect_style(text: &str) -> Option<Style> {
    let needs_pytest = |line: &str| {
        let is_plain_class =
            line.starts_with("class Test") && (!line.contains('(') || line.contains("(object)"));
        is_plain_class
            || ["def test", "async def test", "import pytest", "from pytest"]
                .iter()
                .any(|start| line.starts_with(start))
    };
    if text.lines().any(needs_pytest) {
        Some(Style::Pytest)
    } else {
        (text.contains("def test") || text.contains("TestCase):")).then_some(Style::Unittest)
    }
}

/// Returns the options with which `unittest discover` finds `file`. It enters only packages.
fn format_discovery_options(root: &Directory, file: &TestFile) -> String {
    let is_start =
        |directory: &Directory| directory.path == root.path || !directory.contains("__init__.py");
    let start = file.directory.walk_up().find(is_start).unwrap_or_else(|| root.clone());
    let pattern = if file.name.starts_with("test") { "" } else { " -p '*_test.py'" };
    match start.path.strip_prefix(&root.path).unwrap_or_default() {
        "" => pattern.to_owned(),
        start => format!(" -s {}{pattern}", quote_path(start)),
    }
}

/// Returns the path, relative to `root`, of the script `name` in the nearest virtual environment.
pub(super) fn find_environment_script(root: &Directory, name: &str) -> Option<String> {
    let script = format!("{}/{name}", find_interpreter(root).strip_suffix("/python")?);
    root.contains(&script).then_some(script)
}

/// Returns the words that start Python in the environment of the package at `root`.
fn find_interpreter(root: &Directory) -> String {
    let find_environment = |(depth, directory): (usize, Directory)| {
        let is_environment = |name: &&str| directory.contains(&format!("{name}/pyvenv.cfg"));
        if let Some(name) = [".venv", "venv", "env"].into_iter().find(is_environment) {
            Some(format!("{}{name}/bin/python", "../".repeat(depth)))
        } else if directory.contains("uv.lock") {
            Some("uv run --no-sync --offline python".to_owned())
        } else {
            directory.contains("poetry.lock").then(|| "poetry run python".to_owned())
        }
    };
    root.walk_up().enumerate().find_map(find_environment).unwrap_or_else(|| "python3".to_owned())
}
