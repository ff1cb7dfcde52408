//! Members that dial in.

mod connections;
mod credentials;
mod namespaces;

use std::io::{Read, Write};
use std::net::TcpStream;

use roadstead_model::yaml;

use super::{MAPS, await_reason, brief, grant, map, names, passage, rule};
use crate::connect::with_kubelet;
use crate::harness::{
    CLUSTERS, Endpoint, Kubelet, Process, Reference, Server, eventually, roadstead, standalone_kubeconfig, value,
};

const MANIFEST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/agent.yaml");

fn bare_server() -> Server {
    Server::start_with(&["--controllers=none"])
}

/// Joins `edge` with further flags, and returns the file for its agent.
#[track_caller]
fn join(hub: &Endpoint, flags: &str) -> String {
    hub.dir.write("agent.kubeconfig", &hub.roadstead(&format!("join edge --agent {flags}")).ok())
}

/// An agent with the credential of the member's administrator.
fn start_agent(file: &str, member: &Endpoint) -> Process {
    Process::spawn(roadstead().args(["agent", "--hub", file, "--kubeconfig"]).arg(member.kubeconfig()))
}

fn token_in(file: &str) -> String {
    let kubeconfig = yaml::parse(&std::fs::read(file).unwrap()).unwrap().value;
    kubeconfig["users"].items()[0].at("user.token").str().into()
}

fn through_edge(path: &str) -> String {
    format!("/clusters/edge{path}")
}

/// Waits until this very server reaches `edge`, whatever the Cluster's status still says.
#[track_caller]
fn await_contact(hub: &Endpoint) {
    let admin = hub.admin();
    eventually("the member answers", || admin.get(&through_edge(MAPS)).code == 200);
}

#[track_caller]
fn await_log(agent: &Process, part: &str) {
    eventually(&format!("the agent says {part:?}"), || agent.stderr().contains(part));
}

#[test]
fn a_real_cluster_is_a_member_like_any_other_with_the_rights_of_the_manifest() {
    let (hub, edge) = (Server::start(), Reference::start());
    let applied = edge.kubectl(&format!("apply -f {MANIFEST}"));
    assert_eq!(applied.stderr, "", "it must pass the restricted level of pod security");
    let token = edge.kubectl("create token roadstead-agent -n roadstead-agent").ok();
    let own =
        edge.dir.write("own", &standalone_kubeconfig(&edge.url(), &edge.dir.read("ca.crt"), token.trim()).to_string());
    let file = join(&hub, "--label env=far");
    assert_eq!(await_reason(&hub, "edge", "Unreachable"), "its agent is not connected");
    let _agent = Process::spawn(roadstead().args(["agent", "--hub", &file, "--kubeconfig", &own]));
    await_reason(&hub, "edge", "Reachable");

    let admin = hub.admin();
    let cluster = admin.get(&format!("{CLUSTERS}/edge")).ok();
    assert_eq!(cluster.at("status.id").str(), edge.admin().get("/api/v1/namespaces/kube-system").ok().uid());
    assert_eq!(names(&admin.get("/api/v1/secrets").ok()), "");

    let mut watches = [format!("/fleet{MAPS}"), through_edge(MAPS)].map(|it| admin.watch(&format!("{it}?watch=true")));
    let large = "0123456789".repeat(100_000);
    admin.post(&through_edge(MAPS), &map("a", &large)).ok();
    assert_eq!(watches.each_mut().map(|watch| brief(watch, 1)), ["ADDED a@edge", "ADDED a"]);
    assert!(admin.get(&format!("/fleet{MAPS}/a@edge")).ok().at("data.rank").str() == large);
    admin.get(&through_edge(&format!("{MAPS}/none"))).refused(404, "not found");

    grant(&hub, "passage", passage(&["edge"]));
    hub.alice().get(&through_edge(MAPS)).refused(403, r#"User "alice" cannot list"#);
    grant(&edge, "maps", rule("", "configmaps", "list"));
    eventually("the member lets alice in", || hub.alice().get(&through_edge(MAPS)).code == 200);

    admin.post(MAPS, &map("copied", "1")).ok();
    let resources = value!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "copied"}]);
    let spec = value!({"resources": resources, "clusterSelector": {"matchLabels": {"env": "far"}}});
    let policies = "/apis/roadstead.dev/v1/namespaces/default/propagations";
    admin.post(policies, &value!({"metadata": {"name": "maps"}, "spec": spec})).ok();
    eventually("the copy arrives", || edge.admin().get(&format!("{MAPS}/copied")).code == 200);

    hub.roadstead("virtual create twin --from-cluster edge").ok();
    hub.inside("twin").admin().get(&format!("{MAPS}/copied")).ok();
}

