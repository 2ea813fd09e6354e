//! Surety changes a directory of code or notes, and checks the real result before it says done.
//!
//! `docs/architecture.md` is the map of these modules and of the invariants between them.

mod acp;
mod agent;
mod change;
mod cli;
mod config;
mod conversation;
mod demo;
mod document;
mod engine;
mod export;
mod fault_injection;
mod flat_schema;
mod id;
#[doc(hidden)]
pub mod internals;
mod journal;
mod logging;
mod markdown;
mod mcp;
mod model;
mod project;
mod round;
mod round_runner;
mod session;
mod shell;
mod storage;
mod stored_json;
mod task;
mod text_format;
mod tools;
mod tui;
mod verify;
mod work;
mod workspace;

use std::process::ExitCode;

/// Runs Surety with the arguments of the current process, and returns its exit code.
pub fn main() -> ExitCode {
    shell::run_helper_if_requested().unwrap_or_else(cli::main)
}
