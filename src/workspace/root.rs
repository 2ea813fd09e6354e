//! The workspace root: resolves paths inside it and reads single files.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use directories::ProjectDirs;
use rustix::fs::{Mode, OFlags};

use super::editor_buffers::Editor;
use super::git::TrackedFilesCache;
use super::git_directory::find_dot_git;
use super::{PathError, RelPath, text};

/// The maximum size of a file that is read into memory.
pub(crate) const MAX_FILE_BYTES: u64 = 256 << 20;

/// The number of symlinks that Linux follows before it fails with `ELOOP`.
const MAX_SYMLINK_DEPTH: usize = 40;

/// The limit for one refresh of unsaved buffers, since an editor opens every queried file.
const MAX_QUERIED_FILES: usize = 200;

#[derive(Debug, thiserror::Error)]
#[error("cannot open the workspace {}: {io_error}. Specify an existing directory", path.display())]
pub struct WorkspaceError {
    path: PathBuf,
    io_error: io::Error,
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("{0} is a directory, not a file")]
    Directory(RelPath),
    #[error("{0} is a pipe, socket or device, not a regular file")]
    SpecialFile(RelPath),
    #[error("{0} is larger than the limit of {limit} MiB", limit = MAX_FILE_BYTES >> 20)]
    TooLarge(RelPath),
    #[error("{0} cannot be read: {1}")]
    Io(RelPath, io::Error),
}

/// The directory that Surety operates on. Cloning is cheap.
#[derive(Debug, Clone)]
pub struct Workspace {
    root: Arc<Path>,
    data_directory: Option<Arc<RelPath>>,
    editor: Option<Arc<Editor>>,
    tracked_files_cache: Arc<TrackedFilesCache>,
    resolves_external_paths: bool,
}

impl Workspace {
    pub fn open(path: &Path) -> Result<Self, WorkspaceError> {
        let root = path.canonicalize().and_then(|root| {
            if root.is_dir() { Ok(root) } else { Err(ErrorKind::NotADirectory.into()) }
        });
        let root = root.map_err(|io_error| WorkspaceError { path: path.to_owned(), io_error })?;
        Ok(Self {
            data_directory: find_data_directory(&root).map(Arc::new),
            root: root.into(),
            editor: None,
            tracked_files_cache: Arc::default(),
            resolves_external_paths: false,
        })
    }

    /// Attaches the `editor` whose unsaved buffers [`Self::read_buffer_or_file`] returns.
    #[must_use]
    pub(crate) fn with_editor(self, editor: Editor) -> Self {
        Self { editor: Some(editor.into()), ..self }
    }

    /// Returns a handle that also resolves the results of [`Self::locate_directory`] outside the
    /// workspace. Undo needs it for the git directory of a subdirectory or a linked work tree. It
    /// must not receive a path from the model or from a file.
    #[must_use]
    pub(crate) fn with_external_paths(&self) -> Self {
        Self { resolves_external_paths: true, ..self.clone() }
    }

    /// The canonical path of the workspace.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Returns the root of the repository that contains the workspace, or else the workspace root.
    pub(crate) fn get_project_root(&self) -> &Path {
        let dot_git = find_dot_git(&self.root);
        let repository_root = dot_git.as_deref().and_then(Path::parent);
        let mut ancestors = self.root.ancestors();
        // A repository of dotfiles does not make the whole home directory a project.
        let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
        ancestors
            .find(|ancestor| Some(*ancestor) == repository_root)
            .filter(|root| home.is_none_or(|home| !home.starts_with(root)))
            .unwrap_or(&self.root)
    }

    /// Lists the directories from the workspace root up to [`Self::get_project_root`].
    pub(crate) fn list_project_directories(&self) -> Vec<&Path> {
        let project_root = self.get_project_root();
        self.root.ancestors().take_while(|ancestor| ancestor.starts_with(project_root)).collect()
    }

    pub fn to_absolute(&self, path: &RelPath) -> PathBuf {
        match path.to_external() {
            Some(absolute_path) if self.resolves_external_paths => absolute_path,
            _ => self.root.join(path.to_disk()),
        }
    }

    /// Like [`Self::to_relative`], but encodes a `directory` that is outside the workspace.
    pub(crate) fn locate_directory(&self, directory: &Path) -> RelPath {
        self.to_relative(directory).unwrap_or_else(|| RelPath::from_external(directory))
    }

    /// Surety's data directory, if it is inside the workspace, as it is in a home directory.
    pub(super) fn data_directory(&self) -> Option<&RelPath> {
        self.data_directory.as_deref()
    }

    pub(super) fn tracked_files_cache(&self) -> &TrackedFilesCache {
        &self.tracked_files_cache
    }

