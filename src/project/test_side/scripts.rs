//! Finds the scripts that the commands of a work run.

use std::collections::{HashSet, VecDeque};

use serde_json::Value;

use super::changes::RevisionFiles;
use crate::project::files::Directory;
use crate::project::makefile::{JUSTFILE_NAMES, MAKEFILE_NAMES, parse_makefile};
use crate::project::names::{has_check_word, has_test_word, split_extension};
use crate::project::shell_words::{Invocation, list_invocations, runs_tests};
use crate::workspace::RelPath;

const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "source"];
const INTERPRETERS: &[&str] = &[
    "python", "pypy", "node", "deno", "bun", "tsx", "ts-node", "ruby", "perl", "php", "lua",
    "java", "Rscript", "elixir",
];
const PACKAGE_MANAGERS: &[&str] = &["npm", "pnpm", "yarn", "bun"];
/// The maximum number of shell scripts, package scripts and recipes that are followed.
const MAX_FOLLOWED_SCRIPTS: usize = 256;

#[derive(Debug, Default)]
pub(super) struct ScriptUses {
    /// The files that a command runs itself, or through a package script or a recipe for checks.
    pub executed: HashSet<RelPath>,
    /// The files that a command runs, at any depth, in order to check other code.
    pub drivers: HashSet<RelPath>,
}

pub(super) fn find_scripts(commands: &[String], revisions: &[RevisionFiles; 2]) -> ScriptUses {
    let mut uses = ScriptUses::default();
    for files in revisions {
        let root = Directory::new(files, RelPath::default());
        let mut finder =
            ScriptFinder { root, uses: &mut uses, queue: VecDeque::new(), seen: HashSet::new() };
        for command in commands {
            finder.enqueue_script(command.clone(), &finder.root.clone(), true);
        }
        for _ in 0..commands.len() + MAX_FOLLOWED_SCRIPTS {
            let Some(script) = finder.queue.pop_front() else { break };
            finder.visit_script(script);
        }
    }
    uses
}

struct ShellScript<'a> {
    text: String,
    directory: Directory<'a>,
    /// Whether it is a command, or a package script or a recipe with a name such as `test`.
    is_command: bool,
}

struct ScriptFinder<'a> {
    root: Directory<'a>,
    uses: &'a mut ScriptUses,
    queue: VecDeque<ShellScript<'a>>,
    seen: HashSet<(String, RelPath)>,
}

impl<'a> ScriptFinder<'a> {
    fn enqueue_script(&mut self, text: String, directory: &Directory<'a>, is_command: bool) {
        if self.seen.insert((text.clone(), directory.path.clone())) {
            self.queue.push_back(ShellScript { text, directory: directory.clone(), is_command });
        }
    }

    fn visit_script(&mut self, script: ShellScript<'a>) {
        let mut directory = script.directory.clone();
        for invocation in list_invocations(&script.text) {
            let tool = invocation.get_tool_name();
            let first_operand = invocation.list_operands().next().unwrap_or_default();
            match tool {
                "cd" => {
                    directory = self.resolve_path(first_operand, &directory).unwrap_or(directory);
                }
                "make" | "just" => self.follow_recipes(&invocation, &directory),
                _ if SHELLS.contains(&tool) && invocation.has_argument(&["-c", "-ec", "-lc"]) => {
                    self.enqueue_script(first_operand.to_owned(), &directory, script.is_command);
                }
                _ if PACKAGE_MANAGERS.contains(&tool) => {
                    self.follow_package_scripts(&invocation, &directory);
                }
                _ => {}
            }
            // The `cd` may have been in a subshell.
            let resolve_file = |word: &str| {
                let mut directories = [&directory, &script.directory].into_iter();
                let path = directories.find_map(|base| self.resolve_path(word, base))?.path;
                Some((self.root.read_text(path.as_str())?, path))
            };
            let words = list_script_words(&invocation);
            let max_files = if invocation.is_test_runner() { words.len() } else { 1 };
            let files = words.iter().filter_map(|word| resolve_file(word)).take(max_files);
            for (text, path) in Vec::from_iter(files) {
                if is_test_driver(&path, &text, &invocation) {
                    self.uses.drivers.insert(path.clone());
                }
                if is_shell_script(&path, &text) {
                    self.enqueue_script(text, &directory, false);
                }
                if script.is_command {
                    self.uses.executed.insert(path);
                }
            }
        }
    }

