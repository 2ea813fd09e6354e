//! Denies the system calls that Landlock cannot confine, or passes them to the supervisor.

use std::collections::BTreeMap;
use std::io;

use libc::{c_int, c_long};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::capabilities::drop_capabilities;
use super::notifications::{NotificationListener, Reply};
use super::{metadata_calls, signal_calls};
use crate::shell::sandbox::policy::SandboxPolicy;

/// `setxattrat`, `removexattrat` and `file_setattr`. Their callers fall back to older calls.
const UNSUPPORTED_CALLS: [c_long; 3] = [463, 466, 469];

/// `FS_IOC_SETFLAGS` and `FS_IOC_FSSETXATTR`, which `chattr` applies to a read-only descriptor.
const ATTRIBUTE_IOCTLS: [c_int; 2] = [0x4008_6602, 0x401c_5820];

/// The x32 ABI has the same architecture ID as x86-64, and sets this bit in each system call number.
const X32_SYSCALL_BIT: c_long = 0x4000_0000;

/// Excludes the flags from the `type` argument of `socketpair`.
const SOCKET_TYPE_MASK: u64 = 0xf;

/// Compares the argument at an index with a value.
type Condition = (u8, SeccompCmpOp, c_int);

/// A system call, and the conditions that must all hold for it to be denied.
type Rule = (c_long, Vec<Condition>);

/// Restricts the calling thread and its future child processes.
///
/// A filter cannot read a socket address, so a kind of socket is allowed entirely or not at all.
pub(crate) fn install_filters(allows_network: bool, allows_unix_sockets: bool) -> io::Result<()> {
    use SeccompCmpOp::{Eq, MaskedEq, Ne};

    // The operations of an io_uring bypass seccomp.
    let mut rules: Vec<Rule> = vec![(libc::SYS_io_uring_setup, Vec::new())];
    // The supervisor must survive to revert the protected paths.
    let supervisor = rustix::process::getpid().as_raw_pid();
    rules.extend([supervisor, -supervisor, -1].map(|pid| (libc::SYS_kill, vec![(0, Eq, pid)])));
    rules.extend(ATTRIBUTE_IOCTLS.map(|request| (libc::SYS_ioctl, vec![(1, Eq, request)])));
    if !allows_unix_sockets {
        rules.push((libc::SYS_socket, vec![(0, Eq, libc::AF_UNIX)]));
        // A datagram socket can send to any path, even if it is one of a pair.
        rules.extend([libc::SOCK_DGRAM, libc::SOCK_RAW].map(|socket_type| {
            (libc::SYS_socketpair, vec![(1, MaskedEq(SOCKET_TYPE_MASK), socket_type)])
        }));
    }
    install_filter(rules, libc::EPERM).map_err(io::Error::other)?;
    let unsupported_rules = UNSUPPORTED_CALLS.map(|number| (number, Vec::new()));
    install_filter(unsupported_rules.into(), libc::ENOSYS).map_err(io::Error::other)?;
    if !allows_network {
        let conditions = vec![(0, Ne, libc::AF_UNIX), (0, Ne, libc::AF_NETLINK)];
        install_filter(vec![(libc::SYS_socket, conditions)], libc::ENETUNREACH)
            .map_err(io::Error::other)?;
    }
    Ok(())
}

/// Makes the calling thread and its future child processes wait for [`supervise_calls`] in each
/// call that changes a file's metadata and, if `includes_signals`, in each that sends a signal.
pub(super) fn intercept_calls(includes_signals: bool) -> io::Result<NotificationListener> {
    let signal_numbers = if includes_signals { signal_calls::CALL_NUMBERS } else { &[] };
    let numbers = metadata_calls::list_call_numbers().chain(signal_numbers.iter().copied());
    let rules = numbers.map(|number| (number, Vec::new())).collect();
    // seccompiler has no action for a notification, so another is compiled and then replaced.
    let mut filter = compile_filter(rules, SeccompAction::Trace(0)).map_err(io::Error::other)?;
    for instruction in &mut filter {
        if u32::from(instruction.code) == libc::BPF_RET && instruction.k == libc::SECCOMP_RET_TRACE
        {
            instruction.k = libc::SECCOMP_RET_USER_NOTIF;
        }
    }
    rustix::thread::set_no_new_privs(true)?;
    NotificationListener::install(&filter)
}

