//! Enforces a policy with mounts: remounts everything read-only, then adds one mount per rule.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, symlink};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use rustix::mount::{
    MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, mount, mount_bind,
    mount_change, mount_remount, move_mount, open_tree,
};
use rustix::thread::UnshareFlags;

use super::syscalls::{add_context, unshare};
use crate::shell::sandbox::policy::{PathAccess, SandboxPolicy};

/// A read-only mount does not prevent writes to a device node, so `/dev` contains only these.
pub(super) const DEVICES: &[&str] =
    &["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
const DEVICE_LINKS: &[(&str, &str)] = &[
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];

/// Root can write to these as their owner, without any capability.
const KERNEL_CONTROL_PATHS: &[&str] =
    &["/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus"];

/// The sockets in these directories only resolve users and groups, so they remain accessible.
pub(super) const NAME_SERVICE_DIRECTORIES: &[&str] = &["/run/systemd/userdb", "/var/lib/sss/pipes"];

const RESTRICTED_FLAGS: MountFlags =
    MountFlags::NOSUID.union(MountFlags::NODEV).union(MountFlags::NOEXEC);
const READ_ONLY_FLAGS: MountFlags = MountFlags::BIND.union(MountFlags::RDONLY);

/// Moves the calling thread into a new mount namespace, from which no mount propagates.
pub(crate) fn enter_mount_namespace() -> io::Result<()> {
    unshare(UnshareFlags::NEWNS)?;
    mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)
        .map_err(add_context("making mounts private"))
}

/// Applies `policy` in a new mount namespace.
pub(crate) fn enforce_policy(policy: &SandboxPolicy) -> io::Result<()> {
    enter_mount_namespace()?;
    let rules = add_device_rules(policy);
    // A cloned tree retains the flags that its mounts had when it was cloned.
    let mut trees = clone_mount_trees(&rules, PathAccess::Write)?;
    remount_all_read_only()?;
    trees.extend(clone_mount_trees(&rules, PathAccess::Read)?);
    let replacements = (policy.replacements())
        .map(|(path, source)| {
            Ok((path, clone_mount_tree(source).map_err(add_context(source.display()))?))
        })
        .collect::<io::Result<Vec<_>>>()?;

    let mut hidden_directories = Vec::new();
    for (path, &access) in &rules {
        let result = match trees.get(path) {
            Some(tree) => attach_mount_tree(tree, path),
            None if access != PathAccess::Hide => continue,
            None if path.is_dir() => {
                hidden_directories.push(path);
                mount("tmpfs", path, "tmpfs", RESTRICTED_FLAGS, c"mode=755").map_err(Into::into)
            }
            // A device node on a `nodev` mount cannot be opened, even by root.
            None => hide_file(path),
        };
        result.map_err(add_context(path.display()))?;
    }
    populate_dev().map_err(add_context("/dev"))?;
    for (path, replacement) in replacements.iter().filter(|(path, _)| path.exists()) {
        attach_mount_tree(replacement, path).map_err(add_context(path.display()))?;
    }
    for path in hidden_directories {
        remount_restricted(path).map_err(add_context(path.display()))?;
    }
    replace_proc().map_err(add_context("/proc"))
}

/// Returns the rules of `policy` plus those for `/dev`.
fn add_device_rules(policy: &SandboxPolicy) -> BTreeMap<PathBuf, PathAccess> {
    let mut rules: BTreeMap<_, _> =
        policy.rules().map(|(path, access)| (path.into(), access)).collect();
    rules.insert("/dev".into(), PathAccess::Hide);
    rules.extend(DEVICES.iter().map(|device| (device.into(), PathAccess::Read)));
    if !policy.is_read_only() {
        rules.extend(fs::canonicalize("/dev/shm").map(|path| (path, PathAccess::Write)));
    }
    rules
}

/// Returns the paths of the host's Unix sockets. Through those of Docker, tmux or the session bus,
/// a command could run code outside the sandbox, and a read-only mount does not prevent `connect`.
pub(crate) fn list_host_sockets() -> Vec<PathBuf> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let mut paths: Vec<&[u8]> =
        table.lines().filter_map(|line| Some(&line[line.find(" /")? + 1..])).collect();
    // A socket that is bind-mounted into a container is missing from the container's table.
    paths.push(b"/var/run/docker.sock");
    paths.sort_unstable();
    paths.dedup();
    (paths.into_iter().filter_map(|path| fs::canonicalize(OsStr::from_bytes(path)).ok()))
        .filter(|path| path.metadata().is_ok_and(|metadata| metadata.file_type().is_socket()))
        .filter(|path| {
            !NAME_SERVICE_DIRECTORIES.iter().any(|directory| path.starts_with(directory))
        })
        .collect()
}

/// Clones the mount tree at each existing path whose rule is `access`.
fn clone_mount_trees(
    rules: &BTreeMap<PathBuf, PathAccess>,
    access: PathAccess,
) -> io::Result<BTreeMap<&PathBuf, OwnedFd>> {
    let mut trees = BTreeMap::new();
    for (path, _) in rules.iter().filter(|(_, rule_access)| **rule_access == access) {
        match clone_mount_tree(path) {
            Err(Errno::NOENT | Errno::NOTDIR) => {}
            result => drop(trees.insert(path, result.map_err(add_context(path.display()))?)),
        }
    }
    Ok(trees)
}

