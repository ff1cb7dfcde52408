//! Roadstead alone: at the size of the largest cluster, under clients that hoard, and over time.

use std::time::{Duration, Instant};

use futures_util::future::{join, join_all};
use http_body_util::BodyExt;
use tokio::time::{interval, sleep};

use crate::harness::{Running, Server, value};
use crate::load::{percentile, scaled, seconds};
use crate::objects::{self, Template, number};
use crate::speed::watch_from_now;
use crate::traffic::{Ask, JSON, Link, ask, drive, get, send_all};

const PODS: &str = "/api/v1/namespaces/default/pods";
const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
const PODS_A_NODE: usize = 30;
/// How often a kubelet renews its lease.
const RENEWAL: Duration = Duration::from_secs(10);

fn patch(path: &str, body: Vec<u8>) -> Ask {
    ask("PATCH", path, JSON, "application/strategic-merge-patch+json", body)
}

/// A server with this many nodes, each with its lease and pods.
fn cluster(nodes: usize) -> Server {
    let server = Server::start();
    let named = Template::json(|number| value!({"metadata": {"name": number}}));
    for collection in ["/api/v1/nodes", LEASES] {
        send_all(&server, nodes, |index| named.post(collection, index));
    }
    send_all(&server, nodes * PODS_A_NODE, |index| {
        let mut pod = objects::pod(&number(index));
        pod.set("spec.nodeName", number(index % nodes));
        ask("POST", PODS, JSON, JSON, pod.to_string())
    });
    server
}

/// 500 nodes, then the 5,000 that Kubernetes gives as its ceiling.
pub fn ceiling() {
    println!(
        "| Nodes | Pods | Create, s | Memory, MiB | Get p99, ms | Write p99, ms | List, s | Restart after a kill, s |"
    );
    println!("|--:|--:|--:|--:|--:|--:|--:|--:|");
    for nodes in [500, 5000].map(scaled) {
        let began = Instant::now();
        let mut server = cluster(nodes);
        let (pods, filled) = (nodes * PODS_A_NODE, began.elapsed().as_secs_f64());
        let [gets, writes] = drive(live(&server, nodes)).map(|mut times| {
            times.sort_unstable();
            percentile(&times, 99) / 1e3
        });
        let listed = seconds(|| send_all(&server, 1, |_| get(PODS, JSON)));
        let memory = server.usage().peak_mib;
        server.kill();
        let restarted = seconds(|| server.restart());
        println!(
            "| {nodes} | {pods} | {filled:.1} | {memory:.0} | {gets:.1} | {writes:.1} | {listed:.2} | {restarted:.2} |"
        );
    }
}

/// Each node watches its pods on a connection of its own, and renews its lease twice. With each renewal it reads one of its
/// pods and patches that one's status. Returns how long the gets took, and the writes.
async fn live(server: &Server, nodes: usize) -> [Vec<Duration>; 2] {
    let mut kubelets = Vec::new();
    for node in 0..nodes {
        let mut links = Link::open(server, 2, true).await;
        let mut pods =
            links[1].begin(get(&format!("{PODS}?watch=1&fieldSelector=spec.nodeName%3D{}", number(node)), JSON)).await;
        tokio::spawn(async move { while pods.frame().await.is_some() {} });
        kubelets.push(links.swap_remove(0));
    }
    let renewal = Template::json(|number| value!({"spec": {"holderIdentity": number}}));
    let (status, began) = (Template::json(objects::readiness), tokio::time::Instant::now());
    let kubelets = kubelets.into_iter().enumerate().map(async |(node, mut link)| {
        let (mut gets, mut writes) = (Vec::new(), Vec::new());
        for round in 0..2 {
            tokio::time::sleep_until(began + RENEWAL.mul_f64(round as f64 + node as f64 / nodes as f64)).await;
            let mut timed = async |request| {
                let asked = Instant::now();
                link.call(request).await;
                asked.elapsed()
            };
            let pod = format!("{PODS}/{}", number(node + round * nodes));
            writes.push(timed(patch(&format!("{LEASES}/{}", number(node)), renewal.with(round))).await);
            gets.push(timed(get(&pod, JSON)).await);
            writes.push(timed(patch(&format!("{pod}/status"), status.with(round))).await);
        }
        (gets, writes)
    });
    let (gets, writes): (Vec<_>, Vec<_>) = join_all(kubelets).await.into_iter().unzip();
    [gets.concat(), writes.concat()]
}

/// What 100 lists of 30,000 pods at once add to the server's memory, and 1,000 watchers that never read.
pub fn hoarders() {
    let nodes = scaled(1000);
    let (server, pods) = (cluster(nodes), nodes * PODS_A_NODE);
    let before = server.usage().resident_mib;
    drive(async {
        join_all(Link::open(&server, 100, false).await.iter_mut().map(|link| link.call(get(PODS, JSON)))).await;
    });
    println!("{pods} pods: {before:.0} MiB, and at most {:.0} during 100 lists at once", server.usage().peak_mib);

    let (path, status) = (watch_from_now(&server, PODS), Template::json(objects::readiness));
    drive(async {
        let mut links = Link::open(&server, 1000, false).await;
        let _unread = join_all(links.iter_mut().map(|link| link.begin(get(&path, JSON)))).await;
        for round in 1..=3 {
            let change = |index| patch(&format!("{PODS}/{}/status", number(index)), status.with(round));
            std::thread::scope(|scope| drop(scope.spawn(|| send_all(&server, pods, change))));
            let memory = server.usage().resident_mib;
            println!("{memory:.0} MiB after {} changes that 1,000 watchers have not read", round * pods);
        }
    });
}

/// Twenty minutes in which the oldest of 3,000 pods makes way for a new one a hundred times a second, under a watcher.
pub fn churn() {
    const LINKS: usize = 10;
    let (server, alive) = (Server::start(), 3000);
    let (pod, status) = (Template::json(objects::pod), Template::json(objects::readiness));
    send_all(&server, alive, |index| pod.post(PODS, index));
    let path = watch_from_now(&server, PODS);
    drive(async {
        let mut links = Link::open(&server, LINKS + 1, false).await;
        let mut events = links[LINKS].begin(get(&path, JSON)).await;
        tokio::spawn(async move { while events.frame().await.is_some() {} });
        let writing = join_all(links[..LINKS].iter_mut().enumerate().map(async |(first, link)| {
            let mut ticks = interval(Duration::from_millis(100));
            for oldest in (first..scaled(120_000)).step_by(LINKS) {
                ticks.tick().await;
                link.call(pod.post(PODS, oldest + alive)).await;
                link.call(patch(&format!("{PODS}/{}/status", number(oldest + alive)), status.with(0))).await;
                link.call(ask("DELETE", &format!("{PODS}/{}", number(oldest)), JSON, JSON, "")).await;
            }
        }));
        let reporting = async {
            for minute in (4..=20).step_by(4) {
                sleep(Duration::from_millis(scaled(240_000) as u64)).await;
                let file = server.data_dir().join("store.redb").metadata().unwrap().len() >> 20;
                println!("minute {minute}: {:.0} MiB of memory, {file} MiB of file", server.usage().resident_mib);
            }
        };
        join(writing, reporting).await;
    });
}
