//! `/fleet`: what a hub's mirror costs, and how quickly it answers.

use std::thread;
use std::time::{Duration, Instant};

use futures_util::future::join_all;

use crate::harness::{Endpoint, Reference, Running, Server, eventually, value};
use crate::load::{fill, percentile, scaled, seconds};
use crate::objects::{number, pod, readiness};
use crate::traffic::{JSON, Link, drive, get};

const PODS: &str = "/api/v1/namespaces/default/pods";
pub const BARE: [&str; 3] = ["--in-memory", "--controllers=none", "--disable-admission-plugins=ServiceAccount"];

/// A hub of these members, which share `count` pods.
fn hub_of(members: &[&Endpoint], count: usize) -> Server {
    let hub = Server::start();
    for (index, member) in members.iter().enumerate() {
        fill(member, PODS, count / members.len(), |index| {
            let mut pod = pod(&number(index));
            pod.set("spec.activeDeadlineSeconds", fastrand::u32(1..1_000_000));
            pod
        });
        hub.join(&format!("m{index}"), member, value!({"env": "prod"}));
    }
    hub
}

pub fn load_mirror(hub: &Server) {
    eventually("the mirror is loaded", || {
        hub.admin().get(&format!("/fleet{PODS}?limit=1&requireAll=true")).code == 200
    });
}

/// The median time in milliseconds to read a path of all these servers at once, and the bytes read.
fn time_reading(servers: &[&Endpoint], path: &str, rounds: usize) -> (f64, usize) {
    drive(async {
        let mut links: Vec<_> =
            join_all(servers.iter().map(|it| Link::open(it, 1, false))).await.into_iter().flatten().collect();
        let (mut times, mut bytes) = (Vec::new(), 0);
        for _ in 0..rounds {
            let began = Instant::now();
            bytes = join_all(links.iter_mut().map(|link| link.call(get(path, JSON)))).await.into_iter().sum();
            times.push(began.elapsed());
        }
        times.sort_unstable();
        (percentile(&times, 50) / 1e3, bytes)
    })
}

/// 100,000 pods in 20 Roadstead members.
pub fn scale() {
    let members: Vec<_> = (0..20).map(|_| Server::start_with(&BARE)).collect();
    let count = scaled(100_000).next_multiple_of(members.len());
    let hub = hub_of(&members.iter().map(|it| &**it).collect::<Vec<_>>(), count);
    let idle = hub.usage().resident_mib;
    println!("loading {count} pods from {} members: {:.1} s", members.len(), seconds(|| load_mirror(&hub)));
    let (whole, bytes) = time_reading(&[&hub], &format!("/fleet{PODS}"), 5);
    println!("listing all of them, {} bytes each: {whole:.0} ms", bytes / count);

    let sorted = format!("/fleet{PODS}?sortBy=.spec.activeDeadlineSeconds&limit=500");
    println!("the first sort by a new path: {:.0} ms", time_reading(&[&hub], &sorted, 1).0);
    let admin = hub.admin();
    let version = admin.get(&format!("/fleet{PODS}?limit=1")).ok().resource_version().to_owned();
    let mut watch = admin.watch(&format!("/fleet{PODS}?watch=true&resourceVersion={version}"));
    let writers: Vec<_> = members.iter().map(|member| member.admin()).collect();
    let (mut delays, mut pages) = (Vec::new(), Vec::new());
    for round in 0..scaled(2_000).max(100) {
        let path = format!("{PODS}/{}/status", number(fastrand::usize(..count / members.len())));
        let began = Instant::now();
        writers[round % writers.len()].patch("strategic-merge", &path, &readiness(&number(round))).ok();
        watch.event();
        delays.push(began.elapsed());
        if round % 20 == 0 {
            pages.push(Duration::from_secs_f64(time_reading(&[&hub], &sorted, 1).0 / 1e3));
        }
        thread::sleep(Duration::from_millis(2));
    }
    for (what, times) in
        [("a sorted page of 500, after changes", &mut pages), ("from a write to the hub's watcher", &mut delays)]
    {
        times.sort_unstable();
        println!("{what}: {:.1} ms at p50, {:.1} ms at p99", percentile(times, 50) / 1e3, percentile(times, 99) / 1e3);
    }
    let usage = hub.usage();
    let each = |mebibytes: f64| (mebibytes - idle) * 1024.0 * 1024.0 / 1000.0 / count as f64;
    println!("the hub's memory: {:.1} KB a pod, {:.1} KB at its peak", each(usage.resident_mib), each(usage.peak_mib));
}

/// 10,000 pods in 4 kube-apiservers: through the hub, and from all of them in parallel.
pub fn against_members() {
    let members: Vec<_> = (0..4).map(|_| Reference::start()).collect();
    let (members, count): (Vec<_>, _) = (members.iter().map(|it| &**it).collect(), scaled(10_000).max(members.len()));
    let hub = hub_of(&members, count);
    load_mirror(&hub);
    let (ours, bytes) = time_reading(&[&hub], &format!("/fleet{PODS}"), 21);
    println!("{count} pods, {:.1} MB, through the hub: {ours:.1} ms", bytes as f64 / 1e6);
    for (how, query) in [("consistently", ""), ("from their caches", "?resourceVersion=0")] {
        let (theirs, _) = time_reading(&members, &format!("{PODS}{query}"), 11);
        println!(
            "from {} kube-apiservers at once, {how}: {theirs:.0} ms ({:.1} times as long)",
            members.len(),
            theirs / ours
        );
    }
}
