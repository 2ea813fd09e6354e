//! Proxies loopback TCP connections between network namespaces.
//!
//! For a server in one network namespace, a proxy listens on the same address in another. Tests
//! can then connect to the user's database, and the user's browser to a background job.
//!
//! Datagrams are forwarded only to ephemeral ports, and get no reply. Gradle sends one to
//! make the user's daemon release the lock on a shared cache.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::runtime::{self, Handle};
use tokio::task::JoinHandle;

use super::netlink::{self, SocketInfo};

const DNS_PORT: u16 = 53;

/// The start of Linux's default `ip_local_port_range`. DNS and other relays listen below it.
const MIN_EPHEMERAL_PORT: u16 = 32768;

const MAX_DATAGRAM_BYTES: usize = 2048;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Server {
    Tcp(SocketAddr),
    Udp(SocketAddr),
}

/// The number of refused connections to each port.
pub(crate) type RefusalCounts = Arc<Mutex<BTreeMap<u16, u64>>>;

/// What a proxy does with a connection.
#[derive(Clone)]
pub(crate) enum Route {
    /// Forwards it to the same address in the namespace of this runtime.
    Forward(Handle),
    /// Counts and resets it. Without a listener, the attempt could not be reported.
    Refuse(RefusalCounts),
}

impl Route {
    fn get_upstream_id(&self) -> Option<runtime::Id> {
        if let Self::Forward(runtime) = self { Some(runtime.id()) } else { None }
    }
}

struct Proxy {
    upstream_id: Option<runtime::Id>,
    task: JoinHandle<()>,
}

/// A network namespace and the proxies that listen in it. A socket belongs to the namespace of the
/// thread that creates it, so each namespace has a runtime on a dedicated thread.
pub(crate) struct NetworkNamespace {
    runtime: Handle,
    proxies: BTreeMap<Server, Proxy>,
}

impl NetworkNamespace {
    pub(crate) fn new(runtime: Handle) -> Self {
        Self { runtime, proxies: BTreeMap::new() }
    }

    /// Returns the route to this namespace's servers.
    pub(crate) fn get_route(&self) -> Route {
        Route::Forward(self.runtime.clone())
    }

    /// Returns the TCP servers on this namespace's loopback interface and its UDP sockets on
    /// ephemeral ports, each with its inode. Proxies are excluded.
    pub(crate) async fn list_servers(&self) -> BTreeMap<Server, u32> {
        let list_sockets =
            async { (netlink::list_tcp_listeners(), netlink::list_unconnected_udp_sockets()) };
        let (listeners, mut udp_sockets) =
            self.runtime.spawn(list_sockets).await.unwrap_or_default();
        udp_sockets.retain(|socket| socket.local_address.port() >= MIN_EPHEMERAL_PORT);
        let tcp_servers = self.select_servers(listeners, Server::Tcp);
        tcp_servers.chain(self.select_servers(udp_sockets, Server::Udp)).collect()
    }

    /// Starts and stops proxies so that this namespace has one for each of `routes`.
    pub(crate) async fn sync_proxies(&mut self, routes: BTreeMap<Server, Route>) {
        let is_stale = |server: &_, proxy: &mut Proxy| {
            routes.get(server).is_none_or(|route| route.get_upstream_id() != proxy.upstream_id)
                || proxy.task.is_finished()
        };
        for (_, proxy) in self.proxies.extract_if(.., is_stale) {
            proxy.task.abort();
            // The port is released only when the task has finished.
            proxy.task.await.ok();
        }
        for (server, route) in routes {
            let upstream_id = route.get_upstream_id();
            // If the port is already in use in this namespace, the server gets no proxy.
            if !self.proxies.contains_key(&server)
                && let Some(task) = self.start_proxy(server, route).await
            {
                self.proxies.insert(server, Proxy { upstream_id, task });
            }
        }
    }

    fn select_servers(
        &self,
        sockets: Vec<SocketInfo>,
        to_server: fn(SocketAddr) -> Server,
    ) -> impl Iterator<Item = (Server, u32)> {
        (sockets.into_iter())
            .filter(move |socket| !self.proxies.contains_key(&to_server(socket.local_address)))
            .flat_map(move |SocketInfo { local_address, inode }| {
                to_loopback_addresses(local_address).map(move |address| (to_server(address), inode))
            })
    }

    async fn start_proxy(&self, server: Server, route: Route) -> Option<JoinHandle<()>> {
        match (server, route) {
            (Server::Tcp(address), route) => {
                let listener = self.runtime.spawn(TcpListener::bind(address)).await.ok()?.ok()?;
                Some(self.runtime.spawn(route_connections(listener, address, route)))
            }
            (Server::Udp(address), Route::Forward(upstream_runtime)) => {
                let socket = self.runtime.spawn(UdpSocket::bind(address)).await.ok()?.ok()?;
                Some(self.runtime.spawn(forward_datagrams(socket, address, upstream_runtime)))
            }
            (Server::Udp(_), Route::Refuse(_)) => None,
        }
    }
}

impl Server {
    pub(crate) fn address(self) -> SocketAddr {
        let (Self::Tcp(address) | Self::Udp(address)) = self;
        address
    }
}

async fn forward_datagrams(socket: UdpSocket, address: SocketAddr, upstream_runtime: Handle) {
    let mut buffer = [0; MAX_DATAGRAM_BYTES];
    while let Ok(byte_count) = socket.recv(&mut buffer).await {
        let send_datagram = async move {
            UdpSocket::bind((address.ip(), 0)).await?.send_to(&buffer[..byte_count], address).await
        };
        upstream_runtime.spawn(send_datagram).await.ok();
    }
}

async fn route_connections(listener: TcpListener, address: SocketAddr, route: Route) {
    while let Ok((client, _)) = listener.accept().await {
        match &route {
            Route::Forward(runtime) => drop(runtime.spawn(forward_connection(client, address))),
            Route::Refuse(counts) => {
                *counts.lock().entry(address.port()).or_default() += 1;
                // The client then gets an error instead of an empty reply.
                client.set_zero_linger().ok();
            }
        }
    }
}

async fn forward_connection(mut client: TcpStream, address: SocketAddr) -> std::io::Result<()> {
    let mut server = TcpStream::connect(address).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}

/// Yields the loopback addresses on which a listener bound to `bind_address` accepts connections.
fn to_loopback_addresses(bind_address: SocketAddr) -> impl Iterator<Item = SocketAddr> {
    let ips = match bind_address.ip().to_canonical() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => vec![Ipv4Addr::LOCALHOST.into()],
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => {
            vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
        }
        ip => vec![ip],
    };
    let loopback_ips = ips.into_iter().filter(IpAddr::is_loopback);
    loopback_ips.map(move |ip| SocketAddr::new(ip, bind_address.port()))
}

/// Returns the ports that are known to relay traffic off the host: DNS and those in `*_proxy`
/// environment variables.
pub(crate) fn list_gateway_ports() -> BTreeSet<u16> {
    let proxy_ports = std::env::vars_os().filter_map(|(name, url)| {
        let name = name.to_str()?.to_ascii_lowercase();
        if !name.ends_with("_proxy") || name.ends_with("no_proxy") {
            return None;
        }
        url.to_str()?.trim_end_matches('/').rsplit(':').next()?.parse().ok()
    });
    proxy_ports.chain([DNS_PORT]).collect()
}
