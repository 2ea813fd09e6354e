//! The macOS sandbox backend, which translates a policy to a `sandbox-exec` profile.
#![cfg_attr(target_os = "linux", allow(dead_code))]

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use rustix::process::Pid;

use super::git_config::GitConfig;
use super::macos_ports::HostPorts;
pub(crate) use super::macos_ports::{PortForwardGuard, RefusalWatcher};
use super::policy::{PathAccess, SandboxPolicy};
use crate::shell::command_spec::{CommandSpec, Confinement, OverlaySpec};
use crate::shell::helper::{HelperProgram, HelperRole};
use crate::shell::{Access, ShellSettings};

const PROGRAM: &str = "/usr/bin/sandbox-exec";

/// The last matching rule takes precedence.
///
/// The kernel grants the `pty` extension for a pseudo-terminal to the process that allocated it, so
/// the user's terminals stay closed.
const BASE_PROFILE: &str = r#"(version 1)
(allow default)
(deny file-write* network* appleevent-send lsopen job-creation signal)
(deny mach-lookup (global-name "com.apple.SecurityServer"))
(allow signal (target same-sandbox))
(allow file-write* (regex #"^/dev/(null|zero|tty|ptmx|dtracehelper|stdout|stderr|fd/[0-9]+)$"))
(allow file-write* (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
(allow network-bind network-inbound (local unix-socket (subpath (param "WORKSPACE"))))
(allow network-outbound (remote unix-socket (subpath (param "WORKSPACE"))))
"#;

const NETWORK_PROFILE: &str = r#"(allow network* (local ip) (remote ip))
(allow network-outbound (literal "/private/var/run/mDNSResponder"))
"#;

/// Loopback is the host's, so a read-only command gets none.
const READ_ONLY_PROFILE: &str = "(deny network*)\n";

const FILE_SYSTEM_PROFILE: &str = "(version 1)\n(allow default)\n";

#[derive(Debug)]
pub(crate) struct SandboxBackend(HostPorts);

/// Always empty: a profile can deny access to a file, but cannot replace it.
#[derive(Default)]
pub(crate) struct Substitutes {}

impl Substitutes {
    pub(crate) fn create(
        _: &mut Command,
        _: &mut Confinement,
        _: Option<&GitConfig>,
        _: &Path,
    ) -> Self {
        Self::default()
    }

    pub(crate) fn list_opened_placeholders(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    pub(crate) fn list_reverted_paths(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    pub(crate) fn find_edited_config(&self, _: &Path) -> Option<PathBuf> {
        None
    }

    pub(crate) fn release_backup(&mut self, _: bool) -> Option<PathBuf> {
        None
    }
}

impl SandboxBackend {
    pub(crate) fn open(_: &HelperProgram, settings: &ShellSettings) -> Result<Self, String> {
        probe_support().map(|()| Self(HostPorts::new(settings.loopback_ports.clone())))
    }

    pub(crate) fn describe(&self) -> String {
        "sandbox-exec".to_owned()
    }

    pub(crate) fn is_fallback(&self) -> bool {
        false
    }

    pub(crate) fn get_user_namespace_path(&self) -> Result<PathBuf, String> {
        Err("macOS has no user namespaces".to_owned())
    }

    pub(crate) fn forward_ports(&self, helper: Pid) -> Option<PortForwardGuard> {
        Some(self.0.add_job(helper))
    }

    pub(crate) fn guard_host_ports(&self, policy: &mut SandboxPolicy) -> Option<RefusalWatcher> {
        if !policy.refuses_host_servers() {
            return None;
        }
        policy.denied_ports = self.0.list_denied_ports();
        policy.denied_ports.clone().map(|denied_ports| RefusalWatcher { denied_ports })
    }

    /// The profile denies every Unix socket outside the workspace.
    pub(crate) fn list_reachable_sockets(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    pub(crate) fn build_command(
        &self,
        helper: &HelperProgram,
        _: Access,
        _: Option<&Path>,
    ) -> Command {
        helper.build_command(HelperRole::Supervise)
    }
}

pub(crate) fn can_confine_file_system() -> bool {
    probe_support().is_ok()
}

pub(crate) fn mount_overlays(_: &OverlaySpec) -> io::Result<Vec<OsString>> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn create_whiteout(_: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Passes a command that runs `program` with the confinement of `spec` to `spawn`.
pub(crate) fn spawn_confined(
    spec: &CommandSpec,
    program: &str,
    spawn: impl FnOnce(Command) -> io::Result<Child>,
) -> io::Result<(Child, impl Sized)> {
    Ok((spawn(build_confined_command(spec, program))?, ()))
}

/// Fails inside another sandbox, since profiles cannot be nested.
fn probe_support() -> Result<(), String> {
    let confinement = Confinement::Sandbox(SandboxPolicy::default());
    let spec = CommandSpec { confinement, ..CommandSpec::no_op() };
    match build_confined_command(&spec, "/usr/bin/true").output() {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => Err(String::from_utf8_lossy(&output.stderr).trim().to_owned()),
        Err(error) => Err(format!("{PROGRAM} cannot be run: {error}")),
    }
}

/// Paths are passed as profile parameters, so a file name cannot inject profile syntax.
fn build_confined_command(spec: &CommandSpec, program: &str) -> Command {
    let (policy, mut profile) = match &spec.confinement {
        Confinement::None => return Command::new(program),
        Confinement::FileSystem(policy) => (policy, FILE_SYSTEM_PROFILE.to_owned()),
        Confinement::Sandbox(policy) if policy.allows_network => {
            (policy, [BASE_PROFILE, NETWORK_PROFILE].concat())
        }
        Confinement::Sandbox(policy) if policy.is_read_only() => {
            (policy, [BASE_PROFILE, READ_ONLY_PROFILE].concat())
        }
        Confinement::Sandbox(policy) if policy.refuses_host_servers() => {
            (policy, BASE_PROFILE.to_owned() + &format_port_rules(policy))
        }
        Confinement::Sandbox(policy) => (policy, BASE_PROFILE.to_owned()),
    };
    let mut command = Command::new(PROGRAM);
    command.arg(format_parameter("WORKSPACE", &spec.working_directory));
    // Unlike a mount, a profile rule can apply to a path that does not exist yet.
    let missing_paths =
        policy.protected_paths().filter(|path| policy.get_access(path) == PathAccess::Write);
    let rules = policy.rules().chain(missing_paths.map(|path| (path, PathAccess::Read)));
    for (index, (path, access)) in rules.enumerate() {
        command.arg(format_parameter(&format!("P{index}"), path.as_os_str()));
        let subpath = format!("(subpath (param \"P{index}\"))");
        let literal = format!("(literal (param \"P{index}\"))");
        profile.push_str(&match access {
            PathAccess::Hide | PathAccess::Placeholder => {
                format!("(deny file-read-data file-write* {subpath})\n")
            }
            PathAccess::Read => {
                format!("(allow file-read-data {subpath})\n(deny file-write* {subpath})\n")
            }
            PathAccess::Write => format!(
                "(allow file-read-data file-write* {subpath})\n(deny file-write-unlink {literal})\n"
            ),
        });
    }
    command.args(["-p", &profile, program]);
    command
}

fn format_port_rules(policy: &SandboxPolicy) -> String {
    let format_rule =
        |port: &str| format!("(deny network-outbound (remote tcp \"localhost:{port}\"))\n");
    match &policy.denied_ports {
        Some(ports) => ports.iter().map(|port| format_rule(&port.to_string())).collect(),
        None => format_rule("*"),
    }
}

fn format_parameter(name: &str, value: &OsStr) -> OsString {
    let mut definition = OsString::from(format!("-D{name}="));
    definition.push(value);
    definition
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_are_ordered_by_depth_and_paths_are_passed_as_parameters() {
        let root = Path::new("/a \"b\")");
        let mut policy = SandboxPolicy::default();
        policy.set_access(&root.join(".env"), PathAccess::Hide);
        policy.set_access(root, PathAccess::Write);
        policy.protect_path(&root.join("missing"));
        assert!(format_port_rules(&policy).contains("localhost:*"));
        policy.denied_ports = Some([5432].into());
        let confinement = Confinement::Sandbox(policy);
        let spec =
            CommandSpec { working_directory: root.into(), confinement, ..CommandSpec::no_op() };
        let command = build_confined_command(&spec, "bash");
        let arguments: Vec<_> =
            command.get_args().map(|argument| argument.to_str().unwrap()).collect();
        let parameters = ["-DWORKSPACE=ROOT", "-DP0=ROOT", "-DP1=ROOT/.env", "-DP2=ROOT/missing"];
        assert_eq!(arguments[..4], parameters.map(|text| text.replace("ROOT", "/a \"b\")")));
        let profile = arguments[arguments.len() - 2];
        assert!(profile.contains("(deny file-read-data file-write* (subpath (param \"P1\")))"));
        assert!(profile.contains("(deny network-outbound (remote tcp \"localhost:5432\"))"));
        assert!(profile.ends_with("(deny file-write* (subpath (param \"P2\")))\n"));
        assert!(!profile.contains("/a ") && !profile.contains(NETWORK_PROFILE));
    }
}
