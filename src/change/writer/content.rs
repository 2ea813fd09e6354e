//! Writes a stored version to a file. In each function `path` is only for error messages.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::Path;

use crate::change::{BlobStore, Error, FileVersion, Result, file_system};
use crate::fault_injection::check_fault_point;
use crate::workspace::RelPath;

/// Creates a file or symlink at `destination`, which must not exist. If `original` is a regular
/// file, its owner and extended attributes are copied to the new file.
pub(crate) fn create_file(
    store: &BlobStore,
    path: &RelPath,
    version: FileVersion,
    destination: &Path,
    original: &Path,
) -> Result<()> {
    check_fault_point().map_err(Error::from_write_io(path))?;
    if version.is_symlink() {
        let target = store.load_version(path, Some(version))?;
        return symlink(OsStr::from_bytes(&target), destination)
            .map_err(Error::from_write_io(path));
    }
    let file = File::options().write(true).create_new(true).mode(0o600).open(destination);
    let file = file.map_err(Error::from_write_io(path))?;
    write_content(store, path, version, &file)?;
    file_system::copy_attributes(original, &file);
    file.set_permissions(Permissions::from_mode(version.mode)).map_err(Error::from_write_io(path))
}

/// Durably overwrites the regular file at `destination`. The file is not truncated first, so an
/// interruption leaves content for which [`is_torn_write`] is true.
pub(crate) fn overwrite_file(
    store: &BlobStore,
    path: &RelPath,
    version: FileVersion,
    destination: &Path,
) -> Result<()> {
    if !store.is_intact(version.hash) {
        return Err(Error::MissingVersion(path.clone()));
    }
    let open_file = || {
        check_fault_point()?;
        if file_system::is_read_only(destination.metadata()?.permissions().mode()) {
            fs::set_permissions(destination, Permissions::from_mode(version.mode | 0o200))?;
        }
        File::options().write(true).open(destination)
    };
    let mut file = open_file().map_err(Error::from_write_io(path))?;
    write_content(store, path, version, &file)?;
    let mut finish_file = || {
        check_fault_point()?;
        let length = file.stream_position()?;
        file.set_len(length)?;
        // Only the owner can set the mode, but a member of the group may write the content.
        if file.metadata()?.permissions().mode() != version.mode {
            file.set_permissions(Permissions::from_mode(version.mode))?;
        }
        file.sync_all()
    };
    finish_file().map_err(Error::from_write_io(path))
}

/// Whether `content` can be the result of overwriting `old` with `new`, or the reverse, in part.
pub(crate) fn is_torn_write(content: &[u8], old: &[u8], new: &[u8]) -> bool {
    let is_from_either =
        |(index, byte)| old.get(index) == Some(byte) || new.get(index) == Some(byte);
    content.len() >= old.len().min(new.len()) && content.iter().enumerate().all(is_from_either)
}

fn write_content(
    store: &BlobStore,
    path: &RelPath,
    version: FileVersion,
    mut file: &File,
) -> Result<()> {
    let write_part = |part: &[u8]| {
        check_fault_point().and_then(|()| file.write_all(part)).map_err(Error::from_write_io(path))
    };
    store.stream_blob(version.hash, write_part).map_err(|error| error.with_version_path(path))
}
