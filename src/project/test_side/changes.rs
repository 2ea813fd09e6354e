//! The changed files, and the two revisions of the project that they define.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::ops::Bound;

use crate::project::ProjectFiles;
use crate::workspace::RelPath;

#[derive(Debug, Clone)]
pub struct ChangedFile {
    pub path: RelPath,
    /// The path in the baseline. It differs from `path` only for a moved file.
    pub old_path: RelPath,
    /// `None` if the work created the file.
    pub before: Option<Vec<u8>>,
    /// `None` if the work deleted the file.
    pub after: Option<Vec<u8>>,
}

/// A borrowed [`ChangedFile`].
#[derive(Debug, Clone, Copy)]
pub(super) struct Change<'a> {
    pub path: &'a RelPath,
    pub old_path: &'a RelPath,
    pub before: Option<&'a [u8]>,
    pub after: Option<&'a [u8]>,
}

impl<'a> Change<'a> {
    pub(super) fn is_move(&self) -> bool {
        self.path != self.old_path
    }

    /// Returns a move as a deletion and a creation.
    pub(super) fn split_move(self) -> [Self; 2] {
        [
            Self { path: self.old_path, after: None, ..self },
            Self { old_path: self.path, before: None, ..self },
        ]
    }

    /// Returns the text before and after, which is empty for an absent file.
    pub(super) fn get_texts(&self) -> Option<[&'a str; 2]> {
        Some([decode_content(self.before)?, decode_content(self.after)?])
    }
}

/// Returns an empty string for an absent file, and `None` if `content` is not UTF-8.
pub(super) fn decode_content(content: Option<&[u8]>) -> Option<&str> {
    str::from_utf8(content.unwrap_or_default()).ok()
}

/// Returns the ending of the first line of `text`, if it has one.
pub(super) fn find_line_ending(text: &str) -> Option<&'static str> {
    Some(if text.split_once('\n')?.0.ends_with('\r') { "\r\n" } else { "\n" })
}

/// Lists the `files` that differ. A deletion and a creation become a move if only they have that
/// content, or that file name.
pub(super) fn list_changes(files: &[ChangedFile]) -> Vec<Change<'_>> {
    let changes = files.iter().filter_map(|file| {
        let before = file.before.as_deref();
        let after = file.after.as_deref();
        let path = if after.is_some() { &file.path } else { &file.old_path };
        let old_path = if before.is_some() { &file.old_path } else { path };
        (before != after || path != old_path).then_some(Change { path, old_path, before, after })
    });
    let changes = pair_moves(changes.collect(), |change| change.before.or(change.after));
    pair_moves(changes, |change| change.path.file_name())
}

fn pair_moves<'a, K: Hash + Eq>(
    mut changes: Vec<Change<'a>>,
    get_key: impl Fn(&Change<'a>) -> K,
) -> Vec<Change<'a>> {
    let mut groups: HashMap<K, Vec<usize>> = HashMap::new();
    for (index, change) in changes.iter().enumerate() {
        if change.before.is_none() || change.after.is_none() {
            groups.entry(get_key(change)).or_default().push(index);
        }
    }
    for mut group in groups.into_values() {
        group.sort_by_key(|&index| changes[index].before.is_none());
        if let [deleted, created] = group[..]
            && changes[deleted].after.is_none()
            && changes[created].before.is_none()
        {
            changes[created].old_path = changes[deleted].old_path;
            changes[created].before = changes[deleted].before.take();
        }
    }
    changes.retain(|change| change.before.is_some() || change.after.is_some());
    changes
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Revision {
    Baseline,
    Current,
}

/// One revision of the project: the changed files, over the baseline's unchanged ones.
pub(super) struct RevisionFiles<'a> {
    changed: BTreeMap<&'a str, Option<&'a [u8]>>,
    baseline: &'a dyn ProjectFiles,
}

impl<'a> RevisionFiles<'a> {
    pub(super) fn new(
        changes: &[Change<'a>],
        revision: Revision,
        baseline: &'a dyn ProjectFiles,
    ) -> Self {
        let paths = changes.iter().flat_map(|change| [change.old_path, change.path]);
        let mut changed = BTreeMap::from_iter(paths.map(|path| (path.as_str(), None)));
        for change in changes {
            let (path, content) = match revision {
                Revision::Baseline => (change.old_path, change.before),
                Revision::Current => (change.path, change.after),
            };
            if content.is_some() {
                changed.insert(path.as_str(), content);
            }
        }
        Self { changed, baseline }
    }

    /// Lists the changed files below `directory` that exist in this revision, relative to it.
    fn list_changed_descendants(&self, directory: &RelPath) -> impl Iterator<Item = &'a str> {
        let prefix = if directory.is_root() { String::new() } else { format!("{directory}/") };
        let start = (Bound::Included(prefix.as_str()), Bound::Unbounded);
        self.changed
            .range::<str, _>(start)
            .map_while(move |(path, content)| Some((path.strip_prefix(&prefix)?, content)))
            .filter_map(|(path, content)| content.is_some().then_some(path))
    }
}

impl ProjectFiles for RevisionFiles<'_> {
    fn read_file(&self, path: &RelPath) -> Option<Vec<u8>> {
        match self.changed.get(path.as_str()) {
            Some(content) => content.map(Vec::from),
            None => self.baseline.read_file(path),
        }
    }

    fn exists(&self, path: &RelPath) -> bool {
        match self.changed.get(path.as_str()) {
            Some(content) => content.is_some(),
            None => {
                self.baseline.exists(path) || self.list_changed_descendants(path).next().is_some()
            }
        }
    }

    fn list_directory(&self, path: &RelPath) -> Vec<String> {
        let mut names = self.baseline.list_directory(path);
        names.retain(|name| path.join(name).is_ok_and(|entry| self.exists(&entry)));
        let changed_names =
            self.list_changed_descendants(path).flat_map(|rest| rest.split('/').next());
        names.extend(changed_names.map(str::to_owned));
        names.sort_unstable();
        names.dedup();
        names
    }
}
