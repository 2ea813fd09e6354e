//! Confines the system calls that change a file's mode, owner, timestamps or extended attributes.
//! Landlock has no access right for them.
//!
//! The supervisor opens the file, checks it against the policy and performs the call itself, so the
//! command cannot substitute another path after the check.

use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::path::Path;

use libc::{c_int, c_long};
use rustix::fs::{self, AtFlags, CWD, Gid, Mode, OFlags, Timespec, Timestamps, Uid, XattrFlags};
use rustix::io::{Errno, Result};

use super::notifications::SystemCall;
use crate::shell::sandbox::policy::{PathAccess, SandboxPolicy};

/// It has this number on every architecture.
const SYS_FCHMODAT2: c_long = 452;

/// `XATTR_SIZE_MAX`.
const MAX_ATTRIBUTE_BYTES: usize = 64 << 10;

/// How the first arguments of a call select the file.
#[derive(Clone, Copy)]
enum Target {
    Descriptor,
    Path,
    /// A path whose last component is not followed.
    Link,
    /// A directory descriptor and a path. The value is the index of the `AT_*` flags, if any.
    At(Option<usize>),
}

/// What the arguments after the [`Target`] change.
#[derive(Clone, Copy)]
enum Operation {
    Mode,
    Owner,
    /// The value is the number of nanoseconds in a unit of each timestamp's second field, if any.
    Times(Option<i64>),
    SetAttribute,
    RemoveAttribute,
}

const CALLS: &[(c_long, Target, Operation)] = &[
    (libc::SYS_fchmod, Target::Descriptor, Operation::Mode),
    (libc::SYS_fchmodat, Target::At(None), Operation::Mode),
    (SYS_FCHMODAT2, Target::At(Some(3)), Operation::Mode),
    (libc::SYS_fchown, Target::Descriptor, Operation::Owner),
    (libc::SYS_fchownat, Target::At(Some(4)), Operation::Owner),
    (libc::SYS_utimensat, Target::At(Some(3)), Operation::Times(Some(1))),
    (libc::SYS_setxattr, Target::Path, Operation::SetAttribute),
    (libc::SYS_lsetxattr, Target::Link, Operation::SetAttribute),
    (libc::SYS_fsetxattr, Target::Descriptor, Operation::SetAttribute),
    (libc::SYS_removexattr, Target::Path, Operation::RemoveAttribute),
    (libc::SYS_lremovexattr, Target::Link, Operation::RemoveAttribute),
    (libc::SYS_fremovexattr, Target::Descriptor, Operation::RemoveAttribute),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chmod, Target::Path, Operation::Mode),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chown, Target::Path, Operation::Owner),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_lchown, Target::Link, Operation::Owner),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_utime, Target::Path, Operation::Times(None)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_utimes, Target::Path, Operation::Times(Some(1000))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_futimesat, Target::At(None), Operation::Times(Some(1000))),
];

pub(super) fn list_call_numbers() -> impl Iterator<Item = c_long> {
    CALLS.iter().map(|(number, ..)| *number)
}

/// Performs `call` if `policy` allows writes to its file.
pub(super) fn perform_call(call: &SystemCall, policy: &SandboxPolicy) -> Result<()> {
    let entry = CALLS.iter().find(|(number, ..)| *number == call.number);
    let &(_, target, operation) = entry.ok_or(Errno::NOSYS)?;
    let caller = Caller::open(call.thread_id)?;
    let file = caller.open_target(target, operation, &call.arguments)?;
    // This link resolves to `file` itself, even if that is a symlink.
    let link = format!("/proc/self/fd/{}", file.as_raw_fd());
    let path = std::fs::read_link(&link).map_err(|_| Errno::ACCESS)?;
    let has_name = path.is_absolute() && fs::fstat(&file)?.st_nlink > 0;
    if has_name && policy.get_access(&path) != PathAccess::Write && !path.starts_with("/dev/shm") {
        return Err(Errno::ACCESS);
    }
    let operands = &call.arguments[if matches!(target, Target::At(_)) { 2 } else { 1 }..];
    caller.apply_operation(operation, operands, Path::new(&link))
}

/// The thread that made a call.
struct Caller {
    proc_directory: String,
    memory: File,
}

impl Caller {
    fn open(thread_id: u32) -> Result<Self> {
        let proc_directory = format!("/proc/{thread_id}");
        let memory = File::open(format!("{proc_directory}/mem")).map_err(|_| Errno::PERM)?;
        Ok(Self { proc_directory, memory })
    }

