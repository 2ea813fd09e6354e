//! Relative paths that cannot lexically escape the workspace.

use std::borrow::{Borrow, Cow};
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// A file name byte that is invalid UTF-8 is encoded as this private-use code point plus its
/// value, so that the file can be checked, journaled and restored like any other.
const RAW_BYTE_BASE: u32 = 0x10_FE00;

/// Replaces each `/` of an absolute path that is encoded as one component. No file name has it.
const EXTERNAL_SEPARATOR: &str = "\0";

const PROTECTED_DIRECTORIES: &[&str] = &[".git", ".surety"];

#[derive(Debug, thiserror::Error)]
pub enum PathError {
    #[error("`{0}` is outside the workspace: use a path relative to the workspace root")]
    OutsideWorkspace(String),
    #[error("`{0}` is in Surety's own data directory, which tools cannot access")]
    InDataDirectory(String),
    #[error("`{path}` cannot be resolved: {io_error}")]
    Unresolvable { path: String, io_error: std::io::Error },
}

/// A normalized, `/`-separated path relative to the workspace root. The root is the empty string.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct RelPath(String);

impl RelPath {
    /// Normalizes `path` lexically. For input that may contain a symlink, use
    /// `Workspace::resolve_path`.
    pub fn new(path: &str) -> Result<Self, PathError> {
        Self::default().join(path)
    }

    /// Converts a file system `path` that is already normalized and relative to the root.
    pub(crate) fn from_disk(path: &Path) -> Self {
        let mut encoded = String::with_capacity(path.as_os_str().len());
        for chunk in path.as_os_str().as_bytes().utf8_chunks() {
            encoded.push_str(chunk.valid());
            let code_points = chunk.invalid().iter().map(|&byte| RAW_BYTE_BASE + u32::from(byte));
            encoded.extend(code_points.filter_map(char::from_u32));
        }
        Self(encoded)
    }

    /// Encodes the `absolute_path` of a directory outside the workspace. Only
    /// [`Workspace::with_external_paths`](super::Workspace::with_external_paths) resolves it.
    pub(super) fn from_external(absolute_path: &Path) -> Self {
        Self(Self::from_disk(absolute_path).0.replace('/', EXTERNAL_SEPARATOR))
    }

    pub(crate) fn is_external(&self) -> bool {
        self.0.starts_with(EXTERNAL_SEPARATOR)
    }

    /// Returns the absolute path, if this is at or below a result of [`Self::from_external`].
    pub(super) fn to_external(&self) -> Option<PathBuf> {
        self.is_external().then(|| Self(self.to_string()).to_disk().into_owned())
    }

    /// Appends the `file_name` of a directory entry, without normalizing it.
    pub(crate) fn join_file_name(&self, file_name: &OsStr) -> Self {
        let separator = if self.is_root() { "" } else { "/" };
        match file_name.to_str() {
            Some(file_name) => Self([&self.0, separator, file_name].concat()),
            None => Self([&self.0, separator, &Self::from_disk(Path::new(file_name)).0].concat()),
        }
    }

    /// Returns the relative file system path, with non-UTF-8 bytes restored.
    pub(crate) fn to_disk(&self) -> Cow<'_, Path> {
        if self.0.is_ascii() {
            return Path::new(&self.0).into();
        }
        let mut bytes = Vec::with_capacity(self.0.len());
        for character in self.0.chars() {
            match decode_raw_byte(character) {
                Some(byte) => bytes.push(byte),
                None => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
            }
        }
        Cow::Owned(OsString::from_vec(bytes).into())
    }

    /// Appends the relative `path` and normalizes the result. Fails if it escapes the root.
    pub fn join(&self, path: &str) -> Result<Self, PathError> {
        let outside_error = || PathError::OutsideWorkspace(path.to_owned());
        if path.starts_with('/') {
            return Err(outside_error());
        }
        let mut components: Vec<&str> = self.components().collect();
        for component in path.split('/') {
            match component {
                "" | "." => {}
                ".." => drop(components.pop().ok_or_else(outside_error)?),
                _ => components.push(component),
            }
        }
        Ok(Self(components.join("/")))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn components(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.split('/').filter(|component| !component.is_empty())
    }

    pub fn file_name(&self) -> &str {
        get_suffix_after(b'/', &self.0).unwrap_or(&self.0)
    }

    /// The parent directory. The root is its own parent.
    pub fn parent(&self) -> Self {
        Self(self.0.rsplit_once('/').map_or("", |(parent, _)| parent).to_owned())
    }

    /// The ancestor directories, nearest first, excluding this path and the root.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Some(self.parent()), |parent| Some(parent.parent()))
            .take_while(|parent| !parent.is_root())
    }

    /// Whether the file extension is one of `extensions`, ignoring ASCII case.
    pub(crate) fn has_extension(&self, extensions: &[&str]) -> bool {
        get_suffix_after(b'.', self.file_name()).is_some_and(|actual| {
            extensions.iter().any(|expected| actual.eq_ignore_ascii_case(expected))
        })
    }

    /// Returns this path relative to `directory`: empty if they are equal, and `None` if this path
    /// is outside `directory`.
    pub fn strip_prefix(&self, directory: &Self) -> Option<&str> {
        let rest = self.0.strip_prefix(&directory.0)?;
        if directory.is_root() || rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
    }

    /// Whether a component is `.git` or `.surety`, where no batch may write. The comparison is
    /// case-insensitive, as many file systems are.
    pub(crate) fn is_protected(&self) -> bool {
        self.components().any(|component| {
            PROTECTED_DIRECTORIES.iter().any(|name| component.eq_ignore_ascii_case(name))
        })
    }
}

/// Returns the byte that `character` encodes, if any. Only non-ASCII bytes are ever encoded.
fn decode_raw_byte(character: char) -> Option<u8> {
    let byte = u8::try_from(u32::from(character).checked_sub(RAW_BYTE_BASE)?).ok()?;
    (!byte.is_ascii()).then_some(byte)
}

/// Returns what follows the last `separator` in `text`. A walk calls this several times for each
/// file, and `rsplit` has a higher setup cost.
fn get_suffix_after(separator: u8, text: &str) -> Option<&str> {
    text.get(text.bytes().rposition(|byte| byte == separator)? + 1..)
}

impl fmt::Display for RelPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.as_str() {
            "" => f.pad("."),
            path if self.is_external() => f.pad(&path.replace(EXTERNAL_SEPARATOR, "/")),
            path => f.pad(path),
        }
    }
}

impl Borrow<str> for RelPath {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for RelPath {
    type Error = PathError;

    fn try_from(path: String) -> Result<Self, PathError> {
        Self::new(&path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_normalizes_paths_and_rejects_escapes() {
        assert_eq!(RelPath::new("./a//b/../c.md").unwrap().as_str(), "a/c.md");
        for input in ["..", "a/../../b", "/etc/passwd"] {
            assert!(RelPath::new(input).is_err(), "{input}");
        }
    }

    #[test]
    fn strip_prefix_compares_whole_components() {
        let parse = |input| RelPath::new(input).unwrap();
        assert_eq!(parse("notes/a.md").strip_prefix(&parse("notes")), Some("a.md"));
        assert_eq!(parse("notes2/a.md").strip_prefix(&parse("notes")), None);
        assert_eq!(parse("a.md").strip_prefix(&parse("")), Some("a.md"));
    }

    #[test]
    fn non_utf8_file_name_round_trips() {
        let path = Path::new(OsStr::from_bytes(b"caf\xe9 \xe5\xba\xad.md"));
        assert_eq!(RelPath::from_disk(path).to_disk(), path);
    }
}
