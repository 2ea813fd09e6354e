//! Builds a command that runs only some of another command's tests.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::cargo_targets::{TargetKind, TargetQuery};
use super::invocation::{CommandLine, Invocation};
use super::run::Runner;
use super::{TestCase, TestStatus};
use crate::shell::syntax::{Edit, replace_spans};
use crate::shell::{CommandRequest, TestReport};
use crate::workspace::RelPath;

/// The environment variable from which the hooks read the tests to run.
pub(crate) const SELECTION_VARIABLE: &str = "SURETY_TEST_SELECTION";

const CARGO_TARGET_OPTIONS: &[&str] = &[
    "--lib",
    "--bin",
    "--bins",
    "--test",
    "--tests",
    "--bench",
    "--benches",
    "--example",
    "--examples",
    "--all-targets",
    "--doc",
];

#[derive(Debug, Clone, Copy)]
pub enum TestSelection<'a> {
    Cases(&'a [&'a TestCase]),
    /// The tests in these files that the command would run. A file may be absent from the report.
    Files(&'a [RelPath]),
}

/// Returns a command that runs the tests of `command` that are in `selection`, and possibly more,
/// with the same IDs. `report` is from an earlier run of `command`.
///
/// The options are kept, except that the runner does not stop at a failure and names the tests
/// that pass. Returns `None` if the tests cannot be selected safely, or if `selection` is empty.
pub fn select_tests(
    command: &str,
    report: &TestReport,
    selection: TestSelection,
) -> Option<String> {
    if matches!(selection, TestSelection::Cases([]) | TestSelection::Files([])) {
        return None;
    }
    let runners: Vec<Runner> =
        report.runner.split(" and ").map(str::parse).collect::<Result<_, _>>().ok()?;
    let selected_command = if runners.iter().all(|runner| runner.has_hook()) {
        format!("export {SELECTION_VARIABLE}={}; {command}", encode_selection(report, selection)?)
    } else {
        let line = CommandLine::parse(command, &RelPath::default());
        let (invocation, runner, name_index) = find_only_runner(command, &line)?;
        let edits = match runner {
            _ if runners != [runner] => None,
            Runner::Go => select_go_tests(invocation, selection),
            _ => select_cargo_tests(invocation, name_index, report, selection),
        };
        replace_spans(command, edits?)
    };
    CommandRequest::new(&selected_command).validate().ok()?;
    Some(selected_command)
}

/// Replaces the list of tests that [`select_tests`] puts before `command` with a short note.
pub(crate) fn abbreviate_selection(command: &str) -> String {
    let assignment =
        command.strip_prefix("export ").filter(|rest| rest.starts_with(SELECTION_VARIABLE));
    match assignment.and_then(|text| text.split_once("}'; ")) {
        Some((_, original)) => format!("{original}  # selected tests"),
        None => command.to_owned(),
    }
}

fn quote_word(word: &str) -> Option<String> {
    Some(shlex::try_quote(word).ok()?.into_owned())
}

/// Returns a JSON object as a shell word. It maps each file to test names, or to null for all.
fn encode_selection(report: &TestReport, selection: TestSelection) -> Option<String> {
    let mut names_by_file = BTreeMap::<&RelPath, Option<BTreeSet<&str>>>::new();
    match selection {
        TestSelection::Files(files) => names_by_file.extend(files.iter().map(|file| (file, None))),
        TestSelection::Cases(cases) => {
            // In Node.js a subtest runs only if its parent does.
            let parent_ids: BTreeSet<&str> = (cases.iter())
                .flat_map(|case| case.id.match_indices(" > ").map(|(end, _)| &case.id[..end]))
                .collect();
            let is_parent =
                |case: &&TestCase| case.name != case.id && parent_ids.contains(&*case.id);
            for case in cases.iter().copied().chain(report.cases.iter().filter(is_parent)) {
                let names =
                    names_by_file.entry(case.file.as_ref()?).or_insert(Some(BTreeSet::new()));
                match names {
                    Some(names) if has_verbatim_name(case) => drop(names.insert(&case.name)),
                    _ => *names = None,
                }
            }
        }
    }
    quote_word(&serde_json::to_string(&names_by_file).ok()?)
}

