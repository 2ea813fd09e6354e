//! Resolves a line of user input against the command table.

use super::definition::{ArgumentParser, SlashAction, SlashCommand};
use super::error::SlashCommandError;
use super::table::SLASH_COMMANDS;
use crate::engine::command::EngineCommand;

/// Parses `line` for the TUI. Returns `None` if `line` is a message.
pub(crate) fn parse_slash_command(line: &str) -> Result<Option<SlashAction>, SlashCommandError> {
    let Some((name, arguments)) = split_command_line(line) else { return Ok(None) };
    let command = find_command(name).ok_or_else(|| SlashCommandError::Unknown(name.to_owned()))?;
    command.parse_arguments(arguments).map(Some)
}

/// Parses `line` for ACP and the command line. Returns `None` if `line` is a message, which
/// includes an unknown name, as in `/tmp is full`.
pub(crate) fn parse_engine_command(line: &str) -> Result<Option<EngineCommand>, SlashCommandError> {
    let Some((name, arguments)) = split_command_line(line) else { return Ok(None) };
    let Some(command) = find_command(name) else { return Ok(None) };
    match command.parse_arguments(arguments)? {
        SlashAction::Engine(command) => Ok(Some(command)),
        SlashAction::Tui(_) => {
            let names: Vec<_> =
                list_engine_commands().map(|command| format!("/{}", command.name)).collect();
            Err(SlashCommandError::TuiOnly { name: command.name, available: names.join(", ") })
        }
    }
}

/// Lists the commands that work in every front end.
pub(crate) fn list_engine_commands() -> impl Iterator<Item = &'static SlashCommand> {
    SLASH_COMMANDS.iter().filter(|command| matches!(command.parser, ArgumentParser::Engine(_)))
}

fn find_command(name: &str) -> Option<&'static SlashCommand> {
    SLASH_COMMANDS.iter().find(|command| command.name == name)
}

/// Splits `line` into a command name and its trimmed arguments. Returns `None` for a path such as
/// `/etc/hosts`, and for a line with leading whitespace.
fn split_command_line(line: &str) -> Option<(&str, &str)> {
    let text = line.strip_prefix('/')?;
    let (name, arguments) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let is_name = name.chars().all(|character| character.is_ascii_alphabetic());
    is_name.then(|| (name, arguments.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn format_outcome<T: std::fmt::Debug>(result: Result<Option<T>, SlashCommandError>) -> String {
        match result {
            Ok(Some(action)) => format!("{action:?}"),
            Ok(None) => "message".to_owned(),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn line_parses_to_action_message_or_error() {
        for (line, expected_prefix) in [
            ("/round  Add\nsearch ", r#"Engine(StartRound("Add\nsearch"))"#),
            ("/round abandon\n", "Engine(AbandonRound)"),
            ("/undo", "Engine(Undo(UndoTarget { batch: None, kept_paths: [] }))"),
            (
                "/undo --keep 'a b'",
                r#"Engine(Undo(UndoTarget { batch: None, kept_paths: ["a b"] }))"#,
            ),
            ("/continue", "Engine(Resume)"),
            ("/effort XHigh", "Engine(SetEffort(Some(XHigh)))"),
            ("/effort default", "Engine(SetEffort(None))"),
            ("/effort 11", "invalid effort. Use one of: default, none, minimal"),
            ("/resume", "Tui(SelectConversation)"),
            ("/export a b.md", r#"Tui(Export(Some("a b.md")))"#),
            ("/etc/hosts is empty", "message"),
            (" /undo", "message"),
            ("/frobnicate", "there is no command /frobnicate"),
            ("/verify now", "/verify takes no arguments"),
            ("/round", "missing arguments. Usage: /round REQUEST"),
            ("/require gone x", "invalid criterion"),
        ] {
            let outcome = format_outcome(parse_slash_command(line));
            assert!(outcome.starts_with(expected_prefix), "{line:?}: {outcome}");
        }
        assert!(matches!(parse_slash_command("/undo x"), Err(SlashCommandError::InvalidId(_))));
    }

    #[test]
    fn engine_parser_rejects_tui_commands_and_passes_unknown_names_through() {
        assert_eq!(format_outcome(parse_engine_command("/continue")), "Resume");
        assert_eq!(format_outcome(parse_engine_command("/tmp is full")), "message");
        let error = format_outcome(parse_engine_command("/resume"));
        assert!(error.contains("only in the TUI") && error.contains("/continue"), "{error}");
    }

    #[test]
    fn command_names_are_unique_and_parseable() {
        for (index, command) in SLASH_COMMANDS.iter().enumerate() {
            let line = format!("/{}", command.name);
            assert_eq!(split_command_line(&line), Some((command.name, "")));
            assert!(SLASH_COMMANDS[..index].iter().all(|other| other.name != command.name));
        }
    }

    #[test]
    fn editor_documentation_lists_every_engine_command() {
        let manual = include_str!("../../../docs/editors.md");
        for SlashCommand { name, .. } in list_engine_commands() {
            assert!(manual.contains(&format!("`/{name}`")), "docs/editors.md lacks /{name}");
        }
    }
}
