//! Describes the workspace to the model, in a time that does not grow with the workspace.

use std::cell::Cell;
use std::{env, fs};

use tokio::sync::OnceCell;

use crate::config::Mode;
use crate::conversation::Event;
use crate::model::Message;
use crate::session::{Resources, Session, SessionError};
use crate::task::run_blocking;
use crate::text_format::{escape_control_characters, join_truncated, truncate_line};
use crate::verify::{CheckSource, list_project_checks};
use crate::workspace::Workspace;
use crate::workspace::git::Git;

const MAX_LIST_BYTES: usize = 200;
const MAX_NAME_CHARS: usize = 60;
const MAX_SCANNED_ENTRIES: usize = 1_000;
const MODE_CHANGE_PREFIX: &str = "The user changed the mode to ";

#[derive(Default)]
pub(super) struct Environment {
    uncommitted_paths: OnceCell<Vec<String>>,
    project_checks: OnceCell<Vec<String>>,
    /// The mode that the description names.
    described_mode: Cell<Mode>,
}

impl Environment {
    /// Runs `git status` once. In a large repository it is not started or awaited if `is_urgent`.
    pub(super) async fn load_git_status(
        &self,
        workspace: &Workspace,
        is_urgent: bool,
    ) -> &[String] {
        if let Some(git) = Git::discover(workspace)
            && (!is_urgent || git.has_small_index())
        {
            let list_paths =
                || run_blocking(move || git.list_uncommitted_paths().unwrap_or_default());
            self.uncommitted_paths.get_or_init(list_paths).await;
        }
        self.uncommitted_paths.get().map_or_default(Vec::as_slice)
    }

    /// Reads or detects the project's checks once, and returns their redacted commands.
    pub(super) async fn load_project_checks(&self, resources: &Resources) -> &[String] {
        self.project_checks.get_or_init(|| resources.run_blocking(list_redacted_checks)).await
    }

    /// The lists of files go stale as the agent works. A resumed conversation reuses its journaled
    /// description as long as the other facts hold, so that the server's prompt cache stays valid.
    pub(super) async fn get_description(&self, session: &Session) -> Result<String, SessionError> {
        let mode = session.approvals.get_effective_mode();
        self.described_mode.set(mode);
        let checks = self.load_project_checks(&session.resources).await.to_vec();
        let describe =
            move |resources: &Resources| format_facts(&resources.workspace, mode, &checks);
        let mut text = session.resources.run_blocking(describe).await;
        let journaled = session.state().environment.clone();
        if journaled.starts_with(&text) {
            return Ok(journaled.to_string());
        }
        let workspace = &session.resources.workspace;
        text += &format_names("Top level", &list_top_level_entries(workspace));
        text +=
            &format_names("Uncommitted at the start", self.load_git_status(workspace, true).await);
        session.recorder.record_event(Event::EnvironmentDescribed(text.as_str().into()))?;
        Ok(text)
    }

    /// A change of mode is appended to the history, since the description must not change.
    pub(super) fn announce_mode_change(&self, session: &Session) -> Result<(), SessionError> {
        let mode = session.approvals.get_effective_mode();
        let announcement = format!("{MODE_CHANGE_PREFIX}{mode}.");
        let is_announced = (session.state().context.history.messages().iter().rev())
            .find_map(|message| match message {
                Message::User { text, .. } if text.starts_with(MODE_CHANGE_PREFIX) => {
                    Some(**text == *announcement)
                }
                _ => None,
            })
            .unwrap_or(mode == self.described_mode.get());
        if is_announced {
            return Ok(());
        }
        session.recorder.record_event(Event::system_message(announcement))
    }
}

fn list_redacted_checks(Resources { workspace, store, secrets }: &Resources) -> Vec<String> {
    match list_project_checks(workspace, store, secrets) {
        (checks, CheckSource::Configured) => {
            checks.iter().map(|check| secrets.redact(check).into_owned()).collect()
        }
        // Redaction waits for a scan of the workspace, and Surety wrote these commands itself.
        (checks, CheckSource::Detected) => checks,
    }
}

fn format_facts(workspace: &Workspace, mode: Mode, checks: &[String]) -> String {
    let date = jiff::ZonedDateTime::now().date();
    let mut lines = vec![
        format!("Today is {date}. Mode: {mode}."),
        format!("Workspace: {} ({})", workspace.root().display(), env::consts::OS),
    ];
    if let Some(git) = Git::discover(workspace).filter(|git| git.read_head().is_some()) {
        let branch = git.read_branch().unwrap_or_else(|| "none (detached HEAD)".to_owned());
        lines.push(format!(
            "Git branch: {}. Commit only when asked, in one command, and never discard the user's \
             changes.",
            truncate_line(&branch, MAX_NAME_CHARS)
        ));
    }
    lines.extend(checks.iter().map(|check| format!("Project check: {check}")));
    let lines = lines.iter().map(|line| escape_control_characters(line));
    format!("\n{}\n", Vec::from_iter(lines).join("\n"))
}

/// Formats a line with as many of `names` as fit in [`MAX_LIST_BYTES`], or no line if it is empty.
fn format_names(label: &str, names: &[String]) -> String {
    if names.is_empty() {
        return String::new();
    }
    let names = Vec::from_iter(names.iter().map(|name| truncate_line(name, MAX_NAME_CHARS)));
    let mut byte_count = 0;
    let fitting_names = names.iter().take_while(|name| {
        byte_count += name.len() + ", ".len();
        byte_count <= MAX_LIST_BYTES
    });
    let list = join_truncated(&names, fitting_names.count().max(1));
    format!("{label}: {}\n", escape_control_characters(&list))
}

/// Returns the names that do not start with a dot. Directories come first, and end with a slash.
fn list_top_level_entries(workspace: &Workspace) -> Vec<String> {
    let format_entry = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok().filter(|name| !name.starts_with('.'))?;
        Some(if entry.file_type().ok()?.is_dir() { name + "/" } else { name })
    };
    let entries = fs::read_dir(workspace.root()).into_iter().flatten().flatten();
    let mut names = Vec::from_iter(entries.filter_map(format_entry).take(MAX_SCANNED_ENTRIES + 1));
    if names.len() > MAX_SCANNED_ENTRIES {
        return vec![format!("over {MAX_SCANNED_ENTRIES} entries")];
    }
    names.sort_unstable();
    names.sort_by_key(|name| !name.ends_with('/'));
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn list_of_names_is_bounded_in_bytes() {
        let line = format_names("Files", &vec!["é".repeat(24); 50]);
        assert!(line.ends_with(" and 46 more\n"), "{line}");
        assert_eq!(format_names("Files", &[]), "");
    }
}
