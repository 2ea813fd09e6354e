//! Formats the shell lines of detected commands.

use crate::project::files::Directory;
use crate::project::shell_words::quote_word;

/// Returns the shell line that runs `command` in `directory`.
pub(super) fn format_command(directory: &Directory, command: &str) -> String {
    if directory.path.is_root() {
        command.to_owned()
    } else {
        format!("cd {} && {command}", quote_path(directory.path.as_str()))
    }
}

/// Quotes the relative `path` such that no program takes it for a flag.
pub(super) fn quote_path(path: &str) -> String {
    let prefix = if path.starts_with(['-', '+', '@']) { "./" } else { "" };
    quote_word(&format!("{prefix}{path}"))
}
