//! Applies the harmless part of a command's changes to a repository's config.
//!
//! Many keys name a program that git would later run outside the sandbox, so a command edits a
//! version of the config that does not outlive it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use bstr::ByteSlice;
use rustix::fs::{Mode, OFlags};

const MAX_CONFIG_BYTES: u64 = 1 << 20;

/// The variables of a `branch` section that name a remote.
const BRANCH_REMOTE_VARIABLES: &[&str] = &["remote", "pushremote"];

const BRANCH_DATA_VARIABLES: &[&str] =
    &["merge", "rebase", "description", "gh-merge-base", "vscode-merge-base"];

/// The values of each key, as `git config --list` spells it.
type Entries = BTreeMap<String, Vec<String>>;

/// A config file, and its content before a command.
pub(crate) struct GitConfig {
    path: PathBuf,
    original: Vec<u8>,
}

impl GitConfig {
    pub(crate) fn read(path: PathBuf) -> io::Result<Self> {
        Ok(Self { original: read_regular_file(&path)?, path })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn original(&self) -> &[u8] {
        &self.original
    }

    /// Applies the harmless differences of `edited_file` from the original to the config. Returns
    /// the keys of the other differences.
    pub(crate) fn merge_changes(&self, edited_file: &Path) -> io::Result<Vec<String>> {
        let edited = read_regular_file(edited_file)?;
        if edited == self.original {
            return Ok(Vec::new());
        }
        let original = parse_entries(&self.original)?;
        let edited = parse_entries(&edited)?;
        let keys: BTreeSet<_> = original.keys().chain(edited.keys()).collect();
        let (harmless, rejected): (Vec<_>, Vec<_>) = (keys.into_iter())
            .filter(|key| original.get(*key) != edited.get(*key))
            .map(|key| (key.as_str(), edited.get(key).map_or(&[][..], Vec::as_slice)))
            .partition(|(key, values)| is_harmless(key, values, &original));
        if !harmless.is_empty() {
            self.write_entries(&harmless)?;
        }
        Ok(rejected.into_iter().map(|(key, _)| key.to_owned()).collect())
    }

    /// Holds git's lock, and edits the current content, so that a concurrent change is kept.
    fn write_entries(&self, entries: &[(&str, &[String])]) -> io::Result<()> {
        let mut builder = tempfile::Builder::new();
        let directory = self.path.parent().unwrap_or(&self.path);
        let _lock = builder.prefix("config.lock").rand_bytes(0).tempfile_in(directory)?;
        let current = read_regular_file(&self.path)?;
        let draft_directory = tempfile::tempdir()?;
        let draft = draft_directory.path().join("config");
        fs::write(&draft, &current)?;
        for (key, values) in entries {
            // This fails if `key` is not set.
            run_git_config(&draft, &["--unset-all", "--", key], Stdio::null()).ok();
            for value in *values {
                run_git_config(&draft, &["--add", "--", key, value], Stdio::null())?;
            }
        }
        // A rename would detach the mount that protects the file from other running commands. The
        // padding keeps the file valid if this process is killed before it is truncated.
        let mut content = fs::read(&draft)?;
        let length = content.len();
        content.resize(length.max(current.len()), b'\n');
        let mut file = File::options().write(true).open(&self.path)?;
        file.write_all(&content)?;
        file.set_len(length as u64)
    }
}

/// Whether setting `key` to `values` can neither run a program nor send a push to a new location.
fn is_harmless(key: &str, values: &[String], original: &Entries) -> bool {
    let is_configured_remote =
        |name: &String| name == "." || original.contains_key(&format!("remote.{name}.url"));
    match key.strip_prefix("branch.").and_then(|rest| rest.rsplit_once('.')) {
        Some((_, variable)) if BRANCH_REMOTE_VARIABLES.contains(&variable) => {
            values.iter().all(is_configured_remote)
        }
        Some((_, variable)) => values.is_empty() || BRANCH_DATA_VARIABLES.contains(&variable),
        None => matches!(key, "user.name" | "user.email"),
    }
}

/// A command may have replaced `path` with a symlink to a hidden file, or with a named pipe.
fn read_regular_file(path: &Path) -> io::Result<Vec<u8>> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let mut file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    let metadata = file.metadata()?;
    if !metadata.is_file() || metadata.len() > MAX_CONFIG_BYTES {
        return Err(io::Error::other("it is not a regular file of at most 1 MiB"));
    }
    let mut content = Vec::new();
    file.read_to_end(&mut content).map(|_| content)
}

fn parse_entries(content: &[u8]) -> io::Result<Entries> {
    let mut input = tempfile::tempfile()?;
    input.write_all(content)?;
    input.rewind()?;
    let records = run_git_config(Path::new("-"), &["--no-includes", "--list", "-z"], input.into())?;
    let mut entries = Entries::new();
    for record in records.to_str_lossy().split_terminator('\0') {
        // A key without a value is true.
        let (key, value) = record.split_once('\n').unwrap_or((record, "true"));
        entries.entry(key.to_owned()).or_default().push(value.to_owned());
    }
    Ok(entries)
}

fn run_git_config(file: &Path, arguments: &[&str], stdin: Stdio) -> io::Result<Vec<u8>> {
    let mut command = Command::new("git");
    // In `/`, git reads no repository's config, and a relative PATH entry is not in the workspace.
    command.current_dir("/").env_remove("GIT_DIR").args(["config", "--file"]).arg(file);
    let output = command.args(arguments).stdin(stdin).output()?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    Err(io::Error::other(output.stderr.trim().to_str_lossy()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_keys_that_run_nothing_and_name_a_known_remote_are_harmless() {
        let original = Entries::from([("remote.origin.url".into(), vec!["url".into()])]);
        for (key, value, expected) in [
            ("branch.release/1.0.remote", Some("origin"), true),
            ("branch.main.merge", Some("refs/heads/main"), true),
            ("branch.main.mergeoptions", None, true),
            ("user.email", Some("a@example.invalid"), true),
            ("branch.main.mergeoptions", Some("-s custom"), false),
            ("branch.main.pushremote", Some("./other"), false),
            ("remote.origin.url", Some("other"), false),
            ("core.fsmonitor", Some("program"), false),
            ("core.hookspath", None, false),
            ("include.path", Some("../other"), false),
        ] {
            let values = Vec::from_iter(value.map(str::to_owned));
            assert_eq!(is_harmless(key, &values, &original), expected, "{key}");
        }
    }
}
