//! A Cluster stands for one cluster, wherever its kubeconfig comes to lead.

use std::sync::{Arc, Mutex};

use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::task::JoinSet;

use super::{Fleet, MAPS, await_reason, brief, grant, map, names, revoke, rule};
use crate::harness::{ADMIN_TOKEN, CLUSTERS, Server, Value, eventually, value};

fn status(hub: &Server, name: &str) -> Value {
    hub.admin().get(&format!("{CLUSTERS}/{name}")).ok().take("status")
}

/// An address that leads to one server at a time.
struct Front {
    url: String,
    backend: Arc<Mutex<String>>,
    connections: Arc<Mutex<JoinSet<()>>>,
    runtime: Runtime,
}

impl Front {
    fn start(server: &Server) -> Self {
        let runtime = Runtime::new().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        let front = Self { url, backend: Arc::default(), connections: Arc::default(), runtime };
        front.lead_to(server);
        let (backend, connections) = (front.backend.clone(), front.connections.clone());
        front.runtime.spawn(async move {
            while let Ok((mut near, _)) = listener.accept().await {
                let address = backend.lock().unwrap().clone();
                connections.lock().unwrap().spawn(async move {
                    if let Ok(mut far) = TcpStream::connect(address).await {
                        tokio::io::copy_bidirectional(&mut near, &mut far).await.ok();
                    }
                });
            }
        });
        front
    }

    /// Ends the open connections too.
    fn lead_to(&self, server: &Server) {
        *self.backend.lock().unwrap() = server.url().replace("https://", "");
        let mut open = std::mem::take(&mut *self.connections.lock().unwrap());
        self.runtime.block_on(open.shutdown());
    }

    /// It trusts any server, as if one authority had signed for all.
    fn kubeconfig(&self, token: &str) -> Value {
        value!({
            "clusters": [{"name": "it", "cluster": {"server": &self.url, "insecure-skip-tls-verify": true}}],
            "users": [{"name": "it", "user": {"token": token}}],
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        })
    }
}

#[test]
fn a_member_whose_secret_leads_to_another_cluster_is_unreachable() {
    let (mut fleet, stranger) = (Fleet::with_maps(), Server::start_with(&["--controllers=none"]));
    let (all, id) = (format!("/fleet{MAPS}"), status(&fleet.hub, "us").take("id"));
    fleet.hub.admin().get(&all).ok();
    for other in [&stranger, &fleet.eu] {
        fleet.hub.store_kubeconfig("us", &other.standalone_kubeconfig(ADMIN_TOKEN));
        assert!(await_reason(&fleet.hub, "us", "WrongCluster").contains("leads to another cluster"));
        fleet.hub.restart();

        let admin = fleet.hub.admin();
        assert_eq!(names(&admin.get(&all).ok()), "a@eu same@eu same@us z@us");
        admin.get(&format!("{all}?requireAll=true")).refused(503, r#"cluster "us""#);
        admin.post(&format!("/clusters/us{MAPS}"), &map("stray", "1")).refused(503, r#"cluster "us""#);
        fleet.hub.store_kubeconfig("us", &fleet.us.standalone_kubeconfig(ADMIN_TOKEN));
        await_reason(&fleet.hub, "us", "Reachable");
        assert_eq!(status(&fleet.hub, "us")["id"], id);
    }

    fleet.hub.kubectl("delete cluster us").ok();
    fleet.hub.join("us", &stranger, value!({}));
}

#[test]
fn no_request_gets_through_between_a_change_of_address_and_the_next_probe() {
    let [hub, meant, other] = [(); 3].map(|()| Server::start_with(&["--controllers=none"]));
    let front = Front::start(&meant);
    meant.admin().post(MAPS, &map("m", "1")).ok();
    other.admin().post(MAPS, &map("m", "1")).ok();
    hub.store_kubeconfig("eu", &front.kubeconfig(ADMIN_TOKEN));
    hub.add_cluster("eu", value!({}));
    await_reason(&hub, "eu", "Reachable");
    let (admin, change) = (hub.admin(), value!({"data": {"rank": "2"}}));
    let mut watch = admin.watch(&format!("/fleet{MAPS}?watch=true"));
    assert_eq!(brief(&mut watch, 1), "ADDED m@eu");

    front.lead_to(&other);
    eventually("the hub has noticed", || {
        for path in [format!("/fleet{MAPS}/m@eu"), format!("/clusters/eu{MAPS}/m")] {
            assert_eq!(admin.patch("merge", &path, &change).code, 503);
        }
        status(&hub, "eu").at("conditions").items()[0]["reason"] == "WrongCluster"
    });
    assert_eq!(*other.admin().get(&format!("{MAPS}/m")).ok().at("data.rank"), "1");

    front.lead_to(&meant);
    await_reason(&hub, "eu", "Reachable");
    admin.patch("merge", &format!("/fleet{MAPS}/m@eu"), &change).ok();
    assert_eq!(brief(&mut watch, 1), "MODIFIED m@eu");
}

#[test]
fn a_new_url_or_a_change_of_the_right_to_read_the_id_locks_no_member_out() {
    let [hub, member, other] = [(); 3].map(|()| Server::start_with(&["--controllers=none"]));
    let front = Front::start(&member);
    let use_kubeconfig = |kubeconfig: &Value| {
        hub.store_kubeconfig("eu", &member.standalone_kubeconfig("withdrawn"));
        await_reason(&hub, "eu", "Unauthorized");
        hub.store_kubeconfig("eu", kubeconfig);
        await_reason(&hub, "eu", "Reachable");
        assert_eq!(status(&hub, "eu")["id"], member.url().as_str());
    };
    hub.add_cluster("eu", value!({}));
    use_kubeconfig(&member.standalone_kubeconfig("alice-token"));
    use_kubeconfig(&front.kubeconfig("alice-token"));

    grant(&member, "namespaces", rule("", "namespaces", "get"));
    eventually("the uid is known", || status(&hub, "eu").has("kubeSystemUID"));
    revoke(&member, "namespaces");
    use_kubeconfig(&member.standalone_kubeconfig("alice-token"));

    hub.store_kubeconfig("eu", &other.standalone_kubeconfig(ADMIN_TOKEN));
    await_reason(&hub, "eu", "WrongCluster");
}

#[test]
fn a_member_that_turns_out_to_be_another_is_unreachable_and_not_gone() {
    let fleet = Fleet::start();
    fleet.hub.store_kubeconfig("twin", &fleet.eu.standalone_kubeconfig("alice-token"));
    fleet.hub.add_cluster("twin", value!({}));
    await_reason(&fleet.hub, "twin", "Reachable");
    grant(&fleet.eu, "namespaces", rule("", "namespaces", "get"));
    assert_eq!(await_reason(&fleet.hub, "twin", "WrongCluster"), r#"it is the same cluster as "eu""#);
    fleet.hub.admin().get(&format!("/fleet{MAPS}?requireAll=true")).refused(503, r#"cluster "twin""#);
    fleet.hub.admin().get("/clusters/eu/version").ok();
}
