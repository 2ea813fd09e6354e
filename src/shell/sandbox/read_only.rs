//! The rules for a command that nobody approved. Its name and arguments decide nothing here: git
//! runs programs from a repository's config, and a test runs any code.

use std::env;
use std::fs::DirEntry;
use std::path::{Path, PathBuf};

use super::{PathAccess, Sandbox, SandboxPolicy};

impl Sandbox {
    /// Makes `policy` read-only, and hides the user's other files. `helper_program` stays readable.
    pub(crate) fn apply_read_only_rules(
        &self,
        policy: &mut SandboxPolicy,
        helper_program: Option<PathBuf>,
    ) {
        policy.set_read_only();
        // An ordinary command may connect to the sockets in the workspace.
        for socket in self.backend.list_reachable_sockets() {
            policy.restrict_access(&socket, PathAccess::Hide);
        }
        if let Some(home) = env::home_dir().and_then(|home| home.canonicalize().ok()) {
            let project = self.workspace.get_project_root();
            let mut required_paths = list_tool_paths(&home, project);
            required_paths.extend(helper_program);
            let repositories = self.external_repository.iter();
            required_paths.extend(repositories.map(|layout| layout.common_directory.clone()));
            hide_personal_files(policy, &home, project, required_paths);
        }
    }
}

/// Hides the entries of `home` whose name does not start with a dot. `project` and the targets of
/// `required_paths` keep their access.
fn hide_personal_files(
    policy: &mut SandboxPolicy,
    home: &Path,
    project: &Path,
    required_paths: Vec<PathBuf>,
) {
    let original = policy.clone();
    for entry in list_entries(home) {
        let path = entry.path();
        let is_personal = !is_dot_entry(&entry) && !path.is_symlink() && !path.starts_with(project);
        if is_personal && original.rules().all(|(rule_path, _)| rule_path != path) {
            policy.restrict_access(&path, PathAccess::Hide);
        }
    }
    let targets = required_paths.iter().filter_map(|path| path.canonicalize().ok());
    for path in targets.chain([project.to_owned()]) {
        if policy.get_access(&path) != original.get_access(&path) {
            policy.set_access(&path, original.get_access(&path));
        }
    }
}

/// Lists the installation directory of each `PATH` entry, and the config files that are symlinks,
/// as into `~/dotfiles`.
fn list_tool_paths(home: &Path, project: &Path) -> Vec<PathBuf> {
    let search_path = env::var_os("PATH").unwrap_or_default();
    let installations = env::split_paths(&search_path).map(|directory| match directory.parent() {
        Some(parent) if parent != home && !project.starts_with(parent) => parent.to_owned(),
        _ => directory,
    });
    let config_entries = (list_entries(home).filter(is_dot_entry))
        .chain(list_entries(&home.join(".config")))
        .chain(list_entries(&home.join(".config/git")));
    let config_links = config_entries.map(|entry| entry.path()).filter(|path| path.is_symlink());
    installations.filter(|path| path.is_absolute()).chain(config_links).collect()
}

fn list_entries(directory: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    directory.read_dir().into_iter().flatten().flatten()
}

fn is_dot_entry(entry: &DirEntry) -> bool {
    entry.file_name().as_encoded_bytes().starts_with(b".")
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn home_is_hidden_except_for_project_dot_entries_and_required_paths() {
        let temporary = tempfile::tempdir().unwrap();
        let home = temporary.path().canonicalize().unwrap();
        let cases = [
            ("Documents", PathAccess::Hide),
            ("code/other", PathAccess::Hide),
            ("code/shop", PathAccess::Read),
            ("conda", PathAccess::Read),
            (".rustup", PathAccess::Read),
        ];
        for (name, _) in cases {
            fs::create_dir_all(home.join(name)).unwrap();
        }
        let mut policy = SandboxPolicy::default();
        hide_personal_files(&mut policy, &home, &home.join("code/shop"), vec![home.join("conda")]);
        for (name, expected) in cases {
            assert_eq!(policy.get_access(&home.join(name)), expected, "{name}");
        }
    }

    #[test]
    fn writes_are_limited_to_scratch_directories_and_mounted_overlays() {
        let paths = ["/tmp", "/tmp/scratch", "/shop", "/shop/.git", "/cache"].map(Path::new);
        let mut policy = SandboxPolicy::default();
        paths.iter().for_each(|path| policy.set_access(path, PathAccess::Write));
        policy.set_read_only();
        policy.add_scratch_directory(paths[1]);
        policy.limit_writes(&["/shop".into()]);
        let are_writable = paths.map(|path| policy.get_access(path) == PathAccess::Write);
        assert_eq!(are_writable, [false, true, true, true, false]);
    }
}
