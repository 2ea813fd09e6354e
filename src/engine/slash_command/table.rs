//! The table of slash commands.

use clap::ValueEnum;

use super::criterion::parse_criterion;
use super::definition::ArgumentParser::{Engine, Tui};
use super::definition::{SlashCommand, TuiCommand};
use super::error::SlashCommandError;
use super::requirements::parse_requirements_args;
use crate::config::Effort;
use crate::engine::command::EngineCommand;
use crate::id::{BatchId, ParseIdError};
use crate::session::UndoTarget;

/// Every slash command, in the order in which help and completion list them.
pub(crate) const SLASH_COMMANDS: &[SlashCommand] = &[
    SlashCommand {
        name: "round",
        arguments: "REQUEST",
        help: "Take a larger change through four stages. /round abandon ends it",
        parser: Engine(|request| match request {
            "abandon" => Ok(EngineCommand::AbandonRound),
            _ => Ok(EngineCommand::StartRound(request.to_owned())),
        }),
    },
    SlashCommand {
        name: "undo",
        arguments: "[BATCH]",
        help: "Revert the latest batch, or the named one",
        parser: Engine(|text| Ok(EngineCommand::Undo(parse_undo_target(text)?))),
    },
    SlashCommand {
        name: "redo",
        arguments: "[BATCH]",
        help: "Apply an undone batch again",
        parser: Engine(|text| Ok(EngineCommand::Redo(parse_undo_target(text)?))),
    },
    SlashCommand {
        name: "rewind",
        arguments: "",
        help: "Go back to before one of your messages",
        parser: Tui(|_| Ok(TuiCommand::SelectCheckpoint)),
    },
    SlashCommand {
        name: "fork",
        arguments: "",
        help: "Continue in a copy of this conversation",
        parser: Tui(|_| Ok(TuiCommand::ForkConversation)),
    },
    SlashCommand {
        name: "diff",
        arguments: "[BATCH]",
        help: "Show the net change of the work, or one batch",
        parser: Tui(|id| Ok(TuiCommand::ShowDiff(parse_batch_id(id)?))),
    },
    SlashCommand {
        name: "verify",
        arguments: "",
        help: "Run every check again",
        parser: Engine(|_| Ok(EngineCommand::Verify)),
    },
    SlashCommand {
        name: "review",
        arguments: "[REV]",
        help: "Review the uncommitted changes, or those since REV",
        parser: Engine(|revision| Ok(EngineCommand::Review(parse_optional_text(revision)))),
    },
    SlashCommand {
        name: "commit",
        arguments: "[MESSAGE]",
        help: "Commit the work's files alone, with a proposed message",
        parser: Engine(|message| Ok(EngineCommand::Commit(parse_optional_text(message)))),
    },
    SlashCommand {
        name: "require",
        arguments: "KIND TEXT",
        help: "Add a criterion of your own, such as: absent \"3 May\"",
        parser: Engine(|text| {
            let criterion = parse_criterion(text).ok_or(SlashCommandError::InvalidCriterion)?;
            Ok(EngineCommand::AddCriteria(vec![criterion]))
        }),
    },
    SlashCommand {
        name: "requirements",
        arguments: "[EDIT]",
        help: "Show the requirements, or change one",
        parser: Tui(|text| parse_requirements_args(text).map(TuiCommand::Requirements)),
    },
    SlashCommand {
        name: "respecify",
        arguments: "CHANGE",
        help: "Take the open round back to Specification",
        parser: Engine(|reason| Ok(EngineCommand::ReopenSpecification(reason.to_owned()))),
    },
    SlashCommand {
        name: "resume",
        arguments: "",
        help: "Open another conversation",
        parser: Tui(|_| Ok(TuiCommand::SelectConversation)),
    },
    SlashCommand {
        name: "continue",
        arguments: "",
        help: "Continue the interrupted work",
        parser: Engine(|_| Ok(EngineCommand::Resume)),
    },
    SlashCommand {
        name: "new",
        arguments: "",
        help: "Start a new work, without the plan and criteria of this one",
        parser: Engine(|_| Ok(EngineCommand::NewWork)),
    },
    SlashCommand {
        name: "clear",
        arguments: "",
        help: "Start a new conversation",
        parser: Tui(|_| Ok(TuiCommand::NewConversation)),
    },
    SlashCommand {
        name: "model",
        arguments: "[NAME]",
        help: "Choose the model",
        parser: Tui(|name| Ok(TuiCommand::SelectModel(parse_optional_text(name)))),
    },
    SlashCommand {
        name: "effort",
        arguments: "LEVEL",
        help: "Set how much the model reasons, such as low, high or default",
        parser: Engine(|level| match level {
            "default" => Ok(EngineCommand::SetEffort(None)),
            _ => Effort::from_str(level, true)
                .map(|effort| EngineCommand::SetEffort(Some(effort)))
                .map_err(|_| SlashCommandError::InvalidEffort),
        }),
    },
    SlashCommand {
        name: "context",
        arguments: "",
        help: "Show the loaded instructions, and what fills the context window",
        parser: Engine(|_| Ok(EngineCommand::ReportContext)),
    },
    SlashCommand {
        name: "compact",
        arguments: "",
        help: "Shorten what the model is sent",
        parser: Engine(|_| Ok(EngineCommand::Compact)),
    },
    SlashCommand {
        name: "export",
        arguments: "[FILE]",
        help: "Save the conversation as Markdown",
        parser: Tui(|path| Ok(TuiCommand::Export(parse_optional_text(path)))),
    },
    SlashCommand {
        name: "copy",
        arguments: "",
        help: "Copy the last reply",
        parser: Tui(|_| Ok(TuiCommand::CopyLastReply)),
    },
    SlashCommand {
        name: "find",
        arguments: "[TEXT]",
        help: "Search the conversation",
        parser: Tui(|query| Ok(TuiCommand::Find(query.to_owned()))),
    },
    SlashCommand {
        name: "help",
        arguments: "",
        help: "Show the keys and commands",
        parser: Tui(|_| Ok(TuiCommand::ShowHelp)),
    },
    SlashCommand {
        name: "quit",
        arguments: "",
        help: "Quit. The conversation and your draft are kept",
        parser: Tui(|_| Ok(TuiCommand::Quit)),
    },
];

fn parse_batch_id(text: &str) -> Result<Option<BatchId>, ParseIdError> {
    (!text.is_empty()).then(|| text.parse()).transpose()
}

/// Parses `[BATCH] [--keep PATH]...`, with the quoting of a shell.
fn parse_undo_target(text: &str) -> Result<UndoTarget, SlashCommandError> {
    let mut words = shlex::split(text).ok_or(SlashCommandError::InvalidUndoTarget)?.into_iter();
    let mut target = UndoTarget::default();
    while let Some(word) = words.next() {
        match word.as_str() {
            "--keep" if let Some(path) = words.next() => target.kept_paths.push(path),
            _ if target.batch.is_none() && !word.starts_with('-') => {
                target.batch = Some(word.parse()?)
            }
            _ => return Err(SlashCommandError::InvalidUndoTarget),
        }
    }
    Ok(target)
}

fn parse_optional_text(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}
