//! Executes a submitted draft: a shell command, a slash command or a message.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::config::Mode;
use crate::conversation::TranscriptEntry;
use crate::engine::EngineCommand;
use crate::engine::slash_command::{self, SlashAction, SlashCommandError, TuiCommand};
use crate::tui::composer::Draft;
use crate::tui::context::UiContext;
use crate::tui::effect::Effect;
use crate::tui::screens::{
    self, ConversationsScreen, ReviewScreen, RewindScreen, SetupScreen, document,
};
use crate::tui::text::abbreviate_home;
use crate::workspace::private_files;
use crate::{export, round_runner};

/// The reason why a draft was not executed. The draft stays in the composer.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SubmitError {
    #[error(transparent)]
    Parse(#[from] SlashCommandError),
    #[error("choose a model first. Your message is kept")]
    NoModel,
    #[error("the agent is running. Wait for it, or interrupt it")]
    AgentRunning,
    #[error("there is no reply to copy yet")]
    NoReply,
    #[error("that writes a Record, so it cannot run in read-only mode")]
    ReadOnly,
    #[error("this conversation has no message yet")]
    NoMessage,
    #[error("a round is open, and only one conversation can finish it. Fork when it has ended")]
    RoundOpen,
}

/// Executes the part of `draft` that the TUI handles, and returns the command for the engine.
pub(crate) fn execute_draft(
    draft: &Draft,
    cx: &mut UiContext,
) -> Result<Option<EngineCommand>, SubmitError> {
    if draft.is_shell_command
        && let Some(command) = draft.text.strip_prefix('!')
    {
        return Ok(Some(EngineCommand::RunShellCommand(command.trim().to_owned())));
    }
    let action = match slash_command::parse_slash_command(&draft.text) {
        // The engine expands a custom command.
        Err(SlashCommandError::Unknown(name))
            if cx.custom_commands.iter().any(|command| command.name == name) =>
        {
            None
        }
        // A message that was submitted just as the card appeared is not about it, and is queued.
        Ok(None)
            if !cx.is_decision_new()
                && let Some(rejection) =
                    EngineCommand::reject_with_feedback(&draft.text, &cx.state) =>
        {
            Some(SlashAction::Engine(rejection))
        }
        result => result?,
    };
    match action {
        Some(SlashAction::Tui(command)) => execute_tui_command(command, cx).map(|()| None),
        Some(SlashAction::Engine(command)) => {
            // This command adds no transcript entry, so it needs its own confirmation.
            if matches!(command, EngineCommand::NewWork) {
                cx.show_info("The next request starts a new work");
            }
            // The header shows the effort, and the next model or conversation inherits it.
            if let (EngineCommand::SetEffort(effort), Some(endpoint)) = (&command, &mut cx.endpoint)
            {
                endpoint.effort = *effort;
            }
            Ok(Some(command))
        }
        None if cx.endpoint.is_none() => {
            cx.open_layer(SetupScreen::new(cx));
            Err(SubmitError::NoModel)
        }
        None => Ok(Some(EngineCommand::send_message(&draft.text))),
    }
}

