//! File operations for the directory of a tree.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};

/// Does not follow a symlink at `path`.
pub(crate) fn set_mtime(path: &Path, time: Timespec) -> io::Result<()> {
    let times = Timestamps { last_access: time, last_modification: time };
    Ok(rustix::fs::utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}

/// Removes `directory` recursively, including read-only subdirectories, which overlayfs and Go
/// create.
pub(crate) fn remove_directory(directory: &Path) -> io::Result<()> {
    fs::remove_dir_all(directory).or_else(|error| {
        if error.kind() == io::ErrorKind::NotFound {
            return Ok(());
        }
        make_writable(directory);
        fs::remove_dir_all(directory)
    })
}

/// Creates `directory` with the mode of `original`, plus all permissions for the owner.
pub(crate) fn create_directory_like(directory: &Path, original: &Path) -> io::Result<()> {
    fs::create_dir(directory)?;
    let Ok(metadata) = original.metadata() else { return Ok(()) };
    fs::set_permissions(directory, Permissions::from_mode(metadata.mode() | 0o700))
}

/// Whether `path` is a directory, and not a symlink to one.
pub(crate) fn is_directory(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
}

fn make_writable(directory: &Path) {
    if is_directory(directory) {
        fs::set_permissions(directory, Permissions::from_mode(0o700)).ok();
        for entry in directory.read_dir().into_iter().flatten().flatten() {
            make_writable(&entry.path());
        }
    }
}
