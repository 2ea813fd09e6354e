//! The outline of Rust, and which of its items exist only in a test build.

use std::ops::Range;

use super::{Code, Node, NodeKind, TokenKind};
use crate::project::names::has_test_word;

/// The attributes that define a test, besides those whose name ends with `_test`.
const TEST_ATTRIBUTES: &[&str] = &["test", "rstest", "test_case", "quickcheck", "proptest"];

/// Parses the first item in `range`.
pub(super) fn parse_node<'a>(code: &Code<'a>, range: Range<usize>) -> Node<'a> {
    if code.matches_at(range.start, &["#", "!", "["]) {
        return Node::new(NodeKind::Preamble, "", range.start..code.skip_group(range.start + 2));
    }
    let mut index = range.start;
    while code.matches_at(index, &["#", "["]) {
        index = code.skip_group(index + 1);
    }
    let keyword_index =
        code.walk_top_level(index..range.end).find(|&index| !is_qualifier(code, index));
    let Some(keyword_index) = keyword_index else {
        return Node::new(NodeKind::Statement, "", range);
    };
    let keyword = code.get_text(keyword_index);
    let has_value = matches!(keyword, "use" | "const" | "static" | "type" | "let");
    // A brace after `<` or `,` is a const argument, as in `Buffer<{ N }>`.
    let is_terminator = |&index: &usize| match code.get_text(index) {
        "{" => !has_value && !matches!(code.get_text(code.skip_group(index)), ">" | ","),
        text => text == ";",
    };
    let terminator = code.walk_top_level(keyword_index..range.end).find(is_terminator);
    let end = terminator.map_or(range.end, |terminator| code.skip_group(terminator));
    let block = terminator.filter(|&terminator| code.get_text(terminator) == "{");

    let mut node = Node::new(NodeKind::Definition, "", range.start..end);
    node.keyword_index = keyword_index;
    node.name = code.get_identifier(keyword_index + 1);
    let mut is_suite = false;
    match keyword {
        "use" => node.kind = NodeKind::Import,
        "fn" if list_attributes(code, &node).any(|name| is_test_attribute(code, name)) => {
            node.kind = NodeKind::Test;
        }
        "mod" => is_suite = true,
        "impl" | "trait" => {
            node.name = code.get_source(keyword_index..block.unwrap_or(end));
            is_suite = true;
        }
        "macro_rules" | "crate" => node.name = code.get_identifier(keyword_index + 2),
        "fn" | "struct" | "enum" | "union" | "const" | "static" | "type" => {}
        _ => {
            // A macro such as `proptest!` may hold items.
            node.kind = NodeKind::Statement;
            node.name = code.get_source(keyword_index..(keyword_index + 2).min(end));
            is_suite =
                block.is_some_and(|block| has_test_items(code, code.get_group_content(block)));
        }
    }
    if is_suite && let Some(block) = block {
        node.kind = NodeKind::Suite;
        node.body = code.get_group_content(block);
    }
    node
}

fn is_qualifier(code: &Code, index: usize) -> bool {
    match code.get_text(index) {
        "pub" | "async" | "unsafe" | "extern" | "default" => true,
        "(" => code.get_previous_text(index) == "pub",
        "const" => matches!(code.get_text(index + 1), "fn" | "unsafe" | "async" | "extern"),
        _ => code.has_kind(index, TokenKind::String),
    }
}

fn has_test_items(code: &Code, range: Range<usize>) -> bool {
    code.walk_top_level(range).any(|index| code.matches_at(index, &["#", "[", "test", "]"]))
}

/// Lists the index of the first token inside each attribute of `node`.
fn list_attributes(code: &Code, node: &Node) -> impl Iterator<Item = usize> {
    let openers = code.walk_top_level(node.get_attributes());
    openers.filter(|&index| code.get_text(index) == "[").map(|opener| opener + 1)
}

fn is_test_attribute(code: &Code, mut index: usize) -> bool {
    while code.get_text(index + 1) == "::" {
        index += 2;
    }
    let name = code.get_text(index);
    TEST_ATTRIBUTES.contains(&name) || name.ends_with("_test")
}

/// Whether the attribute at `index` is `cfg(test)`, or `cfg(all(…))` with `test` as an operand.
fn requires_test_build(code: &Code, index: usize) -> bool {
    code.matches_at(index, &["cfg", "(", "test"])
        || (code.matches_at(index, &["cfg", "(", "all", "("])
            && code.find_top_level(code.get_group_content(index + 3), &["test"]).is_some())
}

impl Code<'_> {
    /// Whether the Rust item `node` exists only for tests.
    pub(crate) fn is_test_only(&self, node: &Node) -> bool {
        let is_test_by_content = match self.get_text(node.keyword_index) {
            "macro_rules" => {
                self.contains(node.tokens.clone(), &["#", "[", "test", "]"])
                    && !self.contains(node.get_attributes(), &["macro_export"])
            }
            "mod" => node.name == "tests" || self.has_inner_test_attribute(&node.children),
            _ => node.kind == NodeKind::Statement && has_test_word(node.name),
        };
        node.kind == NodeKind::Test
            || is_test_by_content
            || list_attributes(self, node).any(|index| requires_test_build(self, index))
    }

    /// Whether `nodes`, the content of a Rust module, have `#![cfg(test)]`.
    pub(crate) fn has_inner_test_attribute(&self, nodes: &[Node]) -> bool {
        let mut attributes = nodes.iter().filter(|node| node.kind == NodeKind::Preamble);
        attributes.any(|node| requires_test_build(self, node.tokens.start + 3))
    }

    /// Returns the test-only items among the Rust `nodes`, inside the suites that enclose them.
    pub(crate) fn select_test_items<'a>(&self, nodes: &[Node<'a>]) -> Vec<Node<'a>> {
        let select = |node: &Node<'a>| {
            if self.is_test_only(node) {
                return Some(node.clone());
            }
            let children = self.select_test_items(&node.children);
            (!children.is_empty()).then(|| Node { children, ..node.clone() })
        };
        nodes.iter().filter_map(select).collect()
    }
}
