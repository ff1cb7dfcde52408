//! The same work on Roadstead and on kube-apiserver with etcd, one after the other.

use std::thread::sleep;
use std::time::{Duration, Instant};

use futures_util::future::{join, join_all};
use http_body_util::BodyExt;

use crate::chart;
use crate::harness::{Endpoint, Reference, Running, Server, eventually, value};
use crate::load::scaled;
use crate::objects::{self, Template, number};
use crate::traffic::{Ask, JSON, Link, Pressure, Traffic, ask, drive, get, press, send_all};

const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";
const TABLE: &str = "application/json;as=Table;g=meta.k8s.io;v=v1";
const STRATEGIC: &str = "application/strategic-merge-patch+json";
const APPLY: &str = "application/apply-patch+yaml";

pub const PODS: &str = "/api/v1/namespaces/full/pods";
const NEW_PODS: &str = "/api/v1/namespaces/new/pods";
const WIDGETS: &str = "/apis/example.com/v1/namespaces/full/widgets";

/// One row of the result, for one server.
struct Figure {
    name: &'static str,
    amount: f64,
    /// For a rate, of which more is better. Of any other amount less is.
    traffic: Option<Traffic>,
}

struct Run<S> {
    server: S,
    figures: Vec<Figure>,
}

impl<S: Running> Run<S> {
    fn note(&mut self, name: &'static str, amount: f64) {
        self.figures.push(Figure { name, amount, traffic: None });
    }

    fn press(&mut self, name: &'static str, concurrency: usize, request: impl Fn(usize) -> Ask) {
        let duration = Duration::from_millis(scaled(4000) as u64);
        let traffic = press(&self.server, Pressure { concurrency, http2: name.contains("HTTP/2"), duration }, request);
        self.figures.push(Figure { name, amount: traffic.rate, traffic: Some(traffic) });
    }

    /// Times one request.
    fn time(&mut self, name: &'static str, request: Ask) {
        let milliseconds = drive(async {
            let mut links = Link::open(&self.server, 1, name.contains("HTTP/2")).await;
            let began = Instant::now();
            links[0].call(request).await;
            began.elapsed().as_secs_f64() * 1e3
        });
        self.note(name, milliseconds);
    }
}

pub fn run() {
    let ours = measure(|| Server::start_with(&["--disable-admission-plugins=ServiceAccount"]));
    let theirs = measure(Reference::start);
    println!("| | Roadstead | kube-apiserver | Times better | In CPU | At p99 | MB/s |\n|---|--:|--:|--:|--:|--:|--:|");
    let mut bars = Vec::new();
    for (ours, theirs) in ours.iter().zip(&theirs) {
        let (ratio, details) = match ours.traffic.as_ref().zip(theirs.traffic.as_ref()) {
            Some((a, b)) => {
                let (cpu, p99) = (b.cpu_micros / a.cpu_micros, b.p99_micros / a.p99_micros);
                (a.rate / b.rate, format!("{cpu:.1} | {p99:.1} | {:.0}", a.megabytes_a_second))
            }
            None => (theirs.amount / ours.amount, "| |".into()),
        };
        let [a, b] = [ours.amount, theirs.amount].map(|amount| format!("{amount:.*}", usize::from(amount < 100.0)));
        println!("| {} | {a} | {b} | {ratio:.1} | {details} |", ours.name);
        bars.push((ours.name, ratio));
    }
    let path = concat!(env!("CARGO_TARGET_TMPDIR"), "/speed.svg");
    std::fs::write(path, chart::bars("Times better than kube-apiserver 1.34 with etcd", &bars)).unwrap();
    println!("The chart is in {path}");
}

fn measure<S: Running>(start: impl Fn() -> S) -> Vec<Figure> {
    let mut starts = [(); 3].map(|()| {
        let began = Instant::now();
        (start(), began.elapsed()).1
    });
    starts.sort_unstable();
    let mut run = Run { server: start(), figures: Vec::new() };
    run.note("Start to ready, ms", starts[1].as_secs_f64() * 1e3);
    sleep(Duration::from_secs(2));
    run.note("Memory when idle, MiB", run.server.usage().resident_mib);
    for name in ["watched", "new"] {
        run.server.admin().post("/api/v1/namespaces", &value!({"metadata": {"name": name}})).ok();
    }
    run.note("CPU for a watch event, µs", fan_out(&run.server));
    let count = scaled(10_000);
    read(&mut run, count);
    write(&mut run, count);
    custom(&mut run);
    run.figures
}

