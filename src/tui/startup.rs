//! Opens the first conversation and starts the event loop.

use std::convert::Infallible;
use std::io::{self, IsTerminal};

use super::app::App;
use super::context::UiContext;
use super::event_loop::EventLoop;
use super::exit::{ExitReason, TuiError};
use super::keymap::Keymap;
use super::screens::{ConversationsScreen, SetupScreen};
use crate::conversation::{Event, NoticeLevel};
use crate::engine::{Engine, SessionOptions, slash_command};
use crate::storage::ConversationSelector;
use crate::task::create_runtime;
use crate::workspace::git::Git;

/// The screen that the TUI shows first.
pub(crate) enum StartScreen {
    New,
    Resume(ConversationSelector),
    ConversationList,
    /// A scripted demo. `notice` explains it, and `request` prefills the composer.
    Demo {
        notice: &'static str,
        request: String,
    },
}

/// Returns whether stdin and stdout are a terminal that supports the TUI.
pub(crate) fn has_terminal() -> bool {
    let is_dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
    !is_dumb && io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// Runs the TUI until the user exits it.
pub(crate) fn run_tui(
    options: SessionOptions,
    start_screen: StartScreen,
) -> Result<ExitReason, TuiError> {
    if !has_terminal() {
        return Err(TuiError::NoTerminal);
    }
    let keymap = Keymap::from_config(&options.config.keys).map_err(|error| TuiError::Keymap {
        config_path: options.directories.config_file(),
        error,
    })?;
    let selector = match &start_screen {
        StartScreen::Resume(selector) => Some(selector),
        _ => None,
    };
    let (engine, conversation) = Engine::open(options.clone(), selector)?;

    let mut cx = UiContext::new(
        options.workspace.clone(),
        options.directories.clone(),
        options.config.clone(),
    );
    cx.context_window = options.endpoint.as_ref().and_then(|endpoint| endpoint.context_window);
    cx.custom_commands = slash_command::list_custom_commands(&options.workspace);
    cx.branch = Git::discover(&options.workspace).and_then(|git| git.describe_head());
    cx.keymap = keymap;
    cx.mode = options.policy.mode;
    cx.endpoint = options.endpoint.clone();
    let mut app = App::new(cx);
    app.show_conversation(conversation);
    match start_screen {
        StartScreen::New if options.endpoint.is_none() => {
            app.cx.open_layer(SetupScreen::new(&app.cx));
        }
        StartScreen::New => announce_open_round(&mut app.cx),
        StartScreen::Resume(_) => {}
        StartScreen::ConversationList => app.cx.open_layer(ConversationsScreen::new(&app.cx)),
        StartScreen::Demo { notice, request } => {
            app.cx.workspace_label = "demo, in a temporary workspace".to_owned();
            app.cx.apply_event(&Event::notice(NoticeLevel::Info, notice));
            app.chat.composer.set_text(&request);
        }
    }

    create_runtime()?.block_on(async { EventLoop::new(options, engine, app)?.run().await })
}

/// Adds a notice about the latest conversation of the workspace that has an unfinished round.
fn announce_open_round(cx: &mut UiContext) {
    let store = cx.conversation_store.clone();
    let format_notice = move || {
        let notice = store.list_conversations().into_iter().find_map(|metadata| {
            Some(format!(
                "Round {} is unfinished, in the conversation \"{}\". Open it with /resume, or \
                 `surety resume {}`",
                metadata.open_round?, metadata.title, metadata.id
            ))
        });
        Ok::<_, Infallible>(notice)
    };
    cx.spawn_task(format_notice, |cx, notice| {
        if let Some(text) = notice {
            cx.apply_event(&Event::notice(NoticeLevel::Warning, text));
        }
    });
}
