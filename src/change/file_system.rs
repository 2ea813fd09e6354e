//! File system primitives. Reads do not follow symlinks, and writes are fault injection points.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::thread;

use rustix::buffer::spare_capacity;
use rustix::fs::{XattrFlags, fsetxattr, getxattr, listxattr};

use super::FileVersion;
use super::file_change::is_symlink;
use crate::fault_injection::check_fault_point;
use crate::workspace::file_stat::get_mode;
use crate::workspace::{Hash, ReadError, RelPath, Workspace};

/// A larger file is streamed wherever its content is only hashed or copied.
pub(crate) const MAX_BUFFERED_BYTES: u64 = 32 << 20;
/// `fsync` is I/O-bound, so this may exceed the number of cores.
const SYNC_THREADS: usize = 8;
/// Linux's limit for the value of an extended attribute, and for the list of their names.
const MAX_ATTRIBUTE_BYTES: usize = 64 << 10;

/// The content and mode of a regular file or a symlink. A symlink's `bytes` are its target.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct FileContent {
    pub bytes: Vec<u8>,
    pub mode: u32,
}

impl FileContent {
    pub(crate) fn compute_version(&self) -> FileVersion {
        FileVersion { hash: Hash::from_content(&self.bytes), mode: self.mode }
    }

    pub(crate) fn is_symlink(&self) -> bool {
        is_symlink(self.mode)
    }
}

pub(crate) fn is_read_only(mode: u32) -> bool {
    mode & 0o222 == 0
}

/// Returns the outermost ancestor of `path` that exists and is not a directory.
pub(crate) fn find_non_directory_ancestor(
    workspace: &Workspace,
    path: &RelPath,
) -> Option<RelPath> {
    let is_non_directory = |ancestor: &RelPath| {
        workspace.to_absolute(ancestor).symlink_metadata().is_ok_and(|metadata| !metadata.is_dir())
    };
    path.ancestors().filter(is_non_directory).last()
}

/// Whether `path` is a directory and none of its components is a symlink.
pub(crate) fn is_directory(workspace: &Workspace, path: &RelPath) -> bool {
    matches!(read_metadata(workspace, path), Ok(Some(metadata)) if metadata.is_dir())
}

/// Returns the metadata of `path` without following a symlink in any component.
pub(crate) fn read_metadata(
    workspace: &Workspace,
    path: &RelPath,
) -> Result<Option<Metadata>, ReadError> {
    if find_non_directory_ancestor(workspace, path).is_some() {
        return Ok(None);
    }
    match workspace.to_absolute(path).symlink_metadata() {
        Ok(metadata) => Ok(Some(metadata)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(ReadError::Io(path.clone(), error)),
    }
}

/// Reads the file or symlink at `path` without following a symlink in any component.
pub(crate) fn read_entry(
    workspace: &Workspace,
    path: &RelPath,
) -> Result<Option<FileContent>, ReadError> {
    match read_metadata(workspace, path)? {
        Some(metadata) => read_content(workspace, path, get_mode(&metadata)),
        None => Ok(None),
    }
}

/// Like [`read_entry`], for a caller that already has the entry's `mode`.
pub(crate) fn read_content(
    workspace: &Workspace,
    path: &RelPath,
    mode: u32,
) -> Result<Option<FileContent>, ReadError> {
    let bytes = if is_symlink(mode) {
        let target = workspace.to_absolute(path).read_link();
        let target = target.map_err(|error| ReadError::Io(path.clone(), error))?;
        Some(target.into_os_string().into_vec())
    } else {
        workspace.read_file(path)?
    };
    Ok(bytes.map(|bytes| FileContent { bytes, mode }))
}

/// Like [`read_entry`], but only hashes the content, so the file may have any size. Returns `None`
/// for a directory.
pub(crate) fn read_version(
    workspace: &Workspace,
    path: &RelPath,
) -> Result<Option<FileVersion>, ReadError> {
    let Some(metadata) = read_metadata(workspace, path)?.filter(|metadata| !metadata.is_dir())
    else {
        return Ok(None);
    };
    let mode = get_mode(&metadata);
    if metadata.len() <= MAX_BUFFERED_BYTES {
        return Ok(read_content(workspace, path, mode)?.map(|content| content.compute_version()));
    }
    let Some((file, _)) = workspace.open_file(path)? else { return Ok(None) };
    let hash = Hash::from_reader(file).map_err(|error| ReadError::Io(path.clone(), error))?;
    Ok(Some(FileVersion { hash, mode }))
}

/// Whether `from` and `to` differ only in case and name one entry of a case-insensitive file system.
pub(crate) fn is_case_only_rename(workspace: &Workspace, from: &RelPath, to: &RelPath) -> bool {
    let read_inode = |path| Some(workspace.to_absolute(path).symlink_metadata().ok()?.ino());
    from != to
        && from.as_str().to_lowercase() == to.as_str().to_lowercase()
        && read_inode(from).is_some_and(|inode| Some(inode) == read_inode(to))
}

/// Copies the owner and the extended attributes of `original_path`, if it is a regular file.
pub(crate) fn copy_attributes(original_path: &Path, file: &File) {
    if let Some(original) = original_path.symlink_metadata().ok().filter(Metadata::is_file) {
        // Best effort: these need privileges or file system support that writing content does not.
        let _ = std::os::unix::fs::fchown(file, Some(original.uid()), Some(original.gid()));
        let _ = copy_extended_attributes(original_path, file);
    }
}

/// Copies the extended attributes of `source`, which hold its tags, ACLs and security labels.
fn copy_extended_attributes(source: &Path, destination: &File) -> io::Result<()> {
    let mut names = Vec::with_capacity(MAX_ATTRIBUTE_BYTES);
    listxattr(source, spare_capacity(&mut names))?;
    for name in names.split(|&byte| byte == 0).filter(|name| !name.is_empty()) {
        let mut value = Vec::with_capacity(MAX_ATTRIBUTE_BYTES);
        if getxattr(source, name, spare_capacity(&mut value)).is_ok() {
            let _ = fsetxattr(destination, name, &value, XattrFlags::empty());
        }
    }
    Ok(())
}

/// Renames `source` to `destination`, creating missing parent directories. Fails if `destination`
/// exists, unless it is a directory tree without files.
pub(crate) fn rename_to_vacant_path(source: &Path, destination: &Path) -> io::Result<()> {
    match destination.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => remove_empty_directories(destination)?,
        Ok(_) => return Err(ErrorKind::AlreadyExists.into()),
        Err(_) => fs::create_dir_all(destination.parent().unwrap_or(destination))?,
    }
    rename_entry(source, destination)
}

