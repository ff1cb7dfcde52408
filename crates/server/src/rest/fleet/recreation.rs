//! Refuses the deletions by which kubectl begins to replace an object, since `/fleet` would then refuse to create it.
//!
//! `apply` deletes for `--force` and for `--prune`, with the same request. But it prunes last, and only what it has
//! listed, while it lists nothing before that. The `Kubectl-Session` header tells one run from another.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};

use http::HeaderMap;
use parking_lot::Mutex;
use roadstead_api::Result;
use roadstead_model::Status;

use super::kubectl::command;

/// How many runs of kubectl are remembered. One that is forgotten is refused, and can be repeated.
const MAX_RUNS: usize = 1024;

/// The latest runs of `kubectl apply` that have begun to prune.
#[derive(Default)]
pub(super) struct Pruners {
    hasher: RandomState,
    runs: Mutex<VecDeque<u64>>,
}

impl Pruners {
    pub fn note_list(&self, headers: &HeaderMap) {
        let (Some("apply"), Some(run)) = (command(headers), self.run(headers)) else { return };
        let mut runs = self.runs.lock();
        if !runs.contains(&run) {
            runs.truncate(MAX_RUNS - 1);
            runs.push_front(run);
        }
    }

    /// 405 for a deletion that a creation would follow.
    pub fn check_deletion(&self, headers: &HeaderMap, name: &str) -> Result<()> {
        let is_pruning = || self.run(headers).is_some_and(|run| self.runs.lock().contains(&run));
        let command = match command(headers) {
            Some("apply") if is_pruning() => return Ok(()),
            Some(command @ ("apply" | "replace" | "auth reconcile")) => command,
            _ => return Ok(()),
        };
        let cluster = name.rsplit_once('@').map_or("NAME", |(_, cluster)| cluster);
        Err(Status::method_not_allowed(format_args!(
            "kubectl {command} would delete {name:?} to create it again, and /fleet creates no objects: \
             replace it through /clusters/{cluster}"
        )))
    }

    fn run(&self, headers: &HeaderMap) -> Option<u64> {
        headers.get("kubectl-session").map(|session| self.hasher.hash_one(session.as_bytes()))
    }
}