#[test]
fn terminals_ports_and_logs_pass_through_the_tunnel() {
    let kubelet = Kubelet::start();
    let ((edge, _), hub) = (with_kubelet(kubelet.port, &[]), bare_server());
    let _agent = start_agent(&join(&hub, ""), &edge);
    await_contact(&hub);

    let input = "0123456789".repeat(5_000);
    for (door, pod) in [("/clusters/edge", "web"), ("/fleet", "web@edge")] {
        let server = format!("--server={}{door}", hub.url());
        assert!(hub.kubectl_with_input(&format!("{server} exec {pod} -i -- cat"), &input).ok() == input);
        assert_eq!(hub.kubectl(&format!("{server} exec {pod} -- false")).status.code(), Some(3));
        hub.kubectl(&format!("{server} logs {pod}")).ok();
    }

    let mut port = hub.connect();
    let head = format!(
        "POST /clusters/edge/api/v1/namespaces/default/pods/web/portforward HTTP/1.1\r\nHost: localhost\r\n\
         Authorization: Bearer {}\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n\
         X-Stream-Protocol-Version: portforward.k8s.io\r\n\r\n",
        crate::harness::ADMIN_TOKEN
    );
    port.write_all(head.as_bytes()).unwrap();
    assert!(read_head(&mut port).starts_with("HTTP/1.1 101"));
    port.write_all(b"there and back").unwrap();
    let mut echoed = [0; 14];
    port.read_exact(&mut echoed).unwrap();
    assert_eq!(&echoed, b"there and back");
}

/// Reads the head of a request or a reply, and nothing behind it.
fn read_head(connection: &mut impl Read) -> String {
    let (mut head, mut byte) = (Vec::new(), [0]);
    while !head.ends_with(b"\r\n\r\n") && connection.read_exact(&mut byte).is_ok() {
        head.extend(byte);
    }
    String::from_utf8(head).unwrap()
}

/// Copies between two connections until either ends.
fn splice(one: TcpStream, other: TcpStream) {
    for (mut from, mut to) in [(one.try_clone().unwrap(), other.try_clone().unwrap()), (other, one)] {
        std::thread::spawn(move || {
            std::io::copy(&mut from, &mut to).ok();
            to.shutdown(std::net::Shutdown::Both).ok();
        });
    }
}

#[test]
fn mistakes_are_named_at_once() {
    let hub = bare_server();
    let file = join(&hub, "");
    let own = hub.kubeconfig().to_str().unwrap();
    hub.roadstead(&format!("agent --hub {own} --kubeconfig {own}")).fails("not an agent's kubeconfig");
    hub.roadstead(&format!("agent --hub {file} --kubeconfig missing")).fails("--kubeconfig");
    let mut outside = roadstead();
    outside.args(["agent", "--hub", &file]).env_remove("KUBERNETES_SERVICE_HOST");
    crate::harness::run(&mut outside).fails("this is no pod");

    hub.roadstead("join other --agent --hub-url http://127.0.0.1").fails("--hub-url");
    hub.roadstead("join other --agent --as alice").fails("forbidden");
    assert!(hub.roadstead(&format!("join other --agent --from {own}")).stderr.contains("cannot be used with"));
    assert!(hub.roadstead("join other").stderr.contains("--from"));
    assert_eq!(names(&hub.admin().get(CLUSTERS).ok()), "edge");

    let patch = |spec| hub.admin().patch("merge", &format!("{CLUSTERS}/edge"), &value!({"spec": spec}));
    patch(value!({"kubeconfigSecret": {"namespace": "a", "name": "b"}})).refused(422, "beside spec.agent");
    patch(value!({"agent": {"credentialHash": "abc"}})).refused(422, "hexadecimal");
    patch(value!({"agent": {"credentialLifetimeSeconds": 0}})).refused(422, "credentialLifetimeSeconds");
}
