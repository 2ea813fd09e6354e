//! Exchanges the test-only items of two revisions of a Rust file.

use std::collections::HashSet;

use super::sections::{Section, SectionKind, TextCursor, combine_sections};
use crate::project::code::{Binding, Code, Language, Node, NodeKind, list_leaves};

struct RustFile<'a> {
    code: Code<'a>,
    outline: Vec<Node<'a>>,
}

pub(super) fn combine_items([source, tests]: [&str; 2]) -> Option<String> {
    let source = RustFile::parse(source)?;
    let tests = RustFile::parse(tests)?;
    let (source_sections, suffix) = source.split_sections(&tests);
    let mut combined = String::new();
    combine_sections(&mut combined, &source_sections, &tests.split_sections(&source).0);
    combined.push_str(suffix);
    if combined != source.code.text {
        for Binding { path, .. } in tests.list_missing_imports(&source) {
            combined.push_str(&format!("\n#[cfg(test)]\n#[allow(unused_imports)]\nuse {path};\n"));
        }
    }
    Some(combined)
}

impl<'a> RustFile<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let code = Code::parse(Language::Rust, text)?;
        let outline = code.build_outline()?;
        Some(Self { code, outline })
    }

    /// Hashes `node` without its attributes and visibility.
    fn hash_item(&self, node: &Node) -> u64 {
        self.code.hash_tokens(node.keyword_index..node.tokens.end)
    }

    fn list_source_items(&self) -> impl Iterator<Item = &Node<'a>> {
        self.outline.iter().filter(|node| !self.code.is_test_only(node))
    }

    /// Returns the sections of this file, and the text after them.
    fn split_sections(&self, other: &Self) -> (Vec<Section<'a>>, &'a str) {
        let code = &self.code;
        // A helper that is source in the other revision is needed by the tests of both.
        let is_unconditional = |node: &&Node| !other.code.contains(node.get_attributes(), &["cfg"]);
        let promoted_hashes = if code.contains(0..code.tokens.len(), &["not", "(", "test"]) {
            HashSet::new()
        } else {
            other
                .list_source_items()
                .filter(is_unconditional)
                .map(|node| other.hash_item(node))
                .collect()
        };
        // Inner attributes and inner documentation must stay before every item.
        let attribute_count =
            self.outline.iter().take_while(|node| node.kind == NodeKind::Preamble).count();
        let items = &self.outline[attribute_count..];
        let first_index = items.first().map_or(code.tokens.len(), |node| node.tokens.start);
        let first_offset =
            code.tokens.get(first_index).map_or(code.text.len(), |token| token.offset);
        let documentation =
            code.text[..first_offset].split_inclusive('\n').rfind(|line| line.starts_with("//!"));
        let documentation_end =
            documentation.and_then(|line| code.text.substr_range(line)).unwrap_or_default().end;
        let mut cursor = TextCursor::new(code.text);
        let text = cursor.take_until(code.get_previous_end(first_index).max(documentation_end));
        let mut sections = vec![Section { key: String::new(), text, kind: SectionKind::Source }];
        sections.extend(self.split_items(items, &mut cursor, &promoted_hashes));
        (sections, cursor.take_rest())
    }

    fn split_items(
        &self,
        nodes: &[Node],
        cursor: &mut TextCursor<'a>,
        promoted_hashes: &HashSet<u64>,
    ) -> Vec<Section<'a>> {
        let code = &self.code;
        let to_section = |node: &Node| {
            let key = format!("{} {}", code.get_text(node.keyword_index), node.name);
            let end = code.get_previous_end(node.tokens.end);
            let is_test = code.is_test_only(node)
                && (node.has_tests() || !promoted_hashes.contains(&self.hash_item(node)));
            if is_test || node.kind != NodeKind::Suite {
                let kind = if is_test { SectionKind::Test } else { SectionKind::Source };
                return Section { key, text: cursor.take_until(end), kind };
            }
            let text = cursor.take_until(code.get_previous_end(node.body.start));
            let children = self.split_items(&node.children, cursor, &HashSet::new());
            let suffix = cursor.take_until(end);
            Section {
                key,
                text,
                kind: SectionKind::Container { children, suffix, is_portable: false },
            }
        };
        nodes.iter().map(to_section).collect()
    }

    /// Lists the imports of this file's source that its tests use through `use super::*`, and that
    /// the source of `other` does not mention.
    fn list_missing_imports(&self, other: &Self) -> Vec<Binding<'a>> {
        let test_items = self.code.select_test_items(&self.outline);
        let mut needed_names = HashSet::new();
        let mut imported_names = HashSet::new();
        for leaf in list_leaves(&test_items) {
            let is_import = leaf.kind == NodeKind::Import;
            let names = if is_import { &mut imported_names } else { &mut needed_names };
            let is_unqualified = |&index: &usize| {
                is_import || !matches!(self.code.get_previous_text(index), "." | "::")
            };
            names.extend(
                leaf.tokens.clone().filter(is_unqualified).map(|index| self.code.get_text(index)),
            );
        }
        let other_indices = other.list_source_items().flat_map(|node| node.tokens.clone());
        let other_names: HashSet<&str> =
            other_indices.map(|index| other.code.get_text(index)).collect();
        let imports = self.list_source_items().filter(|node| node.kind == NodeKind::Import);
        let bindings = imports.flat_map(|import| self.code.list_bindings(import));
        let is_missing = |Binding { name, .. }: &Binding| {
            needed_names.contains(name)
                && !imported_names.contains(name)
                && !other_names.contains(name)
                && *name != "*"
        };
        bindings.filter(is_missing).collect()
    }
}
