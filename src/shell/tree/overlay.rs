//! A tree as a set of overlay mounts. Each command mounts them in its own mount namespace, so they
//! disappear with its processes.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::XattrFlags;
use rustix::process::{getegid, geteuid};

use super::TreeError;
use super::differences::{Differences, write_content};
use super::directory::TreeDirectory;
use super::file_system::{create_directory_like, remove_directory};
use super::roots::TreeRoots;
use crate::shell::command_spec::{CommandSpec, OverlayMount, OverlaySpec};
use crate::shell::helper::{HelperRole, run_probe};
use crate::shell::launcher::Launcher;
use crate::shell::sandbox::{self, PathAccess, platform};
use crate::workspace::{Hash, resolve_symlinks};

#[derive(Debug)]
pub(crate) struct Overlay {
    directory: TreeDirectory,
    roots: TreeRoots,
    /// The temporary and cache directories outside `roots`.
    shared_directories: BTreeSet<PathBuf>,
    user_namespace: PathBuf,
    log_directory: PathBuf,
}

impl Overlay {
    /// Fails if this system cannot mount the overlay.
    pub(crate) fn create(
        launcher: &Launcher,
        directory: TreeDirectory,
        roots: &TreeRoots,
        differences: &Differences,
    ) -> io::Result<Self> {
        let user_namespace = launcher.get_user_namespace_path().map_err(io::Error::other)?;
        check_owner(launcher.workspace.root())?;
        // Without extended attributes the mount succeeds, but cannot replace a directory.
        rustix::fs::setxattr(directory.path(), "user.surety", b"", XattrFlags::empty())?;
        let shared_directories = (sandbox::prepare_shared_directories(launcher.workspace.root())
            .iter())
        .filter_map(|path| path.canonicalize().ok())
        .filter(|path| path.is_dir())
        .collect();
        let log_directory = resolve_symlinks(&launcher.settings.log_directory)?;
        let overlay = Self {
            directory,
            roots: roots.clone(),
            shared_directories,
            user_namespace,
            log_directory,
        };

        let mounts = (roots.paths().filter(|root| root.is_dir()))
            .map(|root| overlay.prepare_mount(root, true))
            .collect::<io::Result<_>>()?;
        let user_namespace = Some(overlay.user_namespace.clone().into());
        let probe = CommandSpec {
            overlay: Some(OverlaySpec { user_namespace, mounts, uncovered_directory: None }),
            ..CommandSpec::no_op()
        };
        run_probe(launcher.helper.build_command(HelperRole::Supervise), &probe)?;

        let upper_directory = overlay.to_upper_path(&roots.project);
        differences
            .write_entries(&roots.project, &upper_directory, |path, content| match content {
                Some(content) => write_content(path, content),
                None => platform::create_whiteout(path),
            })
            .map_err(io::Error::other)?;
        Ok(overlay)
    }

    pub(crate) fn adapt_command(&self, spec: &mut CommandSpec) -> Result<(), TreeError> {
        let roots = self.roots.with_command_outputs(&spec.command);
        let policy = spec.confinement.sandbox_policy();
        for root in roots.paths() {
            // Otherwise the command would create it, and fill it with the tree's build output.
            if policy.is_none_or(|policy| policy.get_access(root) == PathAccess::Write) {
                fs::create_dir_all(root).ok();
            }
        }
        let shared_directories = (self.shared_directories.iter().map(PathBuf::as_path))
            .filter(|directory| !roots.contains(directory));
        // Sorted, so that a directory is mounted before the directories in it.
        let targets: BTreeSet<&Path> =
            roots.paths().chain(shared_directories).filter(|target| target.is_dir()).collect();
        let mounts = targets.into_iter().map(|target| {
            self.prepare_mount(target, roots.contains(target)).map_err(TreeError::with_path(target))
        });
        // A sandboxed command is already in the user namespace.
        let user_namespace = policy.is_none().then(|| self.user_namespace.clone().into());
        spec.overlay = Some(OverlaySpec {
            user_namespace,
            mounts: mounts.collect::<Result<_, _>>()?,
            uncovered_directory: Some(self.log_directory.clone().into()),
        });
        Ok(())
    }

    /// Returns the path in the upper directory for `path`, which is in the project.
    pub(crate) fn to_upper_path(&self, path: &Path) -> PathBuf {
        let project = &self.roots.project;
        let relative_path = path.strip_prefix(project).unwrap_or(path);
        self.get_layer_directory("upper", project).join(relative_path)
    }

    fn get_layer_directory(&self, name: &str, target: &Path) -> PathBuf {
        let hash = Hash::from_content(target.as_os_str().as_encoded_bytes());
        self.directory.path().join(format!("{name}-{hash:.16}"))
    }

    fn prepare_mount(&self, target: &Path, is_required: bool) -> io::Result<OverlayMount> {
        let upper_directory = self.get_layer_directory("upper", target);
        if !upper_directory.exists() {
            create_directory_like(&upper_directory, target)?;
        }
        // A volatile mount leaves a marker in its work directory that prevents the next mount.
        let work_directory = self.get_layer_directory("work", target);
        remove_directory(&work_directory)?;
        fs::create_dir(&work_directory)?;
        Ok(OverlayMount {
            target: target.into(),
            upper_directory: upper_directory.into(),
            work_directory: work_directory.into(),
            is_required,
        })
    }
}

/// An overlay cannot modify a file whose owner or group has no ID in the user namespace. Only root
/// can map IDs other than its own.
fn check_owner(directory: &Path) -> io::Result<()> {
    let metadata = directory.metadata()?;
    let is_own = metadata.uid() == geteuid().as_raw() && metadata.gid() == getegid().as_raw();
    if is_own || geteuid().is_root() {
        return Ok(());
    }
    Err(io::Error::other("the workspace belongs to another user or group"))
}
