//! Runs git on an untrusted repository.
//!
//! A repository's config can name programs for git to run. Hooks, the file system monitor and lazy
//! fetching are disabled here, and callers run only plumbing that reads no file of a work tree, so
//! no filter applies. The one exception, `status`, clears the filters.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::thread;

use bstr::ByteSlice;

use super::ObjectId;
use crate::workspace::MAX_FILE_BYTES;

#[derive(Debug, thiserror::Error)]
pub(crate) enum GitError {
    #[error("cannot run git: {0}. Check that it is installed")]
    Spawn(#[from] io::Error),
    #[error("git failed: {0}")]
    Failed(String),
    #[error("git cannot read the revision `{revision}`: {message}")]
    Revision { revision: String, message: String },
    #[error("git object {0} is missing or exceeds the limit of {limit} MiB", limit = MAX_FILE_BYTES >> 20)]
    Object(String),
}

/// Builds a git command that runs in `directory`. The caller adds the subcommand.
pub(crate) fn build_command(directory: &Path) -> Command {
    let mut command = Command::new("git");
    // Starting in `/` prevents a relative PATH entry from resolving `git` in the workspace.
    command.current_dir("/").arg("-C").arg(directory);
    command.args(["--no-pager", "--no-replace-objects"]);
    command.args(["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"]);
    command.env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "none");
    // In a git hook these are set, possibly relative to another directory.
    command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    command.stdin(Stdio::null());
    command
}

/// Runs `command` with `input` on its stdin. Fails unless it exits with 0.
pub(crate) fn capture_stdout(command: &mut Command, input: &[u8]) -> Result<Vec<u8>, GitError> {
    let output = if input.is_empty() {
        command.output()?
    } else {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let stdin = child.stdin.take();
        // Git may fill its stdout pipe before it has read all of `input`.
        thread::scope(|scope| {
            scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input)));
            child.wait_with_output()
        })?
    };
    if output.status.success() {
        return Ok(output.stdout);
    }
    let message = output.stderr.to_str_lossy();
    Err(GitError::Failed(message.trim().trim_start_matches("fatal: ").to_owned()))
}

/// A `git cat-file --batch` process, which reads any number of blobs. It is killed on drop.
#[derive(Debug)]
pub(crate) struct BlobReader {
    child: Child,
    stdin: ChildStdin,
    stdout: BufReader<ChildStdout>,
}

impl BlobReader {
    pub(super) fn spawn(mut command: Command) -> Result<Self, GitError> {
        command.args(["cat-file", "--batch"]);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let pipes = child.stdin.take().zip(child.stdout.take());
        let (stdin, stdout) = pipes.ok_or(io::Error::from(io::ErrorKind::BrokenPipe))?;
        Ok(Self { child, stdin, stdout: BufReader::new(stdout) })
    }

    pub(crate) fn read_blob(&mut self, id: &ObjectId) -> Result<Vec<u8>, GitError> {
        self.stdin.write_all(format!("{id}\n").as_bytes())?;
        let mut header = String::new();
        self.stdout.read_line(&mut header)?;
        let object_error = || GitError::Object(id.to_string());
        let size = header.split_whitespace().nth(2).and_then(|size| size.parse::<u64>().ok());
        let size = size.ok_or_else(object_error)?;
        // A line feed follows the content.
        let mut body = (&mut self.stdout).take(size.saturating_add(1));
        if size > MAX_FILE_BYTES {
            io::copy(&mut body, &mut io::sink())?;
            return Err(object_error());
        }
        let mut content = vec![0; size as usize + 1];
        body.read_exact(&mut content)?;
        content.pop();
        Ok(content)
    }
}

impl Drop for BlobReader {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
