//! Lists and searches the pages of earlier rounds, which the file tools do not visit.

use std::fmt::Write;

use super::store::{self, StoreError};
use crate::round::ROUNDS_DIRECTORY;
use crate::text_format::truncate_line;
use crate::workspace::{Secrets, Workspace};

const MAX_RESULTS: usize = 40;
const MAX_LINE_LENGTH: usize = 240;

/// Formats the lines that contain every word of `query` as `path:line: text`, newest round first.
/// For a blank `query`, these are the titles of the pages.
pub(super) fn search_reports(
    workspace: &Workspace,
    secrets: &Secrets,
    query: &str,
) -> Result<String, StoreError> {
    let words: Vec<String> = query.split_whitespace().map(str::to_lowercase).collect();
    let max_lines = if words.is_empty() { 1 } else { usize::MAX };
    let mut files = store::list_round_files(workspace)?;
    files.retain(|(_, file_name)| file_name.ends_with(".md"));
    files.sort();
    let mut output = String::new();
    let mut match_count = 0;
    for (round, file_name) in files.iter().rev() {
        let path = format!("{ROUNDS_DIRECTORY}/{round}/{file_name}");
        // A page may be a symbolic link to a secret file.
        let is_allowed =
            workspace.resolve_path(&path).is_ok_and(|target| !secrets.is_secret(&target));
        let page = if is_allowed { workspace.read_text(&path) } else { None };
        for (number, line) in (1..).zip(page.unwrap_or_default().lines().take(max_lines)) {
            let lowercase_line = line.to_lowercase();
            if words.iter().all(|word| lowercase_line.contains(word)) {
                match_count += 1;
                if match_count <= MAX_RESULTS {
                    let line = secrets.redact(line);
                    let _ = writeln!(
                        output,
                        "{path}:{number}: {}",
                        truncate_line(&line, MAX_LINE_LENGTH)
                    );
                }
            }
        }
    }
    if match_count > MAX_RESULTS {
        let _ = writeln!(output, "and {} more", match_count - MAX_RESULTS);
    }
    Ok(output)
}
