//! Errors from parsing a slash command.

use clap::ValueEnum;

use super::criterion::CRITERION_EXAMPLES;
use crate::config::Effort;
use crate::id::ParseIdError;
use crate::text_format::join_truncated;

const ESCAPE_HINT: &str = "To send it as a message, put a space first";

/// The reason why a line in slash-command syntax cannot be executed.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SlashCommandError {
    #[error("there is no command /{0}. {ESCAPE_HINT}")]
    Unknown(String),
    #[error("/{0} takes no arguments. {ESCAPE_HINT}")]
    UnexpectedArguments(&'static str),
    #[error("missing arguments. Usage: {usage}")]
    MissingArguments { usage: String },
    #[error("/{name} works only in the TUI. The commands here are {available}. {ESCAPE_HINT}")]
    TuiOnly { name: &'static str, available: String },
    #[error("invalid criterion. Use one of these forms:\n{CRITERION_EXAMPLES}")]
    InvalidCriterion,
    #[error(
        "invalid arguments. Use one of: check ID 'command COMMAND', reword ID 'TEXT', retire ID, \
         dismiss ID --reason 'TEXT'"
    )]
    InvalidRequirementsAction,
    #[error("{0}")]
    InvalidValue(String),
    #[error(
        "invalid effort. Use one of: default, {}",
        join_truncated(Effort::value_variants(), usize::MAX)
    )]
    InvalidEffort,
    #[error("invalid arguments. Give a batch such as B2, and `--keep PATH` for each path to leave")]
    InvalidUndoTarget,
    #[error(transparent)]
    InvalidId(#[from] ParseIdError),
}
