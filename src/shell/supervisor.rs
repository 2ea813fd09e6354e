//! The entry point of helper processes, and the supervisor that runs one command.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{ExitCode, ExitStatus, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{self, Pid, Signal, WaitOptions};

use super::command_spec::CommandSpec;
use super::helper::{HelperRole, to_shell_status, write_to_control_socket};
use super::sandbox::platform;

/// The delay between SIGTERM and SIGKILL, in which a process can remove its lock files.
const GRACE_PERIOD: Duration = Duration::from_millis(300);

/// A process that outlives this timeout cannot be killed by the current user.
const KILL_TIMEOUT: Duration = Duration::from_secs(2);

/// If this process was started as a helper, performs that role and returns its exit code.
///
/// Call this first in `main`, before any thread is spawned.
pub(crate) fn run_helper_if_requested() -> Option<ExitCode> {
    let role = std::env::args_os().nth(1)?.to_str()?.parse().ok()?;
    // A new session has no controlling terminal to prompt on or to receive signals from.
    if !matches!(role, HelperRole::RelayOutput) {
        process::setsid().ok();
    }
    let result = match role {
        HelperRole::RelayOutput => Ok(super::test_results::run_relay()),
        HelperRole::Supervise => supervise_command(),
        #[cfg(target_os = "linux")]
        HelperRole::HoldNamespaces => platform::hold_namespaces(),
        #[cfg(target_os = "linux")]
        HelperRole::EnterNamespaces => platform::enter_namespaces(),
    };
    Some(result.map(ExitCode::from).unwrap_or_else(|error| {
        write_to_control_socket(&error.to_string()).ok();
        ExitCode::FAILURE
    }))
}

/// Reads a [`CommandSpec`] from the control socket and runs it until the shell exits or the socket
/// closes. Returns the shell's exit status.
fn supervise_command() -> io::Result<u8> {
    let mut json = String::new();
    io::stdin().read_line(&mut json)?;
    let mut spec: CommandSpec = serde_json::from_str(&json)?;
    let overlay_targets = spec.overlay.as_ref().map(platform::mount_overlays).transpose()?;
    if let Some(policy) = spec.confinement.sandbox_policy_mut() {
        policy.limit_writes(&overlay_targets.unwrap_or_default());
    }
    // Orphans are then reparented to this process, even if they left the process group.
    #[cfg(target_os = "linux")]
    process::set_child_subreaper(Some(process::getpid()))?;
    let (shell, _guard) = platform::spawn_confined(&spec, find_shell_program(), |mut shell| {
        let CommandSpec { working_directory, command, .. } = &spec;
        std::env::set_current_dir(working_directory).map_err(|error| {
            io::Error::other(format!("cannot change to {}: {error}", working_directory.display()))
        })?;
        shell.args(["-o", "pipefail", "-c", "--", command]).env("PWD", working_directory);
        shell.stdin(Stdio::null()).process_group(0).spawn()
    })?;
    let shell_pid = Pid::from_child(&shell);

    let (exit_sender, receiver) = mpsc::channel();
    let disconnect_sender = exit_sender.clone();
    thread::spawn(move || {
        io::copy(&mut io::stdin(), &mut io::sink()).ok();
        disconnect_sender.send(None)
    });
    thread::spawn(move || exit_sender.send(reap_children_until(shell_pid)));
    let status = receiver.recv().ok().flatten();
    terminate_processes(shell_pid);
    Ok(status.map_or(u8::MAX, to_shell_status))
}

/// Models write bash syntax. A system without bash has BusyBox `sh`, which supports `pipefail`.
fn find_shell_program() -> &'static str {
    if is_in_search_path("bash") { "bash" } else { "sh" }
}

/// Whether a directory of `PATH` has a file named `program`.
pub(crate) fn is_in_search_path(program: &str) -> bool {
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&search_path).any(|directory| directory.join(program).is_file())
}

/// Reaps child processes until `shell_pid` exits, and returns its status.
fn reap_children_until(shell_pid: Pid) -> Option<ExitStatus> {
    loop {
        let (pid, status) =
            rustix::io::retry_on_intr(|| process::wait(WaitOptions::empty())).ok()??;
        if pid == shell_pid {
            return Some(ExitStatus::from_raw(status.as_raw()));
        }
    }
}

/// Sends SIGTERM to `process_group` and all child processes, then SIGKILL after [`GRACE_PERIOD`].
fn terminate_processes(process_group: Pid) {
    let send_signal = |signal| {
        process::kill_process_group(process_group, signal).ok();
        for child in list_child_processes() {
            process::kill_process(child, signal).ok();
        }
    };
    let has_live_processes = || loop {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            Ok(None) => break true,
            Err(_) => break process::test_kill_process_group(process_group).is_ok(),
        }
    };
    let start = Instant::now();
    if has_live_processes() {
        send_signal(Signal::TERM);
    }
    while has_live_processes() && start.elapsed() < KILL_TIMEOUT {
        if start.elapsed() > GRACE_PERIOD {
            send_signal(Signal::KILL);
        }
        thread::sleep(Duration::from_millis(2));
    }
}

/// Returns no PIDs on a platform without `/proc`, where only the process group is terminated.
fn list_child_processes() -> Vec<Pid> {
    let tasks = std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    let pids: String = tasks
        .filter_map(|task| std::fs::read_to_string(task.path().join("children")).ok())
        .collect();
    pids.split_whitespace().filter_map(|pid| Pid::from_raw(pid.parse().ok()?)).collect()
}
