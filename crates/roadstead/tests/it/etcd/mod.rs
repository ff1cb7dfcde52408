//! What etcd's limits and settings mean for clients and operators.

mod authentication;
mod sizes;
mod space;

use std::process::Command;

use crate::harness::{Etcd, Outcome, peer, run};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";

/// Runs etcdctl with the words of `line`.
fn etcdctl(etcd: &Etcd, line: &str) -> Outcome {
    let patience = ["--dial-timeout=30s", "--command-timeout=30s"];
    run(Command::new(peer("etcdctl")).args(["--endpoints", &etcd.urls[0]]).args(patience).args(line.split(' ')))
}
