//! Read-only access to git repositories.

mod command;
mod commits;
mod index_query;
mod object_id;
mod repository;
mod status;
mod tracked_files;

use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use bstr::ByteSlice;

pub(crate) use self::command::{BlobReader, GitError};
use self::command::{build_command, capture_stdout};
pub(crate) use self::commits::Commit;
pub(crate) use self::object_id::ObjectId;
pub(crate) use self::repository::{IndexEntries, IndexEntry, Repository};
pub(crate) use self::tracked_files::TrackedFiles;
pub(super) use self::tracked_files::TrackedFilesCache;
use super::file_stat::{FileStat, NANOS_PER_SECOND, UnixNanos};
use super::git_directory::{
    find_dot_git, read_trimmed_file, resolve_common_directory, resolve_git_directory,
};
use super::{RelPath, Workspace};

const SUBMODULE_MODE: &str = "160000";
const EXECUTABLE_MODE: &str = "100755";
const SYMLINK_MODE: &str = "120000";

/// With more paths, the whole tree is listed, since the length of a command line is limited.
const MAX_PATH_ARGUMENTS: usize = 200;

/// The git repository that contains a directory of the workspace.
#[derive(Debug, Clone)]
pub(crate) struct Git {
    workspace: Workspace,
    /// The directory in which git runs. Listings are limited to it.
    directory: RelPath,
    dot_git: PathBuf,
}

/// A file entry in the tree of a revision.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Blob {
    pub path: RelPath,
    pub id: ObjectId,
    pub is_symlink: bool,
    pub is_executable: bool,
}

/// The part of a revision that is inside the workspace.
#[derive(Debug, Default)]
pub(crate) struct Tree {
    /// Sorted by path.
    pub blobs: Vec<Blob>,
    /// The path and the commit of each submodule.
    pub submodules: Vec<(RelPath, ObjectId)>,
}

impl Git {
    /// Returns `None` if `workspace` is not in a repository. Does not run git.
    pub(crate) fn discover(workspace: &Workspace) -> Option<Self> {
        let dot_git = find_dot_git(workspace.root())?;
        Some(Self { workspace: workspace.clone(), directory: RelPath::default(), dot_git })
    }

    /// Returns `None` unless `directory` is the root of a work tree. Does not run git.
    pub(crate) fn open_work_tree(workspace: &Workspace, directory: &RelPath) -> Option<Self> {
        let dot_git = workspace.to_absolute(directory).join(".git");
        let git = Self { workspace: workspace.clone(), directory: directory.clone(), dot_git };
        git.read_head().map(|_| git)
    }

    /// Returns the content of `HEAD`: a branch reference, or a commit ID if it is detached. Does
    /// not run git.
    pub(crate) fn read_head(&self) -> Option<String> {
        read_trimmed_file(&resolve_git_directory(&self.dot_git)?.join("HEAD"))
    }

    /// Whether `HEAD` is a branch that has no commit yet.
    pub(crate) fn is_unborn(&self) -> bool {
        let output = self.build_command(&["rev-parse", "--quiet", "--verify", "HEAD"]).output();
        output.is_ok_and(|output| output.status.code() == Some(1))
    }

    /// Fails during a merge or a rebase, when the files are a mix of two revisions. Does not run git.
    pub(crate) fn require_no_merge(&self) -> Result<(), GitError> {
        let Some(directory) = resolve_git_directory(&self.dot_git) else { return Ok(()) };
        let markers =
            [("MERGE_HEAD", "merge"), ("rebase-merge", "rebase"), ("rebase-apply", "rebase")];
        match markers.into_iter().find(|(name, _)| directory.join(name).exists()) {
            Some((_, operation)) => Err(GitError::OperationInProgress(operation)),
            None => Ok(()),
        }
    }

    /// Returns the ID of the best common ancestor of `HEAD` and `revision`.
    pub(crate) fn find_merge_base(&self, revision: &str) -> Result<String, GitError> {
        let is_shallow =
            || self.find_common_directory().is_some_and(|path| path.join("shallow").exists());
        match self.query_revision(&["merge-base", "HEAD"], revision) {
            Ok(id) => Ok(id.trim().to_str_lossy().into_owned()),
            Err(GitError::Revision { revision, .. }) if is_shallow() => {
                Err(GitError::ShallowClone(revision))
            }
            Err(GitError::Revision { revision, message }) if message.is_empty() => {
                Err(GitError::NoMergeBase(revision))
            }
            Err(error) => Err(error),
        }
    }

    /// Returns the content of `path` in `revision`, or `None` if it has no such file.
    pub(crate) fn read_file(
        &self,
        revision: &str,
        path: &RelPath,
    ) -> Result<Option<Vec<u8>>, GitError> {
        let blobs = match self.find_files(revision, std::slice::from_ref(path)) {
            Err(_) if self.is_unborn() => Vec::new(),
            result => result?,
        };
        blobs.first().map(|blob| self.spawn_blob_reader()?.read_blob(&blob.id)).transpose()
    }

