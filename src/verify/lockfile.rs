//! Associates package lockfiles with their manifests.

use crate::change::FileChange;
use crate::workspace::RelPath;

/// Each lockfile name, with the names of the manifests from which it is generated.
const LOCKFILES: &[(&str, &[&str])] = &[
    ("Cargo.lock", &["Cargo.toml"]),
    ("package-lock.json", &["package.json"]),
    ("npm-shrinkwrap.json", &["package.json"]),
    ("yarn.lock", &["package.json"]),
    ("pnpm-lock.yaml", &["package.json", "pnpm-workspace.yaml"]),
    ("bun.lock", &["package.json"]),
    ("bun.lockb", &["package.json"]),
    ("deno.lock", &["deno.json", "deno.jsonc", "package.json"]),
    ("uv.lock", &["pyproject.toml"]),
    ("poetry.lock", &["pyproject.toml"]),
    ("pdm.lock", &["pyproject.toml"]),
    ("Pipfile.lock", &["Pipfile"]),
    ("go.sum", &["go.mod"]),
    ("Gemfile.lock", &["Gemfile"]),
    ("composer.lock", &["composer.json"]),
    ("mix.lock", &["mix.exs"]),
    ("pubspec.lock", &["pubspec.yaml"]),
    ("Package.resolved", &["Package.swift"]),
    ("flake.lock", &["flake.nix"]),
];

/// Whether `lockfile` is generated from `manifest`. In a monorepo, the manifest may be in a
/// subdirectory.
pub(crate) fn is_lockfile_for(lockfile: &RelPath, manifest: &RelPath) -> bool {
    get_manifest_names(lockfile).contains(&manifest.file_name())
        && manifest.strip_prefix(&lockfile.parent()).is_some()
}

/// Lists the possible manifest paths in the directory of `lockfile`. Empty if it is not a lockfile.
pub(crate) fn list_lockfile_manifests(lockfile: &RelPath) -> Vec<RelPath> {
    get_manifest_names(lockfile)
        .iter()
        .map(|name| lockfile.parent().join_file_name(name.as_ref()))
        .collect()
}

/// Whether `path` is a lockfile and `changes` include one of its manifests.
pub(super) fn has_changed_manifest(path: &RelPath, changes: &[FileChange]) -> bool {
    !get_manifest_names(path).is_empty()
        && changes.iter().any(|change| is_lockfile_for(path, &change.path))
}

fn get_manifest_names(lockfile: &RelPath) -> &'static [&'static str] {
    LOCKFILES.iter().find(|(name, _)| *name == lockfile.file_name()).map_or(&[], |(_, names)| names)
}
