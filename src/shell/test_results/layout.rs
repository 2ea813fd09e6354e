//! Finds the files that a test run refers to.

use std::collections::VecDeque;
use std::fs::{self, DirEntry};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rustix::fs::{Mode, OFlags};

use crate::workspace::RelPath;

/// The limit on the directories that a search visits, shallowest first.
const MAX_DIRECTORIES: usize = 4000;
const MAX_SOURCE_BYTES: u64 = 4 << 20;

/// These contain no project, and may be very large.
const OUTPUT_DIRECTORIES: &[&str] =
    &["node_modules", "target", "build", "vendor", "venv", "__pycache__", "obj", "dist"];

/// The files of the tree that a command ran on.
#[derive(Debug)]
pub(crate) struct ProjectLayout {
    /// The directory that the command writes to, and then the workspace if that differs.
    roots: Vec<PathBuf>,
    directories: OnceLock<Vec<RelPath>>,
}

impl ProjectLayout {
    pub(crate) fn new(workspace_root: &Path, output_root: &Path) -> Self {
        let mut roots = vec![output_root.to_owned(), workspace_root.to_owned()];
        roots.dedup();
        Self { roots, directories: OnceLock::new() }
    }

    pub(crate) fn roots(&self) -> &[PathBuf] {
        &self.roots
    }

    /// Returns `path`, which is absolute or relative to `directory`, as a workspace path.
    pub(crate) fn resolve_path(&self, directory: &RelPath, path: &Path) -> Option<RelPath> {
        match self.roots.iter().find_map(|root| path.strip_prefix(root).ok()) {
            Some(relative_path) => RelPath::new(relative_path.to_str()?).ok(),
            None => directory.join(path.to_str()?).ok(),
        }
    }

    pub(crate) fn is_file(&self, path: &RelPath) -> bool {
        self.roots.iter().any(|root| root.join(path.to_disk()).is_file())
    }

    pub(crate) fn read_text(&self, path: &RelPath) -> Option<String> {
        let read_in =
            |root: &PathBuf| read_regular_file(&root.join(path.to_disk()), MAX_SOURCE_BYTES);
        String::from_utf8(self.roots.iter().find_map(read_in)?).ok()
    }

    /// Returns the sorted paths of the entries in `directory`.
    pub(crate) fn list_entries(&self, directory: &RelPath) -> Vec<RelPath> {
        let entries = self.read_directory(directory);
        let mut paths: Vec<_> =
            entries.map(|entry| directory.join_file_name(&entry.file_name())).collect();
        paths.sort_unstable();
        paths.dedup();
        paths
    }

    /// Returns `start` and its ancestors, and then every directory that may contain a project.
    /// The workspace is scanned only if the iterator is advanced that far.
    pub(crate) fn search_directories(&self, start: &RelPath) -> impl Iterator<Item = RelPath> {
        let ancestors = [start.clone()].into_iter().chain(start.ancestors());
        let all = std::iter::once_with(|| self.list_directories().iter().cloned()).flatten();
        ancestors.chain([RelPath::default()]).chain(all)
    }

    /// Returns the nearest file whose path ends with `relative_path`.
    pub(crate) fn find_file(&self, start: &RelPath, relative_path: &str) -> Option<RelPath> {
        (self.search_directories(start).filter_map(|directory| directory.join(relative_path).ok()))
            .find(|path| self.is_file(path))
    }

    pub(crate) fn list_directories(&self) -> &[RelPath] {
        self.directories.get_or_init(|| {
            let mut directories = Vec::new();
            let mut queue = VecDeque::from([RelPath::default()]);
            while let Some(directory) = queue.pop_front()
                && directories.len() < MAX_DIRECTORIES
            {
                let mut children: Vec<_> = (self.read_directory(&directory))
                    .filter(|entry| entry.file_type().is_ok_and(|file_type| file_type.is_dir()))
                    .map(|entry| directory.join_file_name(&entry.file_name()))
                    .filter(|path| !path.file_name().starts_with('.'))
                    .filter(|path| !OUTPUT_DIRECTORIES.contains(&path.file_name()))
                    .collect();
                children.sort_unstable();
                children.dedup();
                queue.extend(children);
                directories.push(directory);
            }
            directories
        })
    }

    fn read_directory(&self, directory: &RelPath) -> impl Iterator<Item = DirEntry> {
        let paths = self.roots.iter().map(|root| root.join(directory.to_disk()));
        paths.flat_map(fs::read_dir).flatten().flatten()
    }
}

/// Reads at most `max_bytes` of `path`. A command may have put a symlink or a FIFO there.
pub(crate) fn read_regular_file(path: &Path, max_bytes: u64) -> Option<Vec<u8>> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = fs::File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
    if !file.metadata().ok()?.is_file() {
        return None;
    }
    let mut bytes = Vec::new();
    file.take(max_bytes).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}
