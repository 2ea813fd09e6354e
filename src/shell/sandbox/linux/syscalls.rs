//! Descriptive errors for system calls.

use std::fmt::Display;
use std::io;

use rustix::io::Errno;
use rustix::thread::{self, UnshareFlags};

/// Moves the calling thread into new `namespaces`. See unshare(2).
#[expect(deprecated, reason = "it is unsound only with `FILES`, which is never passed")]
pub(crate) fn unshare(namespaces: UnshareFlags) -> io::Result<()> {
    thread::unshare(namespaces).map_err(|errno| match errno {
        // The standard message, "No space left on device", is misleading here.
        Errno::NOSPC => io::Error::other("a limit in /proc/sys/user is reached"),
        errno => add_context("unshare")(errno),
    })
}

/// Returns a function that prefixes an error message with `context`.
pub(crate) fn add_context<E: Into<io::Error>>(
    context: impl Display,
) -> impl FnOnce(E) -> io::Error {
    move |error| io::Error::other(format!("{context}: {}", error.into()))
}
