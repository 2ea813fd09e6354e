//! The Agent Client Protocol (ACP) server, which lets an editor act as the front end.

mod error;
mod permission;
mod prompt;
mod server;
mod session;
mod session_updates;
mod stdio;

pub(crate) use server::{SessionFactory, serve_stdio};
