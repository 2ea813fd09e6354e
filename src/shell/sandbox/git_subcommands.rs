//! Decides whether a command may write to git when only a part of the work tree is writable.
//!
//! `git switch` moves `HEAD` and updates the index even if it cannot update every file. With a
//! read-only git directory it fails before it changes anything.

/// Subcommands that write to the git directory, and to no file other than those they are given.
const LOCAL_SUBCOMMANDS: &[&str] = &[
    "add",
    "branch",
    "commit",
    "fetch",
    "lfs",
    "mv",
    "notes",
    "push",
    "restore",
    "rm",
    "tag",
    "update-index",
    "update-ref",
];

/// Subcommands that can update any file of the work tree.
const CHECKOUT_SUBCOMMANDS: &[&str] = &[
    "am",
    "bisect",
    "checkout",
    "cherry-pick",
    "merge",
    "pull",
    "read-tree",
    "rebase",
    "reset",
    "revert",
    "sparse-checkout",
    "stash",
    "submodule",
    "switch",
];

/// Options of git itself that take the next word as their value.
const OPTIONS_WITH_VALUE: &[&str] = &["-c", "-C", "--git-dir", "--work-tree"];

/// Whether `command` names a git subcommand that only needs the git directory, and none that can
/// update other files. What a script runs is unknown, so a script alone does not qualify.
///
/// Quoting is ignored, so that the text of `sh -c` and of a here-document is included.
pub(super) fn is_safe_in_subdirectory(command: &str) -> bool {
    let invocations = command.split([';', '&', '|', '(', ')', '\n']).flat_map(|part| {
        let words = part.split_whitespace().map(|word| word.trim_matches(['"', '\'']));
        let words: Vec<&str> = words.filter(|word| !word.contains('>')).collect();
        let git_indexes = (0..words.len()).filter(|&index| words[index] == "git");
        git_indexes.filter_map(|index| is_local(&words[index + 1..])).collect::<Vec<_>>()
    });
    invocations.reduce(|left, right| left && right).unwrap_or(false)
}

/// Whether `command` has the name of git or of GitHub's CLI as a word.
pub(super) fn mentions_git(command: &str) -> bool {
    let is_separator =
        |character: char| character.is_whitespace() || ";&|()\"'`".contains(character);
    command.split(is_separator).any(|word| matches!(word.rsplit('/').next(), Some("git" | "gh")))
}

/// Classifies the `arguments` of one git invocation. Returns `None` if it is in neither list.
fn is_local(arguments: &[&str]) -> Option<bool> {
    match arguments {
        [option, _, rest @ ..] if OPTIONS_WITH_VALUE.contains(option) => is_local(rest),
        [option, rest @ ..] if option.starts_with('-') => is_local(rest),
        ["checkout", "-b", _] | ["switch", "-c", _] | ["stash", "list" | "drop", ..] => Some(true),
        ["checkout", options @ ..] if options.contains(&"--") => Some(true),
        ["reset", options @ ..] => {
            Some(!options.iter().any(|option| ["--hard", "--keep", "--merge"].contains(option)))
        }
        [subcommand, ..] if CHECKOUT_SUBCOMMANDS.contains(subcommand) => Some(false),
        [subcommand, ..] if LOCAL_SUBCOMMANDS.contains(subcommand) => Some(true),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_commands_that_cannot_update_other_files_are_safe() {
        for (command, expected) in [
            ("git add -A && git -c user.name=T commit -qm 'Add git support'", true),
            ("git commit -m \"$(cat <<'E'\nFix\nE\n)\"", true),
            ("git switch -c topic 2>&1", true),
            ("git checkout HEAD -- a.txt; git reset a.txt", true),
            ("git switch topic", false),
            ("git checkout -b topic origin/main", false),
            ("git add . && sh -c 'git -C .. reset --hard'", false),
            ("git fetch && git rebase", false),
            ("./switch.sh", false),
        ] {
            assert_eq!(is_safe_in_subdirectory(command), expected, "{command}");
        }
    }
}
