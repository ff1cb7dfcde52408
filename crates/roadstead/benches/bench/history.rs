//! What recording the objects' history costs a write.

use std::cell::Cell;
use std::time::Duration;

use crate::harness::{Etcd, Server, value};
use crate::load::scaled;
use crate::objects::{self, Template, number};
use crate::speed::{PODS, fill_with_pods};
use crate::traffic::{Ask, JSON, Pressure, Traffic, ask, press};

const MERGE: &str = "application/merge-patch+json";

/// A server with history and one without take this many short turns, since the machine's speed drifts by more than they differ.
const TURNS: usize = 30;
const TURN: Duration = Duration::from_millis(250);

pub fn run() {
    println!(
        "| | A second, off | On | Change, % | Server's CPU, µs, off | On | Change, % |\n|---|--:|--:|--:|--:|--:|--:|"
    );
    for backend in ["embedded", "etcd"] {
        for concurrency in [64, 1] {
            let sides = ["0", "24h"].map(|retention| Side::start(backend, retention));
            let pod = Template::json(|number| objects::pod(&format!("new-{number}")));
            let [updates, creates] =
                [compare(&sides, concurrency, update), compare(&sides, concurrency, |index| pod.post(PODS, index))];
            println!("| Creates, {concurrency} at a time, {backend} | {creates} |");
            println!("| Updates, {concurrency} at a time, {backend} | {updates} |");
        }
    }
}

/// A server with pods to update.
struct Side {
    server: Server,
    _etcd: Option<Etcd>,
    /// How many requests it has had.
    sent: Cell<usize>,
}

impl Side {
    fn start(backend: &str, retention: &str) -> Self {
        let etcd = (backend == "etcd").then(|| Etcd::start(1));
        let mut flags = vec!["--disable-admission-plugins=ServiceAccount", "--history-retention", retention];
        if let Some(etcd) = &etcd {
            flags.extend(["--etcd-servers", &etcd.urls[0]]);
        }
        let server = Server::start_with(&flags);
        fill_with_pods(&server, scaled(2000));
        Self { server, _etcd: etcd, sent: Cell::new(0) }
    }

    fn take_turn(&self, concurrency: usize, request: impl Fn(usize) -> Ask) -> Traffic {
        let pressure = Pressure { concurrency, http2: true, duration: TURN };
        press(&self.server, pressure, |_| request(self.sent.replace(self.sent.get() + 1)))
    }
}

fn update(index: usize) -> Ask {
    let patch = value!({"metadata": {"labels": {"round": index.to_string()}}});
    ask("PATCH", &format!("{PODS}/{}", number(index % scaled(2000))), JSON, MERGE, patch.to_string())
}

/// The cells of a row: the rates, and then the CPU times.
fn compare(sides: &[Side; 2], concurrency: usize, request: impl Fn(usize) -> Ask) -> String {
    let mut turns = [Vec::new(), Vec::new()];
    for turn in 0..2 * scaled(TURNS) {
        // Each goes first in every other pair.
        let side = turn.div_ceil(2) % 2;
        turns[side].push(sides[side].take_turn(concurrency, &request));
    }

    let rate = |turns: &Vec<Traffic>| turns.iter().map(|turn| turn.rate).sum::<f64>() / turns.len() as f64;
    let cost = |turns: &Vec<Traffic>| {
        turns.iter().map(|turn| turn.rate * turn.cpu_micros).sum::<f64>() / turns.len() as f64 / rate(turns)
    };
    let cells = |[off, on]: [f64; 2]| format!("{off:.0} | {on:.0} | {:+.1}", (on / off - 1.0) * 100.0);
    format!("{} | {}", cells(turns.each_ref().map(rate)), cells(turns.each_ref().map(cost)))
}
