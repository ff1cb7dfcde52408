//! Roadstead and kube-apiserver on the same etcd. They take turns, so that a change in the machine's speed reaches both.

use crate::harness::{Endpoint, Reference};
use crate::load::wrk_rate;
use crate::objects;

const PODS: &str = "/api/v1/namespaces/default/pods";
const CONNECTIONS: usize = 64;
const ROUNDS: usize = 7;
const SECONDS: usize = 3;

pub fn compare() {
    let reference = Reference::start();
    let replica = reference.etcd.replica(0, &["--disable-admission-plugins=ServiceAccount"]);
    let (servers, mut pod): ([&Endpoint; 2], _) = ([&replica, &reference], objects::pod("web"));
    for server in servers {
        server.admin().post(PODS, &pod).ok();
    }
    let name = pod.take("metadata.name");
    pod.set("metadata.generateName", &name);
    let create = format!("wrk.method = 'POST'\nwrk.headers['Content-Type'] = 'application/json'\nwrk.body = [[{pod}]]");
    let loads = [("Linearizable gets", format!("{PODS}/{}", name.str()), ""), ("Pod creates", PODS.into(), &create)];

    println!(
        "| A second | Roadstead | kube-apiserver | Times better | Worst round | Best round |\n|---|--:|--:|--:|--:|--:|"
    );
    for (what, path, script) in loads {
        let rate = |server: &Endpoint| {
            wrk_rate(&(server.url() + &path), CONNECTIONS, SECONDS, &["-s", &server.dir.write("load.lua", script)])
        };
        let mut rounds = [(); ROUNDS].map(|()| servers.map(rate)).map(|[ours, theirs]| (ours / theirs, ours, theirs));
        rounds.sort_by(|a, b| a.0.total_cmp(&b.0));
        let ((worst, ..), (median, ours, theirs), (best, ..)) = (rounds[0], rounds[ROUNDS / 2], rounds[ROUNDS - 1]);
        println!("| {what} | {ours:.0} | {theirs:.0} | {median:.1} | {worst:.1} | {best:.1} |");
    }
}
