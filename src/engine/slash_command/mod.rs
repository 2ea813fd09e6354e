//! Slash commands, shared by the TUI, ACP and the command line.
//!
//! To add a command, add one entry to [`SLASH_COMMANDS`]. An entry that produces an
//! `EngineCommand` works in every front end without further changes. An entry that needs the TUI
//! produces a [`TuiCommand`], which the TUI matches exhaustively.

mod criterion;
mod custom;
mod definition;
mod dispatch;
mod error;
mod requirements;
mod table;

pub(crate) use custom::{CustomCommand, list_custom_commands};
pub(crate) use definition::{SlashAction, SlashCommand, TuiCommand};
pub(crate) use dispatch::{list_engine_commands, parse_engine_command, parse_slash_command};
pub(crate) use error::SlashCommandError;
pub(crate) use requirements::RequirementsArgs;
pub(crate) use table::SLASH_COMMANDS;
