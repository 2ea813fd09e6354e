//! Finds what a site generator processes before or beside Markdown: includes, imports and IDs.

use regex::{Regex, regex};

use super::reference::{Role, Syntax};
use super::{Dialect, Document, Reference};
use crate::document::is_markdown;
use crate::workspace::RelPath;

pub(crate) fn scan_directives(text: &str, is_mdx: bool, document: &mut Document) {
    let dialect = document.anchors.dialect;
    let mut add_paths = |pattern: &Regex, syntax, role| {
        for path in pattern.captures_iter(text).filter_map(|captures| captures.name("path")) {
            let reference = Reference::new(syntax, path.as_str(), path.range());
            document.anchors.included_pages.extend(is_page(&reference).then(|| reference.clone()));
            document.references.push(reference.with_role(role));
        }
    };
    match dialect {
        Dialect::MdBook { .. } => {
            // mdBook expands these in code blocks too. A backslash escapes the rest of the line.
            let include = regex!(
                r"\\\{\{#.*\}\}|\{\{\s*#(?:include|rustdoc_include|playground)\s+(?<path>[^\s:}]+)[^}]*\}\}"
            );
            add_paths(include, Syntax::Include, Role::Required);
        }
        Dialect::MkDocs { .. } => {
            // The base path of a snippet is configurable, so one that is not found may be valid.
            let snippet = regex!(r#"-+8<-+[ \t]+["'](?<path>[^"':\n]+)"#);
            add_paths(snippet, Syntax::ProjectPath, Role::Optional);
        }
        _ => {}
    }
    if is_mdx {
        let import = regex!(r#"(?:from |import |require\()["'](?<path>\.\.?/[^"'\n]+)["']"#);
        add_paths(import, Syntax::RelativePath, Role::Optional);
    }
    if dialect.is_generator() {
        let attribute_list = regex!(r"\{(?::|:?[^{}\n]*\s)?#([^\s{}]+)[^{}\n]*\}");
        let ids = attribute_list.captures_iter(text).map(|captures| captures[1].into());
        document.anchors.ids.extend(ids);
    }
    if dialect.is_generator() && !matches!(dialect, Dialect::MdBook { .. }) {
        // Snippet blocks, and the includes of Jinja, Liquid, Hugo and VitePress.
        let generated_content = regex!(
            r"(?m)^[ \t]*(?:-+8<-+[ \t]*\r?$|\{%-? *include|\{!|\{\{\s*(?:[<%]|\w+\()|<!-- *@include)"
        );
        let is_api_page = matches!(dialect, Dialect::MkDocs { .. }) && text.contains("::: ");
        document.anchors.is_incomplete |= is_api_page || generated_content.is_match(text);
    }
}

fn is_page(reference: &Reference) -> bool {
    RelPath::new(reference.path.trim_start_matches(['.', '/'])).is_ok_and(|path| is_markdown(&path))
}
