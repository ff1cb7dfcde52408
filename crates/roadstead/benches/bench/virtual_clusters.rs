//! What virtual clusters cost: idle, to make, to use, and to their neighbours.

use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use crate::harness::{
    ADMIN_TOKEN, Endpoint, Process, Reference, Running, Server, VIRTUAL_CLUSTERS, Value, eventually, value,
    virtual_cluster,
};
use crate::load::{fill, latencies, percentile, scaled, seconds, wrk_rate};
use crate::objects::pod;

const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const PODS: &str = "/api/v1/namespaces/default/pods";

fn config_map(index: usize) -> Value {
    value!({"metadata": {"name": format!("m{index}")}, "data": {"fill": "x".repeat(500)}})
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn until_asleep(host: &Server) {
    eventually("all sleep", || host.admin().get("/metrics").text().contains("roadstead_virtual_clusters_awake 0"));
}

/// Makes 10,000 durable clusters and writes to each. Then leaves them alone, and restarts the server.
pub fn idle() {
    let (mut host, count) = (Server::start(), scaled(10_000));
    let made_in =
        seconds(|| fill(&host, VIRTUAL_CLUSTERS, count, |index| virtual_cluster(&format!("c{index}"), value!({}))));
    println!("{count} durable empty clusters: {:.0} a second", count as f64 / made_in);

    let admin = host.admin();
    let write = |index| drop(admin.post(&format!("/virtual/default/c{index}{MAPS}"), &config_map(0)).ok());
    let used_in = seconds(|| (0..count).for_each(write));
    println!("a first write to each in turn: {:.2} ms", used_in * 1e3 / count as f64);

    let report = |host: &Server, when: &str| {
        let (before, began) = (host.usage(), Instant::now());
        thread::sleep(Duration::from_secs(10));
        let after = host.usage();
        let share = (after.cpu_seconds - before.cpu_seconds) / began.elapsed().as_secs_f64();
        println!("idle {when}: {:.0} MiB, {:.2}% of a core", after.resident_mib, share * 100.0);
    };
    until_asleep(&host);
    report(&host, "after use");

    host.kill();
    let restarted_in = seconds(|| {
        host.restart();
        host.inside("c0").admin().get(&format!("{MAPS}/m0")).ok();
    });
    println!("from a restart to a read inside: {restarted_in:.2} s");
    until_asleep(&host);
    report(&host, "after the restart");
}

/// Ephemeral forks of a small and a large durable cluster in turn, beside a start of kube-apiserver with etcd.
pub fn forks() {
    let host = Server::start();
    let sizes = [100, scaled(100_000)];
    for size in sizes {
        fill(&host.create_virtual(&format!("base-{size}"), value!({})), MAPS, size, config_map);
    }
    until_asleep(&host);

    let admin = host.admin();
    let fork = |name: &str, size: usize, is_ephemeral: bool| {
        let spec = value!({"from": {"virtualCluster": format!("base-{size}")}, "ephemeral": is_ephemeral});
        let made_in = seconds(|| drop(admin.post(VIRTUAL_CLUSTERS, &virtual_cluster(name, spec)).ok()));
        (made_in, seconds(|| drop(admin.get(&format!("/virtual/default/{name}{MAPS}/m0")).ok())))
    };
    let times: Vec<_> = (0..400).map(|index| fork(&format!("fork-{index}"), sizes[index % 2], true)).collect();
    let reference = median((0..3).map(|_| seconds(|| drop(Reference::start()))).collect());
    println!("kube-apiserver with etcd starts in {reference:.2} s");

    for (parity, size) in sizes.into_iter().enumerate() {
        let (made_in, read_in): (Vec<_>, Vec<_>) = times.iter().skip(parity).step_by(2).copied().unzip();
        let (made_in, read_in) = (median(made_in), median(read_in));
        let durable = [1, 2].map(|round| fork(&format!("durable-{size}-{round}"), size, false).0 * 1e3);
        println!(
            "a fork of {size} objects: {:.2} ms ({:.0} times quicker), and {:.2} ms for its first read; \
             a durable one {:.1} ms, and the next {:.1} ms",
            made_in * 1e3,
            reference / made_in,
            read_in * 1e3,
            durable[0],
            durable[1],
        );
    }
}

/// Gets and creates of pods on the host and in a durable cluster. They take turns, so that the machine's moods touch both.
pub fn speed() {
    let host = Server::start();
    let inside = host.create_virtual("team", value!({"storageQuota": "2Gi"}));
    let places: [&Endpoint; 2] = [&host, &inside];
    for place in places {
        place.kubectl("wait --for=create serviceaccount/default").ok();
        place.admin().post(PODS, &pod("read")).ok();
    }
    let script = |round: usize| {
        let body = pod(&format!("r{round}-@")).to_string();
        let request = format!("wrk.format('POST', nil, nil, ([[{body}]]):gsub('@', n))");
        host.dir.write("create.lua", &format!("local n = 0\nrequest = function() n = n + 1 return {request} end"))
    };
    let compare = |what: &str, rate: &dyn Fn(&Endpoint, usize) -> f64| {
        let rounds: Vec<_> = (0..5).map(|round| places.map(|place| rate(place, round))).collect();
        let (on_host, ratio) =
            (median(rounds.iter().map(|it| it[0]).collect()), median(rounds.iter().map(|it| it[1] / it[0]).collect()));
        println!("{what}: {on_host:.0} a second on the host, and {:.0}% of that inside", ratio * 100.0);
    };
    compare("gets", &|place, _| wrk_rate(&format!("{}{PODS}/read", place.url()), 32, 2, &[]));
    compare("creates", &|place, round| {
        wrk_rate(&(place.url() + PODS), 32, 2, &["-H", "Content-Type: application/json", "-s", &script(round)])
    });
}

/// Gets in one cluster, alone and while another is flooded on 64 connections. The flood's client runs only on idle cores,
/// as it would otherwise take the cores from the other: that is no doing of the server's.
pub fn neighbours() {
    let host = Server::start();
    let [quiet, noisy] = ["quiet", "noisy"].map(|name| host.create_virtual(name, value!({"storageQuota": "2Gi"})));
    quiet.admin().post(MAPS, &config_map(0)).ok();
    fill(&noisy, MAPS, scaled(10_000), config_map);

    let rule = "self.all(a, self.all(b, a + b >= 0))";
    let numbers = value!({"type": "array", "maxItems": 300, "items": {"type": "integer"}, "x-kubernetes-validations": [{"rule": rule}]});
    let schema = value!({"openAPIV3Schema": {"type": "object", "properties": {"numbers": numbers}}});
    let crd = crate::harness::widget_crd(
        "Namespaced",
        value!({"name": "v1", "served": true, "storage": true, "schema": schema}),
    );
    noisy.admin().post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &crd).ok();
    let metadata = value!({"generateName": "generated-"});
    let widget = value!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": &metadata, "numbers": Value::from_iter(0..300)});

    // The kernel completes its connections, and nobody answers them.
    let hung = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let webhook = value!({
        "name": "hung.example.com", "clientConfig": {"url": format!("https://{}/", hung.local_addr().unwrap())},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["secrets"]}],
        "timeoutSeconds": 1, "sideEffects": "None", "admissionReviewVersions": ["v1"],
    });
    let webhooks = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
    noisy.admin().post(webhooks, &value!({"metadata": {"name": "hung"}, "webhooks": [webhook]})).ok();

    let p99 = || {
        let path = format!("/virtual/default/quiet{MAPS}/m0");
        let round = |_| percentile(&latencies(&host, ADMIN_TOKEN, &path, scaled(1500), Duration::from_millis(1)), 99);
        median((0..5).map(round).collect())
    };
    for (what, path, body) in [
        ("gets", format!("{MAPS}/m0"), Value::Null),
        ("lists", MAPS.into(), Value::Null),
        ("creates", MAPS.into(), value!({"metadata": &metadata})),
        ("costly CEL rules", "/apis/example.com/v1/namespaces/default/widgets?dryRun=All".into(), widget),
        ("calls to a hung webhook", "/api/v1/namespaces/default/secrets".into(), value!({"metadata": &metadata})),
    ] {
        let alone = p99();
        let mut wrk = Command::new("chrt");
        wrk.args([
            "--idle",
            "0",
            "wrk",
            "-t1",
            "-c64",
            "-d120s",
            "--timeout=60s",
            "-H",
            &format!("Authorization: Bearer {ADMIN_TOKEN}"),
        ]);
        if body.is_set() {
            let script = host.dir.write("flood.lua", &format!("wrk.method = 'POST'\nwrk.body = [[{body}]]"));
            wrk.args(["-H", "Content-Type: application/json", "-s", &script]);
        }
        let flood = Process::spawn(wrk.arg(noisy.url() + &path));
        thread::sleep(Duration::from_secs(1));
        let flooded = p99();
        flood.signal("INT");
        let report = flood.finish().ok();
        let rate = report.lines().find_map(|line| line.strip_prefix("Requests/sec:")).unwrap().trim();
        println!(
            "p99 of a get: {alone:.0} µs alone, {flooded:.0} µs ({:.1} times) beside {rate} {what} a second",
            flooded / alone
        );
    }
}
