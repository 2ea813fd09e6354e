//! One module for each subcommand, with its arguments and its entry point.

pub(crate) mod acp;
pub(crate) mod ask;
pub(crate) mod audit;
pub(crate) mod check;
pub(crate) mod completions;
pub(crate) mod demo;
pub(crate) mod doctor;
pub(crate) mod hook;
pub(crate) mod log;
pub(crate) mod man;
pub(crate) mod mcp;
pub(crate) mod rebuild;
pub(crate) mod requirements;
pub(crate) mod rewind;
pub(crate) mod run;
pub(crate) mod tui;
pub(crate) mod undo;
pub(crate) mod verify;
