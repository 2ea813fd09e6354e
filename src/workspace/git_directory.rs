//! Locates a repository's git directory without running git. See gitrepository-layout(5).
//!
//! The results come from untrusted files, so they can point anywhere.

use std::env;
use std::path::{Path, PathBuf};

/// The directories of a repository that is known to belong to a workspace.
#[derive(Debug)]
pub(crate) struct RepositoryLayout {
    /// The `.git` entry, which is a file in a submodule or a linked work tree.
    pub dot_git: PathBuf,
    pub common_directory: PathBuf,
}

impl RepositoryLayout {
    /// Returns the repository whose git directory is `root/.git`, unless that is a symlink.
    pub(crate) fn find_internal(root: &Path) -> Option<Self> {
        let dot_git = root.join(".git");
        let is_directory = dot_git.symlink_metadata().is_ok_and(|metadata| metadata.is_dir());
        is_directory.then(|| Self { common_directory: dot_git.clone(), dot_git })
    }

    /// Returns the repository of `root` if its git directory is outside `root`.
    ///
    /// A `.git` file may be part of an untrusted download. It is accepted only if its target links
    /// back to it, or is a submodule of an enclosing repository.
    pub(crate) fn find_external(root: &Path) -> Option<Self> {
        let dot_git = find_dot_git(root)?;
        let work_tree = dot_git.parent()?;
        if dot_git.is_dir() {
            let is_external = work_tree != root && dot_git.join("HEAD").exists();
            return if is_external { Self::find_internal(work_tree) } else { None };
        }
        let git_directory = resolve_git_directory(&dot_git)?;
        if read_work_tree_backlink(&git_directory).as_ref() == Some(&dot_git)
            && !git_directory.starts_with(root)
        {
            let worktrees =
                git_directory.parent().filter(|parent| parent.ends_with("worktrees"))?;
            let common_directory = worktrees.parent()?.to_owned();
            let is_valid = common_directory.join("HEAD").exists();
            return is_valid.then_some(Self { dot_git, common_directory });
        }
        let is_submodule = (work_tree.ancestors().skip(1))
            .any(|ancestor| git_directory.starts_with(ancestor.join(".git/modules")));
        is_submodule.then_some(Self { dot_git, common_directory: git_directory })
    }
}

/// Returns the `.git` entry of `directory` or of its nearest ancestor that has one. As in git, the
/// search does not enter a directory in `GIT_CEILING_DIRECTORIES`.
pub(crate) fn find_dot_git(directory: &Path) -> Option<PathBuf> {
    let variable = env::var_os("GIT_CEILING_DIRECTORIES").unwrap_or_default();
    let ceilings: Vec<_> =
        env::split_paths(&variable).flat_map(|path| path.canonicalize()).collect();
    let is_searched = |ancestor: &&Path| {
        *ancestor == directory || !ceilings.iter().any(|ceiling| ceiling == ancestor)
    };
    let candidates = directory.ancestors().take_while(is_searched);
    candidates.map(|ancestor| ancestor.join(".git")).find(|dot_git| dot_git.exists())
}

/// Returns the git directory for the entry `dot_git`. In a linked work tree or a submodule, that
/// entry is a file that contains `gitdir: <path>`.
pub(crate) fn resolve_git_directory(dot_git: &Path) -> Option<PathBuf> {
    if dot_git.is_dir() { Some(dot_git.to_owned()) } else { read_path_file(dot_git, "gitdir:") }
}

/// Returns the directory that has the objects, config and hooks for `git_directory`. They differ
/// only in a linked work tree.
pub(crate) fn resolve_common_directory(git_directory: &Path) -> PathBuf {
    read_path_file(&git_directory.join("commondir"), "").unwrap_or_else(|| git_directory.to_owned())
}

/// Returns the `.git` file that the git directory of a linked work tree points back to.
pub(crate) fn read_work_tree_backlink(git_directory: &Path) -> Option<PathBuf> {
    read_path_file(&git_directory.join("gitdir"), "")
}

/// Returns the trimmed content of `file`, or `None` unless it is a readable regular file.
pub(crate) fn read_trimmed_file(file: &Path) -> Option<String> {
    // Opening a named pipe would block.
    if !file.is_file() {
        return None;
    }
    Some(std::fs::read_to_string(file).ok()?.trim().to_owned())
}

/// Canonicalizes the path that follows `prefix` in `file`, relative to the directory of `file`.
fn read_path_file(file: &Path, prefix: &str) -> Option<PathBuf> {
    let content = read_trimmed_file(file)?;
    file.parent()?.join(content.strip_prefix(prefix)?.trim()).canonicalize().ok()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn linked_work_tree_resolves_to_its_git_and_common_directories() {
        let temporary = tempfile::tempdir().unwrap();
        let root = temporary.path().canonicalize().unwrap();
        let git_directory = root.join("main/.git/worktrees/linked");
        let dot_git = root.join("linked/.git");
        fs::create_dir_all(&git_directory).unwrap();
        fs::create_dir_all(root.join("linked/src")).unwrap();
        fs::write(&dot_git, "gitdir: ../main/.git/worktrees/linked\r\n").unwrap();
        fs::write(git_directory.join("commondir"), "../..\n").unwrap();
        fs::write(git_directory.join("gitdir"), format!("{}\n", dot_git.display())).unwrap();

        assert_eq!(find_dot_git(&root.join("linked/src")).as_ref(), Some(&dot_git));
        assert_eq!(resolve_git_directory(&dot_git).as_ref(), Some(&git_directory));
        assert_eq!(resolve_common_directory(&git_directory), root.join("main/.git"));
        assert_eq!(read_work_tree_backlink(&git_directory).as_ref(), Some(&dot_git));

        fs::write(&dot_git, "../main/.git\n").unwrap();
        assert_eq!(resolve_git_directory(&dot_git), None);
    }
}
