//! The parent-side handle of a running command.

use std::io;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::pin::pin;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::process::Pid;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;
use tokio::time::{sleep, sleep_until};

use super::Termination;
use super::command_spec::CommandSpec;
use super::helper::to_shell_status;

const READ_BUFFER_BYTES: usize = 64 << 10;

/// The limit on reads after exit. A pipe buffers at most 1 MiB, so any further data comes from a
/// process that survived termination.
const MAX_DRAIN_READS: usize = 16;

const FLUSH_INTERVAL: Duration = Duration::from_millis(50);

/// How long the helper may take to terminate its processes. A process in uninterruptible sleep may
/// never exit.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) enum ProcessEvent<'a> {
    Output(&'a [u8]),
    /// Emitted [`FLUSH_INTERVAL`] after output, and never while the command is idle.
    Flush,
}

pub(crate) struct Process {
    /// The helper reads the [`CommandSpec`] from this socket, writes only an error message to it,
    /// and terminates the command on EOF.
    control_socket: tokio::net::UnixStream,
    /// The merged stdout and stderr.
    output: pipe::Receiver,
    helper: HelperProcess,
}

impl Process {
    /// Spawns `helper_command` and sends it `spec`.
    pub(crate) async fn spawn(mut helper_command: Command, spec: &CommandSpec) -> io::Result<Self> {
        let (socket, child_socket) = UnixStream::pair()?;
        let (reader, writer) = io::pipe()?;
        helper_command
            .stdin(OwnedFd::from(child_socket))
            .stdout(writer.try_clone()?)
            .stderr(writer);
        let helper =
            HelperProcess { control_socket: socket.try_clone()?, child: helper_command.spawn()? };
        // It owns the child's ends of the socket and the pipe, which would prevent EOF.
        drop(helper_command);
        socket.set_nonblocking(true)?;
        let mut control_socket = tokio::net::UnixStream::from_std(socket)?;
        // If the helper has already failed, `wait_for_exit` reads its error message.
        control_socket.write_all(&spec.to_json_line()?).await.ok();
        Ok(Self { control_socket, output: pipe::Receiver::from_owned_fd(reader.into())?, helper })
    }

    pub(crate) fn get_helper_pid(&self) -> Pid {
        Pid::from_child(&self.helper.child)
    }

    /// Passes output to `on_event` until the shell exits, `timeout` elapses or `cancellation`
    /// completes.
    pub(crate) async fn wait_for_exit(
        mut self,
        timeout: Option<Duration>,
        cancellation: impl Future<Output = ()>,
        mut on_event: impl FnMut(ProcessEvent),
    ) -> io::Result<Termination> {
        let mut interruption = pin!(async {
            tokio::select! {
                () = sleep(timeout.unwrap_or_default()), if timeout.is_some() => Termination::TimedOut,
                () = cancellation => Termination::Stopped,
            }
        });
        let mut buffer = vec![0; READ_BUFFER_BYTES];
        let mut helper_error = Vec::new();
        let mut is_output_open = true;
        let mut flush_deadline = None;
        let mut shutdown_deadline = None;
        let mut forced_termination = None;
        let wait_until =
            |deadline: Option<Instant>| sleep_until(deadline.unwrap_or_else(Instant::now).into());
        loop {
            tokio::select! {
                byte_count = self.output.read(&mut buffer), if is_output_open => {
                    let bytes = &buffer[..byte_count?];
                    is_output_open = !bytes.is_empty();
                    on_event(ProcessEvent::Output(bytes));
                    flush_deadline.get_or_insert_with(|| Instant::now() + FLUSH_INTERVAL);
                }
                () = wait_until(flush_deadline), if flush_deadline.is_some() => {
                    on_event(ProcessEvent::Flush);
                    flush_deadline = None;
                }
                termination = &mut interruption, if forced_termination.is_none() => {
                    self.helper.close_control_socket();
                    forced_termination = Some(termination);
                    shutdown_deadline = Some(Instant::now() + SHUTDOWN_TIMEOUT);
                }
                () = wait_until(shutdown_deadline), if shutdown_deadline.is_some() => break,
                _ = self.control_socket.read_to_end(&mut helper_error) => break,
            }
        }
        for _ in 0..MAX_DRAIN_READS {
            match rustix::io::read(&self.output, &mut buffer[..]) {
                Ok(byte_count @ 1..) => on_event(ProcessEvent::Output(&buffer[..byte_count])),
                _ => break,
            }
        }
        match forced_termination {
            Some(termination) => Ok(termination),
            None if helper_error.is_empty() => {
                Ok(Termination::Exited(to_shell_status(self.helper.child.wait()?).into()))
            }
            None => Err(io::Error::other(String::from_utf8_lossy(&helper_error))),
        }
    }
}

/// A guard that stops the helper process on drop.
struct HelperProcess {
    control_socket: UnixStream,
    child: Child,
}

impl HelperProcess {
    fn close_control_socket(&self) {
        self.control_socket.shutdown(Shutdown::Write).ok();
    }
}

impl Drop for HelperProcess {
    /// Blocks until the helper exits, so that the next workspace scan sees all of the command's
    /// writes.
    fn drop(&mut self) {
        self.close_control_socket();
        let start = Instant::now();
        while matches!(self.child.try_wait(), Ok(None)) && start.elapsed() < SHUTDOWN_TIMEOUT {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}