    fn open_target(
        &self,
        target: Target,
        operation: Operation,
        arguments: &[u64; 6],
    ) -> Result<OwnedFd> {
        let descriptor = arguments[0] as c_int;
        match target {
            Target::Descriptor => self.open_descriptor(descriptor),
            Target::Path => self.open_path(libc::AT_FDCWD, arguments[0], 0),
            Target::Link => self.open_path(libc::AT_FDCWD, arguments[0], libc::AT_SYMLINK_NOFOLLOW),
            // This is how `futimens` is implemented.
            Target::At(_) if arguments[1] == 0 && matches!(operation, Operation::Times(_)) => {
                self.open_descriptor(descriptor)
            }
            Target::At(flags_index) => {
                let flags = flags_index.map_or(0, |index| arguments[index] as c_int);
                self.open_path(descriptor, arguments[1], flags)
            }
        }
    }

    fn open_descriptor(&self, descriptor: c_int) -> Result<OwnedFd> {
        let link = match descriptor {
            libc::AT_FDCWD => format!("{}/cwd", self.proc_directory),
            _ => format!("{}/fd/{descriptor}", self.proc_directory),
        };
        fs::open(link, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).map_err(|_| Errno::BADF)
    }

    fn open_path(&self, directory: c_int, path_address: u64, at_flags: c_int) -> Result<OwnedFd> {
        let mut path = self.read_string(path_address)?;
        if path.is_empty() && at_flags & libc::AT_EMPTY_PATH != 0 {
            return self.open_descriptor(directory);
        }
        // C libraries change an `O_PATH` descriptor's file through these, which name the caller.
        for prefix in ["/proc/self/fd/", "/proc/thread-self/fd/", "/dev/fd/"] {
            if let Some(suffix) = path.strip_prefix(prefix.as_bytes()) {
                path = [self.proc_directory.as_bytes(), b"/fd/", suffix].concat();
            }
        }
        let mut flags = OFlags::PATH | OFlags::CLOEXEC;
        flags.set(OFlags::NOFOLLOW, at_flags & libc::AT_SYMLINK_NOFOLLOW != 0);
        if path.starts_with(b"/") {
            fs::open(path.as_slice(), flags, Mode::empty())
        } else {
            fs::openat(self.open_descriptor(directory)?, path.as_slice(), flags, Mode::empty())
        }
    }

    fn apply_operation(&self, operation: Operation, operands: &[u64], path: &Path) -> Result<()> {
        match operation {
            Operation::Mode => fs::chmod(path, Mode::from_raw_mode(operands[0] as u32)),
            Operation::Owner => {
                // An ID of -1 is left unchanged.
                let read_id = |operand: u64| Some(operand as u32).filter(|&id| id != u32::MAX);
                let owner = read_id(operands[0]).map(Uid::from_raw);
                fs::chown(path, owner, read_id(operands[1]).map(Gid::from_raw))
            }
            Operation::Times(unit) => {
                fs::utimensat(CWD, path, &self.read_times(operands[0], unit)?, AtFlags::empty())
            }
            Operation::SetAttribute => {
                let name = self.read_string(operands[0])?;
                let value = self.read_bytes(operands[1], operands[2] as usize)?;
                let flags = XattrFlags::from_bits_retain(operands[3] as u32);
                fs::setxattr(path, name.as_slice(), &value, flags)
            }
            Operation::RemoveAttribute => {
                fs::removexattr(path, self.read_string(operands[0])?.as_slice())
            }
        }
    }

    /// Reads the access and the modification time. A null `address` means the current time.
    fn read_times(&self, address: u64, unit: Option<i64>) -> Result<Timestamps> {
        let read_field = |index: u64| {
            let bytes = self.read_bytes(address.saturating_add(index * 8), 8)?;
            bytes.try_into().map(i64::from_ne_bytes).map_err(|_| Errno::FAULT)
        };
        let read_time = |index: u64| -> Result<Timespec> {
            Ok(match unit {
                _ if address == 0 => Timespec { tv_sec: 0, tv_nsec: fs::UTIME_NOW },
                None => Timespec { tv_sec: read_field(index)?, tv_nsec: 0 },
                Some(unit) => Timespec {
                    tv_sec: read_field(2 * index)?,
                    tv_nsec: read_field(2 * index + 1)?.saturating_mul(unit),
                },
            })
        };
        Ok(Timestamps { last_access: read_time(0)?, last_modification: read_time(1)? })
    }

    fn read_bytes(&self, address: u64, length: usize) -> Result<Vec<u8>> {
        if length > MAX_ATTRIBUTE_BYTES {
            return Err(Errno::TOOBIG);
        }
        let mut bytes = vec![0; length];
        self.memory.read_exact_at(&mut bytes, address).map_err(|_| Errno::FAULT)?;
        Ok(bytes)
    }

    fn read_string(&self, address: u64) -> Result<Vec<u8>> {
        let mut buffer = [0; libc::PATH_MAX as usize];
        // The read is short if it reaches an unmapped page.
        let byte_count = self.memory.read_at(&mut buffer, address).map_err(|_| Errno::FAULT)?;
        let length = memchr::memchr(0, &buffer[..byte_count]).ok_or(Errno::NAMETOOLONG)?;
        Ok(buffer[..length].to_vec())
    }
}