fn execute_tui_command(command: TuiCommand, cx: &mut UiContext) -> Result<(), SubmitError> {
    match command {
        TuiCommand::ShowDiff(Some(id)) => ReviewScreen::open_batch(id, cx),
        TuiCommand::ShowDiff(None) => ReviewScreen::open_net_changes(cx),
        TuiCommand::Requirements(args) => {
            let request = args.into_request();
            if request.is_some() && cx.mode == Mode::ReadOnly {
                return Err(SubmitError::ReadOnly);
            }
            let workspace = cx.workspace.clone();
            let blob_store = cx.conversation_store.blob_store();
            let load_document = move || match request {
                None => round_runner::load_requirements_overview(&workspace),
                Some((request, reason)) => {
                    round_runner::maintain_requirements(&workspace, &blob_store, request, &reason)
                }
            };
            cx.spawn_task(load_document, |cx, page| cx.open_layer(document::build_page(&page)));
        }
        TuiCommand::SelectConversation
        | TuiCommand::NewConversation
        | TuiCommand::ForkConversation
        | TuiCommand::SelectCheckpoint
            if cx.state.is_running =>
        {
            return Err(SubmitError::AgentRunning);
        }
        TuiCommand::SelectCheckpoint | TuiCommand::ForkConversation
            if cx.state.checkpoints.is_empty() =>
        {
            return Err(SubmitError::NoMessage);
        }
        TuiCommand::SelectCheckpoint => cx.open_layer(RewindScreen::new(&cx.state)),
        TuiCommand::ForkConversation => start_fork(cx)?,
        TuiCommand::SelectConversation => cx.open_layer(ConversationsScreen::new(cx)),
        TuiCommand::NewConversation => cx.effects.push(Effect::SwitchConversation(None)),
        TuiCommand::SelectModel(model) => match cx.endpoint.clone().zip(model) {
            Some((endpoint, model)) => cx.set_endpoint(endpoint.with_model(&model)),
            None => cx.open_layer(SetupScreen::new(cx)),
        },
        TuiCommand::Export(path) => start_export(resolve_export_path(path.as_deref(), cx), cx),
        TuiCommand::CopyLastReply => {
            let reply = find_last_reply(cx.state.transcript.entries());
            cx.copy_to_clipboard(reply.ok_or(SubmitError::NoReply)?.to_owned());
        }
        TuiCommand::Find(query) => cx.open_search_prompt(&query),
        TuiCommand::ShowHelp => cx.open_layer(screens::build_help_page(&cx.keymap)),
        TuiCommand::Quit => cx.effects.push(Effect::Quit),
    }
    Ok(())
}

/// Copies the conversation in the background, and then opens the copy.
fn start_fork(cx: &mut UiContext) -> Result<(), SubmitError> {
    if cx.state.active_round().is_some() {
        return Err(SubmitError::RoundOpen);
    }
    let id = cx.conversation_id.clone().ok_or(SubmitError::NoMessage)?;
    let store = cx.conversation_store.clone();
    cx.spawn_task(
        move || store.fork_conversation(id),
        |cx, fork_id| cx.effects.push(Effect::SwitchConversation(Some(fork_id))),
    );
    Ok(())
}

fn find_last_reply(entries: &[TranscriptEntry]) -> Option<&str> {
    entries.iter().rev().find_map(|entry| match entry {
        TranscriptEntry::Reply { text, .. } if !text.trim().is_empty() => Some(text.as_str()),
        _ => None,
    })
}

/// Resolves `path` against the home directory or the workspace. The default is in the data
/// directory, because an export inside the workspace could change the result of a check.
fn resolve_export_path(path: Option<&str>, cx: &UiContext) -> PathBuf {
    let Some(path) = path else {
        let id = cx.conversation_id.as_ref().map_or("new", |id| id.as_str());
        let entry_count = cx.state.transcript.entries().len();
        return cx.directories.data.join("exports").join(format!("{id}-{entry_count}.md"));
    };
    match path.strip_prefix("~/").zip(std::env::home_dir()) {
        Some((relative_path, home)) => home.join(relative_path),
        None => cx.workspace.root().join(path),
    }
}

fn start_export(path: PathBuf, cx: &mut UiContext) {
    let state = cx.state.clone();
    let blob_store = cx.conversation_store.blob_store();
    let secrets = cx.directories.open_secrets(&cx.workspace);
    let export_conversation = move || {
        let display_path = abbreviate_home(&path);
        match write_new_file(&path, &export::render_markdown(&state, &blob_store, &secrets)) {
            Ok(()) => Ok(format!("Saved as {display_path}")),
            Err(error) => Err(format!("cannot write {display_path}: {error}. Name another file")),
        }
    };
    cx.spawn_task(export_conversation, |cx, message| cx.show_info(message));
}

fn write_new_file(path: &Path, text: &str) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), private_files::create_dir)?;
    File::create_new(path)?.write_all(text.as_bytes())
}
