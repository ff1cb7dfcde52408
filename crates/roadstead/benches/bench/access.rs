//! What sharing a server costs: many grants, and a neighbour's flood.

use std::process::Command;
use std::time::Duration;

use crate::harness::{Process, Server, Value, eventually, value};
use crate::load::{fill, latencies, percentile};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const BINDINGS: &str = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings";

fn binding(user: &str) -> Value {
    value!({
        "metadata": {"name": user},
        "roleRef": {"kind": "ClusterRole", "name": "system:aggregate-to-view"},
        "subjects": [{"kind": "User", "name": user}],
    })
}

/// A server on which alice and bob may read, with this many config maps of 4 KB.
fn shared(maps: usize) -> Server {
    let server = Server::start();
    fill(&server, BINDINGS, 2, |index| binding(["alice", "bob"][index]));
    fill(
        &server,
        MAPS,
        maps,
        |index| value!({"metadata": {"name": format!("m{index}")}, "data": {"fill": "x".repeat(4000)}}),
    );
    server
}

/// A get by a user with one grant, on a server with two bindings and on one with 10,000 more. They take turns, so that
/// the machine's moods touch both.
pub fn bindings() {
    let servers = [shared(1), shared(1)];
    fill(&servers[1], BINDINGS, 10_000, |index| binding(&format!("user-{index}")));
    let mut times = [Vec::new(), Vec::new()];
    for round in 0..100 {
        times[round % 2].extend(latencies(
            &servers[round % 2],
            "alice-token",
            &format!("{MAPS}/m0"),
            1000,
            Duration::ZERO,
        ));
    }
    let [few, many] = times.map(|mut times| {
        times.sort_unstable();
        percentile(&times, 50)
    });
    println!("median get: {few:.1} µs, and {many:.1} µs with 10,000 bindings ({:+.1}%)", (many / few - 1.0) * 100.0);
}

/// Alice's gets, alone and while bob lists 10,000 objects on 64 connections. His client has the lowest priority, as it
/// would otherwise take the cores from hers: that is no doing of the server's.
pub fn flood() {
    let server = shared(10_000);
    let p99 =
        || percentile(&latencies(&server, "alice-token", &format!("{MAPS}/m0"), 5000, Duration::from_millis(1)), 99);
    let quiet = p99();
    let mut wrk = Command::new("nice");
    wrk.args(["-n19", "wrk", "-t1", "-c64", "-d15s", "--timeout=15s", "-H", "Authorization: Bearer bob-token"]);
    let flood = Process::spawn(wrk.arg(server.url() + MAPS));
    eventually("the flood has begun (it needs wrk)", || {
        server.admin().get("/metrics").text().contains(r#"verb="LIST""#)
    });
    let flooded = p99();
    let report = flood.finish().ok();
    let rate = report.lines().find_map(|line| line.strip_prefix("Transfer/sec:")).unwrap().trim();
    println!(
        "p99 of a get: {quiet:.0} µs quiet, {flooded:.0} µs ({:.1} times) beside a flood of {rate}/s",
        flooded / quiet
    );
}
