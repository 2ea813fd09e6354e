//! The structure rules and paths that a workspace has turned off.

use std::collections::HashMap;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::Deserialize;

use super::Rule;
use crate::workspace::RelPath;

/// The `[structure]` table of the workspace config.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RuleSettings {
    /// The rules that apply to no file.
    disable: Vec<Rule>,
    /// The files to which no rule applies.
    exclude: Vec<PathPattern>,
    /// The files to which each rule does not apply.
    disable_in: HashMap<Rule, Vec<PathPattern>>,
}

impl RuleSettings {
    pub(crate) fn is_excluded(&self, path: &RelPath) -> bool {
        self.exclude.iter().any(|pattern| pattern.matches(path))
    }

    pub(crate) fn is_enabled(&self, rule: Rule, path: &RelPath) -> bool {
        let mut patterns = self.disable_in.get(&rule).into_iter().flatten().chain(&self.exclude);
        !self.disable.contains(&rule) && !patterns.any(|pattern| pattern.matches(path))
    }
}

/// One line in the syntax of an ignore file. Patterns are compared by their source text.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
struct PathPattern {
    source: String,
    matcher: Gitignore,
}

impl PathPattern {
    fn matches(&self, path: &RelPath) -> bool {
        self.matcher.matched_path_or_any_parents(path.as_str(), false).is_ignore()
    }
}

impl TryFrom<String> for PathPattern {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        let line = source.strip_prefix('.').filter(|rest| rest.starts_with('/')).unwrap_or(&source);
        let matcher = GitignoreBuilder::new(".")
            .add_line(None, line)
            .and_then(|builder| builder.build())
            .map_err(|error| error.to_string())?;
        if matcher.num_ignores() == 0 {
            return Err(format!("the pattern `{source}` can match no path"));
        }
        Ok(Self { source, matcher })
    }
}

impl PartialEq for PathPattern {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

impl Eq for PathPattern {}
