//! Finds the simple commands in a command line that may run tests.

use std::ops::Range;

use brush_parser::Token;

use super::run::Runner;
use crate::shell::syntax::{split_commands, tokenize_command, unquote_word};
use crate::workspace::RelPath;

/// Test runners, and programs that start other programs. Each name is without a version suffix.
const TEST_PROGRAMS: &[&str] = &[
    "bash",
    "bats",
    "bun",
    "bundle",
    "bunx",
    "cargo",
    "cmake",
    "composer",
    "conda",
    "corepack",
    "coverage",
    "cross",
    "ctest",
    "dash",
    "deno",
    "dotnet",
    "env",
    "go",
    "gradle",
    "hatch",
    "jest",
    "just",
    "make",
    "meson",
    "mise",
    "mocha",
    "mvn",
    "nice",
    "ninja",
    "node",
    "nox",
    "npm",
    "npx",
    "pdm",
    "perl",
    "php",
    "phpunit",
    "pipenv",
    "pixi",
    "playwright",
    "pnpm",
    "pnpx",
    "poetry",
    "prove",
    "py.test",
    "pypy",
    "pytest",
    "python",
    "rake",
    "rspec",
    "ruby",
    "sh",
    "task",
    "timeout",
    "tox",
    "tsx",
    "uv",
    "uvx",
    "vitest",
    "xvfb-run",
    "yarn",
    "zsh",
];

/// The reserved words after which a command starts.
const COMMAND_PREFIXES: &[&str] =
    &["!", "{", "if", "then", "elif", "else", "while", "until", "do", "time"];

/// A simple command.
#[derive(Debug, Default)]
pub(crate) struct Invocation {
    /// The program and its arguments, without quotes.
    pub words: Vec<String>,
    /// The byte range of each word in the command line.
    pub spans: Vec<Range<usize>>,
    /// The byte ranges of the assignments that precede the program.
    pub assignment_spans: Vec<Range<usize>>,
    /// The working directory, as far as the preceding `cd` commands show it.
    pub directory: RelPath,
    pub is_background: bool,
    /// Whether its input is the output of a command that may run tests.
    pub is_filter: bool,
}

impl Invocation {
    /// The program's file name.
    pub(crate) fn get_program(&self) -> &str {
        self.words.first().map_or("", |word| get_file_name(word))
    }

    pub(crate) fn has_word(&self, word: &str) -> bool {
        self.words.iter().any(|candidate| candidate == word)
    }

    pub(crate) fn may_run_tests(&self) -> bool {
        let program = self.get_program().trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let is_project_script =
            self.words.first().is_some_and(|word| word.contains('/') && !word.starts_with('/'));
        !self.is_filter && (is_project_script || TEST_PROGRAMS.contains(&program))
    }

    /// Returns the runner that this command names, and the index of the last word of its name.
    pub(crate) fn find_runner(&self) -> Option<(Runner, usize)> {
        if !self.may_run_tests() {
            return None;
        }
        let words: Vec<&str> = self.words.iter().map(|word| get_file_name(word)).collect();
        for (index, word) in words.iter().enumerate() {
            let is_subcommand = |word: &&str| !word.starts_with(['-', '+']);
            let offset = words[index + 1..].iter().position(is_subcommand);
            let next_index = offset.map_or(words.len(), |offset| index + 1 + offset);
            return Some(match (*word, words.get(next_index).copied()) {
                ("install" | "i" | "add" | "remove" | "pip", _) => return None,
                ("pytest" | "py.test", _) => (Runner::Pytest, index),
                ("unittest", _) => (Runner::Unittest, index),
                ("jest", _) => (Runner::Jest, index),
                ("vitest", _) => (Runner::Vitest, index),
                ("mocha", _) => (Runner::Mocha, index),
                ("node" | "tsx", _) if self.has_word("--test") => (Runner::Node, index),
                ("go", Some("test")) => (Runner::Go, next_index),
                ("cargo", Some("test" | "t")) => (Runner::Cargo, next_index),
                ("nextest", Some("run" | "r")) => (Runner::Nextest, next_index),
                _ => continue,
            });
        }
        None
    }
}

#[derive(Debug, Default)]
pub(crate) struct CommandLine {
    pub invocations: Vec<Invocation>,
    /// Whether a pipe or a redirection keeps any output from the console.
    pub has_diverted_output: bool,
    /// Whether each invocation is known to be a command, so that text may be inserted at its spans.
    pub is_editable: bool,
}

