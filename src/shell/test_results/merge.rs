//! Selects among the sources that reported the same tests, and determines whether all tests ran.

use super::invocation::Invocation;
use super::layout::ProjectLayout;
use super::report_directory::RecordedRuns;
use super::run::{Completion, Runner, TestRun};
use super::scripts::ExpandedCommand;

/// The options that end a run at a failure, for runners whose output does not show that.
const FAIL_FAST_OPTIONS: &[&str] = &[
    "-failfast",
    "-failfast=true",
    "--failfast",
    "--fail-fast",
    "--bail",
    "--stop-on-failure",
    "--stop-on-defect",
    "--max-failures",
];

/// Returns each run once: from its hook if it has one, or else from its output before any pipe,
/// or else from `console_runs`.
pub(crate) fn select_runs(
    recorded: RecordedRuns,
    console_runs: Vec<TestRun>,
    command: &ExpandedCommand,
) -> Vec<TestRun> {
    let RecordedRuns { mut hooked_runs, nested_runners, relayed_runs, has_lost_output } = recorded;
    let mut printed_runs = if relayed_runs.is_empty() { console_runs } else { relayed_runs };
    let is_invoked = |runner| list_runners(command).any(|invoked| invoked == runner);
    printed_runs.retain_mut(|run| {
        if run.is_build_only && is_invoked(Runner::Nextest) {
            run.runner = Runner::Nextest;
        }
        !run.is_build_only || is_invoked(run.runner)
    });
    let count_runs =
        |runs: &[TestRun], runner| runs.iter().filter(|run| run.runner == runner).count();

    // A Rust or Go test cannot mark the runs that it spawns as nested, but it captures their output.
    if printed_runs.iter().any(|run| run.runner.is_compiled()) {
        hooked_runs
            .retain(|run| is_invoked(run.runner) || count_runs(&printed_runs, run.runner) > 0);
    }
    let mut runners: Vec<Runner> = printed_runs.iter().map(|run| run.runner).collect();
    runners.sort_unstable();
    runners.dedup();
    for runner in runners {
        let nested_count = nested_runners.iter().filter(|nested| **nested == runner).count();
        // More runs in the output than in the logs means that a hook was not loaded.
        if count_runs(&printed_runs, runner) > count_runs(&hooked_runs, runner) + nested_count {
            hooked_runs.retain(|run| run.runner != runner);
        } else {
            printed_runs.retain(|run| run.runner != runner);
        }
    }
    mark_fail_fast_runs(&mut printed_runs, command);
    hooked_runs.append(&mut printed_runs);
    if has_lost_output {
        hooked_runs.iter_mut().for_each(|run| run.mark(Completion::Incomplete));
    }
    hooked_runs
}

/// Whether `runs` has the results of every command in `command` that may write a report file.
pub(crate) fn is_fully_reported(runs: &[TestRun], command: &ExpandedCommand) -> bool {
    let has_report_tool = command.invocations.iter().any(is_report_tool);
    !has_report_tool && runs.iter().any(|run| !run.runner.is_report_format())
}

/// Adds `file_runs` to `runs`. A report format may repeat the results of a runner, so it is used
/// only if it has something that the runners' results lack.
pub(crate) fn add_file_runs(
    runs: &mut Vec<TestRun>,
    mut file_runs: Vec<TestRun>,
    command: &ExpandedCommand,
) {
    mark_fail_fast_runs(&mut file_runs, command);
    let mut printed_runs: Vec<_> =
        runs.extract_if(.., |run| run.runner.is_report_format()).collect();
    let format_runs = if file_runs.is_empty() { &mut printed_runs } else { &mut file_runs };
    let has_other_failure =
        format_runs.iter().any(TestRun::has_failure) && !runs.iter().any(TestRun::has_failure);
    if !is_fully_reported(runs, command) || has_other_failure {
        runs.append(format_runs);
    }
}

