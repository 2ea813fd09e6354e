//! The outline of JavaScript and TypeScript, with the conventions of their test runners.

use std::ops::Range;

use super::{Code, Node, NodeKind, TokenKind};

const TEST_FUNCTIONS: &[&str] = &["test", "it", "specify", "xtest", "xit", "fit"];
const SUITE_FUNCTIONS: &[&str] = &["describe", "suite", "context", "xdescribe", "fdescribe"];
const HOOK_FUNCTIONS: &[&str] =
    &["before", "after", "beforeEach", "afterEach", "beforeAll", "afterAll"];

/// Parses the first statement in `range`.
pub(super) fn parse_node<'a>(code: &Code<'a>, range: Range<usize>) -> Node<'a> {
    let tokens = range.start..code.find_statement_end(range);
    let end = tokens.end - usize::from(code.get_text(tokens.end - 1) == ";");
    let is_keyword = |&index: &usize| !matches!(code.get_text(index), "export" | "async" | "await");
    let start = (tokens.start..end).find(is_keyword).unwrap_or(tokens.start);
    let name = code.get_identifier(start + 1);
    let mut node = match code.get_text(start) {
        "import" => Node::new(NodeKind::Import, "", tokens),
        "function" | "class" | "type" | "interface" | "enum" => {
            Node::new(NodeKind::Definition, name, tokens)
        }
        "const" | "let" | "var" => Node::new(classify_variable(code, start..end), name, tokens),
        _ if end <= start + 1 => Node::new(NodeKind::Preamble, "", tokens),
        _ => parse_call(code, start..end, tokens),
    };
    node.keyword_index = start;
    node
}

fn classify_variable(code: &Code, statement: Range<usize>) -> NodeKind {
    let Some(operator) = code.find_top_level(statement.clone(), &["="]) else {
        return NodeKind::Variable;
    };
    let value = operator + 1;
    if code.matches_at(value, &["require", "("])
        && code.find_top_level(code.skip_group(value + 1)..statement.end, &["(", ","]).is_none()
    {
        NodeKind::Import
    } else if !code.has_kind(statement.start + 1, TokenKind::Identifier) {
        // Destructuring binds names that the node does not list.
        NodeKind::Hook
    } else if code.find_top_level(value..statement.end, &["=>", "function"]).is_some() {
        NodeKind::Definition
    } else {
        NodeKind::Variable
    }
}

/// Parses a `statement` such as `test.each(rows)("title", callback)`.
fn parse_call<'a>(code: &Code<'a>, statement: Range<usize>, tokens: Range<usize>) -> Node<'a> {
    let mut node = Node::new(NodeKind::Statement, "", tokens);
    let callee =
        Vec::from_iter(code.walk_top_level(statement.clone()).map(|index| code.get_text(index)));
    let calls_any = |functions: &[&str]| callee.iter().any(|name| functions.contains(name));
    let is_chain = |index| {
        code.has_kind(index, TokenKind::Identifier)
            || code.has_kind(index, TokenKind::String)
            || matches!(code.get_text(index), "." | "(")
    };
    if callee.last() == Some(&"(") && code.walk_top_level(statement.clone()).all(is_chain) {
        let arguments = code.get_group_content(code.get_partner(statement.end - 1));
        let first_argument = code.get_text(arguments.start);
        let has_title = code.has_kind(arguments.start, TokenKind::String);
        node.name = strip_quotes(first_argument);
        let block =
            code.walk_top_level(arguments).filter(|&index| code.get_text(index) == "{").last();
        if calls_any(HOOK_FUNCTIONS) || matches!(callee[0], "jest" | "vi") {
            node.kind = NodeKind::Hook;
        } else if let Some(block) = block
            && calls_any(SUITE_FUNCTIONS)
            && matches!(code.get_previous_text(block), "=>" | ")")
        {
            node.kind = NodeKind::Suite;
            node.body = code.get_group_content(block);
        } else if calls_any(TEST_FUNCTIONS) && has_title {
            node.kind = NodeKind::Test;
        }
    }
    // A loop that defines tests.
    if node.kind == NodeKind::Statement
        && calls_any(&["for", "forEach"])
        && TEST_FUNCTIONS.iter().any(|name| code.contains(statement.clone(), &[name, "("]))
    {
        node.kind = NodeKind::Hook;
    }
    node
}

fn strip_quotes(text: &str) -> &str {
    let strip = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    ['\'', '"', '`'].into_iter().find_map(strip).unwrap_or(text)
}
