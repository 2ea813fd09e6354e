//! Finds the ports of the user's servers on macOS, where the sandbox shares the host's loopback.
#![cfg_attr(target_os = "linux", allow(dead_code))]

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::process::{Pid, getsid};

use super::DenialScanner;

#[derive(Debug)]
pub(crate) struct HostPorts {
    /// The ports that every command may connect to.
    open_ports: Vec<u16>,
    /// The session of each running job, whose leader is the job's supervisor.
    job_sessions: Arc<Mutex<Vec<Pid>>>,
}

/// While it exists, the servers of one job are not denied.
pub(crate) struct PortForwardGuard {
    session: Pid,
    job_sessions: Arc<Mutex<Vec<Pid>>>,
}

/// The kernel does not report a denied connection, so one is known only from the output.
pub(crate) struct RefusalWatcher {
    pub denied_ports: BTreeSet<u16>,
}

impl HostPorts {
    pub(crate) fn new(open_ports: Vec<u16>) -> Self {
        Self { open_ports, job_sessions: Arc::default() }
    }

    pub(crate) fn add_job(&self, session: Pid) -> PortForwardGuard {
        self.job_sessions.lock().push(session);
        PortForwardGuard { session, job_sessions: self.job_sessions.clone() }
    }

    /// Returns `None` if the listening sockets cannot be listed.
    pub(crate) fn list_denied_ports(&self) -> Option<BTreeSet<u16>> {
        // Unlike `lsof`, it lists the sockets of every user.
        let output = Command::new("/usr/sbin/netstat").args(["-an", "-p", "tcp"]).output().ok()?;
        if !output.status.success() {
            return None;
        }
        let mut ports = parse_netstat_ports(&String::from_utf8_lossy(&output.stdout));
        let job_ports = self.list_job_ports();
        ports.retain(|port| !self.open_ports.contains(port) && !job_ports.contains(port));
        Some(ports)
    }

    fn list_job_ports(&self) -> BTreeSet<u16> {
        let sessions = self.job_sessions.lock().clone();
        if sessions.is_empty() {
            return BTreeSet::new();
        }
        let arguments = ["-nP", "-iTCP", "-sTCP:LISTEN", "-Fpn"];
        let output = Command::new("/usr/sbin/lsof").args(arguments).output();
        let text = String::from_utf8_lossy_owned(output.map_or_default(|output| output.stdout));
        parse_lsof_ports(&text, |pid| getsid(Some(pid)).is_ok_and(|id| sessions.contains(&id)))
    }
}

impl Drop for PortForwardGuard {
    fn drop(&mut self) {
        self.job_sessions.lock().retain(|session| *session != self.session);
    }
}

impl RefusalWatcher {
    pub(crate) fn list_refused_ports(&self, scanner: &DenialScanner) -> BTreeSet<u16> {
        self.denied_ports.iter().copied().filter(|&port| scanner.is_port_denied(port)).collect()
    }
}

/// The fourth column is the local address, whose port follows a dot.
fn parse_netstat_ports(text: &str) -> BTreeSet<u16> {
    (text.lines().filter(|line| line.contains("LISTEN")))
        .filter_map(|line| line.split_whitespace().nth(3)?.rsplit('.').next()?.parse().ok())
        .collect()
}

/// A line `pPID` starts each process, and each of its sockets has a line `nADDRESS:PORT`.
fn parse_lsof_ports(text: &str, is_job_process: impl Fn(Pid) -> bool) -> BTreeSet<u16> {
    let mut is_job = false;
    let mut ports = BTreeSet::new();
    for line in text.lines() {
        if let Some(pid) = line.strip_prefix('p') {
            is_job = pid.parse().ok().and_then(Pid::from_raw).is_some_and(&is_job_process);
        } else if is_job && let Some((_, port)) = line.rsplit_once(':') {
            ports.extend(port.parse::<u16>());
        }
    }
    ports
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn listening_ports_are_parsed() {
        let netstat = "Proto Recv-Q Send-Q  Local Address    Foreign Address  (state)\n\
                       tcp4       0      0  127.0.0.1.5432   *.*              LISTEN\n\
                       tcp46      0      0  *.3000           *.*              LISTEN\n\
                       tcp4       0      0  127.0.0.1.50000  127.0.0.1.5432   ESTABLISHED\n";
        assert_eq!(parse_netstat_ports(netstat), [3000, 5432].into());
        let lsof = "p70\nf5\nn127.0.0.1:5432\np80\nf3\nn[::1]:3000\n";
        assert_eq!(parse_lsof_ports(lsof, |pid| pid.as_raw_pid() == 80), [3000].into());
    }

    #[test]
    fn refused_port_is_read_from_a_permission_error() {
        let mut scanner = DenialScanner::default();
        scanner.push(b"Error: connect EPERM 127.0.0.1:5432\nlistening on 3000\n");
        let watcher = RefusalWatcher { denied_ports: [543, 3000, 5432].into() };
        assert_eq!(watcher.list_refused_ports(&scanner), [5432].into());
    }
}
