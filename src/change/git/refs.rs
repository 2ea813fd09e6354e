//! The formats of loose and packed refs.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use bstr::ByteSlice;

use crate::workspace::RelPath;
use crate::workspace::git::ObjectId;

pub(crate) const PACKED_REFS: &str = "packed-refs";

/// The content of a ref's loose file, whether or not the ref is packed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct RefValue(pub Vec<u8>);

impl RefValue {
    pub(crate) fn from_id(id: &ObjectId) -> Self {
        Self(format!("{id}\n").into_bytes())
    }

    pub(crate) fn parse_id(&self) -> Option<ObjectId> {
        ObjectId::parse(self.0.trim())
    }

    /// Returns the ref that this symbolic ref names in `git_directory`.
    pub(crate) fn parse_target(&self, git_directory: &RelPath) -> Option<RelPath> {
        resolve_ref_name(git_directory, self.0.strip_prefix(b"ref:")?.trim())
    }
}

/// Returns each ref in the `content` of a `packed-refs` file, by the path of its loose file.
pub(crate) fn parse_packed_refs(
    git_directory: &RelPath,
    content: &[u8],
) -> BTreeMap<RelPath, RefValue> {
    let parse_line = |line: &[u8]| {
        let (id, name) = line.split_once_str(" ")?;
        Some((resolve_ref_name(git_directory, name)?, RefValue::from_id(&ObjectId::parse(id)?)))
    };
    content.lines().filter_map(parse_line).collect()
}

/// Returns `content` without the refs at which `is_removed` is true, or `None` if no ref remains.
pub(crate) fn remove_packed_refs(
    git_directory: &RelPath,
    content: &[u8],
    is_removed: impl Fn(&RelPath) -> bool,
) -> Option<Vec<u8>> {
    let mut result = Vec::new();
    let mut is_kept = true;
    for line in content.lines_with_terminator() {
        // A line that starts with `^` has the commit of the tag on the line before it.
        if !line.starts_with(b"^") {
            is_kept = !parse_packed_refs(git_directory, line).keys().any(&is_removed);
        }
        if is_kept {
            result.extend(line);
        }
    }
    result.lines().any(|line| !line.starts_with(b"#")).then_some(result)
}

/// Returns `None` unless `name` stays below `refs/`. It comes from a file that a command can write.
fn resolve_ref_name(git_directory: &RelPath, name: &[u8]) -> Option<RelPath> {
    let is_valid = name.starts_with(b"refs/")
        && !name.contains(&0)
        && name.split_str("/").all(|component| !matches!(component, b"" | b"." | b".."));
    is_valid.then(|| git_directory.join_file_name(OsStr::from_bytes(name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packed_ref_outside_the_refs_directory_is_skipped() {
        let id = "1".repeat(40);
        let content = format!("{id} hooks/pre-commit\n{id} refs/../config\n{id} refs/heads/main\n");
        let refs = parse_packed_refs(&RelPath::new(".git").unwrap(), content.as_bytes());
        assert_eq!(Vec::from_iter(refs.keys().map(RelPath::as_str)), [".git/refs/heads/main"]);
    }

    #[test]
    fn removing_a_tag_removes_its_peeled_line() {
        let id = "1".repeat(40);
        let kept = format!("# pack-refs with: peeled\n{id} refs/tags/a\n^{id}\n");
        let content = format!("{kept}{id} refs/tags/b\n^{id}\n");
        let remove = |is_removed: fn(&RelPath) -> bool| {
            remove_packed_refs(&RelPath::default(), content.as_bytes(), is_removed)
        };
        assert_eq!(remove(|path| path.file_name() == "b"), Some(kept.into_bytes()));
        assert_eq!(remove(|_| true), None);
    }
}
