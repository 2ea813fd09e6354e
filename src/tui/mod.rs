//! The full-screen front end.
//!
//! [`App`] is a state machine without terminal I/O: a stack of layers with the chat at the bottom.
//! The event loop passes it input and engine updates, draws its frames and executes its effects.
//! Blocking operations run in background tasks.

mod action;
mod app;
mod background_task;
mod cache;
mod chat;
mod composer;
mod context;
mod editor;
mod effect;
mod engine_host;
mod event_loop;
mod exit;
mod footer;
mod fuzzy;
mod highlight;
mod input;
mod key_name;
mod keymap;
mod layout;
mod line_wrap;
mod markdown;
mod prompt;
mod screens;
mod scroll;
mod selection;
mod signals;
mod startup;
mod styles;
mod terminal;
#[cfg(test)]
mod tests;
mod text;
mod text_input;
mod theme;
mod transient_state;

pub use app::App;
pub use context::UiContext;
pub(crate) use exit::ExitReason;
pub(crate) use keymap::Keymap;
pub(crate) use startup::{StartScreen, has_terminal, run_tui};
pub use terminal::encode_changed_rows;
pub use theme::Palette;
