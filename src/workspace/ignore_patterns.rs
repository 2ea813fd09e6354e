//! Matches paths against ignore files, with git's pattern syntax and precedence.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use bstr::ByteSlice;
use gix_ignore::glob::pattern::Case;
use gix_ignore::glob::{Pattern, wildmatch};

/// The ignore files that apply to a directory, as a shared linked list.
#[derive(Clone, Default)]
pub(crate) struct PatternStack(Option<Arc<PatternFile>>);

struct PatternFile {
    patterns: Vec<Pattern>,
    /// The length of the absolute path that `patterns` are relative to, with its final slash.
    base_length: usize,
    parent: PatternStack,
}

impl PatternStack {
    /// Adds the patterns in `content`, relative to `base_directory`, at the highest precedence.
    #[must_use]
    pub(crate) fn with_file(self, base_directory: &Path, content: &[u8]) -> Self {
        let patterns: Vec<_> =
            gix_ignore::parse(content, false).map(|(pattern, ..)| pattern).collect();
        if patterns.is_empty() {
            return self;
        }
        let base_length = base_directory.join("").as_os_str().len();
        Self(Some(Arc::new(PatternFile { patterns, base_length, parent: self })))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Whether the last pattern that matches `absolute_path` ignores it. Its ancestors are not
    /// tested. It must be below every base directory.
    pub(crate) fn is_ignored(
        &self,
        absolute_path: &Path,
        is_directory: bool,
        ignores_case: bool,
    ) -> bool {
        let case = if ignores_case { Case::Fold } else { Case::Sensitive };
        let mut files = std::iter::successors(self.0.as_deref(), |file| file.parent.0.as_deref());
        let last_match = files.find_map(|file| {
            let path = absolute_path.as_os_str().as_bytes().get(file.base_length..)?;
            let file_name_offset = path.rfind_byte(b'/').map(|index| index + 1);
            file.patterns.iter().rfind(|pattern| {
                pattern.matches_repo_relative_path(
                    path.as_bstr(),
                    file_name_offset,
                    Some(is_directory),
                    case,
                    wildmatch::Mode::NO_MATCH_SLASH_LITERAL,
                )
            })
        });
        last_match.is_some_and(|pattern| !pattern.is_negative())
    }
}
