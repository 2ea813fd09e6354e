//! Syntax checks for JSON, TOML and YAML.

use serde::de::IgnoredAny;

use super::json::to_strict_json;
use super::{Diagnostic, is_canvas, yaml};
use crate::workspace::RelPath;
use crate::workspace::lines::find_line_offset;

/// Prefixes of the names of `.json` files that may contain comments and trailing commas.
const JSONC_PREFIXES: &[&str] = &[
    "tsconfig",
    "jsconfig",
    "devcontainer",
    "deno.",
    "turbo.",
    "tslint.",
    "appsettings.",
    "launch.",
    "settings.",
    "tasks.",
    ".",
];
/// Directories whose `.json` files may contain comments and trailing commas.
const JSONC_DIRECTORIES: &[&str] = &[".vscode", ".zed", ".devcontainer"];
/// `.json` files whose readers are known to reject comments.
const STRICT_JSON_NAMES: &[&str] = &["package.json", "package-lock.json", "composer.json"];

/// A data format whose syntax can be checked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
pub enum DataFormat {
    Json,
    /// JSON whose reader is unknown and may accept comments.
    #[strum(to_string = "JSON")]
    CommentedJson,
    /// JSON with comments and trailing commas.
    Jsonc,
    Toml,
    Yaml,
}

impl DataFormat {
    pub fn from_path(path: &RelPath) -> Option<Self> {
        let name = path.file_name();
        let is_jsonc = || {
            JSONC_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
                || path.components().any(|name| JSONC_DIRECTORIES.contains(&name))
        };
        if STRICT_JSON_NAMES.contains(&name) || path.has_extension(&["ipynb"]) || is_canvas(path) {
            Some(Self::Json)
        } else if path.has_extension(&["json"]) {
            Some(if is_jsonc() { Self::Jsonc } else { Self::CommentedJson })
        } else if path.has_extension(&["jsonc"]) {
            Some(Self::Jsonc)
        } else if path.has_extension(&["toml"]) {
            Some(Self::Toml)
        } else {
            path.has_extension(&["yaml", "yml"]).then_some(Self::Yaml)
        }
    }

    /// Returns the format that a file must keep if its content was `previous_text`. JSON that had
    /// no comment gives no evidence that its reader accepts one.
    pub(crate) fn restrict_to(self, previous_text: &str) -> Self {
        let is_strict = || Self::Json.find_syntax_error(previous_text).is_none();
        if self == Self::CommentedJson && is_strict() { Self::Json } else { self }
    }

    /// Returns the first syntax error in `text`, if there is one.
    pub fn find_syntax_error(self, text: &str) -> Option<Diagnostic> {
        let (offset, reason) = match self {
            Self::Json => find_json_error(text)?,
            Self::CommentedJson | Self::Jsonc => {
                find_json_error(text)?;
                find_json_error(&to_strict_json(text, self == Self::Jsonc))?
            }
            Self::Toml => {
                let error = toml::de::DeTable::parse(text).err()?;
                (error.span().map_or(0, |span| span.start), error.message().to_owned())
            }
            Self::Yaml => {
                let error = yaml::visit_values(text, |_| {}).err()?;
                (error.offset, error.reason)
            }
        };
        let message = format!("not valid {self}: {}", reason.lines().next().unwrap_or_default());
        Some(Diagnostic::from_syntax_error(offset.min(text.len()), message))
    }
}

/// Returns the offset of the line of the first error, and its reason.
fn find_json_error(text: &str) -> Option<(usize, String)> {
    let error = serde_json::from_str::<IgnoredAny>(text).err()?;
    let message = error.to_string();
    let reason = message.rsplit_once(" at line ").map_or(&*message, |(reason, _)| reason);
    Some((find_line_offset(text, error.line()), reason.to_owned()))
}
