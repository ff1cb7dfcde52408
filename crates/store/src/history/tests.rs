//! What history keeps, on a clock of the test's own.

use super::*;
use crate::publisher::Publisher;
use crate::snapshot::State;
use crate::tests::{body, putting};
use crate::txn::Draft;

const BUDGET: usize = 100_000;
const CEILING: usize = 1_000_000;
const LARGE: usize = 10_000;

struct Bench {
    history: History,
    draft: Draft,
    now: Instant,
}

impl Bench {
    fn new() -> Self {
        let quota = Some((CEILING - BUDGET) as u64 * CEILING_DIVISOR);
        let options = Options { history_bytes: BUDGET, quota, ..Options::default() };
        let draft = Publisher::new(State::new(Revision::FIRST, Vec::new(), &[]), &options).draft();
        Self { history: History::new(Revision::FIRST, &options), draft, now: Instant::now() }
    }

    fn write(&mut self, path: &str, size: usize, times: usize) {
        for _ in 0..times {
            self.draft.commit(putting(path, body(&"x".repeat(size)))).unwrap();
            self.history.extend(std::mem::take(&mut self.draft.changes), self.now);
            self.history.trim(self.now);
        }
    }

    fn wait(&mut self, seconds: u64) {
        self.now += Duration::from_secs(seconds);
        self.history.trim(self.now);
    }

    fn is_whole(&self, resource: &str, namespace: Option<&str>) -> bool {
        self.history.floor(Some(resource), namespace) == Revision::FIRST
    }
}

#[test]
fn a_change_stays_for_the_whole_age() {
    let mut bench = Bench::new();
    for pause in [1, 99, 0] {
        bench.write("pods/a/x", 0, 1);
        bench.wait(pause);
    }
    for (pause, kept) in [(201, 3), (99, 1), (10, 0)] {
        bench.wait(pause);
        assert_eq!(bench.history.after(None, Revision::FIRST).count(), kept);
    }
    assert_eq!(bench.history.bytes, 0);
}

#[test]
fn a_busy_resource_takes_nothing_from_one_within_its_share() {
    let mut bench = Bench::new();
    bench.write("pods/a/x", LARGE, 4);
    bench.write("secrets/a/x", LARGE, 100);
    assert!(bench.is_whole("pods", None) && !bench.is_whole("secrets", None));
    assert!((BUDGET - 2 * LARGE..=BUDGET).contains(&bench.history.bytes));
}

#[test]
fn what_clients_read_keeps_a_minute_beyond_the_budget_and_no_longer() {
    let mut bench = Bench::new();
    bench.write("pods/a/x", LARGE, 4);
    bench.history.note_reader("secrets", bench.now);
    bench.write("secrets/a/x", LARGE, 50);
    bench.wait(59);
    assert!(bench.is_whole("secrets", None) && bench.is_whole("pods", None));

    bench.history.note_reader("secrets", bench.now);
    bench.wait(7);
    assert!(bench.history.bytes <= BUDGET);
}

#[test]
fn at_the_ceiling_only_the_namespace_that_wrote_most_loses_history() {
    let mut bench = Bench::new();
    bench.history.note_reader("secrets", bench.now);
    bench.write("secrets/quiet/x", LARGE, 20);
    for _ in 0..300 {
        bench.write("secrets/busy/x", LARGE, 1);
        assert!(bench.history.bytes <= CEILING);
    }
    assert_eq!([Some("quiet"), Some("busy"), None].map(|it| bench.is_whole("secrets", it)), [true, false, false]);
    let kept = bench.history.after(None, Revision::FIRST).filter(|change| change.key().namespace == "quiet");
    assert_eq!(kept.count(), 20);
}

#[test]
fn the_changes_of_all_resources_come_in_order() {
    let mut bench = Bench::new();
    for path in ["pods/a/x", "nodes/n", "secrets/a/x", "nodes/n", "pods/a/x"] {
        bench.write(path, 0, 1);
    }
    assert!(bench.history.after(None, Revision(2)).map(|change| change.revision.0).eq(3..=6));
}
