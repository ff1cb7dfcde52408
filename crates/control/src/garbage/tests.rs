use roadstead_model::value;

use super::*;
use crate::WriteVerb;
use crate::runtime::bench::Bench;

const MAPS: &str = "configmaps";
const HOLD: &str = "example.com/hold";

fn reference(bench: &Bench, owner: &Key) -> Value {
    let mut reference = crate::pods::owner_reference(&bench.get(owner));
    reference.take("controller");
    reference
}

async fn map(bench: &Bench, name: &str, owners: &[&Key]) -> Key {
    let references = Value::from_iter(owners.iter().map(|owner| reference(bench, owner)));
    bench.given(MAPS, value!({"metadata": {"name": name, "ownerReferences": references}})).await
}

async fn set(bench: &Bench, key: &Key, field: &str, items: Vec<Value>) {
    let mut patch = Value::Null;
    patch.set(&format!("metadata.{field}"), items);
    bench.change(key, patch).await;
}

async fn delete(bench: &Bench, key: &Key, policy: DeletionPropagation) {
    bench.delete(key, DeleteOptions { propagation: Some(policy), ..Default::default() }).await;
}

/// Lets the collector finish, and compares the maps that are left, each as `name<owner<owner`.
async fn check(bench: &Bench, expected: &[&str]) {
    bench.settle(&Collector::default()).await;
    let world = bench.world();
    let describe = |map: Value| {
        let owners = map.owners().iter().map(|owner| owner["name"].str());
        [map.name()].into_iter().chain(owners).collect::<Vec<_>>().join("<")
    };
    let left: Vec<_> = world.within(MAPS, "default").map(|record| describe(world.read(&record))).collect();
    assert_eq!(left, expected);
}

#[tokio::test]
async fn dependents_go_with_their_last_owner_unless_orphaned() {
    for (policy, expected) in [
        (DeletionPropagation::Background, &["b", "shared<b"][..]),
        (DeletionPropagation::Foreground, &["b", "shared<b"]),
        (DeletionPropagation::Orphan, &["b", "child", "grandchild<child", "shared<b"]),
    ] {
        let bench = Bench::new().await;
        let (a, b) = (map(&bench, "a", &[]).await, map(&bench, "b", &[]).await);
        map(&bench, "grandchild", &[&map(&bench, "child", &[&a]).await]).await;
        map(&bench, "shared", &[&a, &b]).await;
        delete(&bench, &a, policy).await;
        check(&bench, expected).await;
    }
}

#[tokio::test]
async fn a_foreground_deletion_waits_down_the_chain_for_what_blocks_it() {
    let bench = Bench::new().await;
    let a = map(&bench, "a", &[]).await;
    let b = map(&bench, "b", &[&a]).await;
    let c = map(&bench, "c", &[&b]).await;
    set(&bench, &c, "finalizers", vec![HOLD.into()]).await;
    delete(&bench, &a, DeletionPropagation::Foreground).await;
    check(&bench, &["a", "b<a", "c<b"]).await;

    let mut loose = reference(&bench, &b);
    loose.set("blockOwnerDeletion", false);
    set(&bench, &c, "ownerReferences", vec![loose]).await;
    check(&bench, &["c<b"]).await;
}

#[tokio::test]
async fn a_cycle_stays_until_a_member_is_deleted() {
    for (length, policy) in [
        (1, DeletionPropagation::Foreground),
        (3, DeletionPropagation::Foreground),
        (3, DeletionPropagation::Background),
    ] {
        let bench = Bench::new().await;
        let first = map(&bench, "m0", &[]).await;
        let mut last = first.clone();
        for index in 1..length {
            last = map(&bench, &format!("m{index}"), &[&last]).await;
        }
        set(&bench, &first, "ownerReferences", vec![reference(&bench, &last)]).await;
        check(&bench, if length == 1 { &["m0<m0"] } else { &["m0<m2", "m1<m0", "m2<m1"] }).await;
        delete(&bench, &first, policy).await;
        check(&bench, &[]).await;
    }
}

#[tokio::test]
async fn a_namesake_or_an_object_in_another_namespace_is_not_the_owner() {
    let bench = Bench::new().await;
    let a = map(&bench, "a", &[]).await;
    let abroad = bench.given(MAPS, value!({"metadata": {"name": "abroad", "namespace": "kube-public"}})).await;
    map(&bench, "child", &[&a]).await;
    map(&bench, "stray", &[&abroad]).await;
    map(&bench, "tenant", &[&Key::new("namespaces", "", "kube-public")]).await;
    delete(&bench, &a, DeletionPropagation::Background).await;
    map(&bench, "a", &[]).await;
    check(&bench, &["a", "tenant<kube-public"]).await;
}

#[tokio::test]
async fn an_owner_that_cannot_be_looked_up_is_not_absent() {
    let bench = Bench::new().await;
    let (a, child) = (map(&bench, "a", &[]).await, map(&bench, "child", &[]).await);
    let unknown = value!({"apiVersion": "example.com/v1", "kind": "Widget", "name": "w", "uid": "1"});
    set(&bench, &child, "ownerReferences", vec![unknown]).await;
    let metadata = value!({"name": "global", "ownerReferences": vec![reference(&bench, &a)]});
    let global = bench.given("nodes", value!({"metadata": metadata})).await;
    delete(&bench, &a, DeletionPropagation::Foreground).await;
    check(&bench, &["child<w"]).await;
    assert_eq!(bench.get(&global).name(), "global");
}

#[tokio::test]
async fn a_deletion_fails_if_the_object_was_adopted_meanwhile() {
    let bench = Bench::new().await;
    let (a, b) = (map(&bench, "a", &[]).await, map(&bench, "b", &[]).await);
    let child = map(&bench, "child", &[&a]).await;
    delete(&bench, &a, DeletionPropagation::Background).await;
    let stale = bench.world();
    set(&bench, &child, "ownerReferences", vec![reference(&bench, &b)]).await;
    let plan = Collector::default().decide(&stale, &child);
    let Some(WriteVerb::Delete(options)) = plan.writes().next().map(|write| &write.verb) else { panic!("{plan:?}") };
    let deletion = Write::delete(&stale.snapshot.get(&child).unwrap(), options.clone());
    assert_eq!(bench.client.perform(deletion).await.unwrap_err().code, 409);
}
