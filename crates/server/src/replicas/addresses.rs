//! Where the other replicas can reach this one. With `--bind-address 0.0.0.0` no flag says so.
//!
//! A wrong guess does no harm: whoever answers there cannot show this process's certificate.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use parking_lot::Mutex;
use roadstead_store::{EtcdAddress, EtcdServer};
use tokio::net::{UdpSocket, lookup_host};

const LOOKUP_PATIENCE: Duration = Duration::from_secs(1);

pub(crate) struct ReplicaAddresses {
    bound: SocketAddr,
    advertised: Option<IpAddr>,
    etcd: Vec<EtcdServer>,
    /// The local address at which the latest request from another machine has arrived.
    reached_at: Mutex<Option<IpAddr>>,
}

impl ReplicaAddresses {
    pub fn new(bound: SocketAddr, advertised: Option<IpAddr>, etcd: Vec<EtcdServer>) -> Self {
        Self { bound, advertised, etcd, reached_at: Mutex::default() }
    }

    pub(super) fn note_reached_at(&self, local: IpAddr) {
        if !local.is_loopback() {
            *self.reached_at.lock() = Some(local);
        }
    }

    /// The addresses at which this replica may be reached, the likeliest first. The advertised address comes late, as
    /// it may be a load balancer's.
    pub(super) async fn candidates(&self) -> Vec<SocketAddr> {
        let mut own = vec![Some(self.bound.ip()), self.advertised];
        if self.bound.ip().is_unspecified() {
            let toward_etcd = tokio::time::timeout(LOOKUP_PATIENCE, self.toward_etcd()).await.unwrap_or_default();
            let loopback = if self.bound.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() };
            own = vec![*self.reached_at.lock(), toward_etcd, self.advertised, Some(loopback)];
        }
        let mut candidates = Vec::new();
        for address in own.into_iter().flatten().map(|ip| SocketAddr::new(ip, self.bound.port())) {
            if !candidates.contains(&address) {
                candidates.push(address);
            }
        }
        candidates
    }

    /// The address from which this machine calls etcd. Connecting a UDP socket finds the route, and sends nothing.
    async fn toward_etcd(&self) -> Option<IpAddr> {
        let socket = UdpSocket::bind((self.bound.ip(), 0)).await.ok()?;
        for server in &self.etcd {
            let EtcdAddress::Tcp { host, port } = server.address() else { continue };
            let addresses = lookup_host((host.as_str(), *port)).await.into_iter().flatten();
            for address in addresses.filter(|it| !it.ip().is_loopback()) {
                if socket.connect(address).await.is_ok() {
                    return Some(socket.local_addr().ok()?.ip().to_canonical());
                }
            }
        }
        None
    }
}
