//! The addresses and node ports of Services.

use std::collections::BTreeSet;
use std::thread;

use crate::harness::{Client, Reply, Server, Value, eventually_some, run, value};

const SERVICES: &str = "/api/v1/namespaces/default/services";
const ADDRESSES: &str = "/apis/networking.k8s.io/v1/ipaddresses";
const RANGES: &str = "/apis/networking.k8s.io/v1/servicecidrs";

fn service(name: &str, mut spec: Value) -> Value {
    spec.set_default("ports", value!([{"port": 80}]));
    value!({"metadata": {"name": name}, "spec": spec})
}

fn create(client: &Client, name: &str, spec: Value) -> Reply {
    client.post(SERVICES, &service(name, spec))
}

fn change(client: &Client, name: &str, spec: Value) -> Reply {
    client.patch("merge", &format!("{SERVICES}/{name}"), &value!({"spec": spec}))
}

fn node_port(number: i64) -> Value {
    value!({"type": "NodePort", "ports": [{"port": 80, "nodePort": number}]})
}

/// Each address belongs to one Service, and there is an IPAddress for exactly those. Returns how many there are.
#[track_caller]
fn check_addresses(client: &Client) -> usize {
    let (services, claims) = (client.get(SERVICES).ok(), client.get(ADDRESSES).ok());
    let mut held: Vec<_> = (services["items"].items().iter())
        .flat_map(|service| service.at("spec.clusterIPs").strs().map(|ip| (ip, service.name())))
        .filter(|(ip, _)| *ip != "None")
        .collect();
    held.sort();
    let claimed = claims["items"].items().iter().map(|claim| (claim.name(), claim.at("spec.parentRef.name").str()));
    assert_eq!(claimed.collect::<Vec<_>>(), held);
    held.len()
}

/// Sends more creates at once than there is room for, and returns the specs of those that succeed.
fn race(client: &Client, spec: &Value) -> Vec<Value> {
    let replies: Vec<_> = thread::scope(|scope| {
        let send = |index| scope.spawn(move || create(client, &format!("racer-{index}"), spec.clone()));
        (0..24).map(send).collect::<Vec<_>>().into_iter().map(|racer| racer.join().unwrap()).collect()
    });
    let (won, lost): (Vec<_>, Vec<_>) = replies.into_iter().partition(|reply| reply.code == 201);
    lost.into_iter().for_each(|reply| drop(reply.refused(500, "range is full")));
    won.into_iter().map(|reply| reply.ok().take("spec")).collect()
}

#[test]
fn racing_requests_share_out_the_addresses_and_a_kill_changes_nothing() {
    let mut server = Server::start_with(&["--service-cluster-ip-range=10.0.0.0/28"]);
    assert_eq!(race(&server.admin(), &value!({})).len(), 13);
    server.restart();
    let admin = server.admin();
    assert_eq!(check_addresses(&admin), 14);
    create(&admin, "late", value!({})).refused(500, "range is full");
    create(&admin, "headless", value!({"clusterIP": "None"})).ok();

    let holder = admin.get(&format!("{ADDRESSES}/10.0.0.7")).ok();
    admin.delete(&format!("{SERVICES}/{}", holder.at("spec.parentRef.name").str())).ok();
    assert_eq!(*create(&admin, "late", value!({})).ok().at("spec.clusterIP"), "10.0.0.7");
}

#[test]
fn racing_requests_share_out_the_node_ports_and_a_kill_changes_nothing() {
    let mut server = Server::start_with(&["--service-node-port-range=31000-31009"]);
    let won = race(&server.admin(), &value!({"type": "LoadBalancer", "externalTrafficPolicy": "Local"}));
    let ports = won.iter().flat_map(|spec| [spec["ports"][0]["nodePort"].int(), spec["healthCheckNodePort"].int()]);
    assert_eq!((won.len(), ports.collect::<BTreeSet<_>>()), (5, (31000..=31009).collect()));
    server.restart();
    create(&server.admin(), "late", node_port(31004)).refused(422, "already allocated");
    create(&server.admin(), "late", node_port(30000)).refused(422, "31000-31009");
    assert_eq!(check_addresses(&server.admin()), 6);
}

#[test]
fn a_change_of_type_releases_what_it_no_longer_needs() {
    let server = Server::start_with(&["--service-node-port-range=31000-31001"]);
    let admin = server.admin();
    let spec = value!({"type": "LoadBalancer", "externalTrafficPolicy": "Local"});
    let made = create(&admin, "a", spec.clone()).ok();
    assert_eq!(admin.put(&format!("{SERVICES}/a"), &service("a", spec)).ok(), made);

    let health_check = made.at("spec.healthCheckNodePort").int();
    change(&admin, "a", value!({"type": "NodePort"})).ok();
    create(&admin, "b", node_port(health_check)).ok();
    create(&admin, "c", value!({"type": "NodePort"})).refused(500, "range is full");
    change(&admin, "a", value!({"type": "ExternalName", "externalName": "a.example"})).ok();
    create(&admin, "c", value!({"type": "NodePort", "clusterIP": made.at("spec.clusterIP")})).ok();
    change(&admin, "a", value!({"type": "ClusterIP"})).ok();
    assert_eq!(check_addresses(&admin), 4);
}

