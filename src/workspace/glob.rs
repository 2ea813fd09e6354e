//! Glob patterns for workspace paths.

use globset::{GlobBuilder, GlobMatcher};

use super::RelPath;

/// A path glob. As in an ignore file, a pattern without `/` matches a file name at any depth.
#[derive(Debug, Clone)]
pub(crate) struct Glob {
    matcher: GlobMatcher,
    matches_file_name: bool,
}

impl Glob {
    pub(crate) fn new(pattern: &str) -> Result<Self, globset::Error> {
        let relative_pattern = pattern.trim_start_matches("./").trim_start_matches('/');
        let glob = GlobBuilder::new(relative_pattern).literal_separator(true).build()?;
        Ok(Self { matcher: glob.compile_matcher(), matches_file_name: !pattern.contains('/') })
    }

    pub(crate) fn matches(&self, path: &RelPath) -> bool {
        self.matcher.is_match(if self.matches_file_name { path.file_name() } else { path.as_str() })
    }
}
