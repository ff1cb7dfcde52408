use super::*;
use crate::batch::Expiry;
use crate::runtime::bench::Bench;
use crate::simulation::tests::cluster;
use crate::simulation::{Scheduler, SimulatedKubelet};

const SIMULATE: &str = "roadstead.dev/simulate";

pub(crate) fn job_spec(simulate: &str, mut spec: Value) -> Value {
    spec.entry("template").set_annotation(SIMULATE, simulate);
    spec.set("template.spec.containers", value!([{"name": "app", "image": "app"}]));
    spec.set_default("template.spec.restartPolicy", "Never");
    spec
}

/// Runs Jobs on the simulated nodes until nothing changes, and returns when they ask to be woken.
pub(crate) async fn work(bench: &Bench) -> Option<Timestamp> {
    loop {
        let changes = || [PODS, JOBS].map(|resource| bench.world().snapshot.changed_at(resource));
        let (before, wake_at) = (changes(), bench.settle(&Jobs).await);
        bench.settle(&Scheduler::default()).await;
        bench.settle(&SimulatedKubelet::default()).await;
        if changes() == before {
            return wake_at;
        }
    }
}

async fn start(simulate: &str, spec: Value) -> (Bench, Key) {
    let bench = cluster(1).await;
    let key = bench.given(JOBS, value!({"metadata": {"name": "job"}, "spec": job_spec(simulate, spec)})).await;
    work(&bench).await;
    (bench, key)
}

fn pods(bench: &Bench) -> Vec<Key> {
    bench.world().all(PODS).map(|pod| pod.key().clone()).collect()
}

/// Lets the live pod of an index end as `simulate` says.
async fn end(bench: &Bench, index: i64, simulate: &str) {
    let is_meant = |pod: &Record| JobPod::of(pod).facts.index == Some(index) && JobPod::of(pod).state.is_active();
    let pod = bench.world().all(PODS).find(is_meant).unwrap();
    bench.change(pod.key(), value!({"metadata": {"annotations": {SIMULATE: simulate}}})).await;
    work(bench).await;
}

/// Lets time pass until the Job waits for nothing, and compares how it ended and these fields of its status.
async fn check((mut bench, key): (Bench, Key), end: &str, expected: Value) {
    while let Some(time) = work(&bench).await {
        bench.now = time;
    }
    let job = bench.get(&key);
    let ends = ["Complete", "Failed"].iter().filter_map(|kind| job.condition(kind));
    assert_eq!(ends.map(|end| end["reason"].str()).collect::<String>(), end, "{job}");
    for (field, value) in expected.entries().iter() {
        assert_eq!(&job["status"][field], value, "{field} of {job}");
    }
    assert!(end.is_empty() || pods(&bench).iter().all(|pod| !bench.get(pod).has_finalizer(FINALIZER)));
}

#[tokio::test]
async fn a_job_runs_just_as_many_pods_as_it_needs() {
    for (spec, expected) in [
        (value!({"completions": 5, "parallelism": 2}), value!({"succeeded": 5, "failed": null})),
        (value!({"parallelism": 3}), value!({"succeeded": 3})),
        (value!({"completions": 0, "suspend": true}), value!({"succeeded": null})),
        (value!({"completions": 4, "completionMode": "Indexed"}), value!({"succeeded": 4, "completedIndexes": "0-3"})),
    ] {
        check(start("", spec).await, "CompletionsReached", expected).await;
    }
    let foreign = start("", value!({"managedBy": "example.com/queue"})).await;
    check(foreign, "", value!({"startTime": null, "succeeded": null})).await;
}

#[tokio::test]
async fn a_job_fails_by_its_limits_and_its_policy() {
    let policy = value!({"rules": [{"action": "FailJob", "onExitCodes": {"operator": "In", "values": [42]}}]});
    for (simulate, spec, end, failed) in [
        ("crash", value!({"backoffLimit": 2}), "BackoffLimitExceeded", 3),
        ("crash", value!({"template": {"spec": {"restartPolicy": "OnFailure"}}}), "BackoffLimitExceeded", 1),
        ("unready", value!({"activeDeadlineSeconds": 30, "parallelism": 2}), "DeadlineExceeded", 2),
        ("exit=42", value!({"podFailurePolicy": &policy}), "PodFailurePolicy", 1),
        ("exit=41", value!({"podFailurePolicy": &policy}), "BackoffLimitExceeded", 7),
    ] {
        check(start(simulate, spec).await, end, value!({"failed": failed, "active": null})).await;
    }
}

