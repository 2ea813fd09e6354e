//! The outline of Python, with the conventions of pytest and unittest.

use std::ops::Range;

use super::{Code, Node, NodeKind, TokenKind};

/// The lowercase prefixes of the module-level names that a runner looks up.
const HOOK_PREFIXES: &[&str] = &["setup", "teardown", "pytest", "load_tests", "__"];

/// Parses the first statement in `range`, which is inside `depth` classes.
pub(super) fn parse_node<'a>(code: &Code<'a>, range: Range<usize>, depth: usize) -> Node<'a> {
    let column = code.tokens[range.start].indentation.unwrap_or(usize::MAX);
    let starts_statement =
        |&index: &usize| code.tokens[index].indentation.is_some_and(|other| other <= column);
    let find_next_statement = |start: usize| {
        code.walk_top_level(start..range.end).skip(1).find(starts_statement).unwrap_or(range.end)
    };
    let mut keyword_index = range.start;
    let mut end = find_next_statement(keyword_index);
    while code.get_text(keyword_index) == "@" && end < range.end {
        keyword_index = end;
        end = find_next_statement(keyword_index);
    }
    let mut node = Node::new(NodeKind::Statement, "", range.start..end);
    node.keyword_index = keyword_index;
    let start = keyword_index + usize::from(code.get_text(keyword_index) == "async");
    let first = code.get_identifier(start);
    match first {
        "def" | "class" => {
            node.name = code.get_identifier(start + 1);
            node.body = code.find_top_level(start..end, &[":"]).map_or(end, |colon| colon + 1)..end;
            let is_fixture = code.contains(node.get_attributes(), &["fixture"]);
            node.kind = match first {
                "class" => NodeKind::Suite,
                _ if is_fixture => NodeKind::Hook,
                _ if node.name.starts_with("test") => NodeKind::Test,
                _ => NodeKind::Definition,
            };
        }
        _ if code.find_top_level(start..end, &[";"]).is_some() => {}
        "import" | "from" => node.kind = NodeKind::Import,
        "pass" => node.kind = NodeKind::Preamble,
        "if" if code.matches_at(start + 1, &["__name__", "=="]) => node.kind = NodeKind::Preamble,
        "try" | "except" | "else" | "finally" => {}
        _ if code.has_kind(end - 1, TokenKind::String) && end <= start + 2 => {
            node.kind = NodeKind::Preamble;
        }
        _ if !first.is_empty() && matches!(code.get_text(start + 1), "=" | ":") => {
            node.kind = NodeKind::Variable;
            node.name = first;
        }
        _ => {}
    }
    // A member of a class may override one of its base class, such as `run` or `assertEqual`.
    let lowercase_name = node.name.to_ascii_lowercase();
    let is_implicit =
        depth > 0 || HOOK_PREFIXES.iter().any(|start| lowercase_name.starts_with(start));
    if is_implicit && matches!(node.kind, NodeKind::Definition | NodeKind::Variable) {
        node.kind = NodeKind::Hook;
    }
    node
}