/// Creates pods in [`PODS`], a hundredth of them in each shard.
pub fn fill_with_pods(server: &Endpoint, count: usize) {
    server.admin().post("/api/v1/namespaces", &value!({"metadata": {"name": "full"}})).ok();
    send_all(server, count, |index| {
        let mut pod = objects::pod(&number(index));
        pod.set("metadata.labels.shard", (index % 100).to_string());
        ask("POST", PODS, JSON, JSON, pod.to_string())
    });
}

/// `resourceVersion=0` lets kube-apiserver answer from its cache.
fn read(run: &mut Run<impl Running>, count: usize) {
    fill_with_pods(&run.server, count);
    let (one, all) = (format!("{PODS}/{}?resourceVersion=0", number(0)), format!("{PODS}?resourceVersion=0"));
    let some = format!("{all}&labelSelector=shard%3D7");
    run.press("Gets a second", 32, |_| get(&one, JSON));
    run.press("Lists of 10,000 pods", 2, |_| get(&all, JSON));
    run.press("Lists of 100 by label", 8, |_| get(&some, JSON));
    run.note("Memory with 10,000 pods, MiB", run.server.usage().resident_mib);
    run.press("Gets, protobuf on HTTP/2", 32, |_| get(&one, PROTOBUF));
    run.time("First list, protobuf on HTTP/2, ms", get(&all, PROTOBUF));
    run.press("Lists, protobuf on HTTP/2", 2, |_| get(&all, PROTOBUF));
    run.time("First list as a table, ms", get(&all, TABLE));
    run.press("Lists as a table", 2, |_| get(&all, TABLE));
}

fn write(run: &mut Run<impl Running>, count: usize) {
    let path = |index: usize, rest| format!("{PODS}/{}{rest}", number(index % count));
    let patch = Template::json(objects::readiness);
    run.press("Status patches", 64, |index| ask("PATCH", &path(index, "/status"), JSON, STRATEGIC, patch.with(index)));
    let spec = objects::pod("")["spec"].to_string();
    run.press("Server-side applies", 64, |index| {
        let metadata = value!({"name": number(index % count), "annotations": {"round": number(index)}});
        let body = format!(r#"{{"apiVersion":"v1","kind":"Pod","metadata":{metadata},"spec":{spec}}}"#);
        ask("PATCH", &path(index, "?fieldManager=applier"), JSON, APPLY, body)
    });
    let pod = Template::json(objects::pod);
    run.press("Creates", 64, |index| pod.post(NEW_PODS, index));
    let pod = Template::protobuf_pod(|number| objects::pod(&format!("p{number}")));
    run.press("Creates, protobuf on HTTP/2", 64, |index| ask("POST", NEW_PODS, PROTOBUF, PROTOBUF, pod.with(index)));
}

fn custom(run: &mut Run<impl Running>) {
    let admin = run.server.admin();
    admin.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &objects::widget_crd()).ok();
    // kube-apiserver holds up creates during a definition's first seconds.
    let began = Instant::now();
    eventually("widgets are served", || admin.get(WIDGETS).code == 200 && began.elapsed() > Duration::from_secs(6));
    let widget = Template::json(objects::widget);
    send_all(&run.server, scaled(1000), |index| widget.post(WIDGETS, index));
    run.press("Lists of 1,000 custom objects", 2, |_| get(&format!("{WIDGETS}?resourceVersion=0"), JSON));
    run.press("Creates of custom objects", 64, |index| widget.post(WIDGETS, 1000 + index));
}

/// The server's CPU time for each event that 200 watchers receive, in microseconds.
fn fan_out(server: &impl Running) -> f64 {
    const WATCHED: &str = "/api/v1/namespaces/watched/pods";
    let (watchers, writes, pod) = (200, scaled(300), Template::json(objects::pod));
    let path = watch_from_now(server, WATCHED);
    drive(async {
        let mut links = Link::open(server, watchers + 1, false).await;
        let (writer, links) = links.split_first_mut().unwrap();
        let watches = join_all(links.iter_mut().map(|link| link.begin(get(&path, JSON)))).await;
        let before = server.usage();
        let reading = join_all(watches.into_iter().map(async |mut events| {
            let mut lines = 0;
            while lines < writes {
                let bytes = events.frame().await.unwrap().unwrap().into_data().unwrap();
                lines += bytes.iter().filter(|byte| **byte == b'\n').count();
            }
        }));
        let writing = async {
            for index in 0..writes {
                writer.call(pod.post(WATCHED, index)).await;
            }
        };
        join(reading, writing).await;
        (server.usage().cpu_seconds - before.cpu_seconds) / (watchers * writes) as f64 * 1e6
    })
}

/// The path that watches a collection from its present version.
pub fn watch_from_now(server: &Endpoint, collection: &str) -> String {
    let list = server.admin().get(&format!("{collection}?limit=1")).ok();
    format!("{collection}?watch=1&resourceVersion={}", list.resource_version())
}
