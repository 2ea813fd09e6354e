//! Finds the source of a Go test from its package's import path.

use std::collections::HashMap;

use super::layout::ProjectLayout;
use crate::workspace::RelPath;

/// The test files of one package.
#[derive(Default)]
pub(crate) struct GoPackage {
    /// The path and text of each file.
    files: Vec<(RelPath, String)>,
    /// Maps each function to its index in `files`.
    file_indices: HashMap<String, usize>,
}

impl GoPackage {
    /// The result is empty if no module in the workspace has `import_path`.
    pub(crate) fn load(import_path: &str, start: &RelPath, layout: &ProjectLayout) -> Self {
        let list_test_files = |module_directory: RelPath| {
            let manifest = layout.read_text(&module_directory.join("go.mod").ok()?)?;
            let module = manifest.lines().find_map(|line| line.strip_prefix("module "))?;
            let subdirectory = import_path.strip_prefix(module.trim().trim_matches('"'))?;
            let directory = module_directory.join(&format!(".{subdirectory}")).ok()?;
            let mut files = layout.list_entries(&directory);
            files.retain(|path| path.as_str().ends_with("_test.go"));
            (!files.is_empty()).then_some(files)
        };
        let mut package = Self::default();
        for path in layout.search_directories(start).find_map(list_test_files).unwrap_or_default() {
            let text = layout.read_text(&path).unwrap_or_default();
            let functions =
                text.lines().filter_map(|line| line.strip_prefix("func ")?.split_once('('));
            let index = package.files.len();
            package.file_indices.extend(functions.map(|(name, _)| (name.to_owned(), index)));
            package.files.push((path, text));
        }
        package
    }

    /// Returns the file and source name of `test`, such as `TestPrunes/old_wood`. The name of a
    /// subtest that is not a literal in the file is a parameter, so the function's is returned.
    pub(crate) fn locate_test(&self, test: &str) -> (Option<RelPath>, String) {
        let (function, subtests) = test.split_once('/').unwrap_or((test, ""));
        let Some((path, text)) = self.file_indices.get(function).map(|&index| &self.files[index])
        else {
            return (None, function.to_owned());
        };
        // Go replaces each space in a subtest's name with an underscore.
        let mut names = (subtests.rsplit('/').filter(|name| !name.is_empty()))
            .flat_map(|name| [name.to_owned(), name.replace('_', " ")]);
        let name = names.find(|name| text.contains(&format!("\"{name}\"")));
        (Some(path.clone()), name.unwrap_or_else(|| function.to_owned()))
    }
}
