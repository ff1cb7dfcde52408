//! Which pods a running Job creates, and which it deletes.

use std::cmp::Reverse;
use std::collections::HashSet;

use roadstead_api::Patch;
use roadstead_model::time::Timestamp;
use roadstead_model::value;

use super::JobView;
use super::ledger::{JobLedger, count};
use super::pod::{self, FINALIZER, JobPod};
use crate::batch::after;
use crate::pods::{create_pod, delete_pod};
use crate::{Plan, World, Write};

/// The pause after a failure, in seconds. It doubles with each further one.
const FIRST_PAUSE: i64 = 10;
const LONGEST_PAUSE: i64 = 600;

const MAX_CREATED_AT_ONCE: usize = 2048;

pub(super) fn adjust(world: &World, job: JobView<'_>, ledger: &JobLedger<'_>, plan: &mut Plan) {
    let (parallelism, succeeded) = (job.number("parallelism").unwrap_or(1), ledger.succeeded.total());
    let wanted = match job.completions() {
        _ if job.is_suspended() => 0,
        Some(completions) => parallelism.min(completions - succeeded),
        // The first success says that the queue of work is empty: the others finish, and none is added.
        None if succeeded > 0 => parallelism.min(count(&ledger.active)),
        None => parallelism,
    };
    let mut by_progress = ledger.active.clone();
    by_progress.sort_by_key(|JobPod { state, .. }| {
        (Reverse((!state.node.is_empty(), state.phase, state.is_ready())), state.created_at)
    });
    let (mut room, mut running_indexes) = (wanted, HashSet::new());
    let (kept, surplus): (Vec<_>, Vec<_>) = by_progress.into_iter().partition(|pod| {
        let mut has_own_index =
            || ledger.index_of(*pod).is_some_and(|it| !ledger.is_done(it) && running_indexes.insert(it));
        let stays = room > 0 && (!job.is_indexed() || has_own_index());
        room -= i64::from(stays);
        stays
    });
    // An adopted pod has no finalizer yet.
    plan.extend(kept.iter().filter(|pod| !pod.facts.is_tracked).map(|pod| set_tracked(pod, "finalizers")));
    delete_surplus(job, &surplus, plan);

    if job.waits_for_terminating() {
        room -= count(&ledger.terminating);
        running_indexes.extend(ledger.terminating.iter().filter_map(|pod| pod.facts.index));
    }
    if room > 0 && world.is_open(job.0.namespace()) {
        let room = usize::try_from(room).unwrap_or(usize::MAX).min(MAX_CREATED_AT_ONCE);
        create_pods(job, ledger, room, &running_indexes, world.now, plan.then());
    }
}

fn create_pods(
    job: JobView<'_>,
    ledger: &JobLedger<'_>,
    room: usize,
    running_indexes: &HashSet<i64>,
    now: Timestamp,
    plan: &mut Plan,
) {
    let mut is_due = |time: Option<Timestamp>| {
        // A back-off that ends later than the longest one could follows a failure that was dated by a wrong clock.
        let later = time.filter(|time| *time > now && *time <= after(now, 2 * LONGEST_PAUSE));
        later.into_iter().for_each(|time| plan.again_at(time));
        later.is_none()
    };
    let end_of_shared_pause = ledger.recent_failures.map(|(last, failures)| end_of_pause(last, failures));
    if job.retries_per_index().is_none() && !is_due(end_of_shared_pause) {
        return;
    }
    let pods: Vec<_> = if job.is_indexed() {
        let open = ledger.completed_indexes.missing_below(job.completions().unwrap_or(0));
        let open = open.filter(|index| !running_indexes.contains(index) && !ledger.is_done(*index));
        let pods = open.filter_map(|index| {
            let retry = ledger.retries.get(&index);
            is_due(retry.map(|(last, failures)| end_of_pause(last.facts.ended_at, failures.total())))
                .then(|| pod::indexed(job, index, retry.map(|(_, failures)| *failures).unwrap_or_default()))
        });
        pods.take(room).collect()
    } else {
        vec![pod::plain(job); room]
    };
    plan.extend(pods.into_iter().map(|pod| create_pod(job.0, pod)));
}

fn end_of_pause(last_failure: Timestamp, failures: i64) -> Timestamp {
    after(last_failure, (FIRST_PAUSE << (failures - 1).clamp(0, 16)).min(LONGEST_PAUSE))
}

/// Deletes pods that have done nothing wrong: the finalizer goes first, so that they do not count as failed.
pub(super) fn delete_surplus(job: JobView<'_>, pods: &[JobPod<'_>], plan: &mut Plan) {
    let tracked = pods.iter().filter(|pod| pod.facts.is_tracked);
    plan.extend(tracked.map(|pod| set_tracked(pod, "$deleteFromPrimitiveList/finalizers")));
    plan.then().extend(pods.iter().map(|pod| delete_pod(job.0, pod.record)));
}

/// Adds or removes the finalizer, as the patch's `directive` says, unless the pod has changed: it may have just ended.
fn set_tracked(pod: &JobPod<'_>, directive: &str) -> Write {
    let metadata = value!({"resourceVersion": pod.record.revision().to_string(), (directive): [FINALIZER]});
    Write::patch(pod.record.key().clone(), Patch::Strategic, value!({"metadata": metadata}))
}
