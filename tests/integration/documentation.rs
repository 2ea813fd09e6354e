//! Consistency of the documentation with the program.

use std::path::Path;

use clap::{CommandFactory, Parser};
use surety::internals::cli::Cli;
use surety::internals::tools::list_task_tools;

use crate::harness::*;
use crate::rounds::fixture::{CUPS, SCRIPT_PATH, create_round_fixture, run_round};

const REPOSITORY_ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn read_page(name: &str) -> String {
    std::fs::read_to_string(Path::new(REPOSITORY_ROOT).join(name)).unwrap()
}

fn read_all_pages() -> String {
    let entries = std::fs::read_dir(Path::new(REPOSITORY_ROOT).join("docs")).unwrap();
    let names = entries.map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    names.chain(["README.md".into()]).map(|name| read_page(&name)).collect()
}

/// Returns the lines of the `sh` code blocks in `text`.
fn extract_shell_lines(text: &str) -> Vec<&str> {
    let blocks = text.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    blocks.flat_map(str::lines).collect()
}

/// Runs the first command under `heading` in `docs/scripting.md`.
fn run_documented_command(harness: &TestHarness, heading: &str) -> ProcessOutput {
    let page = read_page("docs/scripting.md");
    let line = extract_shell_lines(page.split_once(&format!("## {heading}\n")).unwrap().1)[0];
    let words = shlex::split(line).unwrap();
    harness.run_surety(&words[1..].iter().map(String::as_str).collect::<Vec<_>>())
}

#[test]
fn every_example_is_a_valid_command_line() {
    let pages = read_all_pages();
    let mut example_count = 0;
    for line in extract_shell_lines(&pages) {
        let words = shlex::split(line).unwrap_or_default();
        let arguments = words.iter().skip_while(|word| *word != "surety");
        let arguments: Vec<_> =
            arguments.take_while(|word| !["|", ">", "&&"].contains(&word.as_str())).collect();
        if !arguments.is_empty() {
            example_count += 1;
            Cli::try_parse_from(arguments).unwrap_or_else(|error| panic!("{line}\n{error}"));
        }
    }
    assert!(example_count > 10);
}

#[test]
fn every_command_flag_and_tool_is_documented() {
    let cli = Cli::command();
    let pages = read_all_pages();
    let scripting_page = read_page("docs/scripting.md");
    for command in cli.get_subcommands() {
        assert!(
            scripting_page.contains(&format!("`surety {}`", command.get_name())),
            "{}",
            command.get_name()
        );
    }
    let arguments = cli.get_subcommands().chain([&cli]).flat_map(clap::Command::get_arguments);
    for flag in arguments.filter_map(clap::Arg::get_long) {
        assert!(pages.contains(&format!("--{flag}")), "--{flag}");
    }
    for tool in list_task_tools().specs() {
        assert!(read_page("docs/tasks.md").contains(&format!("`{}`", tool.name)), "{}", tool.name);
    }
}

#[test]
fn documentation_passes_surety_check() {
    let harness = TestHarness::new(&[]);
    ProcessOutput::from_command(
        harness
            .build_command(&["check", "docs", "README.md", "CONTRIBUTING.md"])
            .current_dir(REPOSITORY_ROOT),
    )
    .assert_exit_code(0);
}

#[test]
fn pre_commit_hook_fails_only_for_new_diagnostics() {
    assert!(read_page(".pre-commit-hooks.yaml").contains("entry: surety check --since HEAD\n"));
    let harness =
        TestHarness::new(&[("a.md", "[b](b.md) and [old](lost.md)\n"), ("b.md", "# B\n")]);
    harness.commit_all();
    run_documented_command(&harness, "A hook").assert_exit_code(0);
    harness.run_shell("git rm -q b.md");
    run_documented_command(&harness, "A hook").assert_exit_code(1).assert_output_contains("a.md:1");
}

#[test]
fn documented_ci_command_works_in_fresh_clone() {
    let mut harness = create_round_fixture();
    run_round(&harness, CUPS.build_round_responses()).assert_status("verified");
    harness.commit_all();
    harness.run_shell("git clone -q . ../clone && rm -r \"$HOME\" && mkdir \"$HOME\"");
    harness.workspace.set_file_name("clone");
    run_documented_command(&harness, "CI").assert_exit_code(0);
    harness.write_file(SCRIPT_PATH, "");
    run_documented_command(&harness, "CI").assert_exit_code(1);
    assert!(harness.read_file("surety.xml").contains("<failure"));
}
