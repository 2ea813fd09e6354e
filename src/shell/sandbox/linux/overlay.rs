//! Mounts the overlays of a tree in a new mount namespace.

use std::ffi::{CString, OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, FileType, Mode};
use rustix::mount::{MountFlags, mount};
use rustix::thread;

use super::mounts::{
    attach_mount_tree, clone_mount_tree, enter_mount_namespace, list_host_sockets,
};
use super::syscalls::add_context;
use crate::shell::command_spec::{OverlayMount, OverlaySpec};

/// Moves the calling process, which must have one thread, into a namespace with the mounts of
/// `spec`. Returns the targets that were mounted.
pub(crate) fn mount_overlays(spec: &OverlaySpec) -> io::Result<Vec<OsString>> {
    if let Some(path) = &spec.user_namespace {
        thread::move_into_link_name_space(File::open(path)?.as_fd(), None)
            .map_err(add_context("setns"))?;
    }
    enter_mount_namespace()?;
    // A socket cannot be connected to through an overlay.
    let uncovered_paths: Vec<_> = (list_host_sockets().into_iter())
        .chain(spec.uncovered_directory.as_ref().map(PathBuf::from))
        .filter(|path| spec.mounts.iter().any(|overlay| path.starts_with(&overlay.target)))
        .filter_map(|path| Some((clone_mount_tree(&path).ok()?, path)))
        .collect();
    // All layers are opened first, because one overlay may cover the layers of another.
    let layers: Vec<_> = spec.mounts.iter().map(open_layers).collect();
    let mut mounted_targets = Vec::new();
    for (overlay, layers) in spec.mounts.iter().zip(layers) {
        let result = layers.and_then(|layers| mount_overlay(&overlay.target, &layers));
        if result.is_ok() {
            mounted_targets.push(overlay.target.clone());
        } else if overlay.is_required {
            result.map_err(add_context(format!("overlay on {}", overlay.target.display())))?;
        }
    }
    for (original, path) in uncovered_paths {
        // This fails if the tree has replaced an ancestor with a file.
        attach_mount_tree(&original, &path).ok();
    }
    Ok(mounted_targets)
}

/// Creates the entry of an upper directory that hides `path` in the lower directory.
pub(crate) fn create_whiteout(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::mknodat(CWD, path, FileType::CharacterDevice, Mode::empty(), 0)?)
}

fn open_layers(overlay: &OverlayMount) -> io::Result<[File; 3]> {
    let OverlayMount { target, upper_directory, work_directory, .. } = overlay;
    Ok([File::open(target)?, File::open(upper_directory)?, File::open(work_directory)?])
}

fn mount_overlay(target: &OsStr, layers: &[File; 3]) -> io::Result<()> {
    // A descriptor's path needs no escaping.
    let [lower, upper, work] =
        layers.each_ref().map(|layer| format!("/proc/self/fd/{}", layer.as_raw_fd()));
    // Without `volatile`, unmounting would sync the whole underlying file system.
    let options = format!("lowerdir={lower},upperdir={upper},workdir={work},userxattr,volatile");
    Ok(mount("overlay", target, "overlay", MountFlags::empty(), CString::new(options)?.as_c_str())?)
}
