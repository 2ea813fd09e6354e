//! Matches commands against allow rules, and classifies commands as read-only.
//!
//! Only simple commands are analyzed: literal words, joined by `&&`, `||`, `|`, `;` or a newline.
//! Any other syntax, such as a substitution or a redirection to a file, requires user approval.

use super::syntax::{SimpleCommand, parse_simple_commands};

/// Programs that execute or destroy whatever their arguments specify. A derived rule for one of
/// them contains the whole command, since the program name alone would allow anything.
const UNRESTRICTED_PROGRAMS: &[&str] = &[
    "sh", "bash", "zsh", "dash", "fish", "env", "eval", "exec", "command", "builtin", "source",
    ".", "sudo", "doas", "su", "xargs", "nice", "nohup", "timeout", "watch", "ssh", "find", "awk",
    "sed", "perl", "ruby", "node", "php", "python", "rm", "mv", "dd", "chmod", "chown", "curl",
    "wget", "export", "alias", "trap",
];

/// Subcommands whose next word selects what runs, as in `npm run build`.
const LAUNCHER_SUBCOMMANDS: &[&str] = &["run", "exec", "x", "dlx", "tool", "-m"];

/// Programs that cannot write a file or execute another program, regardless of their arguments.
const READ_ONLY_PROGRAMS: &[&str] = &[
    "basename", "cat", "cd", "cmp", "comm", "cut", "df", "diff", "dirname", "du", "echo", "false",
    "grep", "head", "id", "ls", "nl", "pwd", "readlink", "realpath", "seq", "stat", "tac", "tail",
    "tr", "true", "uname", "wc", "which", "whoami",
];

const READ_ONLY_GIT_SUBCOMMANDS: &[&str] = &[
    "blame",
    "cat-file",
    "check-ignore",
    "describe",
    "diff",
    "grep",
    "log",
    "ls-files",
    "ls-tree",
    "merge-base",
    "rev-list",
    "rev-parse",
    "shortlog",
    "show",
    "show-ref",
    "status",
];

/// With only these options, `git branch`, `git remote` and `git tag` print a list.
const GIT_LISTING_OPTIONS: &[&str] =
    &["-a", "-r", "-v", "-vv", "-l", "--all", "--list", "--show-current"];

/// Whether every simple command in `command` starts with the words of one of `rules`.
pub fn is_allowed(rules: &[String], command: &str) -> bool {
    let prefixes: Vec<_> = rules.iter().filter_map(|rule| shlex::split(rule)).collect();
    let matches_rule = |simple: &SimpleCommand| {
        prefixes.iter().any(|prefix| !prefix.is_empty() && simple.words.starts_with(prefix))
    };
    parse_simple_commands(command).is_some_and(|commands| commands.iter().all(matches_rule))
}

/// Returns the rules to store when the user always allows `command`. The result is empty if no
/// rule can safely match it.
pub fn derive_allow_rules(command: &str) -> Vec<String> {
    let mut rules = Vec::new();
    for simple in parse_simple_commands(command).unwrap_or_default() {
        let prefix = simple.words.iter().take(simple.get_prefix_length()).map(String::as_str);
        match shlex::try_join(prefix) {
            Ok(rule) if rules.contains(&rule) => {}
            Ok(rule) if !simple.is_unrestricted_without_arguments() => rules.push(rule),
            _ => return Vec::new(),
        }
    }
    rules
}

/// Whether `command` is known to have no side effects.
pub fn is_read_only(command: &str) -> bool {
    parse_simple_commands(command)
        .is_some_and(|commands| commands.iter().all(SimpleCommand::is_read_only))
}

impl SimpleCommand {
    /// Whether the first word is a variable assignment or one of [`UNRESTRICTED_PROGRAMS`], with
    /// any directory or version suffix.
    fn is_unrestricted(&self) -> bool {
        let program = self.get_word(0).rsplit('/').next().unwrap_or_default();
        let unversioned_program =
            program.trim_end_matches(|character| matches!(character, '0'..='9' | '.'));
        UNRESTRICTED_PROGRAMS.contains(&program)
            || UNRESTRICTED_PROGRAMS.contains(&unversioned_program)
            || program.contains('=')
    }

    fn is_unrestricted_without_arguments(&self) -> bool {
        self.is_unrestricted() && self.words.len() == 1
    }

    /// Returns the number of leading words that a derived allow rule contains.
    fn get_prefix_length(&self) -> usize {
        let is_subcommand = |word: &str| {
            word.starts_with(char::is_alphabetic)
                && word
                    .chars()
                    .all(|character| character.is_alphanumeric() || "-_:".contains(character))
        };
        if READ_ONLY_PROGRAMS.contains(&self.get_word(0)) {
            1
        } else if LAUNCHER_SUBCOMMANDS.contains(&self.get_word(1))
            && is_subcommand(self.get_word(2))
        {
            let inner_command = Self { words: self.words[2..].to_vec(), ..Self::default() };
            if inner_command.is_unrestricted() { self.words.len() } else { 3 }
        } else if is_subcommand(self.get_word(1)) && !self.is_unrestricted() {
            2
        } else {
            self.words.len()
        }
    }

