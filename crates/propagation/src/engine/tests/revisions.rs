//! Revisions that add and delete sources, going back to one, and how many are stored.

use roadstead_store::{GOVERNED_POLICIES, Scope};

use super::stages::{gated, stages};
use super::*;
use crate::rollout::{REVISIONS, ROLLOUTS};

const EXTRA: &str = "/api/v1/namespaces/shop/configmaps/extra";

impl TestHub {
    fn have(&self, path: &str) -> [bool; 2] {
        ["eu", "us"].map(|cluster| self.has_copy(cluster, path))
    }

    fn records(&self, resource: &str) -> usize {
        self.api.snapshot().count(&Scope::resource(resource), None)
    }

    async fn with_extra() -> Self {
        let hub = Self::staged(gated()).await;
        hub.create(CONFIG_MAPS, "extra", value!({"metadata": {"labels": {"spread": "yes"}}})).await;
        hub.approve_stage().await;
        hub.reach("Complete").await;
        assert_eq!(hub.have(EXTRA), [true, true]);
        hub
    }
}

#[tokio::test(start_paused = true)]
async fn a_deleted_source_stays_whole_on_the_clusters_that_are_not_reached() {
    let mut hub = TestHub::with_extra().await;
    hub.delete(CONFIG_MAPS, "extra").await;
    hub.reach("AwaitingApproval").await;
    assert_eq!(hub.have(EXTRA), [false, true]);

    hub.restart_engine().await;
    hub.member("us").delete(EXTRA);
    hub.join_with("new", "web:1").await;
    sleep(LONG).await;
    assert!(hub.has_copy("us", EXTRA) && hub.has_copy("new", EXTRA));

    hub.approve_stage().await;
    hub.reach("Complete").await;
    assert!(!hub.has_copy("us", EXTRA) && !hub.has_copy("new", EXTRA));
    until(|| hub.records(crate::ledger::REMOVALS) == 0).await;
}

#[tokio::test(start_paused = true)]
async fn a_rollback_brings_a_deleted_source_back_until_the_next_revision() {
    let hub = TestHub::with_extra().await;
    hub.delete(CONFIG_MAPS, "extra").await;
    hub.approve_stage().await;
    hub.reach("Complete").await;
    hub.roll_back(None).await;
    until(|| hub.have(EXTRA) == [true, true]).await;

    hub.set_price("4").await;
    hub.reach("AwaitingApproval").await;
    assert_eq!(hub.have(EXTRA), [false, true]);
    hub.approve_stage().await;
    until(|| hub.have(EXTRA) == [false, false]).await;
}

#[tokio::test(start_paused = true)]
async fn a_rollback_takes_away_what_the_revision_added_and_nothing_that_was_there() {
    let hub = TestHub::staged(gated()).await;
    let own = "/api/v1/namespaces/shop/configmaps/own";
    let object = value!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "own", "namespace": "shop"}});
    hub.member("eu").put(own, object);
    hub.edit_policy(value!({"onConflict": "Adopt"})).await;
    for name in ["extra", "own"] {
        hub.create(CONFIG_MAPS, name, value!({})).await;
    }
    hub.reach("AwaitingApproval").await;
    assert_eq!(hub.have(EXTRA), [true, false]);

    hub.roll_back(None).await;
    sleep(LONG).await;
    assert_eq!([hub.have(EXTRA), hub.have(own)], [[false, false], [true, false]]);
    assert!(hub.policy().at("status.clusters").items().iter().all(|cluster| cluster["phase"] == "Ready"));
}

#[tokio::test(start_paused = true)]
async fn a_typo_is_held_and_once_approved_still_goes_stage_by_stage() {
    let hub = TestHub::with_extra().await;
    let mut resources = policy_spec(&[]).take("resources");
    resources.make_array()[0].set("name", "prices");
    resources.make_array().push(value!({"apiVersion": "v1", "kind": "ConfigMap", "name": "extar"}));
    hub.edit_policy(value!({"resources": resources})).await;
    sleep(LONG).await;
    assert_eq!((&*hub.reason(), hub.have(EXTRA)), ("Held", [true, true]));

    let held = hub.policy().take("status.held.id");
    hub.annotate(roadstead_kinds::roadstead::propagation::APPROVED, held.str()).await;
    sleep(LONG).await;
    assert_eq!(hub.have(EXTRA), [false, true]);
    hub.approve_stage().await;
    until(|| hub.have(EXTRA) == [false, false]).await;
}

