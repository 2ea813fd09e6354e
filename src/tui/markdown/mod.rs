//! Renders the Markdown of a model reply as terminal rows.

mod renderer;
mod stream;
mod table;

pub(crate) use renderer::{extract_code_blocks, render_markdown};
pub(crate) use stream::StreamRenderer;
pub(crate) use table::Table;
