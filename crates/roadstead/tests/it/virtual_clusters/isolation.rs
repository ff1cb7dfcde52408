//! Nothing of one cluster is visible or usable in another, or on the host.

use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use roadstead_model::json;

use super::*;
use crate::harness::{Mock, Scratch, Server, crd_in, eventually_some, virtual_cluster};

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const WEBHOOKS: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";

/// A word that only one cluster has.
const MARK: &str = "zebra";

fn marked_crd() -> Value {
    let schema = value!({"openAPIV3Schema": {"type": "object"}});
    crd_in(
        &format!("{MARK}.example.com"),
        "Stripe",
        &[value!({"name": "v1", "served": true, "storage": true, "schema": schema})],
    )
}

/// Every document, and the list of every resource that discovery has.
fn everything(client: &Client) -> String {
    let paths = client.get("/").ok()["paths"].strs().map(String::from).collect::<Vec<_>>();
    let mut all = String::new();
    for path in paths.iter().map(String::as_str).chain(["/", "/backup"]) {
        let reply = client.with_header("accept", "*/*").get(path);
        let listable =
            reply.body["resources"].items().iter().filter(|it| it["verbs"].strs().any(|verb| verb == "list"));
        all.extend(listable.map(|resource| client.get(&format!("{path}/{}", resource["name"].str())).text()));
        all += &reply.text();
    }
    all
}

#[test]
fn no_route_of_the_host_or_a_sibling_shows_what_a_cluster_has() {
    let host = Server::start();
    let [marked, sibling] = ["marked", "sibling"].map(|name| host.create_virtual(name, value!({"ephemeral": true})));
    let earlier_fork = host.create_virtual("fork", fork_of("marked", false));
    let admin = marked.admin();
    admin.post(CRDS, &marked_crd()).ok();
    let stripe = value!({"apiVersion": format!("{MARK}.example.com/v1"), "kind": "Stripe", "metadata": {"name": MARK}});
    admin.post(&format!("/apis/{MARK}.example.com/v1/namespaces/default/stripes"), &stripe).ok();
    let accepted = admin.with_header("prefer", "respond-async").post(MAPS, &config_map(MARK));
    assert!(accepted.header("location").starts_with("/virtual/default/marked/apis/roadstead.dev/v1/operations/"));

    assert!(everything(&admin).matches(MARK).count() > 10);
    for other in [&*host, &sibling, &earlier_fork] {
        assert!(!everything(&other.admin()).contains(MARK), "{}", other.url());
    }

    // Nor does anything of the host show inside, or lead back out.
    host.admin().post(MAPS, &config_map("giraffe")).ok();
    let inside = everything(&sibling.admin());
    for word in ["giraffe", "virtualclusters", "propagations", "process_resident_memory_bytes", "token-auth-file"] {
        assert!(!inside.contains(word), "{word}");
    }
    for path in ["/fleet/api", "/clusters/a/api", "/virtual/default/marked/api", "/../marked/api", "/%2e%2e/marked/api"]
    {
        assert_eq!(sibling.admin().get(path).code, 404, "{path}");
    }
}