/// Returns a detached recursive bind mount of `path`. Fails if an ancestor is a symlink.
pub(crate) fn clone_mount_tree(path: &Path) -> rustix::io::Result<OwnedFd> {
    let open_flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let source =
        rustix::fs::openat2(CWD, path, open_flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?;
    let tree_flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::AT_RECURSIVE
        | OpenTreeFlags::AT_EMPTY_PATH
        | OpenTreeFlags::OPEN_TREE_CLOEXEC;
    open_tree(source, "", tree_flags)
}

/// Mounts `tree` at `path`. Inside a hidden directory, the mount point must be created first.
pub(crate) fn attach_mount_tree(tree: &OwnedFd, path: &Path) -> io::Result<()> {
    if !path.exists() {
        if rustix::fs::FileType::from_raw_mode(rustix::fs::fstat(tree)?.st_mode).is_dir() {
            fs::create_dir_all(path)?;
        } else {
            path.parent().map(fs::create_dir_all).transpose()?;
            File::create(path)?;
        }
    }
    Ok(move_mount(tree, "", CWD, path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?)
}

/// Bind-mounts `/dev/null` over `path`, if `path` exists.
fn hide_file(path: &Path) -> io::Result<()> {
    match mount_bind("/dev/null", path) {
        Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) if !path.exists() => Ok(()),
        result => Ok(result.and_then(|()| remount_restricted(path))?),
    }
}

/// Remounts `path` as `ro,nosuid,nodev,noexec`.
fn remount_restricted(path: &Path) -> rustix::io::Result<()> {
    mount_remount(path, READ_ONLY_FLAGS | RESTRICTED_FLAGS, "")
}

fn remount_all_read_only() -> io::Result<()> {
    let table = fs::read("/proc/self/mountinfo")?;
    // Of several mounts on one path, the last is the visible one.
    let mounts: BTreeMap<_, _> = table.lines().filter_map(parse_mount).collect();
    for (path, flags) in mounts.iter().filter(|(_, flags)| !flags.contains(MountFlags::RDONLY)) {
        match mount_remount(path, READ_ONLY_FLAGS | *flags, "") {
            // These errors mean that the mount is shadowed by another or inaccessible to the user.
            Ok(()) | Err(Errno::NOENT | Errno::ACCESS | Errno::INVAL | Errno::NOTCONN) => {}
            Err(errno) => return Err(add_context(path.display())(errno)),
        }
    }
    Ok(())
}

/// Parses a `mountinfo` line into its mount point and the flags that a remount must preserve.
fn parse_mount(line: &[u8]) -> Option<(PathBuf, MountFlags)> {
    const ESCAPES: [(&str, &str); 4] =
        [(r"\040", " "), (r"\011", "\t"), (r"\012", "\n"), (r"\134", r"\")];
    let mut fields = line.split_str(" ").skip(4);
    let path = (ESCAPES.iter())
        .fold(fields.next()?.to_vec(), |path, (escape, literal)| path.replace(escape, literal));
    let flags = fields.next()?.split_str(",").map(|option| match option {
        b"ro" => MountFlags::RDONLY,
        b"nosuid" => MountFlags::NOSUID,
        b"nodev" => MountFlags::NODEV,
        b"noexec" => MountFlags::NOEXEC,
        _ => MountFlags::empty(),
    });
    Some((OsStr::from_bytes(&path).into(), flags.collect()))
}

/// Adds a private `devpts` instance and the standard symlinks to `/dev`, and a private `/dev/shm`
/// unless a rule has provided one.
fn populate_dev() -> io::Result<()> {
    if fs::create_dir("/dev/shm").is_ok() {
        mount("tmpfs", "/dev/shm", "tmpfs", RESTRICTED_FLAGS, c"mode=1777")?;
    }
    fs::create_dir("/dev/pts")?;
    let flags = MountFlags::NOSUID | MountFlags::NOEXEC;
    mount("devpts", "/dev/pts", "devpts", flags, c"newinstance,ptmxmode=0666,mode=620")?;
    DEVICE_LINKS.iter().try_for_each(|(link, target)| symlink(target, link))
}

/// Mounts a `/proc` for the new PID namespace, which hides host processes and their environments.
fn replace_proc() -> io::Result<()> {
    mount("proc", "/proc", "proc", RESTRICTED_FLAGS, None)?;
    if rustix::process::geteuid().is_root() {
        for path in KERNEL_CONTROL_PATHS.iter().map(Path::new).filter(|path| path.exists()) {
            mount_bind(path, path)?;
            remount_restricted(path)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_mount_unescapes_the_path_and_preserves_flags() {
        let line = br"41 28 8:17 / /media/My\040Disk\134040 rw,nosuid,relatime - vfat /dev/sdb1 ro";
        assert_eq!(parse_mount(line), Some((r"/media/My Disk\040".into(), MountFlags::NOSUID)));
    }
}
