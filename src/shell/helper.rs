//! Helper processes, which are this executable started again with a `--helper` flag.
//!
//! Only a single-threaded process can enter a user namespace, and a command's processes must
//! terminate even if Surety is killed. Re-executing provides both without an unsafe `fork`.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};

use super::command_spec::CommandSpec;

/// The function of a helper process. Its string form is the first command-line argument.
#[derive(Debug, Clone, Copy, strum::AsRefStr, strum::EnumString)]
pub(crate) enum HelperRole {
    /// Runs one command and terminates all of its processes.
    #[strum(serialize = "--helper=supervise")]
    Supervise,
    /// Runs one program of a command, and parses its output for test results.
    #[strum(serialize = "--helper=relay-output")]
    RelayOutput,
    /// Holds the namespaces that the commands of one conversation share.
    #[cfg(target_os = "linux")]
    #[strum(serialize = "--helper=hold-namespaces")]
    HoldNamespaces,
    /// Joins the shared namespaces and starts a supervisor as PID 1 of a new PID namespace.
    #[cfg(target_os = "linux")]
    #[strum(serialize = "--helper=enter-namespaces")]
    EnterNamespaces,
}

/// The executable for helper processes. The default is the current executable.
#[derive(Debug, Default)]
pub(crate) struct HelperProgram(Option<PathBuf>);

impl HelperProgram {
    pub(crate) fn from_path(program: PathBuf) -> Self {
        Self(Some(program))
    }

    /// Returns the path by which another process can start a helper.
    pub(crate) fn find_path(&self) -> Option<PathBuf> {
        self.0.clone().or_else(|| std::env::current_exe().ok())
    }

    pub(crate) fn build_command(&self, role: HelperRole) -> Command {
        let program = match &self.0 {
            Some(program) => program.clone(),
            // This path remains valid after an upgrade has replaced the executable.
            None if cfg!(target_os = "linux") => "/proc/self/exe".into(),
            None => std::env::current_exe().unwrap_or_else(|_| "surety".into()),
        };
        let mut command = Command::new(program);
        command.arg0("surety").arg(role.as_ref());
        command
    }
}

/// Spawns `helper_command` with a control socket as its stdin, and discards its output.
pub(crate) fn spawn_with_socket(mut helper_command: Command) -> io::Result<(Child, UnixStream)> {
    let (control_socket, child_socket) = UnixStream::pair()?;
    helper_command.stdin(OwnedFd::from(child_socket)).stdout(Stdio::null()).stderr(Stdio::null());
    Ok((helper_command.spawn()?, control_socket))
}

/// Runs `spec` to completion, to find out whether this system supports what it asks for.
pub(crate) fn run_probe(helper_command: Command, spec: &CommandSpec) -> io::Result<()> {
    let (mut child, mut control_socket) = spawn_with_socket(helper_command)?;
    let mut helper_error = String::new();
    control_socket.write_all(&spec.to_json_line()?).ok();
    control_socket.read_to_string(&mut helper_error).ok();
    match child.wait()? {
        status if status.success() => Ok(()),
        status if helper_error.is_empty() => Err(io::Error::other(status.to_string())),
        _ => Err(io::Error::other(helper_error)),
    }
}

/// Sends `message` from a helper process to Surety. A helper's stdin is the control socket.
pub(crate) fn write_to_control_socket(message: &str) -> io::Result<()> {
    File::from(io::stdin().as_fd().try_clone_to_owned()?).write_all(message.as_bytes())
}

/// Converts `status` to the value of `$?`: the exit code, or 128 plus the signal number.
pub(crate) fn to_shell_status(status: ExitStatus) -> u8 {
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    code.and_then(|code| code.try_into().ok()).unwrap_or(u8::MAX)
}
