//! Decides which loopback servers each network namespace can reach.
//!
//! | From | To the host's servers | To the sandbox's servers |
//! |---|---|---|
//! | the host | | TCP, while a job runs |
//! | the connected namespace | all | all |
//! | the isolated namespace | open ports, jobs and datagrams | all |

use std::collections::{BTreeMap, BTreeSet};

use super::job_sockets::list_sandbox_socket_inodes;
use super::loopback_proxy::{NetworkNamespace, RefusalCounts, Route, Server, list_gateway_ports};

pub(super) struct Router {
    host: NetworkNamespace,
    connected: NetworkNamespace,
    isolated: NetworkNamespace,
    /// The host's ports that every command may connect to.
    open_ports: BTreeSet<u16>,
    gateway_ports: BTreeSet<u16>,
    /// Whether each listening socket of the host, by inode, belongs to a job.
    job_ownership: BTreeMap<u32, bool>,
    pub refusal_counts: RefusalCounts,
}

impl Router {
    pub(super) fn new(
        host: NetworkNamespace,
        connected: NetworkNamespace,
        isolated: NetworkNamespace,
        open_ports: BTreeSet<u16>,
    ) -> Self {
        Self {
            host,
            connected,
            isolated,
            open_ports,
            gateway_ports: list_gateway_ports(),
            job_ownership: BTreeMap::new(),
            refusal_counts: RefusalCounts::default(),
        }
    }

    /// Starts and stops proxies for the current servers. Without jobs, the sandbox has none.
    pub(super) async fn sync_proxies(&mut self, has_jobs: bool) {
        let mut host_servers = self.host.list_servers().await;
        host_servers.retain(|server, _| !self.gateway_ports.contains(&server.address().port()));
        let mut connected_servers = BTreeMap::new();
        let mut isolated_servers = BTreeMap::new();
        if has_jobs {
            connected_servers = self.connected.list_servers().await;
            isolated_servers = self.isolated.list_servers().await;
            self.update_job_ownership(&host_servers);
        }
        let from_connected = build_routes(&connected_servers, &self.connected);
        let from_isolated = build_routes(&isolated_servers, &self.isolated);

        let mut routes = build_routes(&host_servers, &self.host);
        routes.extend(from_isolated.clone());
        self.connected.sync_proxies(routes).await;

        let select_route = |(&server, &inode): (&Server, &u32)| {
            if self.is_open(server, inode) {
                (server, self.host.get_route())
            } else {
                (server, Route::Refuse(self.refusal_counts.clone()))
            }
        };
        let routes = host_servers.iter().map(select_route).chain(from_connected.clone()).collect();
        self.isolated.sync_proxies(routes).await;

        let routes = from_connected.into_iter().chain(from_isolated);
        let tcp_routes = routes.filter(|(server, _)| matches!(server, Server::Tcp(_)));
        self.host.sync_proxies(tcp_routes.collect()).await;
    }

    /// Whether the isolated namespace may reach the host's `server`, whose socket has `inode`.
    fn is_open(&self, server: Server, inode: u32) -> bool {
        let Server::Tcp(address) = server else { return true };
        self.open_ports.contains(&address.port()) || self.job_ownership.get(&inode) == Some(&true)
    }

    /// Scans the processes only if `host_servers` has a new TCP socket.
    fn update_job_ownership(&mut self, host_servers: &BTreeMap<Server, u32>) {
        let listeners = host_servers.iter().filter(|(server, _)| matches!(server, Server::Tcp(_)));
        let inodes = listeners.map(|(_, &inode)| inode);
        if inodes.clone().any(|inode| !self.job_ownership.contains_key(&inode)) {
            let job_inodes = list_sandbox_socket_inodes();
            self.job_ownership = inodes.map(|inode| (inode, job_inodes.contains(&inode))).collect();
        }
    }
}

fn build_routes(
    servers: &BTreeMap<Server, u32>,
    namespace: &NetworkNamespace,
) -> BTreeMap<Server, Route> {
    servers.keys().map(|&server| (server, namespace.get_route())).collect()
}
