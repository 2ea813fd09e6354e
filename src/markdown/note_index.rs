//! Resolves a note's name to a file, as Obsidian does.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

use crate::workspace::RelPath;

/// The files of one vault or wiki, by normalized file name.
#[derive(Debug, Default)]
pub(crate) struct NoteIndex {
    root: RelPath,
    /// Indexes into the file list, shortest path first.
    indexes_by_name: HashMap<Box<str>, Vec<usize>>,
}

impl NoteIndex {
    /// Indexes those of `files` that are below `root`, except in Obsidian's `.trash` directory.
    pub(crate) fn new(root: &RelPath, files: &[RelPath]) -> Self {
        let mut indexes_by_name: HashMap<_, Vec<_>> = HashMap::with_capacity(files.len());
        for (index, path) in files.iter().enumerate() {
            if path.strip_prefix(root).is_some_and(|path| !path.starts_with(".trash/")) {
                let name = normalize_name(path.file_name()).into();
                indexes_by_name.entry(name).or_default().push(index);
            }
        }
        for indexes in indexes_by_name.values_mut() {
            indexes.sort_by_key(|&index| (files[index].as_str().len(), &files[index]));
        }
        Self { root: root.clone(), indexes_by_name }
    }

    /// Resolves `name` in the note `source`. `files` must be the list that was indexed.
    ///
    /// A name that starts with `./`, `../` or `/` is an exact path. Any other is tried from the
    /// root, and then as the end of a path, where a file below the note's directory is preferred.
    pub(crate) fn find_file<'a>(
        &self,
        name: &str,
        source: &RelPath,
        files: &'a [RelPath],
    ) -> Option<&'a RelPath> {
        let mut name = normalize_name(name);
        let get_candidates = |name: &str| self.indexes_by_name.get(name.rsplit('/').next()?);
        let indexes = match get_candidates(&name) {
            Some(indexes) if name.contains('.') => indexes,
            _ => {
                name.push_str(".md");
                get_candidates(&name)?
            }
        };
        let mut candidates = indexes.iter().map(|&index| &files[index]);
        if indexes.len() == 1 && !name.contains('/') {
            return candidates.next();
        }
        let is_relative = name.starts_with("./") || name.starts_with("../");
        let directory = source.parent();
        let base = if is_relative { &directory } else { &self.root };
        let exact_path = normalize_name(base.join(name.trim_start_matches('/')).ok()?.as_str());
        let exact_match =
            candidates.clone().find(|path| normalize_name(path.as_str()) == exact_path);
        if exact_match.is_some() || is_relative || name.starts_with('/') {
            return exact_match;
        }
        let suffix = format!("/{name}");
        let mut matches =
            candidates.filter(|path| normalize_name(path.as_str()).ends_with(&suffix));
        matches
            .clone()
            .find(|path| path.strip_prefix(&directory).is_some())
            .or_else(|| matches.next())
    }
}

fn normalize_name(name: &str) -> String {
    if name.is_ascii() { name.to_ascii_lowercase() } else { name.to_lowercase().nfc().collect() }
}
