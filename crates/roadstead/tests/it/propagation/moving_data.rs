//! No move destroys a database's claims, and neither a typo nor a restore starts it empty elsewhere.

use super::draining::{await_placed, database};
use super::*;

const SETS: &str = "/apis/apps/v1/namespaces/shop/statefulsets";
const DB: &str = "/apis/apps/v1/namespaces/shop/statefulsets/db";
const DB_POLICY: &str = "/apis/roadstead.dev/v1/namespaces/shop/propagations/db";

/// A fleet in which the database runs on `eu`, and `us` is a spare.
fn with_database(set: &Value, moves_claims: bool) -> Fleet {
    let fleet = Fleet::start();
    let spec = value!({"clusterSelector": selecting("prod"), "placement": {"count": 1}, "failover": {"moveClaims": moves_claims}});
    fleet.admin.post(SETS, set).ok();
    fleet.propagate("db", &["apps/v1 StatefulSet"], spec);
    fleet.settle(DB);
    fleet.relabel("us", "prod");
    fleet
}

fn deleting_claims(when: &str) -> Value {
    let mut set = database();
    set.set("spec.replicas", 2);
    set.entry("spec.persistentVolumeClaimRetentionPolicy").set(when, "Delete");
    set
}

/// Whether a member has a claim that nothing would take along.
fn keeps(member: &Endpoint, claim: &str) -> bool {
    let claim = on(member, &format!("{CLAIMS}/{claim}"));
    claim.is_set() && !claim.is_deleting() && claim.owners().is_empty()
}

#[test]
fn a_move_leaves_the_claims_that_a_deletion_takes_along() {
    let fleet = with_database(&deleting_claims("whenDeleted"), true);
    fleet.change(DB, value!({"spec": {"replicas": 1}}));
    fleet.settle(DB);
    fleet.hub.roadstead("drain cluster/eu").prints("cluster/eu drained");
    assert_eq!(fleet.have(DB), [false, true]);
    assert!(keeps(&fleet.eu, "data-db-0") && keeps(&fleet.eu, "data-db-1"));

    fleet.admin.delete(DB).ok();
    eventually("only the claim that was left stays", || fleet.have(&format!("{CLAIMS}/data-db-0")) == [true, false]);
}

#[test]
fn a_share_that_shrinks_leaves_its_claims() {
    let fleet = Fleet::start();
    let spec = value!({"clusterSelector": selecting("prod"), "replicas": {"mode": "Divide"}});
    fleet.propagate("db", &["apps/v1 StatefulSet"], spec);
    fleet.admin.post(SETS, &deleting_claims("whenScaled")).ok();
    fleet.settle(DB);
    fleet.relabel("us", "prod");
    eventually("a pod has moved", || on(&fleet.eu, "/api/v1/namespaces/shop/pods/db-1").is_null());
    assert!(keeps(&fleet.eu, "data-db-1"));
}

#[test]
fn a_database_leaves_a_cluster_that_stops_matching_only_with_approval() {
    let fleet = with_database(&database(), false);
    fleet.relabel("eu", "prdo");
    fleet.await_reason("db", "Held");
    fleet.catch_up();
    assert_eq!(fleet.have(DB), [true, false]);
    fleet.relabel("eu", "prod");
    fleet.await_reason("db", "Ready");
    assert_eq!(fleet.have(DB), [true, false]);

    fleet.relabel("eu", "test");
    fleet.await_reason("db", "Held");
    fleet.hub.roadstead("approve propagation/db -n shop").ok();
    eventually("it has moved", || fleet.have(DB) == [false, true]);
}

#[test]
fn a_database_waits_for_a_cluster_that_has_left_the_fleet() {
    let fleet = with_database(&database(), false);
    fleet.admin.delete(&format!("{CLUSTERS}/eu")).ok();
    await_placed(&fleet, "db", "HasClaim");
    assert_eq!(fleet.have(DB), [true, false]);
    fleet.change(DB_POLICY, value!({"spec": {"failover": {"moveClaims": true}}}));
    eventually("it starts on the spare", || fleet.have(DB) == [true, true]);
}

#[test]
fn a_restored_hub_leaves_a_database_where_it_has_moved_since() {
    let mut fleet = with_database(&database(), true);
    let backup = fleet.hub.dir.file("backup");
    fleet.hub.back_up(&backup, &[]).ok();
    fleet.hub.roadstead("drain cluster/eu").ok();
    let live = on(&fleet.us, DB);

    fleet.hub.restore_in_place(&backup).ok();
    fleet.hub.restart();
    eventually("the hub has found the move", || on(&fleet.hub, DB_POLICY).at("status.placement.clusters")[0] == "us");
    let plan = fleet.hub.roadstead("resume --all --yes").ok();
    assert!(!plan.contains("# create"), "{plan}");
    fleet.await_reason("db", "Ready");
    fleet.catch_up();
    assert_eq!((fleet.have(DB), on(&fleet.us, DB).uid()), ([false, true], live.uid()));
}
