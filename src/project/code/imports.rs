//! Expands an import statement into the names that it binds.

use std::ops::Range;

use super::{Code, Language, Node, TokenKind};

/// Each binding repeats the shared prefix, so this limit keeps the expansion linear.
const MAX_PATH_TOKENS: usize = 64;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Binding<'a> {
    /// The local name. It is `*` for a glob import, and empty if only the side effects are imported.
    pub name: &'a str,
    /// The tokens that identify what is imported, joined by spaces.
    pub path: String,
}

impl<'a> Code<'a> {
    pub(crate) fn list_bindings(&self, import: &Node) -> Vec<Binding<'a>> {
        let start = import.keyword_index + 1;
        let end = import.tokens.end;
        match self.language {
            Language::Go => self.list_go_bindings(start..end),
            Language::Python => {
                let keyword = self.find_top_level(start..end, &["import"]).unwrap_or(start - 1);
                self.expand_import_tree(start - 1..keyword + 1, keyword + 1..end)
            }
            Language::JavaScript => match self.find_top_level(start..end, &["from", "="]) {
                Some(separator) => self.expand_import_tree(separator..end, start..separator),
                None => vec![Binding { name: "", path: self.get_source(start..end).to_owned() }],
            },
            Language::CSharp => {
                let name = match self.get_text(start) {
                    "static" => "*",
                    alias if self.get_text(start + 1) == "=" => alias,
                    // The names of a namespace cannot silently replace others.
                    _ => self.get_source(start..end),
                };
                vec![Binding { name, path: self.get_source(import.tokens.clone()).to_owned() }]
            }
            _ => self.expand_import_tree(start..start, start..end),
        }
    }

    fn list_go_bindings(&self, range: Range<usize>) -> Vec<Binding<'a>> {
        let to_binding = |index: usize| {
            let path = self.get_text(index);
            let name = match self.get_previous_text(index) {
                "_" => "",
                "." => "*",
                alias if alias != "import" && self.has_kind(index - 1, TokenKind::Identifier) => {
                    alias
                }
                _ => path.trim_matches(['"', '`']).rsplit('/').next().unwrap_or_default(),
            };
            Binding { name, path: path.to_owned() }
        };
        range.filter(|&index| self.has_kind(index, TokenKind::String)).map(to_binding).collect()
    }

    /// Expands the comma-separated and nested elements in `tree`, each with `prefix` before it.
    fn expand_import_tree(&self, prefix: Range<usize>, tree: Range<usize>) -> Vec<Binding<'a>> {
        let get_texts = |range: Range<usize>| range.map(|index| self.get_text(index));
        let mut path = Vec::from_iter(get_texts(prefix).filter(|text| *text != ";"));
        // The length of `path` at the start of each unclosed group.
        let mut group_lengths = vec![path.len()];
        let mut bindings = Vec::new();
        for text in get_texts(tree).chain([";"]) {
            match text {
                "{" | "(" => {
                    // In JavaScript, a named import differs from a default import.
                    path.extend((self.language == Language::JavaScript).then_some(text));
                    group_lengths.push(path.len());
                    continue;
                }
                "," | ";" | "}" | ")" => {}
                _ => {
                    path.push(text);
                    continue;
                }
            }
            if path.len() > group_lengths.last().copied().unwrap_or_default() {
                let full_path = path.strip_suffix(&["::", "self"]).unwrap_or(&path);
                let suffix = &full_path[full_path.len().saturating_sub(MAX_PATH_TOKENS)..];
                let name = suffix.last().copied().unwrap_or_default();
                bindings.push(Binding { name, path: suffix.join(" ") });
            }
            if matches!(text, "}" | ")") {
                group_lengths.pop();
            }
            path.truncate(group_lengths.last().copied().unwrap_or_default());
        }
        bindings
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn import_binds_each_local_name() {
        let cases = [
            (Language::Python, "from a.b import (c, d as e,)", "c e"),
            (Language::Python, "import a, b as c", "a c"),
            (Language::Rust, "pub use a::{self, b::{C, d as e}, f::*};", "a C e *"),
            (Language::Go, "import (\n\"a/b\"\nc \"d\"\n. \"e\"\n)", "b c *"),
            (Language::JavaScript, "import a, { b as c, d } from 'e';", "a c d"),
            (Language::JavaScript, "const { a: b } = require('c').d", "b"),
            (Language::Java, "import static a.B.c;", "c"),
            (Language::CSharp, "using A = B.C;", "A"),
        ];
        for (language, text, expected) in cases {
            let code = Code::parse(language, text).unwrap();
            let bindings = code.list_bindings(&code.build_outline().unwrap()[0]);
            let names = Vec::from_iter(bindings.iter().map(|binding| binding.name));
            assert_eq!(names.join(" "), expected, "{text}");
        }
    }
}
