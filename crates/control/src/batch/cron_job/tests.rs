use super::*;
use crate::batch::job::tests::{job_spec, work};
use crate::runtime::bench::Bench;
use crate::simulation::tests::cluster;

/// A CronJob for noon in Tokyo, which last ran on the first day of 2100.
async fn daily(bench: &Bench, mut spec: Value) -> Key {
    spec.set("schedule", "0 12 * * *");
    spec.set("timeZone", "Asia/Tokyo");
    spec.set("jobTemplate.spec", job_spec("", value!({})));
    let key = bench.given(CRON_JOBS, value!({"metadata": {"name": "cron"}, "spec": spec})).await;
    bench.change_status(&key, value!({"lastScheduleTime": "2100-01-01T03:00:00Z"})).await;
    key
}

/// Decides the CronJob at each of these times in January, and compares the days of the Jobs that there are in the end.
async fn check(spec: Value, jobs_finish: bool, times: &[&str], expected: &[&str]) {
    let mut bench = cluster(1).await;
    daily(&bench, spec).await;
    for time in times {
        bench.now = format!("2100-01-{time}:00Z").parse().unwrap();
        bench.settle_as(crate::accounts::user_of("cronjob-controller"), &CronJobs).await;
        if jobs_finish {
            work(&bench).await;
            bench.settle_as(crate::accounts::user_of("cronjob-controller"), &CronJobs).await;
        }
    }
    let world = bench.world();
    let runs: Vec<_> =
        world.all(JOBS).map(|job| world.read(&job).annotation(SCHEDULED_AT).unwrap().to_owned()).collect();
    let expected: Vec<_> = expected.iter().map(|day| format!("2100-01-{day}T12:00:00+09:00")).collect();
    assert_eq!(runs, expected);
}

#[tokio::test]
async fn only_the_last_missed_run_is_made_up_for_and_only_before_its_deadline() {
    check(value!({}), false, &["02T02:59"], &[]).await;
    check(value!({}), false, &["02T03:00", "02T04:00"], &["02"]).await;
    check(value!({}), false, &["20T02:00"], &["19"]).await;
    check(value!({"startingDeadlineSeconds": 120}), false, &["02T03:03", "03T03:01"], &["03"]).await;
    check(value!({"suspend": true}), false, &["02T03:00"], &[]).await;
}

#[tokio::test]
async fn runs_overlap_as_the_policy_says_and_few_are_kept() {
    let days = ["02T03:00", "03T03:00", "04T03:00"];
    for (policy, expected) in [("Allow", &["02", "03", "04"][..]), ("Forbid", &["02"]), ("Replace", &["04"])] {
        check(value!({"concurrencyPolicy": policy}), false, &days, expected).await;
    }
    check(value!({"concurrencyPolicy": "Forbid", "successfulJobsHistoryLimit": 2}), true, &days, &["03", "04"]).await;
    check(value!({"successfulJobsHistoryLimit": 0}), true, &days, &[]).await;
}

#[tokio::test]
async fn it_lists_its_run_and_sleeps_until_the_next() {
    let mut bench = cluster(0).await;
    let key = daily(&bench, value!({})).await;
    bench.now = "2100-01-02T05:00:00Z".parse().unwrap();
    assert_eq!(
        bench.settle_as(crate::accounts::user_of("cronjob-controller"), &CronJobs).await,
        "2100-01-03T03:00:00Z".parse().ok()
    );
    let status = bench.get(&key).take("status");
    assert_eq!(
        [&status["lastScheduleTime"], &status["active"][0]["name"]],
        [&value!("2100-01-02T03:00:00Z"), &value!("cron-68375700")]
    );
}
