//! Exports a conversation as Markdown or JSON, and an audit as Markdown or JUnit XML.

mod audit;
pub(crate) mod json;
mod markdown;

pub(crate) use audit::{build_audit_junit, render_audit_markdown};
pub(crate) use markdown::format_report_table;
pub use markdown::render_markdown;
