//! `roadstead backup` and `roadstead restore`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::harness::{Etcd, Mock, Scratch, Server, Value, roadstead, run, value};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const SERVICES: &str = "/api/v1/namespaces/default/services";

fn service(name: &str) -> Value {
    let spec = value!({"type": "NodePort", "ports": [{"port": 80, "nodePort": 30_080}]});
    value!({"metadata": {"name": name}, "spec": spec})
}

fn names_in(dir: &Path) -> Vec<String> {
    let mut names = Vec::from_iter(fs::read_dir(dir).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

#[test]
fn a_cluster_moves_to_etcd_and_back_and_its_clients_list_again() {
    let (first, etcd) = (Server::start(), Etcd::start(1));
    let kept = first.admin().post(MAPS, &value!({"metadata": {"name": "kept"}, "data": {"a": "é"}})).ok();
    first.admin().post(SERVICES, &service("web")).ok();
    first.kubectl("create serviceaccount robot").ok();
    let token = first.kubectl("create token robot").ok();
    let file = first.dir.file("backup");
    first.back_up(&file, &[]).prints("records of revision");
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    let mut seen = first.admin().post(MAPS, &value!({"metadata": {"name": "lost"}})).ok();

    for flags in [&["--etcd-servers", &etcd.urls[0]][..], &[]] {
        let mut next = Server::stopped();
        fs::create_dir_all(next.data_dir().join("pki")).unwrap();
        fs::copy(first.data_dir().join("pki/keys.pem"), next.data_dir().join("pki/keys.pem")).unwrap();
        next.restore(&file, flags).prints("Restored");
        next.restore(&file, flags).fails("already holds data");
        next.restart_with(flags);

        let admin = next.admin();
        let found = admin.get(&format!("{MAPS}/kept")).ok();
        assert_eq!((found.uid(), &found["data"]), (kept.uid(), &kept["data"]));
        admin.get(&format!("{MAPS}/lost")).refused(404, "not found");
        admin.post(SERVICES, &service("rival")).refused(422, "already allocated");
        assert!(next.anonymous().with_token(token.trim()).whoami().is_some());
        let event = admin.watch(&format!("{MAPS}?watch=true&resourceVersion={}", seen.resource_version())).event();
        assert_eq!(event.at("object.code").int(), 410, "{event}");
        admin.put(&format!("{MAPS}/kept"), &kept).refused(409, "has been modified");
        admin.put(&format!("{MAPS}/kept"), &found).ok();

        next.back_up(&file, &[]).ok();
        seen = admin.post(MAPS, &value!({"metadata": {"name": "lost"}})).ok();
    }
}

#[test]
fn only_one_who_may_list_everything_gets_a_backup() {
    let server = Server::start_with(&["--controllers=none"]);
    let file = server.dir.file("backup");
    server.anonymous().get("/backup").refused(403, "cannot get path");
    server.back_up(&file, &["--as=alice"]).fails("cannot get path");
    server.kubectl("create clusterrole paths --verb=get --non-resource-url=*").ok();
    server.kubectl("create clusterrolebinding paths --clusterrole=paths --user=alice").ok();
    server.kubectl("create rolebinding local --clusterrole=cluster-admin --user=alice").ok();
    server.back_up(&file, &["--as=alice"]).fails("needs the right to list every resource");
    server.kubectl("auth can-i get /backup --as=alice").fails("no");
    assert!(!names_in(server.dir.path()).concat().contains("backup"));
    server.kubectl("create clusterrolebinding view --clusterrole=system:aggregate-to-view --user=alice").ok();
    server.back_up(&file, &["--as=alice"]).fails("needs the right to list every resource");

    server.kubectl("create clusterrole lists --verb=list --resource=*.*").ok();
    server.kubectl("create clusterrolebinding lists --clusterrole=lists --user=alice --user=bob").ok();
    server.back_up(&file, &["--as=bob"]).fails("cannot get path");
    server.back_up(&file, &["--as=alice"]).ok();
}

#[test]
fn a_backup_replaces_nothing_but_a_backup_and_only_by_a_whole_one() {
    let mut server = Server::start_with(&["--controllers=none"]);
    let (notes, file) = (server.dir.write("notes", "mine"), server.dir.file("backup"));
    server.back_up(&notes, &[]).fails("is not a backup");
    server.back_up(&server.dir.file("data"), &[]).fails("not a regular file");
    server.back_up(&server.dir.file("missing/backup"), &[]).fails("No such file or directory");
    server.back_up(&file, &[]).ok();
    let (saved, names) = (fs::read(&file).unwrap(), names_in(server.dir.path()));
    roadstead_store::Backup::verify(&server.admin().with_http1().get("/backup").bytes[..]).unwrap();

    server.kill();
    server.back_up(&file, &[]).fails("no answer from");
    for (code, complaint) in [(200, "not a Roadstead backup"), (404, "makes no backups")] {
        let mock = Mock::start(move |_| (code, value!({"kind": "Status", "code": code})));
        let config = server.dir.read("kubeconfig").replace(&server.url(), &mock.url);
        let elsewhere = Scratch::new();
        let config = config.replace(&server.dir.file("data/pki/ca.crt"), &elsewhere.write("ca.crt", &mock.ca_bundle));
        server.back_up(&file, &["--kubeconfig", &elsewhere.write("kubeconfig", &config)]).fails(complaint);
    }
    assert!(fs::read(&file).unwrap() == saved && server.dir.read("notes") == "mine");
    assert_eq!(names_in(server.dir.path()), names);
}

#[test]
fn a_damaged_file_or_a_directory_in_use_is_refused_and_nothing_is_written() {
    let (server, target) = (Server::start_with(&["--controllers=none"]), Server::stopped());
    let (file, bad) = (server.dir.file("backup"), server.dir.file("bad"));
    server.back_up(&file, &[]).ok();
    let whole = fs::read(&file).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() - 40] ^= 1;
    for (bytes, complaint) in
        [(&flipped[..], "is damaged"), (&whole[..whole.len() - 1], "ends early"), (b"a: b\n", "not a Roadstead backup")]
    {
        fs::write(&bad, bytes).unwrap();
        target.restore(&bad, &[]).fails(complaint);
    }
    target.restore(&server.dir.file("missing"), &[]).fails("No such file");
    assert!(!target.data_dir().exists());

    server.restore(&file, &[]).fails("already holds data");
    run(roadstead().args(["restore", &file, "--data-dir"]).arg(target.dir.path())).fails("already holds data");
    server.admin().post(MAPS, &value!({"metadata": {"name": "a"}})).ok();
}
