//! Queries on a git directory that need no work tree.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use bstr::ByteSlice;
use tempfile::TempDir;

use super::command::{build_command, capture_stdout};
use super::{BlobReader, GitError, ObjectId, SUBMODULE_MODE};

const INDEX_FILE: &str = "index";
const EMPTY_WORK_TREE: &str = "work-tree";

/// The entries of an index by path. A path with a merge conflict has several.
pub(crate) type IndexEntries = BTreeMap<Vec<u8>, Vec<IndexEntry>>;

/// The fields of an index entry other than its path and its cached file metadata.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct IndexEntry {
    /// The letter by which `ls-files -v` shows flags such as skip-worktree.
    tag: String,
    mode: String,
    id: ObjectId,
    stage: String,
}

impl IndexEntry {
    fn parse(fields: &[u8]) -> Option<Self> {
        let mut fields = fields.to_str().ok()?.split(' ').map(str::to_owned);
        Some(Self {
            tag: fields.next()?,
            mode: fields.next()?,
            id: ObjectId::parse(fields.next()?.as_bytes())?,
            stage: fields.next()?,
        })
    }

    /// Returns `None` for a submodule, whose commit is in another repository.
    pub(crate) fn blob_id(&self) -> Option<&ObjectId> {
        (self.mode != SUBMODULE_MODE).then_some(&self.id)
    }
}

#[derive(Debug)]
pub(crate) struct Repository {
    git_directory: PathBuf,
}

impl Repository {
    pub(crate) fn new(git_directory: PathBuf) -> Self {
        Self { git_directory }
    }

    pub(crate) fn spawn_blob_reader(&self) -> Result<BlobReader, GitError> {
        BlobReader::spawn(self.build_command(Path::new("/")))
    }

    /// Returns those of `ids` that are not in the object database.
    pub(crate) fn list_missing_objects<'a>(
        &self,
        ids: impl IntoIterator<Item = &'a ObjectId>,
    ) -> Result<Vec<ObjectId>, GitError> {
        let input: String = ids.into_iter().map(|id| format!("{id}\n")).collect();
        let mut command = self.build_command(Path::new("/"));
        let output = capture_stdout(command.args(["cat-file", "--batch-check"]), input.as_bytes())?;
        let parse_missing = |line: &[u8]| ObjectId::parse(line.strip_suffix(b" missing")?);
        Ok(output.lines().filter_map(parse_missing).collect())
    }

    /// Returns the full names of the refs from which `commit` is reachable.
    pub(crate) fn list_refs_containing(&self, commit: &ObjectId) -> Result<Vec<String>, GitError> {
        let mut command = self.build_command(Path::new("/"));
        command.args(["for-each-ref", "--format=%(refname)", "--contains", commit.as_str()]);
        let output = capture_stdout(&mut command, &[])?;
        Ok(output.lines().map(|name| name.to_str_lossy().into_owned()).collect())
    }

    /// Parses the index file `content`. `None` is an index without entries.
    pub(crate) fn parse_index(&self, content: Option<&[u8]>) -> Result<IndexEntries, GitError> {
        let mut entries = IndexEntries::new();
        let Some(content) = content else { return Ok(entries) };
        let (_directory, mut command) = self.prepare_index_command(Some(content))?;
        let output = capture_stdout(command.args(["ls-files", "--stage", "-v", "-z"]), &[])?;
        for (fields, path) in output.split_str("\0").filter_map(|line| line.split_once_str("\t")) {
            entries.entry(path.to_vec()).or_default().extend(IndexEntry::parse(fields));
        }
        Ok(entries)
    }

    /// Returns the index file `content` without the paths in `removed`, and then with `added`. The
    /// repository's own index is not modified.
    pub(crate) fn edit_index(
        &self,
        content: Option<&[u8]>,
        removed: &IndexEntries,
        added: &IndexEntries,
    ) -> Result<Vec<u8>, GitError> {
        let mut input = Vec::new();
        for (entries, is_removal) in [(removed, true), (added, false)] {
            for (path, stages) in entries {
                for IndexEntry { mode, id, stage, .. } in stages {
                    let mode = if is_removal { "0" } else { mode };
                    input.extend(
                        [format!("{mode} {id} {stage}\t").as_bytes(), path, b"\0"].concat(),
                    );
                }
            }
        }
        let (directory, mut command) = self.prepare_index_command(content)?;
        // A split index would write its shared part to the git directory.
        command.args(["update-index", "--no-split-index", "-z", "--index-info"]);
        capture_stdout(&mut command, &input)?;
        Ok(fs::read(directory.path().join(INDEX_FILE))?)
    }

    /// Builds a command that uses a temporary index file with `content`. Its work tree is empty,
    /// so git has no file to apply a filter to.
    fn prepare_index_command(
        &self,
        content: Option<&[u8]>,
    ) -> Result<(TempDir, Command), GitError> {
        let directory = tempfile::tempdir()?;
        let index_path = directory.path().join(INDEX_FILE);
        let work_tree = directory.path().join(EMPTY_WORK_TREE);
        fs::create_dir(&work_tree)?;
        if let Some(content) = content {
            fs::write(&index_path, content)?;
        }
        let mut command = self.build_command(&work_tree);
        command.arg("--work-tree=.").env("GIT_INDEX_FILE", index_path);
        Ok((directory, command))
    }

    fn build_command(&self, working_directory: &Path) -> Command {
        let mut command = build_command(working_directory);
        command.arg("--git-dir").arg(&self.git_directory);
        command
    }
}
