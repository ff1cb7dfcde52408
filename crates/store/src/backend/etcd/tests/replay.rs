//! How much of the past a starting replica reads.

use super::large;
use crate::tests::member::Member;
use crate::tests::{body, delete, drain, pods, put};

#[tokio::test]
async fn a_start_goes_back_no_further_than_32_mib_of_puts_and_deletions() {
    let member = Member::start(&[]);
    let first = member.open().await;
    // Twenty rounds of 2 MB, half of it put and half deleted.
    let mut rounds = Vec::new();
    for _ in 0..20 {
        put(&first, "pods/a/large", large(1_000_000)).await;
        rounds.push(delete(&first, "pods/a/large").await);
    }
    for _ in 0..150 {
        put(&first, "pods/a/small", body("")).await;
    }

    let second = member.open().await;
    assert!(second.watch(pods(), rounds[2]).is_err());
    assert_eq!(drain(&mut second.watch(pods(), rounds[4]).unwrap()).len(), 2 * 15 + 150);
}

#[tokio::test]
async fn a_start_does_not_replay_a_write_of_unknown_size() {
    let member = Member::start(&[]);
    let first = member.open().await;
    let early = put(&first, "pods/a/x", body("")).await;
    member.ctl(&["put", "/roadstead/head", "roadstead format=1 first=1 write=0123456789abcdef"]).unwrap();
    first.sync().await.unwrap();
    let unknown = first.revision();
    put(&first, "pods/a/y", body("")).await;

    let second = member.open().await;
    assert!(second.watch(pods(), early).is_err());
    assert_eq!(drain(&mut second.watch(pods(), unknown).unwrap()).len(), 1);
}
