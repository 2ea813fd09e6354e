//! One module for each family of check results.

pub(super) mod command_criterion;
pub(super) mod consistency;
pub(super) mod content;
pub(super) mod coverage;
mod dropped_tests;
pub(super) mod effect;
pub(super) mod existence;
pub(super) mod expectations;
pub(super) mod links;
pub(super) mod removed_paths;
pub(super) mod source_syntax;
pub(super) mod standing_check;
pub(super) mod structure;
