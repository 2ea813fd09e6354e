//! Follows Rust inline tests from one module to another.
//!
//! A test that moved with the code that it tests would not compile in its baseline module. If it is
//! unchanged and is still compiled, then the current suite runs it, and it need not be restored.

use std::borrow::Cow;
use std::collections::HashSet;

use super::changes::decode_content;
use super::file_sides::FileSides;
use super::mixed::find_test_text;
use super::roles::Role;
use super::rust_modules::ModuleResolver;
use super::side_effects::Impact;
use super::side_effects::measure_side_effects;
use super::test_index::TestTexts;
use crate::project::ProjectFiles;
use crate::project::code::{Code, Language, Node, NodeKind, list_leaves};
use crate::project::file_role::MixedFormat;

/// The test-only items of one revision of a file, other than imports.
#[derive(Default)]
struct InlineItems<'a> {
    /// The token hash, name and source of each test.
    tests: Vec<(u64, &'a str, &'a str)>,
    /// The token hash of each helper, and of each test that has side effects.
    shared_hashes: HashSet<u64>,
    /// Whether a module has an attribute other than `#[cfg(test)]`, which may disable it.
    has_conditions: bool,
}

impl<'a> InlineItems<'a> {
    fn parse(content: Option<&'a [u8]>) -> Option<Self> {
        let code = Code::parse(Language::Rust, decode_content(content)?)?;
        let nodes = code.select_test_items(&code.build_outline()?);
        let mut items = Self { has_conditions: has_conditions(&code, &nodes), ..Self::default() };
        for leaf in list_leaves(&nodes).into_iter().filter(|leaf| leaf.kind != NodeKind::Import) {
            let hash = code.hash_tokens(leaf.tokens.clone());
            let is_test = leaf.kind == NodeKind::Test;
            if is_test {
                items.tests.push((hash, leaf.name, code.get_source(leaf.tokens.clone())));
            }
            if !is_test || measure_side_effects(&code, leaf.tokens.clone()) != Impact::None {
                items.shared_hashes.insert(hash);
            }
        }
        Some(items)
    }

    fn list_test_hashes(&self) -> HashSet<u64> {
        self.tests.iter().map(|&(hash, ..)| hash).collect()
    }
}

fn has_conditions(code: &Code, nodes: &[Node]) -> bool {
    let is_condition = |index| {
        code.get_text(index).starts_with("cfg")
            && !code.matches_at(index, &["cfg", "(", "test", ")"])
    };
    nodes.iter().any(|node| match node.kind {
        NodeKind::Suite => {
            node.get_attributes().any(is_condition) || has_conditions(code, &node.children)
        }
        _ => false,
    })
}

/// Keeps the current tests of each file in `files` whose missing tests have only moved. Returns the
/// baseline tests that have neither moved nor been restored.
pub(super) fn resolve_moved_tests(
    files: &mut [FileSides],
    current: &dyn ProjectFiles,
) -> Vec<TestTexts> {
    let mut modules = ModuleResolver::new(current);
    let mut unrestorable_tests = Vec::new();
    let mut revisions = Vec::new();
    for (index, file) in files.iter().enumerate() {
        if file.role != Role::Mixed(MixedFormat::Rust) {
            continue;
        }
        match [file.renamed_before.as_deref(), file.change.after].map(InlineItems::parse) {
            [Some(before), Some(after)] => revisions.push((index, before, after)),
            _ if file.is_inseparable => unrestorable_tests.push(describe_file(file)),
            _ => {}
        }
    }
    let baseline_helpers: HashSet<u64> =
        revisions.iter().flat_map(|(_, before, _)| &before.shared_hashes).copied().collect();
    let has_baseline_setup = |after: &InlineItems| {
        !after.has_conditions && after.shared_hashes.is_subset(&baseline_helpers)
    };
    let mut moved_hashes = HashSet::new();
    for (index, before, after) in &revisions {
        let added_hashes = &after.list_test_hashes() - &before.list_test_hashes();
        if !added_hashes.is_empty()
            && has_baseline_setup(after)
            && modules.is_compiled(files[*index].change.path)
        {
            moved_hashes.extend(added_hashes);
        }
    }
    let mut origin_indices = Vec::new();
    for (index, before, after) in &revisions {
        let file = &files[*index];
        let missing_hashes = &before.list_test_hashes() - &after.list_test_hashes();
        if missing_hashes.is_empty() {
            continue;
        }
        if missing_hashes.is_subset(&moved_hashes) && has_baseline_setup(after) {
            origin_indices.push(*index);
            continue;
        }
        let restored =
            InlineItems::parse(file.with_baseline_tests.1.as_deref()).unwrap_or_default();
        let restored_hashes = restored.list_test_hashes();
        for &(hash, name, source) in &before.tests {
            if !restored_hashes.contains(&hash) && !moved_hashes.contains(&hash) {
                unrestorable_tests.push(TestTexts {
                    name: name.to_owned(),
                    path: file.change.old_path.clone(),
                    before: Some(source.to_owned()),
                    after: None,
                });
            }
        }
    }
    for index in origin_indices {
        files[index].with_baseline_tests.1 = files[index].change.after.map(Cow::from);
    }
    unrestorable_tests
}

/// Describes all the tests of a `file` that does not parse, as one entry named after the file.
fn describe_file(file: &FileSides) -> TestTexts {
    let find_tests = |content: Option<&[u8]>| {
        Some(find_test_text(MixedFormat::Rust, &String::from_utf8_lossy(content?)))
    };
    TestTexts {
        name: file.change.path.to_string(),
        path: file.get_path(),
        before: find_tests(file.change.before),
        after: find_tests(file.change.after),
    }
}
