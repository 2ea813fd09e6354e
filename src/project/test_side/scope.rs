//! Decides which baseline tests must run on the current source.

use std::collections::{BTreeSet, HashSet};

use super::doctests::has_changed_examples;
use super::file_sides::FileSides;
use super::impact::Comparison;
use super::roles::Role;
use super::side_effects::Impact;
use crate::project::ProjectFiles;
use crate::project::code::{Code, Language, Node};
use crate::project::file_role::{
    MixedFormat, has_test_file_name, is_fixture, is_runner_configuration,
};
use crate::project::files::Directory;
use crate::project::names::split_extension;
use crate::workspace::RelPath;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum ExpectationScope {
    /// The current suite still has every baseline test, and nothing new can affect one.
    None,
    /// Only these self-contained test files changed. Each path is the one in the tree that has the
    /// baseline tests.
    Files(Vec<RelPath>),
    All,
}

pub(super) fn compute_expectation_scope(
    files: &[FileSides],
    baseline: &dyn ProjectFiles,
) -> ExpectationScope {
    let mut paths = BTreeSet::new();
    for file in files.iter().filter(|file| file.has_changed_expectations()) {
        match measure_file_impact(file).unwrap_or(Impact::Suite) {
            Impact::None => {}
            Impact::File => drop(paths.insert(file.with_baseline_tests.0.clone())),
            Impact::Suite => return ExpectationScope::All,
        }
    }
    if paths.is_empty() {
        ExpectationScope::None
    } else if is_any_imported(&paths, baseline) {
        ExpectationScope::All
    } else {
        ExpectationScope::Files(Vec::from_iter(paths))
    }
}

/// Returns `None` if the file cannot be analyzed.
fn measure_file_impact(file: &FileSides) -> Option<Impact> {
    match file.role {
        Role::CreatedScript => Some(Impact::None),
        Role::Test => measure_test_file_impact(file),
        Role::Mixed(format @ (MixedFormat::Rust | MixedFormat::Python)) if !file.is_inseparable => {
            let texts = file.get_comparable_texts()?;
            let is_additive = !has_changed_examples(Language::from_path(file.change.path)?, texts)?
                && (format == MixedFormat::Python || measure_inline_impact(texts)? == Impact::None);
            is_additive.then_some(Impact::None)
        }
        _ => None,
    }
}

fn measure_inline_impact([before, after]: [&str; 2]) -> Option<Impact> {
    let before = &Code::parse(Language::Rust, before)?;
    let after = &Code::parse(Language::Rust, after)?;
    let old_outline = before.build_outline()?;
    let old_nodes = before.select_test_items(&old_outline);
    let new_nodes = after.select_test_items(&after.build_outline()?);
    let impact = Comparison { before, after }.measure_impact(&old_outline, &old_nodes, &new_nodes);
    Some(if old_outline.is_empty() && impact == Impact::File { Impact::None } else { impact })
}

fn measure_test_file_impact(file: &FileSides) -> Option<Impact> {
    let path = file.with_baseline_tests.0;
    let language = Language::from_path(path)?;
    let [before, after] = file.get_comparable_texts()?;
    let before = &Code::parse(language, before)?;
    let after = &Code::parse(language, after)?;
    let old_nodes = before.build_outline()?;
    let new_nodes = after.build_outline()?;
    let has_tests = old_nodes.iter().chain(&new_nodes).any(Node::has_tests);
    let is_test_case_file = match language {
        // A crate root of integration tests may only declare modules.
        Language::Rust => has_tests || matches!(path.file_name(), "main.rs" | "mod.rs"),
        Language::JavaScript => has_tests,
        _ => has_tests && has_test_file_name(path),
    };
    if !is_test_case_file || is_fixture(path) || is_runner_configuration(path) {
        return None;
    }
    let mut impact =
        Comparison { before, after }.measure_impact(&old_nodes, &old_nodes, &new_nodes);
    // The runner may not collect the file at its new path.
    if path != file.change.path {
        impact = impact.max(Impact::File);
    }
    // Only a file directly in `tests` is a Cargo target of its own.
    let is_selectable = language != Language::Rust
        || (path.parent().file_name() == "tests" && !path.components().any(|name| name == "src"));
    Some(match impact {
        Impact::File if file.change.before.is_none() => Impact::None,
        Impact::File if !is_selectable => Impact::Suite,
        _ => impact,
    })
}

/// Whether a file in the directory of one of `paths` imports it or extends its class.
fn is_any_imported(paths: &BTreeSet<RelPath>, baseline: &dyn ProjectFiles) -> bool {
    let has_classes = |path: &&RelPath| path.has_extension(&["py", "java", "cs"]);
    let importable = || paths.iter().filter(has_classes);
    let stems: HashSet<&str> =
        importable().map(|path| split_extension(path.file_name()).0).collect();
    let is_importer = |directory: &Directory, name: &str| {
        let (own_stem, extension) = split_extension(name);
        let is_code = matches!(extension, "py" | "java" | "cs");
        let text = if is_code { directory.read_text(name) } else { None }.unwrap_or_default();
        text.lines()
            .filter(|line| line.contains("import ") || line.contains("class "))
            .flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_'))
            .any(|word| word != own_stem && stems.contains(word))
    };
    BTreeSet::from_iter(importable().map(RelPath::parent)).into_iter().any(|path| {
        let directory = Directory::new(baseline, path);
        directory.list_names().iter().any(|name| is_importer(&directory, name))
    })
}
