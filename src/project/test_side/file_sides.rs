//! The content of each changed file in the two trees that mix revisions.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

use super::changes::{Change, decode_content};
use super::mixed::{combine_sides, find_test_text};
use super::renames::Renames;
use super::roles::Role;
use crate::project::code::Language;
use crate::project::file_role::MixedFormat;
use crate::workspace::RelPath;

/// `None` stands for an absent file.
type Content<'a> = Option<Cow<'a, [u8]>>;

pub(super) struct FileSides<'a> {
    pub change: Change<'a>,
    pub role: Role,
    /// The baseline content with the renames applied.
    pub renamed_before: Content<'a>,
    /// The path and content with the baseline source and the current tests.
    pub with_baseline_source: (&'a RelPath, Content<'a>),
    /// The path and content with the current source and the baseline tests.
    pub with_baseline_tests: (&'a RelPath, Content<'a>),
    /// Whether the file is mixed and its test side changed, but the sides could not be separated.
    pub is_inseparable: bool,
}

impl FileSides<'_> {
    pub(super) fn get_path(&self) -> RelPath {
        self.change.path.clone()
    }

    pub(super) fn has_test_changes(&self) -> bool {
        let is_source_only = self.with_baseline_source.1.as_deref() == self.change.before;
        self.role.is_test_side() || self.has_changed_expectations() || !is_source_only
    }

    /// Whether its baseline tests, with the renames applied, differ from its current tests.
    pub(super) fn has_changed_expectations(&self) -> bool {
        !self.is_current(&self.with_baseline_tests)
    }

    /// Returns the renamed baseline text and the current text, each empty for an absent file.
    pub(super) fn get_comparable_texts(&self) -> Option<[&str; 2]> {
        Some([decode_content(self.renamed_before.as_deref())?, decode_content(self.change.after)?])
    }

    fn is_current(&self, (path, content): &(&RelPath, Content)) -> bool {
        content.as_deref() == self.change.after && *path == self.change.path
    }
}

pub(super) fn split_files<'a>(
    changes: &[(Change<'a>, Role)],
    renames: &Renames,
) -> Vec<FileSides<'a>> {
    let source_changes = changes.iter().filter(|(_, role)| !role.is_test_side());
    let source_moves: HashSet<_> =
        source_changes.map(|(change, _)| describe_move(change)).collect();
    let split_file = |&(change, role): &(Change<'a>, Role)| {
        let baseline = (change.old_path, change.before.map(Cow::from));
        let current = (change.path, change.after.map(Cow::from));
        let mut file = FileSides {
            change,
            role,
            renamed_before: baseline.1.clone(),
            with_baseline_source: baseline,
            with_baseline_tests: current.clone(),
            is_inseparable: false,
        };
        if !matches!(role, Role::Source | Role::Prose)
            && let Some(language) = Language::from_path(change.path)
            && let Some(renamed) =
                change.get_texts().and_then(|texts| renames.apply_to_code(language, texts))
        {
            file.renamed_before = Some(renamed.into_bytes().into());
        }
        if let Role::Mixed(format) = role {
            split_mixed_file(&mut file, format);
        } else if role.is_test_side() {
            // A test that moved with its package belongs wherever the source of that package is.
            let [source_tree_path, test_tree_path] =
                if source_moves.contains(&describe_move(&change)) {
                    [change.old_path, change.path]
                } else {
                    [change.path, change.old_path]
                };
            file.with_baseline_source = (source_tree_path, current.1);
            file.with_baseline_tests = (test_tree_path, file.renamed_before.clone());
        }
        file
    };
    changes.iter().map(split_file).collect()
}

/// Returns the directory names that a move replaces, and those that replace them.
fn describe_move<'a>(change: &Change<'a>) -> [Vec<&'a str>; 2] {
    let [old, new] = [change.old_path, change.path].map(|path| Vec::from_iter(path.components()));
    let suffix_length = old.iter().rev().zip(new.iter().rev()).take_while(|(a, b)| a == b).count();
    let [old, new] = [&old, &new].map(|names| &names[..names.len() - suffix_length]);
    let prefix_length = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    [old, new].map(|names| names[prefix_length..].to_vec())
}

/// Separates the sides of `file`, which has been set up as if it were all source.
fn split_mixed_file(file: &mut FileSides, format: MixedFormat) {
    let Change { before, after, .. } = file.change;
    let combine = |source: Option<&[u8]>, tests: Option<&[u8]>| -> Option<Content<'static>> {
        if source.is_none() && !format.can_hold_only_tests() {
            return Some(None);
        }
        let text = combine_sides(format, decode_content(source)?, decode_content(tests)?)?;
        let is_equivalent = |original: &Option<&[u8]>| {
            original.unwrap_or_default().trim_ascii_end() == text.as_bytes().trim_ascii_end()
        };
        // A manifest that holds only test configuration disappears with it.
        let originals =
            [source, if format.can_hold_only_tests() { tests } else { tests.or(source) }];
        Some(match originals.into_iter().find(is_equivalent) {
            Some(original) => original.map(|content| content.to_vec().into()),
            None => Some(text.into_bytes().into()),
        })
    };
    let sides = combine(before, after).zip(combine(after, file.renamed_before.as_deref()));
    let Some((with_baseline_source, with_baseline_tests)) = sides else {
        let [old_tests, new_tests] = [before, after].map(|content| {
            find_test_text(format, &String::from_utf8_lossy(content.unwrap_or_default()))
        });
        if old_tests != new_tests {
            file.is_inseparable = true;
            file.with_baseline_tests = (file.change.old_path, before.map(Cow::from));
        }
        return;
    };
    // If the baseline tests alone give the baseline file, then the source side did not change.
    let is_source_unchanged = with_baseline_tests.as_deref() == before;
    file.with_baseline_source.1 =
        if is_source_unchanged { after.map(Cow::from) } else { with_baseline_source };
    file.with_baseline_tests.1 = with_baseline_tests;
}

/// The files in which a tree differs from the current workspace.
#[derive(Default)]
pub(super) struct TreeDifferences(pub BTreeMap<RelPath, Option<Vec<u8>>>);

impl TreeDifferences {
    pub(super) fn for_baseline_source(files: &[FileSides]) -> Self {
        Self::new(files.iter().map(|file| (file, &file.with_baseline_source)))
    }

    pub(super) fn for_baseline_tests(files: &[FileSides]) -> Self {
        Self::new(files.iter().map(|file| (file, &file.with_baseline_tests)))
    }

    fn new<'a>(
        versions: impl Iterator<Item = (&'a FileSides<'a>, &'a (&'a RelPath, Content<'a>))>,
    ) -> Self {
        let mut differences = BTreeMap::new();
        for (file, version @ (path, content)) in versions {
            if file.is_current(version) {
                continue;
            }
            // Another file may have been at the current path in the baseline.
            if file.change.after.is_some() {
                differences.entry(file.get_path()).or_insert(None);
            }
            if let Some(content) = content {
                differences.insert((*path).clone(), Some(content.to_vec()));
            }
        }
        Self(differences)
    }

    pub(super) fn into_files(self) -> Vec<(RelPath, Option<Vec<u8>>)> {
        self.0.into_iter().collect()
    }
}
