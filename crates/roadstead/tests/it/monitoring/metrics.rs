//! `/metrics`.

use std::collections::BTreeSet;

use super::*;
use crate::harness::{Certificate, Reference};

/// A sample of each family that kube-prometheus-stack's rules and dashboard for the API server read, and of those for webhooks.
const SHARED: [&str; 23] = [
    "aggregator_unavailable_apiservice",
    "apiserver_admission_webhook_admission_duration_seconds_bucket",
    "apiserver_admission_webhook_fail_open_count",
    "apiserver_admission_webhook_rejection_count",
    "apiserver_admission_webhook_request_total",
    "apiserver_client_certificate_expiration_seconds_bucket",
    "apiserver_request_sli_duration_seconds_bucket",
    "apiserver_request_sli_duration_seconds_count",
    "apiserver_request_terminations_total",
    "apiserver_request_total",
    "apiserver_storage_size_bytes",
    "go_goroutines",
    "kubernetes_build_info",
    "process_cpu_seconds_total",
    "process_max_fds",
    "process_open_fds",
    "process_resident_memory_bytes",
    "rest_client_requests_total",
    "workqueue_adds_total",
    "workqueue_depth",
    "workqueue_queue_duration_seconds_bucket",
    "workqueue_retries_total",
    "workqueue_work_duration_seconds_bucket",
];

/// The type of a family, the names of its labels, and the bounds of its buckets.
fn outline(page: &Page, name: &str) -> BTreeSet<String> {
    let family = name.strip_suffix("_bucket").unwrap_or(name);
    let kind = page.0.lines().filter(|line| line.starts_with(&format!("# TYPE {family} ")));
    let mut outline = BTreeSet::from_iter(kind.map(String::from));
    for line in page.samples(name, &[]) {
        outline.insert(name.into());
        let labels = line.split(['{', ',']).skip(1).filter_map(|label| label.split_once("=\""));
        for (label, rest) in labels {
            let bound = rest.split('"').next().and_then(|text| text.parse::<f32>().ok()).filter(|_| label == "le");
            outline.insert(format!("{label} {bound:?}"));
        }
    }
    outline
}

#[test]
fn the_families_that_dashboards_read_have_kube_apiservers_types_labels_and_buckets() {
    let (server, reference) = (busy_server(), Reference::start());
    exercise(&reference);
    let (ours, theirs) = (Page::of(&server), Page::of(&reference));
    for name in SHARED {
        assert!(ours.samples(name, &[]).next().is_some(), "{name} has no series");
        assert_eq!(outline(&ours, name), outline(&theirs, name));
    }
    assert!(ours.sum("apiserver_request_sli_duration_seconds_bucket", &[r#"le="1""#]) > 0.0);
}

#[test]
fn the_metrics_say_what_has_happened() {
    let server = busy_server();
    let page = Page::of(&server);
    for (name, parts, value) in [
        ("apiserver_admission_webhook_rejection_count", &["closed.example.com", "calling_webhook_error"][..], 1),
        ("apiserver_admission_webhook_fail_open_count", &["open.example.com"], 1),
        ("aggregator_unavailable_apiservice", &[], 1),
        ("aggregator_unavailable_apiservice_total", &["v1.example.com", "ServiceNotFound"], 1),
        ("apiserver_request_terminations_total", &[r#"code="504""#], 1),
        ("apiserver_request_total", &[r#"resource="operations""#, r#"verb="WATCH""#], 1),
        ("apiserver_request_sli_duration_seconds_count", &[r#"verb="WATCH""#], 0),
        ("roadstead_operations", &[r#"action="Settle",phase="Succeeded""#], 1),
        ("roadstead_backups_sent_total", &[], 1),
        ("roadstead_backup_last_size_bytes", &[], std::fs::metadata(server.dir.file("backup")).unwrap().len()),
        ("roadstead_store_healthy", &[], 1),
        ("roadstead_leader", &[], 1),
    ] {
        assert_eq!(page.sum(name, parts), value as f64, "{name} {parts:?}");
    }
    let time = |family: &str| page.sum(family, &[r#"resource="configmaps""#, r#"verb="POST""#]);
    assert!(time("apiserver_request_sli_duration_seconds_sum") < time("apiserver_request_duration_seconds_sum"));

    let checks = Page(server.admin().get("/metrics/slis").text());
    assert_eq!(checks.sum("kubernetes_healthcheck", &[r#"name="etcd",type="readyz""#]), 1.0);
    server.alice().get("/metrics/slis").refused(403, "cannot get path");
}

#[test]
fn a_key_counts_as_failing_for_as_long_as_its_writes_are_refused() {
    let server = Server::start();
    let failing = || Page::of(&server).sum("roadstead_controller_failing_keys", &["replicaset"]);
    server.kubectl("create quota none --hard=pods=0").ok();
    server.kubectl("create deployment web --image=web").ok();
    eventually("the ReplicaSet is failing", || failing() == 1.0);
    assert!(Page::of(&server).sum("rest_client_requests_total", &[r#"code="403""#]) > 0.0);
    server.kubectl("delete deployment web").ok();
    eventually("nothing is failing", || failing() == 0.0);
}

#[test]
fn the_storage_quota_shows_its_use_and_its_refusals() {
    let server = Server::start_with(&["--controllers=none", "--storage-quota=1Mi"]);
    let before = Page::of(&server).sum("roadstead_store_used_bytes", &[]);
    let large = value!({"metadata": {"generateName": "a-"}, "data": {"k": "x".repeat(500_000)}});
    server.admin().post(MAPS, &large).ok();
    server.admin().post(MAPS, &large).refused(507, "quota");

    let page = Page::of(&server);
    assert!(page.sum("roadstead_store_used_bytes", &[]) > before + 500_000.0);
    assert_eq!(page.sum("roadstead_store_quota_bytes", &[]), 1_048_576.0);
    assert_eq!(page.sum("roadstead_store_quota_refusals_total", &[]), 1.0);
}

#[test]
fn each_request_counts_the_time_that_its_certificate_has_left() {
    let (authority, mut server) = (Certificate::authority("users"), Server::stopped());
    let file = server.dir.write("users.crt", &authority.pem());
    server.restart_with(&["--controllers=none", "--client-ca-file", &file]);
    let alice = server.anonymous().with_certificate(&authority.user("alice", "staff"));
    assert!(alice.whoami().is_some() && alice.whoami().is_some());

    let page = Page::of(&server);
    assert_eq!(page.sum("apiserver_client_certificate_expiration_seconds_count", &[]), 2.0);
    assert_eq!(page.sum("apiserver_client_certificate_expiration_seconds_bucket", &[r#"le="0""#]), 0.0);
}
