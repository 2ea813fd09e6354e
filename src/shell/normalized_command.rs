//! Normalizes command lines so that equivalent invocations compare equal.

use std::path::{Path, PathBuf};

use super::syntax::{SimpleCommand, parse_simple_commands};

/// In a pipeline, these programs change the output but not the exit status.
const OUTPUT_FILTERS: &[&str] = &["head", "tail", "cat", "tee"];

/// Options of test runners that affect only the output, or whether a run stops early.
const REPORTING_OPTIONS: &[&str] = &[
    "-q",
    "-qq",
    "--quiet",
    "-v",
    "-vv",
    "--verbose",
    "--silent",
    "--color",
    "--colors",
    "--tb",
    "--no-header",
    "-ra",
    "-rA",
    "-rf",
    "-rs",
    "-x",
    "--exitfirst",
    "--maxfail",
    "--bail",
    "--no-fail-fast",
    "--continue-on-collection-errors",
    "--offline",
    "--config.verify-deps-before-run",
];

/// A command line without output filters or redundant `cd` commands. `npm test`,
/// `npm test 2>&1 | tail -40` and `cd . && npm test` are equal.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct NormalizedCommand {
    /// The arguments of the leading `cd` commands.
    directories: Vec<String>,
    words: Vec<String>,
    is_single_program: bool,
}

impl NormalizedCommand {
    /// `root` is the initial working directory. A `command` that runs multiple programs is not
    /// normalized, so it equals only the same text.
    pub(crate) fn parse(command: &str, root: &Path) -> Self {
        let mut commands = parse_simple_commands(command).unwrap_or_default();
        commands
            .retain(|simple| !(simple.is_piped && OUTPUT_FILTERS.contains(&simple.get_word(0))));
        Self::from_simple_commands(commands, root).unwrap_or_else(|| Self {
            directories: Vec::new(),
            words: vec![command.trim().to_owned()],
            is_single_program: false,
        })
    }

    /// Returns `None` unless `commands` is one program after any number of `cd` commands.
    pub(super) fn from_simple_commands(
        mut commands: Vec<SimpleCommand>,
        root: &Path,
    ) -> Option<Self> {
        let SimpleCommand { words, .. } = commands.pop()?;
        let directories = (commands.iter().map(|cd| cd.get_word(1)))
            .filter(|directory| root.join(directory) != root)
            .map(str::to_owned)
            .collect();
        let is_single_program = commands.iter().all(SimpleCommand::is_directory_change);
        is_single_program.then_some(Self { directories, words, is_single_program })
    }

    /// Whether the command runs one program, apart from `cd` and output filters.
    pub(crate) fn is_single_program(&self) -> bool {
        self.is_single_program
    }

    pub(crate) fn get_directory(&self, root: &Path) -> PathBuf {
        self.directories.iter().fold(root.to_owned(), |path, directory| path.join(directory))
    }

    /// Whether two test commands differ only in options that cannot change the result of a run
    /// that reaches its end.
    pub(crate) fn selects_same_tests(&self, other: &Self) -> bool {
        self.has_same_directory(other)
            && self.list_selecting_words() == other.list_selecting_words()
    }

    pub(super) fn has_same_directory(&self, other: &Self) -> bool {
        self.directories == other.directories
    }

    /// Lists the words that determine which tests run.
    pub(super) fn list_selecting_words(&self) -> Vec<&str> {
        let mut selecting_words = Vec::new();
        for word in &self.words {
            match (selecting_words.as_slice(), word.as_str()) {
                ([.., "-p"], "no:cacheprovider") => _ = selecting_words.pop(),
                (["npm" | "pnpm" | "yarn", "run"], "test") => selecting_words[1] = "test",
                (_, word) if REPORTING_OPTIONS.contains(&get_option_name(word)) => {}
                (_, word) => selecting_words.push(word),
            }
        }
        if selecting_words.ends_with(&["unittest", "discover"]) {
            selecting_words.pop();
        }
        selecting_words
    }
}

/// Returns `word` without the value in `--name=value`.
pub(super) fn get_option_name(word: &str) -> &str {
    word.split_once('=').map_or(word, |(name, _)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_output_filters_and_reporting_options_are_ignored() {
        let parse = |command| NormalizedCommand::parse(command, Path::new("/shop"));
        for (command, is_same, is_single_program) in [
            ("pytest 2>&1 | tail -40", true, true),
            ("cd /shop/ && pytest  -q --tb=short -p no:cacheprovider", true, true),
            ("cd . && pytest -x | tee log | head", true, true),
            ("pytest -q cart.py", false, true),
            ("pytest -p no:randomly", false, true),
            ("cd web && pytest", false, true),
            ("cd && pytest", false, false),
            ("pytest | grep ok", false, false),
            ("pytest || true", false, false),
            ("make && pytest", false, false),
        ] {
            assert_eq!(parse("pytest").selects_same_tests(&parse(command)), is_same, "{command}");
            assert_eq!(parse(command).is_single_program(), is_single_program, "{command}");
        }
    }
}
