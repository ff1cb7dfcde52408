//! Waits, and Operations as a request leaves them, on a paused clock and with no controller.

use std::sync::Arc;
use std::time::Duration;

use roadstead_api::in_process::WriteVerb;
use roadstead_api::{Api, Builder, Call, DeleteOptions, ListOptions, Patch, Result, Target};
use roadstead_kinds::settled::Goal;
use roadstead_model::{User, Value, value};
use roadstead_store::{Options, Store, stored};
use tokio::time::Instant;

use crate::kind::{Checkpoint, OPERATIONS};

fn api() -> Api {
    let mut builder = Builder::new(Store::in_memory(Options::default()), Default::default());
    crate::install(&mut builder);
    builder.build().unwrap()
}

fn call_of(name: &str, groups: &[&str]) -> Call {
    Call::new(Arc::new(User::new(name, &[groups, &[User::AUTHENTICATED]].concat())), "test")
}

fn admin() -> Call {
    call_of("admin", &[User::MASTERS])
}

fn map(api: &Api, name: &str) -> Target {
    Target::new(api.builtin("configmaps"), "default", name)
}

async fn create_map(api: &Api, call: &Call, name: &str) -> Result<()> {
    api.create(call, &map(api, ""), value!({"metadata": {"name": name}}).into()).await.map(drop)
}

async fn await_deletion(api: &Api, seconds: u64) -> u16 {
    let outcome = crate::wait(api, &admin().user, &map(api, "a"), &Goal::Deleted, Duration::from_secs(seconds)).await;
    outcome.map_or_else(|failure| failure.code, |answer| answer.code)
}

#[tokio::test(start_paused = true)]
async fn a_wait_ends_at_the_change_or_at_its_timeout() {
    let api = api();
    create_map(&api, &admin(), "a").await.unwrap();
    let began = Instant::now();
    assert_eq!((await_deletion(&api, 30).await, began.elapsed().as_secs()), (504, 30));

    let delete_later = async {
        tokio::time::sleep(Duration::from_secs(7)).await;
        api.delete(&admin(), &map(&api, "a"), &DeleteOptions::default()).await.unwrap();
    };
    let (code, ()) = tokio::join!(await_deletion(&api, 30), delete_later);
    assert_eq!((code, began.elapsed().as_secs()), (200, 37));
}

#[tokio::test]
async fn the_operation_that_follows_a_write_is_stored_in_its_transaction() {
    let (api, mut call) = (api(), admin());
    let follower = crate::follow(&mut call, None).unwrap();
    create_map(&api, &call, "a").await.unwrap();

    let (operation, written) = (follower.operation().unwrap(), api.snapshot().get(&map(&api, "a").key()).unwrap());
    assert_eq!(operation.revision(), written.revision());
    let checkpoint = Checkpoint::of(&stored::decode(operation).unwrap());
    assert!(checkpoint.follows_write && checkpoint.uid == written.uid());
}

#[tokio::test]
async fn a_refused_write_has_no_operation() {
    let (api, mut call) = (api(), admin());
    create_map(&api, &admin(), "a").await.unwrap();
    let follower = crate::follow(&mut call, None).unwrap();

    assert_eq!(create_map(&api, &call, "a").await.unwrap_err().code, 409);
    assert!(follower.operation().is_none() && api.snapshot().resources().all(|(name, _)| name != OPERATIONS));
}

#[tokio::test]
async fn a_user_without_a_role_reaches_only_their_own_operations() {
    let api = api();
    let mut names = Vec::new();
    for user in ["alice", "bob"] {
        let mut call = call_of(user, &[]);
        let follower = crate::follow(&mut call, None).unwrap();
        create_map(&api, &call, user).await.unwrap();
        names.push(follower.operation().unwrap().key().name.clone());
    }
    let operation = |name: &str| Target::new(api.builtin(OPERATIONS), "", name);

    let mut all = operation("");
    all.only = api.authorizer().confinement(&call_of("alice", &[]).user, &all.attributes("list"));
    let listed = api.list(&all, &ListOptions::default()).await.unwrap().records;
    assert_eq!(listed.iter().map(|record| &record.key().name).collect::<Vec<_>>(), [&names[0]]);

    for (name, expected) in names.iter().zip([200, 403]) {
        let cancel = WriteVerb::Patch(Patch::Merge, value!({"spec": {"cancel": true}}));
        let outcome = api.submit(call_of("alice", &[]), &operation(name), cancel).await;
        assert_eq!(outcome.map_or_else(|refusal| refusal.code, |answer| answer.code), expected);
    }
}

#[tokio::test]
async fn an_operation_needs_its_creators_rights_over_the_target() {
    let api = api();
    create_map(&api, &admin(), "a").await.unwrap();
    let target = value!({"apiVersion": "v1", "kind": "ConfigMap", "namespace": "default", "name": "a"});
    let operation: Value = value!({"spec": {"action": "Settle", "target": target}});
    let operations = Target::new(api.builtin(OPERATIONS), "", "");

    let refusal =
        api.submit(call_of("alice", &[]), &operations, WriteVerb::Create(operation.clone())).await.unwrap_err();
    assert!(refusal.code == 403 && refusal.message.contains("cannot get resource \"configmaps\""), "{refusal}");
    api.submit(admin(), &operations, WriteVerb::Create(operation)).await.unwrap();
}
