//! The kinds of check in a report.

use serde::{Deserialize, Serialize};

/// The kind of a check: the kind of its criterion, or one of the automatic checks.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum CheckKind {
    Present,
    Absent,
    Exists,
    Kanban,
    Structure,
    Command,
    /// A deleted or moved file no longer exists at its old path.
    Gone,
    /// No reference to a removed file or anchor remains. A NOTE lists links that were not checked.
    Links,
    /// The evidence fits the change type, and covers every changed file.
    #[strum(to_string = "evidence")]
    Coverage,
    /// The work did not change what an existing test expects.
    Tests,
    /// Changed source files parse.
    Syntax,
    /// No test notices when a changed hunk is reverted.
    Untested,
    /// A value or path that the work replaced still occurs in the workspace.
    Leftover,
    /// A passage gives the subject of a changed value a third value.
    Conflict,
    /// Paragraphs that the work removed are in no file.
    Removed,
    /// Some files were read from unsaved editor buffers.
    Unsaved,
    /// A command destroyed something that no criterion covers.
    Loss,
}
