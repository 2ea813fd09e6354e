//! End-to-end tests of rounds.

mod confirmation;
mod cost;
mod earlier_acceptance;
mod findings;
pub(crate) mod fixture;
mod implementation;
mod lifecycle;
mod maintenance;
mod records;
mod revision;
mod validation;
mod verify_command;
