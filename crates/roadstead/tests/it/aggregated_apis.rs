//! Aggregated API servers, and users in request headers.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};

use base64::prelude::{BASE64_STANDARD, Engine};
use roadstead_model::json;

use crate::harness::{
    Certificate, Client, Etcd, Mock, Reference, Scratch, Server, Value, eventually, eventually_some, value, widget_crd,
};

const API_SERVICES: &str = "/apis/apiregistration.k8s.io/v1/apiservices";
const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const PUBLISHED: &str = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication";
const WIDGETS: &str = "/apis/example.com/v1/namespaces/shop/widgets";
const HEADER_FLAGS: [&str; 4] = [
    "--requestheader-username-headers=X-Remote-User",
    "--requestheader-uid-headers=X-Remote-Uid",
    "--requestheader-group-headers=X-Remote-Group",
    "--requestheader-extra-headers-prefix=X-Remote-Extra-",
];

/// Hands `example.com/v1` to whatever has this loopback port. Without a bundle, its certificate is not checked.
fn register(admin: &Client, port: u16, ca_bundle: Option<&str>) {
    let service =
        value!({"metadata": {"name": "add-on"}, "spec": {"type": "ExternalName", "externalName": "localhost"}});
    admin.post("/api/v1/namespaces/default/services", &service).ok();
    let mut object = api_service("example.com", "add-on", port);
    match ca_bundle {
        Some(pem) => object.set("spec.caBundle", BASE64_STANDARD.encode(pem)),
        None => object.set("spec.insecureSkipTLSVerify", true),
    }
    admin.post(API_SERVICES, &object).ok();
}

fn api_service(group: &str, service: &str, port: u16) -> Value {
    let service = value!({"namespace": "default", "name": service, "port": port});
    value!({
        "metadata": {"name": format!("v1.{group}")},
        "spec": {"group": group, "version": "v1", "groupPriorityMinimum": 2000, "versionPriority": 10, "service": service},
    })
}

#[track_caller]
fn await_reason(admin: &Client, name: &str, reason: &str) {
    eventually(&format!("{name} is {reason}"), || {
        admin
            .get(&format!("{API_SERVICES}/{name}"))
            .body
            .condition("Available")
            .is_some_and(|it| it["reason"] == reason)
    });
}

fn crd() -> Value {
    let spec = value!({"type": "object", "properties": {"size": {"type": "integer", "description": "How big it is."}}});
    let schema = value!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    let mut crd = widget_crd("Namespaced", value!({"name": "v1", "served": true, "storage": true, "schema": schema}));
    crd.push("spec.names.shortNames", "wd");
    crd
}

fn widget(name: &str) -> Value {
    value!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": name}, "spec": {"size": 1}})
}

/// Answers discovery, and tells of any other request whom it was said to come from.
fn echo(request: http::Request<Value>) -> (u16, Value) {
    let verbs = value!(["delete", "get", "list"]);
    let resources = value!([{"name": "widgets", "kind": "Widget", "namespaced": true, "verbs": verbs}]);
    if request.uri().path() == "/apis/example.com/v1" {
        return (200, value!({"groupVersion": "example.com/v1", "resources": resources}));
    }
    let told = request.headers().iter().filter(|(name, _)| {
        ["x-remote-", "x-user", "authorization", "impersonate-"].iter().any(|start| name.as_str().starts_with(start))
    });
    let mut told: Vec<_> = told.map(|(name, value)| format!("{name}: {}", value.to_str().unwrap())).collect();
    told.sort();
    (200, value!({"told": told}))
}

