use roadstead_control::{Bench, Controller};
use roadstead_model::{Status, Value, value};
use roadstead_store::Key;

use super::MIGRATIONS;
use super::controller::Migrator;

async fn migrating_maps(bench: &Bench, names: &[&str]) -> Key {
    for name in names {
        bench.given("configmaps", value!({"metadata": {"name": *name}})).await;
    }
    bench.given(MIGRATIONS, value!({"metadata": {"name": "a"}, "spec": {"resource": {"resource": "configmaps"}}})).await
}

/// Marks a migration as begun at the present revision.
async fn begin(bench: &Bench, migration: &Key) {
    bench.change_status(migration, value!({"resourceVersion": bench.world().snapshot.revision().to_string()})).await;
}

/// The migration after one decision that follows this failure.
async fn after_failure(bench: &Bench, migration: &Key, failure: Status) -> Value {
    let mut world = bench.world();
    world.last_failure = Some(failure);
    bench.carry_out(Migrator.decide(&world, migration)).await;
    bench.get(migration)
}

#[tokio::test]
async fn a_resumed_migration_rewrites_only_what_is_older_than_its_beginning() {
    let bench = Bench::with(crate::install).await;
    let migration = migrating_maps(&bench, &["left", "written"]).await;
    begin(&bench, &migration).await;
    bench.change(&Key::new("configmaps", "default", "written"), value!({"data": {"a": "b"}})).await;

    let plan = Migrator.decide(&bench.fresh_world(), &migration);
    let rewritten =
        plan.writes().filter(|write| write.key.resource == "configmaps" && write.key.namespace == "default");
    assert_eq!(Vec::from_iter(rewritten.map(|write| write.key.name.as_str())), ["left"]);
}

#[tokio::test]
async fn an_outage_is_waited_out_and_a_refusal_is_final_and_neither_is_quoted() {
    let bench = Bench::with(crate::install).await;
    let migration = migrating_maps(&bench, &["a"]).await;
    begin(&bench, &migration).await;

    let held_up = after_failure(&bench, &migration, Status::internal("hunter2")).await;
    assert!(held_up.condition("Running").unwrap()["message"].str().contains("retrying after the code 500"));
    let failed = after_failure(&bench, &migration, Status::bad_request("hunter2")).await;
    assert!(failed.condition_holds("Failed") && !failed.condition_holds("Running"));
    assert!(!format!("{held_up}{failed}").contains("hunter2"));
}

#[tokio::test]
async fn a_beginning_in_the_future_fails_the_migration() {
    let bench = Bench::with(crate::install).await;
    let migration = migrating_maps(&bench, &["a"]).await;
    bench.change_status(&migration, value!({"resourceVersion": "999999999999999999"})).await;
    bench.settle(&Migrator).await;
    assert!(bench.get(&migration).condition_holds("Failed"));
}
