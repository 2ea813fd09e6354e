//! Copies a directory in parallel. It links to dependencies and omits caches, so its cost depends
//! on the size of the source code.

use std::fs::{self, DirEntry, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;
use rustix::fs::Timespec;

use super::cargo_artifacts;
use super::redirects::{Redirects, add_prefix};
use crate::shell::tree::TreeError;
use crate::shell::tree::differences::Differences;
use crate::shell::tree::error::{MAX_COPY_BYTES, MAX_COPY_ENTRIES};
use crate::shell::tree::file_system::{create_directory_like, set_mtime};

/// A larger file is not searched for paths.
const MAX_TEXT_BYTES: u64 = 16 << 20;

/// A larger file is linked to, like a dependency.
const MAX_COPIED_FILE_BYTES: u64 = 64 << 20;

/// Caches that are invalid at another path.
const CACHE_DIRECTORIES: &[&str] = &["__pycache__", ".mypy_cache", ".ruff_cache", ".gradle"];

const PACKAGE_DIRECTORIES: &[&str] = &["node_modules", "site-packages"];

/// The hidden directories in `node_modules` that contain packages. Tools write to the others.
const PACKAGE_STORES: &[&str] = &[".pnpm", ".store", ".bun", ".deno"];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum DirectoryKind {
    Source,
    /// Each subdirectory is an installed package. Symlinks and `.pth` files refer to the source.
    Packages,
    CargoOutput,
}

enum Action {
    Skip,
    /// Creates a symlink to the original.
    Link,
    CopyFile,
    CopySymlink,
    CopyDirectory(DirectoryKind),
    /// Creates an empty git object directory that has the original as its alternate.
    ShareGitObjects,
}

pub(crate) struct Copier<'a> {
    redirects: &'a Redirects,
    differences: &'a Differences<'a>,
    /// Selects the paths that are linked to, so that the sandbox's rule for the original applies.
    is_private: &'a (dyn Fn(&Path) -> bool + Sync),
    /// Whether a write through a link to a dependency would be denied.
    can_link_dependencies: bool,
    entry_count: AtomicU64,
    byte_count: AtomicU64,
}

impl<'a> Copier<'a> {
    pub(crate) fn new(
        redirects: &'a Redirects,
        differences: &'a Differences<'a>,
        is_private: &'a (dyn Fn(&Path) -> bool + Sync),
        can_link_dependencies: bool,
    ) -> Self {
        Self {
            redirects,
            differences,
            is_private,
            can_link_dependencies,
            entry_count: AtomicU64::default(),
            byte_count: AtomicU64::default(),
        }
    }

    /// Copies the entries of `directory`, except those in `differences`. Its copy must exist.
    pub(crate) fn copy_entries(
        &self,
        directory: &Path,
        kind: DirectoryKind,
    ) -> Result<(), TreeError> {
        let Some(entries) = skip_unreadable(directory.read_dir(), directory)? else {
            return Ok(());
        };
        let entries: Vec<DirEntry> = entries.flatten().collect();
        add_within_limit(&self.entry_count, entries.len() as u64, MAX_COPY_ENTRIES)?;
        entries.par_iter().try_for_each(|entry| {
            let path = entry.path();
            match skip_unreadable(entry.metadata(), &path)? {
                Some(metadata) => self.copy_entry(&path, &metadata, kind),
                None => Ok(()),
            }
        })
    }

    fn copy_entry(
        &self,
        path: &Path,
        metadata: &Metadata,
        parent_kind: DirectoryKind,
    ) -> Result<(), TreeError> {
        let destination = add_prefix(self.redirects.prefix(), path);
        let result = match self.select_action(path, metadata, parent_kind) {
            Action::Skip => Ok(()),
            Action::Link => symlink(path, destination),
            Action::CopySymlink => (path.read_link())
                .and_then(|target| symlink(self.redirects.redirect_path(&target), destination)),
            Action::CopyFile => {
                add_within_limit(&self.byte_count, metadata.len(), MAX_COPY_BYTES)?;
                self.copy_file(path, &destination, metadata, parent_kind)
            }
            Action::CopyDirectory(kind) => {
                create_directory_like(&destination, path).map_err(TreeError::with_path(path))?;
                return self.copy_entries(path, kind);
            }
            Action::ShareGitObjects => {
                fs::create_dir_all(destination.join("info")).and_then(|()| {
                    fs::write(destination.join("info/alternates"), path.as_os_str().as_bytes())
                })
            }
        };
        skip_unreadable(result, path).map(drop)
    }