#[test]
fn a_node_port_that_was_never_claimed_is_not_released() {
    let server = Server::start();
    let admin = server.admin();
    create(&admin, "holder", node_port(30001)).ok();
    let mut alias = node_port(30001);
    alias.set("type", "ExternalName");
    alias.set("externalName", "a.example");
    create(&admin, "alias", alias).ok();
    change(&admin, "alias", value!({"type": "NodePort"})).refused(422, "already allocated");
    admin.delete(&format!("{SERVICES}/alias")).ok();
    create(&admin, "other", node_port(30001)).refused(422, "already allocated");
}

#[test]
fn a_dry_run_or_a_refused_write_allocates_nothing() {
    let server = Server::start_with(&["--service-cluster-ip-range=10.0.0.0/30", "--service-node-port-range=31000"]);
    let (admin, spec) = (server.admin(), value!({"type": "NodePort"}));
    let tried = admin.post(&format!("{SERVICES}?dryRun=All"), &service("a", spec.clone())).ok();
    for name in ["", "Not/Valid", "Not-Valid"] {
        create(&admin, name, spec.clone()).refused(422, "Service");
    }
    let created = create(&admin, "a", spec).ok();
    assert_eq!([&tried, &created].map(|it| it.at("spec.clusterIP").str()), ["10.0.0.0", "10.0.0.2"]);
    assert_eq!(created.at("spec.ports"), tried.at("spec.ports"));
}

#[test]
fn an_address_is_held_until_its_service_is_really_gone() {
    let server = Server::start_with(&["--feature-gates=StrictIPCIDRValidation=false"]);
    let (admin, spec) = (server.admin(), value!({"clusterIP": "10.96.0.9"}));
    let mut held = service("a", spec.clone());
    held.set_finalizer("example.com/hold", true);
    admin.post(SERVICES, &held).ok();
    admin.delete(&format!("{SERVICES}/a")).ok();
    admin.delete(&format!("{ADDRESSES}/10.96.0.9")).refused(403, "default/a");
    create(&admin, "b", value!({"clusterIP": "10.96.0.009"})).refused(422, "already allocated");
    admin.patch("merge", &format!("{SERVICES}/a"), &value!({"metadata": {"finalizers": null}})).ok();
    create(&admin, "b", spec).ok();
}

#[test]
fn a_service_cidr_adds_room() {
    let server = Server::start_with(&["--service-cluster-ip-range=10.0.0.0/30"]);
    let admin = server.admin();
    create(&admin, "a", value!({})).ok();
    admin.post(RANGES, &value!({"metadata": {"name": "more"}, "spec": {"cidrs": ["10.1.0.0/24"]}})).ok();
    let made = create(&admin, "b", value!({})).ok();
    let host: u8 = made.at("spec.clusterIP").str().strip_prefix("10.1.0.").unwrap().parse().unwrap();
    assert!(host > 16, "{host} is in the lower band");
}

#[test]
fn a_service_gains_and_loses_its_second_family() {
    let server = Server::start_with(&["--service-cluster-ip-range=fd00::/112,10.0.0.0/24"]);
    let admin = server.admin();
    let single = create(&admin, "a", value!({"clusterIP": "10.0.0.5"})).ok();
    let dual = change(&admin, "a", value!({"ipFamilyPolicy": "RequireDualStack"})).ok();
    assert_eq!(*dual.at("spec.ipFamilies"), value!(["IPv4", "IPv6"]));
    assert!(dual.at("spec.clusterIPs")[1].str().starts_with("fd00::"));
    assert_eq!(check_addresses(&admin), 3);
    assert_eq!(change(&admin, "a", value!({"ipFamilyPolicy": "SingleStack"})).ok()["spec"], single["spec"]);
    assert_eq!(check_addresses(&admin), 2);
    assert_eq!(*admin.get(&format!("{SERVICES}/kubernetes")).ok().at("spec.clusterIP"), "fd00::1");
}

#[test]
fn the_kubernetes_service_comes_back_and_follows_the_flags() {
    let mut server = Server::start_with(&["--advertise-address=192.0.2.10"]);
    let paths = [
        SERVICES,
        RANGES,
        "/api/v1/namespaces/default/endpoints",
        "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices",
    ];
    let admin = server.admin();
    for path in paths.map(|collection| format!("{collection}/kubernetes")) {
        let first = admin.get(&path).ok();
        admin.delete(&path).ok();
        let is_new = |reply: &Reply| reply.code == 200 && reply.body.uid() != first.uid();
        let again = eventually_some("it is back", || Some(admin.get(&path)).filter(is_new)).ok();
        assert_eq!(again["spec"], first["spec"]);
    }

    server.restart_with(&["--advertise-address=192.0.2.11", "--service-cluster-ip-range=10.96.0.0/16,fd00::/112"]);
    let read = |index: usize| server.admin().get(&format!("{}/kubernetes", paths[index])).ok();
    assert_eq!(read(0).at("spec.ports")[0]["targetPort"].int(), i64::from(server.port));
    assert_eq!(*read(1).at("spec.cidrs"), value!(["10.96.0.0/16", "fd00::/112"]));
    assert_eq!(read(2)["subsets"][0]["addresses"], value!([{"ip": "192.0.2.11"}]));
    assert_eq!(read(3)["endpoints"][0]["addresses"], value!(["192.0.2.11"]));
}

#[test]
fn a_range_that_cannot_work_stops_the_start() {
    let server = Server::stopped();
    run(&mut server.serve(&["--service-cluster-ip-range=10.0.0.0/32"])).fails("no usable address");
    run(&mut server.serve(&["--service-node-port-range=9-5"])).fails("the lower one first");
}
