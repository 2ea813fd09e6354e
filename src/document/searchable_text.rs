//! Tells whether a file can have a stem, without parsing the file.

use memchr::memmem;

use crate::workspace::RelPath;

/// The path and the content of a file, case-folded. A subject takes its words from both.
pub(crate) struct SearchableText(String);

impl SearchableText {
    pub(crate) fn new(path: &RelPath, text: &str) -> Self {
        Self(fold_case(&format!("{path}\n{text}")))
    }

    /// Returns `false` only if no statement, heading or name of the file has `stem`.
    pub(super) fn may_contain(&self, stem: &str) -> bool {
        // The stem of a code span has spaces in place of its markup and values.
        fold_case(stem)
            .split_whitespace()
            .all(|part| memmem::find(self.0.as_bytes(), part.as_bytes()).is_some())
    }
}

/// The lowercase form of a sigma depends on the text after it, so both forms become one.
fn fold_case(text: &str) -> String {
    text.to_lowercase().replace('ς', "σ")
}
