//! Reads the current branch, and the commits that a command has made.

use std::fs;
use std::path::PathBuf;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::command::capture_stdout;
use super::{Git, ObjectId};
use crate::workspace::RelPath;
use crate::workspace::git_directory::resolve_git_directory;

const SHORT_ID_LENGTH: usize = 7;

/// This type is stored in the journal.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Commit {
    pub short_id: String,
    pub subject: String,
    /// `None` if `HEAD` is detached.
    pub branch: Option<String>,
    /// Only the files inside the workspace.
    pub files: Vec<CommittedFile>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommittedFile {
    pub path: RelPath,
    pub lines_added: usize,
    pub lines_removed: usize,
}

impl Git {
    /// Returns `None` if `HEAD` is detached. Does not run git.
    pub(crate) fn read_branch(&self) -> Option<String> {
        let head = self.read_head()?;
        // With reftable storage, `HEAD` is a stub that names this branch.
        head.strip_prefix("ref: refs/heads/").filter(|name| *name != ".invalid").map(str::to_owned)
    }

    /// Returns the branch, or the short ID of a detached `HEAD`. Does not run git.
    pub(crate) fn describe_head(&self) -> Option<String> {
        let read_short_id = || Some(shorten_id(&ObjectId::parse(self.read_head()?.as_bytes())?));
        self.read_branch().or_else(read_short_id)
    }

    /// Returns the size in bytes of the reflog of `HEAD`, or 0 if there is none. Does not run git.
    pub(crate) fn measure_reflog(&self) -> u64 {
        let metadata = self.find_reflog().and_then(|path| path.metadata().ok());
        metadata.map_or(0, |metadata| metadata.len())
    }

    /// Lists what `git commit` has made since [`Self::measure_reflog`] returned `offset`.
    pub(crate) fn list_commits_since(&self, offset: u64) -> Vec<Commit> {
        let reflog = self.find_reflog().and_then(|path| fs::read(path).ok()).unwrap_or_default();
        let new_entries = usize::try_from(offset).ok().and_then(|offset| reflog.get(offset..));
        let commits = new_entries.unwrap_or_default().lines().filter_map(parse_commit_entry);
        let describe_commit = |(id, subject)| Commit {
            short_id: shorten_id(&id),
            subject,
            branch: self.read_branch(),
            files: self.list_committed_files(&id),
        };
        commits.map(describe_commit).collect()
    }

    /// Returns the subjects of the latest commits, one a line. It is empty on an unborn branch.
    pub(crate) fn read_recent_subjects(&self) -> String {
        let arguments = ["rev-list", "--max-count=10", "--no-commit-header", "--format=%s"];
        String::from_utf8_lossy_owned(self.query_revision(&arguments, "HEAD").unwrap_or_default())
    }

    pub(crate) fn signs_commits(&self) -> bool {
        let mut command = self.build_command(&["config", "--type=bool", "commit.gpgsign"]);
        capture_stdout(&mut command, &[]).is_ok_and(|value| value.trim() == b"true")
    }

    fn find_reflog(&self) -> Option<PathBuf> {
        Some(resolve_git_directory(&self.dot_git)?.join("logs/HEAD")).filter(|path| path.is_file())
    }

    fn list_committed_files(&self, id: &ObjectId) -> Vec<CommittedFile> {
        let arguments =
            ["diff-tree", "--root", "-r", "-z", "--numstat", "--no-commit-id", "--relative"];
        let output = self.query_revision(&arguments, id.as_str()).unwrap_or_default();
        let parse_record = |record: &[u8]| {
            let mut fields = record.splitn_str(3, "\t");
            // A binary file has `-` for each count.
            let mut parse_count = || fields.next()?.to_str().ok()?.parse::<usize>().ok();
            let lines_added = parse_count().unwrap_or_default();
            let lines_removed = parse_count().unwrap_or_default();
            Some(CommittedFile {
                path: self.parse_path(fields.next()?)?,
                lines_added,
                lines_removed,
            })
        };
        output.split_str("\0").filter_map(parse_record).collect()
    }
}

fn shorten_id(id: &ObjectId) -> String {
    id.as_str().chars().take(SHORT_ID_LENGTH).collect()
}

/// Parses `OLD_ID NEW_ID IDENTITY TIME\tcommit (amend): SUBJECT` into the new ID and the subject.
fn parse_commit_entry(entry: &[u8]) -> Option<(ObjectId, String)> {
    let (fields, message) = entry.split_once_str("\t")?;
    let (_, subject) = message.strip_prefix(b"commit")?.split_once_str(": ")?;
    let id = ObjectId::parse(fields.split_str(" ").nth(1)?)?;
    Some((id, subject.to_str_lossy().into_owned()))
}
