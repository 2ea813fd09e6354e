//! The non-interactive front end: sends a command and prints events until the engine is idle.

mod client;
mod json;
mod text;

pub(crate) use client::{HeadlessClient, OutputFormat};
