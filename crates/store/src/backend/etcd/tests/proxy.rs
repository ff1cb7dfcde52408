//! Replicas behind `etcd grpc-proxy`.

use futures_util::future::join_all;

use super::{for_each_release, large, payload_at, until};
use crate::tests::member::{Member, Release};
use crate::tests::{body, drain, key, pods, put};
use crate::{Revision, Txn};

for_each_release!(replicas_share_a_proxy_and_outlast_a_restart_of_etcd);

async fn replicas_share_a_proxy_and_outlast_a_restart_of_etcd(release: Release) {
    let mut member = Member::start_release(release, &[]);
    let proxy = member.proxy();
    let first = proxy.open().await;

    // More revisions than etcd sends at once to a watcher that is behind.
    let paths: Vec<_> = (0..1200).map(|index| format!("pods/a/{index}")).collect();
    for paths in paths.chunks(100) {
        join_all(paths.iter().map(|path| put(&first, path, body("")))).await;
    }
    let second = proxy.open().await;
    let mut watch = second.watch(pods(), Revision::FIRST).unwrap();

    let mut wide = Txn::new();
    for path in &paths[..200] {
        wide.delete(key(path));
    }
    first.commit(wide).await.unwrap();
    put(&first, "pods/a/large", large(3_000_000)).await;
    second.sync().await.unwrap();
    assert_eq!(payload_at(&second, "pods/a/large"), payload_at(&first, "pods/a/large"));
    assert_eq!(drain(&mut watch).len(), 1200 + 200 + 1);

    member.restart();
    let late = put(&member.open().await, "pods/a/late", body("")).await;
    until("the write has passed the proxy", || second.revision() == late).await;
    assert!(drain(&mut watch).iter().map(|event| event.revision).eq([late]));
}