#[test]
fn a_real_kube_apiserver_serves_its_group_to_our_users_and_takes_nothing_else_down() {
    let server = Server::start();
    let admin = server.admin();
    let published = admin.get(PUBLISHED).ok().take("data");
    let authority = server.dir.write("front.crt", published["requestheader-client-ca-file"].str());
    let names = json::parse(published["requestheader-allowed-names"].str().as_bytes()).unwrap().value;
    let trust = ["--requestheader-client-ca-file", &authority, "--requestheader-allowed-names", names[0].str()];
    let aggregated_api = Reference::start_with(&[&trust[..], &HEADER_FLAGS].concat());
    aggregated_api.admin().post(CRDS, &crd()).ok();
    for cluster in [&*server, &*aggregated_api] {
        cluster.kubectl("create namespace shop").ok();
    }
    aggregated_api.kubectl("wait --for=condition=Established crd/widgets.example.com").ok();
    register(&admin, aggregated_api.port, None);
    await_reason(&admin, "v1.example.com", "Passed");

    eventually("both OpenAPI documents have the group", || {
        ["v2", "v3"].iter().all(|it| admin.get(&format!("/openapi/{it}")).text().contains("apis/example.com/v1"))
    });
    let mut watch =
        eventually_some("the aggregated server's cache is ready", || admin.try_watch(&format!("{WIDGETS}?watch=true")));
    server.kubectl_with_input("apply -n shop -f -", &widget("a").to_string()).prints("created");
    assert_eq!(watch.event()["object"].name(), "a");
    assert_eq!(server.websocket(&format!("{WIDGETS}?watch=true"), &[]).event()["object"].name(), "a");
    server.kubectl("get wd -A").prints("shop");
    assert_eq!(admin.get("/apis/example.com/v1/namespaces//widgets?limit=1").ok()["items"][0].name(), "a");
    for format in ["plaintext", "plaintext-openapiv2"] {
        server.kubectl(&format!("explain widget.spec.size --output={format}")).prints("How big it is.");
    }

    // Both servers decide, each about the caller.
    for cluster in [&*server, &*aggregated_api] {
        server.alice().get(WIDGETS).refused(403, "\"alice\"");
        cluster.kubectl("create clusterrolebinding dev --clusterrole=cluster-admin --group=dev").ok();
    }
    eventually("alice may list", || server.alice().get(WIDGETS).code == 200);

    server.kubectl("delete namespace shop --timeout=50s").ok();
    assert!(aggregated_api.admin().get(WIDGETS).ok()["items"].is_zero());

    drop(aggregated_api);
    admin.get(WIDGETS).refused(503, "example.com/v1");
    await_reason(&admin, "v1.example.com", "FailedDiscoveryCheck");
    server.kubectl("create deployment web --image=app").prints("created");
    server.kubectl("explain pod.spec --output=plaintext-openapiv2").ok();
    assert!(!admin.get("/openapi/v3").text().contains("example.com"));
    admin.get("/readyz").ok();
    admin.delete(&format!("{API_SERVICES}/v1.example.com")).ok();
    eventually("the group is gone", || admin.get("/apis/example.com").code == 404);
}

#[test]
fn an_aggregated_server_is_told_of_the_caller_and_of_nobody_else() {
    let server = Server::start_with(&["--requestheader-username-headers=X-User"]);
    let (admin, authority) = (server.admin(), Certificate::authority("add-on"));
    let aggregated_api = Mock::start_as(&authority.server_for(&["add-on.default.svc"]), echo);
    register(&admin, aggregated_api.port, Some(&authority.pem()));
    await_reason(&admin, "v1.example.com", "Passed");
    server.kubectl("create clusterrolebinding dev --clusterrole=cluster-admin --group=dev").ok();

    let claiming = server.alice().with_header("x-remote-group", "system:masters").with_header("x-user", "admin");
    let alice =
        ["x-remote-group: dev", "x-remote-group: system:authenticated", "x-remote-uid: 2", "x-remote-user: alice"];
    assert_eq!(claiming.get(WIDGETS).ok()["told"], Value::from_iter(alice));
    let acting = admin.with_header("impersonate-user", "zed").with_header("impersonate-group", "dev");
    assert_eq!(acting.get(WIDGETS).ok()["told"], value!([alice[0], alice[1], "x-remote-user: zed"]));
    server.bob().get(WIDGETS).refused(403, "bob");
    server.bob().get("/apis/example.com/v1/namespaces//widgets").refused(403, "bob");
    admin.get("/apis/example.com/v1/namespaces//widgets").ok();
    admin.get(&format!("{WIDGETS}/a/%2e%2e/b")).refused(400, "segments");

    let stranger = BASE64_STANDARD.encode(Certificate::authority("stranger").pem());
    admin.patch("merge", &format!("{API_SERVICES}/v1.example.com"), &value!({"spec": {"caBundle": stranger}})).ok();
    await_reason(&admin, "v1.example.com", "FailedDiscoveryCheck");
    admin.get(WIDGETS).refused(503, "not available");
}