    /// The inverse of [`Self::to_absolute`]. `absolute_path` must be normalized.
    pub(crate) fn to_relative(&self, absolute_path: &Path) -> Option<RelPath> {
        absolute_path.strip_prefix(&self.root).ok().map(RelPath::from_disk)
    }

    /// Resolves a path from the user or the model, following all symlinks. `input` need not exist,
    /// and may be absolute if it resolves inside the workspace.
    pub(crate) fn resolve_path(&self, input: &str) -> Result<RelPath, PathError> {
        let absolute_path = match input.strip_prefix('/') {
            Some(rest) => Path::new("/").join(RelPath::new(rest)?.to_disk()),
            None => self.to_absolute(&RelPath::new(input)?),
        };
        let canonical_path = resolve_symlinks(&absolute_path)
            .map_err(|io_error| PathError::Unresolvable { path: input.to_owned(), io_error })?;
        let path = (self.to_relative(&canonical_path))
            .ok_or_else(|| PathError::OutsideWorkspace(input.to_owned()))?;
        // The data directory has copies of secret files.
        match self.data_directory() {
            Some(directory) if path.strip_prefix(directory).is_some() => {
                Err(PathError::InDataDirectory(input.to_owned()))
            }
            _ => Ok(path),
        }
    }

    /// Like [`Self::resolve_path`], but does not follow a symlink in the last component, as
    /// deleting and renaming require.
    pub(crate) fn resolve_entry(&self, input: &str) -> Result<RelPath, PathError> {
        match input.trim_end_matches('/').rsplit_once('/') {
            Some((parent, file_name)) => self.resolve_path(&format!("{parent}/"))?.join(file_name),
            None => RelPath::new(input),
        }
    }

    /// Returns the content of the file at `path`, or `None` if it does not exist.
    pub fn read_file(&self, path: &RelPath) -> Result<Option<Vec<u8>>, ReadError> {
        let Some((file, size)) = self.open_file(path)? else { return Ok(None) };
        if size > MAX_FILE_BYTES {
            return Err(ReadError::TooLarge(path.clone()));
        }
        let mut content = Vec::with_capacity(size as usize + 1);
        file.take(MAX_FILE_BYTES)
            .read_to_end(&mut content)
            .map_err(|error| ReadError::Io(path.clone(), error))?;
        Ok(Some(content))
    }

    /// Returns the decoded text of the file at `path`, or `None` on any error.
    pub(crate) fn read_text(&self, path: &str) -> Option<String> {
        let content = self.read_file(&RelPath::new(path).ok()?).ok()??;
        Some(text::decode(&content).text.into_owned())
    }

    /// Whether the file at `path` contains exactly `content`. Reads it only if the sizes match.
    pub(crate) fn has_content(&self, path: &RelPath, content: &str) -> bool {
        let metadata = self.to_absolute(path).metadata();
        metadata.is_ok_and(|metadata| metadata.len() == content.len() as u64)
            && self.read_text(path.as_str()).is_some_and(|text| text == content)
    }

    /// Opens the regular file at `path` and returns it with its size, or `None` if it does not
    /// exist.
    pub(crate) fn open_file(&self, path: &RelPath) -> Result<Option<(File, u64)>, ReadError> {
        let to_read_error = |error| ReadError::Io(path.clone(), error);
        // Without NONBLOCK, opening a named pipe blocks until it has a writer.
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = match rustix::fs::open(self.to_absolute(path), flags, Mode::empty()) {
            Ok(descriptor) => File::from(descriptor),
            Err(errno) if is_not_found(&errno.into()) => return Ok(None),
            Err(errno) => return Err(to_read_error(errno.into())),
        };
        match file.metadata().map_err(to_read_error)? {
            metadata if metadata.is_file() => Ok(Some((file, metadata.len()))),
            metadata if metadata.is_dir() => Err(ReadError::Directory(path.clone())),
            _ => Err(ReadError::SpecialFile(path.clone())),
        }
    }

    /// Queries the attached editor, if any, for unsaved buffers of `paths`. Stops at the first
    /// timeout.
    pub(crate) fn refresh_unsaved_buffers(&self, paths: impl IntoIterator<Item = RelPath>) {
        let Some(editor) = &self.editor else { return };
        let mut queried_paths = HashSet::new();
        let unique_paths = paths.into_iter().filter(|path| queried_paths.insert(path.clone()));
        for path in unique_paths.take(MAX_QUERIED_FILES) {
            let disk_content = self.read_file(&path).ok().flatten();
            let absolute_path = self.to_absolute(&path);
            if editor.refresh_buffer(path, &absolute_path, disk_content.as_deref()).is_err() {
                return;
            }
        }
    }

