//! Recognizes a command that only inspects files, and so shows nothing about how code behaves.
//!
//! Unlike a permission decision, this looks into conditions, loops and substitutions.

use super::allow_rules::is_read_only;
use super::syntax::{SimpleCommand, split_commands};

/// The reserved words that precede a command.
const COMMAND_PREFIXES: &[&str] = &["!", "{", "if", "then", "elif", "else", "while", "until", "do"];

/// The reserved words, builtins and filters that inspect text, besides the read-only programs.
const TEXT_PROGRAMS: &[&str] = &[
    "for", "done", "fi", "test", "exit", "set", "printf", "egrep", "fgrep", "sed", "sort", "uniq",
    "jq",
];

/// Whether `command` runs none of the project's code, as `! grep -q old lib.py` does.
pub(crate) fn only_reads_text(command: &str) -> bool {
    // These start a command where the split does not see one.
    let has_hidden_command = command.contains('`') || command.contains("<(");
    let commands = split_commands(command);
    is_read_only(command)
        || (!has_hidden_command
            && !commands.is_empty()
            && commands.into_iter().all(is_text_command))
}

fn is_text_command(words: Vec<String>) -> bool {
    let words = words.into_iter().skip_while(|word| COMMAND_PREFIXES.contains(&word.as_str()));
    let command = SimpleCommand { words: words.collect(), ..SimpleCommand::default() };
    let program = command.get_word(0);
    // Otherwise it is `[`, or the arguments that follow a substitution.
    let is_program = program.starts_with(|c: char| c.is_alphanumeric() || "./$~_".contains(c));
    !is_program || TEXT_PROGRAMS.contains(&program) || command.is_read_only()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_check_is_recognized_in_any_spelling() {
        for command in [
            "grep -q '`new`' lib.py",
            "! grep -q old lib.py",
            "grep -rn old . --exclude-dir=.git; test $? -eq 1",
            "[ -f a.py ] && ! grep -q old a.py || exit 1",
            "test \"$(grep -c old lib.py)\" -eq 0",
            "for f in *.py; do if grep -q old $f; then exit 1; fi; done",
        ] {
            assert!(only_reads_text(command), "{command}");
        }
    }

    #[test]
    fn command_that_runs_code_is_not_a_text_check() {
        for command in [
            "! python3 lib.py",
            "./tool | grep -q new",
            "test \"$(./tool)\" = new",
            "test `./tool` = new",
            "diff <(./tool) expected.txt",
            "for f in *.py; do python3 $f || exit 1; done",
            "MODE=a ./tool",
            "find . -name '*.sh' -exec sh {} +",
        ] {
            assert!(!only_reads_text(command), "{command}");
        }
    }
}
