//! The platform-independent description of what a sandboxed command may access.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::shell::Access;

/// The access to a path and its descendants, in ascending order of privilege.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum PathAccess {
    Hide,
    /// Replaces a file's content with a notice, for programs that fail on an unreadable file.
    Placeholder,
    Read,
    /// The descendants are writable. The path itself cannot be renamed or removed.
    Write,
}

type PathRules = BTreeMap<PathBuf, PathAccess>;

/// The rule with the longest matching path applies. A path that matches no rule is read-only.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct SandboxPolicy {
    pub allows_network: bool,
    /// Whether the command may connect to the user's servers on loopback.
    allows_host_servers: bool,
    /// The loopback ports to deny where loopback is the host's, as on macOS. `None` denies all.
    pub denied_ports: Option<BTreeSet<u16>>,
    /// Whether Landlock and seccomp enforce the policy, instead of namespaces.
    pub uses_landlock: bool,
    /// Where a supervisor saves the changes to protected paths that it reverts.
    pub backup_directory: Option<OsString>,
    /// Set for a read-only command: the directories that Surety deletes after it. Such a command
    /// writes only there and to overlays, and has no access to the host's loopback.
    scratch_directories: Option<Vec<OsString>>,
    /// The paths in writable directories that must not change. Unlike a rule's, they may not exist.
    protected_paths: Vec<OsString>,
    #[serde(serialize_with = "serialize_rules", deserialize_with = "deserialize_rules")]
    rules: PathRules,
    /// Each path that is replaced, with the file that replaces it.
    replacements: Vec<(OsString, OsString)>,
}

impl SandboxPolicy {
    pub(crate) fn new(access: Access) -> Self {
        Self {
            allows_network: access >= Access::Network,
            allows_host_servers: access >= Access::Loopback,
            ..Self::default()
        }
    }

    /// A policy that restricts nothing.
    pub(crate) fn allow_all() -> Self {
        Self {
            allows_network: true,
            rules: [("/".into(), PathAccess::Write)].into(),
            ..Self::default()
        }
    }

    /// The rules in path order, so each directory precedes its descendants.
    pub(crate) fn rules(&self) -> impl Iterator<Item = (&Path, PathAccess)> {
        self.rules.iter().map(|(path, access)| (path.as_path(), *access))
    }

    /// Yields each path that is replaced, with the file that replaces it.
    #[cfg(target_os = "linux")]
    pub(crate) fn replacements(&self) -> impl Iterator<Item = (&Path, &Path)> {
        self.replacements.iter().map(|(path, source)| (Path::new(path), Path::new(source)))
    }

    /// Makes a command see the file `source` at `path`, read-only. Both must be canonical.
    #[cfg(target_os = "linux")]
    pub(crate) fn set_replacement(&mut self, path: &Path, source: &Path) {
        self.replacements.push((path.into(), source.into()));
    }

    pub(crate) fn get_access(&self, path: &Path) -> PathAccess {
        let nearest_rule = path.ancestors().find_map(|ancestor| self.rules.get(ancestor));
        nearest_rule.copied().unwrap_or(PathAccess::Read)
    }

    /// Sets the rule for `path`, which must be canonical: the sandbox fails to start if it contains
    /// a symlink.
    pub(crate) fn set_access(&mut self, path: &Path, access: PathAccess) {
        self.rules.insert(path.to_owned(), access);
    }

    /// Makes the target of `path` writable. Skips a `path` that is already writable, since an
    /// earlier command may have replaced it with a symlink.
    pub(crate) fn allow_writes(&mut self, path: &Path) {
        if self.get_access(path) != PathAccess::Write
            && let Ok(canonical_path) = path.canonicalize()
        {
            self.set_access(&canonical_path, PathAccess::Write);
        }
    }

    /// Lowers the access of the target of `path` to `max_access`. Never raises it.
    pub(crate) fn restrict_access(&mut self, path: &Path, max_access: PathAccess) {
        if let Ok(canonical_path) = path.canonicalize()
            && max_access < self.get_access(&canonical_path)
            && canonical_path.parent().is_some()
        {
            self.set_access(&canonical_path, max_access);
        }
    }

