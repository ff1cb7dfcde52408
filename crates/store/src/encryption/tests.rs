use std::fs;

use super::*;
use crate::tests::member::Member;
use crate::tests::{body, key, put};
use crate::{Options, Store};

pub const SECRET: &str = "secrets/a/x";

/// One rule for Secrets. Each provider is `identity`, or a key whose name repeats to make its secret.
pub fn sealing(providers: &[&str]) -> Encryption {
    let provider = |name: &&str| match *name {
        "identity" => Provider::Identity,
        _ => Provider::AesGcm(SealingKey::new(name, &name.repeat(32).as_bytes()[..32]).unwrap()),
    };
    let providers = providers.iter().map(provider).collect();
    Encryption::new(vec![EncryptionRule { resources: vec!["secrets".into()], providers }])
}

pub fn options(providers: &[&str]) -> Options {
    Options { encryption: sealing(providers), fsync: false, ..Options::default() }
}

pub fn shows(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|window| window == text.as_bytes())
}

#[test]
fn the_first_provider_writes_and_all_of_them_read() {
    let (key, payload) = (key(SECRET), body("hush"));
    let missing = |name: &str| Err(RecordError::MissingKey(key.clone(), name.into()));
    for (writers, readers, outcome) in [
        (&["old", "new"][..], &["new", "old"][..], Ok(())),
        (&["old", "new"], &["new", "identity"], missing("old")),
        (&["old"], &["identity", "old"], Ok(())),
        (&["identity", "old"], &["new", "identity"], Ok(())),
        (&["identity", "old"], &["old"], Err(RecordError::NotSealed(key.clone()))),
    ] {
        let stored = sealing(writers).seal(&key, &payload);
        assert_eq!(shows(&stored, "hush"), writers[0] == "identity");
        assert_eq!(stored.len(), sealing(writers).sealed_len(&key, &payload));
        assert_eq!(sealing(readers).open(&key, &stored), outcome.map(|()| payload.clone()));
    }
}

#[test]
fn a_sealed_record_opens_only_unchanged_and_under_its_own_key() {
    let (encryption, payload) = (sealing(&["k", "identity"]), body("hush"));
    let stored = encryption.seal(&key(SECRET), &payload);
    assert_ne!(stored, encryption.seal(&key(SECRET), &payload));
    let other = key("secrets/ax/");
    assert_eq!(encryption.open(&other, &stored), Err(RecordError::WrongKey(other, "k".into())));
    for index in 0..stored.len() {
        let mut changed = stored.to_vec();
        changed[index] ^= 1;
        assert!(encryption.open(&key(SECRET), &changed).is_err(), "{index}");
        assert!(encryption.open(&key(SECRET), &stored[..index]).is_err(), "{index}");
    }
}

#[test]
fn a_wildcard_covers_a_group_and_never_bookkeeping() {
    let resources = ["secrets", "deployments.apps", "widgets.example.com", "roadstead:node-ports"];
    for (name, covered) in [
        ("secrets", [true, false, false, false]),
        ("*.", [true, false, false, false]),
        ("*.example.com", [false, false, true, false]),
        ("*.com", [false; 4]),
        ("*.*", [true, true, true, false]),
        ("roadstead:node-ports", [false, false, false, true]),
    ] {
        let rule = EncryptionRule { resources: vec![name.into()], providers: Vec::new() };
        assert_eq!(resources.map(|resource| rule.covers(resource)), covered, "{name}");
    }
}

#[tokio::test]
async fn a_directory_holds_only_ciphertext_and_needs_its_key() {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::open(dir.path(), options(&["old"])).unwrap();
    put(&store, SECRET, body("hush")).await;
    put(&store, "pods/a/x", body("aloud")).await;
    drop(store);
    let file = || fs::read(dir.path().join("store.redb")).unwrap();
    let before = file();
    assert!(shows(&before, "aloud") && !shows(&before, "hush"));

    let refusal = Store::open(dir.path(), Options::default()).err().unwrap().to_string();
    assert!(refusal.contains(r#""secrets/a/x" is encrypted with the key "old""#) && file() == before, "{refusal}");
    let store = Store::open(dir.path(), options(&["new", "old"])).unwrap();
    assert_eq!(store.snapshot().get(&key(SECRET)).unwrap().body(), b"hush");
}

#[tokio::test]
async fn etcd_holds_only_ciphertext_and_a_retired_key_is_not_needed_for_its_history() {
    let member = Member::start(&[]);
    let open = async |providers| Store::connect(member.options(), options(providers)).await;
    let reader = open(&["old", "new"]).await.unwrap();
    put(&reader, SECRET, body("hush")).await;
    let dump = member.ctl(&["get", "--prefix", "/"]).unwrap();
    assert!(dump.contains(SECRET) && !dump.contains("hush"));
    let refusal = open(&["new"]).await.err().unwrap().to_string();
    assert!(refusal.contains(r#"is encrypted with the key "old""#), "{refusal}");

    put(&open(&["new", "old"]).await.unwrap(), SECRET, body("still")).await;
    for store in [reader, open(&["new"]).await.unwrap()] {
        store.sync().await.unwrap();
        assert_eq!(store.snapshot().get(&key(SECRET)).unwrap().body(), b"still");
    }
}
