//! Replicas on one store in memory, on a paused clock.

use std::sync::Arc;
use std::time::Duration;

use roadstead_model::{User, value};
use roadstead_store::{Key, Options, Store, Txn, stored};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::time::{Instant, sleep};

use super::election::{DURATION, LEASES, NAME, NAMESPACE};
use crate::{Api, Builder, Call, Settings, Target};

/// A replica, and the handles of its terms.
async fn stand(store: &Store, name: &str) -> (Api, UnboundedReceiver<Api>) {
    let settings = Settings { replica_name: name.into(), ..Settings::default() };
    let api = Builder::new(store.clone(), settings).build().unwrap();
    let (sender, terms) = unbounded_channel();
    api.when_elected(move |leader| sender.send(leader.clone()).unwrap_or_default());
    (api, terms)
}

async fn write(api: &Api) -> Result<(), u16> {
    let call = Call::new(Arc::new(User::new("alice", &[])), "test");
    let (maps, map) =
        (Target::new(api.builtin("configmaps"), "default", ""), value!({"metadata": {"generateName": "m"}}));
    api.create(&call, &maps, map.into()).await.map(drop).map_err(|status| status.code)
}

#[tokio::test(start_paused = true)]
async fn a_leader_stays_until_it_stops_renewing() {
    let store = Store::in_memory(Options::default());
    let (one, mut terms_of_one) = stand(&store, "one").await;
    assert_eq!(write(&terms_of_one.recv().await.unwrap()).await, Ok(()));
    let (_two, mut terms_of_two) = stand(&store, "two").await;
    sleep(DURATION * 10).await;
    assert!(terms_of_one.is_empty() && terms_of_two.is_empty());

    one.shutdown();
    let stopped = Instant::now();
    assert_eq!(write(&terms_of_two.recv().await.unwrap()).await, Ok(()));
    assert!((DURATION / 2..=DURATION).contains(&stopped.elapsed()), "{:?}", stopped.elapsed());
    let lease = stored::decode(store.snapshot().find(LEASES, NAMESPACE, NAME).unwrap()).unwrap();
    assert!(lease.at("spec.holderIdentity").str().starts_with("two_") && lease.at("spec.leaseTransitions").int() == 1);
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_has_not_noticed_its_successor_writes_nothing() {
    let store = Store::in_memory(Options::default());
    let (one, mut terms) = stand(&store, "same").await;
    let former = terms.recv().await.unwrap();
    let (task_is_running, task) = tokio::sync::oneshot::channel::<()>();
    former.spawn(async move {
        let _held = task_is_running;
        std::future::pending().await
    });
    let (_two, mut terms_of_two) = stand(&store, "same").await;
    let (began, _leader) = (Instant::now(), terms_of_two.recv().await.unwrap());
    assert_eq!(began.elapsed(), Duration::ZERO, "a replica takes over from its earlier self at once");

    let (before, mut decided_earlier) = (store.revision(), Txn::new());
    decided_earlier.delete(Key::new(LEASES, NAMESPACE, NAME));
    assert_eq!(former.commit(decided_earlier).await.unwrap_err().code, 503);
    assert_eq!((write(&former).await, store.revision()), (Err(503), before));
    assert!(task.await.is_err());
    assert_eq!(write(&one).await, Ok(()));
    sleep(DURATION * 3).await;
    assert!(terms.is_empty() && terms_of_two.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_leaves_is_replaced_at_once() {
    let store = Store::in_memory(Options::default());
    let (one, mut terms) = stand(&store, "one").await;
    terms.recv().await.unwrap();
    let (_two, mut terms) = stand(&store, "two").await;
    let began = Instant::now();
    one.shutdown();
    one.resign().await.unwrap();
    terms.recv().await.unwrap();
    assert_eq!(began.elapsed(), Duration::ZERO);
}
