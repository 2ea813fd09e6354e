//! The user and network namespaces that a conversation's commands share, and the holder process
//! that creates them and runs the loopback proxies.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use rustix::process::{Pid, getegid, geteuid};
use rustix::thread::UnshareFlags;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::loopback_proxy::NetworkNamespace;
use super::netlink;
use super::router::Router;
use super::syscalls::{add_context, unshare};
use crate::shell::Access;
use crate::shell::helper::{HelperProgram, HelperRole, spawn_with_socket, write_to_control_socket};
use crate::shell::sandbox::DenialScanner;
use crate::task::create_runtime;

/// After creating the namespaces, the holder sends this and the ID of the thread that is in the
/// connected one. Any other reply is an error message.
const READY_PREFIX: &str = "ready ";

/// The interval between scans for listeners while a job runs. Without jobs, there is no polling.
const POLL_INTERVAL: Duration = Duration::from_millis(200);

const REPLY_TIMEOUT: Duration = Duration::from_secs(5);

/// A one-byte message from Surety to the holder.
#[derive(Clone, Copy, PartialEq, strum::FromRepr)]
#[repr(u8)]
enum HolderMessage {
    /// The reply is an empty line, when the update is complete.
    SyncProxies,
    /// The reply is the number of refused connections to each port, as a line of JSON.
    CountRefusals,
    JobStarted,
    JobEnded,
}

#[derive(Debug)]
pub(crate) struct Namespaces {
    user: File,
    /// The network namespace of the commands that may not reach the user's servers.
    isolated_network: File,
    connected_network: File,
    holder: Arc<NamespaceHolder>,
}

/// The holder process, which is killed on drop. If it fails, commands still run with an isolated
/// loopback interface, so callers ignore communication errors.
#[derive(Debug)]
struct NamespaceHolder {
    process: Child,
    control_socket: UnixStream,
    /// Held from a request to its reply.
    request_lock: Mutex<()>,
}

impl NamespaceHolder {
    fn send_message(&self, message: HolderMessage) -> io::Result<()> {
        (&self.control_socket).write_all(&[message as u8])
    }

    fn request_reply(&self, message: HolderMessage) -> io::Result<String> {
        let _guard = self.request_lock.lock();
        self.send_message(message)?;
        self.read_reply()
    }

    fn read_reply(&self) -> io::Result<String> {
        let mut reply = String::new();
        BufReader::new(&self.control_socket).read_line(&mut reply)?;
        Ok(reply)
    }

    fn count_refusals(&self) -> BTreeMap<u16, u64> {
        let reply = self.request_reply(HolderMessage::CountRefusals).unwrap_or_default();
        serde_json::from_str(&reply).unwrap_or_default()
    }
}

