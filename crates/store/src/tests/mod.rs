//! The contract that every back end meets, a comparison with a model, and what the tests share.

mod contract;
pub mod journal;
pub mod member;
mod model;
mod parts;
mod quota;
mod watches;

use futures_util::FutureExt;

use crate::{Envelope, Event, Key, Options, Payload, Record, Revision, Scope, Store, Txn, Watch};

/// Runs each case, an `async fn(Open)`, against every back end.
macro_rules! for_each_backend {
    ($($case:ident),* $(,)?) => {
        mod memory {
            $(#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn $case() {
                super::$case(&crate::Store::in_memory).await;
            })*
        }
        mod embedded {
            $(#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn $case() {
                let dir = tempfile::tempdir().unwrap();
                let open = |options| crate::Store::open(dir.path(), crate::Options { fsync: false, ..options }).unwrap();
                super::$case(&open).await;
            })*
        }
        mod etcd {
            $(#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn $case() {
                let member = crate::tests::member::Member::start(&[]);
                super::$case(&|options| crate::tests::member::open_now(member.options(), options)).await;
            })*
        }
        mod guest_in_memory {
            $(#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn $case() {
                super::$case(&crate::guest::tests::in_memory).await;
            })*
        }
        mod durable_guest {
            $(#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn $case() {
                let dir = tempfile::tempdir().unwrap();
                super::$case(&|options| crate::guest::tests::durable(dir.path(), options)).await;
            })*
        }
        mod current_etcd {
            $(#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn $case() {
                let member = crate::tests::member::Member::start_release(crate::tests::member::Release::Current, &[]);
                super::$case(&|options| crate::tests::member::open_now(member.options(), options)).await;
            })*
        }
    };
}
use for_each_backend;

/// Gives a case its empty store.
type Open<'a> = &'a (dyn Fn(Options) -> Store + Sync);

/// The key that displays as `path`.
pub fn key(path: &str) -> Key {
    match path.split('/').collect::<Vec<_>>()[..] {
        [resource, name] => Key::new(resource, "", name),
        [resource, namespace, name] => Key::new(resource, namespace, name),
        _ => panic!("not a key: {path}"),
    }
}

pub fn body(text: &str) -> Payload {
    Envelope { body: text.as_bytes(), ..Envelope::default() }.encode()
}

pub fn putting(path: &str, payload: Payload) -> Txn {
    let mut txn = Txn::new();
    txn.put(key(path), payload);
    txn
}

pub async fn put(store: &Store, path: &str, payload: Payload) -> Revision {
    store.commit(putting(path, payload)).await.unwrap()
}

pub async fn delete(store: &Store, path: &str) -> Revision {
    let mut txn = Txn::new();
    txn.delete(key(path));
    store.commit(txn).await.unwrap()
}

pub fn paths(records: impl Iterator<Item = Record>) -> Vec<String> {
    records.map(|record| record.key().to_string()).collect()
}

pub fn pods() -> Scope {
    Scope::resource("pods")
}

#[track_caller]
pub fn assert_says(outcome: Result<impl Sized, impl ToString>, phrase: &str) {
    let message = outcome.err().map(|error| error.to_string()).unwrap_or_default();
    assert!(message.contains(phrase), "{message:?} lacks {phrase:?}");
}

/// All that a watch has ready.
pub fn drain(watch: &mut Watch) -> Vec<std::sync::Arc<Event>> {
    std::iter::from_fn(|| watch.next().now_or_never()).flat_map(Result::unwrap).collect()
}

fn history_of(history_bytes: usize) -> Options {
    Options { history_bytes, ..Options::default() }
}
