//! The skills and custom commands that front ends offer beside the built-in commands.

use super::table::SLASH_COMMANDS;
use crate::config::list_prompt_files;
use crate::text_format::{escape_control_characters, truncate_line};
use crate::workspace::Workspace;

const MAX_HELP_CHARS: usize = 120;

/// A front end sends it as a message, which the agent expands.
#[derive(Debug, Clone)]
pub(crate) struct CustomCommand {
    pub name: String,
    pub help: String,
}

/// Omits the files that a built-in command shadows.
pub(crate) fn list_custom_commands(workspace: &Workspace) -> Vec<CustomCommand> {
    let mut files = list_prompt_files(workspace);
    files.retain(|file| SLASH_COMMANDS.iter().all(|command| command.name != file.name));
    let commands = files.into_iter().map(|file| {
        let description = file.read_description();
        let help =
            truncate_line(description.as_deref().unwrap_or("Custom command"), MAX_HELP_CHARS);
        CustomCommand { name: file.name, help: escape_control_characters(&help).into_owned() }
    });
    commands.collect()
}
