//! A hub with 1,000 members and 1,000 policies of 100 clusters each, beside one with 300 of both.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use crate::harness::{ADMIN_TOKEN, CLUSTERS, PATIENCE, Running, Server, VIRTUAL_CLUSTERS, value, virtual_cluster};
use crate::load::{fill, percentile, scaled};

const CLUSTERS_OF_A_POLICY: usize = 100;
const NAMESPACES: usize = 30;
const CHANGES: usize = 200;

/// Long enough for every periodic task to run.
const IDLE: Duration = Duration::from_secs(60);

pub fn run() {
    println!(
        "| Members and policies | Copies | Converging, s | CPU for a copy, µs | Peak memory, MiB | Idle, % of a core | \
         A change, ms | At p99 |\n|--:|--:|--:|--:|--:|--:|--:|--:|"
    );
    for groups in [3, 10] {
        let fleet = LargeFleet::start(scaled(groups));
        let (size, copies) = (fleet.size(), fleet.size() * CLUSTERS_OF_A_POLICY);

        let (before, began) = (fleet.hub.usage(), Instant::now());
        fleet.propagate();
        let seconds = began.elapsed().as_secs_f64();
        let micros = (fleet.hub.usage().cpu_seconds - before.cpu_seconds) / copies as f64 * 1e6;

        let before = fleet.hub.usage();
        thread::sleep(IDLE);
        let idle = (fleet.hub.usage().cpu_seconds - before.cpu_seconds) / IDLE.as_secs_f64() * 100.0;

        let times = fleet.time_changes();
        let [median, tail] = [50, 99].map(|percent| percentile(&times, percent) / 1e3);
        let peak = fleet.hub.usage().peak_mib;
        println!(
            "| {size} | {copies} | {seconds:.0} | {micros:.0} | {peak:.0} | {idle:.1} | {median:.0} | {tail:.0} |"
        );
    }
}

/// Member `n` and policy `n` belong to the group `n % groups`. A policy sends one ConfigMap to its group.
struct LargeFleet {
    hub: Server,
    /// The members are its virtual clusters.
    host: Server,
    groups: usize,
}

fn maps_near(index: usize) -> String {
    format!("/api/v1/namespaces/team-{}/configmaps", index % NAMESPACES)
}

fn policies_near(index: usize) -> String {
    format!("/apis/roadstead.dev/v1/namespaces/team-{}/propagations", index % NAMESPACES)
}

impl LargeFleet {
    fn start(groups: usize) -> Self {
        let fleet = Self { hub: Server::start(), host: Server::start_with(&["--in-memory"]), groups };
        let Self { hub, host, .. } = &fleet;
        let name = |index: usize| format!("member-{index}");
        fill(host, VIRTUAL_CLUSTERS, fleet.size(), |index| virtual_cluster(&name(index), value!({})));
        for index in 0..fleet.size() {
            hub.store_kubeconfig(&name(index), &host.inside(&name(index)).standalone_kubeconfig(ADMIN_TOKEN));
        }
        fill(hub, CLUSTERS, fleet.size(), |index| {
            let metadata = value!({"name": name(index), "labels": {"group": (index % groups).to_string()}});
            value!({"metadata": metadata, "spec": {"kubeconfigSecret": {"namespace": "default", "name": name(index)}}})
        });

        let admin = hub.admin();
        for index in 0..fleet.size() {
            admin.get(&format!("{CLUSTERS}/{}?waitFor=ready&timeoutSeconds=55", name(index))).ok();
        }
        fill(hub, "/api/v1/namespaces", NAMESPACES, |index| value!({"metadata": {"name": format!("team-{index}")}}));
        fleet
    }

    fn size(&self) -> usize {
        self.groups * CLUSTERS_OF_A_POLICY
    }

    /// Creates the sources and policies, and waits until all are ready.
    fn propagate(&self) {
        let admin = self.hub.admin();
        for index in 0..self.size() {
            let metadata = value!({"name": format!("app-{index}")});
            admin
                .post(&maps_near(index), &value!({"metadata": &metadata, "data": {"settings": "x".repeat(1024)}}))
                .ok();
            let spec = value!({
                "resources": [{"apiVersion": "v1", "kind": "ConfigMap", "name": &metadata["name"]}],
                "clusterSelector": {"matchLabels": {"group": (index % self.groups).to_string()}},
            });
            admin.post(&policies_near(index), &value!({"metadata": metadata, "spec": spec})).ok();
        }

        let deadline = Instant::now() + Duration::from_secs(1800);
        for index in 0..self.size() {
            let path = format!("{}/app-{index}", policies_near(index));
            while admin.get(&format!("{path}?waitFor=ready&timeoutSeconds=30")).code != 200 {
                assert!(Instant::now() < deadline, "{}", admin.get(&path).text());
            }
            assert_eq!(admin.get(&path).ok().at("status.clusters").items().len(), CLUSTERS_OF_A_POLICY);
        }
    }

    /// How long each of many changes takes to reach a watcher on each of its clusters; sorted.
    fn time_changes(&self) -> Vec<Duration> {
        let (arrivals, arrived) = mpsc::channel();
        for index in (0..self.size()).step_by(self.groups) {
            let member = self.host.inside(&format!("member-{index}")).admin();
            let now = member.get("/api/v1/configmaps?limit=1").ok();
            let mut watch =
                member.watch(&format!("/api/v1/configmaps?watch=true&resourceVersion={}", now.resource_version()));
            let arrivals = arrivals.clone();
            thread::spawn(move || {
                while let Some(mut event) = watch.next_unless_broken() {
                    arrivals.send(event.take("object.data.change")).ok();
                }
            });
        }

        let admin = self.hub.admin();
        let change = |round: usize| {
            let (index, began) = (round * self.groups % self.size(), Instant::now());
            let patch = value!({"data": {"change": round.to_string()}});
            admin.patch("merge", &format!("{}/app-{index}", maps_near(index)), &patch).ok();
            for _ in 0..CLUSTERS_OF_A_POLICY {
                assert_eq!(arrived.recv_timeout(PATIENCE).unwrap(), round.to_string().as_str());
            }
            began.elapsed()
        };
        let mut times: Vec<_> = (0..CHANGES).map(change).collect();
        times.sort_unstable();
        times
    }
}
