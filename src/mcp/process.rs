//! The child process of a server that uses the stdio transport.

use std::collections::BTreeMap;
use std::io;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::watch;

use crate::text_format::truncate_line;
use crate::workspace::Workspace;
use crate::workspace::secrets::is_secret_name;

/// How long to wait for the remaining stderr output of a failed server.
const STDERR_DRAIN_TIMEOUT: Duration = Duration::from_millis(100);
const STDERR_BUFFER_BYTES: usize = 8 << 10;
const MAX_STDERR_LINE_CHARS: usize = 300;

/// The settings that apply to every server process.
#[derive(Clone)]
pub(crate) struct ServerEnvironment {
    /// Its root is the working directory.
    pub workspace: Workspace,
    /// Variables to remove from the environment, in addition to those with secret-like names.
    pub key_variables: Vec<String>,
}

impl ServerEnvironment {
    pub(super) fn is_secret_variable(&self, name: &str) -> bool {
        is_secret_name(name) || self.key_variables.iter().any(|variable| variable == name)
    }
}

/// Dropping it terminates the server. If Surety is killed, the server sees EOF on stdin instead.
pub(crate) struct ServerProcess {
    child: Child,
    last_stderr_line: watch::Receiver<Option<String>>,
}

impl ServerProcess {
    /// Starts `program` in its own process group. Returns the process and its stdout and stdin.
    pub(crate) fn spawn(
        program: &str,
        arguments: &[String],
        variables: &BTreeMap<String, String>,
        environment: &ServerEnvironment,
    ) -> io::Result<(Self, (ChildStdout, ChildStdin))> {
        let mut command = Command::new(program);
        let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        for name in names.filter(|name| environment.is_secret_variable(name)) {
            command.env_remove(name);
        }
        command
            .args(arguments)
            .envs(variables)
            .current_dir(environment.workspace.root())
            .process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn()?;
        let pipes = child.stdout.take().zip(child.stdin.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let (line_sender, last_stderr_line) = watch::channel(None);
        if let Some(stderr) = child.stderr.take() {
            tokio::spawn(track_last_stderr_line(stderr, line_sender));
        }
        Ok((Self { child, last_stderr_line }, pipes))
    }

    /// Waits briefly for stderr to close, then returns its last nonblank line.
    pub(crate) async fn read_last_stderr_line(&self) -> Option<String> {
        let mut receiver = self.last_stderr_line.clone();
        let wait_until_closed = async { while receiver.changed().await.is_ok() {} };
        tokio::time::timeout(STDERR_DRAIN_TIMEOUT, wait_until_closed).await.ok();
        receiver.borrow().clone()
    }
}

impl Drop for ServerProcess {
    /// Signals the process group, because a launcher such as `npx` runs the server as a child.
    fn drop(&mut self) {
        if let Some(group_id) = self.child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            kill_process_group(group_id, Signal::TERM).ok();
        }
    }
}

async fn track_last_stderr_line(mut stderr: ChildStderr, sender: watch::Sender<Option<String>>) {
    let mut buffer = vec![0; STDERR_BUFFER_BYTES];
    while let Ok(byte_count @ 1..) = stderr.read(&mut buffer).await {
        let text = String::from_utf8_lossy(&buffer[..byte_count]);
        if let Some(line) = text.lines().rfind(|line| !line.trim().is_empty()) {
            sender.send_replace(Some(truncate_line(line, MAX_STDERR_LINE_CHARS).into_owned()));
        }
    }
}
