//! Enforces the path rules of a policy with Landlock, which needs no namespace.
//!
//! A Landlock rule can only grant access, and applies to a whole hierarchy. A directory that has a
//! restricted descendant is therefore granted entry by entry, and gets no access for new entries.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, AccessFs, BitFlags, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};

use super::mounts::{DEVICES, NAME_SERVICE_DIRECTORIES};
use crate::shell::sandbox::policy::{PathAccess, SandboxPolicy};

/// The first version that restricts truncation. It is in Linux 6.2.
const REQUIRED_ABI: ABI = ABI::V3;

pub(crate) fn is_supported() -> bool {
    require_rights(get_path_rights()).and_then(Ruleset::create).is_ok()
}

/// Whether Landlock can deny connections to the Unix sockets of other processes, as of Linux 7.1.
pub(crate) fn can_scope_unix_sockets() -> bool {
    require_rights(AccessFs::ResolveUnix.into()).is_ok()
}

/// Whether Landlock can deny signals to other processes, as of Linux 6.12.
pub(crate) fn can_scope_signals() -> bool {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement).scope(Scope::Signal).is_ok()
}

/// Restricts the calling thread and its future child processes to the path rules of `policy`.
pub(crate) fn restrict_paths(policy: &SandboxPolicy) -> io::Result<()> {
    let ruleset = require_rights(get_path_rights()).and_then(Ruleset::create);
    ruleset.and_then(|ruleset| enforce_rules(ruleset, policy)).map_err(io::Error::other)
}

/// Like [`restrict_paths`], but also denies access to most devices and, as far as the kernel can,
/// signals and Unix socket connections to other processes.
pub(crate) fn restrict_paths_and_ipc(policy: &SandboxPolicy) -> io::Result<()> {
    let mut policy = policy.clone();
    // This includes `/dev/pts`, which has the user's terminals.
    policy.set_access(Path::new("/dev"), PathAccess::Hide);
    for device in DEVICES.iter().chain(&["/dev/shm"]) {
        policy.allow_writes(Path::new(device));
    }
    let restrict_thread = || {
        let ruleset = require_rights(get_path_rights())?
            .set_compatibility(CompatLevel::BestEffort)
            .handle_access(AccessFs::ResolveUnix)?
            .scope(Scope::Signal | Scope::AbstractUnixSocket)?
            .create()?
            .add_rules(path_beneath_rules(NAME_SERVICE_DIRECTORIES, AccessFs::ResolveUnix))?;
        enforce_rules(ruleset, &policy)
    };
    restrict_thread().map_err(io::Error::other)
}

fn get_path_rights() -> BitFlags<AccessFs> {
    AccessFs::from_write(REQUIRED_ABI) | AccessFs::ReadFile
}

fn require_rights(rights: BitFlags<AccessFs>) -> Result<Ruleset, RulesetError> {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(rights)
}

fn enforce_rules(ruleset: RulesetCreated, policy: &SandboxPolicy) -> Result<(), RulesetError> {
    let readable_paths = list_granted_paths(policy, PathAccess::Read);
    let writable_paths = list_granted_paths(policy, PathAccess::Write);
    // `path_beneath_rules` skips a missing path, and gives a file only the rights of files.
    ruleset
        .add_rules(path_beneath_rules(readable_paths, AccessFs::ReadFile))?
        .add_rules(path_beneath_rules(writable_paths, AccessFs::from_write(REQUIRED_ABI)))?
        .restrict_self()
        .map(drop)
}

/// Returns hierarchies that cover the existing paths for which `policy` allows `access`.
fn list_granted_paths(policy: &SandboxPolicy, access: PathAccess) -> BTreeSet<PathBuf> {
    let split_directories: BTreeSet<&Path> = (policy.rules())
        .filter(|(_, rule_access)| *rule_access < access)
        .flat_map(|(path, _)| path.ancestors().skip(1))
        .collect();
    let is_allowed = |path: &Path| policy.get_access(path) >= access;
    let entries = (split_directories.iter().filter(|directory| is_allowed(directory)))
        .flat_map(std::fs::read_dir)
        .flatten()
        .flatten()
        // A rule for a symlink would apply to its target.
        .filter(|entry| entry.file_type().is_ok_and(|file_type| !file_type.is_symlink()))
        .map(|entry| entry.path());
    (policy.rules().map(|(path, _)| path.to_owned()).chain(["/".into()]))
        .chain(entries)
        .filter(|path| is_allowed(path) && !split_directories.contains(path.as_path()))
        .collect()
}