/// Returns what the command's structure shows about `runs`, if the command exited with an error.
pub(crate) fn evaluate_failed_command(
    runs: &[TestRun],
    command: &ExpandedCommand,
    layout: &ProjectLayout,
) -> Completion {
    if !runs.iter().any(TestRun::has_failure) {
        // A report file does not show that another module failed to build.
        let has_report = runs.iter().any(|run| run.runner.is_report_format());
        return if has_report { Completion::Incomplete } else { Completion::Complete };
    }
    // In `a && b` or in a recipe, a failure in `a` keeps `b` from running.
    let has_skipped_runner = list_runners(command).count() > runs.len();
    let has_skipped_module =
        command.invocations.iter().any(|invocation| may_skip_modules(invocation, layout));
    if has_skipped_runner || has_skipped_module {
        Completion::Stopped
    } else {
        Completion::Complete
    }
}

/// Removes the `Stopped` mark of a `cargo test` that had no further target to run.
pub(crate) fn complete_single_target_runs(
    runs: &mut [TestRun],
    command: &ExpandedCommand,
    layout: &ProjectLayout,
) {
    let is_single_target = |invocation: &Invocation| {
        let options = || invocation.words.iter().take_while(|word| *word != "--");
        let count =
            |names: &[&str]| options().filter(|word| names.contains(&word.as_str())).count();
        count(&["--lib", "--test", "--bin"]) == 1
            && match count(&["-p", "--package"]) {
                0 => !has_file_with_text(invocation, "Cargo.toml", "members", layout),
                package_count => package_count == 1,
            }
            && count(&["--workspace", "--all", "--tests", "--bins", "--all-targets"]) == 0
    };
    let is_cargo =
        |invocation: &&Invocation| matches!(invocation.find_runner(), Some((Runner::Cargo, _)));
    let mut invocations = command.invocations.iter().filter(is_cargo);
    if let (Some(invocation), None) = (invocations.next(), invocations.next())
        && is_single_target(invocation)
    {
        for run in runs.iter_mut().filter(|run| run.runner == Runner::Cargo) {
            if run.completion == Completion::Stopped {
                run.completion = Completion::Complete;
            }
        }
    }
}

fn list_runners(command: &ExpandedCommand) -> impl Iterator<Item = Runner> {
    command.invocations.iter().filter_map(|invocation| Some(invocation.find_runner()?.0))
}

fn is_report_tool(invocation: &Invocation) -> bool {
    matches!(invocation.get_program(), "mvn" | "mvnw" | "gradle" | "gradlew" | "dotnet" | "ctest")
}

/// Whether `invocation` builds several modules, and skips the rest after a failure in one.
fn may_skip_modules(invocation: &Invocation, layout: &ProjectLayout) -> bool {
    let contains = |file_name, text| has_file_with_text(invocation, file_name, text, layout);
    match invocation.get_program() {
        "mvn" | "mvnw" => contains("pom.xml", "<module>"),
        "gradle" | "gradlew" if !invocation.has_word("--continue") => {
            contains("settings.gradle", "include") || contains("settings.gradle.kts", "include")
        }
        _ => false,
    }
}

/// Whether the file `file_name` in the directory of `invocation` contains `text`.
fn has_file_with_text(
    invocation: &Invocation,
    file_name: &str,
    text: &str,
    layout: &ProjectLayout,
) -> bool {
    let path = invocation.directory.join(file_name).ok();
    path.and_then(|path| layout.read_text(&path)).is_some_and(|content| content.contains(text))
}

fn mark_fail_fast_runs(runs: &mut [TestRun], command: &ExpandedCommand) {
    let is_fail_fast_option = |word: &str| {
        let name = word.trim_end_matches(|c: char| c.is_ascii_digit() || c == '=');
        FAIL_FAST_OPTIONS.contains(&name.trim_start_matches("GOFLAGS="))
    };
    let has_option = command.list_words().any(is_fail_fast_option);
    for run in runs.iter_mut().filter(|run| run.has_failure()) {
        let short_option = match run.runner {
            Runner::Unittest => "-f",
            Runner::Mocha => "-b",
            _ => "--fail-fast",
        };
        if has_option || command.list_words().any(|word| word == short_option) {
            run.mark(Completion::Stopped);
        }
    }
}