/// Answers the calls of `listener` in a new thread. The calling thread must not have its filter.
pub(super) fn supervise_calls(listener: NotificationListener, policy: SandboxPolicy) {
    std::thread::spawn(move || {
        // The calls get no more privilege than the command. Without a listener, each one fails.
        if drop_capabilities().is_err() {
            return;
        }
        listener.serve_calls(|call| {
            if signal_calls::CALL_NUMBERS.contains(&call.number) {
                signal_calls::check_recipient(call).map(|()| Reply::Continue)
            } else {
                metadata_calls::perform_call(call, &policy).map(|()| Reply::Done)
            }
        });
    });
}

/// Makes a system call that matches one of `rules` fail with `errno`.
fn install_filter(rules: Vec<Rule>, errno: c_int) -> seccompiler::Result<()> {
    seccompiler::apply_filter(&compile_filter(rules, SeccompAction::Errno(errno.cast_unsigned()))?)
}

fn compile_filter(rules: Vec<Rule>, action: SeccompAction) -> seccompiler::Result<BpfProgram> {
    let mut rules_by_syscall = BTreeMap::<i64, Vec<SeccompRule>>::new();
    for (syscall, conditions) in rules {
        let conditions = conditions.into_iter().map(|(index, operator, value)| {
            SeccompCondition::new(
                index,
                SeccompCmpArgLen::Dword,
                operator,
                value.cast_unsigned().into(),
            )
        });
        let conditions = conditions.collect::<Result<Vec<_>, _>>()?;
        // A system call that has an empty list of rules always matches.
        let rule = if conditions.is_empty() { None } else { Some(SeccompRule::new(conditions)?) };
        let x32_syscall = cfg!(target_arch = "x86_64").then_some(syscall | X32_SYSCALL_BIT);
        for number in x32_syscall.into_iter().chain([syscall]) {
            #[allow(clippy::useless_conversion, reason = "`c_long` is `i32` on 32-bit targets")]
            rules_by_syscall.entry(number.into()).or_default().extend(rule.clone());
        }
    }
    let architecture = std::env::consts::ARCH.try_into()?;
    let filter = SeccompFilter::new(rules_by_syscall, SeccompAction::Allow, action, architecture)?;
    Ok(BpfProgram::try_from(filter)?)
}

#[cfg(test)]
mod tests {
    use rustix::net::{AddressFamily, SocketFlags, SocketType, socket, socketpair};

    use super::*;

    /// Returns whether a filtered thread can create an IP socket, a Unix socket, a datagram socket
    /// pair and a stream socket pair.
    fn check_sockets(allows_network: bool, allows_unix_sockets: bool) -> [bool; 4] {
        let thread = std::thread::spawn(move || {
            install_filters(allows_network, allows_unix_sockets).unwrap();
            let can_create_pair = |socket_type| {
                socketpair(AddressFamily::UNIX, socket_type, SocketFlags::CLOEXEC, None).is_ok()
            };
            [
                socket(AddressFamily::INET, SocketType::DGRAM, None).is_ok(),
                socket(AddressFamily::UNIX, SocketType::STREAM, None).is_ok(),
                can_create_pair(SocketType::DGRAM),
                can_create_pair(SocketType::STREAM),
            ]
        });
        thread.join().unwrap()
    }

    #[test]
    fn signals_reach_only_descendants_of_the_supervisor() {
        // The parent of the shell is this test, which has the role of the supervisor.
        let script =
            "set -em; sleep 60 & kill $!; sleep 60 & kill -- -$!; kill -0 0; ! kill -0 $PPID 2>&-";
        let spawn_shell = move || {
            let listener = intercept_calls(true).unwrap();
            (std::process::Command::new("bash").args(["-c", script]).spawn().unwrap(), listener)
        };
        let (mut shell, listener) = std::thread::spawn(spawn_shell).join().unwrap();
        supervise_calls(listener, SandboxPolicy::default());
        assert!(shell.wait().unwrap().success());
    }

    #[test]
    fn only_the_allowed_kinds_of_socket_can_be_created() {
        assert_eq!(check_sockets(false, true), [false, true, true, true]);
        assert_eq!(check_sockets(true, false), [true, false, false, true]);
    }
}