    /// Whether a word starts with one of `option_prefixes`, or could after expansion.
    fn may_have_option(&self, option_prefixes: &[&str]) -> bool {
        self.has_expansion
            || (self.words.iter())
                .any(|word| option_prefixes.iter().any(|prefix| word.starts_with(prefix)))
    }

    pub(super) fn is_read_only(&self) -> bool {
        match self.get_word(0) {
            "git" => {
                let arguments = Vec::from_iter(self.words.iter().skip(1).map(String::as_str));
                is_read_only_git_call(&arguments)
                    && !self.may_have_option(&["--ou", "--ext", "--open", "-O"])
            }
            "sort" | "uniq" => {
                // An operand of `uniq`, and the value of `sort -o`, can be an output file.
                let is_flag = |word: &String| {
                    word.starts_with('-') && !word.starts_with("--") && !word.contains('o')
                };
                !self.has_expansion && self.words.iter().skip(1).all(is_flag)
            }
            "rg" => !self.may_have_option(&["--pre", "--hostname-bin"]),
            "find" => !self.may_have_option(&["-exec", "-ok", "-delete", "-fprint", "-fls"]),
            "sed" => {
                let prints_line_range = self.get_word(2).strip_suffix('p').is_some_and(|range| {
                    range.chars().all(|character| matches!(character, '0'..='9' | ','))
                });
                self.get_word(1) == "-n"
                    && prints_line_range
                    && !self.has_expansion
                    && !self.words.iter().skip(3).any(|word| word.starts_with('-'))
            }
            program => READ_ONLY_PROGRAMS.contains(&program),
        }
    }
}

fn is_read_only_git_call(arguments: &[&str]) -> bool {
    match arguments {
        ["--no-pager", rest @ ..] | ["-C", _, rest @ ..] => is_read_only_git_call(rest),
        ["branch" | "remote" | "tag", options @ ..] => {
            options.iter().all(|option| GIT_LISTING_OPTIONS.contains(option))
        }
        ["stash", action, ..] => matches!(*action, "list" | "show"),
        [subcommand, ..] => READ_ONLY_GIT_SUBCOMMANDS.contains(subcommand),
        [] => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_simple_command_must_match_a_rule() {
        let rules = ["git status", "cargo test", "tail", ""].map(String::from);
        for command in [
            "git status",
            "git  'status' -s # brief",
            "cargo test 2>&1 | tail -5",
            "git status >/dev/null &&\n cargo test 'a; $(b)' \"c|d\"",
        ] {
            assert!(is_allowed(&rules, command), "{command}");
        }
        for command in [
            "",
            "git",
            "git statusx",
            "git status && rm x",
            "git status\nrm x",
            "git status # '\nrm x # '",
            "git status a#b; rm x",
            "git status & rm x",
            "git status $(rm x)",
            "git status \"`rm x`\"",
            "git status $'\\''; rm x #'",
            "git status <(rm x)",
            "git status > x",
            "git status >&x",
            "tail <<E\n$(rm x)\nE",
            "tail <<\x0c n",
            "PATH=. git status",
            "(git status)",
            "tail() { rm x; }; tail",
            "git status 'open",
            "t \n$(xtail <<E\n$(\n$(rm x)c&)\nE\nEat <<E\n)\nE",
        ] {
            assert!(!is_allowed(&rules, command), "{command}");
        }
    }

    #[test]
    fn derived_rules_are_minimal_and_allow_the_command() {
        let cases: &[(&str, &[&str])] = &[
            ("cargo test --lib 2>&1 | tail -3", &["cargo test", "tail"]),
            ("npm run lint -- --fix", &["npm run lint"]),
            ("python3 -m pytest -q", &["python3 -m pytest"]),
            ("uv run python a.py", &["uv run python a.py"]),
            ("git -C sub push", &["git -C sub push"]),
            ("bash build", &["bash build"]),
            ("rm old new", &["rm old new"]),
            ("cat script | sh", &[]),
            ("make > log", &[]),
        ];
        for (command, expected) in cases {
            assert_eq!(derive_allow_rules(command), *expected);
            assert_eq!(
                is_allowed(&derive_allow_rules(command), command),
                !expected.is_empty(),
                "{command}"
            );
        }
    }

    #[test]
    fn read_only_commands_are_distinguished_from_writes() {
        for command in [
            "ls *.md | wc -l",
            "git log -3",
            "find . -name '*.rs'",
            "sed -n 2,9p a",
            "git --no-pager -C web diff && git branch --show-current",
            "git shortlog | sort -rn | uniq -c",
        ] {
            assert!(is_read_only(command), "{command}");
        }
        for command in [
            "cat a > b",
            "git diff --output=a",
            "git -c core.pager=x log",
            "find . -delete",
            "find . -{delete,print}",
            "sed -n 1p a -i",
            "sed -n '1w b;p' a",
            "rg --pre=./x y",
            "./ls",
            "git branch topic",
            "git stash",
            "git grep -Ovim x",
            "ls | sort -ro a",
            "uniq a b",
        ] {
            assert!(!is_read_only(command), "{command}");
        }
    }

    #[test]
    fn deeply_nested_substitution_is_not_read_only() {
        assert!(!is_read_only(&format!("echo {}", "$(".repeat(50_000))));
    }

    #[test]
    fn quoted_conflict_marker_is_not_a_here_document() {
        assert!(is_read_only("grep -rn '<<<<<<<' . | head"));
    }
}
