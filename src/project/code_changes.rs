//! Tells a change to code from a change to its comments or documentation.

use std::ops::Range;

use super::code::{Language, Token, TokenKind, tokenize};
use crate::workspace::RelPath;

/// The tokens of one revision of a source file, without comments and docstrings.
pub(crate) struct CodeTokens<'a> {
    tokens: Vec<Token<'a>>,
    has_significant_indentation: bool,
}

impl<'a> CodeTokens<'a> {
    /// Returns `None` if `path` is not in a known programming language.
    pub(crate) fn parse(path: &RelPath, text: &'a str) -> Option<Self> {
        let language = Language::from_path(path)?;
        let is_python = language == Language::Python;
        let mut tokens = tokenize(language, text);
        let mut previous_text = ":";
        tokens.retain(|token| {
            let starts_block = std::mem::replace(&mut previous_text, token.text) == ":";
            let is_docstring = starts_block
                && token.kind == TokenKind::String
                && token.starts_line()
                && (token.text.ends_with("\"\"\"") || token.text.ends_with("'''"));
            !(is_python && is_docstring)
        });
        Some(Self { tokens, has_significant_indentation: is_python })
    }

    /// Whether the bytes at `range` hold the same code as those at `other_range` of `other`.
    pub(crate) fn has_same_code(
        &self,
        range: &Range<usize>,
        other: &Self,
        other_range: &Range<usize>,
    ) -> bool {
        self.list_overlapping(range).eq(other.list_overlapping(other_range))
    }

    fn list_overlapping(
        &self,
        range: &Range<usize>,
    ) -> impl Iterator<Item = (&'a str, Option<usize>)> {
        let start = self.tokens.partition_point(|token| token.get_end() <= range.start);
        let end = self.tokens.partition_point(|token| token.offset < range.end);
        self.tokens.get(start..end).unwrap_or_default().iter().map(|token| {
            (token.text, if self.has_significant_indentation { token.indentation } else { None })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_comments_docstrings_and_layout_leave_code_the_same() {
        for (path, before, after, expected) in [
            ("a.rs", "/// Old\nfn a() {}\n", "/// New\nfn a() {\n}\n", true),
            ("a.rs", "const A: &str = \"// a\";", "const A: &str = \"// b\";", false),
            ("a.py", "def a():\n    '''Old'''\n    b()\n", "def a():\n    b()  # new\n", true),
            ("a.py", "a = (\n'''old''')\n", "a = (\n'''new''')\n", false),
            ("a.py", "if a:\n    b()\n    c()\n", "if a:\n    b()\nc()\n", false),
        ] {
            let path = RelPath::new(path).unwrap();
            let [old, new] = [before, after].map(|text| CodeTokens::parse(&path, text).unwrap());
            let is_same = old.has_same_code(&(0..before.len()), &new, &(0..after.len()));
            assert_eq!(is_same, expected, "{after}");
        }
    }
}
