//! Putting load on a server, and timing it.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use crate::harness::{ADMIN_TOKEN, Endpoint, Value, run};

/// A benchmark's size, shrunk by the fraction in `BENCH_SCALE` for a quick trial.
pub fn scaled(size: usize) -> usize {
    let scale = std::env::var("BENCH_SCALE").map_or(1.0, |text| text.parse::<f64>().expect("BENCH_SCALE is a number"));
    ((size as f64 * scale) as usize).max(1)
}

/// Creates `count` objects, over enough connections that they share their commits.
pub fn fill(server: &Endpoint, collection: &str, count: usize, object: impl Fn(usize) -> Value + Sync) {
    const CONNECTIONS: usize = 32;
    thread::scope(|scope| {
        for first in 0..CONNECTIONS {
            let (admin, object) = (server.admin(), &object);
            scope.spawn(move || {
                (first..count).step_by(CONNECTIONS).for_each(|index| drop(admin.post(collection, &object(index)).ok()))
            });
        }
    });
}

/// How long each of `count` gets takes, one after the other with a pause between them; sorted.
pub fn latencies(server: &Endpoint, token: &str, path: &str, count: usize, pause: Duration) -> Vec<Duration> {
    let request = format!("GET {path} HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer {token}\r\n\r\n");
    let mut stream = BufReader::new(server.connect());
    let mut get = || {
        thread::sleep(pause);
        let began = Instant::now();
        stream.get_mut().write_all(request.as_bytes()).unwrap();
        let head: Vec<_> = stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        assert_eq!(head[0], "HTTP/1.1 200 OK");
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        stream.read_exact(&mut vec![0; length.parse().unwrap()]).unwrap();
        began.elapsed()
    };
    get();
    let mut times: Vec<_> = std::iter::repeat_with(get).take(count).collect();
    times.sort_unstable();
    times
}

/// The requests a second that wrk gets through as the administrator.
pub fn wrk_rate(url: &str, connections: usize, seconds: usize, flags: &[&str]) -> f64 {
    let mut wrk = Command::new("wrk");
    wrk.args(["-t1", &format!("-c{connections}"), &format!("-d{}s", scaled(seconds)), "--timeout=20s"]);
    let report = run(wrk.args(["-H", &format!("Authorization: Bearer {ADMIN_TOKEN}")]).args(flags).arg(url)).ok();
    assert!(!report.contains("Non-2xx"), "{report}");
    report.lines().find_map(|line| line.strip_prefix("Requests/sec:")).unwrap().trim().parse().unwrap()
}

/// The given percentile of sorted times, in microseconds.
pub fn percentile(times: &[Duration], percent: usize) -> f64 {
    times[times.len() * percent / 100].as_secs_f64() * 1e6
}

/// How many seconds pass until `work` returns.
pub fn seconds(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64()
}
