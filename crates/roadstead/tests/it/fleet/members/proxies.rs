//! Members that are reached through a proxy.

use std::io::{BufRead, BufReader, Write, copy};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread::spawn;

use crate::fleet::{MAPS, map};
use crate::harness::{ADMIN_TOKEN, Process, Server, Value, eventually, roadstead, run};

/// A name that no resolver knows, so that only the proxy leads to it.
const HIDDEN: &str = "https://member.invalid";

/// Joins each CONNECT to one port on loopback, whatever it asks for.
struct Proxy {
    url: String,
    asked: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    fn to(port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { url: format!("http://{}", listener.local_addr().unwrap()), asked: Arc::default() };
        let asked = proxy.asked.clone();
        spawn(move || {
            for mut near in listener.incoming().flatten() {
                let lines = BufReader::new(&near).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
                let head: Vec<_> = lines.collect();
                asked.lock().unwrap().extend(head.first().cloned());
                let Ok(far) = TcpStream::connect(("127.0.0.1", port)) else { continue };
                near.write_all(b"HTTP/1.1 200 OK\r\n\r\n").ok();
                for (mut from, mut to) in [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)] {
                    spawn(move || copy(&mut from, &mut to).and_then(|_| to.shutdown(Shutdown::Write)));
                }
            }
        });
        proxy
    }

    fn tunnels(&self) -> usize {
        let asked = self.asked.lock().unwrap();
        assert!(asked.iter().all(|line| line == "CONNECT member.invalid:443 HTTP/1.1"), "{asked:?}");
        asked.len()
    }
}

/// Writes a kubeconfig that calls the member by the hidden name, and returns the command that joins by it.
fn join_hidden(hub: &Server, member: &Server, proxy_url: Option<&str>) -> Command {
    let mut kubeconfig: Value = member.standalone_kubeconfig(ADMIN_TOKEN);
    let cluster = kubeconfig.each_mut("clusters")[0].entry("cluster");
    cluster.set("server", HIDDEN);
    cluster.set("tls-server-name", "localhost");
    cluster.set("proxy-url", proxy_url);
    let mut command = roadstead();
    command.env("KUBECONFIG", hub.kubeconfig());
    command.args(["join", "eu", "--from", &member.dir.write("hidden", &kubeconfig.to_string())]);
    command
}

#[test]
fn proxy_url_carries_probes_reads_writes_and_upgrades() {
    let (hub, member) = (Server::start(), Server::start());
    let proxy = Proxy::to(member.port);
    run(join_hidden(&hub, &member, Some(&proxy.url)).env("NO_PROXY", "*")).prints("joined");
    assert_eq!(proxy.tunnels(), 2, "one for the command, and one for the hub");

    let mut upgrade = hub.connect();
    let head = format!(
        "GET /clusters/eu/api/v1/namespaces/default/pods/absent/exec HTTP/1.1\r\nHost: hub\r\n\
         Authorization: Bearer {ADMIN_TOKEN}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
    );
    upgrade.write_all(head.as_bytes()).unwrap();
    let status = BufReader::new(upgrade).lines().next().unwrap().unwrap();
    assert!(status.starts_with("HTTP/1.1 4") && proxy.tunnels() == 3, "{status}");

    hub.admin().post(&format!("/clusters/eu{MAPS}"), &map("a", "1")).ok();
    hub.admin().get(&format!("/clusters/eu{MAPS}/a")).ok();
}

#[test]
fn the_proxy_of_the_environment_serves_all_but_loopback() {
    let (hub, member) = (Server::stopped(), Server::start());
    let proxy = Proxy::to(member.port);
    let behind_proxy = |mut command: Command| {
        command.env("HTTPS_PROXY", &proxy.url).env("NO_PROXY", ".example");
        command
    };
    let process = Process::spawn(&mut behind_proxy(hub.serve(&[])));
    eventually("the hub is ready", || process.stdout().ends_with('\n'));
    run(&mut behind_proxy(join_hidden(&hub, &member, None))).prints("joined");
    assert_eq!(proxy.tunnels(), 2);
}
