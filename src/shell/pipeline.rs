//! Rewrites pipelines so that `pipefail` ignores the SIGPIPE caused by `… | head`.
//!
//! Mapping a final status of 141 to 0 would be wrong: `yes | head -1 && false` short-circuits on
//! the 141 and would succeed. Instead, each stage that writes to a pipe maps its own 141 to 0.

use brush_parser::Token;

use super::syntax::{replace_spans, tokenize_command};

/// The inner subshell is needed for builtins, whose SIGPIPE kills the shell that runs them.
const STAGE_PREFIX: &str = "{ ( ";
/// A pipeline stage runs in a subshell, so `exit` terminates only that stage.
const STAGE_SUFFIX: &str = " ) || exit $(($? == 141 ? 0 : $?)); } ";

/// Wraps each stage of `command` that writes to a pipe. A `command` with unsupported syntax is
/// returned unchanged, and SIGPIPE then still counts as a failure.
pub(crate) fn ignore_sigpipe(command: &str) -> String {
    let tokens = if command.contains('|') { tokenize_command(command) } else { None };
    let insertions = tokens.as_deref().and_then(find_insertions).unwrap_or_default();
    let edits = insertions.into_iter().map(|(offset, text)| (offset..offset, text.to_owned()));
    replace_spans(command, edits.collect())
}

/// The start of the current pipeline stage.
#[derive(Clone, Copy)]
enum StageStart {
    /// The next token starts the stage.
    Pending,
    /// The stage starts at this byte offset.
    At(usize),
    /// The stage cannot be wrapped.
    Unknown,
}

/// Returns `(byte offset, text to insert)` pairs, or `None` for unsupported syntax.
fn find_insertions(tokens: &[Token]) -> Option<Vec<(usize, &'static str)>> {
    let mut insertions = Vec::new();
    let mut enclosing_stages = Vec::new();
    let mut stage = StageStart::Pending;
    let mut previous_text = "";
    for token in tokens {
        let text = token.to_str();
        let offset = token.location().start.byte_offset;
        let is_first_word = matches!(stage, StageStart::Pending);
        let current_stage = if is_first_word { StageStart::At(offset) } else { stage };
        stage = match (text, is_first_word) {
            // In patterns and arithmetic, `|` is not a pipe.
            ("case" | "[[" | "function" | "coproc", true) => return None,
            ("(", _) if matches!(previous_text, "(" | "for") => return None,
            (")", _) if previous_text == "(" => return None,
            ("|" | "|&", _) => {
                if let StageStart::At(start) = stage {
                    insertions.extend([(start, STAGE_PREFIX), (offset, STAGE_SUFFIX)]);
                }
                StageStart::Pending
            }
            (";" | "&" | "&&" | "||" | "\n", _) | ("then" | "elif" | "else" | "do" | "!", true) => {
                StageStart::Pending
            }
            ("(", _) | ("{" | "if" | "while" | "until", true) => {
                enclosing_stages.push(current_stage);
                StageStart::Pending
            }
            ("for" | "select", true) => {
                enclosing_stages.push(current_stage);
                StageStart::Unknown
            }
            (")", _) | ("}" | "fi" | "done", true) => enclosing_stages.pop()?,
            ("time", true) => StageStart::Unknown,
            _ => current_stage,
        };
        previous_text = text;
    }
    enclosing_stages.is_empty().then_some(insertions)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn only_sigpipe_is_ignored() {
        let cases = [
            ("yes | head -1", 0, "y\n"),
            ("yes 庭|head -1 && echo on", 0, "庭\non\n"),
            ("yes | head -1 && false", 1, "y\n"),
            ("(exit 3) | yes | head -1", 3, "y\n"),
            ("sh -c 'exit 4' 2>&1 | cat", 4, ""),
            ("# a note\n  yes \\\n  n |\n  cat | head -1 # a | b", 0, "n\n"),
            ("echo a # note\nyes | head -1", 0, "a\ny\n"),
            ("for n in 1 2; do yes $n | head -1; done | tac", 0, "2\n1\n"),
            ("while true; do echo z; done | head -1", 0, "z\n"),
            ("if ! yes | grep -q y; then echo no; fi", 0, ""),
            ("cat <(yes) | head -1", 0, "y\n"),
            ("echo \"$(echo a | tr a b)|\" '|' \\| | cat", 0, "b| | |\n"),
            ("case b in a|b) echo hit;; esac", 0, "hit\n"),
            ("((n = 1 | 2)); echo $n", 0, "3\n"),
            ("[[ b =~ a|b ]] && echo hit", 0, "hit\n"),
            ("cat <<E | cat\na | b\nE", 0, "a | b\n"),
            ("f() { echo a; }; f | cat", 0, "a\n"),
        ];
        for (command, expected_status, expected_stdout) in cases {
            let rewritten = ignore_sigpipe(command);
            let output =
                Command::new("bash").args(["-o", "pipefail", "-c", &rewritten]).output().unwrap();
            assert_eq!(output.status.code(), Some(expected_status), "{rewritten}");
            assert_eq!(String::from_utf8(output.stdout).unwrap(), expected_stdout, "{rewritten}");
        }
    }
}
