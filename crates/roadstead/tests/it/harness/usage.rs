//! What a server costs, as Linux counts it.

use std::fs;
use std::ops::Deref;

use super::{Endpoint, Process, Reference, Server};

/// The unit of the times in `/proc`.
const TICKS_A_SECOND: f64 = 100.0;

/// The sums over some processes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub cpu_seconds: f64,
    pub resident_mib: f64,
    pub peak_mib: f64,
}

impl Usage {
    pub fn of<'a>(processes: impl IntoIterator<Item = &'a Process>) -> Self {
        let mut usage = Self::default();
        for process in processes {
            let read = |file| fs::read_to_string(format!("/proc/{}/{file}", process.id())).unwrap();
            let (stat, status) = (read("stat"), read("status"));
            let user_and_system = stat.rsplit_once(')').unwrap().1.split_whitespace().skip(11).take(2);
            let mebibytes = |name| {
                let amount = status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
                amount.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.0
            };
            usage.cpu_seconds +=
                user_and_system.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_A_SECOND;
            usage.resident_mib += mebibytes("VmRSS:");
            usage.peak_mib += mebibytes("VmHWM:");
        }
        usage
    }
}

/// Roadstead, or kube-apiserver with its etcd.
pub trait Running: Deref<Target = Endpoint> {
    fn usage(&self) -> Usage;
}

impl Running for Server {
    fn usage(&self) -> Usage {
        Usage::of([self.process()])
    }
}

impl Running for Reference {
    fn usage(&self) -> Usage {
        Usage::of([&self.server, self.etcd.process(0)])
    }
}
