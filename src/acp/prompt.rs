//! Converts an ACP prompt into an engine command.

use std::fmt::Write;

use agent_client_protocol::v1::schema::{
    AvailableCommand, AvailableCommandInput, AvailableCommandsUpdate, ContentBlock,
    EmbeddedResourceResource, SessionUpdate, UnstructuredCommandInput,
};

use crate::conversation::ConversationState;
use crate::conversation::user_message::format_file_block;
use crate::engine::EngineCommand;
use crate::engine::slash_command::{self, CustomCommand, SlashCommand, SlashCommandError};
use crate::model::Image;
use crate::workspace::{Secrets, Workspace};

/// The reason why a prompt was not sent to the engine.
#[derive(Debug, thiserror::Error)]
pub(crate) enum PromptError {
    #[error("Unsupported content. A prompt may contain only text, images and text files")]
    UnsupportedContent,
    #[error(transparent)]
    SlashCommand(#[from] SlashCommandError),
}

/// Builds the update that advertises the slash commands to the editor.
pub(crate) fn build_command_list(workspace: &Workspace) -> SessionUpdate {
    let convert_command = |&SlashCommand { name, arguments, help, .. }| {
        let hint = (!arguments.is_empty()).then(|| UnstructuredCommandInput::new(arguments));
        AvailableCommand::new(name, help).input(hint.map(AvailableCommandInput::Unstructured))
    };
    let convert_custom_command = |CustomCommand { name, help }| {
        let hint = UnstructuredCommandInput::new("[TEXT]");
        AvailableCommand::new(name, help).input(AvailableCommandInput::Unstructured(hint))
    };
    let custom_commands = slash_command::list_custom_commands(workspace).into_iter();
    let commands = (slash_command::list_engine_commands().map(convert_command))
        .chain(custom_commands.map(convert_custom_command))
        .collect();
    SessionUpdate::AvailableCommandsUpdate(AvailableCommandsUpdate::new(commands))
}

/// Parses `blocks` as a slash command, as feedback on the pending decision, or as a message.
pub(crate) fn parse_prompt(
    blocks: Vec<ContentBlock>,
    state: &ConversationState,
    secrets: &Secrets,
) -> Result<EngineCommand, PromptError> {
    let (text, images) = flatten_blocks(blocks, secrets)?;
    if let Some(command) = slash_command::parse_engine_command(&text)? {
        return Ok(command);
    }
    let text = text.trim_start().to_owned();
    // A decision is still pending if the user selected its `feedback` option.
    let rejection = EngineCommand::reject_with_feedback(&text, state);
    Ok(rejection.unwrap_or(EngineCommand::SendMessage { text, images }))
}

/// Returns the text of `blocks` followed by their redacted embedded files, and their images.
fn flatten_blocks(
    blocks: Vec<ContentBlock>,
    secrets: &Secrets,
) -> Result<(String, Vec<Image>), PromptError> {
    let mut text = String::new();
    let mut attachments = String::new();
    let mut images = Vec::new();
    for block in blocks {
        match block {
            ContentBlock::Text(block) => text.push_str(&block.text),
            ContentBlock::ResourceLink(link) => _ = write!(text, " {} ", format_uri(&link.uri)),
            ContentBlock::Image(image) => {
                images.push(Image { media_type: image.mime_type, base64: image.data.into() });
            }
            ContentBlock::Resource(block) => {
                let EmbeddedResourceResource::TextResourceContents(file) = block.resource else {
                    return Err(PromptError::UnsupportedContent);
                };
                let name = format_uri(&file.uri);
                attachments += &format_file_block(&name, &file.text);
                let _ = write!(text, " {name} ");
            }
            _ => return Err(PromptError::UnsupportedContent),
        }
    }
    if !attachments.is_empty() {
        secrets.refresh();
        attachments = secrets.redact(&attachments).into_owned();
    }
    Ok((text.trim_end().to_owned() + &attachments, images))
}

/// Converts a `file://` URI to an absolute path, which the tools accept inside the workspace. Other
/// URIs are unchanged.
fn format_uri(uri: &str) -> String {
    match uri.strip_prefix("file://") {
        Some(path) => percent_encoding::percent_decode_str(path).decode_utf8_lossy().into_owned(),
        None => uri.to_owned(),
    }
}