#[test]
fn a_hung_aggregated_server_holds_up_no_discovery_namespace_or_garbage() {
    let (hangs, (_release, held)) = (Arc::new(AtomicBool::new(false)), mpsc::channel::<()>());
    let (is_hung, held) = (hangs.clone(), std::sync::Mutex::new(held));
    let aggregated_api = Mock::start(move |request| {
        if is_hung.load(Ordering::Relaxed) {
            held.lock().unwrap().recv().ok();
        }
        echo(request)
    });
    let server = Server::start();
    let admin = server.admin();
    register(&admin, aggregated_api.port, None);
    await_reason(&admin, "v1.example.com", "Passed");
    let aggregated =
        admin.with_header("accept", "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList");
    let freshness = || {
        let groups = aggregated.get("/apis").ok().take("items");
        groups.items().iter().find(|group| group.name() == "example.com").unwrap()["versions"][0]["freshness"].clone()
    };
    assert_eq!(freshness(), "Current");
    hangs.store(true, Ordering::Relaxed);

    server.kubectl("create namespace shop").ok();
    server.kubectl("create deployment web --image=app").ok();
    let sets = || admin.get("/apis/apps/v1/replicasets").ok()["items"].items().len();
    eventually("there is a ReplicaSet", || sets() == 1);
    server.kubectl("delete deployment web").ok();
    eventually("it is collected", || sets() == 0);
    admin.delete("/api/v1/namespaces/shop").ok();
    eventually("the namespace is gone", || admin.get("/api/v1/namespaces/shop").code == 404);
    assert_eq!(freshness(), "Stale");

    hangs.store(false, Ordering::Relaxed);
    await_reason(&admin, "v1.example.com", "Passed");
    assert_eq!(freshness(), "Current");
}

