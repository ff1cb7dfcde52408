//! Several servers on one etcd.

use std::fs;
use std::thread;

use crate::harness::{Certificate, Etcd, Process, Scratch, Server, Value, eventually, eventually_some, run, value};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const PODS: &str = "/api/v1/namespaces/default/pods";
const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/roadstead-controllers";

fn named(name: &str) -> Value {
    value!({"metadata": {"name": name}})
}

/// Two replicas that start at the same moment.
fn pair(etcd: &Etcd, flags: [&[&str]; 2]) -> [Server; 2] {
    thread::scope(|scope| flags.map(|flags| scope.spawn(|| etcd.replica(0, flags))).map(|start| start.join().unwrap()))
}

/// What both answer to 20 creates that they are sent at the same time.
fn race(servers: &[Server; 2], path: &str, object: impl Fn(u16, usize) -> Value + Sync) -> [Vec<u16>; 2] {
    let send = |server: &Server| {
        let admin = server.admin();
        (0..20).map(|index| admin.post(path, &object(server.port, index)).code).collect()
    };
    thread::scope(|scope| servers.each_ref().map(|server| scope.spawn(|| send(server))).map(|it| it.join().unwrap()))
}

fn leads(server: &Server) -> bool {
    let holder = server.admin().get(LEASE).body.take("spec.holderIdentity");
    holder.str().contains(&format!(":{}_", server.port))
}

#[test]
fn nothing_is_given_out_twice() {
    let etcd = Etcd::start(1);
    let servers = pair(&etcd, [&[], &[]]);
    let services = "/api/v1/namespaces/default/services";
    let service = |name: String, spec: Value| value!({"metadata": {"name": name}, "spec": spec});
    let by_address = race(&servers, services, |port, index| {
        service(
            format!("a{port}-{index}"),
            value!({"clusterIP": format!("10.96.0.{}", index + 20), "ports": [{"port": 80}]}),
        )
    });
    let by_port = race(&servers, services, |port, index| {
        service(
            format!("p{port}-{index}"),
            value!({"type": "NodePort", "ports": [{"port": 80, "nodePort": 30_000 + index}]}),
        )
    });
    for [one, two] in [by_address, by_port] {
        assert!(one.iter().zip(&two).all(|codes| matches!(codes, (201, 422) | (422, 201))), "{one:?} {two:?}");
    }
    let ports: Value = (1..=300).map(|port| value!({"name": format!("p{port}"), "port": port})).collect();
    servers[0].admin().post(services, &service("wide".into(), value!({"type": "NodePort", "ports": ports}))).ok();
    servers[1].admin().delete(&format!("{services}/wide")).ok();

    servers[0].kubectl("create quota few --hard=secrets=15").ok();
    let quota = || servers[1].admin().get("/api/v1/namespaces/default/resourcequotas/few").ok();
    eventually("the quota is counted", || quota().has("status.used.secrets"));
    let codes = race(&servers, "/api/v1/namespaces/default/secrets", |port, index| named(&format!("s{port}-{index}")));
    assert_eq!([201, 403].map(|code| codes.concat().iter().filter(|it| **it == code).count()), [15, 25]);
}

#[test]
fn pages_watches_and_credentials_carry_over_to_a_new_replica_with_the_same_keys() {
    let etcd = Etcd::start(1);
    let one = etcd.replica(0, &[]);
    assert!(one.process().stderr().contains("makes keys of its own"));
    let since = one.admin().get(MAPS).ok().resource_version().to_owned();
    for name in ["a", "b", "c"] {
        one.admin().post(MAPS, &value!({"metadata": {"name": name, "labels": {"set": ""}}})).ok();
    }
    let page = one.admin().get(&format!("{MAPS}?labelSelector=set&limit=2")).ok();
    one.admin().delete(&format!("{MAPS}/c")).ok();
    one.kubectl("create serviceaccount robot").ok();
    let token = one.kubectl("create token robot").ok();

    let mut two = Server::stopped();
    fs::create_dir_all(two.data_dir().join("pki")).unwrap();
    fs::copy(one.data_dir().join("pki/keys.pem"), two.data_dir().join("pki/keys.pem")).unwrap();
    two.restart_with(&["--etcd-servers", &etcd.urls[0]]);
    let rest = two.admin().get(&format!("{MAPS}?labelSelector=set&continue={}", page.at("metadata.continue").str()));
    assert_eq!(rest.ok()["items"].items()[0].name(), "c");
    let watch = two.admin().watch(&format!("{MAPS}?watch=true&labelSelector=set&resourceVersion={since}"));
    assert_eq!(watch.take(4).map(|event| event["object"].name().to_owned()).collect::<String>(), "abcc");
    let robot = two.anonymous().with_token(token.trim()).whoami().unwrap();
    assert_eq!(robot["username"].str(), "system:serviceaccount:default:robot");
    let kubeconfig = one.data_dir().join("admin.kubeconfig");
    one.kubectl(&format!("--kubeconfig={} --server={} auth whoami", kubeconfig.display(), two.url())).prints("masters");
}

