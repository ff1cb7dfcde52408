//! What virtual clusters keep across crashes, replicas, backups and changes of keys, and what they give back.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use super::*;
use crate::encryption::providers;
use crate::harness::{Etcd, Server, virtual_cluster};

const SECRETS: &str = "/api/v1/namespaces/default/secrets";
const HUSH: &str = "HushHushHushHush";

fn token(cluster: &Endpoint) -> String {
    cluster.kubectl("create token default").ok().trim().into()
}

#[test]
fn a_crash_keeps_durable_clusters_with_their_tokens_and_deletes_ephemeral_ones() {
    let mut host = Server::start();
    let base = host.create_virtual("base", value!({}));
    base.admin().post(MAPS, &config_map("first")).ok();
    let (fork, ephemeral) =
        (host.create_virtual("fork", fork_of("base", false)), host.create_virtual("gone", fork_of("base", true)));
    let (written, token) = (fork.admin().post(MAPS, &config_map("second")).ok(), token(&fork));
    host.admin().delete(&format!("{VIRTUAL_CLUSTERS}/base")).ok();

    host.restart();
    assert_eq!(fork.admin().get(&format!("{MAPS}/second")).ok(), written);
    assert_eq!(maps(&fork), ["first", "second"]);
    assert!(fork.anonymous().with_token(&token).whoami().is_some());
    eventually("the ephemeral one is deleted", || ephemeral.admin().get(MAPS).code == 404);
    reset(&host.admin(), "fork");
    host.restart();
    assert_eq!(maps(&fork), ["first"]);
}

#[test]
fn a_crash_amid_forks_resets_and_deletions_leaves_each_whole_or_gone_and_nothing_behind() {
    let mut host = Server::start_with(&["--controllers=none"]);
    let empty = metric(&host, "roadstead_store_used_bytes");
    let base = host.create_virtual("base", value!({"controllers": "none"})).admin();
    let large =
        |index: usize| value!({"metadata": {"name": format!("m{index}")}, "data": {"fill": "x".repeat(100_000)}});
    (0..12).for_each(|index| drop(base.post(MAPS, &large(index)).ok()));

    for round in 0..5_u64 {
        let (admin, forks, is_over) =
            (host.admin(), [host.inside("a").admin(), host.inside("b").admin()], AtomicBool::new(false));
        std::thread::scope(|scope| {
            for (name, fork) in ["a", "b"].into_iter().zip(&forks) {
                let (admin, base, is_over) = (&admin, &base, &is_over);
                scope.spawn(move || {
                    let (object, path) =
                        (virtual_cluster(name, fork_of("base", false)), format!("{VIRTUAL_CLUSTERS}/{name}"));
                    let send = |client: &Client, method, path: &str, body: &Value| {
                        client.try_send(method, path, "application/json", body.to_string()).is_ok()
                    };
                    // Each fork has more to store than one transaction takes.
                    while !is_over.load(Ordering::Relaxed)
                        && (0..6).all(|index| {
                            let mut map = large(index);
                            map.set("data.changed", fastrand::u64(..).to_string());
                            send(base, "PUT", &format!("{MAPS}/m{index}"), &map)
                        })
                        && send(admin, "POST", VIRTUAL_CLUSTERS, &object)
                        && send(fork, "POST", MAPS, &config_map("own"))
                        && send(admin, "POST", &format!("{path}/reset"), &object)
                        && send(admin, "DELETE", &path, &Value::object())
                    {}
                });
            }
            let began = metric(&host, "roadstead_store_revision");
            eventually("they are under way", || {
                metric(&host, "roadstead_store_revision") > began + (20 + 7 * round) as f64
            });
            host.kill();
            is_over.store(true, Ordering::Relaxed);
        });

        host.restart();
        for cluster in host.admin().get(VIRTUAL_CLUSTERS).ok()["items"].items() {
            assert_eq!(maps(&host.inside(cluster.name())).iter().filter(|name| *name != "own").count(), 12);
        }
    }

    host.admin().delete(VIRTUAL_CLUSTERS).ok();
    eventually("their records are freed", || metric(&host, "roadstead_store_used_bytes") == empty);
}

