//! Guards protected paths that do not exist, and that therefore cannot be mount points.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

/// `commondir` redirects git to other hooks and config. It cannot be created in advance, because
/// git would read it.
const GIT_FILES: &[&str] = &[".git/commondir", ".git/info/exclude"];

/// Creates `.surety` for the duration of a command, and removes those [`GIT_FILES`] that the
/// command created.
pub(crate) struct MissingPathGuard {
    surety_directory: PathBuf,
    /// A shared lock on `surety_directory`, which every running command holds.
    surety_lock: Option<File>,
    missing_files: Vec<PathBuf>,
}

impl MissingPathGuard {
    pub(crate) fn new(workspace_root: &Path) -> Self {
        let surety_directory = workspace_root.join(".surety");
        fs::create_dir(&surety_directory).ok();
        let surety_lock = if surety_directory.is_dir() {
            File::open(&surety_directory).ok().filter(|file| file.lock_shared().is_ok())
        } else {
            None
        };
        // Another command may have removed the directory before the lock was acquired.
        fs::create_dir(&surety_directory).ok();
        let git_files = GIT_FILES.iter().map(|name| workspace_root.join(name));
        let missing_files = git_files.filter(|path| !path.exists()).collect();
        Self { surety_directory, surety_lock, missing_files }
    }
}

impl Drop for MissingPathGuard {
    fn drop(&mut self) {
        if self.surety_lock.as_ref().is_some_and(|lock| lock.try_lock().is_ok()) {
            // This intentionally fails unless the directory is empty.
            fs::remove_dir(&self.surety_directory).ok();
        }
        for path in &self.missing_files {
            if !path.ancestors().skip(1).any(Path::is_symlink) {
                fs::remove_file(path).ok();
            }
        }
    }
}
