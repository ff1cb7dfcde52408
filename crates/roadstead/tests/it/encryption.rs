//! Encryption at rest, as an operator sees it.

use std::fs;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::harness::{Client, Etcd, Scratch, Server, Value, peer, run, value};

const SECRETS: &str = "/api/v1/namespaces/default/secrets";
const OPERATIONS: &str = "/apis/roadstead.dev/v1/operations";
/// Valid base64, so that it is stored as it stands here.
const HUSH: &str = "HushHushHushHush";

/// The flag for a file with these providers for Secrets: `identity`, or a key whose name repeats to make its secret.
pub fn providers(dir: &Scratch, names: &[&str]) -> String {
    let provider = |name: &&str| match *name {
        "identity" => value!({"identity": {}}),
        _ => value!({"aesgcm": {"keys": [{"name": *name, "secret": BASE64_STANDARD.encode(&name.repeat(32)[..32])}]}}),
    };
    let config = value!({
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "EncryptionConfiguration",
        "resources": [{"resources": ["secrets"], "providers": names.iter().map(provider).collect::<Value>()}],
    });
    format!("--encryption-provider-config={}", dir.write(&names.join("-"), &config.to_string()))
}

fn shows(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|window| window == text.as_bytes())
}

/// Stores a Secret, and a Replace that waits for the Secret's finalizer with a new one in hand.
fn store_secrets(admin: &Client) {
    admin
        .post(SECRETS, &value!({"metadata": {"name": "a", "finalizers": ["example.com/held"]}, "data": {"k": HUSH}}))
        .ok();
    let target = value!({"apiVersion": "v1", "kind": "Secret", "namespace": "default", "name": "a"});
    let spec = value!({"action": "Replace", "target": target, "object": {"data": {"new": HUSH}}});
    admin.post(OPERATIONS, &value!({"metadata": {"name": "replace"}, "spec": spec})).ok();
}

#[test]
fn what_a_hub_keeps_of_its_members_is_sealed_with_the_key_of_the_last_start() {
    let (dir, member) = (Scratch::new(), Server::start());
    member.admin().post(SECRETS, &value!({"metadata": {"name": "a", "labels": {"deal": HUSH}}})).ok();
    let mut hub = Server::start();
    hub.join("eu", &member, value!({}));
    hub.admin().get(&format!("/fleet{SECRETS}")).ok();
    let backup_shows_label = |hub: &Server| {
        hub.back_up(&dir.file("backup"), &[]).ok();
        shows(&fs::read(dir.file("backup")).unwrap(), HUSH)
    };
    assert!(backup_shows_label(&hub));
    hub.restart_with(&[&providers(&dir, &["new", "identity"])]);
    assert!(!backup_shows_label(&hub));
    member.admin().post(SECRETS, &value!({"metadata": {"name": "b", "labels": {"deal": HUSH}}})).ok();
    assert_eq!(hub.admin().get(&format!("/fleet{SECRETS}")).ok()["items"].items().len(), 2);
    assert!(!backup_shows_label(&hub));
}

#[test]
fn neither_back_end_nor_a_backup_shows_a_secret_or_an_operations_object() {
    let (dir, etcd) = (Scratch::new(), Etcd::start(1));
    let sealed = providers(&dir, &["old"]);
    let (embedded, replica) = (Server::start_with(&[&sealed]), etcd.replica(0, &[&sealed]));
    let mut stored = Vec::new();
    for server in [&embedded, &replica] {
        store_secrets(&server.admin());
        server.kubectl("create configmap plain --from-literal=k=AloudAloud").ok();
        server.back_up(&dir.file("backup"), &[]).ok();
        stored.push(fs::read(dir.file("backup")).unwrap());
    }
    stored.push(fs::read(embedded.data_dir().join("store.redb")).unwrap());
    let mut etcdctl = Command::new(peer("etcdctl"));
    stored.push(
        run(etcdctl.args(["--endpoints", &etcd.urls[0], "--command-timeout=50s", "get", "--prefix", "/"])).ok().into(),
    );
    for bytes in stored {
        assert_eq!(
            ["AloudAloud", "roadstead:operation-objects", HUSH].map(|it| shows(&bytes, it)),
            [true, true, false]
        );
    }

    let mut restored = Server::stopped();
    restored.restore(&dir.file("backup"), &[&providers(&dir, &["new"])]).fails(r#"encrypted with the key "old""#);
    restored.restore(&dir.file("backup"), &[]).prints(r#"with the keys ["old"]"#);
    run(&mut restored.serve(&[])).fails(r#"the key "old"; give an --encryption-provider-config"#);
    let impostor = dir.write("impostor", &dir.read("new").replace(r#""new""#, r#""old""#));
    run(&mut restored.serve(&["--encryption-provider-config", &impostor])).fails("cannot be decrypted");
    run(&mut restored.serve(&["--encryption-provider-config", &dir.file("missing")])).fails("No such file");
    restored.restart_with(&[&sealed]);
    assert_eq!(restored.admin().get(&format!("{SECRETS}/a")).ok().at("data.k").str(), HUSH);
}

/// Turns encryption on, changes the key and turns it off, while a Replace is under way.
fn rotate(storage: &[&str]) {
    let (dir, mut server) = (Scratch::new(), Server::start_with(storage));
    store_secrets(&server.admin());
    for (new, old, complaint) in [
        ("one", "identity", "is not encrypted"),
        ("two", "one", r#"the key "one""#),
        ("identity", "two", r#"the key "two""#),
    ] {
        let [both, only_new] = [&[new, old][..], &[new]].map(|names| providers(&dir, names));
        server.stop("TERM").ok();
        run(server.serve(storage).arg(&only_new)).fails(complaint);
        server.restart_with(&[storage, &[&both]].concat());
        let spec = value!({"action": "MigrateStorage", "target": {"apiVersion": "v1", "kind": "Secret"}});
        server.admin().post(OPERATIONS, &value!({"metadata": {"name": new}, "spec": spec})).ok();
        server.admin().get(&format!("{OPERATIONS}/{new}?waitFor=ready&timeoutSeconds=50")).ok();
        server.stop("TERM").ok();
        server.restart_with(&[storage, &[&only_new]].concat());
        assert_eq!(server.admin().get(&format!("{SECRETS}/a")).ok().at("data.k").str(), HUSH);
    }
    server.admin().patch("merge", &format!("{SECRETS}/a"), &value!({"metadata": {"finalizers": []}})).ok();
    server.admin().get(&format!("{OPERATIONS}/replace?waitFor=ready&timeoutSeconds=50")).ok();
    assert_eq!(server.admin().get(&format!("{SECRETS}/a")).ok().at("data.new").str(), HUSH);
}

#[test]
fn a_migration_retires_a_key_in_the_embedded_store() {
    rotate(&[]);
}

#[test]
fn a_migration_retires_a_key_in_etcd() {
    let etcd = Etcd::start(1);
    rotate(&["--etcd-servers", &etcd.urls[0]]);
}