#[test]
fn deleting_a_cluster_or_its_namespace_ends_its_watches_and_frees_its_records() {
    let host = Server::start();
    host.kubectl("create namespace team").ok();
    host.kubectl("wait --for=create -n team serviceaccount/default configmap/kube-root-ca.crt").ok();
    let used = || metric(&host, "roadstead_store_used_bytes");
    // The first empty cluster leaves its template in memory.
    host.create_virtual("first", value!({"ephemeral": true}));
    let before = used();

    let big = value!({"metadata": {"name": "big"}, "data": {"fill": "x".repeat(900_000)}});
    let clusters = "/apis/roadstead.dev/v1/namespaces/team/virtualclusters";
    host.admin().post(clusters, &virtual_cluster("base", value!({}))).ok();
    let admin = host.admin();
    let watches = [("base", None), ("durable", Some(false)), ("ephemeral", Some(true))].map(|(name, is_ephemeral)| {
        if let Some(is_ephemeral) = is_ephemeral {
            admin.post(clusters, &virtual_cluster(name, fork_of("base", is_ephemeral))).ok();
        }
        let secrets = format!("/virtual/team/{name}{SECRETS}");
        let map = format!("/virtual/team/{name}{MAPS}");
        admin
            .post(&map, &{
                let mut big = big.clone();
                big.set("metadata.name", name);
                big
            })
            .ok();
        admin.watch(&format!("{secrets}?watch=true"))
    });
    assert!(used() > before + 2_700_000.0);

    host.kubectl("delete namespace team").ok();
    for watch in watches {
        assert_eq!(watch.last().unwrap().at("object.code").int(), 410);
    }
    eventually("their records are freed", || used() < before + 10_000.0);
}

#[test]
fn a_backup_has_them_and_encryption_at_rest_follows_a_change_of_keys() {
    let mut host = Server::stopped();
    host.restart_with(&[&providers(&host.dir, &["old"])]);
    let base = host.create_virtual("base", value!({}));
    let secret = |name: &str| value!({"metadata": {"name": name}, "data": {"k": HUSH}});
    base.admin().post(SECRETS, &secret("inherited")).ok();
    let fork = host.create_virtual("fork", fork_of("base", false));
    fork.admin().post(SECRETS, &secret("own")).ok();
    let token = token(&fork);

    host.restart_with(&[&providers(&host.dir, &["new", "old"])]);
    host.restart_with(&[&providers(&host.dir, &["new"])]);
    let backup = host.dir.file("backup");
    host.back_up(&backup, &[]).ok();
    let bytes = fs::read(&backup).unwrap();
    assert!(bytes.starts_with(b"roadstead backup format=2 "));
    assert!(
        [HUSH, "PRIVATE KEY"].iter().all(|text| !bytes.windows(text.len()).any(|window| window == text.as_bytes()))
    );

    host.restore_in_place(&backup).ok();
    host.restart();
    fork.kubectl("get secrets -o jsonpath={..k}").prints(&format!("{HUSH} {HUSH}"));
    assert!(fork.anonymous().with_token(&token).whoami().is_some());
    reset(&host.admin(), "fork");
    assert_eq!(fork.kubectl("get secrets -o name").ok().trim(), "secret/inherited");
}

#[test]
fn a_host_at_the_first_format_takes_the_second_only_while_it_has_virtual_clusters() {
    let host = Server::at("1.34", &["--history-retention=0"]);
    let is_format = |format: u8| {
        let header = format!("roadstead backup format={format} ");
        host.admin().get("/backup").bytes.starts_with(header.as_bytes())
    };
    assert!(is_format(1));
    host.create_virtual("team", value!({}));
    assert!(is_format(2));
    host.admin().delete(VIRTUAL_CLUSTERS).ok();
    eventually("the store is at format 1 again", || is_format(1));
}

#[test]
fn replicas_serve_one_cluster_and_the_leader_runs_its_controllers() {
    let etcd = Etcd::start(1);
    let mut leader = etcd.replica(0, &[]);
    eventually("the first replica leads", || metric(&leader, "roadstead_leader") == 1.0);
    let other = etcd.replica(0, &[]);

    for (name, is_ephemeral) in [("durable", false), ("ephemeral", true)] {
        let there = other.create_virtual(name, value!({"simulatedNodes": 1, "ephemeral": is_ephemeral}));
        let listed_at = there.admin().get(MAPS).ok().resource_version().to_owned();
        there.admin().post(MAPS, &config_map("written")).ok();
        there.kubectl("create deployment web --image=web").ok();
        there.kubectl("rollout status deployment/web").ok();

        let here = leader.inside(name);
        assert_eq!(
            here.admin().watch(&format!("{MAPS}?watch=true&resourceVersion={listed_at}")).event()["object"].name(),
            "written"
        );
        assert!(here.anonymous().with_token(&token(&there)).whoami().is_some());
    }

    let there = other.inside("durable");
    let watch = there.admin().watch(&format!("{SECRETS}?watch=true"));
    reset(&leader.admin(), "durable");
    assert_eq!((watch.last().unwrap().at("object.code").int(), maps(&there)), (410, vec![]));

    leader.stop("TERM").ok();
    there.kubectl("create deployment after --image=web").ok();
    eventually("the new leader runs its controllers", || {
        there.kubectl("get deployment after -o jsonpath={.status.readyReplicas}").stdout == "1"
    });
}
