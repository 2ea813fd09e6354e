//! Decides whether the approval of one command also covers another spelling of it.

use std::path::Path;

use super::NormalizedCommand;
use super::normalized_command::get_option_name;
use super::syntax::{SimpleCommand, parse_simple_commands};

/// The test runners whose operands only select tests. An operand of `make` or `mvn` is a target.
const SELECTING_RUNNERS: &[&[&str]] = &[
    &["pytest"],
    &["unittest"],
    &["manage.py", "test"],
    &["cargo", "test"],
    &["go", "test"],
    &["node", "--test"],
    &["bun", "test"],
    &["npm", "test"],
    &["pnpm", "test"],
    &["yarn", "test"],
];

/// The ways to start a Python runner that are as trusted as the approved one.
const PYTHON_LAUNCHERS: &[&[&str]] = &[&[], &["python", "-m"], &["python3", "-m"]];

/// The options of those runners that select tests or show their output.
const SELECTING_OPTIONS: &[&str] = &[
    "--",
    "-k",
    "-p",
    "-s",
    "-t",
    "-count",
    "-run",
    "--doc",
    "--exact",
    "--lib",
    "--no-capture",
    "--nocapture",
    "--test",
    "--test-name-pattern",
    "--workspace",
];

pub(crate) struct ApprovedCommand<'a> {
    pub command: &'a str,
    /// Whether it is a check, or reported test results. Elsewhere `-x` or `-v` may mean anything.
    pub is_test_command: bool,
}

impl ApprovedCommand<'_> {
    /// Whether `candidate` does no more than this command: it differs in output filters or, for a
    /// test command, in reporting options and in the tests that it selects.
    pub(crate) fn covers_command(&self, candidate: &str, root: &Path) -> bool {
        if candidate.trim() == self.command.trim() {
            return true;
        }
        let commands = [self.command, candidate];
        let [Some(approved), Some(candidate)] = commands.map(|text| parse_unfiltered(text, root))
        else {
            return false;
        };
        approved == candidate
            || (self.is_test_command
                && approved.has_same_directory(&candidate)
                && is_test_selection(
                    &approved.list_selecting_words(),
                    &candidate.list_selecting_words(),
                ))
    }
}

/// Normalizes `command` without its read-only filters. Returns `None` if it has any other filter,
/// such as `tee`, or a glob, which could expand to an option.
fn parse_unfiltered(command: &str, root: &Path) -> Option<NormalizedCommand> {
    let commands = parse_simple_commands(command)?;
    let is_plain = |simple: &SimpleCommand| {
        !simple.has_expansion && (!simple.is_piped || simple.is_read_only())
    };
    if !commands.iter().all(is_plain) {
        return None;
    }
    let programs = commands.into_iter().filter(|simple| !simple.is_piped).collect();
    NormalizedCommand::from_simple_commands(programs, root)
}

fn is_test_selection(approved: &[&str], candidate: &[&str]) -> bool {
    let is_selection_with = |runner: &&[&str]| {
        let (approved_launcher, approved_arguments) = split_at_runner(approved, runner)?;
        let (launcher, arguments) = split_at_runner(candidate, runner)?;
        let is_python = matches!(runner, ["pytest" | "unittest"]);
        let is_selecting = |word: &&str| {
            approved_arguments.contains(word)
                || SELECTING_OPTIONS.contains(&get_option_name(word))
                // pytest reads options from `@file` and from the value of `-o name=value`.
                || !(word.starts_with(['-', '@']) || word.contains('='))
        };
        let is_trusted =
            launcher == approved_launcher || (is_python && PYTHON_LAUNCHERS.contains(&launcher));
        Some(is_trusted && arguments.iter().all(is_selecting))
    };
    approved == candidate || SELECTING_RUNNERS.iter().find_map(is_selection_with) == Some(true)
}

/// Returns the words before and after the first occurrence of `runner`.
fn split_at_runner<'a>(
    words: &'a [&'a str],
    runner: &[&str],
) -> Option<(&'a [&'a str], &'a [&'a str])> {
    let index = words.windows(runner.len()).position(|window| window == runner)?;
    Some((&words[..index], &words[index + runner.len()..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    const PYTEST_CHECK: &str = ".venv/bin/python -m pytest --maxfail=0 -o pythonpath=src";

    #[test]
    fn approval_covers_only_other_spellings_and_test_selections() {
        for (command, is_test_command, candidate, expected) in [
            (PYTEST_CHECK, true, "cd /shop && pytest -q 2>&1 | tail -20", true),
            (
                PYTEST_CHECK,
                true,
                "python3 -m pytest tests/a.py::test_b -k 'c or d' | grep ok",
                true,
            ),
            (PYTEST_CHECK, true, "pytest --basetemp=src", false),
            (PYTEST_CHECK, true, "pytest -o addopts=--basetemp=src", false),
            (PYTEST_CHECK, true, "pytest | tee src/a.py", false),
            (PYTEST_CHECK, true, "pytest > src/a.py", false),
            (PYTEST_CHECK, true, "pytest && rm a", false),
            (PYTEST_CHECK, true, "pytest *", false),
            (PYTEST_CHECK, true, "cd web && pytest", false),
            (PYTEST_CHECK, true, "rm -r pytest src", false),
            ("python3 -m unittest discover -v", true, "python -m unittest test_a.Total", true),
            ("cargo test --offline -p shop", true, "cargo test cart -- --nocapture", true),
            ("cargo test", true, "cargo test --config target.x.runner='sh'", false),
            ("cargo test", true, "RUSTC=./x cargo test", false),
            ("npm test", true, "npm run test", true),
            ("make test", true, "make test deploy", false),
            ("python3 repro.py | head", false, "cd . && python3 'repro.py' 2>&1", true),
            ("git clean -n", false, "git clean -n -x", false),
            ("make > log", false, "make > log", true),
        ] {
            let approved = ApprovedCommand { command, is_test_command };
            let is_covered = approved.covers_command(candidate, Path::new("/shop"));
            assert_eq!(is_covered, expected, "{candidate}");
        }
    }
}
