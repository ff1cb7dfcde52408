//! Benchmarks of the release binary, some beside the real kube-apiserver: `cargo xtask bench [NAME]…`.

#![allow(clippy::unwrap_used, reason = "a benchmark that cannot run fails")]

mod access;
mod backup;
mod changes;
mod chart;
mod controllers;
mod definitions;
mod etcd;
mod fleet;
mod growth;
#[path = "../../tests/it/harness/mod.rs"]
mod harness;
mod history;
mod large_fleet;
mod load;
mod objects;
mod propagation;
mod queries;
mod scale;
mod speed;
mod traffic;
mod transport;
mod virtual_clusters;
mod waits;

const BENCHMARKS: &[(&str, fn())] = &[
    ("speed", speed::run),
    ("transport", transport::run),
    ("definitions", definitions::run),
    ("scale", scale::ceiling),
    ("hoarders", scale::hoarders),
    ("churn", scale::churn),
    ("bindings", access::bindings),
    ("flood", access::flood),
    ("etcd", etcd::compare),
    ("waits", waits::idle),
    ("changes", changes::run),
    ("backup", backup::run),
    ("history", history::run),
    ("fleet", fleet::scale),
    ("fleet-list", fleet::against_members),
    ("queries", queries::run),
    ("propagation", propagation::run),
    ("large-fleet", large_fleet::run),
    ("rollout", controllers::rollout),
    ("namespace", controllers::namespace),
    ("growth", growth::run),
    ("virtual-idle", virtual_clusters::idle),
    ("virtual-forks", virtual_clusters::forks),
    ("virtual-speed", virtual_clusters::speed),
    ("virtual-neighbours", virtual_clusters::neighbours),
];

fn main() {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let known: Vec<_> = BENCHMARKS.iter().map(|(name, _)| *name).collect();
    assert!(chosen.iter().all(|name| known.contains(&name.as_str())), "the benchmarks are {known:?}");
    for (name, run) in BENCHMARKS.iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|it| it == name)) {
        println!("== {name}");
        run();
    }
}
