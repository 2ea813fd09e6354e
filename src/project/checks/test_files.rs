//! A bounded search for the test files of a package that does not configure its runner.

use std::collections::{HashSet, VecDeque};

use crate::project::files::Directory;
use crate::workspace::RelPath;

/// The number of directories that are listed, and of files that are returned, when no path changed.
const QUICK_LIMIT: usize = 12;
const THOROUGH_LIMIT: usize = 400;
const TEST_DIRECTORIES: &[&str] = &["tests", "test"];
const SKIPPED_DIRECTORIES: &[&str] = &[
    "node_modules",
    "__pycache__",
    "venv",
    "target",
    "build",
    "dist",
    "vendor",
    "fixtures",
    "testdata",
];

/// A file, by its directory and name.
pub(super) struct TestFile<'a> {
    pub directory: Directory<'a>,
    pub name: String,
}

impl TestFile<'_> {
    pub(super) fn read_text(&self) -> String {
        self.directory.read_text(&self.name).unwrap_or_default()
    }
}

/// Finds files for which `is_test_file` holds: in `root` and its test directories, near the changed
/// `paths`, and then, if there are `paths`, anywhere outside another package.
pub(super) fn find_test_files<'a>(
    root: &Directory<'a>,
    paths: &[&RelPath],
    is_test_file: impl Fn(&Directory, &str) -> bool,
    is_package: impl Fn(&Directory) -> bool,
) -> Vec<TestFile<'a>> {
    let limit = if paths.is_empty() { QUICK_LIMIT } else { THOROUGH_LIMIT };
    let ancestors = paths.iter().flat_map(|path| path.ancestors());
    let nearby = ancestors.filter_map(|ancestor| root.join(ancestor.strip_prefix(&root.path)?));
    let mut queue = VecDeque::from_iter([root.clone()].into_iter().chain(nearby));
    let mut listed = HashSet::new();
    let mut files = Vec::new();
    while listed.len() < limit
        && files.len() < limit
        && let Some(directory) = queue.pop_front()
    {
        if listed.contains(&directory.path)
            || (directory.path != root.path && is_package(&directory))
        {
            continue;
        }
        listed.insert(directory.path.clone());
        let is_in_tests = directory.path.components().any(|name| TEST_DIRECTORIES.contains(&name));
        for name in directory.list_names() {
            if is_test_file(&directory, &name) {
                files.push(TestFile { directory: directory.clone(), name });
            } else if !name.contains('.')
                && !SKIPPED_DIRECTORIES.contains(&name.as_str())
                && let Some(child) = directory.join(&name)
            {
                if is_in_tests || TEST_DIRECTORIES.contains(&name.as_str()) {
                    queue.push_front(child);
                } else if !paths.is_empty() {
                    queue.push_back(child);
                }
            }
        }
    }
    files.truncate(limit);
    files
}
