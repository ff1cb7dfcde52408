//! Removing copies: orders, the grace period, holds, and making before breaking.

use http::Method;
use roadstead_kinds::roadstead::propagation::APPROVED;
use roadstead_store::Scope;

use super::*;
use crate::ledger::{COPIES, REMOVALS};

impl TestHub {
    fn count_records(&self, resource: &str) -> usize {
        self.api.snapshot().count(&Scope::resource(resource), None)
    }

    async fn approve(&self, id: &str) {
        let mut patch = value!({});
        patch.set_annotation(APPROVED, id);
        self.patch(PROPAGATIONS, "shop", patch).await;
    }

    /// A hub whose Deployment `web` is rolled out on `eu`.
    async fn with_web_on_eu(replicas: i64, mode: &str) -> Self {
        let hub = Self::with_prices_on(&["eu"]).await;
        hub.edit_policy(value!({"replicas": {"mode": mode}})).await;
        hub.create_web(replicas).await;
        until(|| hub.has_copy("eu", WEB)).await;
        hub.roll_out_on("eu");
        until(|| hub.read(DEPLOYMENTS, "web").at("status.readyReplicas").int() == replicas).await;
        hub
    }
}

#[tokio::test(start_paused = true)]
async fn a_deleted_sources_copies_go_at_once_and_leave_no_record() {
    let hub = TestHub::with_prices_on(&["eu", "us"]).await;
    hub.delete(CONFIG_MAPS, "prices").await;

    assert!(until(|| !hub.has_copy("eu", PRICES) && !hub.has_copy("us", PRICES)).await < Duration::from_millis(100));
    until(|| hub.count_records(COPIES) + hub.count_records(REMOVALS) == 0).await;
    assert_eq!(crate::metrics(&hub.api).unwrap().removals(), 2);
}

#[tokio::test(start_paused = true)]
async fn an_order_outlasts_an_outage_the_policy_and_the_leader() {
    let mut hub = TestHub::with_prices_on(&["eu"]).await;
    hub.disconnect("eu");
    until(|| hub.reason() == "Unreachable").await;
    hub.delete(CONFIG_MAPS, "prices").await;
    hub.delete(PROPAGATIONS, "shop").await;
    hub.stop_engine().await;
    hub.start_engine();
    sleep(LONG).await;
    assert!(hub.has_copy("eu", PRICES));

    hub.connect("eu");
    until(|| !hub.has_copy("eu", PRICES)).await;
}

#[tokio::test(start_paused = true)]
async fn without_an_order_a_copy_outlasts_its_source() {
    let hub = TestHub::with_prices_on(&["eu"]).await;
    hub.delete(PROPAGATIONS, "shop").await;
    hub.delete(CONFIG_MAPS, "prices").await;
    sleep(LONG).await;

    assert!(hub.has_copy("eu", PRICES));
}

#[tokio::test(start_paused = true)]
async fn a_deselected_copy_goes_after_two_quiet_seconds() {
    let hub = TestHub::with_prices_on(&["eu", "us"]).await;
    hub.edit_policy(policy_spec(&["us"])).await;

    assert_eq!(until(|| !hub.has_copy("eu", PRICES)).await.as_secs(), 2);
    assert!(hub.has_copy("us", PRICES));
}

#[tokio::test(start_paused = true)]
async fn an_edit_that_is_undone_within_two_seconds_removes_nothing() {
    let hub = TestHub::with_prices_on(&["eu", "us"]).await;
    hub.edit_policy(policy_spec(&["us"])).await;
    sleep(Duration::from_millis(1900)).await;
    hub.edit_policy(policy_spec(&["eu", "us"])).await;
    sleep(LONG).await;

    assert!(hub.member("eu").writes.iter().all(|write| write.method != Method::DELETE));
    assert_eq!(hub.reason(), "Ready");
}

#[tokio::test(start_paused = true)]
async fn losing_every_copy_is_held_across_a_restart_until_that_very_removal_is_approved() {
    let mut hub = TestHub::with_prices_on(&["eu"]).await;
    hub.edit_policy(policy_spec(&["nowhere"])).await;
    until(|| hub.reason() == "Held").await;
    let id = hub.policy().at("status.held.id").str().to_owned();

    hub.approve("another").await;
    hub.stop_engine().await;
    hub.start_engine();
    sleep(LONG).await;
    assert!(hub.has_copy("eu", PRICES));
    assert_eq!(hub.reason(), "Held");

    hub.approve(&id).await;
    until(|| !hub.has_copy("eu", PRICES)).await;
}

#[tokio::test(start_paused = true)]
async fn losing_more_than_half_is_held_from_ten_copies_on() {
    for (copies, remaining, is_held) in [(10, 4, true), (10, 5, false), (9, 1, false)] {
        let hub = TestHub::start().await;
        for index in 0..copies {
            let labels = value!({"kept": (index < remaining).to_string()});
            hub.create(CONFIG_MAPS, &format!("map-{index}"), value!({"metadata": {"labels": labels}})).await;
        }
        hub.create_policy(&["eu"]).await;
        until(|| hub.reason() == "Ready").await;

        let kept =
            value!({"apiVersion": "v1", "kind": "ConfigMap", "labelSelector": {"matchLabels": {"kept": "true"}}});
        hub.edit_policy(value!({"resources": [kept]})).await;
        sleep(LONG).await;
        assert_eq!(hub.reason() == "Held", is_held, "{remaining} of {copies}");
        assert_eq!(hub.member("eu").count(), if is_held { copies } else { remaining });
    }
}

#[tokio::test(start_paused = true)]
async fn a_moved_workload_and_what_it_reads_stay_until_its_replacement_is_ready() {
    let hub = TestHub::with_web_on_eu(2, "Duplicate").await;
    hub.edit_policy(policy_spec(&["us"])).await;
    sleep(LONG).await;
    assert!(hub.has_copy("us", WEB));
    assert_eq!(hub.member("eu").count(), 2);

    hub.roll_out_on("us");
    assert!(until(|| hub.member("eu").count() == 0).await < Duration::from_secs(1));
}

#[tokio::test(start_paused = true)]
async fn a_shrunken_share_keeps_its_replicas_until_the_other_member_has_them_ready() {
    let hub = TestHub::with_web_on_eu(4, "Divide").await;
    let replicas = || ["eu", "us"].map(|cluster| hub.member(cluster).object(WEB).at("spec.replicas").int());
    hub.edit_policy(policy_spec(&["eu", "us"])).await;
    sleep(LONG).await;
    assert_eq!(replicas(), [4, 2]);

    hub.roll_out_on("us");
    until(|| replicas() == [2, 2]).await;
}
