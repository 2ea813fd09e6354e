//! The paths in the user's home directory that contain credentials.

use std::env::home_dir;
use std::path::{Path, PathBuf};

use crate::workspace::secrets::{CREDENTIAL_PATHS, is_secret_name};

/// Config files that tools depend on. They are hidden only if they assign a secret variable.
const CONFIG_FILES: &[&str] = &[
    ".bash_profile",
    ".bashrc",
    ".npmrc",
    ".profile",
    ".yarnrc.yml",
    ".zprofile",
    ".zshenv",
    ".zshrc",
];

/// Returns the paths in the home directory that the sandbox hides.
pub(crate) fn list_credential_paths() -> Vec<PathBuf> {
    let Some(home) = home_dir() else { return Vec::new() };
    let config_files =
        CONFIG_FILES.iter().map(|name| home.join(name)).filter(|path| has_secret_assignment(path));
    CREDENTIAL_PATHS.iter().map(|name| home.join(name)).chain(config_files).collect()
}

fn has_secret_assignment(path: &Path) -> bool {
    read_text_or_empty(path).lines().any(|line| {
        let assignment = line.split_once('=').or_else(|| line.split_once(": "));
        assignment.is_some_and(|(name, _)| is_secret_name(name.trim()))
    })
}

/// Returns an empty string unless `path` is a readable regular file.
pub(super) fn read_text_or_empty(path: &Path) -> String {
    let content = if path.is_file() { std::fs::read(path).unwrap_or_default() } else { Vec::new() };
    String::from_utf8_lossy(&content).into_owned()
}
