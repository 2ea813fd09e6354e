//! The test command of a Cargo package or workspace.

use serde_json::Value;

use super::command_line::format_command;
use super::monorepo::{Member, expand_patterns, select_affected};
use crate::project::files::Directory;
use crate::project::shell_words::quote_word;
use crate::workspace::RelPath;

const DEPENDENCY_TABLES: &[&str] = &["dependencies", "dev-dependencies", "build-dependencies"];

fn read_manifest(directory: &Directory) -> Value {
    directory
        .read_text("Cargo.toml")
        .and_then(|text| toml::from_str(&text).ok())
        .unwrap_or_default()
}

fn list_strings(array: &Value) -> Vec<&str> {
    array.as_array().into_iter().flatten().filter_map(Value::as_str).collect()
}

pub(super) fn find_workspace_root(package: Directory) -> Directory {
    let includes_package = |root: &Directory| {
        let manifest = read_manifest(root);
        let mut excluded = list_strings(&manifest["workspace"]["exclude"])
            .into_iter()
            .filter_map(|path| root.join(path));
        manifest["workspace"].is_object()
            && !excluded.any(|directory| package.path.strip_prefix(&directory.path).is_some())
    };
    package.walk_up().find(includes_package).unwrap_or(package)
}

pub(super) fn build_command(root: &Directory, paths: &[&RelPath]) -> String {
    let manifest = read_manifest(root);
    let selection = if manifest["workspace"].is_object() {
        select_packages(root, &manifest, paths).unwrap_or_else(|| " --workspace".to_owned())
    } else {
        String::new()
    };
    format_command(root, &format!("cargo test{selection} --no-fail-fast --offline"))
}

/// Returns the `-p` flags for the affected members, or `None` if the whole workspace must be tested.
fn select_packages(root: &Directory, root_manifest: &Value, paths: &[&RelPath]) -> Option<String> {
    // A manifest may add a member, and these files configure every member.
    let is_configuration = |path: &&RelPath| {
        matches!(path.file_name(), "Cargo.toml" | "Cargo.lock")
            || path.parent().file_name() == ".cargo"
    };
    if paths.is_empty() || paths.iter().any(is_configuration) {
        return None;
    }
    let patterns = [list_strings(&root_manifest["workspace"]["members"]), vec!["."]].concat();
    let mut members = Vec::new();
    let mut local_dependencies = Vec::new();
    for directory in expand_patterns(root, &patterns, "Cargo.toml") {
        let manifest = read_manifest(&directory);
        let Some(name) = manifest["package"]["name"].as_str() else { continue };
        let mut dependencies = Vec::new();
        for (key, dependency) in list_dependencies(&manifest) {
            let is_inherited = dependency["workspace"] == true;
            let dependency = if is_inherited {
                &root_manifest["workspace"]["dependencies"][key]
            } else {
                dependency
            };
            let package = dependency["package"].as_str().unwrap_or(key).to_owned();
            if dependency["path"].is_string() {
                local_dependencies.push(package.clone());
            }
            dependencies.push(package);
        }
        if find_workspace_root(directory.clone()).path == root.path {
            members.push(Member { directory, name: name.to_owned(), dependencies });
        }
    }
    // A path dependency is a member even if `members` omits it.
    let has_unlisted_member =
        local_dependencies.iter().any(|name| members.iter().all(|member| member.name != *name));
    let (affected, has_unowned_path) = select_affected(&members, paths);
    // Cargo rejects `-p` with a name that a registry package also has.
    let lockfile = root.read_text("Cargo.lock")?;
    let is_ambiguous =
        |member: &&Member| lockfile.matches(&format!("name = \"{}\"", member.name)).count() > 1;
    if has_unlisted_member
        || has_unowned_path
        || affected.len() == members.len()
        || affected.iter().any(is_ambiguous)
    {
        return None;
    }
    Some(affected.iter().map(|member| format!(" -p {}", quote_word(&member.name))).collect())
}

fn list_dependencies(manifest: &Value) -> impl Iterator<Item = (&String, &Value)> {
    let targets = manifest["target"].as_object().into_iter().flat_map(|targets| targets.values());
    let tables = targets
        .chain([manifest])
        .flat_map(|parent| DEPENDENCY_TABLES.iter().map(move |name| &parent[name]));
    tables.filter_map(Value::as_object).flatten()
}
