//! Decides the side of each changed file from its path, its content and the commands that run it.

use std::collections::HashSet;

use super::changes::{Change, RevisionFiles, decode_content};
use super::rust_modules::ModuleResolver;
use super::scripts::{ScriptUses, find_scripts};
use crate::project::ProjectFiles;
use crate::project::code::Language;
use crate::project::file_role::{FileRole, MixedFormat, classify_path};
use crate::project::names::{has_check_word, split_extension};
use crate::workspace::RelPath;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Source,
    Prose,
    Test,
    /// A script of the baseline that a command runs as its test driver.
    TestDriver,
    /// A script that the work created and a command runs.
    CreatedScript,
    Mixed(MixedFormat),
}

impl Role {
    /// Whether the whole file is on the test side.
    pub(super) fn is_test_side(self) -> bool {
        matches!(self, Self::Test | Self::TestDriver | Self::CreatedScript)
    }
}

/// Returns each change with its role. A move between roles becomes a deletion and a creation.
pub(super) fn assign_roles<'a>(
    changes: &[Change<'a>],
    checks: &[String],
    commands: &[String],
    revisions: &[RevisionFiles; 2],
) -> Vec<(Change<'a>, Role)> {
    let mut scripts = find_scripts(commands, revisions);
    // Whatever its name, the script that a standing check runs decides whether that check passes.
    scripts.drivers.extend(find_scripts(checks, revisions).executed);
    let mut classifier = Classifier {
        scripts,
        modules: revisions.each_ref().map(|files| ModuleResolver::new(files)),
        imported_names: list_imported_names(changes),
        baseline: &revisions[0],
    };
    let mut assigned = Vec::new();
    for &change in changes {
        let role = classifier.classify_change(&change, change.path);
        if change.is_move() && classifier.classify_change(&change, change.old_path) != role {
            let parts = change.split_move();
            assigned.extend(parts.map(|part| (part, classifier.classify_change(&part, part.path))));
        } else {
            assigned.push((change, role));
        }
    }
    assigned
}

struct Classifier<'a> {
    scripts: ScriptUses,
    /// For the baseline and for the current revision.
    modules: [ModuleResolver<'a>; 2],
    imported_names: HashSet<&'a str>,
    baseline: &'a dyn ProjectFiles,
}

impl Classifier<'_> {
    /// Classifies `change` as if the file were at `path`.
    fn classify_change(&mut self, change: &Change, path: &RelPath) -> Role {
        let stem = split_extension(path.file_name()).0;
        // A script that other code imports is a part of the program.
        let is_created_script = change.before.is_none()
            && self.scripts.executed.contains(path)
            && (has_check_word(stem) || !self.imported_names.contains(stem));
        let has_doctests = || {
            change.get_texts().is_some_and(|texts| texts.iter().any(|text| text.contains(">>>")))
        };
        match classify_path(path) {
            FileRole::Test => Role::Test,
            _ if is_created_script => Role::CreatedScript,
            _ if self.scripts.drivers.contains(path) => Role::TestDriver,
            FileRole::Prose => Role::Prose,
            _ => match MixedFormat::from_path(path) {
                Some(MixedFormat::Rust) if self.is_rust_test_module(change) => Role::Test,
                Some(format) => Role::Mixed(format),
                None if self.is_in_pytest_suite(path) => Role::Test,
                None if path.has_extension(&["py"]) && has_doctests() => {
                    Role::Mixed(MixedFormat::Python)
                }
                None => Role::Source,
            },
        }
    }

    fn is_rust_test_module(&mut self, change: &Change) -> bool {
        let [baseline, current] = &mut self.modules;
        (change.before.is_none() || baseline.is_test_only(change.old_path))
            && (change.after.is_none() || current.is_test_only(change.path))
    }

    /// Whether `path` is in a top-level `testing` directory that is a suite and not a package.
    fn is_in_pytest_suite(&self, path: &RelPath) -> bool {
        path.as_str().starts_with("testing/")
            && RelPath::new("testing/conftest.py").is_ok_and(|marker| self.baseline.exists(&marker))
    }
}

/// Lists the words that name a module in the current import lines of the changed code.
fn list_imported_names<'a>(changes: &[Change<'a>]) -> HashSet<&'a str> {
    let code = changes.iter().filter(|change| Language::from_path(change.path).is_some());
    let lines = code.filter_map(|change| decode_content(change.after)).flat_map(str::lines);
    let find_module = |line: &'a str| match Vec::from_iter(line.split_whitespace())[..] {
        _ if let Some((_, specifier)) = line.split_once("require(") => Some(specifier),
        ["from", module, "import", ..] | ["import", .., module] => Some(module),
        _ => None,
    };
    let is_separator = |c: char| !c.is_alphanumeric() && c != '_' && c != '-';
    lines.filter_map(find_module).flat_map(|module| module.split(is_separator)).collect()
}
