//! Finds the programs that a shell script starts. The result is best-effort, and is unfit for
//! permission decisions.

use std::mem::take;

/// Keywords, wrapper programs and their subcommands, which precede the program that does the work.
const PREFIX_WORDS: &[&str] = &[
    "!",
    "{",
    "if",
    "then",
    "elif",
    "else",
    "do",
    "while",
    "until",
    "env",
    "time",
    "timeout",
    "nice",
    "exec",
    "command",
    "cross-env",
    "npx",
    "bunx",
    "uv",
    "poetry",
    "pipenv",
    "pdm",
    "hatch",
    "bundle",
    "coverage",
    "xvfb-run",
    "run",
];
const TEST_RUNNERS: &[&str] = &[
    "pytest",
    "py.test",
    "unittest",
    "tox",
    "nox",
    "jest",
    "vitest",
    "mocha",
    "ava",
    "tap",
    "tape",
    "jasmine",
    "karma",
    "rspec",
    "phpunit",
    "ctest",
    "bats",
    "prove",
    "gotestsum",
];
/// Programs whose `test` subcommand, `--test` flag or `-m` module runs tests.
const TEST_LAUNCHERS: &[&str] = &[
    "cargo",
    "go",
    "npm",
    "pnpm",
    "yarn",
    "bun",
    "deno",
    "node",
    "dotnet",
    "mvn",
    "mvnw",
    "gradle",
    "gradlew",
    "mix",
    "swift",
    "python",
    "playwright",
];

/// A program and its arguments, without quotes.
#[derive(Debug)]
pub(super) struct Invocation {
    pub program: String,
    /// The target of a redirection counts as an argument.
    pub arguments: Vec<String>,
}

impl Invocation {
    /// Returns the file name of the program without a version: `python` for `bin/python3.14`.
    pub(super) fn get_tool_name(&self) -> &str {
        let file_name = self.program.rsplit('/').next().unwrap_or_default();
        file_name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
    }

    /// Returns the arguments that are not flags.
    pub(super) fn list_operands(&self) -> impl Iterator<Item = &str> {
        self.arguments.iter().map(String::as_str).filter(|argument| !argument.starts_with('-'))
    }

    pub(super) fn has_argument(&self, expected: &[&str]) -> bool {
        self.arguments.iter().any(|argument| expected.contains(&argument.as_str()))
    }

    pub(super) fn is_test_runner(&self) -> bool {
        let tool = self.get_tool_name();
        // A variable such as `$(PYTEST)` is named after its program.
        TEST_RUNNERS.contains(&tool.trim_start_matches('$').to_ascii_lowercase().as_str())
            || (TEST_LAUNCHERS.contains(&tool)
                && self.has_argument(&["test", "--test", "nextest", "pytest", "unittest"]))
    }
}

/// Lists the simple commands of `script` in order, including command substitutions.
pub(super) fn list_invocations(script: &str) -> Vec<Invocation> {
    let is_prefix = |word: &String| {
        PREFIX_WORDS.contains(&word.as_str())
            || word.contains('=')
            || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
    };
    let to_invocation = |words: Vec<String>| {
        let mut words = words.into_iter().skip_while(is_prefix);
        Some(Invocation { program: words.next()?, arguments: words.collect() })
    };
    split_commands(script).into_iter().filter_map(to_invocation).collect()
}

pub(super) fn runs_tests(script: &str) -> bool {
    list_invocations(script).iter().any(Invocation::is_test_runner)
}

fn split_commands(script: &str) -> Vec<Vec<String>> {
    let mut commands = Vec::new();
    let mut words = Vec::new();
    let mut word = String::new();
    let mut quote = None;
    // The quote that was open at each unclosed parenthesis.
    let mut outer_quotes = Vec::new();
    let mut characters = script.chars().filter(|&c| c != '\r').chain(['\n']).peekable();
    while let Some(character) = characters.next() {
        let mut is_command_end = false;
        let mut is_word_end = false;
        match (quote, character) {
            (Some(open), _) if open == character => quote = None,
            (Some('\''), _) => word.push(character),
            (_, '\\') => word.extend(characters.next().filter(|&escaped| escaped != '\n')),
            (_, '$') if characters.next_if_eq(&'(').is_some() => {
                outer_quotes.push(quote.take());
                is_command_end = true;
            }
            (Some(_), _) => word.push(character),
            (None, '\'' | '"') => quote = Some(character),
            (None, '#') if word.is_empty() => while characters.next_if(|&c| c != '\n').is_some() {},
            (None, '(') => {
                outer_quotes.push(None);
                is_command_end = true;
            }
            (None, ')') => {
                quote = outer_quotes.pop().flatten();
                is_command_end = true;
            }
            (None, ';' | '&' | '|' | '`' | '\n') => is_command_end = true,
            (None, ' ' | '\t' | '<' | '>') => is_word_end = true,
            (None, _) => word.push(character),
        }
        if (is_word_end || is_command_end) && !word.is_empty() {
            words.push(take(&mut word));
        }
        if is_command_end && !words.is_empty() {
            commands.push(take(&mut words));
        }
    }
    commands
}

/// Quotes `text` as one shell word, unless it has no special character.
pub(super) fn quote_word(text: &str) -> String {
    // It fails only for a NUL byte, which no path or package name has.
    shlex::try_quote(text).unwrap_or_default().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invocations_start_at_the_program() {
        let cases: &[(&str, &[&str])] = &[
            ("A=1 timeout 5s uv run --no-sync python3 'a b.py'", &["python3|a b.py"]),
            ("(cd web; node t.js 2>&1) | tail", &["cd|web", "node|t.js|2", "tail"]),
            ("test \"$(./count.sh a)\" && echo 'x;y'", &["test", "./count.sh|a", "echo|x;y"]),
            ("# don't run\r\nsh \\\r\n  ci.sh\r\n", &["sh|ci.sh"]),
            ("echo 'unclosed", &[]),
        ];
        for (script, expected) in cases {
            let format_invocation =
                |found: Invocation| [vec![found.program], found.arguments].concat().join("|");
            let actual =
                Vec::from_iter(list_invocations(script).into_iter().map(format_invocation));
            assert_eq!(actual, *expected, "{script}");
        }
    }

    #[test]
    fn quoted_word_is_one_literal_word() {
        for text in ["a.py", "it's $(rm x) `y`", "a\nb", "*", "~", "é"] {
            assert_eq!(shlex::split(&quote_word(text)).unwrap(), [text]);
        }
        assert_eq!(quote_word("~"), "'~'");
    }
}
