//! Black-box tests of the real binary against a mock model server on loopback.
#![allow(clippy::unwrap_used)]

mod acp;
mod acp_responses;
mod approvals;
mod architecture;
mod attachments;
mod audit;
mod changes;
mod check;
mod commands;
mod documentation;
mod documents;
mod endpoints;
mod environment;
mod external_formats;
mod format_compatibility;
mod git_workflow;
mod harness;
mod instructions_and_cli;
mod journal;
mod mcp_config;
mod planning;
mod recovery;
mod rewind;
mod rounds;
mod safeguards;
mod secrets;
mod slash_commands;
mod task;
mod tools;
mod tui;
mod verdicts;
mod verification;