#[test]
fn the_hosts_garbage_collector_leaves_a_durable_clusters_objects_alone() {
    let host = Server::start();
    let owner = host.admin().post(MAPS, &config_map("owner")).ok();
    let cluster = host.create_virtual("team", value!({"controllers": "none"}));
    let mut owned = config_map("owned");
    let reference = value!({"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner.uid(), "blockOwnerDeletion": true});
    owned.set("metadata.ownerReferences", value!([reference]));
    cluster.admin().post(MAPS, &owned).ok();

    host.kubectl("delete configmap owner --cascade=foreground").ok();
    assert_eq!(maps(&cluster), ["owned"]);
}

#[test]
fn a_token_works_only_where_it_was_issued() {
    let host = Server::start();
    let base = host.create_virtual("base", value!({}));
    let annotations = value!({"kubernetes.io/service-account.name": "default"});
    let secret = value!({"metadata": {"name": "token", "annotations": annotations}, "type": "kubernetes.io/service-account-token"});
    base.admin().post("/api/v1/namespaces/default/secrets", &secret).ok();
    let tokens = |cluster: &Endpoint| {
        let kept = eventually_some("the Secret has a token", || {
            let secret = cluster.admin().get("/api/v1/namespaces/default/secrets/token").ok();
            String::from_utf8(BASE64_STANDARD.decode(secret.at("data.token").as_str()?).unwrap()).ok()
        });
        [kept, cluster.kubectl("create token default").ok().trim().into()]
    };
    let of_base = tokens(&base);
    let (fork, sibling) =
        (host.create_virtual("fork", fork_of("base", true)), host.create_virtual("sibling", value!({})));

    for (issuer, tokens) in [(0, &of_base), (1, &tokens(&fork))] {
        for (index, cluster) in [&base, &fork, &sibling, &*host].into_iter().enumerate() {
            for token in tokens {
                assert_eq!(cluster.anonymous().with_token(token).whoami().is_some(), index == issuer);
                let review = value!({"spec": {"token": token.as_str()}});
                let review = cluster.admin().post("/apis/authentication.k8s.io/v1/tokenreviews", &review).ok();
                assert_eq!(review.at("status.authenticated").is_true(), index == issuer);
            }
        }
    }
    host.admin().delete(&format!("{VIRTUAL_CLUSTERS}/base")).ok();
    let successor = host.create_virtual("base", fork_of("fork", false));
    assert!(of_base.iter().all(|token| successor.anonymous().with_token(token).whoami().is_none()));
}

#[test]
fn a_continue_token_works_only_where_it_was_issued() {
    let host = Server::start();
    let base = host.create_virtual("base", value!({}));
    let fork = host.create_virtual("fork", fork_of("base", true));
    let clusters = [&base, &fork, &*host];
    for (issuer, cluster) in clusters.iter().enumerate() {
        let page = cluster.admin().get("/api/v1/namespaces?limit=1").ok();
        let next = format!("/api/v1/namespaces?limit=1&continue={}", page.at("metadata.continue").str());
        for (index, other) in clusters.iter().enumerate() {
            assert_eq!(other.admin().get(&next).code, if index == issuer { 200 } else { 410 });
        }
    }
}

#[test]
fn the_host_decides_who_enters_and_the_cluster_what_they_may_do() {
    let host = Server::start();
    make_tenant(&host, "alice", &["hers", "theirs", "fork"]);
    host.alice().post(VIRTUAL_CLUSTERS, &virtual_cluster("hers", value!({}))).ok();
    let (hers, theirs) = (host.inside("hers"), host.create_virtual("theirs", value!({})));

    hers.alice().get("/api/v1/secrets").ok();
    theirs.alice().get("/api").ok();
    theirs.alice().get("/api/v1/secrets").refused(403, "cannot list");
    for cluster in [&hers, &host.inside("missing")] {
        cluster.bob().get("/healthz").refused(403, "virtualclusters/proxy");
        cluster.anonymous().get("/healthz").refused(403, "virtualclusters/proxy");
        cluster.anonymous().with_token("wrong").get("/healthz").refused(401, "Unauthorized");
    }

    // Impersonation is the cluster's own, and ends at its border.
    let master =
        |client: Client| client.with_header("impersonate-user", "a").with_header("impersonate-group", "system:masters");
    master(hers.alice()).get("/api/v1/secrets").ok();
    master(theirs.alice()).get("/api/v1/secrets").refused(403, "cannot impersonate");
    host.alice()
        .post(&format!("{VIRTUAL_CLUSTERS}/hers/reset"), &virtual_cluster("hers", Value::Null))
        .refused(403, "reset");

    // A service account of the host does not pass for the one of the same name inside.
    host.kubectl("create serviceaccount robot").ok();
    host.kubectl("create rolebinding robot --role=alice --serviceaccount=default:robot").ok();
    let robot = hers.anonymous().with_token(host.kubectl("create token robot").ok().trim());
    assert_eq!(robot.whoami().unwrap()["username"], "roadstead:system:serviceaccount:default:robot");

    let fork = || host.alice().post(VIRTUAL_CLUSTERS, &virtual_cluster("fork", fork_of("theirs", true)));
    theirs.kubectl("create clusterrolebinding alice --clusterrole=view --user=alice").ok();
    fork().refused(403, "spec.from.virtualCluster");
    theirs.kubectl("create clusterrole reader --verb=get,list --resource=*.*").ok();
    theirs.kubectl("create clusterrolebinding reader --clusterrole=reader --user=alice").ok();
    fork().ok();
    host.inside("fork").alice().post(MAPS, &config_map("own")).ok();
}

#[test]
fn the_host_signs_no_certificate_for_a_virtual_cluster() {
    let host = Server::start();
    let cluster = host.create_virtual("team", value!({}));
    let request =
        host.dir.openssl("req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -subj /CN=admin");
    let spec = value!({
        "request": BASE64_STANDARD.encode(request), "signerName": "kubernetes.io/kube-apiserver-client", "usages": ["client auth"],
    });
    for endpoint in [&cluster, &*host] {
        let requests = "/apis/certificates.k8s.io/v1/certificatesigningrequests";
        endpoint.admin().post(requests, &value!({"metadata": {"name": "a"}, "spec": &spec})).ok();
        endpoint.kubectl("certificate approve a").ok();
    }
    host.kubectl("wait csr/a --for=jsonpath={.status.certificate}").ok();
    cluster.kubectl("create namespace later").ok();
    cluster.kubectl("wait --for=create -n later serviceaccount/default").ok();
    assert_eq!(cluster.kubectl("get csr a -o jsonpath={.status.certificate}").ok(), "");
}

#[test]
fn the_server_calls_out_only_while_the_creator_could_make_the_host_do_so() {
    let host = Server::start_with(&["--allow-loopback-proxy"]);
    let calls = Arc::new(Mutex::new(Vec::new()));
    let log = calls.clone();
    let mock = Mock::start(move |request| {
        log.lock().unwrap().push(request.uri().path().to_owned());
        let mut review = request.into_body();
        review.set("response", value!({"uid": review.at("request.uid"), "allowed": true}));
        (200, review)
    });
    make_tenant(&host, "alice", &["hers"]);
    host.alice().post(VIRTUAL_CLUSTERS, &virtual_cluster("hers", value!({"controllers": "none"}))).ok();
    let alice = host.inside("hers").alice();
    let client_config =
        value!({"url": format!("{}/hook", mock.url), "caBundle": BASE64_STANDARD.encode(&mock.ca_bundle)});

    let rule =
        value!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]});
    let webhook = value!({
        "name": "a.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"], "clientConfig": &client_config, "rules": [rule],
    });
    alice.post(WEBHOOKS, &value!({"metadata": {"name": "a"}, "webhooks": [webhook]})).ok();

    let mut crd = marked_crd();
    let mut second = crd.at("spec.versions")[0].clone();
    second.set("name", "v2");
    second.set("storage", false);
    crd.push("spec.versions", second);
    crd.set(
        "spec.conversion",
        value!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client_config}}),
    );
    alice.post(CRDS, &crd).ok();
    let stripe = value!({"apiVersion": format!("{MARK}.example.com/v2"), "kind": "Stripe", "metadata": {"name": "a"}});

    let status = value!({
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}], "daemonEndpoints": {"kubeletEndpoint": {"Port": mock.port}},
    });
    alice.post("/api/v1/nodes", &value!({"metadata": {"name": "a"}, "status": status})).ok();
    alice.post("/api/v1/namespaces/default/serviceaccounts", &value!({"metadata": {"name": "default"}})).ok();
    let pod =
        value!({"metadata": {"name": "a"}, "spec": {"nodeName": "a", "containers": [{"name": "a", "image": "a"}]}});
    alice.post("/api/v1/namespaces/default/pods", &pod).ok();

    let service = value!({"metadata": {"name": "a"}, "spec": {"type": "ExternalName", "externalName": "localhost"}});
    alice.post("/api/v1/namespaces/default/services", &service).ok();
    let spec = value!({
        "group": "add.example.com", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1,
        "insecureSkipTLSVerify": true, "service": {"namespace": "default", "name": "a", "port": mock.port},
    });
    let api_services = "/apis/apiregistration.k8s.io/v1/apiservices";
    alice.post(api_services, &value!({"metadata": {"name": "v1.add.example.com"}, "spec": spec})).ok();

    let barred = "calls nothing for this virtual cluster";
    alice.post(MAPS, &config_map("a")).refused(500, barred);
    alice.post(&format!("/apis/{MARK}.example.com/v2/namespaces/default/stripes"), &stripe).refused(500, barred);
    alice.get("/api/v1/namespaces/default/pods/a/log").refused(403, barred);
    alice.get("/api/v1/nodes/a/proxy/healthz").refused(403, barred);
    eventually("the APIService says why", || {
        alice.get(&format!("{api_services}/v1.add.example.com")).text().contains(barred)
    });
    assert_eq!(alice.get("/apis/add.example.com/v1").code, 503);
    assert!(calls.lock().unwrap().is_empty());

    host.kubectl("create clusterrole hooks --verb=create --resource=validatingwebhookconfigurations").ok();
    host.kubectl("create clusterrolebinding hooks --clusterrole=hooks --user=alice").ok();
    alice.post(MAPS, &config_map("a")).ok();
    assert!(calls.lock().unwrap().contains(&"/hook".to_owned()));
    host.kubectl("delete clusterrolebinding hooks").ok();
    alice.post(MAPS, &config_map("b")).refused(500, barred);
}

