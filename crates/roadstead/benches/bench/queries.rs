//! Finding the pods that have one image: by a query, and by fetching all from kube-apiserver.

use std::time::{Duration, Instant};

use http_body_util::BodyExt;
use roadstead_outbound::escape;
use serde::Deserialize;

use crate::fleet::{BARE, load_mirror};
use crate::harness::{Endpoint, Reference, Server, value};
use crate::load::{scaled, seconds};
use crate::objects::{Template, pod};
use crate::traffic::{JSON, Link, drive, get, send_all};

const PODS: &str = "/api/v1/namespaces/default/pods";
const OLD_IMAGE: &str = "images.example/shop/proxy:2.13.0";
/// One pod in this many has the old image.
const RARITY: usize = 1000;
const MEMBERS: usize = 4;

/// No more of a list than the search needs, so that the client's share is as small as it can be.
#[derive(Deserialize)]
struct PodList<'a> {
    #[serde(borrow)]
    items: Vec<Pod<'a>>,
}

#[derive(Deserialize)]
struct Pod<'a> {
    #[serde(borrow)]
    spec: PodSpec<'a>,
}

#[derive(Deserialize)]
struct PodSpec<'a> {
    #[serde(borrow)]
    containers: Vec<Container<'a>>,
}

#[derive(Deserialize)]
struct Container<'a> {
    image: &'a str,
}

/// Creates pods, and returns how many have the old image.
fn fill(server: &Endpoint, count: usize) -> usize {
    let usual = Template::json(pod);
    let old = Template::json(|name| {
        let mut pod = pod(name);
        pod.each_mut("spec.containers")[1].set("image", OLD_IMAGE);
        pod
    });
    send_all(server, count, |index| if index % RARITY == 0 { &old } else { &usual }.post(PODS, index));
    count.div_ceil(RARITY)
}

/// The milliseconds of the first search, and the median of several. Each reads a list and finds the old image in it.
fn search(server: &Endpoint, path: &str, expected: usize) -> [f64; 2] {
    let mut times = drive(async {
        let (mut link, mut times) = (Link::open(server, 1, false).await.remove(0), Vec::<Duration>::new());
        for _ in 0..5 {
            let began = Instant::now();
            let body = link.begin(get(path, JSON)).await.collect().await.unwrap().to_bytes();
            let list: PodList<'_> = serde_json::from_slice(&body).unwrap();
            let found = list.items.iter().filter(|pod| pod.spec.containers.iter().any(|it| it.image == OLD_IMAGE));
            assert_eq!(found.count(), expected, "{path}");
            times.push(began.elapsed());
        }
        times
    });
    let first = times[0];
    times.sort_unstable();
    [first, times[times.len() / 2]].map(|time| time.as_secs_f64() * 1e3)
}

/// The milliseconds that kube-apiserver takes for each pod, when it answers from its cache.
fn of_reference(count: usize) -> f64 {
    let reference = Reference::start();
    let expected = fill(&reference, count);
    search(&reference, PODS, expected);
    let [_, median] = search(&reference, &format!("{PODS}?resourceVersion=0"), expected);
    println!("kube-apiserver: {median:.0} ms to fetch and filter {count} pods");
    median / count as f64
}

fn compare(place: &str, server: &Endpoint, list: &str, count: usize, expected: usize, theirs: f64) {
    let on_image = |test: &str| format!("filter={}", escape(&format!("self.spec.containers.exists(c, c.image{test})")));
    let selector = format!("fieldSelector={}", escape(&format!(".spec.containers[*].image={OLD_IMAGE}")));
    for (how, query) in [
        ("A filter on the image", on_image(&format!(" == '{OLD_IMAGE}'"))),
        ("A JSONPath in a field selector", selector),
        ("A filter with a pattern", on_image(".matches(':2[.]13[.]')")),
        // No text is known that every match has, so the images of each pod are read.
        ("A filter that takes the image apart", on_image(".split('.')[2] == '13'")),
    ] {
        let [first, median] = search(server, &format!("{list}?{query}"), expected);
        let (each, ratio) = (median * 1e3 / count as f64, theirs * count as f64 / median);
        println!("| {count} | {place} | {how} | {first:.0} | {median:.0} | {each:.2} | {ratio:.0} |");
    }
}

/// How long the first page of a sorted list takes, and each that follows.
fn sorted_pages(server: &Endpoint) -> String {
    let (admin, mut token, mut times) = (server.admin(), String::new(), Vec::new());
    while times.is_empty() || (times.len() < 20 && !token.is_empty()) {
        let path = format!("{PODS}?sortBy=.metadata.uid&fields=.spec.nodeName&limit=500&continue={token}");
        times.push(1e3 * seconds(|| token = admin.get(&path).ok().at("metadata.continue").str().into()));
    }
    let later = times[1..].iter().sum::<f64>() / (times.len() - 1).max(1) as f64;
    format!("sorted pages of 500 with one field: {:.0} ms for the first, {later:.1} ms for each later one", times[0])
}

pub fn run() {
    // kube-apiserver needs about 100 KB for each pod, so it gets fewer, and its time is scaled up.
    let (few, count) = (scaled(10_000), scaled(100_000).next_multiple_of(MEMBERS));
    let theirs = of_reference(few);
    println!("| Pods | In | Found by | First, ms | Median, ms | For each pod, µs | Times as fast |");
    println!("|--:|---|---|--:|--:|--:|--:|");

    let small = Server::start_with(&BARE);
    compare("One cluster", &small, PODS, few, fill(&small, few), theirs);
    drop(small);
    let cluster = Server::start_with(&BARE);
    compare("One cluster", &cluster, PODS, count, fill(&cluster, count), theirs);
    let pages = sorted_pages(&cluster);
    drop(cluster);

    let (hub, members) = (Server::start(), [(); MEMBERS].map(|()| Server::start_with(&BARE)));
    let mut expected = 0;
    for (index, member) in members.iter().enumerate() {
        expected += fill(member, count / MEMBERS);
        hub.join(&format!("m{index}"), member, value!({}));
    }
    load_mirror(&hub);
    compare(&format!("A fleet of {MEMBERS}"), &hub, &format!("/fleet{PODS}"), count, expected, theirs);
    println!("{pages}");
}