    fn select_action(
        &self,
        path: &Path,
        metadata: &Metadata,
        parent_kind: DirectoryKind,
    ) -> Action {
        if self.differences.contains(path) {
            Action::Skip
        } else if metadata.is_symlink() {
            Action::CopySymlink
        } else if metadata.is_dir() {
            self.select_directory_action(path, parent_kind)
        } else if !metadata.is_file() || (self.is_private)(path) {
            Action::Link
        } else if parent_kind == DirectoryKind::CargoOutput
            && let Some(is_reusable) = cargo_artifacts::check_reusable(path, self.redirects)
        {
            if is_reusable { Action::Link } else { Action::Skip }
        } else if self.can_link_dependencies && metadata.len() > MAX_COPIED_FILE_BYTES {
            Action::Link
        } else {
            Action::CopyFile
        }
    }

    fn select_directory_action(&self, path: &Path, parent_kind: DirectoryKind) -> Action {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let name = name.as_ref();
        let is_in_git_directory =
            || path.with_file_name("HEAD").is_file() && path.with_file_name("refs").is_dir();
        let is_package = parent_kind == DirectoryKind::Packages
            && (!name.starts_with(['.', '@']) || PACKAGE_STORES.contains(&name));
        let is_dependency = is_package || (name == "lfs" && is_in_git_directory());
        let can_link = || !self.differences.has_entry_under(path);
        match parent_kind {
            _ if CACHE_DIRECTORIES.contains(&name) => Action::Skip,
            _ if (self.is_private)(path) && can_link() => Action::Link,
            _ if is_dependency && self.can_link_dependencies && can_link() => Action::Link,
            _ if name == "objects" && is_in_git_directory() => Action::ShareGitObjects,
            DirectoryKind::CargoOutput if cargo_artifacts::is_unused_directory(path) => {
                Action::Skip
            }
            DirectoryKind::CargoOutput => Action::CopyDirectory(parent_kind),
            DirectoryKind::Packages if name == ".cache" => Action::Skip,
            DirectoryKind::Packages if name.starts_with('@') => Action::CopyDirectory(parent_kind),
            _ if PACKAGE_DIRECTORIES.contains(&name) => {
                Action::CopyDirectory(DirectoryKind::Packages)
            }
            _ if cargo_artifacts::is_output_directory(path) => {
                Action::CopyDirectory(DirectoryKind::CargoOutput)
            }
            _ => Action::CopyDirectory(DirectoryKind::Source),
        }
    }

    /// Preserves the mtime, so that build output stays valid. A rewritten source file is new, since
    /// what was built from it may contain the original path.
    fn copy_file(
        &self,
        path: &Path,
        destination: &Path,
        metadata: &Metadata,
        parent_kind: DirectoryKind,
    ) -> io::Result<()> {
        let content = if metadata.len() <= MAX_TEXT_BYTES { fs::read(path)? } else { Vec::new() };
        if let Some(content) = self.redirects.redirect_file(&content) {
            fs::write(destination, content)?;
            fs::set_permissions(destination, metadata.permissions())?;
            if parent_kind != DirectoryKind::CargoOutput {
                return Ok(());
            }
        } else {
            // This creates a reflink on a file system that supports one.
            fs::copy(path, destination)?;
        }
        set_mtime(
            destination,
            Timespec { tv_sec: metadata.mtime(), tv_nsec: metadata.mtime_nsec() },
        )
    }
}

/// Returns `None` if `path` was deleted during the copy, or if no command could read it either.
fn skip_unreadable<T>(result: io::Result<T>, path: &Path) -> Result<Option<T>, TreeError> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => {
            Ok(None)
        }
        result => result.map(Some).map_err(TreeError::with_path(path)),
    }
}

fn add_within_limit(counter: &AtomicU64, amount: u64, limit: u64) -> Result<(), TreeError> {
    let total = counter.fetch_add(amount, Ordering::Relaxed).saturating_add(amount);
    if total > limit { Err(TreeError::TooLarge) } else { Ok(()) }
}
