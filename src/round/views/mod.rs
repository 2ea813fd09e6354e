//! Renders proposals, Records and Artifacts as [`Document`]s, which the TUI, the agent's prompts
//! and the Markdown files all use.

mod artifacts;
mod document;
mod markdown;
mod project;
mod proposals;
mod revision;
mod round_page;
mod sections;
mod state_summary;
mod verdicts;

pub use document::Document;
pub(crate) use document::{Line, LineMarker, Proposal, Section};
pub(crate) use project::{
    render_digest, render_findings_digest, render_overview, search_requirements,
};
pub(crate) use proposals::{build_solution_proposal, build_specification_proposal};
pub use round_page::render_round_page;
pub(crate) use state_summary::render_state_summary;
