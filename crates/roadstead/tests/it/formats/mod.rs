//! What earlier releases have stored stays readable.
//!
//! `tests/formats/` has a directory for each format, with one small cluster as a data directory, as the keys in etcd and as a
//! backup, and a `hub` with its members. Never change these. For a new format, run `cargo xtask samples`, name the directory that it writes, and add
//! that to `FORMATS`.

mod hub;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::Command;

use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use roadstead_model::json;

use crate::encryption::providers;
use crate::harness::{Client, Etcd, STORE_FILES, Server, eventually, peer, run, value};

const FORMATS: [&str; 2] = ["1", "2"];

const OBJECTS: &str = "
apiVersion: v1
kind: Secret
metadata: {name: sealed}
stringData: {password: sésame}
---
apiVersion: v1
kind: Service
metadata: {name: web, labels: {tier: front}, finalizers: [example.com/held]}
spec: {type: NodePort, clusterIP: 10.96.0.80, ports: [{port: 80, nodePort: 30080}]}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Widget, plural: widgets}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer}}}}}
";

fn samples(format: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats").join(format)
}

fn unpacked(format: &str, name: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    GzDecoder::new(File::open(samples(format).join(format!("{name}.gz"))).unwrap()).read_to_end(&mut bytes).unwrap();
    bytes
}

/// Adds a file to the samples of a new format.
fn keep(name: &str, bytes: &[u8]) {
    let path = samples("new").join(format!("{name}.gz"));
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    io::copy(&mut GzEncoder::new(bytes, Compression::best()), &mut File::create_new(path).unwrap()).unwrap();
}

/// A stopped server whose data directory holds the store whose files' names start with `prefix`.
fn with_store(format: &str, prefix: &str) -> Server {
    let server = Server::stopped();
    fs::create_dir(server.data_dir()).unwrap();
    for name in STORE_FILES {
        fs::write(server.data_dir().join(name), unpacked(format, &format!("{prefix}{name}"))).unwrap();
    }
    server
}

/// A stopped server into which a backup has been restored.
fn restored(format: &str, name: &str) -> Server {
    let server = Server::stopped();
    fs::write(server.dir.file("backup"), unpacked(format, name)).unwrap();
    server.restore(&server.dir.file("backup"), &[]).ok();
    server
}

fn start(server: &mut Server, storage: &[&str]) {
    let sealed = providers(&server.dir, &["sample"]);
    // The history in the samples must not expire.
    server.restart_with(&[storage, &["--controllers=none", "--history-retention=1000000h", &sealed]].concat());
}

/// Reads each part of a record, a sealed one, and bookkeeping; then writes.
fn check(format: &str, mut server: Server, storage: &[&str]) {
    start(&mut server, storage);
    if format != "1" {
        check_history(&server);
        check_virtual_clusters(&server);
    }
    server.kubectl("get secret sealed -o jsonpath={.data.password}").prints("c8Opc2FtZQ==");
    server.kubectl("get services -l tier=front --field-selector=spec.type=NodePort -o name").prints("service/web");
    server.kubectl("get widget small -o jsonpath={.size}").prints("3");
    server.kubectl("create service nodeport rival --tcp=80 --node-port=30080").fails("already allocated");
    server.kubectl("patch service web --type=merge -p {\"metadata\":{\"finalizers\":[]}}").ok();
    server.kubectl("create service nodeport heir --tcp=80 --node-port=30080").ok();
}

/// Makes a base, and a fork that shares one of its objects, has deleted another, and has one of its own.
fn add_virtual_clusters(server: &Server) {
    let base = server.create_virtual("base", value!({"controllers": "none"}));
    base.kubectl("create secret generic shared --from-literal=k=v").ok();
    base.kubectl("create secret generic dropped").ok();
    let fork = server.create_virtual("fork", value!({"from": {"virtualCluster": "base"}}));
    fork.kubectl("delete secret dropped").ok();
    fork.kubectl("create secret generic own").ok();
}

