//! Fixtures for unit tests, and the comparison of the visible files with git's.

mod git_parity;

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::Workspace;

/// Creates a temporary workspace from `(path, content)` pairs.
pub(crate) fn create_workspace(files: &[(&str, &str)]) -> (TempDir, Workspace) {
    let root = tempfile::tempdir().unwrap();
    for (path, content) in files {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    let workspace = Workspace::open(root.path()).unwrap();
    (root, workspace)
}

/// Runs `script` in `directory` with a fixed git identity and no user config. Returns its stdout.
pub(crate) fn run_shell(directory: &Path, script: &str) -> String {
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(directory);
    command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    for role in ["AUTHOR", "COMMITTER"] {
        command.env(format!("GIT_{role}_NAME"), "test");
        command.env(format!("GIT_{role}_EMAIL"), "test@example.invalid");
    }
    let output = command.output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}
