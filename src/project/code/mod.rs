//! A shallow, error-tolerant reading of source code: its tokens, and the outline of its
//! definitions.
//!
//! It takes linear time and bounded stack on any input, and it accepts a file whose function
//! bodies have syntax errors or syntax newer than this program.

mod imports;
mod language;
mod lexer;
mod outline;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

pub(super) use imports::Binding;
pub(super) use language::Language;
pub(super) use lexer::{Token, TokenKind, tokenize};
pub(super) use outline::{Node, NodeKind, list_leaves};

/// The tokens of a file whose brackets are balanced.
pub(super) struct Code<'a> {
    pub language: Language,
    pub text: &'a str,
    pub tokens: Vec<Token<'a>>,
    /// For each bracket, the index of the matching one. Any other token has its own index.
    partners: Vec<usize>,
}

impl<'a> Code<'a> {
    /// Returns `None` if the brackets of `text` are unbalanced.
    pub(super) fn parse(language: Language, text: &'a str) -> Option<Self> {
        let tokens = tokenize(language, text);
        let mut partners = Vec::from_iter(0..tokens.len());
        let mut openers = Vec::new();
        for (index, token) in tokens.iter().enumerate() {
            if token.is_opener() {
                openers.push(index);
            } else if token.is_closer() {
                let opener = openers.pop()?;
                if !matches!(
                    [tokens[opener].text, token.text],
                    ["(", ")"] | ["[", "]"] | ["{", "}"]
                ) {
                    return None;
                }
                partners.swap(opener, index);
            }
        }
        openers.is_empty().then_some(Self { language, text, tokens, partners })
    }

    /// Returns the text of the token at `index`, or an empty string if there is none.
    pub(super) fn get_text(&self, index: usize) -> &'a str {
        self.tokens.get(index).map_or("", |token| token.text)
    }

    /// Returns the text of the token before `index`, or an empty string if there is none.
    pub(super) fn get_previous_text(&self, index: usize) -> &'a str {
        index.checked_sub(1).map_or("", |previous| self.get_text(previous))
    }

    pub(super) fn has_kind(&self, index: usize, kind: TokenKind) -> bool {
        self.tokens.get(index).is_some_and(|token| token.kind == kind)
    }

    pub(super) fn get_partner(&self, index: usize) -> usize {
        self.partners.get(index).copied().unwrap_or(index)
    }

    /// Returns the index after the token at `index`, or after the whole group that it opens.
    pub(super) fn skip_group(&self, index: usize) -> usize {
        self.get_partner(index).max(index) + 1
    }

    /// Returns the indices in `range` that are outside its groups, and each group's opener.
    pub(super) fn walk_top_level(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(range.start), |&index| Some(self.skip_group(index)))
            .take_while(move |&index| index < range.end)
    }

    /// Returns the index of the first top-level token in `range` that is one of `texts`.
    pub(super) fn find_top_level(&self, range: Range<usize>, texts: &[&str]) -> Option<usize> {
        self.walk_top_level(range).find(|&index| texts.contains(&self.get_text(index)))
    }

    /// Whether the tokens from `index` on are those of `pattern`.
    pub(super) fn matches_at(&self, index: usize, pattern: &[&str]) -> bool {
        (index..).zip(pattern).all(|(index, expected)| self.get_text(index) == *expected)
    }

    pub(super) fn contains(&self, mut range: Range<usize>, pattern: &[&str]) -> bool {
        range.any(|index| self.matches_at(index, pattern))
    }

    pub(super) fn contains_any(&self, mut range: Range<usize>, texts: &[&str]) -> bool {
        range.any(|index| texts.contains(&self.get_text(index)))
    }

    /// Returns the offset at which the token before `index` ends, or 0 if there is none.
    pub(super) fn get_previous_end(&self, index: usize) -> usize {
        self.tokens[..index].last().map_or(0, Token::get_end)
    }

    /// Returns the source of the tokens in `range`, with the comments between them.
    pub(super) fn get_source(&self, range: Range<usize>) -> &'a str {
        match self.tokens.get(range) {
            Some(tokens @ [first, ..]) => {
                &self.text[first.offset..tokens.last().unwrap_or(first).get_end()]
            }
            _ => "",
        }
    }

    /// Hashes the tokens in `range`, and the layout that is significant in the language.
    pub(super) fn hash_tokens(&self, range: Range<usize>) -> u64 {
        let mut hasher = DefaultHasher::new();
        for (position, token) in self.tokens[range].iter().enumerate() {
            token.text.hash(&mut hasher);
            match self.language {
                Language::Python => token.indentation.hash(&mut hasher),
                Language::Go | Language::JavaScript if position > 0 => {
                    token.starts_line().hash(&mut hasher);
                }
                _ => {}
            }
        }
        hasher.finish()
    }
}
