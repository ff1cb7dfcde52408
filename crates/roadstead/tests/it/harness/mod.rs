//! Servers to test, and ways to talk to them.
//!
//! ```ignore
//! let server = Server::start();
//! let mut watch = server.admin().watch("/api/v1/namespaces/default/configmaps?watch=true");
//! server.kubectl("create configmap a").ok();
//! assert_eq!(watch.event()["object"].name(), "a");
//! server.alice().get("/api/v1/secrets").refused(403, "forbidden");
//! ```

#![allow(dead_code, unused_imports, reason = "the harness offers the same for every verb, user and server")]

mod client;
mod crd;
mod crd_server;
mod endpoint;
mod etcd;
mod hub;
mod jwt;
mod kubelet;
mod mock;
mod pki;
mod process;
mod reference;
mod server;
mod usage;
mod virtual_cluster;
mod volume;
mod websocket;

use std::time::{Duration, Instant};

pub use client::{Client, Reply, Watch, block_on};
pub use crd::{crd_in, widget_crd};
pub use crd_server::CrdServer;
pub use endpoint::{ADMIN_TOKEN, Endpoint};
pub use etcd::{Etcd, EtcdRelease};
pub use hub::{CLUSTERS, standalone_kubeconfig};
pub use jwt::{TokenKey, claims_of};
pub use kubelet::Kubelet;
pub use mock::Mock;
pub use pki::{Certificate, Scratch};
pub use process::{Outcome, Process, free_port, peer, run};
pub use reference::Reference;
pub use roadstead_model::{Value, value};
pub use server::{STORE_FILES, Server, copy_store, roadstead};
pub use usage::{Running, Usage};
pub use virtual_cluster::{VIRTUAL_CLUSTERS, runs_inside, virtual_cluster};
pub use volume::Volume;
pub use websocket::{Frame, WebSocket};

/// How long a test waits for anything. It is only reached by a test that fails.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// A number from the environment, by which an `xtask` makes a seeded test longer.
pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}

/// Waits until a condition holds.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    eventually_some(what, || holds().then_some(()));
}

/// Waits until there is a value, and returns it.
#[track_caller]
pub fn eventually_some<T>(what: &str, find: impl FnMut() -> Option<T>) -> T {
    within(PATIENCE, what, find)
}

#[track_caller]
fn within<T>(patience: Duration, what: &str, mut find: impl FnMut() -> Option<T>) -> T {
    let (began, mut pause) = (Instant::now(), Duration::from_millis(1));
    loop {
        if let Some(found) = find() {
            return found;
        }
        assert!(began.elapsed() < patience, "waited in vain until {what}");
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(50));
    }
}
