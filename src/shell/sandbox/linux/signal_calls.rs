//! Confines signals to the command's own processes, on a kernel whose Landlock cannot.

use libc::{c_int, c_long};
use rustix::io::{Errno, Result};

use super::notifications::SystemCall;

/// The first argument of each selects the recipient.
pub(super) const CALL_NUMBERS: &[c_long] = &[
    libc::SYS_kill,
    libc::SYS_tkill,
    libc::SYS_tgkill,
    libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo,
    libc::SYS_pidfd_send_signal,
];

/// Fails unless the recipient of `call` descends from this process. The supervisor adopts orphans,
/// so that holds for every process of the command.
pub(super) fn check_recipient(call: &SystemCall) -> Result<()> {
    let argument = call.arguments[0] as c_int;
    let recipient = match call.number {
        libc::SYS_pidfd_send_signal => {
            read_id(&format!("/proc/{}/fdinfo/{argument}", call.thread_id), "Pid:")
        }
        // 0 is the caller's process group, and a negative number is another group.
        libc::SYS_kill if argument == 0 => Some(call.thread_id),
        libc::SYS_kill if argument < 0 => find_group_member(argument.unsigned_abs()),
        _ => Some(argument.unsigned_abs()),
    };
    let read_parent = |pid: &u32| read_status_id(*pid, "PPid:");
    let parent = recipient.as_ref().and_then(read_parent).ok_or(Errno::SRCH)?;
    let mut ancestors = std::iter::successors(Some(parent), read_parent);
    if ancestors.any(|pid| pid == std::process::id()) { Ok(()) } else { Err(Errno::PERM) }
}

/// A group can outlive its leader. All of its members are in one session, and thus in one command.
fn find_group_member(group: u32) -> Option<u32> {
    let entries = std::fs::read_dir("/proc").ok()?.flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    [group].into_iter().chain(pids).find(|&pid| read_status_id(pid, "NSpgid:") == Some(group))
}

fn read_status_id(pid: u32, field: &str) -> Option<u32> {
    read_id(&format!("/proc/{pid}/status"), field)
}

fn read_id(path: &str, field: &str) -> Option<u32> {
    let text = String::from_utf8_lossy_owned(std::fs::read(path).ok()?);
    text.lines().find_map(|line| line.strip_prefix(field))?.split_whitespace().next()?.parse().ok()
}
