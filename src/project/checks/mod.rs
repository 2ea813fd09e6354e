//! Detects the commands that test a project, and those that only parse a file.
//!
//! `docs/project-checks.md` lists what is detected.

mod cargo;
mod command_line;
mod dotnet;
mod ecosystem;
mod go;
mod javascript;
mod jvm;
mod monorepo;
mod python;
mod sites;
mod syntax;
mod test_files;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashSet};

pub(crate) use sites::detect_site_checks;
use strum::VariantArray;
pub(crate) use syntax::{SyntaxCheck, list_syntax_checks};

use self::command_line::format_command;
use self::ecosystem::Ecosystem;
use super::file_role::{FileRole, classify_path};
use super::files::{Directory, ProjectFiles};
use super::makefile::{MAKEFILE_NAMES, parse_makefile};
use crate::workspace::RelPath;

/// Returns the test command of each package that `changed_paths` touch, as shell lines to run at
/// the workspace root. With no `changed_paths`, returns those of the root, which takes a small,
/// bounded number of reads.
pub fn detect_checks(files: &dyn ProjectFiles, changed_paths: &[RelPath]) -> Vec<String> {
    if changed_paths.is_empty() {
        return detect_root_checks(&Directory::new(files, RelPath::default()));
    }
    let mut groups: BTreeMap<(RelPath, Option<Ecosystem>), Vec<&RelPath>> = BTreeMap::new();
    for path in changed_paths.iter().filter(|path| classify_path(path) != FileRole::Prose) {
        groups.entry((path.parent(), Ecosystem::from_path(path))).or_default().push(path);
    }
    let mut projects: BTreeMap<(Ecosystem, RelPath), Vec<&RelPath>> = BTreeMap::new();
    let mut tested_paths = HashSet::new();
    for ((directory, ecosystem), paths) in &groups {
        for project in find_projects(&Directory::new(files, directory.clone()), *ecosystem) {
            projects.entry(project).or_default().extend(paths);
        }
    }
    let mut commands = Vec::new();
    for ((ecosystem, root), paths) in projects {
        let detected = ecosystem.list_commands(&Directory::new(files, root), &paths);
        if !detected.is_empty() {
            tested_paths.extend(paths);
        }
        commands.extend(detected);
    }
    let untested_paths = groups.into_values().flatten().filter(|path| !tested_paths.contains(path));
    for path in BTreeSet::from_iter(untested_paths.map(RelPath::parent)) {
        let mut directories = Directory::new(files, path).walk_up();
        commands.extend(directories.find_map(|directory| find_make_command(&directory)));
    }
    let mut seen = HashSet::new();
    commands.retain(|command| seen.insert(command.clone()));
    commands
}

fn detect_root_checks(root: &Directory) -> Vec<String> {
    let ecosystems =
        Ecosystem::VARIANTS.iter().filter(|ecosystem| ecosystem.find_project_root(root).is_some());
    let commands =
        Vec::from_iter(ecosystems.flat_map(|ecosystem| ecosystem.list_commands(root, &[])));
    if commands.is_empty() { Vec::from_iter(find_make_command(root)) } else { commands }
}

/// Finds the projects that a file in `directory` belongs to. `ecosystem` is that of its language.
fn find_projects(directory: &Directory, ecosystem: Option<Ecosystem>) -> Vec<(Ecosystem, RelPath)> {
    let find_project =
        |ecosystem: &Ecosystem| Some((*ecosystem, ecosystem.find_project_root(directory)?.path));
    let list_manifests = |ancestor: Directory| {
        let ecosystems =
            Ecosystem::VARIANTS.iter().filter(|ecosystem| ecosystem.has_manifest(&ancestor));
        Some(Vec::from_iter(ecosystems)).filter(|ecosystems| !ecosystems.is_empty())
    };
    let own_project = ecosystem.as_ref().and_then(find_project);
    if ecosystem.is_some_and(|ecosystem| {
        directory.walk_up().any(|ancestor| ecosystem.has_manifest(&ancestor))
    }) {
        return Vec::from_iter(own_project);
    }
    // Any other file, such as a template or a fixture, belongs to the nearest manifests.
    let nearest = directory.walk_up().find_map(list_manifests);
    let ecosystems = nearest.unwrap_or(if ecosystem.is_some() {
        Vec::new()
    } else {
        Ecosystem::VARIANTS.iter().collect()
    });
    ecosystems.into_iter().filter_map(find_project).chain(own_project).collect()
}

fn find_make_command(directory: &Directory) -> Option<String> {
    let text = MAKEFILE_NAMES.iter().find_map(|name| directory.read_text(name))?;
    let entries = parse_makefile(&text);
    let is_defined = |target: &&str| entries.iter().any(|entry| entry.has_target(target));
    let target = ["test", "tests", "check"].into_iter().find(is_defined)?;
    Some(format_command(directory, &format!("make -k {target}")))
}
