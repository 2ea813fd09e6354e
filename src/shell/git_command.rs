//! Classifies git commands by their effect on the working tree.

use super::syntax::{list_output_files, parse_simple_commands};

/// Subcommands that write only content from existing commits, or nothing, to the working tree.
const IMPORTING_SUBCOMMANDS: &[&str] = &[
    "merge",
    "checkout",
    "switch",
    "pull",
    "rebase",
    "cherry-pick",
    "revert",
    "restore",
    "reset",
    "fetch",
    "status",
    "log",
];

/// Whether every file that `command` changes gets its content from commits that already exist.
pub(crate) fn imports_commits_only(command: &str) -> bool {
    let has_exec_option =
        |words: &[String]| words.iter().any(|word| word == "-x" || word.starts_with("--exec"));
    list_output_files(command).is_empty()
        && parse_simple_commands(command).is_some_and(|commands| {
            commands.iter().all(|simple| match simple.get_word(0) {
                "git" => {
                    IMPORTING_SUBCOMMANDS.contains(&simple.get_word(1))
                        && !has_exec_option(&simple.words)
                }
                program => matches!(program, "cd" | "head" | "tail"),
            })
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn command_with_any_other_writer_does_not_only_import() {
        assert!(imports_commits_only("git fetch && git merge --no-edit topic 2>&1 | tail -3"));
        for command in [
            "git merge topic && sed -i s/a/b/ x",
            "git apply x.patch",
            "git log > x",
            "git rebase -x make",
        ] {
            assert!(!imports_commits_only(command), "{command}");
        }
    }
}
