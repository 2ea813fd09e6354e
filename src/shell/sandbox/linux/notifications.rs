//! Lets the supervisor answer system calls in place of the kernel. See seccomp_unotify(2).
#![expect(unsafe_code, reason = "neither rustix nor seccompiler has user notifications")]

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};

use libc::{c_long, seccomp_notif, seccomp_notif_resp};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr};
use seccompiler::BpfProgram;

/// A system call whose thread is blocked until it is answered.
pub(super) struct SystemCall {
    pub thread_id: u32,
    pub number: c_long,
    pub arguments: [u64; 6],
}

pub(super) enum Reply {
    /// The supervisor has performed the call, which returns 0.
    Done,
    /// The kernel performs the call. This is unsound if the decision depends on the caller's memory.
    Continue,
}

pub(super) struct NotificationListener(OwnedFd);

impl NotificationListener {
    /// Applies `filter` to the calling thread, which must have `no_new_privs`.
    pub(super) fn install(filter: &BpfProgram) -> io::Result<Self> {
        let program = libc::sock_fprog {
            len: filter.len().try_into().map_err(io::Error::other)?,
            filter: filter.as_ptr().cast_mut().cast(),
        };
        // With the second flag, a signal cannot restart a call that the supervisor is performing.
        let flags =
            libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
        // SAFETY: `program` points to `len` instructions in the kernel's layout, which it only reads.
        let result = unsafe {
            libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program)
        };
        if result < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the result is a new descriptor, which nothing else owns.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(result as RawFd) }))
    }

    /// Answers each call with the result of `handle_call`, until no process has the filter.
    pub(super) fn serve_calls(self, handle_call: impl Fn(&SystemCall) -> Result<Reply, Errno>) {
        while self.wait_for_call() {
            // A call is withdrawn if its thread gets a signal first.
            let Some(seccomp_notif { id, pid, data, .. }) = self.receive_call() else { continue };
            let call = SystemCall { thread_id: pid, number: data.nr.into(), arguments: data.args };
            let mut response = seccomp_notif_resp { id, val: 0, error: 0, flags: 0 };
            match handle_call(&call) {
                Ok(Reply::Done) => {}
                Ok(Reply::Continue) => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as _,
                Err(errno) => response.error = -errno.raw_os_error(),
            }
            // SAFETY: this request reads one `seccomp_notif_resp`. It fails if the caller has died.
            unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &response) };
        }
    }

    fn wait_for_call(&self) -> bool {
        let mut descriptors = [PollFd::new(&self.0, PollFlags::IN)];
        retry_on_intr(|| poll(&mut descriptors, None)).is_ok()
            && !descriptors[0].revents().contains(PollFlags::HUP)
    }

    fn receive_call(&self) -> Option<seccomp_notif> {
        // SAFETY: the structure has only integer fields, and the kernel requires it to be zeroed.
        let mut notification: seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: this request writes one `seccomp_notif`.
        let result = unsafe {
            libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notification)
        };
        (result == 0).then_some(notification)
    }
}