impl CommandLine {
    /// Parses `text`, which starts in `directory`.
    pub(crate) fn parse(text: &str, directory: &RelPath) -> Self {
        let Some(tokens) = tokenize_command(text) else {
            let build_invocation =
                |words| Invocation { words, directory: directory.clone(), ..Invocation::default() };
            let invocations = split_commands(text).into_iter().map(build_invocation).collect();
            return Self { invocations, ..Self::default() };
        };
        let mut parser = Parser {
            line: Self { is_editable: true, ..Self::default() },
            current: Invocation { directory: directory.clone(), ..Invocation::default() },
            enclosing_directories: Vec::new(),
        };
        let mut tokens = tokens.iter().peekable();
        let mut previous_text = "";
        while let Some(token) = tokens.next() {
            let span = token.location().start.byte_offset..token.location().end.byte_offset;
            match token {
                Token::Word(word, _) => parser.add_word(word, span),
                Token::Operator(operator, _) if operator.contains(['<', '>']) => {
                    let target = tokens.next_if(|next| matches!(next, Token::Word(..)));
                    parser.add_redirection(operator, span.start, target.map_or("", Token::to_str));
                }
                Token::Operator(operator, _) => parser.add_operator(operator, previous_text),
            }
            previous_text = token.to_str();
        }
        parser.add_operator(";", "");
        parser.line
    }

    pub(crate) fn list_test_invocations(&self) -> impl Iterator<Item = &Invocation> {
        self.invocations.iter().filter(|invocation| invocation.may_run_tests())
    }
}

struct Parser {
    line: CommandLine,
    current: Invocation,
    /// The working directory outside each open subshell.
    enclosing_directories: Vec<RelPath>,
}

impl Parser {
    fn add_word(&mut self, word: &str, span: Range<usize>) {
        if self.current.words.is_empty() {
            // In a pattern, a condition or a function's name, a word is not a program.
            self.line.is_editable &= !matches!(word, "case" | "[[" | "function" | "coproc");
            if is_assignment(word) {
                return self.current.assignment_spans.push(span);
            }
            if COMMAND_PREFIXES.contains(&word) {
                return;
            }
        }
        self.current.words.push(unquote_word(word).unwrap_or_else(|| word.to_owned()));
        self.current.spans.push(span);
    }

    fn add_redirection(&mut self, operator: &str, offset: usize, target: &str) {
        let Invocation { words, spans, .. } = &mut self.current;
        let is_descriptor = words.last().is_some_and(|word| word.parse::<u8>().is_ok());
        if spans.pop_if(|span| is_descriptor && span.end == offset).is_some() {
            words.pop();
        }
        let is_merge = operator == ">&" && matches!(target, "1" | "2");
        self.line.has_diverted_output |= operator.contains('>') && !is_merge;
    }

    fn add_operator(&mut self, operator: &str, previous_text: &str) {
        let mut invocation = std::mem::take(&mut self.current);
        let mut directory = invocation.directory.clone();
        if let [program, path] = &invocation.words[..]
            && program == "cd"
        {
            directory = directory.join(path).unwrap_or_default();
        }
        let is_empty = invocation.words.is_empty() && invocation.assignment_spans.is_empty();
        match operator {
            "(" => {
                // An array, a function definition or arithmetic.
                self.line.is_editable &= is_empty && previous_text != "(";
                self.enclosing_directories.push(directory.clone());
            }
            ")" => directory = self.enclosing_directories.pop().unwrap_or(directory),
            "&" => invocation.is_background = true,
            "|" | "|&" => {
                self.line.has_diverted_output = true;
                // An empty invocation is the end of a group, such as `(cd web && npm test)`.
                let is_group_end = is_empty || matches!(invocation.get_program(), "}" | "done");
                self.current.is_filter = invocation.is_filter
                    || invocation.may_run_tests()
                    || is_group_end && self.line.list_test_invocations().next().is_some();
            }
            "\n" if is_empty => self.current.is_filter = invocation.is_filter,
            _ => {}
        }
        self.current.directory = directory;
        if !is_empty {
            self.line.invocations.push(invocation);
        }
    }
}

fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| {
        let name = name.strip_suffix('+').unwrap_or(name);
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    })
}

fn get_file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
