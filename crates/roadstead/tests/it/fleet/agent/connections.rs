//! Restarts, proxies, replicas, and tunnels that lead elsewhere.

use std::fs;
use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use super::{await_contact, await_log, bare_server, join, read_head, splice, start_agent, through_edge};
use crate::fleet::{MAPS, await_reason, brief, map, names};
use crate::harness::{CLUSTERS, Etcd, Server, eventually};

/// A port that leads to whichever is in `target`. As an HTTP proxy, it first answers a CONNECT.
fn forwarder(target: &Arc<AtomicU16>, is_proxy: bool) -> u16 {
    let (listener, target) = (TcpListener::bind("127.0.0.1:0").unwrap(), target.clone());
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut caller in listener.incoming().flatten() {
            if is_proxy && read_head(&mut caller).starts_with("CONNECT ") {
                caller.write_all(b"HTTP/1.1 200 OK\r\n\r\n").ok();
            }
            if let Ok(server) = TcpStream::connect(("127.0.0.1", target.load(Ordering::Relaxed))) {
                splice(caller, server);
            }
        }
    });
    port
}

#[test]
fn the_agent_comes_back_through_a_proxy_after_any_restart() {
    let (mut hub, mut edge) = (bare_server(), bare_server());
    // Nothing listens at this URL, so only the proxy leads to the hub.
    let file = join(&hub, &format!("--hub-url https://127.0.0.1:{}", crate::harness::free_port()));
    let proxy = forwarder(&Arc::new(hub.port.into()), true);
    let proxied = format!("proxy-url: http://127.0.0.1:{proxy}\n    server:");
    fs::write(&file, fs::read_to_string(&file).unwrap().replace("server:", &proxied)).unwrap();
    let first = start_agent(&file, &edge);
    await_contact(&hub);

    hub.stop("TERM").ok();
    hub.restart();
    await_contact(&hub);

    edge.kill();
    eventually("the cause is known", || {
        await_reason(&hub, "edge", "Unreachable").contains("its agent cannot reach it")
    });
    edge.restart();
    await_contact(&hub);

    let second = start_agent(&file, &edge);
    await_log(&second, "another agent");
    first.signal("TERM");
    first.finish().ok();
    await_contact(&hub);
}

#[test]
fn a_name_stays_with_its_cluster() {
    let (hub, mut edge, other) = (bare_server(), bare_server(), Server::stopped());
    let file = join(&hub, "");
    let _agent = start_agent(&file, &edge);
    await_reason(&hub, "edge", "Reachable");

    let twin = hub.dir.write("twin", &hub.roadstead("join twin --agent").ok());
    let _twin = start_agent(&twin, &edge);
    await_reason(&hub, "twin", "Duplicate");
    hub.admin().delete(&format!("{CLUSTERS}/twin")).ok();

    // A rebuilt cluster with the same address and certificates, behind an agent that keeps running.
    edge.kill();
    crate::harness::copy_store(&edge.data_dir(), &other.data_dir());
    crate::harness::STORE_FILES.iter().for_each(|name| fs::remove_file(edge.data_dir().join(name)).unwrap());
    edge.restart();
    eventually("the hub knows", || {
        assert!(hub.admin().post(&through_edge(MAPS), &map("astray", "0")).code >= 500);
        let cluster = hub.admin().get(&format!("{CLUSTERS}/edge")).ok();
        cluster.condition("Ready").unwrap()["reason"] == "WrongCluster"
    });
    assert_eq!(names(&edge.admin().get(MAPS).ok()), "");

    edge.kill();
    crate::harness::copy_store(&other.data_dir(), &edge.data_dir());
    edge.restart();
    await_contact(&hub);
}

#[test]
fn every_replica_reaches_the_member_whichever_has_the_tunnel() {
    let (etcd, edge) = (Etcd::start(1), bare_server());
    let (first, mut second) = (etcd.replica(0, &[]), etcd.replica(0, &[]));
    let target = Arc::new(AtomicU16::new(second.port));
    let address = format!("https://127.0.0.1:{}", forwarder(&target, false));

    // The replicas have authorities of their own, and the agent is to trust both.
    let trust = first.dir.read("data/pki/ca.crt") + &second.dir.read("data/pki/ca.crt");
    let token = super::token_in(&join(&first, ""));
    let file = first.dir.write("both", &crate::harness::standalone_kubeconfig(&address, &trust, &token).to_string());
    let agent = start_agent(&file, &edge);
    await_reason(&first, "edge", "Reachable");

    let mut watch = first.admin().watch(&format!("/fleet{MAPS}?watch=true"));
    for (replica, name) in [(&first, "a"), (&second, "b")] {
        await_contact(replica);
        replica.admin().post(&through_edge(MAPS), &map(name, &"0".repeat(900_000))).ok();
        assert_eq!(brief(&mut watch, 1), format!("ADDED {name}@edge"));
    }

    target.store(first.port, Ordering::Relaxed);
    second.kill();
    await_contact(&first);
    second.restart();
    await_contact(&second);

    second.roadstead("join edge --agent").ok();
    await_log(&agent, "does not accept the credential");
    await_reason(&first, "edge", "Unreachable");
}