    /// Makes `path` and its target read-only, and prevents its creation. Its parent must be
    /// canonical.
    pub(crate) fn protect_path(&mut self, path: &Path) {
        let target = path.canonicalize().ok().filter(|target| target != path);
        for path in target.iter().map(PathBuf::as_path).chain([path]) {
            if self.get_access(path) == PathAccess::Write {
                self.protected_paths.push(path.into());
            }
        }
        self.restrict_access(path, PathAccess::Read);
    }

    pub(crate) fn protected_paths(&self) -> impl Iterator<Item = &Path> {
        self.protected_paths.iter().map(Path::new)
    }

    /// Removes the rules that Landlock cannot enforce, because they restrict a part of a directory
    /// in which commands must be able to create files. Unless `reverts_changes`, the protected
    /// paths are removed too.
    pub(crate) fn adapt_to_landlock(&mut self, workspace_root: &Path, reverts_changes: bool) {
        self.uses_landlock = true;
        let protected_paths = &self.protected_paths;
        self.rules.retain(|path, access| {
            let is_protected = protected_paths.iter().any(|protected| path.starts_with(protected));
            *access == PathAccess::Write || !(is_protected || path.starts_with(workspace_root))
        });
        if !reverts_changes {
            self.protected_paths.clear();
        }
    }

    /// Makes `directory` and all of its descendants read-only, unless they are hidden.
    pub(crate) fn deny_writes(&mut self, directory: &Path) {
        self.restrict_access(directory, PathAccess::Read);
        self.protected_paths.retain(|path| !Path::new(path).starts_with(directory));
        for (_, access) in self.rules.iter_mut().filter(|(path, _)| path.starts_with(directory)) {
            *access = PathAccess::Read.min(*access);
        }
    }

    pub(crate) fn is_read_only(&self) -> bool {
        self.scratch_directories.is_some()
    }

    /// Whether the command has a loopback interface on which the user's servers are refused.
    pub(crate) fn refuses_host_servers(&self) -> bool {
        !self.allows_host_servers && !self.is_read_only()
    }

    /// Makes this the policy of a read-only command. It takes effect in [`Self::limit_writes`].
    pub(crate) fn set_read_only(&mut self) {
        self.allows_network = false;
        self.scratch_directories.get_or_insert_default();
    }

    /// Lets a read-only command keep the write rules at and below the canonical `directory`.
    pub(crate) fn add_scratch_directory(&mut self, directory: &Path) {
        if let Some(directories) = &mut self.scratch_directories {
            directories.push(directory.into());
        }
    }

    /// For a read-only command, lowers each write rule that is neither in a scratch directory nor
    /// in one of `overlay_targets`. The supervisor calls it, since only it knows which overlays
    /// were mounted.
    pub(crate) fn limit_writes(&mut self, overlay_targets: &[OsString]) {
        let Some(scratch_directories) = &self.scratch_directories else { return };
        for (path, access) in &mut self.rules {
            let mut directories = scratch_directories.iter().chain(overlay_targets);
            if !directories.any(|directory| path.starts_with(directory)) {
                *access = PathAccess::Read.min(*access);
            }
        }
    }

    /// Removes the rules for `path` and its descendants.
    pub(crate) fn remove_rules(&mut self, path: &Path) {
        self.rules.retain(|rule_path, _| !rule_path.starts_with(path));
    }

    /// Creates the directory `path` if a command could create it, so that it can be restricted.
    pub(crate) fn reserve_directory(&self, path: &Path) {
        if self.get_access(path) == PathAccess::Write {
            // If this fails, it would also fail for a command.
            std::fs::create_dir_all(path).ok();
        }
    }

    /// Prevents renaming the ancestors of `path`, which would move it out of the scope of its rule.
    pub(crate) fn pin_parents(&mut self, path: &Path) {
        for ancestor in path.ancestors().skip(1) {
            if self.get_access(ancestor) == PathAccess::Write {
                self.set_access(ancestor, PathAccess::Write);
            }
        }
    }
}

/// Serializes each path as an `OsStr`, since serde rejects a `Path` that is not UTF-8.
fn serialize_rules<S: Serializer>(rules: &PathRules, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(rules.iter().map(|(path, access)| (path.as_os_str(), access)))
}

fn deserialize_rules<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathRules, D::Error> {
    let rules = Vec::<(OsString, PathAccess)>::deserialize(deserializer)?;
    Ok(rules.into_iter().map(|(path, access)| (path.into(), access)).collect())
}
