//! What goes on when room runs out, and that it comes back.

mod earlier_states;
mod full_disk;
mod history;
mod quota;
mod size_limit;

use crate::harness::{Client, Reply, Value, value};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/default/leases";

/// A ConfigMap of about this many bytes, which do not compress.
fn map(name: &str, bytes: usize) -> Value {
    let text: String = std::iter::repeat_with(fastrand::alphanumeric).take(bytes).collect();
    value!({"metadata": {"name": name}, "data": {"text": text}})
}

/// Creates ConfigMaps named `SIZE-0`, `SIZE-1` and so on until one is refused, and returns the refusal.
fn fill(client: &Client, path: &str, size: usize) -> Reply {
    let mut replies = (0..1000).map(|index| client.post(path, &map(&format!("{size}-{index}"), size)));
    replies.find(|reply| reply.code != 201).expect("nothing was refused")
}

/// Takes a Lease, and hands it to a holder with a longer name.
#[track_caller]
fn check_leases_go_on(client: &Client, name: &str) {
    client.post(LEASES, &value!({"metadata": {"name": name}, "spec": {"holderIdentity": "a"}})).ok();
    client.patch("merge", &format!("{LEASES}/{name}"), &value!({"spec": {"holderIdentity": "another"}})).ok();
}

/// Deletes a ConfigMap in the foreground, which marks it first, and waits until it is gone.
#[track_caller]
fn delete_in_foreground(client: &Client, name: &str) {
    client.delete(&format!("{MAPS}/{name}?propagationPolicy=Foreground")).ok();
    crate::harness::eventually("it is gone", || client.get(&format!("{MAPS}/{name}")).code == 404);
}
