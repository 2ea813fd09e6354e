//! Reasons for rejecting an operation. Each message tells the model how to correct it.

use super::limits::{MAX_BATCH_BYTES, MAX_BATCH_FILES};
use crate::markdown::{HeadingError, KanbanError};
use crate::workspace::{PathError, ReadError, RelPath};

#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error(transparent)]
    Path(#[from] PathError),
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(
        "`{0}` is not a valid file path. Use a path relative to the workspace root, without \
         control characters"
    )]
    InvalidPath(String),
    #[error("{0} is inside .git or .surety, which a batch cannot modify")]
    Protected(RelPath),
    #[error("{0} may hold secrets. Call read_file on it first, which asks the user for access")]
    Secret(RelPath),
    #[error(
        "the new text has `[secret]`, which stands for a redacted value and cannot be written. \
         Use `edit` and leave each line that has it unchanged, or read the value from the \
         environment. If you mean the literal text, write it with a command"
    )]
    RedactionMarker,
    #[error("a batch can add patterns to {0}, but only the user can remove or negate one")]
    SecretPatternRemoved(RelPath),
    #[error("{0} does not exist. Check the path with list_files, or use `write` to create it")]
    Missing(RelPath),
    #[error("{0} is a directory. Specify each file in it, or use a command")]
    IsDirectory(RelPath),
    #[error("cannot create {path}, because {ancestor} is not a directory")]
    AncestorNotDirectory { path: RelPath, ancestor: RelPath },
    #[error("{0} is read-only. Ask the user whether to make it writable")]
    ReadOnly(RelPath),
    #[error("{0} is not a text file, so it cannot be edited")]
    NotText(RelPath),
    #[error(
        "{0} has a legacy encoding instead of UTF-8, so only ASCII text can be edited safely. \
         Use only ASCII in `old` and `new`, or ask the user whether to convert the file"
    )]
    LegacyEncoding(RelPath),
    #[error(
        "{0} exists and you have not read all of it. Read every line with read_file, or use `edit`"
    )]
    Unread(RelPath),
    #[error(
        "{0} has changed since you read it. Read every line again with read_file and preserve \
         those changes, or use `edit`"
    )]
    StaleRead(RelPath),
    #[error(
        "`old` is empty. Quote the text to replace; to insert, quote an adjacent line in both \
         `old` and `new`"
    )]
    EmptyOld,
    #[error("`old` was not found in {path}. It must match exactly, including whitespace. {hint}")]
    NoMatch { path: RelPath, hint: String },
    #[error(
        "`old` matches {count} times in {path}, at lines {lines}. Include more surrounding text \
         to select one match, or set `all` to replace every match"
    )]
    Ambiguous { path: RelPath, count: usize, lines: String },
    #[error("`old` was not found in the {0} searched. Use `search` to find the exact text")]
    NoMatchInAnyFile(String),
    #[error("`glob` is invalid: {0}")]
    Glob(#[from] globset::Error),
    #[error("{0} already exists, and `move` does not overwrite. Set `to` to the full new path")]
    DestinationExists(RelPath),
    #[error("cannot move {0} into itself")]
    MoveIntoSelf(RelPath),
    #[error("{0} contains no files. Use a command to move an empty directory")]
    EmptyDirectory(RelPath),
    #[error("in {0}: {1}")]
    Card(RelPath, KanbanError),
    #[error("in {0}: {1}")]
    Heading(RelPath, HeadingError),
    #[error(
        "the reference at {path}:{line} has no way to name its target after this operation. Choose \
         another path or heading, or edit that reference earlier in the batch"
    )]
    UnreachableTarget { path: RelPath, line: usize },
    #[error(
        "a batch is limited to {MAX_BATCH_FILES} files and {} MiB. Split it, or use a command",
        MAX_BATCH_BYTES >> 20
    )]
    TooLarge,
}
