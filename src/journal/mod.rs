//! An append-only list of JSON entries that survives a process kill and detects truncation.
//!
//! A journal is a directory that contains:
//!
//! - `events`: the sled database.
//! - `long`: the entries that are too large for sled to store durably.
//! - `mark`: the expected entry count and database size.
//! - `lock`: the lock file that gives one process write access.

mod append_log;
mod entry_store;
mod error;
mod length_marker;
mod lock;
#[cfg(test)]
mod tests;

pub use append_log::Journal;
pub(crate) use append_log::{JournalContents, Truncation};
pub(crate) use error::JournalError;
pub(crate) use lock::acquire_lock;
