//! Whether cost follows the job: the server's CPU for each step of a job at one size and at ten times it, and how long
//! `/livez` takes meanwhile.

mod jobs;

use std::thread;
use std::time::{Duration, Instant};

use crate::harness::{Running, Server};
use crate::load::{percentile, scaled};

const SIZE: usize = 200;

/// Linux counts CPU in hundredths of a second, so the small job is run several times.
const SMALL_RUNS: usize = 4;

const PROBE_PAUSE: Duration = Duration::from_millis(5);

/// Sets up a job of this size on a server of its own, and has the meter measure its steps.
type Job = fn(usize, &mut Meter);

const JOBS: &[(&str, Job)] = &[
    ("A pod of a Deployment's rollout, one at a time", jobs::deployment),
    ("… behind a Service, a budget and a quota", jobs::deployment_in_service),
    ("A pod of a StatefulSet's rollout", jobs::stateful_set),
    ("A pod of a DaemonSet's rollout", jobs::daemon_set),
    ("A pod of a Job, one at a time", jobs::job),
    ("A pod beside as many Services", jobs::pods_beside_services),
    ("A Deployment and its Service among as many", jobs::applications),
    ("A CRD among as many", jobs::definitions),
    ("A pod scheduled on as many nodes", jobs::scheduling),
    ("… with anti-affinity and topology spread", jobs::scheduling_apart),
    ("A link of a chain deleted in the foreground", jobs::chain),
];

#[derive(Default)]
struct Meter {
    steps: usize,
    cpu_seconds: f64,
    probes: Vec<Duration>,
}

impl Meter {
    fn measure(&mut self, server: &Server, steps: usize, work: impl FnOnce() + Send) {
        let prober = server.admin();
        assert_eq!(prober.get("/livez").code, 200);
        let before = server.usage().cpu_seconds;
        thread::scope(|scope| {
            let worker = scope.spawn(work);
            while !worker.is_finished() {
                let began = Instant::now();
                assert_eq!(prober.get("/livez").code, 200);
                self.probes.push(began.elapsed());
                thread::sleep(PROBE_PAUSE);
            }
        });
        self.cpu_seconds += server.usage().cpu_seconds - before;
        self.steps += steps;
    }

    fn milliseconds_a_step(&self) -> f64 {
        self.cpu_seconds * 1e3 / self.steps as f64
    }
}

pub fn run() {
    let (size, only) = (scaled(SIZE), std::env::var("BENCH_ONLY").unwrap_or_default());
    println!("| CPU for each step, ms | At {size} | At {} | Times as much | `/livez` at p99, ms |", 10 * size);
    println!("|---|--:|--:|--:|--:|");
    for (name, job) in JOBS.iter().filter(|(name, _)| name.contains(&only)) {
        let (mut small, mut large) = (Meter::default(), Meter::default());
        (0..SMALL_RUNS).for_each(|_| job(size, &mut small));
        job(10 * size, &mut large);

        large.probes.sort_unstable();
        let livez = percentile(&large.probes, 99) / 1e3;
        let (small, large) = (small.milliseconds_a_step(), large.milliseconds_a_step());
        println!("| {name} | {small:.2} | {large:.2} | {:.2} | {livez:.1} |", large / small);
    }
}
