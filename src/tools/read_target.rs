//! Resolves the `path` argument of the read-only tools, inside or outside the workspace.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::ToolContext;
use crate::config::list_prompt_files;
use crate::conversation::DecisionRequest;
use crate::session::{Resources, Session, ToolError};
use crate::workspace::{PathError, RelPath, Secrets, Workspace};

/// Directories with the sources of downloaded packages, relative to the home directory.
const PACKAGE_CACHES: &[&str] = &[
    ".cargo/registry/src",
    ".cargo/git/checkouts",
    ".rustup/toolchains",
    "go/pkg/mod",
    ".m2/repository",
    ".gradle/caches/modules-2",
    ".nuget/packages",
    ".pub-cache/hosted",
];

pub(super) struct ReadTarget {
    /// For an external path, these are rooted at a directory that contains it. Their `secrets` then
    /// only classify paths: redaction uses those of the session, which need no scan of that directory.
    pub resources: Resources,
    pub path: RelPath,
    pub is_external: bool,
}

impl ReadTarget {
    /// Requests approval if `input` is outside the workspace and not readable by default.
    pub(super) async fn resolve(context: ToolContext<'_>, input: &str) -> Result<Self, ToolError> {
        let target = Self::locate(context.session, input)?;
        let absolute_path = target.resources.workspace.to_absolute(&target.path);
        if target.is_external
            && !absolute_path.starts_with(context.session.resources.workspace.get_project_root())
            && !is_readable_by_default(context, &absolute_path)
        {
            // Collecting the components removes the trailing `/` of a root directory.
            let path = PathBuf::from_iter(absolute_path.components()).display().to_string();
            context.require_approval(DecisionRequest::ExternalRead { path }).await?;
        }
        Ok(target)
    }

    /// Like [`Self::resolve`], but requests no approval.
    pub(super) fn locate(session: &Session, input: &str) -> Result<Self, ToolError> {
        let resources = &session.resources;
        let workspace = &resources.workspace;
        match workspace.resolve_path(input) {
            Ok(path) if !input.starts_with("~/") => {
                return Ok(Self { resources: resources.clone(), path, is_external: false });
            }
            Ok(_) | Err(PathError::OutsideWorkspace(_)) => {}
            Err(error) => return Err(ToolError::rejected(error)),
        }
        let build_outside_error = || ToolError::rejected(PathError::OutsideWorkspace(input.into()));
        let absolute_path = canonicalize_input(workspace, input).ok_or_else(build_outside_error)?;
        if let Some(path) = workspace.to_relative(&absolute_path) {
            return Ok(Self { resources: resources.clone(), path, is_external: false });
        }
        let is_in_project = absolute_path.starts_with(workspace.get_project_root());
        let root = match absolute_path.parent() {
            _ if is_in_project => workspace.get_project_root(),
            Some(parent) if !absolute_path.is_dir() => parent,
            _ => &absolute_path,
        };
        let root = Workspace::open(root).map_err(ToolError::rejected)?;
        let path = root.to_relative(&absolute_path).ok_or_else(build_outside_error)?;
        let secrets = Arc::new(Secrets::new(&root));
        let directories = &session.directories;
        let is_private = [&directories.config, &directories.data].into_iter().any(|directory| {
            directory.canonicalize().is_ok_and(|directory| {
                absolute_path.starts_with(&directory) || directory.starts_with(&absolute_path)
            })
        });
        if is_private || secrets.is_secret(&path) || Secrets::has_secret_name(&absolute_path) {
            return Err(ToolError::Rejected(format!(
                "`{input}` is outside the workspace and may hold secrets, so it cannot be read"
            )));
        }
        let resources = Resources { workspace: root, secrets, ..resources.clone() };
        Ok(Self { resources, path, is_external: true })
    }

    /// Returns the path that makes `input` secret: that of a symbolic link, or of its target.
    pub(super) fn find_secret_path(&self, input: &str) -> Option<RelPath> {
        let Resources { workspace, secrets, .. } = &self.resources;
        let paths = workspace.resolve_entry(input).into_iter();
        paths.chain([self.path.clone()]).find(|path| secrets.is_secret(path))
    }

    /// Returns a line that names the directory that the paths of a result are relative to.
    pub(super) fn format_root_header(&self) -> String {
        if self.is_external {
            format!("Paths are relative to {}:\n", self.resources.workspace.root().display())
        } else {
            String::new()
        }
    }
}

pub(super) fn canonicalize_input(workspace: &Workspace, input: &str) -> Option<PathBuf> {
    let path = match input.strip_prefix("~/") {
        Some(rest) => env::home_dir()?.join(rest),
        None => workspace.root().join(input),
    };
    path.canonicalize().ok()
}

/// Whether `path` is in a package cache, in a skill, or at or below a path that the user named.
fn is_readable_by_default(context: ToolContext<'_>, path: &Path) -> bool {
    let workspace = &context.session.resources.workspace;
    let caches = PACKAGE_CACHES.iter().map(|cache| format!("~/{cache}"));
    let user_words = context.list_user_words().into_iter();
    let named_paths = user_words.filter(|word| word.contains('/'));
    let skills = list_prompt_files(workspace);
    let skill_directories = skills.iter().filter_map(|file| file.get_skill_directory());
    (caches.chain(named_paths))
        .filter_map(|input| canonicalize_input(workspace, &input))
        .chain(skill_directories.map(Path::to_owned))
        .any(|granted_path| is_covered_by(path, &granted_path))
}

/// A grant does not cover hidden entries below it, and a lone `/` in prose grants nothing.
fn is_covered_by(path: &Path, granted_path: &Path) -> bool {
    granted_path.parent().is_some()
        && path
            .strip_prefix(granted_path)
            .is_ok_and(|rest| rest.iter().all(|name| !name.as_encoded_bytes().starts_with(b".")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grant_covers_visible_descendants_only() {
        for (path, granted_path, expected) in [
            ("/data/a/b.txt", "/data", true),
            ("/data/.hidden", "/data/.hidden", true),
            ("/data/.config/token", "/data", false),
            ("/database", "/data", false),
            ("/data", "/", false),
        ] {
            assert_eq!(is_covered_by(Path::new(path), Path::new(granted_path)), expected, "{path}");
        }
    }
}