/// Reads the entries of a plain object, of a sealed one, and of one in a virtual cluster.
fn check_history(server: &Server) {
    let entries = |client: Client, path: &str| client.get(&format!("{path}?history=true")).ok()["items"].clone();
    let widget = entries(server.admin(), "/apis/example.com/v1/widgets/small");
    let sizes: Vec<_> = widget.items().iter().map(|entry| entry.at("object.size").to_string()).collect();
    assert_eq!(sizes, ["3", "2"]);
    assert_eq!(entries(server.admin(), "/api/v1/namespaces/default/secrets/sealed").items().len(), 1);
    let dropped = entries(server.inside("fork").admin(), "/api/v1/namespaces/default/secrets/dropped");
    assert_eq!(dropped[0]["action"], "Delete");
}

fn check_virtual_clusters(server: &Server) {
    let secrets = |name| server.inside(name).kubectl("get secrets -o jsonpath={.items[*].metadata.name}");
    secrets("base").prints("dropped shared");
    secrets("fork").prints("own shared");
    server.inside("fork").kubectl("get secret shared -o jsonpath={.data.k}").prints("dg==");
    server.roadstead("virtual reset fork").ok();
    secrets("fork").prints("dropped shared");
}

#[test]
fn a_data_directory_of_each_format_opens() {
    for format in FORMATS {
        check(format, with_store(format, ""), &[]);
    }
}

#[test]
fn the_controllers_have_their_rights_in_a_store_of_each_format() {
    for format in FORMATS {
        let mut server = with_store(format, "");
        server.restart_with(&["--simulated-nodes=1", &providers(&server.dir, &["sample"])]);
        server.kubectl("create deployment shop --image=v1").ok();
        server.admin().get("/apis/apps/v1/namespaces/default/deployments/shop?waitFor=ready&timeoutSeconds=30").ok();
        server.kubectl("delete crd widgets.example.com").ok();
    }
}

#[test]
fn an_etcd_prefix_of_each_format_opens() {
    for format in FORMATS {
        let etcd = Etcd::start(1);
        let gateway = Client::plain(&etcd.urls[0]);
        let read = || gateway.try_send("POST", "/v3/kv/range", "application/json", r#"{"key":"eA=="}"#);
        eventually("etcd answers", || read().is_ok_and(|reply| reply.code == 200));
        // In the order of their keys, so `head` is put before the records.
        for entry in json::parse(&unpacked(format, "etcd.json")).unwrap().value["kvs"].items() {
            gateway.post("/v3/kv/put", &value!({"key": &entry["key"], "value": &entry["value"]})).ok();
        }
        check(format, Server::stopped(), &["--etcd-servers", &etcd.urls[0]]);
    }
}

#[test]
fn a_backup_of_each_format_is_restored() {
    for format in FORMATS {
        check(format, restored(format, "backup"), &[]);
    }
}

#[test]
#[ignore = "a chore, which `cargo xtask samples` runs"]
fn write_samples_of_the_present_format() {
    let filled = |storage: &[&str]| {
        let mut server = Server::stopped();
        start(&mut server, storage);
        server.kubectl_with_input("create -f -", OBJECTS).ok();
        server
            .kubectl_with_input(
                "create -f -",
                "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: small}\nsize: 2",
            )
            .ok();
        server.admin().patch("merge", "/apis/example.com/v1/widgets/small", &value!({"size": 3})).ok();
        server.kubectl("delete service web --wait=false").ok();
        add_virtual_clusters(&server);
        server.back_up(&server.dir.file("backup"), &[]).ok();
        server.stop("TERM").ok();
        server
    };
    let (embedded, etcd) = (filled(&[]), Etcd::start(1));
    keep("backup", &fs::read(embedded.dir.file("backup")).unwrap());
    for name in STORE_FILES {
        keep(name, &fs::read(embedded.data_dir().join(name)).unwrap());
    }
    filled(&["--etcd-servers", &etcd.urls[0]]);
    let dump =
        run(Command::new(peer("etcdctl")).args(["--endpoints", &etcd.urls[0], "get", "--prefix", "/", "-w=json"]));
    keep("etcd.json", dump.ok().as_bytes());
}
