//! Watches that start before what a replica has replayed.

use super::large;
use crate::tests::member::Member;
use crate::tests::{body, delete, drain, pods, put};
use crate::{Revision, Scope, Store};

/// Writes more than a starting replica replays.
async fn outrun_replay(store: &Store) {
    for _ in 0..20 {
        put(store, "secrets/a/large", large(1_000_000)).await;
    }
}

async fn resumes(store: &Store, resource: &str, after: Revision) -> bool {
    store.reach_back(resource, after).await;
    store.watch(Scope::resource(resource), after).is_ok()
}

#[tokio::test]
async fn a_watch_starts_before_the_replay_unless_its_resource_changed_there() {
    let member = Member::start(&[]);
    let first = member.open().await;
    let early = put(&first, "pods/a/x", body("")).await;
    put(&first, "services/a/fleeting", body("")).await;
    let deleted = delete(&first, "services/a/fleeting").await;
    member.ctl(&["put", "/neighbour", "x"]).unwrap();
    for _ in 0..100 {
        put(&first, "nodes/n", body("")).await;
    }
    outrun_replay(&first).await;
    let late = put(&first, "pods/a/y", body("")).await;

    let second = member.open().await;
    assert!(second.watch(pods(), early).is_err());
    assert!(resumes(&second, "services", deleted).await && !resumes(&second, "services", early).await);
    assert!(resumes(&second, "pods", early).await && !resumes(&second, "pods", Revision::FIRST).await);
    assert!(drain(&mut second.watch(pods(), early).unwrap()).iter().map(|event| event.revision).eq([late]));
}

#[tokio::test]
async fn no_watch_starts_before_a_write_that_names_no_resources_or_a_compaction() {
    let member = Member::start(&[]);
    let first = member.open().await;
    let early = put(&first, "nodes/n", body("")).await;
    member.ctl(&["put", "/roadstead/head", "roadstead format=1 first=1 write=0123456789abcdef"]).unwrap();
    let late = put(&first, "nodes/n", body("")).await;
    let second = member.open().await;
    assert!(!resumes(&second, "pods", early).await);

    put(&first, "nodes/n", body("")).await;
    put(&first, "nodes/n", body("")).await;
    member.ctl(&["compact", &member.revision()]).unwrap();
    assert!(!resumes(&member.open().await, "pods", late).await);
}
