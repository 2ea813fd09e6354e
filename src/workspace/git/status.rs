//! Lists uncommitted changes with `git status`.
//!
//! It reads the work tree, where an untrusted repository could make it run a filter or git in a
//! submodule. Both are disabled.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use bstr::ByteSlice;

use super::Git;
use crate::task::create_runtime;
use crate::workspace::git_directory::resolve_git_directory;

/// An index of this size has about 1,000 files, for which `git status` takes a few milliseconds.
const MAX_SMALL_INDEX_BYTES: u64 = 100 << 10;
const TIMEOUT: Duration = Duration::from_secs(5);
/// The length of the two status letters and the space before a path.
const STATUS_PREFIX_LENGTH: usize = 3;

impl Git {
    /// Whether the repository tracks few files. Does not run git.
    pub(crate) fn has_small_index(&self) -> bool {
        let index = resolve_git_directory(&self.dot_git).map(|directory| directory.join("index"));
        let metadata = index.and_then(|path| path.metadata().ok());
        metadata.is_none_or(|metadata| metadata.len() <= MAX_SMALL_INDEX_BYTES)
    }

    /// Returns the staged, modified and untracked paths, relative to the workspace, or `None` if
    /// git fails or times out. An untracked directory is one path.
    pub(crate) fn list_uncommitted_paths(&self) -> Option<Vec<String>> {
        let query = async { tokio::time::timeout(TIMEOUT, self.query_status()).await.ok()? };
        create_runtime().ok()?.block_on(query)
    }

    async fn query_status(&self) -> Option<Vec<String>> {
        let filter_overrides = self.list_filter_overrides().await?;
        let mut arguments = Vec::from_iter(filter_overrides.iter().flat_map(|entry| ["-c", entry]));
        // Without optional locks, git does not write the index.
        arguments.extend(["--no-optional-locks", "status", "--porcelain", "-z", "--no-renames"]);
        arguments.extend(["--untracked-files=normal", "--ignore-submodules=all", "--", "."]);
        let output = self.run_git(&arguments).await?;
        let prefix = self.workspace.root().strip_prefix(self.work_tree_root()?).ok()?;
        let parse_record = |record: &[u8]| {
            let path = Path::new(OsStr::from_bytes(record.get(STATUS_PREFIX_LENGTH..)?));
            let name = path.strip_prefix(prefix).ok()?.to_str()?;
            Some(if name.is_empty() { "." } else { name }.to_owned())
        };
        Some(output.split_str("\0").filter_map(parse_record).collect())
    }

    /// Returns `key=` for each `filter.*` setting, or `None` if the option `-c` cannot name one.
    async fn list_filter_overrides(&self) -> Option<Vec<String>> {
        let output = self.run_git(&["config", "-z", "--name-only", "--list"]).await?;
        let keys = output.split_str("\0").filter(|key| key.starts_with(b"filter."));
        keys.map(|key| Some(format!("{}=", key.to_str().ok().filter(|key| !key.contains('='))?)))
            .collect()
    }

    async fn run_git(&self, arguments: &[&str]) -> Option<Vec<u8>> {
        let mut command = tokio::process::Command::from(self.build_command(arguments));
        // This variable would make `git config` list other settings than `git status` reads.
        command.env_remove("GIT_CONFIG").kill_on_drop(true);
        let output = command.output().await.ok()?;
        output.status.success().then_some(output.stdout)
    }
}
