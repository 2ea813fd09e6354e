//! Sandbox rules that let git commit, but prevent a command from installing hooks or config that
//! git would later execute outside the sandbox.

use std::path::Path;

use super::git_subcommands::is_safe_in_subdirectory;
use super::policy::{PathAccess, SandboxPolicy};
use crate::workspace::git_directory::RepositoryLayout;

/// The recursion limit. A submodule's git directory is named after its path, which may be nested.
const MAX_DEPTH: usize = 6;

/// Adds the rules for `repository` to the `policy` of `command`, which already has its writable
/// directories.
pub(super) fn add_repository_rules(
    repository: &RepositoryLayout,
    command: &str,
    policy: &mut SandboxPolicy,
) {
    let work_tree = repository.dot_git.parent();
    let is_work_tree_writable =
        work_tree.is_some_and(|path| policy.get_access(path) == PathAccess::Write);
    if !is_work_tree_writable && !is_safe_in_subdirectory(command) {
        return policy.restrict_access(&repository.common_directory, PathAccess::Read);
    }
    policy.set_access(&repository.common_directory, PathAccess::Write);
    if repository.dot_git != repository.common_directory {
        policy.protect_path(&repository.dot_git);
    }
    protect_git_directory(&repository.common_directory, policy, MAX_DEPTH);
}

/// Makes the hooks, config and excludes read-only in `directory`, if it is a git directory, and in the git
/// directories of submodules and work trees up to `max_depth` levels below it.
fn protect_git_directory(directory: &Path, policy: &mut SandboxPolicy, max_depth: usize) {
    // A command can delete `HEAD`, but not `config`.
    let search_directories = if ["HEAD", "config"].iter().any(|name| directory.join(name).is_file())
    {
        policy.set_access(directory, PathAccess::Write);
        if directory.join("config").exists() {
            policy.reserve_directory(&directory.join("hooks"));
        }
        for name in ["hooks", "config", "config.worktree", "commondir"] {
            policy.protect_path(&directory.join(name));
        }
        // A pattern in this file would hide new files from verification, and not be a change itself.
        let exclude_file = directory.join("info/exclude");
        if !directory.join("info").is_symlink() {
            policy.protect_path(&exclude_file);
            if exclude_file.exists() {
                policy.pin_parents(&exclude_file);
            }
        }
        vec![directory.join("modules"), directory.join("worktrees")]
    } else {
        vec![directory.to_owned()]
    };
    if max_depth == 0 {
        return;
    }
    for search_directory in search_directories.iter().filter(|path| !path.is_symlink()) {
        for entry in search_directory.read_dir().into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|file_type| file_type.is_dir()) {
                protect_git_directory(&entry.path(), policy, max_depth - 1);
            }
        }
    }
}
