//! What stops writes: a paused policy, a paused Cluster, and a hub that has gone back in time.

use roadstead_store::{Scope, Txn};

use super::*;

#[tokio::test(start_paused = true)]
async fn a_paused_policy_writes_nothing_until_it_is_resumed() {
    let hub = TestHub::with_prices_on(&["eu"]).await;
    hub.edit_policy(value!({"paused": true})).await;
    hub.set_price("4").await;
    sleep(LONG).await;
    assert_eq!(hub.price_on("eu"), "3");
    assert_eq!(hub.reason(), "Paused");

    hub.edit_policy(value!({"paused": false})).await;
    assert!(until(|| hub.price_on("eu") == "4").await < Duration::from_millis(100));
}

#[tokio::test(start_paused = true)]
async fn a_paused_cluster_keeps_a_deleted_sources_copy_while_the_others_go_on() {
    let hub = TestHub::with_prices_on(&["eu", "us"]).await;
    hub.patch(CLUSTERS, "eu", value!({"spec": {"paused": true}})).await;
    hub.delete(CONFIG_MAPS, "prices").await;
    sleep(LONG).await;
    assert!(hub.has_copy("eu", PRICES) && !hub.has_copy("us", PRICES));

    hub.patch(CLUSTERS, "eu", value!({"spec": {"paused": false}})).await;
    until(|| !hub.has_copy("eu", PRICES)).await;
}

#[tokio::test(start_paused = true)]
async fn deleting_a_paused_policy_cancels_the_removals_that_it_held_up() {
    let hub = TestHub::with_prices_on(&["eu"]).await;
    hub.edit_policy(value!({"paused": true})).await;
    hub.delete(CONFIG_MAPS, "prices").await;
    until(|| hub.reason() == "Paused").await;
    hub.delete(PROPAGATIONS, "shop").await;
    sleep(LONG).await;

    assert!(hub.has_copy("eu", PRICES));
}

#[tokio::test(start_paused = true)]
async fn a_hub_that_has_gone_back_in_time_pauses_every_cluster_before_it_downgrades_a_copy() {
    let mut hub = TestHub::with_prices_on(&["eu"]).await;
    let earlier = hub.api.snapshot();
    hub.set_price("4").await;
    until(|| hub.price_on("eu") == "4").await;
    hub.stop_engine().await;

    let mut going_back = Txn::new();
    for resource in [CONFIG_MAPS, "roadstead:terms"] {
        for record in earlier.scan(&Scope::resource(resource), None) {
            going_back.put(record.key().clone(), record.payload().clone());
        }
    }
    hub.api.commit_bookkeeping(going_back).await.unwrap();
    hub.start_engine();
    sleep(LONG).await;
    assert_eq!(hub.price_on("eu"), "4");
    assert_eq!(hub.policy().condition("Paused").unwrap()["reason"], "HubWentBack");
    assert!(hub.read(CLUSTERS, "us").at("spec.paused").is_true());

    hub.patch(CLUSTERS, "eu", value!({"spec": {"paused": false}})).await;
    until(|| hub.price_on("eu") == "3").await;
}
