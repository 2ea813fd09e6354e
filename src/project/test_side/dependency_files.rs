//! Adds the dependencies of one revision's tests to the lockfile of the other revision's source, so
//! that a tree that mixes them still builds offline.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::changes::decode_content;
use super::file_sides::{FileSides, TreeDifferences};
use super::mixed::add_workspace_dependencies;

pub(super) fn add_test_dependencies(
    files: &[FileSides],
    source_tree: &mut TreeDifferences,
    test_tree: &mut TreeDifferences,
) {
    let is_manifest = |file: &&FileSides| file.change.path.file_name() == "Cargo.toml";
    let has_cargo_changes = files.iter().filter(is_manifest).any(FileSides::has_test_changes);
    // In the first tree the source is the baseline's, and in the second it is the current one.
    for (tree, source_revision) in [(source_tree, 0), (test_tree, 1)] {
        let test_revision = 1 - source_revision;
        let go_test_files =
            files.iter().filter(|file| file.change.path.as_str().ends_with("_test.go"));
        let go_tests =
            go_test_files.filter_map(|file| Some(file.change.get_texts()?[test_revision]));
        let go_imports: HashSet<&str> = go_tests.flat_map(|text| text.split('"')).collect();
        let has_manifest_differences = tree.0.keys().any(|path| path.file_name() == "Cargo.toml");
        for file in files.iter().filter(|file| !file.role.is_test_side() && !file.change.is_move())
        {
            let change = file.change;
            let (Some(_), Some(after), Some(texts)) =
                (change.before, change.after, change.get_texts())
            else {
                continue;
            };
            let content = tree.0.get(change.path).map_or(Some(after), Option::as_deref);
            let source = decode_content(content).unwrap_or_default();
            let tests = texts[test_revision];
            let merged = match change.path.file_name() {
                "Cargo.toml" if has_cargo_changes => add_workspace_dependencies(source, tests),
                "Cargo.lock" if has_cargo_changes && !has_manifest_differences => {
                    Some(texts[1].to_owned())
                }
                "Cargo.lock" if has_cargo_changes => merge_cargo_lockfiles(source, tests),
                "go.mod" => add_go_requirements(source, tests, &go_imports),
                "go.sum" if !go_imports.is_empty() => Some(merge_lines(source, tests)),
                _ => None,
            };
            match merged.map(String::into_bytes) {
                Some(merged) if merged == after => drop(tree.0.remove(change.path)),
                Some(merged) => drop(tree.0.insert(change.path.clone(), Some(merged))),
                None => {}
            }
        }
    }
}

#[derive(Deserialize, Serialize)]
struct CargoLockfile {
    version: Option<u32>,
    #[serde(rename = "package")]
    packages: Vec<LockedPackage>,
    #[serde(flatten)]
    other_keys: toml::Table,
}

#[derive(Deserialize, Serialize)]
struct LockedPackage {
    name: String,
    version: String,
    /// `None` for a package in the workspace.
    source: Option<String>,
    checksum: Option<String>,
    /// Each is a name, followed by a version if the name is ambiguous.
    #[serde(default)]
    dependencies: Vec<String>,
}

impl LockedPackage {
    /// Returns what it shares with the versions that Cargo would not lock beside it.
    fn get_compatibility_key(&self) -> (String, Option<String>, String) {
        let zero_count = self.version.split('.').take_while(|number| *number == "0").count();
        let series = Vec::from_iter(self.version.split('.').take(zero_count + 1)).join(".");
        (
            self.name.clone(),
            self.source.clone(),
            if self.source.is_some() { series } else { String::new() },
        )
    }
}

impl CargoLockfile {
    /// Parses `text`, and adds the version to each dependency that has none.
    fn parse(text: &str) -> Option<Self> {
        let mut lockfile: Self = toml::from_str(text).ok()?;
        let versions =
            lockfile.packages.iter().map(|package| (package.name.clone(), package.version.clone()));
        let versions: HashMap<String, String> = versions.collect();
        for dependency in lockfile.packages.iter_mut().flat_map(|package| &mut package.dependencies)
        {
            if let Some(version) = versions.get(dependency) {
                dependency.extend([" ", version]);
            }
        }
        Some(lockfile)
    }
}

/// Returns the lockfile `source` with the packages that only `tests` has. Cargo prunes the unused
/// ones without consulting a registry.
fn merge_cargo_lockfiles(source: &str, tests: &str) -> Option<String> {
    let mut merged = CargoLockfile::parse(source)?;
    let keys = merged.packages.iter().map(LockedPackage::get_compatibility_key);
    let indices: HashMap<_, usize> = keys.zip(0..).collect();
    let other_packages = CargoLockfile::parse(tests)?.packages;
    let format_id = |package: &LockedPackage| format!("{} {}", package.name, package.version);
    let find_substitute = |package: &LockedPackage| {
        let index = *indices.get(&package.get_compatibility_key())?;
        Some((format_id(package), format_id(&merged.packages[index])))
    };
    let substitutes: HashMap<String, String> =
        other_packages.iter().filter_map(find_substitute).collect();
    let mut is_changed = false;
    for mut package in other_packages {
        for dependency in &mut package.dependencies {
            if let Some(substitute) = substitutes.get(dependency) {
                dependency.clone_from(substitute);
            }
        }
        match indices.get(&package.get_compatibility_key()) {
            Some(&index) => {
                let dependencies = &mut merged.packages[index].dependencies;
                let existing: HashSet<String> = dependencies.iter().cloned().collect();
                dependencies
                    .extend(package.dependencies.into_iter().filter(|id| !existing.contains(id)));
                is_changed |= dependencies.len() > existing.len();
            }
            None => {
                merged.packages.push(package);
                is_changed = true;
            }
        }
    }
    if is_changed { toml::to_string(&merged).ok() } else { None }
}

/// Returns the `go.mod` file `source` with the requirements that only `tests` has, if one of them
/// provides a package in `imports`.
fn add_go_requirements(source: &str, tests: &str, imports: &HashSet<&str>) -> Option<String> {
    let existing: HashSet<&str> = list_go_requirements(source).map(|[module, _]| module).collect();
    let missing = Vec::from_iter(
        list_go_requirements(tests).filter(|[module, _]| !existing.contains(module)),
    );
    let modules: HashSet<&str> = missing.iter().map(|[module, _]| *module).collect();
    let is_provided = |import: &&str| {
        let prefixes = import.match_indices('/').map(|(index, _)| &import[..index]);
        !import.contains(char::is_whitespace)
            && prefixes.chain([*import]).any(|prefix| modules.contains(prefix))
    };
    let lines = missing.iter().map(|[module, version]| format!("\nrequire {module} {version}\n"));
    imports.iter().any(is_provided).then(|| source.to_owned() + &String::from_iter(lines))
}

/// Lists the module path and the version of each requirement in the `go.mod` file `text`.
fn list_go_requirements(text: &str) -> impl Iterator<Item = [&str; 2]> {
    let mut is_in_block = false;
    text.lines().filter_map(move |line| {
        match Vec::from_iter(line.split_whitespace())[..] {
            ["require", "(", ..] => is_in_block = true,
            [")", ..] => is_in_block = false,
            ["require", module, version, ..] => return Some([module, version]),
            [module, version, ..] if is_in_block && !module.starts_with("//") => {
                return Some([module, version]);
            }
            _ => {}
        }
        None
    })
}

fn merge_lines(source: &str, tests: &str) -> String {
    let existing: HashSet<&str> = source.lines().collect();
    let missing = tests.lines().filter(|line| !existing.contains(line));
    missing.fold(source.to_owned(), |merged, line| merged + "\n" + line)
}
