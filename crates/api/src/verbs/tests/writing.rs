use std::time::Duration;

use super::*;
use crate::testing::START;

#[tokio::test(start_paused = true)]
async fn timestamps_come_from_the_clusters_clock() {
    let api = api_with(|_| {}).await;
    let created = create(&api, &map(&api, ""), "metadata: {name: a, finalizers: [example.com/hold]}").await.unwrap();
    assert_eq!(*created.at("metadata.creationTimestamp"), START);

    tokio::time::advance(Duration::from_secs(90)).await;
    delete(&api, &map(&api, "a")).await.unwrap();
    let marked = get(&api, &map(&api, "a")).await.unwrap();
    assert_eq!(*marked.at("metadata.deletionTimestamp"), "2030-01-01T00:01:30Z");
}

#[tokio::test]
async fn removing_the_last_finalizer_ends_a_deletion() {
    let api = api_with(|_| {}).await;
    create(&api, &map(&api, ""), "metadata: {name: a, finalizers: [example.com/hold]}").await.unwrap();
    delete(&api, &map(&api, "a")).await.unwrap();

    merge(&api, &map(&api, "a"), "metadata: {finalizers: null}").await.unwrap();
    assert!(get(&api, &map(&api, "a")).await.unwrap_err().is_not_found());
}

#[tokio::test]
async fn an_update_from_an_earlier_version_is_a_conflict() {
    let api = api_with(|_| {}).await;
    let first = create(&api, &map(&api, ""), "metadata: {name: a}").await.unwrap();
    merge(&api, &map(&api, "a"), "data: {key: new}").await.unwrap();

    let refusal = api.update(&Call::by_server(), &map(&api, "a"), first.into()).await.unwrap_err();
    assert_eq!(refusal.code, 409);
}

#[tokio::test]
async fn a_write_that_changes_nothing_and_a_dry_run_store_nothing() {
    let api = api_with(|_| {}).await;
    create(&api, &map(&api, ""), "{metadata: {name: a}, data: {key: old}}").await.unwrap();
    let before = api.store().revision();

    merge(&api, &map(&api, "a"), "data: {key: old}").await.unwrap();
    api.create(&dry_run(), &map(&api, ""), read("metadata: {name: b}").into()).await.unwrap();
    api.delete(&dry_run(), &map(&api, "a"), &DeleteOptions::default()).await.unwrap();
    assert_eq!(api.store().revision(), before);
}

#[tokio::test]
async fn an_apply_conflicts_with_another_manager_unless_it_is_forced() {
    let api = api_with(|_| {}).await;
    let apply = async |manager, value: &str, force| {
        let object =
            read(&format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}}, data: {{key: {value}}}}}"));
        let call = Call::new(Call::by_server().user, manager);
        let outcome = api.patch(&call, &map(&api, "a"), Patch::Apply { force }, object.into()).await;
        outcome.map_or_else(|refusal| refusal.code, |answer| answer.code)
    };
    assert_eq!(apply("one", "first", false).await, 201);
    assert_eq!(apply("two", "second", false).await, 409);
    assert_eq!(apply("two", "second", true).await, 200);
}
