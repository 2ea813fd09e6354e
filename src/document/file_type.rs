//! Classifies a file by its name.

use crate::workspace::RelPath;

pub(crate) fn is_markdown(path: &RelPath) -> bool {
    path.has_extension(&["md", "markdown", "mdown", "mkd", "mdx"])
}

/// Whether `path` is a JSON Canvas file, as Obsidian writes them.
pub(crate) fn is_canvas(path: &RelPath) -> bool {
    path.has_extension(&["canvas"])
}

/// Returns the cell delimiters that the CSV or TSV file `path` may use. Empty for any other file.
pub(crate) fn list_cell_delimiters(path: &RelPath) -> &'static [char] {
    if path.has_extension(&["csv", "tsv"]) { &[',', ';', '\t'] } else { &[] }
}

/// Whether `path` names a natural-language document rather than code, data or configuration.
pub(crate) fn is_prose(path: &RelPath) -> bool {
    let name = path.file_name();
    let is_build_input =
        ["requirements", "constraints", "CMakeLists"].iter().any(|prefix| name.starts_with(prefix));
    is_markdown(path)
        || path.has_extension(&["rst", "adoc", "asciidoc", "org", "tex", "rtf"])
        || (path.has_extension(&["txt"]) && !is_build_input)
        || matches!(
            name,
            "README" | "CHANGELOG" | "CHANGES" | "NEWS" | "LICENSE" | "NOTICE" | "TODO"
        )
}

/// Whether `path` has the extension of a programming language.
pub(crate) fn is_source_code(path: &RelPath) -> bool {
    path.has_extension(&[
        "bash", "c", "cc", "cjs", "cpp", "cs", "ex", "exs", "go", "h", "hpp", "java", "js", "jsx",
        "kt", "lua", "mjs", "php", "py", "rb", "rs", "scala", "sh", "swift", "ts", "tsx", "zig",
    ])
}
