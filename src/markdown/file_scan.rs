//! Selects the scanners for a file by its type.

use super::anchors::Anchors;
use super::mkdocs_config::is_mkdocs_config;
use super::{Dialect, Document, data_references, directives, parser, scanner};
use crate::document::{is_canvas, is_markdown};
use crate::workspace::RelPath;

/// Whether `path` is a Markdown file, a canvas or a MkDocs config.
pub(crate) fn has_references(path: &RelPath) -> bool {
    is_markdown(path) || is_canvas(path) || is_mkdocs_config(path)
}

/// Scans `text`, the content of `path`.
pub fn scan_document(path: &RelPath, text: &str, dialect: Dialect) -> Document {
    let mut document = Document { anchors: Anchors::new(dialect), ..Document::default() };
    if is_canvas(path) {
        document.references = data_references::scan_canvas(text);
    } else if is_mkdocs_config(path) {
        document.references = data_references::scan_mkdocs_config(path, text);
    } else if is_markdown(path) {
        let is_mdx = path.has_extension(&["mdx"]);
        if let Some(front_matter) = parser::find_front_matter(text) {
            data_references::scan_front_matter(text, front_matter, &mut document);
        }
        scanner::scan_body(text, is_mdx, &mut document);
        directives::scan_directives(text, is_mdx, &mut document);
    }
    document.references.sort_by_key(|reference| reference.offset);
    // The documents of a whole workspace can be in memory together.
    document.references.shrink_to_fit();
    document
}