/// Whether the name of `case` is certainly the runner's, and not changed by normalization.
fn has_verbatim_name(case: &TestCase) -> bool {
    let is_plain = |c: char| (c.is_ascii() || c.is_alphabetic()) && !"\\/<>[".contains(c);
    case.name != case.id && case.name.chars().all(is_plain)
}

/// Returns the only runner in `line` and the index of its name, if its arguments are all literal.
fn find_only_runner<'a>(
    command: &str,
    line: &'a CommandLine,
) -> Option<(&'a Invocation, Runner, usize)> {
    let mut runners = (line.invocations.iter())
        .filter_map(|invocation| Some((invocation, invocation.find_runner()?)));
    let (invocation, (runner, name_index)) = runners.next()?;
    let is_literal = |span: &Range<usize>| {
        let word = &command[span.clone()];
        !word.contains(['$', '`']) || word.starts_with('\'') && word.matches('\'').count() == 2
    };
    let is_editable = line.is_editable && invocation.spans.iter().all(is_literal);
    (is_editable && runners.next().is_none()).then_some((invocation, runner, name_index))
}

/// Returns the edit that inserts `words` after the word at `index`.
fn insert_words(invocation: &Invocation, index: usize, words: &[String]) -> Option<Edit> {
    let offset = invocation.spans.get(index)?.end;
    let quoted_words = words.iter().map(|word| Some(format!(" {}", quote_word(word)?)));
    Some((offset..offset, quoted_words.collect::<Option<_>>()?))
}

fn select_go_tests(invocation: &Invocation, selection: TestSelection) -> Option<Vec<Edit>> {
    if ["-args", "--args", "-C", "--"].iter().any(|option| invocation.has_word(option)) {
        return None;
    }
    let pattern_index = invocation.words.iter().position(|word| word == "./...");
    let mut packages = BTreeSet::new();
    let mut options = vec!["-v".to_owned()];
    match selection {
        TestSelection::Cases(cases) => {
            let mut functions = Some(BTreeSet::new());
            for case in cases {
                let (package, test) = case.id.split_once(' ').unwrap_or((&case.id, ""));
                packages.insert(package.to_owned());
                match (&mut functions, test.split('/').next()) {
                    (Some(functions), Some(name)) if !name.is_empty() => {
                        functions.insert(regex::escape(name));
                    }
                    _ => functions = None,
                }
            }
            options.extend(
                functions.map(|names| format!("-run=^({})$", Vec::from_iter(names).join("|"))),
            );
        }
        TestSelection::Files(files) => {
            for file in files {
                let is_test_file = file.as_str().ends_with("_test.go") && pattern_index.is_some();
                // Unlike a directory, a pattern may match no package.
                packages.insert(match file.parent().strip_prefix(&invocation.directory)? {
                    _ if !is_test_file => return None,
                    "" => ".".to_owned(),
                    directory => format!("./{directory}/..."),
                });
            }
        }
    }
    if invocation.words.iter().any(|word| word.contains("-failfast")) {
        options.push("-failfast=false".to_owned());
    }
    let mut edits = vec![insert_words(invocation, invocation.words.len() - 1, &options)?];
    if let Some(index) = pattern_index {
        let packages = shlex::try_join(packages.iter().map(String::as_str)).ok()?;
        edits.push((invocation.spans[index].clone(), packages));
    }
    Some(edits)
}

/// Options and libtest filters for a set of Rust tests. `None` selects everything.
struct CargoSelection {
    target_options: Option<BTreeSet<String>>,
    filters: Option<BTreeSet<String>>,
}