#[test]
fn a_grant_holds_on_every_replica_once_it_is_acknowledged() {
    let etcd = Etcd::start(1);
    let [one, two] = pair(&etcd, [&[], &[]]);
    let (admin, alice) = (one.admin(), two.alice());
    for name in (0..20).map(|index| format!("n{index}")) {
        admin.post("/api/v1/namespaces", &named(&name)).ok();
        let mut binding = named("alice");
        binding.set("roleRef", value!({"kind": "ClusterRole", "name": "cluster-admin"}));
        binding.push("subjects", value!({"kind": "User", "name": "alice"}));
        admin.post(&format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{name}/rolebindings"), &binding).ok();
        alice.get(&format!("/api/v1/namespaces/{name}/secrets")).ok();
    }
}

#[test]
fn a_paused_leader_is_replaced_and_adds_nothing_when_it_wakes() {
    let etcd = Etcd::start(1);
    let mut servers = pair(&etcd, [&[], &[]]);
    let leader = eventually_some("one leads", || servers.iter().position(leads));
    servers.swap(0, leader);
    let [former, heir] = &mut servers;
    let pods = |server: &Server| server.admin().get(PODS).ok()["items"].items().len();
    let mut watch = heir.admin().watch(&format!("{PODS}?watch=true"));
    heir.kubectl("create deployment web --image=web --replicas=40").ok();
    former.process().signal("STOP");
    heir.kubectl("scale deployment web --replicas=50").ok();
    eventually("the heir has made the pods", || pods(heir) == 50 && leads(heir));

    former.process().signal("CONT");
    eventually("the former leader knows", || former.process().stderr().contains("no longer leads"));
    assert!(heir.stop("TERM").status.success());
    eventually("it leads again", || leads(former));
    assert_eq!(pods(former), 50);
    assert_eq!(watch.by_ref().filter(|event| event["type"].str() == "ADDED").count(), 50);
}

#[test]
fn an_operation_outlives_the_leader_that_took_it() {
    let etcd = Etcd::start(1);
    let mut servers = pair(&etcd, [&[], &[]]);
    let leader = eventually_some("one leads", || servers.iter().position(leads));
    servers.swap(0, leader);
    let [former, heir] = &mut servers;
    let held = format!("{MAPS}/held");
    former.admin().post(MAPS, &value!({"metadata": {"name": "held", "finalizers": ["example.com/held"]}})).ok();
    let accepted = former.admin().with_header("prefer", "respond-async").delete(&held);
    assert_eq!(accepted.code, 202);
    former.kill();
    heir.admin().patch("merge", &held, &value!({"metadata": {"finalizers": []}})).ok();
    heir.admin().get(&format!("{}?waitFor=ready&timeoutSeconds=50", accepted.header("location"))).ok();
}

#[test]
fn the_kubernetes_service_leads_to_the_replicas_that_run() {
    let etcd = Etcd::start(1);
    let mut one = etcd.replica(0, &["--advertise-address=192.0.2.1"]);
    let port = format!("--secure-port={}", one.port);
    // They need the same port, so the second listens on another loopback address.
    let flags = ["--etcd-servers", &etcd.urls[0], "--advertise-address=192.0.2.2", "--bind-address=127.0.0.2", &port];
    let mut two = Server::start_with(&flags);
    let expect = |server: &Server, addresses: &str| {
        let lists =
            ["endpoints kubernetes -o jsonpath={..ip}", "endpointslice kubernetes -o jsonpath={..addresses[0]}"];
        eventually(addresses, || lists.iter().all(|list| server.kubectl(&format!("get {list}")).stdout == addresses));
    };
    expect(&one, "192.0.2.1 192.0.2.2");
    assert!(two.stop("TERM").status.success());
    expect(&one, "192.0.2.1");
    one.kill();
    one.restart_with(&["--etcd-servers", &etcd.urls[0], "--advertise-address=192.0.2.3"]);
    expect(&one, "192.0.2.3");
}

#[test]
fn without_etcd_a_server_says_why_and_then_recovers() {
    let mut etcd = Etcd::start(1);
    let server = etcd.replica(0, &[]);
    let admin = server.admin();
    let [present, deleted] = ["present", "deleted"].map(|name| {
        server.kubectl(&format!("create serviceaccount {name}")).ok();
        server.anonymous().with_token(server.kubectl(&format!("create token {name}")).ok().trim())
    });
    server.kubectl("delete serviceaccount deleted").ok();

    etcd.process(0).signal("STOP");
    admin.post(MAPS, &named("a")).refused(503, "etcd is out of reach");
    // Whether the account exists again is for etcd to say.
    deleted.get("/version").refused(503, "etcd is out of reach");
    assert!(present.whoami().is_some());
    server.anonymous().get("/readyz").refused(500, "[-]etcd failed: the store is unavailable: etcd is out of reach");
    admin.get(&format!("{MAPS}?resourceVersion=0")).ok();
    assert!(admin.whoami().is_some());
    etcd.restart(0);
    eventually("it is ready", || admin.get("/readyz").code == 200);
    admin.post(MAPS, &named("a")).ok();
}

#[test]
fn etcd_is_reached_with_certificates_that_are_read_anew() {
    let (dir, authority) = (Scratch::new(), Certificate::authority("etcd"));
    let ((ca, ca_key), (served, served_key)) = (authority.write(&dir, "ca"), authority.server().write(&dir, "etcd"));
    let tls = ["--cert-file", &served, "--key-file", &served_key, "--client-cert-auth", "--trusted-ca-file", &ca];
    let etcd = Etcd::start_with(1, "https", &tls);
    let (shown, shown_key) = authority.user("roadstead", "servers").write(&dir, "client");
    let flags = ["--etcd-cafile", &ca, "--etcd-certfile", &shown, "--etcd-keyfile", &shown_key];
    etcd.replica(0, &flags).admin().post(MAPS, &named("a")).ok();

    // Without extensions, OpenSSL before 3.2 makes a certificate of version 1, which Go programs show and accept.
    let request = dir.write("bare.csr", &dir.openssl(&format!("req -new -key {shown_key} -subj /CN=bare")));
    dir.openssl(&format!("x509 -req -in {request} -CA {ca} -CAkey {ca_key} -set_serial 1 -out {shown}"));
    etcd.replica(0, &flags).admin().get(&format!("{MAPS}/a")).ok();

    Certificate::authority("stranger").write(&dir, "ca");
    let server = Server::stopped();
    let starting = Process::spawn(server.serve(&flags).args(["--etcd-servers", &etcd.urls[0]]));
    eventually("it distrusts etcd", || starting.stderr().contains("failed to verify certificate"));
    authority.write(&dir, "ca");
    eventually("it has started", || starting.stdout().contains("KUBECONFIG"));
    server.admin().get(&format!("{MAPS}/a")).ok();
}

#[test]
fn mistakes_in_the_flags_are_named_at_once() {
    let server = Server::stopped();
    let [plain, secure] =
        ["http", "https"].map(|scheme| format!("--etcd-servers={scheme}://127.0.0.1:{}", server.port));
    for (flags, complaint) in [
        (&["--etcd-servers="][..], "is empty"),
        (&["--etcd-servers=localhost"], "a host and a port"),
        (&["--etcd-prefix=/a"], "--etcd-servers"),
        (&[&plain, "--in-memory"], "either"),
        (&[&plain, "--etcd-prefix=/registry"], "Kubernetes' own"),
        (&[&plain, "--etcd-cafile=ca.crt"], "write https://"),
        (&[&secure, "--etcd-cafile", &server.dir.file("missing")], "cannot read"),
        (&[&secure, "--etcd-cafile", &server.dir.write("empty", "")], "no PEM certificate"),
    ] {
        run(&mut server.serve(flags)).fails(complaint);
    }
}
