//! The sources that a submission may cite.

use std::collections::BTreeSet;

use crate::text_format::truncate_line;
use crate::workspace::RelPath;

/// The workspace queries that validation needs. The caller implements the I/O.
pub trait FileAccess {
    /// Resolves a `path` written by the model. Returns `None` if it is outside the workspace.
    fn resolve_path(&self, path: &str) -> Option<RelPath>;
    fn exists(&self, path: &RelPath) -> bool;
    /// Returns the line count of `path`, or `None` if it is not a text file.
    fn count_lines(&self, path: &RelPath) -> Option<usize>;
}

/// The files that the agent has seen, and whether there is a user message to cite.
pub struct CitableSources<'a> {
    pub files: &'a dyn FileAccess,
    pub read_paths: &'a BTreeSet<RelPath>,
    /// The files that the agent has seen without reading them: search hits and instruction files.
    pub shown_paths: &'a BTreeSet<RelPath>,
    pub has_user_message: bool,
}

impl CitableSources<'_> {
    /// Validates a `source` of the form `person`, `PATH`, `PATH:LINE` or `PATH:FIRST-LAST`.
    pub(super) fn validate_source(&self, source: &str) -> Result<(), String> {
        let cites_user = source.eq_ignore_ascii_case("person") && self.has_user_message;
        if cites_user || self.resolve_seen_path(source).is_some() {
            return Ok(());
        }
        let Some((path, line)) = self.parse_location(source) else {
            return Err(format!("you have not read `{}`", truncate_line(source, 80)));
        };
        match self.files.count_lines(&path) {
            Some(line_count) if line > line_count.max(1) => {
                Err(format!("{path} has no line {line}"))
            }
            _ => Ok(()),
        }
    }

    fn resolve_seen_path(&self, path: &str) -> Option<RelPath> {
        let is_seen =
            |path: &RelPath| self.read_paths.contains(path) || self.shown_paths.contains(path);
        self.files.resolve_path(path).filter(is_seen)
    }

    /// Returns the path and the first line number of `source`, if the agent has seen the path.
    fn parse_location(&self, source: &str) -> Option<(RelPath, usize)> {
        let (path, range) = source.rsplit_once(':')?;
        let first_line = range.split_once('-').map_or(range, |(first, _)| first);
        Some((self.resolve_seen_path(path)?, first_line.parse().ok()?))
    }
}