    pub(crate) fn work_tree_root(&self) -> Option<&Path> {
        self.dot_git.parent()
    }

    /// Returns the files of `revision` that are inside the workspace, sorted by path.
    pub(crate) fn list_files(&self, revision: &str) -> Result<Vec<Blob>, GitError> {
        Ok(self.read_tree(revision)?.blobs)
    }

    /// Returns the files of `revision` that are among the sorted, non-empty `paths`.
    pub(crate) fn find_files(
        &self,
        revision: &str,
        paths: &[RelPath],
    ) -> Result<Vec<Blob>, GitError> {
        let mut command = self.build_command(&["--literal-pathspecs", "ls-tree", "-r", "-z"]);
        command.args(["--end-of-options", revision]);
        if paths.len() <= MAX_PATH_ARGUMENTS {
            command.args(paths.iter().map(RelPath::to_disk).map(Cow::into_owned));
        }
        let mut blobs = self.parse_tree(&capture_stdout(&mut command, &[])?).blobs;
        blobs.retain(|blob| paths.binary_search(&blob.path).is_ok());
        Ok(blobs)
    }

    pub(crate) fn read_tree(&self, revision: &str) -> Result<Tree, GitError> {
        Ok(self.parse_tree(&self.query_revision(&["ls-tree", "-r", "-z"], revision)?))
    }

    fn parse_tree(&self, records: &[u8]) -> Tree {
        let mut tree = Tree::default();
        for (fields, path) in records.split_str("\0").filter_map(|line| line.split_once_str("\t")) {
            let id = fields.rsplit_str(" ").next().and_then(ObjectId::parse);
            let Some((path, id)) = self.parse_path(path).zip(id) else { continue };
            if fields.starts_with_str(SUBMODULE_MODE) {
                tree.submodules.push((path, id));
            } else {
                tree.blobs.push(Blob {
                    path,
                    id,
                    is_symlink: fields.starts_with_str(SYMLINK_MODE),
                    is_executable: fields.starts_with_str(EXECUTABLE_MODE),
                });
            }
        }
        tree.blobs.sort_by(|left, right| left.path.cmp(&right.path));
        tree
    }

    /// Whether the commit at `HEAD` was created before `time`. Returns `None` if that is unknown.
    pub(crate) fn is_head_older_than(&self, time: UnixNanos) -> Option<bool> {
        let commit = self.query_revision(&["cat-file", "commit"], "HEAD").ok()?;
        let committer = commit.split_str("\n").find(|line| line.starts_with(b"committer "))?;
        let commit_seconds: i64 = committer.rsplit_str(" ").nth(1)?.to_str().ok()?.parse().ok()?;
        let seconds = time / NANOS_PER_SECOND;
        if commit_seconds != seconds {
            return Some(commit_seconds < seconds);
        }
        // Commit times have a resolution of one second. A commit this recent is still a loose
        // object, and the ctime of its file is more precise.
        let id = self.query_revision(&["rev-parse", "--verify"], "HEAD").ok()?;
        let (directory, file_name) = id.to_str().ok()?.trim().split_at_checked(2)?;
        let objects_directory = self.find_common_directory()?.join("objects");
        let metadata = objects_directory.join(directory).join(file_name).metadata().ok()?;
        Some(FileStat::from_metadata(&metadata).ctime < time)
    }

    pub(crate) fn spawn_blob_reader(&self) -> Result<BlobReader, GitError> {
        BlobReader::spawn(self.build_command(&[]))
    }

    fn find_common_directory(&self) -> Option<PathBuf> {
        Some(resolve_common_directory(&resolve_git_directory(&self.dot_git)?))
    }

    /// Converts a `path` in git's output. Returns `None` if it escapes the workspace.
    fn parse_path(&self, path: &[u8]) -> Option<RelPath> {
        let is_valid = path.split_str("/").all(|component| !matches!(component, b"" | b".."));
        is_valid.then(|| self.directory.join_file_name(OsStr::from_bytes(path)))
    }

    /// Runs git with `arguments` followed by `revision`, and returns its stdout.
    fn query_revision(&self, arguments: &[&str], revision: &str) -> Result<Vec<u8>, GitError> {
        let mut command = self.build_command(arguments);
        match capture_stdout(command.args(["--end-of-options", revision]), &[]) {
            Err(GitError::Failed(message)) => {
                Err(GitError::Revision { revision: revision.to_owned(), message })
            }
            result => result,
        }
    }

    fn build_command(&self, arguments: &[&str]) -> Command {
        let mut command = build_command(&self.workspace.to_absolute(&self.directory));
        command.args(arguments);
        command
    }
}
