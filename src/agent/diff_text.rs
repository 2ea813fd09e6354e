//! Formats file changes for a prompt.

use super::build_tool_context;
use crate::change::{FileChange, format_unified_diff};
use crate::session::{Resources, Session};
use crate::text_format::join_truncated;

/// Formats `changes` as a redacted unified diff. A secret file, and a file that exceeds the
/// remaining size limit, is only named.
pub(crate) async fn format_diff(session: &Session, changes: Vec<FileChange>) -> String {
    let max_bytes = build_tool_context(session).max_result_bytes;
    let format_changes = move |Resources { store, secrets, .. }: &Resources| {
        let mut text = String::new();
        let mut omitted_paths = Vec::new();
        for change in changes.iter() {
            let is_secret = change.paths().any(|path| secrets.is_secret(path));
            match (!is_secret).then(|| format_unified_diff(store, change)) {
                Some(Ok(diff)) if text.len() + diff.len() <= max_bytes => text.push_str(&diff),
                _ => omitted_paths.push(&change.path),
            }
        }
        let mut text = secrets.redact(&text).into_owned();
        if !omitted_paths.is_empty() {
            text.push_str(&format!("Not shown: {}\n", join_truncated(omitted_paths, 50)));
        }
        text
    };
    session.resources.run_blocking(format_changes).await
}