#[test]
fn the_status_says_what_is_missing_and_a_built_in_version_cannot_be_taken_over() {
    let server = Server::start_with(&["--controllers=none"]);
    let admin = server.admin();
    admin.post(API_SERVICES, &api_service("example.com", "later", 443)).ok();
    await_reason(&admin, "v1.example.com", "ServiceNotFound");
    admin.get("/apis/example.com/v1").refused(503, "ServiceNotFound");
    server.kubectl("create service clusterip later --tcp=80").ok();
    await_reason(&admin, "v1.example.com", "ServicePortError");
    server.kubectl(r#"patch service later --type=merge -p {"spec":{"ports":[{"port":443}]}}"#).ok();
    await_reason(&admin, "v1.example.com", "EndpointsNotFound");
    let metadata = value!({"name": "later", "labels": {"kubernetes.io/service-name": "later"}});
    let slice = value!({"metadata": metadata, "addressType": "IPv4"});
    admin.post("/apis/discovery.k8s.io/v1/namespaces/default/endpointslices", &slice).ok();
    await_reason(&admin, "v1.example.com", "MissingEndpoints");

    let apps = format!("{API_SERVICES}/v1.apps");
    admin.patch("merge", &apps, &api_service("apps", "later", 443)).ok();
    await_reason(&admin, "v1.apps", "BuiltIn");
    admin.get("/apis/apps/v1/deployments").ok();
    admin.patch("merge", &apps, &value!({"spec": {"service": null}})).ok();
    await_reason(&admin, "v1.apps", "Local");
}

#[test]
fn what_is_served_here_is_registered_as_kube_apiserver_registers_it() {
    let (mut server, reference) = (Server::like_reference(&[]), Reference::start());
    let registered = |admin: Client| {
        admin.post(CRDS, &crd()).ok();
        await_reason(&admin, "v1.example.com", "Local");
        let all = admin.get(API_SERVICES).ok().take("items");
        let standard = all.items().iter().filter(|it| it.name() != "v1.roadstead.dev");
        standard.map(|it| value!([it.name(), it.labels(), &it["spec"]])).collect::<Vec<_>>()
    };
    assert_eq!(registered(server.admin()), registered(reference.admin()));

    server.admin().delete(&format!("{CRDS}/widgets.example.com")).ok();
    server.restart_with(&["--runtime-config=batch/v1=false"]);
    let admin = server.admin();
    for name in ["v1.example.com", "v1.batch"] {
        eventually("what is not served is not registered", || admin.get(&format!("{API_SERVICES}/{name}")).code == 404);
    }
}

#[test]
fn only_an_allowed_proxy_names_users_in_headers() {
    let (dir, authority) = (Scratch::new(), Certificate::authority("proxies"));
    let file = dir.write("proxies.crt", &authority.pem());
    let trust = ["--requestheader-client-ca-file", &file, "--requestheader-allowed-names=gateway"];
    let server = Server::start_with(&[&trust[..], &HEADER_FLAGS].concat());
    let naming = |client: Client| {
        let client = client.with_header("x-remote-user", "zed").with_headers("x-remote-group", &["a", "b"]);
        client.with_header("x-remote-uid", "7").with_header("x-remote-extra-example.com%2Fteam", "red")
    };
    let showing = |certificate: Certificate| server.anonymous().with_certificate(&certificate);
    let groups = value!(["a", "b", "system:authenticated"]);
    assert_eq!(
        naming(showing(authority.user("gateway", "none"))).whoami(),
        Some(value!({"username": "zed", "uid": "7", "groups": groups, "extra": {"example.com/team": ["red"]}}))
    );
    assert_eq!(showing(authority.user("gateway", "none")).whoami(), None);
    assert_eq!(naming(showing(authority.user("other", "none"))).whoami(), None);
    assert_eq!(naming(showing(Certificate::authority("proxies").user("gateway", "none"))).whoami(), None);
    assert_eq!(naming(server.alice()).whoami().unwrap()["username"], "alice");

    let admin = server.admin();
    let published = admin.get(PUBLISHED).ok().take("data");
    assert!(published["requestheader-client-ca-file"].str().starts_with(&authority.pem()));
    assert_eq!(published["requestheader-allowed-names"], r#"["gateway","front-proxy-client"]"#);
    admin.patch("merge", PUBLISHED, &value!({"data": {"requestheader-allowed-names": "[]"}})).ok();
    eventually("the edit is undone", || admin.get(PUBLISHED).body["data"] == published);
    admin.delete(PUBLISHED).ok();
    eventually("it is back", || admin.get(PUBLISHED).body["data"] == published);
}

#[test]
fn a_given_certificate_opens_an_aggregated_server_and_a_finalizer_there_holds_the_namespace() {
    let (dir, authority) = (Scratch::new(), Certificate::authority("proxies"));
    let trust = ["--requestheader-client-ca-file", &dir.write("proxies.crt", &authority.pem())];
    let (certificate, key) = authority.user("aggregator", "none").write(&dir, "proxy");
    let aggregated_api = Server::start_with(&[&trust[..], &HEADER_FLAGS].concat());
    let server = Server::start_with(&["--proxy-client-cert-file", &certificate, "--proxy-client-key-file", &key]);
    aggregated_api.admin().post(CRDS, &crd()).ok();
    for cluster in [&server, &aggregated_api] {
        cluster.kubectl("create namespace shop").ok();
    }
    let (admin, mut held) = (server.admin(), widget("a"));
    register(&admin, aggregated_api.port, None);
    await_reason(&admin, "v1.example.com", "Passed");
    held.set_finalizer("example.com/hold", true);
    admin.post(WIDGETS, &held).ok();

    admin.delete("/api/v1/namespaces/shop").ok();
    eventually("the namespace says what holds it", || {
        let namespace = admin.get("/api/v1/namespaces/shop").ok();
        let condition = namespace.condition("NamespaceAddOnContentRemaining");
        condition.is_some_and(|it| it["message"] == "widgets.example.com has resource instances")
    });
    admin.patch("merge", &format!("{WIDGETS}/a"), &value!({"metadata": {"finalizers": null}})).ok();
    eventually("the namespace is gone", || admin.get("/api/v1/namespaces/shop").code == 404);
}

#[test]
fn replicas_with_keys_of_their_own_are_all_published() {
    let etcd = Etcd::start(1);
    let replicas = [(); 2].map(|()| Server::start_with(&["--etcd-servers", &etcd.urls[0]]));
    let mut wanted = replicas.each_ref().map(|replica| replica.dir.read("data/pki/front-proxy-ca.crt"));
    let published = || replicas[0].admin().get(PUBLISHED).ok().take("data.requestheader-client-ca-file");
    eventually("the second has added its own", || published() == wanted.concat().as_str());

    replicas[1].admin().delete(PUBLISHED).ok();
    eventually("both are back, in either order", || {
        wanted.reverse();
        *replicas[0].admin().get(PUBLISHED).body.at("data.requestheader-client-ca-file") == wanted.concat().as_str()
    });
}
