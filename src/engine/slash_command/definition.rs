//! The definition of a slash command, and the values that parsing one produces.

use super::error::SlashCommandError;
use super::requirements::RequirementsArgs;
use crate::engine::command::EngineCommand;
use crate::id::BatchId;

/// A parsed slash command.
#[derive(Debug)]
pub(crate) enum SlashAction {
    Engine(EngineCommand),
    Tui(TuiCommand),
}

/// A command that the TUI executes itself. Other front ends reject it.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum TuiCommand {
    /// `None` selects the net change of the work.
    ShowDiff(Option<BatchId>),
    /// Shows the requirements, or changes them if the arguments name an action.
    Requirements(RequirementsArgs),
    SelectConversation,
    NewConversation,
    ForkConversation,
    SelectCheckpoint,
    /// `None` opens the model list.
    SelectModel(Option<String>),
    /// `None` selects a file in the data directory.
    Export(Option<String>),
    CopyLastReply,
    Find(String),
    ShowHelp,
    Quit,
}

/// Parses the trimmed text after a command's name. The variant determines which front ends offer
/// the command.
pub(super) enum ArgumentParser {
    Engine(fn(&str) -> Result<EngineCommand, SlashCommandError>),
    Tui(fn(&str) -> Result<TuiCommand, SlashCommandError>),
}

/// The name, help text and parser of one command.
pub(crate) struct SlashCommand {
    /// The name without the leading `/`.
    pub name: &'static str,
    /// The argument synopsis: empty for no arguments, in brackets if they are optional.
    pub arguments: &'static str,
    pub help: &'static str,
    pub(super) parser: ArgumentParser,
}

impl SlashCommand {
    /// Formats the name and the argument synopsis, such as `/undo [BATCH]`.
    pub(crate) fn format_usage(&self) -> String {
        format!("/{} {}", self.name, self.arguments).trim_end().to_owned()
    }

    pub(crate) fn has_required_arguments(&self) -> bool {
        !self.arguments.is_empty() && !self.arguments.starts_with('[')
    }

    /// Checks `arguments` against the synopsis, then parses them.
    pub(super) fn parse_arguments(
        &self,
        arguments: &str,
    ) -> Result<SlashAction, SlashCommandError> {
        if self.arguments.is_empty() && !arguments.is_empty() {
            return Err(SlashCommandError::UnexpectedArguments(self.name));
        }
        if self.has_required_arguments() && arguments.is_empty() {
            return Err(SlashCommandError::MissingArguments { usage: self.format_usage() });
        }
        match self.parser {
            ArgumentParser::Engine(parse) => parse(arguments).map(SlashAction::Engine),
            ArgumentParser::Tui(parse) => parse(arguments).map(SlashAction::Tui),
        }
    }
}