#[tokio::test]
async fn the_pause_after_a_failure_doubles() {
    let (mut bench, _) = start("crash", value!({})).await;
    for pause in [10, 20, 40] {
        let wake_at = work(&bench).await.unwrap();
        assert_eq!(wake_at.as_second() - bench.now.as_second(), pause);
        bench.now = wake_at;
    }
}

fn indexed(field: &str, value: Value) -> Value {
    value!({"completions": 3, "parallelism": 3, "completionMode": "Indexed", (field): value})
}

#[tokio::test]
async fn each_index_has_its_own_retries_even_if_its_failed_pod_is_deleted() {
    let (mut bench, key) = start("unready", indexed("backoffLimitPerIndex", value!(1))).await;
    for (index, simulate) in [(0, ""), (1, "crash"), (2, "")] {
        end(&bench, index, simulate).await;
    }
    bench.delete(&pods(&bench)[1], Default::default()).await;
    bench.now = work(&bench).await.unwrap();
    work(&bench).await;
    end(&bench, 1, "crash").await;
    check((bench, key), "FailedIndexes", value!({"completedIndexes": "0,2", "failedIndexes": "1", "failed": 2})).await;
}

#[tokio::test]
async fn a_success_policy_ends_the_other_pods_without_counting_them() {
    let run = start("unready", indexed("successPolicy", value!({"rules": [{"succeededIndexes": "1"}]}))).await;
    end(&run.0, 1, "").await;
    check(run, "SuccessPolicy", value!({"succeeded": 1, "failed": null, "active": null})).await;
}

#[tokio::test]
async fn a_deleted_pod_counts_as_failed_but_a_suspended_one_does_not() {
    let (bench, key) = start("unready", value!({"parallelism": 2})).await;
    bench.delete(&pods(&bench)[0], Default::default()).await;
    work(&bench).await;
    for (suspend, left) in [(true, 0), (false, 2)] {
        bench.change(&key, value!({"spec": {"suspend": suspend}})).await;
        work(&bench).await;
        assert_eq!((pods(&bench).len(), bench.get(&key).condition_holds("Suspended")), (left, suspend));
    }
    check((bench, key), "", value!({"failed": 1, "active": 2})).await;
}

#[tokio::test]
async fn the_pods_of_a_deleted_job_lose_their_finalizer() {
    let (bench, key) = start("unready", value!({})).await;
    bench.delete(&key, Default::default()).await;
    bench.change(&key, value!({"metadata": {"finalizers": null}})).await;
    work(&bench).await;
    assert!(bench.get(&key).is_null() && !bench.get(&pods(&bench)[0]).has_finalizer(FINALIZER));
}

#[tokio::test]
async fn a_finished_job_expires() {
    let (mut bench, key) = start("", value!({"ttlSecondsAfterFinished": 60})).await;
    let expiry = bench.settle(&Expiry).await.unwrap();
    assert_eq!((expiry.as_second() - bench.now.as_second(), bench.get(&key).is_deleting()), (60, false));
    bench.now = expiry;
    bench.settle(&Expiry).await;
    assert!(bench.get(&key).is_deleting());
}

#[derive(Debug)]
struct Everything;

impl crate::ManagedElsewhere for Everything {
    fn claims(&self, _: &roadstead_api::Api, _: &roadstead_store::Snapshot, _: &Record) -> bool {
        true
    }
}

#[tokio::test]
async fn a_job_that_is_managed_elsewhere_gives_up_its_pods() {
    let (mut bench, key) = start("unready", value!({})).await;
    let before = bench.get(&key);
    bench.restart_beside(Everything);
    work(&bench).await;
    assert_eq!((pods(&bench), bench.get(&key)), (Vec::new(), before));
}