    /// Resolves `word` to an existing path. The location of the workspace and the values of
    /// variables are unknown, so a path that starts with either resolves to its longest suffix that
    /// exists.
    fn resolve_path(&self, word: &str, directory: &Directory<'a>) -> Option<Directory<'a>> {
        if word.starts_with(['/', '$']) {
            let mut suffixes = word.match_indices('/').map(|(index, _)| &word[index + 1..]);
            self.root.join(suffixes.find(|suffix| self.root.contains(suffix))?)
        } else if directory.contains(word) {
            directory.join(word)
        } else {
            None
        }
    }

    fn follow_package_scripts(&mut self, invocation: &Invocation, directory: &Directory<'a>) {
        let manifest = directory.read_text("package.json").unwrap_or_default();
        let manifest: Value = serde_json::from_str(&manifest).unwrap_or_default();
        for operand in invocation.list_operands() {
            let name = if operand == "t" { "test" } else { operand };
            for prefix in ["pre", "", "post"] {
                if let Some(text) = manifest["scripts"][format!("{prefix}{name}")].as_str() {
                    self.enqueue_script(text.to_owned(), directory, has_check_word(name));
                }
            }
        }
    }

    fn follow_recipes(&mut self, invocation: &Invocation, directory: &Directory<'a>) {
        let tool = invocation.get_tool_name();
        let names = if tool == "make" { MAKEFILE_NAMES } else { JUSTFILE_NAMES };
        let Some(text) = names.iter().find_map(|name| directory.read_text(name)) else { return };
        let entries = parse_makefile(&text);
        for target in invocation.list_operands() {
            for rule in entries.iter().filter(|entry| entry.has_target(target)) {
                self.enqueue_script(rule.get_recipe(), directory, has_check_word(target));
                let prerequisites = Vec::from_iter(rule.list_prerequisites()).join(" ");
                self.enqueue_script(format!("{tool} {prerequisites}"), directory, false);
            }
        }
    }
}

/// Lists the words of `invocation` that may name the script that it runs, in order.
fn list_script_words(invocation: &Invocation) -> Vec<String> {
    let tool = invocation.get_tool_name();
    let operands = || Vec::from_iter(invocation.list_operands().map(str::to_owned));
    match (tool, &Vec::from_iter(invocation.arguments.iter().map(String::as_str))[..]) {
        // These flags check the syntax of the operand, or run a program that is no file.
        ("php", ["-l", ..]) | (_, ["-c" | "-n" | "-e" | "-wc" | "--check", ..])
            if INTERPRETERS.contains(&tool) =>
        {
            Vec::new()
        }
        (_, ["-n", ..]) if SHELLS.contains(&tool) => Vec::new(),
        ("deno" | "bun", ["check" | "fmt" | "lint" | "build", ..]) => Vec::new(),
        _ if invocation.has_argument(&["--doctest-modules"]) => Vec::new(),
        ("go", ["run", ..]) => operands(),
        ("go" | "cargo", _) => Vec::new(),
        _ if invocation.is_test_runner() => operands(),
        ("python", ["-m", module, ..] | [_, "-m", module, ..]) => {
            vec![format!("{}.py", module.replace('.', "/"))]
        }
        _ if INTERPRETERS.contains(&tool) || SHELLS.contains(&tool) => operands(),
        _ if invocation.program == "." || tool.starts_with('$') => operands(),
        _ if invocation.program.contains(['/', '.']) => vec![invocation.program.clone()],
        _ => Vec::new(),
    }
}

fn is_shell_script(path: &RelPath, text: &str) -> bool {
    let first_line = text.lines().next().unwrap_or_default();
    path.has_extension(&["sh", "bash", "zsh"])
        || (first_line.starts_with("#!") && first_line.contains("sh"))
}

/// Whether the script at `path` checks other code, and is not itself the program under test.
fn is_test_driver(path: &RelPath, text: &str, invocation: &Invocation) -> bool {
    let stem = split_extension(path.file_name()).0;
    // `validate.py input.json` is a program that is given its input.
    let has_input = invocation.list_operands().last().is_some_and(|last| !last.contains(stem));
    let is_check_name = has_check_word(stem) && !has_input;
    let has_assertions = text.lines().any(|line| line.starts_with("assert"));
    has_test_word(stem)
        || matches!(stem, "check" | "ci")
        || is_check_name
        || (has_assertions && !has_input && !invocation.has_argument(&["--help", "--version"]))
        || (is_shell_script(path, text) && runs_tests(text))
}
