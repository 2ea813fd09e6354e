//! Finds the references in JSON and YAML: front matter, canvas files and `mkdocs.yml`.

use std::ops::Range;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::anchors::Anchors;
use super::reference::{Quoting, Role, Syntax, is_local_path};
use super::{Dialect, Document, Reference, mkdocs_config, scanner};
use crate::document::yaml::{self, Scalar};
use crate::document::{Diagnostic, is_markdown};
use crate::workspace::RelPath;

/// Adds the wikilinks and file paths of the front matter at `range`, or its syntax error.
pub(crate) fn scan_front_matter(text: &str, range: Range<usize>, document: &mut Document) {
    let front_matter = &text[range.clone()];
    let result = yaml::visit_values(front_matter, |scalar| {
        let (content, quoting) = find_scalar_content(front_matter, scalar);
        let source = front_matter.get(content.clone()).unwrap_or_default();
        // A wikilink is only part of its scalar, so a plain one cannot be given quotes.
        let part_quoting = if quoting == Quoting::Plain { Quoting::None } else { quoting };
        let wikilinks = source.match_indices("[[").filter_map(|(offset, _)| {
            let (reference, _) = Reference::parse_wikilink(source, offset, false)?;
            Some(reference.into_scalar(content.start, part_quoting))
        });
        let path = parse_path_value(front_matter, scalar, Syntax::RelativePath);
        let references = wikilinks.chain(path.filter(has_file_extension));
        document.references.extend(references.map(|reference| reference.shift_by(range.start)));
    });
    if let Err(error) = result {
        let message = format!("front matter is not valid YAML: {}", error.reason);
        document
            .diagnostics
            .push(Diagnostic::from_syntax_error(range.start + error.offset, message));
    }
}

/// Returns the `nav` entries, `docs_dir`, and the other values that may be paths in the site.
pub(crate) fn scan_mkdocs_config(path: &RelPath, text: &str) -> Vec<Reference> {
    let mut references = Vec::new();
    mkdocs_config::visit_settings(path, text, |scalar| {
        let parse_value = |syntax| parse_path_value(text, scalar, syntax);
        let is_page = || RelPath::new(scalar.value).is_ok_and(|path| is_markdown(&path));
        references.extend(match scalar.keys[..] {
            ["docs_dir"] => parse_value(Syntax::RelativePath),
            ["nav", ..] if is_page() => {
                parse_value(Syntax::SitePath).map(|entry| entry.with_role(Role::Required))
            }
            _ => parse_value(Syntax::SitePath).filter(has_file_extension),
        });
    });
    references
}

/// Returns the range of `scalar` without its quotes, and their kind.
fn find_scalar_content(text: &str, scalar: &Scalar) -> (Range<usize>, Quoting) {
    let Range { start, end } = scalar.range;
    match text.get(start..end).unwrap_or_default().as_bytes() {
        [b'"', .., b'"'] => (start + 1..end - 1, Quoting::Double),
        [b'\'', .., b'\''] => (start + 1..end - 1, Quoting::Single),
        source if source == scalar.value.as_bytes() => (start..end, Quoting::Plain),
        _ => (start..end, Quoting::None),
    }
}

/// Returns an optional reference if the whole of `scalar` can be a local path.
fn parse_path_value(text: &str, scalar: &Scalar, syntax: Syntax) -> Option<Reference> {
    let (range, quoting) = find_scalar_content(text, scalar);
    let is_path = quoting != Quoting::None
        && !scalar.value.is_empty()
        && !scalar.value.contains("[[")
        && is_local_path(scalar.value);
    is_path.then(|| Reference {
        quoting,
        ..Reference::new(syntax, scalar.value, range).with_role(Role::Optional)
    })
}

fn has_file_extension(reference: &Reference) -> bool {
    reference.path.rsplit_once('.').is_some_and(|(_, extension)| {
        (1..=8).contains(&extension.len())
            && extension.bytes().all(|byte| byte.is_ascii_alphanumeric())
    })
}

#[derive(Deserialize)]
struct Canvas<'a> {
    #[serde(borrow)]
    nodes: Vec<CanvasNode<'a>>,
}

#[derive(Deserialize)]
struct CanvasNode<'a> {
    #[serde(borrow)]
    file: Option<&'a RawValue>,
    /// The fragment of `file`, with its `#`.
    subpath: Option<&'a RawValue>,
    /// The image of a group.
    background: Option<&'a RawValue>,
    /// The Markdown of a text node.
    text: Option<&'a RawValue>,
}

/// Returns the files of the nodes in a canvas, and the links in its text nodes.
pub(crate) fn scan_canvas(text: &str) -> Vec<Reference> {
    let parse_string = |raw: Option<&RawValue>| {
        let source = raw?.get();
        let value: String = serde_json::from_str(source).ok()?;
        let range = text.substr_range(source)?;
        Some((value, range.start + 1..range.end - 1))
    };
    let create_reference = |(path, range): (String, Range<usize>)| Reference {
        quoting: Quoting::Double,
        ..Reference::new(Syntax::SitePath, &path, range)
    };
    let mut references = Vec::new();
    for node in serde_json::from_str(text).map_or(Vec::new(), |canvas: Canvas| canvas.nodes) {
        references.extend(parse_string(node.background).map(create_reference));
        if let Some(mut reference) = parse_string(node.file).map(create_reference) {
            if let Some((subpath, range)) = parse_string(node.subpath)
                && text[range.clone()].starts_with('#')
                && let Some(span) = &mut reference.span
            {
                reference.fragment = subpath[1..].into();
                span.fragment = range.start + 1..range.end;
            }
            references.push(reference);
        }
        if let Some((_, range)) = parse_string(node.text) {
            let mut note =
                Document { anchors: Anchors::new(Dialect::Obsidian), ..Document::default() };
            scanner::scan_body(&expand_line_breaks(&text[range.clone()]), false, &mut note);
            let links = note.references.into_iter().filter(|link| !link.path.is_empty());
            references.extend(links.map(|link| link.into_scalar(range.start, Quoting::Double)));
        }
    }
    references
}

/// Replaces each `\n` escape in the source of a JSON string with a line break of the same length.
fn expand_line_breaks(source: &str) -> String {
    let parts: Vec<String> = source.split(r"\\").map(|part| part.replace(r"\n", "\r\n")).collect();
    parts.join(r"\\")
}
