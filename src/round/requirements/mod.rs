//! The project's requirement tree, and a round's unconfirmed edits to it.

mod draft;
mod tree;

pub(crate) use draft::Draft;
pub(crate) use tree::{RequirementChange, RequirementNode, RequirementTree};
