//! The Linux sandbox backend. It needs neither privileges nor an external program.
//!
//! The commands of a conversation share a user namespace and two network namespaces, of which only
//! one is connected to the user's servers. Each command has its own mount, PID and IPC namespaces.
//! Where user namespaces are forbidden, the fallback is Landlock with seccomp.

mod capabilities;
mod job_sockets;
mod landlock;
mod loopback_proxy;
mod metadata_calls;
mod missing_paths;
mod mounts;
mod namespaces;
mod netlink;
mod notifications;
mod overlay;
mod placeholders;
mod protected_files;
mod router;
mod seccomp;
mod signal_calls;
mod substitutes;
mod syscalls;

use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use rustix::process::{self, DumpableBehavior, Pid};
use rustix::thread::{self, CapabilitySet, CapabilitySets, UnshareFlags};

use self::capabilities::drop_capabilities;
pub(crate) use self::landlock::is_supported as can_confine_file_system;
use self::missing_paths::MissingPathGuard;
use self::namespaces::Namespaces;
pub(crate) use self::namespaces::{PortForwardGuard, RefusalWatcher, hold_namespaces};
use self::notifications::NotificationListener;
pub(crate) use self::overlay::{create_whiteout, mount_overlays};
use self::protected_files::ProtectedFiles;
pub(crate) use self::substitutes::Substitutes;
use self::syscalls::{add_context, unshare};
use super::SandboxPolicy;
use crate::shell::command_spec::{CommandSpec, Confinement};
use crate::shell::helper::{HelperProgram, HelperRole, run_probe, to_shell_status};
use crate::shell::{Access, ShellSettings};
use crate::workspace::{Hash, private_files};

/// The file in the cache directory that records a successful probe of the namespace sandbox.
const PROBE_FILE: &str = "sandbox-probe";

#[derive(Debug)]
pub(crate) enum SandboxBackend {
    Namespaces(Namespaces),
    Landlock { namespace_error: String },
}

impl SandboxBackend {
    pub(crate) fn open(helper: &HelperProgram, settings: &ShellSettings) -> Result<Self, String> {
        let namespace_error = match Self::open_namespaces(helper, settings) {
            Ok(backend) => return Ok(backend),
            Err(error) => format!("this system does not allow user namespaces ({error})"),
        };
        let backend = Self::Landlock { namespace_error: namespace_error.clone() };
        if landlock::is_supported() && backend.probe_support(helper).is_ok() {
            return Ok(backend);
        }
        Err(format!(
            "{namespace_error}, nor Landlock as of Linux 6.2. See docs/safety.md to enable them"
        ))
    }

    pub(crate) fn describe(&self) -> String {
        match self {
            Self::Namespaces(_) => "Linux namespaces".to_owned(),
            Self::Landlock { namespace_error } => {
                format!("Landlock and seccomp, because {namespace_error}")
            }
        }
    }

    pub(crate) fn is_fallback(&self) -> bool {
        matches!(self, Self::Landlock { .. })
    }

    pub(crate) fn build_command(
        &self,
        helper: &HelperProgram,
        access: Access,
        guarded_root: Option<&Path>,
    ) -> Command {
        let Self::Namespaces(namespaces) = self else {
            return helper.build_command(HelperRole::Supervise);
        };
        namespaces.sync_proxies();
        let mut command = helper.build_command(HelperRole::EnterNamespaces);
        command
            .arg(guarded_root.unwrap_or(Path::new("")))
            .arg(namespaces.get_user_namespace_path());
        command.args(namespaces.find_network_namespace_path(access));
        command
    }

    pub(crate) fn get_user_namespace_path(&self) -> Result<PathBuf, String> {
        match self {
            Self::Namespaces(namespaces) => Ok(namespaces.get_user_namespace_path()),
            Self::Landlock { namespace_error } => Err(namespace_error.clone()),
        }
    }

    /// Starts to record the connections to the user's servers that `policy` refuses. Blocks.
    pub(crate) fn guard_host_ports(&self, policy: &mut SandboxPolicy) -> Option<RefusalWatcher> {
        let Self::Namespaces(namespaces) = self else { return None };
        policy.refuses_host_servers().then(|| namespaces.watch_refusals())
    }

    /// Returns `None` if commands use the host's network.
    pub(crate) fn forward_ports(&self, _: Pid) -> Option<PortForwardGuard> {
        let Self::Namespaces(namespaces) = self else { return None };
        Some(namespaces.forward_ports())
    }

    /// Returns the host's Unix sockets that a command could connect to unless they are hidden.
    pub(crate) fn list_reachable_sockets(&self) -> Vec<PathBuf> {
        if self.is_fallback() { Vec::new() } else { mounts::list_host_sockets() }
    }

