//! The structure rules, and a violation of one.

use serde::{Deserialize, Serialize};

/// A rule about the structure of a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Rule {
    TableCells,
    EmptyHeading,
    HeadingSkip,
    UnclosedFence,
    BrokenLink,
    /// The linked file exists and lacks the heading, ID or block that the link names.
    BrokenAnchor,
    /// Only the application can resolve the link. This never fails a check.
    UncheckedLink,
    /// The file does not parse as the format that its extension indicates.
    Syntax,
}

/// One violation of a [`Rule`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Diagnostic {
    pub rule: Rule,
    /// The byte offset of the violation in the text.
    pub offset: usize,
    /// A description that does not depend on `offset`.
    pub message: String,
    /// The offending text, which identifies the diagnostic after its line has moved.
    pub source_text: String,
}

impl Diagnostic {
    pub fn from_syntax_error(offset: usize, message: String) -> Self {
        Self { rule: Rule::Syntax, offset, message, source_text: String::new() }
    }
}
