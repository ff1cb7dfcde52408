//! Objects whose JSON passes etcd's limit on a request, though kube-apiserver's protobuf does not.

use super::MAPS;
use crate::harness::{Etcd, Server, Value, value};

fn with_keys(name: &str, count: usize, key: impl Fn(usize) -> String) -> Value {
    let mut map = value!({"metadata": {"name": name}});
    for index in 0..count {
        map.entry("data").make_object().insert(key(index), Value::from("v"));
    }
    map
}

#[test]
fn large_objects_are_stored_and_restored() {
    let etcd = Etcd::start(1);
    let server = etcd.replica(0, &["--controllers=none"]);
    let admin = server.admin();

    let keys =
        admin.post(MAPS, &with_keys("keys", 22_000, |index| format!("translation.for.message.{index:010}"))).ok();
    assert!(keys.has("metadata.managedFields"));
    let more = admin.post(MAPS, &with_keys("more", 115_000, |index| format!("{index:06}k"))).ok();
    assert!(!more.has("metadata.managedFields"));
    admin.post(MAPS, &value!({"metadata": {"name": "quotes"}, "data": {"a": "\"".repeat(1_000_000)}})).ok();
    let zeros = server.dir.write("zeros", &"\0".repeat(1_000_000));
    server.kubectl(&format!("create configmap zeros --from-file={zeros}")).ok();

    let backup = server.dir.file("large.backup");
    server.back_up(&backup, &[]).ok();
    Server::stopped().restore(&backup, &["--etcd-servers", &etcd.urls[0], "--etcd-prefix=/restored"]).ok();
    let restored = etcd.replica(0, &["--etcd-prefix=/restored", "--controllers=none"]);
    for name in ["keys", "more", "quotes", "zeros"] {
        let [before, after] =
            [&server, &restored].map(|it| it.admin().get(&format!("{MAPS}/{name}")).ok().take("data"));
        assert!(before == after, "{name} has changed");
    }
}