fn remove_empty_directories(root: &Path) -> io::Result<()> {
    for subdirectory in list_subdirectories(root)? {
        remove_empty_directories(&subdirectory)?;
    }
    fs::remove_dir(root)
}

/// Completes the move of a directory whose files are already in `destination`: copies its
/// permissions, and moves its subdirectories that contain no files.
pub(crate) fn finish_directory_move(source: &Path, destination: &Path) -> io::Result<()> {
    fs::set_permissions(destination, source.metadata()?.permissions())?;
    for subdirectory in list_subdirectories(source)? {
        let new_path = destination.join(subdirectory.file_name().unwrap_or_default());
        if has_only_directories(&subdirectory) && !exists(&new_path) {
            fs::rename(&subdirectory, new_path)?;
        }
    }
    Ok(())
}

fn has_only_directories(directory: &Path) -> bool {
    let is_empty_tree = |entry: fs::DirEntry| {
        entry.file_type().is_ok_and(|kind| kind.is_dir()) && has_only_directories(&entry.path())
    };
    directory
        .read_dir()
        .is_ok_and(|mut entries| entries.all(|entry| entry.is_ok_and(is_empty_tree)))
}

fn list_subdirectories(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = directory.read_dir()?.flatten();
    let subdirectories = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    Ok(subdirectories.map(|entry| entry.path()).collect())
}

pub(crate) fn rename_entry(source: &Path, destination: &Path) -> io::Result<()> {
    check_fault_point()?;
    fs::rename(source, destination)
}

pub(crate) fn remove_file_if_exists(path: &Path) -> io::Result<()> {
    check_fault_point()?;
    match fs::remove_file(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(())
        }
        result => result,
    }
}

/// Like [`Path::exists`], but also true for a dangling symlink.
pub(crate) fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Calls `fsync` on each file or directory in `paths`. The calls are concurrent, so that the
/// kernel can combine their disk flushes.
pub(crate) fn sync_paths(paths: &[PathBuf]) -> io::Result<()> {
    check_fault_point()?;
    let sync_chunk =
        |chunk: &[PathBuf]| chunk.iter().try_for_each(|path| File::open(path)?.sync_all());
    let mut chunks = paths.chunks(paths.len().div_ceil(SYNC_THREADS).max(1));
    let first_chunk = chunks.next().unwrap_or_default();
    thread::scope(|scope| {
        let workers = chunks
            .map(|chunk| thread::Builder::new().spawn_scoped(scope, move || sync_chunk(chunk)))
            .collect::<io::Result<Vec<_>>>()?;
        sync_chunk(first_chunk)?;
        workers
            .into_iter()
            .try_for_each(|worker| worker.join().unwrap_or_else(|panic| resume_unwind(panic)))
    })
}
