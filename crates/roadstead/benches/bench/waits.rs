//! What waits cost while nothing changes, and how soon they answer when something does.

use std::time::{Duration, Instant};

use futures_util::future::{join, join_all};
use tokio::time::sleep;

use crate::harness::{Running, Server, value};
use crate::load::scaled;
use crate::objects::{Template, number};
use crate::traffic::{JSON, Link, ask, drive, get, send_all};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const WAITS_A_CONNECTION: usize = 100;

/// 5,000 waits, each for the deletion of another object.
pub fn idle() {
    let (server, count) = (Server::start(), scaled(5000));
    let window = Duration::from_millis(scaled(30_000) as u64);
    let map = Template::json(|number| value!({"metadata": {"name": number}}));
    send_all(&server, count, |index| map.post(MAPS, index));
    let rest = async |what: &str| {
        // Long enough for the work before it to have died down.
        sleep(window / 10).await;
        let before = server.usage();
        sleep(window).await;
        let after = server.usage();
        let share = (after.cpu_seconds - before.cpu_seconds) / window.as_secs_f64() * 100.0;
        println!("{what}: {share:.2}% of a core over {window:?}, {:.0} MiB", after.resident_mib);
    };
    drive(async {
        rest("no waits").await;
        let mut links = Vec::new();
        while links.len() < count {
            links.extend(Link::open(&server, WAITS_A_CONNECTION, true).await);
        }
        let waiting = join_all(links[..count].iter_mut().enumerate().map(async |(index, link)| {
            link.call(get(&format!("{MAPS}/{}?waitFor=deleted", number(index)), JSON)).await;
            Instant::now()
        }));
        let deleting = async {
            while open_waits(&server) < count {
                sleep(Duration::from_millis(50)).await;
            }
            rest(&format!("{count} waits")).await;
            // Opened only now, as the server hangs up on a connection that sends no first request.
            let (mut deleter, began) = (Link::open(&server, 1, false).await.remove(0), Instant::now());
            deleter.call(ask("DELETE", MAPS, JSON, JSON, "")).await;
            began
        };
        let (ends, began) = join(waiting, deleting).await;
        println!("all objects deleted and all waits answered in {:.2?}", ends.into_iter().max().unwrap() - began);
    });
}

fn open_waits(server: &Server) -> usize {
    // The harness's client blocks, which it may not do on this thread.
    std::thread::scope(|scope| scope.spawn(|| server.long_running_requests()).join().unwrap())
}
