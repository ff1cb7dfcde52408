//! What recording the objects' history costs a write.

use std::time::Duration;

use crate::harness::{Etcd, Server, value};
use crate::load::scaled;
use crate::objects::{self, Template, number};
use crate::speed::{PODS, fill_with_pods};
use crate::traffic::{Ask, JSON, Pressure, Traffic, ask, press};

const MERGE: &str = "application/merge-patch+json";
const WORK: [&str; 4] = ["Creates", "Updates", "Creates, one at a time", "Updates, one at a time"];

/// Runs with and without history take turns, and the best of each counts, since the difference is less than the noise.
const ROUNDS: usize = 3;

pub fn run() {
    println!(
        "| | A second, off | On | Change, % | Server's CPU, µs, off | On | Change, % |\n|---|--:|--:|--:|--:|--:|--:|"
    );
    for backend in ["embedded", "etcd"] {
        let rounds = [(); ROUNDS].map(|()| ["0", "24h"].map(|retention| measure(backend, retention)));
        for (index, work) in WORK.iter().enumerate() {
            let runs = |side: usize| rounds.iter().map(move |round| &round[side][index]);
            let rates = [0, 1].map(|side| runs(side).map(|run| run.rate).fold(0.0, f64::max));
            let costs = [0, 1].map(|side| runs(side).map(|run| run.cpu_micros).fold(f64::MAX, f64::min));
            let cells = |[off, on]: [f64; 2]| format!("{off:.0} | {on:.0} | {:+.1}", (on / off - 1.0) * 100.0);
            println!("| {work}, {backend} | {} | {} |", cells(rates), cells(costs));
        }
    }
}

/// The traffic for each kind of [`WORK`].
fn measure(backend: &str, retention: &str) -> [Traffic; 4] {
    let etcd = (backend == "etcd").then(|| Etcd::start(1));
    let mut flags = vec!["--disable-admission-plugins=ServiceAccount", "--history-retention", retention];
    if let Some(etcd) = &etcd {
        flags.extend(["--etcd-servers", &etcd.urls[0]]);
    }
    let server = Server::start_with(&flags);
    let count = scaled(2000);
    fill_with_pods(&server, count);

    let duration = Duration::from_millis(scaled(3000) as u64);
    let creates = |concurrency: usize| {
        let pod = Template::json(|number| objects::pod(&format!("c{concurrency}-{number}")));
        press(&server, Pressure { concurrency, http2: false, duration }, |index| pod.post(PODS, index))
    };
    let updates = |concurrency: usize| {
        let update = |index: usize| -> Ask {
            let patch = value!({"metadata": {"labels": {"round": format!("{concurrency}-{index}")}}});
            ask("PATCH", &format!("{PODS}/{}", number(index % count)), JSON, MERGE, patch.to_string())
        };
        press(&server, Pressure { concurrency, http2: false, duration }, update)
    };
    [creates(64), updates(64), creates(1), updates(1)]
}
