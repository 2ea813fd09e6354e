//! One item of an outline.

use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum NodeKind {
    Test,
    /// A class, module, `impl` or `describe` block. Only a suite has children.
    Suite,
    Import,
    /// A function or a type, whose definition runs nothing.
    Definition,
    Variable,
    /// Something that applies to the tests beside it without being named by them, such as `setUp`.
    Hook,
    /// Something that describes the file, such as its `package` line or its docstring.
    Preamble,
    Statement,
}

#[derive(Debug, Clone)]
pub(crate) struct Node<'a> {
    pub kind: NodeKind,
    /// The identifier or the title. It is empty if the node has none.
    pub name: &'a str,
    /// The indices of its tokens, including its decorators or attributes.
    pub tokens: Range<usize>,
    /// The index of the first token after its decorators or attributes.
    pub keyword_index: usize,
    /// The indices of the tokens inside a suite or a Python function.
    pub body: Range<usize>,
    pub children: Vec<Node<'a>>,
}

impl<'a> Node<'a> {
    pub(super) fn new(kind: NodeKind, name: &'a str, tokens: Range<usize>) -> Self {
        let body = tokens.end..tokens.end;
        Self { kind, name, keyword_index: tokens.start, tokens, body, children: Vec::new() }
    }

    pub(crate) fn get_attributes(&self) -> Range<usize> {
        self.tokens.start..self.keyword_index
    }

    /// Returns the indices of the tokens before the body.
    pub(crate) fn get_header(&self) -> Range<usize> {
        self.tokens.start..self.body.start
    }

    pub(crate) fn has_tests(&self) -> bool {
        self.kind == NodeKind::Test || self.children.iter().any(Self::has_tests)
    }
}

/// Lists the nodes that are not suites, in source order.
pub(crate) fn list_leaves<'n, 'a>(nodes: &'n [Node<'a>]) -> Vec<&'n Node<'a>> {
    let expand = |node: &'n Node<'a>| match node.kind {
        NodeKind::Suite => list_leaves(&node.children),
        _ => vec![node],
    };
    nodes.iter().flat_map(expand).collect()
}