impl CargoSelection {
    /// Adds `case`, or with `is_whole_file` all tests in its file.
    fn add_case(&mut self, case: &TestCase, is_whole_file: bool) {
        let (binary_id, title) = case.id.split_once(' ').unwrap_or((&case.id, ""));
        let target = TargetQuery::parse_binary_id(binary_id);
        let doc_test_file = title.split(" - ").next().filter(|file| file.ends_with(".rs"));
        let target_option = match (target.kind, target.name) {
            // `--doc` excludes other targets, and a library that fails to build may be a dependency.
            _ if doc_test_file.is_some() || case.file.is_none() => None,
            (Some(TargetKind::Lib), _) if case.status == TestStatus::LoadError => None,
            (Some(kind), Some(name)) => Some(format!("--{}={name}", kind.as_ref())),
            _ => Some("--lib".to_owned()),
        };
        let filter = match &case.file {
            _ if doc_test_file.is_some() => doc_test_file,
            Some(file) if is_whole_file => find_module_prefix(title, file),
            _ => Some(title),
        };
        let is_usable =
            |filter: &&str| filter.starts_with(|c: char| c.is_alphanumeric() || c == '_');
        insert_or_clear(&mut self.target_options, target_option);
        insert_or_clear(&mut self.filters, filter.filter(is_usable).map(str::to_owned));
    }
}

fn insert_or_clear(set: &mut Option<BTreeSet<String>>, item: Option<String>) {
    match (set.as_mut(), item) {
        (Some(items), Some(item)) => drop(items.insert(item)),
        _ => *set = None,
    }
}

/// Returns the start of `test_path` that is the module in `file`, or `None` for a crate root.
fn find_module_prefix<'a>(test_path: &'a str, file: &RelPath) -> Option<&'a str> {
    let mut names = file.as_str().strip_suffix(".rs")?.rsplit('/');
    let module = names.find(|name| *name != "mod")?;
    let is_possible_root = matches!(names.next(), Some("tests" | "bin" | "benches" | "examples"));
    let mut prefixes = test_path.match_indices("::").map(|(end, _)| &test_path[..end]);
    if is_possible_root {
        None
    } else {
        prefixes.find(|prefix| prefix.rsplit("::").next() == Some(module))
    }
}

fn select_cargo_tests(
    invocation: &Invocation,
    subcommand_index: usize,
    report: &TestReport,
    selection: TestSelection,
) -> Option<Vec<Edit>> {
    let mut selected =
        CargoSelection { target_options: Some(BTreeSet::new()), filters: Some(BTreeSet::new()) };
    match selection {
        TestSelection::Cases(cases) => cases.iter().for_each(|case| selected.add_case(case, false)),
        TestSelection::Files(files) => {
            for file in files {
                let mut cases = report.cases.iter().filter(|case| case.file.as_ref() == Some(file));
                // Only a case shows which target a file belongs to.
                selected.add_case(cases.next()?, true);
                cases.for_each(|case| selected.add_case(case, true));
            }
        }
    }
    let arguments = &invocation.words[subcommand_index + 1..];
    let separator_offset = arguments.iter().position(|word| word == "--");
    let cargo_arguments = &arguments[..separator_offset.unwrap_or(arguments.len())];
    let has_option = |names: &[&str]| {
        cargo_arguments.iter().any(|word| names.contains(&word.split('=').next().unwrap_or(word)))
    };
    let mut options = Vec::new();
    if !has_option(&["--no-fail-fast", "--fail-fast", "--max-fail", "--nff", "--ff"]) {
        options.push("--no-fail-fast".to_owned());
    }
    if !has_option(CARGO_TARGET_OPTIONS) {
        options.extend(selected.target_options.into_iter().flatten());
    }
    let mut edits = vec![insert_words(invocation, subcommand_index, &options)?];
    // With `--exact`, a filter that is only a prefix would match nothing.
    if let Some(filters) = selected.filters
        && !invocation.has_word("--exact")
    {
        let separator = separator_offset.is_none().then(|| "--".to_owned());
        let words: Vec<_> = separator.into_iter().chain(filters).collect();
        edits.push(insert_words(invocation, invocation.words.len() - 1, &words)?);
    }
    let cargo_index = invocation.words.iter().position(|word| word.ends_with("cargo"));
    for index in cargo_index.unwrap_or(subcommand_index).max(1)..invocation.words.len() {
        if matches!(&*invocation.words[index], "-q" | "--quiet") {
            edits.push((invocation.spans[index].clone(), String::new()));
        }
    }
    Some(edits)
}