#[tokio::test(start_paused = true)]
async fn an_entry_that_cannot_be_followed_makes_no_revision() {
    let hub = TestHub::staged(stages(value!({}), value!({}))).await;
    let mut resources = policy_spec(&[]).take("resources");
    resources.make_array()[1].set("kind", "Deploymnet");
    hub.edit_policy(value!({"resources": resources})).await;
    hub.set_price("4").await;
    sleep(LONG).await;
    assert_eq!((hub.prices(), hub.have(WEB)), (["3".into(), "3".into()], [true, true]));
    assert!(hub.rollout()["message"].str().contains("Deploymnet"), "{}", hub.rollout());
}

#[tokio::test(start_paused = true)]
async fn a_policy_without_stages_stays_rolled_back_until_a_source_changes() {
    let mut hub = TestHub::unstaged().await;
    for price in ["4", "5"] {
        hub.set_price(price).await;
        sleep(Duration::from_millis(300)).await;
    }
    hub.create(CONFIG_MAPS, "extra", value!({})).await;
    until(|| hub.have(EXTRA) == [true, true]).await;
    assert_eq!(hub.records(GOVERNED_POLICIES), 0);
    hub.roll_back(None).await;
    hub.restart_engine().await;
    sleep(LONG).await;
    assert_eq!((hub.prices(), hub.have(EXTRA)), (["4".into(), "4".into()], [false, false]));
    assert_eq!((&*hub.reason(), hub.records(GOVERNED_POLICIES)), ("RolledBack", 1));

    hub.set_price("6").await;
    hub.reach("Complete").await;
    assert_eq!((hub.prices(), hub.have(EXTRA)), (["6".into(), "6".into()], [true, true]));
    assert_eq!((hub.rollout()["previous"].int(), hub.records(GOVERNED_POLICIES)), (2, 0));
}

#[tokio::test(start_paused = true)]
async fn putting_the_sources_back_needs_no_approval_for_clusters_that_never_left() {
    let hub = TestHub::staged(gated()).await;
    hub.set_price("4").await;
    hub.reach("AwaitingApproval").await;
    hub.set_price("3").await;
    hub.reach("Complete").await;
    assert_eq!(hub.prices(), ["3", "3"]);
}

#[tokio::test(start_paused = true)]
async fn old_revisions_are_few_keep_the_last_complete_one_and_go_with_their_policy() {
    let hub = TestHub::staged(gated()).await;
    for price in 4..30 {
        hub.set_price(&price.to_string()).await;
        hub.reach("AwaitingApproval").await;
    }
    assert_eq!(hub.rollout()["revisions"].items().len(), 10);
    // A list and a ConfigMap for each revision, and one Deployment for them all.
    until(|| hub.records(REVISIONS) == 21).await;
    hub.roll_back(None).await;
    until(|| hub.prices() == ["3", "3"]).await;

    hub.delete(PROPAGATIONS, "shop").await;
    until(|| [REVISIONS, ROLLOUTS, GOVERNED_POLICIES].iter().all(|resource| hub.records(resource) == 0)).await;
    assert_eq!(hub.prices(), ["3", "3"]);
}

#[tokio::test(start_paused = true)]
async fn a_rollout_at_rest_writes_nothing() {
    let mut hub = TestHub::staged(gated()).await;
    hub.set_price("4").await;
    sleep(LONG).await;
    let writes = |hub: &TestHub| (hub.api.snapshot().revision(), hub.member("us").writes.len());
    let before = writes(&hub);
    sleep(LONG).await;
    assert_eq!(writes(&hub), before);
    let approval = hub.rollout().take("approval");
    hub.restart_engine().await;
    sleep(LONG).await;
    assert_eq!((writes(&hub).1, hub.rollout().take("approval")), (before.1, approval));
}
