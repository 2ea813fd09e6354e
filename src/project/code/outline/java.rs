//! The outline of Java and C#, with the conventions of JUnit, TestNG, xUnit, NUnit and MSTest.

use std::ops::Range;

use super::{Code, Node, NodeKind};

const TEST_ANNOTATIONS: &[&str] = &[
    "Test",
    "ParameterizedTest",
    "RepeatedTest",
    "TestFactory",
    "TestTemplate",
    "Property",
    "Fact",
    "Theory",
    "TestMethod",
    "DataTestMethod",
    "TestCase",
    "TestCaseSource",
];
/// The methods that a runner calls although they have no annotation.
const HOOK_NAMES: &[&str] =
    &["setUp", "tearDown", "suite", "Dispose", "DisposeAsync", "InitializeAsync"];
const TYPE_KEYWORDS: &[&str] = &["class", "interface", "record", "struct", "enum", "namespace"];

/// Parses the first declaration or member in `range`.
pub(super) fn parse_node<'a>(code: &Code<'a>, range: Range<usize>) -> Node<'a> {
    let keyword_index = skip_annotations(code, range.clone());
    let delimiter = code.find_top_level(keyword_index..range.end, &["{", ";", "=", "=>"]);
    let header = keyword_index..delimiter.unwrap_or(range.end);
    let block = delimiter.filter(|&index| code.get_text(index) == "{");
    // A C# property may have an initializer after its block.
    let end = match block.map(|block| code.skip_group(block)) {
        Some(block_end) if code.get_text(block_end) != "=" => block_end,
        _ => code.find_top_level(header.end..range.end, &[";"]).map_or(range.end, |end| end + 1),
    };
    let mut node = Node::new(NodeKind::Statement, "", range.start..end);
    node.keyword_index = keyword_index;
    let parameters = code.find_top_level(header.clone(), &["("]);
    let type_keyword =
        code.find_top_level(header.start..parameters.unwrap_or(header.end), TYPE_KEYWORDS);
    match code.get_text(keyword_index) {
        "import" | "using" => node.kind = NodeKind::Import,
        "package" | "namespace" if block.is_none() => node.kind = NodeKind::Preamble,
        _ if let Some(type_keyword) = type_keyword => {
            node.name = code.get_identifier(type_keyword + 1);
            node.kind = NodeKind::Suite;
            if let Some(block) = block {
                node.body = code.get_group_content(block);
            }
        }
        _ => {
            node.name = code.get_identifier(parameters.unwrap_or(header.end).saturating_sub(1));
            node.kind = classify_member(code, &node, header, parameters.is_some());
        }
    }
    node
}

fn classify_member(code: &Code, node: &Node, header: Range<usize>, is_method: bool) -> NodeKind {
    let is_junit3_test =
        node.name.starts_with("test") && code.matches_at(header.start, &["public", "void"]);
    if is_method && (code.contains_any(node.get_attributes(), TEST_ANNOTATIONS) || is_junit3_test) {
        NodeKind::Test
    } else if header.len() < 2 || node.name.is_empty() {
        // An initializer block.
        NodeKind::Statement
    } else if !node.get_attributes().is_empty()
        || HOOK_NAMES.contains(&node.name)
        || !code.contains_any(header, &["private", "static"])
    {
        NodeKind::Hook
    } else if is_method {
        NodeKind::Definition
    } else {
        NodeKind::Variable
    }
}

fn skip_annotations(code: &Code, range: Range<usize>) -> usize {
    let mut index = range.start;
    while index < range.end {
        match code.get_text(index) {
            "[" => index = code.skip_group(index),
            "@" | "." if !matches!(code.get_identifier(index + 1), "" | "interface") => {
                index += 2;
                if code.get_text(index) == "(" {
                    index = code.skip_group(index);
                }
            }
            _ => break,
        }
    }
    index.min(range.end)
}