    /// Returns the paths that had an unsaved buffer at their last refresh.
    pub(crate) fn list_unsaved_paths(&self) -> Vec<RelPath> {
        self.editor.as_deref().map(Editor::list_unsaved_paths).unwrap_or_default()
    }

    pub(crate) fn get_unsaved_content(&self, path: &RelPath) -> Option<Vec<u8>> {
        self.editor.as_ref()?.get_unsaved_text(path).map(String::into_bytes)
    }

    /// Like [`Self::read_file`], but an unsaved buffer takes precedence over the file.
    pub(crate) fn read_buffer_or_file(&self, path: &RelPath) -> Result<Option<Vec<u8>>, ReadError> {
        match self.get_unsaved_content(path) {
            Some(content) => Ok(Some(content)),
            None => self.read_file(path),
        }
    }
}

/// Locates Surety's own directories. Returns `None` if the user has no home directory.
pub(crate) fn locate_project_directories() -> Option<ProjectDirs> {
    ProjectDirs::from("", "", "surety")
}

fn find_data_directory(root: &Path) -> Option<RelPath> {
    let directories = locate_project_directories()?;
    let canonical_path = resolve_symlinks(directories.data_dir()).ok()?;
    canonical_path.strip_prefix(root).ok().map(RelPath::from_disk)
}

fn is_not_found(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// Canonicalizes `path`, whose trailing components need not exist. Also follows dangling symlinks,
/// since writing through one creates its target.
pub(crate) fn resolve_symlinks(path: &Path) -> io::Result<PathBuf> {
    resolve_symlinks_with_limit(path, MAX_SYMLINK_DEPTH)
}

fn resolve_symlinks_with_limit(path: &Path, max_depth: usize) -> io::Result<PathBuf> {
    let error = match path.canonicalize() {
        Err(error) if is_not_found(&error) => error,
        result => return result,
    };
    let Some((parent, file_name)) = path.parent().zip(path.file_name()) else { return Err(error) };
    let parent = resolve_symlinks_with_limit(parent, max_depth)?;
    match parent.join(file_name).read_link() {
        Ok(_) if max_depth == 0 => Err(rustix::io::Errno::LOOP.into()),
        Ok(target) => resolve_symlinks_with_limit(&parent.join(target), max_depth - 1),
        Err(_) => Ok(parent.join(file_name)),
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use parking_lot::Mutex;

    use super::*;

    #[test]
    fn resolve_path_rejects_symlinks_that_escape_the_workspace() {
        let parent = tempfile::tempdir().unwrap();
        let root = parent.path().join("workspace");
        std::fs::create_dir_all(root.join("notes")).unwrap();
        symlink("..", root.join("parent")).unwrap();
        symlink("../missing", root.join("dangling")).unwrap();
        symlink("notes", root.join("alias")).unwrap();
        let workspace = Workspace::open(&root).unwrap();

        for input in ["parent/x", "dangling", "../x", "/etc/hostname"] {
            let result = workspace.resolve_path(input);
            assert!(matches!(result, Err(PathError::OutsideWorkspace(_))), "{input}");
        }
        assert_eq!(workspace.resolve_path("alias/new/a.md").unwrap().as_str(), "notes/new/a.md");
        assert_eq!(workspace.resolve_entry("dangling").unwrap().as_str(), "dangling");
        let absolute_path = workspace.root().join("notes/a.md");
        let resolved = workspace.resolve_path(absolute_path.to_str().unwrap()).unwrap();
        assert_eq!(resolved.as_str(), "notes/a.md");
    }

    #[test]
    fn buffer_is_unsaved_only_if_its_content_was_never_on_disk() {
        let root = tempfile::tempdir().unwrap();
        let buffer = Arc::new(Mutex::new("one\ntwo"));
        let editor_buffer = buffer.clone();
        let editor = Editor::new(move |_| Ok(Some(editor_buffer.lock().to_string())));
        let workspace = Workspace::open(root.path()).unwrap().with_editor(editor);
        let path = RelPath::new("a.txt").unwrap();
        let write_then_read = |disk_content: &str| {
            std::fs::write(root.path().join("a.txt"), disk_content).unwrap();
            workspace.refresh_unsaved_buffers([path.clone()]);
            String::from_utf8(workspace.read_buffer_or_file(&path).unwrap().unwrap()).unwrap()
        };
        assert_eq!(write_then_read("one\r\ntwo\r\n"), "one\r\ntwo\r\n");
        assert_eq!(write_then_read("written by a batch"), "written by a batch");
        *buffer.lock() = "typed";
        assert_eq!(write_then_read("written by a batch"), "typed");
        assert_eq!(workspace.list_unsaved_paths(), [path]);
    }
}
