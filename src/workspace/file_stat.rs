//! File metadata for detecting changes without reading content.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

/// The mode recorded for every symlink. Symlink permissions have no effect and vary by platform.
pub(crate) const SYMLINK_MODE: u32 = 0o120_777;

/// Nanoseconds since the Unix epoch.
pub(crate) type UnixNanos = i64;

pub(crate) const NANOS_PER_SECOND: UnixNanos = 1_000_000_000;

/// Returns 0 for a `time` before the epoch.
pub(crate) fn to_unix_nanos(time: SystemTime) -> UnixNanos {
    time.duration_since(UNIX_EPOCH).map_or(0, |duration| duration.as_nanos() as UnixNanos)
}

/// Whether `file_time` is before `time` by more than its resolution. File timestamps lag by up to
/// one kernel tick, and some file systems round them to two seconds.
pub(crate) fn is_before(file_time: UnixNanos, time: UnixNanos) -> bool {
    let is_rounded = file_time % NANOS_PER_SECOND == 0;
    let resolution = if is_rounded { 2 * NANOS_PER_SECOND } else { NANOS_PER_SECOND / 50 };
    file_time.saturating_add(resolution) < time
}

/// The `stat` fields that indicate a change. A program can restore a file's size and mtime, but
/// not its ctime.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FileStat {
    pub size: u64,
    pub inode: u64,
    pub mtime: UnixNanos,
    pub ctime: UnixNanos,
    pub mode: u32,
}

impl FileStat {
    pub(crate) fn from_metadata(metadata: &Metadata) -> Self {
        let to_nanos =
            |seconds: i64, nanos| seconds.wrapping_mul(NANOS_PER_SECOND).wrapping_add(nanos);
        Self {
            size: metadata.len(),
            inode: metadata.ino(),
            mtime: to_nanos(metadata.mtime(), metadata.mtime_nsec()),
            ctime: to_nanos(metadata.ctime(), metadata.ctime_nsec()),
            mode: get_mode(metadata),
        }
    }
}

/// Returns the `st_mode` of `metadata`, or [`SYMLINK_MODE`] for a symlink.
pub(crate) fn get_mode(metadata: &Metadata) -> u32 {
    if metadata.is_symlink() { SYMLINK_MODE } else { metadata.mode() }
}

/// Whether `mode` lets the owner execute the file, which is the one permission that git records.
pub(crate) fn is_executable(mode: u32) -> bool {
    mode & 0o100 != 0
}
