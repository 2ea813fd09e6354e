//! Read access to one revision of a project.

use crate::workspace::{RelPath, text};

/// The files of one revision of the workspace, including ignored ones such as `.venv`.
pub trait ProjectFiles {
    /// Returns `None` if `path` is not a readable file.
    fn read_file(&self, path: &RelPath) -> Option<Vec<u8>>;

    /// Whether `path` is a file or a directory.
    fn exists(&self, path: &RelPath) -> bool;

    /// Returns the names of the entries of `path`, or none if it is not a directory.
    fn list_directory(&self, path: &RelPath) -> Vec<String>;
}

/// A directory of a [`ProjectFiles`].
#[derive(Clone)]
pub(super) struct Directory<'a> {
    files: &'a dyn ProjectFiles,
    pub path: RelPath,
}

impl<'a> Directory<'a> {
    pub(super) fn new(files: &'a dyn ProjectFiles, path: RelPath) -> Self {
        Self { files, path }
    }

    /// Returns `None` if `relative_path` leaves the workspace.
    pub(super) fn join(&self, relative_path: &str) -> Option<Self> {
        Some(Self::new(self.files, self.path.join(relative_path).ok()?))
    }

    pub(super) fn contains(&self, relative_path: &str) -> bool {
        self.path.join(relative_path).is_ok_and(|path| self.files.exists(&path))
    }

    pub(super) fn contains_any(&self, relative_paths: &[&str]) -> bool {
        relative_paths.iter().any(|relative_path| self.contains(relative_path))
    }

    pub(super) fn read_text(&self, relative_path: &str) -> Option<String> {
        let bytes = self.files.read_file(&self.path.join(relative_path).ok()?)?;
        Some(text::decode(&bytes).text.into_owned())
    }

    /// Returns the sorted names of the entries.
    pub(super) fn list_names(&self) -> Vec<String> {
        let mut names = self.files.list_directory(&self.path);
        names.sort_unstable();
        names
    }

    /// Returns this directory and its ancestors, nearest first, including the root.
    pub(super) fn walk_up(&self) -> impl Iterator<Item = Self> + use<'a> {
        std::iter::successors(Some(self.clone()), |directory| directory.join(".."))
    }
}

/// A project in memory, by path.
#[cfg(test)]
#[derive(Default)]
pub(super) struct MemoryFiles(pub std::collections::BTreeMap<RelPath, Vec<u8>>);

#[cfg(test)]
impl MemoryFiles {
    pub(super) fn new(files: &[(&str, &str)]) -> Self {
        let to_entry = |(path, text): &(&str, &str)| (RelPath::new(path).unwrap(), (*text).into());
        Self(files.iter().map(to_entry).collect())
    }
}

#[cfg(test)]
impl ProjectFiles for MemoryFiles {
    fn read_file(&self, path: &RelPath) -> Option<Vec<u8>> {
        self.0.get(path).cloned()
    }

    fn exists(&self, path: &RelPath) -> bool {
        self.0.keys().any(|file| file.strip_prefix(path).is_some())
    }

    fn list_directory(&self, path: &RelPath) -> Vec<String> {
        let names = self.0.keys().filter_map(|file| file.strip_prefix(path)?.split('/').next());
        let names: std::collections::BTreeSet<_> = names.filter(|name| !name.is_empty()).collect();
        names.into_iter().map(str::to_owned).collect()
    }
}
