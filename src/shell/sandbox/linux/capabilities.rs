//! Drops the capabilities with which a command could leave the sandbox.

use std::io;

use rustix::process;
use rustix::thread::{self, CapabilitySet, CapabilitySets};

/// The capabilities that root retains. They apply to paths that are writable anyway, and none of
/// them can alter the sandbox.
const ROOT_CAPABILITIES: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::FSETID)
    .union(CapabilitySet::KILL)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::NET_BIND_SERVICE);

/// Drops all capabilities of the calling thread, except [`ROOT_CAPABILITIES`] if the user is root.
/// No program that it executes regains one.
pub(crate) fn drop_capabilities() -> io::Result<()> {
    let retained =
        if process::geteuid().is_root() { ROOT_CAPABILITIES } else { CapabilitySet::empty() };
    let current = thread::capabilities(None)?;
    if current.effective.contains(CapabilitySet::SETPCAP) {
        limit_bounding_set(retained)?;
    }
    let permitted = current.permitted & retained;
    let inheritable = CapabilitySet::empty();
    thread::set_capabilities(
        None,
        CapabilitySets { effective: permitted, permitted, inheritable },
    )?;
    Ok(thread::set_no_new_privs(true)?)
}

fn limit_bounding_set(retained: CapabilitySet) -> io::Result<()> {
    let capabilities = (0..u64::BITS).map(|bit| CapabilitySet::from_bits_retain(1 << bit));
    for capability in capabilities.filter(|capability| !retained.contains(*capability)) {
        match thread::remove_capability_from_bounding_set(capability) {
            // The bit is above the highest capability of this kernel.
            Err(rustix::io::Errno::INVAL) => break,
            result => result?,
        }
    }
    Ok(())
}