impl Drop for NamespaceHolder {
    fn drop(&mut self) {
        self.control_socket.shutdown(Shutdown::Both).ok();
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

/// While any of these guards exists, the host can connect to servers in the sandbox.
pub(crate) struct PortForwardGuard(Arc<NamespaceHolder>);

impl Drop for PortForwardGuard {
    fn drop(&mut self) {
        self.0.send_message(HolderMessage::JobEnded).ok();
    }
}

/// Reports the connections that the isolated namespace refuses, to any command or job in it.
pub(crate) struct RefusalWatcher {
    holder: Arc<NamespaceHolder>,
    initial_counts: BTreeMap<u16, u64>,
}

impl RefusalWatcher {
    /// Returns the ports that were refused since this watcher was created. Blocks.
    pub(crate) fn list_refused_ports(&self, _: &DenialScanner) -> BTreeSet<u16> {
        let mut counts = self.holder.count_refusals();
        counts.retain(|port, count| self.initial_counts.get(port) != Some(count));
        counts.into_keys().collect()
    }
}

impl Namespaces {
    /// Every command can reach the host's servers on `open_ports`.
    pub(crate) fn create(helper: &HelperProgram, open_ports: &[u16]) -> io::Result<Self> {
        let mut command = helper.build_command(HelperRole::HoldNamespaces);
        command.args(open_ports.iter().map(u16::to_string));
        let (process, control_socket) = spawn_with_socket(command)?;
        let request_lock = Mutex::default();
        let holder = Arc::new(NamespaceHolder { process, control_socket, request_lock });
        let reply = holder.read_reply()?;
        let Some(thread_id) = reply.trim_end().strip_prefix(READY_PREFIX) else {
            return Err(io::Error::other(reply));
        };
        holder.control_socket.set_read_timeout(Some(REPLY_TIMEOUT))?;
        let proc_directory = PathBuf::from(format!("/proc/{}", holder.process.id()));
        write_id_maps(&proc_directory)?;
        let open_namespace = |path: &str| File::open(proc_directory.join(path));
        Ok(Self {
            user: open_namespace("ns/user")?,
            isolated_network: open_namespace("ns/net")?,
            connected_network: open_namespace(&format!("task/{thread_id}/ns/net"))?,
            holder,
        })
    }

    pub(crate) fn get_user_namespace_path(&self) -> PathBuf {
        get_descriptor_path(&self.user)
    }

    /// Returns `None` if a command with `access` uses the host's network.
    pub(crate) fn find_network_namespace_path(&self, access: Access) -> Option<PathBuf> {
        match access {
            Access::Sandbox => Some(get_descriptor_path(&self.isolated_network)),
            Access::Loopback => Some(get_descriptor_path(&self.connected_network)),
            Access::Network | Access::Full => None,
        }
    }

    /// Blocks until the proxies for all current listeners accept connections.
    pub(crate) fn sync_proxies(&self) {
        self.holder.request_reply(HolderMessage::SyncProxies).ok();
    }

    pub(crate) fn watch_refusals(&self) -> RefusalWatcher {
        RefusalWatcher { holder: self.holder.clone(), initial_counts: self.holder.count_refusals() }
    }

    pub(crate) fn forward_ports(&self) -> PortForwardGuard {
        self.holder.send_message(HolderMessage::JobStarted).ok();
        PortForwardGuard(self.holder.clone())
    }
}

/// Writes identity UID and GID maps for the process at `proc_directory`. Only root may map all IDs,
/// so the fallback maps only the effective IDs.
fn write_id_maps(proc_directory: &Path) -> io::Result<()> {
    for (file_name, id) in [("uid_map", geteuid().as_raw()), ("gid_map", getegid().as_raw())] {
        let current_map = fs::read_to_string(Path::new("/proc/self").join(file_name))?;
        let identity_ranges = current_map.lines().filter_map(|range| {
            let mut fields = range.split_whitespace();
            let first_id = fields.next()?;
            let id_count = fields.nth(1)?;
            Some(format!("{first_id} {first_id} {id_count}\n"))
        });
        let map_path = proc_directory.join(file_name);
        if fs::write(&map_path, identity_ranges.collect::<String>()).is_err() {
            fs::write(proc_directory.join("setgroups"), "deny")
                .map_err(add_context("setgroups"))?;
            fs::write(&map_path, format!("{id} {id} 1")).map_err(add_context(file_name))?;
        }
    }
    Ok(())
}

/// Returns the path through which another process can open `file`.
fn get_descriptor_path(file: &File) -> PathBuf {
    format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()).into()
}

/// The entry point of [`HelperRole::HoldNamespaces`]. Its arguments are the open ports.
pub(crate) fn hold_namespaces() -> io::Result<u8> {
    let open_ports = std::env::args().skip(2).filter_map(|port| port.parse().ok()).collect();
    unshare(UnshareFlags::NEWUSER)?;
    let host = spawn_network_thread(|| Ok(()));
    let connected = spawn_network_thread(enter_network_namespace);
    enter_network_namespace()?;
    let (host, _) = host.recv().map_err(io::Error::other)??;
    let (connected, thread_id) = connected.recv().map_err(io::Error::other)??;
    write_to_control_socket(&format!("{READY_PREFIX}{}\n", thread_id.as_raw_pid()))?;
    let runtime = create_runtime()?;
    let isolated = NetworkNamespace::new(runtime.handle().clone());
    runtime.block_on(run_proxy_loop(Router::new(host, connected, isolated, open_ports))).map(|()| 0)
}

fn enter_network_namespace() -> io::Result<()> {
    unshare(UnshareFlags::NEWNET)?;
    netlink::enable_loopback().map_err(add_context("enabling the loopback interface"))
}

/// Starts a thread that calls `enter_namespace`, sends its namespace and its ID, and runs proxies.
fn spawn_network_thread(
    enter_namespace: fn() -> io::Result<()>,
) -> mpsc::Receiver<io::Result<(NetworkNamespace, Pid)>> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || match enter_namespace().and_then(|()| create_runtime()) {
        Ok(runtime) => {
            let namespace = NetworkNamespace::new(runtime.handle().clone());
            sender.send(Ok((namespace, rustix::thread::gettid()))).ok();
            runtime.block_on(std::future::pending::<()>());
        }
        Err(error) => drop(sender.send(Err(error))),
    });
    receiver
}

async fn run_proxy_loop(mut router: Router) -> io::Result<()> {
    let control_socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    control_socket.set_nonblocking(true)?;
    let mut control_socket = tokio::net::UnixStream::from_std(control_socket)?;
    let mut job_count = 0_usize;
    loop {
        let message = tokio::select! {
            byte = control_socket.read_u8() => HolderMessage::from_repr(byte?),
            () = tokio::time::sleep(POLL_INTERVAL), if job_count > 0 => None,
        };
        match message {
            Some(HolderMessage::JobStarted) => job_count += 1,
            Some(HolderMessage::JobEnded) => job_count = job_count.saturating_sub(1),
            Some(HolderMessage::CountRefusals) => {
                // The proxies on this thread first accept what a command left in their queues.
                tokio::task::yield_now().await;
                let counts = serde_json::to_string(&*router.refusal_counts.lock())?;
                control_socket.write_all(format!("{counts}\n").as_bytes()).await?;
                continue;
            }
            Some(HolderMessage::SyncProxies) | None => {}
        }
        router.sync_proxies(job_count > 0).await;
        if message == Some(HolderMessage::SyncProxies) {
            control_socket.write_u8(b'\n').await?;
        }
    }
}
