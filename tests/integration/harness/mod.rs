//! Runs the real binary in a temporary workspace and home directory, against a mock model server.

mod editor;
mod model_server;
mod process;
mod responses;
mod test_harness;
mod wait;

pub(crate) use editor::MockEditor;
pub(crate) use process::{ChildGuard, ProcessOutput};
pub(crate) use responses::*;
pub(crate) use serde_json::{Value, json};
pub(crate) use test_harness::{API_KEY, REQUEST, TestHarness, write_file};
pub(crate) use wait::wait_until;
