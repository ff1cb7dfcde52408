//! An etcd that gives the server only its prefix.

use super::MAPS;
use crate::harness::{Certificate, Etcd, EtcdRelease, Scratch, eventually, value};

#[test]
fn a_server_that_may_not_compact_says_so_until_it_may() {
    let (dir, authority) = (Scratch::new(), Certificate::authority("etcd"));
    let ((ca, _), (served, served_key)) = (authority.write(&dir, "ca"), authority.server().write(&dir, "etcd"));
    let tls = ["--cert-file", &served, "--key-file", &served_key, "--client-cert-auth", "--trusted-ca-file", &ca];
    let etcd = Etcd::start_release(EtcdRelease::Current, 1, "https", &tls);
    let (root, root_key) = authority.user("root", "operators").write(&dir, "root");
    let as_root = |line| etcd.ctl(&format!("--cacert={ca} --cert={root} --key={root_key} {line}")).ok();
    for line in [
        "user add roadstead --no-password",
        "role add roadstead",
        "role grant-permission roadstead --prefix readwrite /roadstead/",
        "user grant-role roadstead roadstead",
        "user add root --no-password",
        "auth enable",
    ] {
        as_root(line);
    }

    let (shown, shown_key) = authority.user("roadstead", "servers").write(&dir, "client");
    let identity = ["--etcd-cafile", &ca, "--etcd-certfile", &shown, "--etcd-keyfile", &shown_key];
    let server = etcd.replica(0, &[&identity[..], &["--etcd-compaction-interval=1s"]].concat());
    let admin = server.admin();
    let warns = || admin.get("/readyz?verbose").text().contains("warn: etcd denies this server compaction");
    eventually("it warns", warns);
    assert_eq!(admin.get("/readyz").code, 200);
    assert!(admin.get("/metrics").text().contains("\nroadstead_etcd_compaction_denied 1\n"));
    admin.post(MAPS, &value!({"metadata": {"name": "large"}, "data": {"a": "\"".repeat(1_000_000)}})).ok();

    as_root("user grant-role roadstead root");
    eventually("it no longer warns", || !warns());
}
