//! Tells the servers of jobs that use the host's network from the user's servers.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

/// Returns the inodes of the sockets that the processes in this user namespace have open.
pub(super) fn list_sandbox_socket_inodes() -> BTreeSet<u32> {
    let read_namespace = |directory: &Path| directory.join("ns/user").read_link().ok();
    let Some(namespace) = read_namespace(Path::new("/proc/self")) else { return BTreeSet::new() };
    let parse_inode = |link: &Path| {
        let target = link.read_link().ok()?;
        target.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
    };
    (fs::read_dir("/proc").into_iter().flatten().flatten())
        .map(|entry| entry.path())
        .filter(|directory| read_namespace(directory).as_ref() == Some(&namespace))
        .flat_map(|directory| directory.join("fd").read_dir().into_iter().flatten().flatten())
        .filter_map(|entry| parse_inode(&entry.path()))
        .collect()
}
