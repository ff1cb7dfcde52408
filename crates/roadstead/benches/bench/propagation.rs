//! How fast objects reach a fleet: many at once, and then one change at a time.

use std::sync::mpsc;
use std::thread;
use std::time::Instant;

use crate::harness::{PATIENCE, Server, Value, value};
use crate::load::{fill, percentile, scaled, seconds};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const POLICIES: &str = "/apis/roadstead.dev/v1/namespaces/default/propagations";

fn map(index: usize) -> Value {
    value!({"metadata": {"name": format!("m{index}")}, "data": {"settings": "x".repeat(1024)}})
}

pub fn run() {
    let (objects, changes, hub) = (scaled(1000), scaled(300), Server::start());
    // Members have disks of their own. Here they would queue for the hub's.
    let members: Vec<_> = (0..scaled(20).max(2)).map(|_| Server::start_with(&["--in-memory"])).collect();
    for (index, member) in members.iter().enumerate() {
        hub.join(&format!("member-{index}"), member, value!({}));
    }
    fill(&hub, MAPS, objects, map);

    let admin = hub.admin();
    let settle = || drop(admin.get(&format!("{POLICIES}/all?waitFor=ready&timeoutSeconds=55")).ok());
    let taken = seconds(|| {
        let spec = value!({"resources": [{"apiVersion": "v1", "kind": "ConfigMap"}]});
        admin.post(POLICIES, &value!({"metadata": {"name": "all"}, "spec": spec})).ok();
        settle();
    });
    let (arrivals, arrived) = mpsc::channel();
    for member in &members {
        let copies = member.admin().get(&format!("{MAPS}?labelSelector=roadstead.dev/hub")).ok();
        assert_eq!(copies["items"].items().len(), objects);
        let mut watch =
            member.admin().watch(&format!("{MAPS}?watch=true&resourceVersion={}", copies.resource_version()));
        let arrivals = arrivals.clone();
        thread::spawn(move || {
            while let Some(mut event) = watch.next_unless_broken() {
                arrivals.send(event.take("object.data.change")).ok();
            }
        });
    }
    let rate = (objects * members.len()) as f64 / taken;
    println!(
        "{objects} objects of 1 KiB converge on {} members in {taken:.2} s ({rate:.0} copies a second)",
        members.len()
    );

    let change = |index: usize| {
        let began = Instant::now();
        admin
            .patch("merge", &format!("{MAPS}/m{}", index % objects), &value!({"data": {"change": index.to_string()}}))
            .ok();
        for _ in &members {
            assert_eq!(arrived.recv_timeout(PATIENCE).unwrap(), index.to_string().as_str());
        }
        began.elapsed()
    };
    let mut times: Vec<_> = (0..changes).map(change).collect();
    times.sort_unstable();
    let [median, tail] = [50, 99].map(|percent| percentile(&times, percent) / 1e3);
    println!("one change reaches all {} in {median:.1} ms, and {tail:.1} ms at p99 ({changes} changes)", members.len());
    settle();
}