#[test]
fn the_hosts_audit_log_names_the_virtual_cluster() {
    let dir = Scratch::new();
    let policy =
        "{apiVersion: audit.k8s.io/v1, kind: Policy, omitStages: [RequestReceived], rules: [{level: Metadata}]}";
    let host = Server::start_with(&[
        "--audit-policy-file",
        &dir.write("policy", policy),
        "--audit-log-path",
        &dir.file("log"),
    ]);
    let cluster = host.create_virtual("team", value!({}));
    cluster.kubectl(&format!("create namespace {MARK}")).ok();
    cluster.kubectl(&format!("wait --for=create -n {MARK} serviceaccount/default")).ok();
    assert_eq!(cluster.bob().get(&format!("/api/v1/namespaces/{MARK}")).code, 403);

    let log = dir.read("log");
    let events = log.lines().filter(|line| line.contains(MARK)).map(|line| json::parse(line.as_bytes()).unwrap().value);
    let (refused, inside): (Vec<_>, Vec<_>) = events.partition(|event| event.at("user.username") == "bob");
    assert!(inside.iter().all(|event| event["annotations"]["roadstead.dev/virtual-cluster"] == "default/team"));
    assert!(
        inside.iter().any(|event| event["requestURI"].str().starts_with("/virtual/default/team/api/v1/namespaces"))
    );
    assert!(inside.iter().any(|event| event.at("user.username").str().ends_with("service-account-controller")));
    let target = ["resource", "name", "subresource"].map(|field| refused[0]["objectRef"][field].str());
    assert_eq!(target, ["virtualclusters", "team", "proxy"]);
}