    /// Skips the probe if one has succeeded since boot with the same mounts. If that result is
    /// stale, commands fail to start; none runs unconfined.
    fn open_namespaces(helper: &HelperProgram, settings: &ShellSettings) -> io::Result<Self> {
        let ShellSettings { cache_directory, loopback_ports, .. } = settings;
        let backend = Self::Namespaces(Namespaces::create(helper, loopback_ports)?);
        let system_files = ["/proc/sys/kernel/random/boot_id", "/proc/self/mountinfo"];
        let system_state = system_files.map(|path| fs::read(path).unwrap_or_default()).concat();
        let key = Hash::from_content(system_state).to_string();
        let probe_file = cache_directory.is_absolute().then(|| cache_directory.join(PROBE_FILE));
        if probe_file
            .as_ref()
            .is_some_and(|path| fs::read_to_string(path).is_ok_and(|text| text == key))
        {
            return Ok(backend);
        }
        backend.probe_support(helper)?;
        if let Some(path) = probe_file {
            private_files::create_dir(cache_directory).and_then(|()| fs::write(path, key)).ok();
        }
        Ok(backend)
    }

    /// Runs a no-op command, since a container or AppArmor may allow namespaces but deny mounts.
    fn probe_support(&self, helper: &HelperProgram) -> io::Result<()> {
        let mut policy = SandboxPolicy::default();
        policy.uses_landlock = self.is_fallback();
        let spec =
            CommandSpec { confinement: Confinement::Sandbox(policy), ..CommandSpec::no_op() };
        run_probe(self.build_command(helper, Access::Sandbox, None), &spec)
    }
}

/// The entry point of [`HelperRole::EnterNamespaces`], which stays in the host's mount namespace.
/// Its arguments are the workspace root to guard, which may be empty, and the paths of the
/// namespaces to join.
pub(crate) fn enter_namespaces() -> io::Result<u8> {
    let mut arguments = std::env::args_os().skip(2).map(PathBuf::from);
    let guarded_root = arguments.next().filter(|root| root.is_absolute());
    let namespaces: Vec<File> = arguments.map(File::open).collect::<io::Result<_>>()?;
    let _guard = guarded_root.as_deref().map(MissingPathGuard::new);
    for namespace in namespaces {
        thread::move_into_link_name_space(namespace.as_fd(), None).map_err(add_context("setns"))?;
    }
    unshare(UnshareFlags::NEWPID)?;
    // An overlay accesses its layers with the capabilities of the process that mounted it.
    let overlay_capabilities =
        CapabilitySet::DAC_OVERRIDE | CapabilitySet::FOWNER | CapabilitySet::CHOWN;
    // A non-root user loses these when executing the supervisor unless they are ambient.
    let required = CapabilitySet::SYS_ADMIN
        | CapabilitySet::NET_ADMIN
        | CapabilitySet::SETPCAP
        | overlay_capabilities;
    let current = thread::capabilities(None)?;
    thread::set_capabilities(None, CapabilitySets { inheritable: required, ..current })?;
    for capability in required {
        thread::configure_capability_in_ambient_set(capability, true)?;
    }
    Ok(to_shell_status(HelperProgram::default().build_command(HelperRole::Supervise).status()?))
}

/// Passes a command for `program` to `spawn`, in a thread that has the confinement of `spec`. The
/// returned guard must be dropped after the last process of the command has exited.
pub(crate) fn spawn_confined(
    spec: &CommandSpec,
    program: &str,
    spawn: impl FnOnce(Command) -> io::Result<Child> + Send,
) -> io::Result<(Child, impl Sized)> {
    let mut protected_files = ProtectedFiles::default();
    let spawn = || spawn(Command::new(program));
    if spec.confinement.sandbox_policy().is_some() {
        // Prevents the command from accessing this process's memory and file descriptors.
        process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    }
    let child = match &spec.confinement {
        Confinement::None => spawn(),
        Confinement::FileSystem(policy) => landlock::restrict_paths(policy).and_then(|()| spawn()),
        Confinement::Sandbox(policy) if policy.uses_landlock => {
            protected_files = ProtectedFiles::capture(policy);
            // The other threads stay unconfined, so that they can restore `protected_files`.
            let spawn_in_sandbox =
                || enter_landlock_sandbox(policy).and_then(|listener| Ok((spawn()?, listener)));
            let result = std::thread::scope(|scope| scope.spawn(spawn_in_sandbox).join());
            let (child, listener) =
                result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            seccomp::supervise_calls(listener, policy.clone());
            Ok(child)
        }
        Confinement::Sandbox(policy) => enter_namespace_sandbox(policy).and_then(|()| spawn()),
    };
    Ok((child?, protected_files))
}

fn enter_namespace_sandbox(policy: &SandboxPolicy) -> io::Result<()> {
    unshare(UnshareFlags::NEWIPC)?;
    if policy.is_read_only() {
        // The shared network namespaces have proxies to the host's servers.
        unshare(UnshareFlags::NEWNET)?;
        netlink::enable_loopback().map_err(add_context("enabling the loopback interface"))?;
    }
    mounts::enforce_policy(policy)?;
    drop_capabilities()
}

fn enter_landlock_sandbox(policy: &SandboxPolicy) -> io::Result<NotificationListener> {
    landlock::restrict_paths_and_ipc(policy)?;
    seccomp::install_filters(policy.allows_network, landlock::can_scope_unix_sockets())?;
    drop_capabilities()?;
    seccomp::intercept_calls(!landlock::can_scope_signals())
}
