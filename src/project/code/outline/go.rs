//! The outline of Go, with the conventions of `go test`.

use std::ops::Range;

use super::{Code, Node, NodeKind};

const TEST_PREFIXES: &[&str] = &["Test", "Benchmark", "Fuzz", "Example"];
/// A package that redefines one of these changes its meaning in every file.
const PREDECLARED_NAMES: &[&str] = &[
    "append", "cap", "clear", "close", "copy", "delete", "false", "len", "make", "max", "min",
    "new", "nil", "panic", "recover", "true",
];

/// Parses the first declaration in `range`.
pub(super) fn parse_node<'a>(code: &Code<'a>, range: Range<usize>) -> Node<'a> {
    let start = range.start;
    let end = code.find_statement_end(range);
    let keyword = code.get_text(start);
    let is_method = code.matches_at(start, &["func", "("]);
    let name = code.get_identifier(if is_method { code.skip_group(start + 1) } else { start + 1 });
    let is_package_wide = matches!(name, "init" | "TestMain") || PREDECLARED_NAMES.contains(&name);
    let kind = match keyword {
        _ if is_package_wide && !is_method => NodeKind::Statement,
        "package" => NodeKind::Preamble,
        "import" => NodeKind::Import,
        "func" if TEST_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) => NodeKind::Test,
        // A method changes which interfaces its type implements.
        "func" if is_method => NodeKind::Statement,
        "func" | "type" | "const" => NodeKind::Definition,
        "var" => NodeKind::Variable,
        _ => NodeKind::Statement,
    };
    Node::new(kind, name, start..end)
}
