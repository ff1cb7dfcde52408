//! Writing copies: their order, retries, drift and conflicts.

use super::*;

/// The milliseconds between a member's writes.
fn gaps(member: &FakeMember) -> Vec<u128> {
    member.writes.windows(2).map(|pair| (pair[1].at - pair[0].at).as_millis()).collect()
}

#[tokio::test(start_paused = true)]
async fn a_source_is_written_once_to_each_selected_member_and_to_no_other() {
    let hub = TestHub::with_prices_on(&["eu"]).await;
    sleep(LONG).await;

    assert_eq!(hub.price_on("eu"), "3");
    assert_eq!(hub.member("eu").writes.len(), 1);
    assert_eq!(hub.member("us").writes.len(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_status_has_the_time_of_the_clusters_clock() {
    let hub = TestHub::with_prices_on(&["eu"]).await;
    assert_eq!(hub.policy().condition("Ready").unwrap()["lastTransitionTime"], START);
}

#[tokio::test(start_paused = true)]
async fn retries_back_off_up_to_fifteen_seconds_and_hold_up_no_other_member() {
    let hub = TestHub::start().await;
    hub.member("eu").refusal = Some(403);
    hub.create_prices().await;
    hub.create_policy(&["eu", "us"]).await;
    assert!(until(|| hub.has_copy("us", PRICES)).await < Duration::from_millis(100));

    until(|| hub.member("eu").writes.len() == 17).await;
    let gaps = gaps(&hub.member("eu"));
    assert!(gaps.is_sorted() && (100..110).contains(&gaps[0]) && (15_000..15_010).contains(&gaps[15]), "{gaps:?}");
    assert_eq!(hub.reason(), "Failed");

    hub.member("eu").refusal = None;
    until(|| hub.reason() == "Ready").await;
}

#[tokio::test(start_paused = true)]
async fn a_busy_member_is_pending_and_an_edit_of_the_source_ends_the_backoff() {
    let hub = TestHub::start().await;
    hub.member("eu").refusal = Some(503);
    hub.create_prices().await;
    hub.create_policy(&["eu"]).await;
    until(|| hub.member("eu").writes.len() == 15).await;
    assert_eq!(hub.reason(), "Pending");

    hub.member("eu").refusal = None;
    hub.set_price("4").await;
    assert!(until(|| hub.price_on("eu") == "4").await < Duration::from_millis(100));
}

#[tokio::test(start_paused = true)]
async fn drift_is_repaired_ever_more_slowly_until_it_has_stopped_for_a_minute() {
    let hub = TestHub::with_prices_on(&["eu"]).await;
    let repair = async || {
        hub.member("eu").edit(PRICES, |prices| prices.set("data.tea", "0"));
        until(|| hub.price_on("eu") == "3").await
    };
    let mut delays = Vec::new();
    for _ in 0..8 {
        delays.push(repair().await);
    }
    assert!(delays.is_sorted() && delays[0] < Duration::from_millis(150), "{delays:?}");
    assert!(delays[7] > Duration::from_secs(1), "{delays:?}");

    sleep(Duration::from_secs(61)).await;
    assert!(repair().await < Duration::from_millis(150));
}

#[tokio::test(start_paused = true)]
async fn a_write_that_the_watch_does_not_show_holds_up_the_next_for_five_seconds() {
    let hub = TestHub::with_prices_on(&["eu"]).await;
    hub.member("eu").drops_events = true;
    hub.set_price("4").await;
    until(|| hub.price_on("eu") == "4").await;

    hub.set_price("5").await;
    until(|| hub.price_on("eu") == "5").await;
    assert_eq!(gaps(&hub.member("eu"))[1] / 100, 50);
}

#[tokio::test(start_paused = true)]
async fn a_workload_is_not_written_before_the_config_map_that_it_reads() {
    let hub = TestHub::start().await;
    hub.member("eu").refusal = Some(503);
    hub.create_web(1).await;
    hub.create_prices().await;
    hub.create_policy(&["eu"]).await;
    sleep(LONG).await;
    assert!(hub.member("eu").writes.iter().all(|write| write.path == PRICES));

    hub.member("eu").refusal = None;
    until(|| hub.has_copy("eu", WEB)).await;
    assert!(hub.has_copy("eu", PRICES));
}

#[tokio::test(start_paused = true)]
async fn a_members_own_object_is_left_alone_until_the_policy_adopts_it() {
    let hub = TestHub::start().await;
    let metadata = value!({"name": "prices", "namespace": "shop"});
    hub.member("eu").put(PRICES, value!({"kind": "ConfigMap", "metadata": metadata, "data": {"tea": "9"}}));
    hub.create_prices().await;
    hub.create_policy(&["eu"]).await;
    sleep(LONG).await;
    assert_eq!(hub.reason(), "Conflict");
    assert_eq!(hub.member("eu").writes.len(), 0);

    hub.edit_policy(value!({"onConflict": "Adopt"})).await;
    until(|| hub.price_on("eu") == "3").await;
}

#[tokio::test(start_paused = true)]
async fn a_new_leader_waits_five_seconds_at_most_for_every_member_to_show_its_copies() {
    let mut hub = TestHub::with_prices_on(&["eu"]).await;
    hub.stop_engine().await;
    hub.member("us").hangs_on_lists = true;
    hub.set_price("4").await;

    hub.start_engine();
    assert_eq!(until(|| hub.price_on("eu") == "4").await.as_secs(), 5);
}

#[tokio::test(start_paused = true)]
async fn a_new_leader_rewrites_no_copy_that_is_as_desired() {
    let mut hub = TestHub::with_prices_on(&["eu"]).await;
    hub.stop_engine().await;
    hub.start_engine();
    sleep(LONG).await;

    assert_eq!(hub.member("eu").writes.len(), 1);
    assert_eq!(hub.reason(), "Ready");
}
