//! The outline of a file: its tests, suites, imports and other definitions.

mod go;
mod java;
mod javascript;
mod node;
mod python;
mod rust;

use std::ops::Range;

pub(crate) use self::node::{Node, NodeKind, list_leaves};
use super::{Code, Language, TokenKind};

/// Suites that are nested deeper have no outline. The limit bounds every recursion over nodes.
const MAX_DEPTH: usize = 16;

impl<'a> Code<'a> {
    /// Returns `None` for a language of which only the tokens are read, and for excessive nesting.
    pub(crate) fn build_outline(&self) -> Option<Vec<Node<'a>>> {
        self.parse_nodes(0..self.tokens.len(), 0)
    }

    fn parse_nodes(&self, mut range: Range<usize>, depth: usize) -> Option<Vec<Node<'a>>> {
        if depth > MAX_DEPTH {
            return None;
        }
        let mut nodes = Vec::new();
        while !range.is_empty() {
            let mut node = match self.language {
                _ if self.has_kind(range.start, TokenKind::Directive) => {
                    Node::new(NodeKind::Preamble, "", range.start..range.start + 1)
                }
                Language::Python => python::parse_node(self, range.clone(), depth),
                Language::Rust => rust::parse_node(self, range.clone()),
                Language::Go => go::parse_node(self, range.clone()),
                Language::JavaScript => javascript::parse_node(self, range.clone()),
                Language::Java | Language::CSharp => java::parse_node(self, range.clone()),
                Language::OtherWithSlashComments | Language::OtherWithHashComments => return None,
            };
            if node.kind == NodeKind::Suite {
                node.children = self.parse_nodes(node.body.clone(), depth + 1)?;
            }
            range.start = node.tokens.end;
            nodes.push(node);
        }
        Some(nodes)
    }

    /// Returns the end of the first statement in `range`, in a language with optional semicolons.
    pub(crate) fn find_statement_end(&self, range: Range<usize>) -> usize {
        let is_boundary = |&index: &usize| {
            let previous = &self.tokens[index - 1];
            let next = &self.tokens[index];
            let can_end = previous.kind != TokenKind::Punctuation || previous.is_closer();
            let can_start = next.kind != TokenKind::Punctuation
                && !matches!(next.text, "else" | "catch" | "finally" | "from");
            previous.text == ";" || (next.starts_line() && can_end && can_start)
        };
        self.walk_top_level(range.clone()).skip(1).find(is_boundary).unwrap_or(range.end)
    }

    /// Returns the indices inside the group that the token at `opener` opens.
    pub(crate) fn get_group_content(&self, opener: usize) -> Range<usize> {
        opener + 1..self.get_partner(opener).max(opener + 1)
    }

    /// Returns the text of the token at `index` if it is an identifier, or an empty string.
    fn get_identifier(&self, index: usize) -> &'a str {
        if self.has_kind(index, TokenKind::Identifier) { self.get_text(index) } else { "" }
    }
}
