//! The references, anchors and diagnostics of one file.

use super::Reference;
use super::anchors::Anchors;
use crate::document::Diagnostic;

#[derive(Debug, Default)]
pub struct Document {
    /// The violations of Markdown rules that depend on no other file.
    pub diagnostics: Vec<Diagnostic>,
    /// Sorted by offset.
    pub references: Vec<Reference>,
    pub(super) anchors: Anchors,
}

impl Document {
    /// Whether a fragment that resolves in this document may not resolve in `other`.
    pub fn has_anchors_missing_from(&self, other: &Self) -> bool {
        !self.anchors.is_subset_of(&other.anchors)
    }
}
