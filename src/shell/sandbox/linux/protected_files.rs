//! Reverts a command's changes to the protected paths in a writable directory, which Landlock
//! cannot make read-only.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use crate::shell::sandbox::policy::SandboxPolicy;

enum Entry {
    Directory {
        mode: u32,
    },
    File {
        mode: u32,
        content: Vec<u8>,
    },
    Symlink(PathBuf),
    /// An unreadable or special file, which is left as it is.
    Unknown,
}

/// The content of the protected paths before a command. Dropping it restores that content.
#[derive(Default)]
pub(crate) struct ProtectedFiles {
    roots: Vec<PathBuf>,
    entries: BTreeMap<PathBuf, Entry>,
    backup_directory: Option<PathBuf>,
}

impl ProtectedFiles {
    pub(crate) fn capture(policy: &SandboxPolicy) -> Self {
        let mut files = Self::default();
        files.backup_directory = policy.backup_directory.as_ref().map(PathBuf::from);
        for root in policy.protected_paths() {
            files.roots.push(root.to_owned());
            files.capture_entry(root);
        }
        files
    }

    fn capture_entry(&mut self, path: &Path) {
        let Ok(metadata) = path.symlink_metadata() else { return };
        let mode = metadata.mode();
        let entry = if metadata.is_dir() {
            list_children(path).iter().for_each(|child| self.capture_entry(child));
            Entry::Directory { mode }
        } else if metadata.is_file() {
            fs::read(path).map_or(Entry::Unknown, |content| Entry::File { mode, content })
        } else {
            path.read_link().map_or(Entry::Unknown, Entry::Symlink)
        };
        self.entries.insert(path.to_owned(), entry);
    }

    fn restore_root(&self, root: &Path) -> io::Result<()> {
        let mut is_changed = false;
        // This process is not confined, so it must not follow a symlink that the command created.
        let ancestors = Vec::from_iter(root.ancestors().skip(1));
        for ancestor in ancestors.into_iter().rev() {
            if ancestor.symlink_metadata().is_ok_and(|metadata| !metadata.is_dir()) {
                fs::remove_file(ancestor)?;
                is_changed = true;
            }
        }
        is_changed |= self.remove_changed_entries(root);
        for (path, entry) in self.entries.iter().filter(|(path, _)| path.starts_with(root)) {
            if path.symlink_metadata().is_err() {
                is_changed = true;
                create_entry(path, entry)?;
            }
        }
        // The existence of a backup tells Surety that `root` was changed.
        if is_changed && let Some(directory) = &self.backup_directory {
            fs::create_dir_all(get_backup_path(directory, root)).ok();
        }
        Ok(())
    }

    /// Removes what differs from `entries` at and below `path`. Returns whether anything did.
    fn remove_changed_entries(&self, path: &Path) -> bool {
        let Ok(metadata) = path.symlink_metadata() else { return false };
        let remove_changed_children = || {
            let children = list_children(path);
            children.iter().filter(|child| self.remove_changed_entries(child)).count() > 0
        };
        let is_unchanged = match self.entries.get(path) {
            Some(&Entry::Directory { mode }) if metadata.is_dir() => {
                let has_new_mode = metadata.mode() != mode;
                if has_new_mode {
                    set_mode(path, mode).ok();
                }
                return remove_changed_children() || has_new_mode;
            }
            Some(Entry::File { mode, content }) => {
                metadata.mode() == *mode
                    && metadata.len() == content.len() as u64
                    && fs::read(path).is_ok_and(|current| current == *content)
            }
            Some(Entry::Symlink(target)) => {
                path.read_link().is_ok_and(|current| current == *target)
            }
            Some(Entry::Unknown) => true,
            Some(Entry::Directory { .. }) | None => false,
        };
        if is_unchanged {
            return false;
        }
        if metadata.is_dir() {
            set_mode(path, 0o700).ok();
            remove_changed_children();
            fs::remove_dir(path).ok();
        } else {
            if metadata.is_file() {
                self.back_up_file(path).ok();
            }
            fs::remove_file(path).ok();
        }
        true
    }

    fn back_up_file(&self, path: &Path) -> io::Result<()> {
        let Some(directory) = &self.backup_directory else { return Ok(()) };
        let backup = get_backup_path(directory, path);
        fs::create_dir_all(backup.parent().unwrap_or(directory))?;
        fs::copy(path, backup).map(drop)
    }
}

impl Drop for ProtectedFiles {
    fn drop(&mut self) {
        for root in &self.roots {
            if let Err(error) = self.restore_root(root) {
                // The command's output includes this process's stderr.
                let message = format!("[The sandbox cannot restore {}: {error}]\n", root.display());
                io::Write::write_all(&mut io::stderr(), message.as_bytes()).ok();
            }
        }
    }
}

/// Returns where the changed version of the absolute `path` is saved.
pub(crate) fn get_backup_path(backup_directory: &Path, path: &Path) -> PathBuf {
    backup_directory.join(path.strip_prefix("/").unwrap_or(path))
}

fn list_children(directory: &Path) -> Vec<PathBuf> {
    directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

fn create_entry(path: &Path, entry: &Entry) -> io::Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    match entry {
        Entry::Directory { mode } => fs::create_dir(path).and_then(|()| set_mode(path, *mode)),
        Entry::File { mode, content } => {
            fs::write(path, content).and_then(|()| set_mode(path, *mode))
        }
        Entry::Symlink(target) => symlink(target, path),
        Entry::Unknown => Ok(()),
    }
}
