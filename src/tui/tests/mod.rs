//! Tests of the whole TUI, driven by input and engine events without a terminal or an engine.

mod approval;
mod cards;
mod citations;
mod fixtures;
mod harness;
mod rewind;
mod screen_snapshots;
mod submission;
mod typing;
mod workflow_fixtures;
