//! Separates the changes of a work into its source side and its test side.
//!
//! `docs/project-checks.md` states the rules. Where one is in doubt, it chooses the answer that
//! runs more tests.

mod changes;
mod definitions;
mod dependency_files;
mod discovery;
mod doctests;
mod file_sides;
mod impact;
mod mixed;
mod moved_tests;
mod renames;
mod roles;
mod rust_modules;
mod scope;
mod scripts;
mod side_effects;
mod test_index;
#[cfg(test)]
mod tests;

pub use changes::ChangedFile;
pub(crate) use scope::ExpectationScope;
pub(crate) use test_index::TestTexts;

use self::changes::{Revision, RevisionFiles};
use self::file_sides::{FileSides, TreeDifferences};
use self::renames::Renames;
use self::roles::Role;
use self::test_index::TestIndex;

use super::files::ProjectFiles;
use crate::workspace::RelPath;

/// The changes of a work, by side.
pub struct SideSplit {
    baseline_source_files: Vec<(RelPath, Option<Vec<u8>>)>,
    baseline_test_files: Vec<(RelPath, Option<Vec<u8>>)>,
    changed_test_paths: Vec<RelPath>,
    unrestorable_tests: Vec<TestTexts>,
    has_source_code_changes: bool,
    can_drop_tests: bool,
    expectation_scope: ExpectationScope,
    renames: Renames,
    test_index: TestIndex,
}

impl SideSplit {
    /// Splits the changed `files`. `checks` are the work's standing checks, and `commands` are
    /// those and its criteria.
    ///
    /// `baseline` supplies the unchanged files that decide a changed one's side: the package script
    /// that runs it, the Rust module that declares it, or another test file that imports it.
    pub fn new(
        files: &[ChangedFile],
        checks: &[String],
        commands: &[String],
        baseline: &dyn ProjectFiles,
    ) -> Self {
        let changes = changes::list_changes(files);
        let revisions = [Revision::Baseline, Revision::Current]
            .map(|revision| RevisionFiles::new(&changes, revision, baseline));
        let changes = roles::assign_roles(&changes, checks, commands, &revisions);
        let renames = Renames::detect(&changes);
        let mut sides = file_sides::split_files(&changes, &renames);
        let [baseline, current] = &revisions;
        let unrestorable_tests = moved_tests::resolve_moved_tests(&mut sides, current);
        let list_paths = |is_selected: fn(&FileSides) -> bool| {
            Vec::from_iter(sides.iter().filter(|file| is_selected(file)).map(FileSides::get_path))
        };
        let mut source_tree = TreeDifferences::for_baseline_source(&sides);
        let mut test_tree = TreeDifferences::for_baseline_tests(&sides);
        dependency_files::add_test_dependencies(&sides, &mut source_tree, &mut test_tree);
        let is_reverted = |file: &FileSides| source_tree.0.contains_key(file.change.path);
        let has_source_code_changes =
            sides.iter().filter(|file| file.role != Role::Prose).any(is_reverted);
        Self {
            baseline_source_files: source_tree.into_files(),
            baseline_test_files: test_tree.into_files(),
            changed_test_paths: list_paths(|file| file.has_test_changes()),
            unrestorable_tests,
            has_source_code_changes,
            can_drop_tests: sides.iter().any(|file| discovery::can_drop_tests(file, baseline)),
            expectation_scope: scope::compute_expectation_scope(&sides, baseline),
            test_index: TestIndex::new(&sides),
            renames,
        }
    }

    /// The differences from the current workspace that give the baseline source with the current
    /// tests. `None` stands for an absent file.
    pub(crate) fn baseline_source_files(&self) -> &[(RelPath, Option<Vec<u8>>)] {
        &self.baseline_source_files
    }

    /// The differences from the current workspace that give the current source with the baseline
    /// tests, to which the renames are applied. `None` stands for an absent file.
    pub(crate) fn baseline_test_files(&self) -> &[(RelPath, Option<Vec<u8>>)] {
        &self.baseline_test_files
    }

    /// Whether a change on the source side is code or build configuration rather than prose.
    pub(crate) fn has_source_code_changes(&self) -> bool {
        self.has_source_code_changes
    }

    /// Whether a change on the source side alters which modules or packages a runner finds.
    pub(crate) fn can_drop_tests(&self) -> bool {
        self.can_drop_tests
    }

    pub(crate) fn has_test_changes(&self) -> bool {
        !self.changed_test_paths.is_empty()
    }

    /// The files whose test side changed, each by its current path unless it was deleted.
    pub(crate) fn list_changed_test_paths(&self) -> &[RelPath] {
        &self.changed_test_paths
    }

    /// The baseline's inline tests that [`Self::baseline_test_files`] cannot hold, because their
    /// module is gone or does not parse. No run shows whether they still pass.
    pub(crate) fn list_unrestorable_tests(&self) -> &[TestTexts] {
        &self.unrestorable_tests
    }

    /// Which baseline tests must run on the current source, because the changes to the test side
    /// could hide a failure.
    pub(crate) fn expectation_scope(&self) -> ExpectationScope {
        self.expectation_scope.clone()
    }

    /// Replaces each word of `text`, such as a test ID, that the work renamed.
    pub(crate) fn apply_renames(&self, text: &str) -> String {
        self.renames.apply_to_words(text)
    }

    /// Whether the test with the function name or title `name` was added or edited.
    pub(crate) fn is_touched_test(&self, name: &str) -> bool {
        self.test_index.is_touched(name)
    }

    /// Finds the test with the function name or title `name` in the changed files. Of several, it
    /// prefers one that was edited or deleted.
    pub(crate) fn find_test_texts(&self, name: &str) -> Option<TestTexts> {
        self.test_index.find_texts(name)
    }
}
