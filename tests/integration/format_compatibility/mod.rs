//! Data written by a release must be readable by every later release.
//!
//! The fixtures in this directory are in format 1. Never change or remove a stored value in them:
//! a test that fails here means that users can no longer open their data.

mod conversation;
mod damaged_data;
mod data_directory;
mod newer_data;
mod variant_coverage;
mod variants;
