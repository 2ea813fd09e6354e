//! Follows a command into the package scripts, Makefile recipes and shell scripts that it runs.

use std::collections::BTreeSet;

use super::invocation::{CommandLine, Invocation};
use super::layout::ProjectLayout;
use crate::project::makefile::{JUSTFILE_NAMES, MAKEFILE_NAMES, parse_makefile};
use crate::workspace::RelPath;

/// The limit on the scripts that are read for one command.
const MAX_SCRIPTS: usize = 32;

/// A command together with the scripts that it runs. It is a static approximation.
#[derive(Debug, Default)]
pub(crate) struct ExpandedCommand {
    /// Each simple command that may run tests.
    pub invocations: Vec<Invocation>,
    /// The text of the command, its scripts, and the Makefiles that define them.
    pub text: String,
    visited_scripts: BTreeSet<(RelPath, String)>,
}

impl ExpandedCommand {
    pub(crate) fn expand(command: &str, layout: &ProjectLayout) -> Self {
        let mut expanded = Self::default();
        expanded.add_commands(command, &RelPath::default(), layout);
        expanded
    }

    pub(crate) fn list_words(&self) -> impl Iterator<Item = &str> {
        self.invocations.iter().flat_map(|invocation| &invocation.words).map(String::as_str)
    }

    fn add_commands(&mut self, text: &str, directory: &RelPath, layout: &ProjectLayout) {
        self.text.push_str(text);
        for invocation in CommandLine::parse(text, directory).invocations {
            if invocation.may_run_tests() {
                let script = self.read_script(&invocation, layout).unwrap_or_default();
                let directory = invocation.directory.clone();
                self.invocations.push(invocation);
                if !script.is_empty()
                    && self.visited_scripts.len() < MAX_SCRIPTS
                    && self.visited_scripts.insert((directory.clone(), script.clone()))
                {
                    self.add_commands(&script, &directory, layout);
                }
            }
        }
    }

    fn read_script(&mut self, invocation: &Invocation, layout: &ProjectLayout) -> Option<String> {
        let read_file = |path: &str| layout.read_text(&invocation.directory.join(path).ok()?);
        let mut operands = (invocation.words[1..].iter().map(String::as_str))
            .filter(|word| !word.starts_with('-') && !word.contains('='));
        match invocation.get_program() {
            "npm" | "pnpm" | "yarn" | "bun" => {
                let name = operands.find(|word| !matches!(*word, "run" | "run-script"))?;
                let manifest: serde_json::Value =
                    serde_json::from_str(&read_file("package.json")?).ok()?;
                manifest["scripts"][name].as_str().map(str::to_owned)
            }
            program @ ("make" | "just") => {
                let names = if program == "make" { MAKEFILE_NAMES } else { JUSTFILE_NAMES };
                let makefile = names.iter().copied().find_map(read_file)?;
                self.text.push_str(&makefile);
                Some(collect_recipes(&makefile, operands))
            }
            "sh" | "bash" | "dash" | "zsh" if invocation.has_word("-c") => {
                invocation.words.iter().skip_while(|word| *word != "-c").nth(1).cloned()
            }
            "sh" | "bash" | "dash" | "zsh" => read_file(operands.next()?),
            _ => read_file(&invocation.words[0]).filter(|text| {
                text.lines()
                    .next()
                    .is_some_and(|line| line.starts_with("#!") && line.ends_with("sh"))
            }),
        }
    }
}

/// Returns the recipes of `targets` and of their prerequisites in `makefile`.
fn collect_recipes<'a>(makefile: &str, targets: impl Iterator<Item = &'a str>) -> String {
    let entries = parse_makefile(makefile);
    let mut targets = Vec::from_iter(targets.map(str::to_owned));
    let mut recipes = String::new();
    let mut visited_targets = BTreeSet::new();
    while let Some(target) = targets.pop() {
        if visited_targets.len() >= MAX_SCRIPTS || !visited_targets.insert(target.clone()) {
            continue;
        }
        for rule in entries.iter().filter(|entry| entry.has_target(&target)) {
            let prerequisites = rule.list_prerequisites().take_while(|word| !word.starts_with('#'));
            targets.extend(prerequisites.map(str::to_owned));
            recipes.extend(rule.get_recipe().lines().flat_map(|line| [line, "\n"]));
        }
    }
    recipes.replace("$(MAKE)", "make").replace("$(PYTHON)", "python")
}
