//! ClusterTrustBundles and PodCertificateRequests.

use std::collections::BTreeSet;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rcgen::{CertificateParams, KeyPair, PublicKeyData, SigningKey};
use roadstead_model::time::{SignedDuration, Timestamp};

use crate::authorization::grant;
use crate::differential::compare_samples;
use crate::harness::{
    Certificate, Client, Reference, Reply, Scratch, Server, Value, eventually, eventually_some, value,
};

const BUNDLES: &str = "/apis/certificates.k8s.io/v1/clustertrustbundles";
const CORE: &str = "/api/v1/namespaces/default";
const SIGNER: &str = "example.com/pods";

const BETA: &str = "--runtime-config=certificates.k8s.io/v1beta1=true";
const REQUESTS_ON: &str = "--feature-gates=PodCertificateRequest=true";

#[test]
fn bundles_get_the_answers_of_the_reference() {
    let flags = ["--feature-gates=ClusterTrustBundle=true", BETA];
    assert!(compare_samples("gated/certificates/samples", "gated/certificates/mistakes", &flags) > 40);
}

#[test]
fn a_signers_bundle_takes_the_right_to_attest() {
    let server = Server::start();
    grant(&server, "bundles", &["* certificates.k8s.io clustertrustbundles"]);
    let (alice, pem) = (server.alice(), Certificate::authority("roots").pem());
    let bundle = |name: &str, signer: &str| value!({"metadata": {"name": name}, "spec": {"signerName": signer, "trustBundle": &pem}});
    let (signed, path) = (bundle("example.com:pods:a", SIGNER), format!("{BUNDLES}/example.com:pods:a"));

    alice.post(BUNDLES, &bundle("plain", "")).ok();
    alice.post(BUNDLES, &signed).refused(403, "not permitted to attest");
    server.admin().post(BUNDLES, &signed).ok();
    let label = value!({"metadata": {"labels": {"live": "true"}}});
    alice.patch("merge", &path, &label).refused(403, "not permitted to attest");
    alice.patch("merge", &path, &value!({"metadata": {"finalizers": ["example.com/hold"]}})).ok();

    grant(&server, "attest", &["attest certificates.k8s.io signers example.com/*"]);
    alice.patch("merge", &path, &label).ok();
    let selected = alice.get(&format!("{BUNDLES}?fieldSelector=spec.signerName={SIGNER}")).ok();
    assert_eq!(selected["items"].items().len(), 1);
}

/// Waits until the server's signer has one bundle, which holds these certificates, and returns its path.
#[track_caller]
fn await_own_bundle(server: &Server, bundles: &str, pem: &str) -> String {
    let own = format!("{bundles}?fieldSelector=spec.signerName=kubernetes.io/kube-apiserver-serving");
    eventually_some("the server's authorities are published", || match server.admin().get(&own).ok()["items"].items() {
        [only] if only.at("spec.trustBundle") == pem => Some(format!("{bundles}/{}", only.name())),
        _ => None,
    })
}

#[test]
fn the_published_bundle_follows_the_root_ca_file_and_is_mended() {
    let (dir, first, second) = (Scratch::new(), Certificate::authority("first"), Certificate::authority("second"));
    let roots = dir.write("roots.crt", &[first.pem(), first.server().pem(), first.pem()].concat());
    let server = Server::start_with(&["--root-ca-file", &roots]);
    let path = await_own_bundle(&server, BUNDLES, &first.pem());
    assert!(path.contains("/kubernetes.io:kube-apiserver-serving:"), "{path}");

    server.admin().patch("merge", &path, &value!({"spec": {"trustBundle": second.pem()}})).ok();
    await_own_bundle(&server, BUNDLES, &first.pem());
    server.admin().delete(&path).ok();
    await_own_bundle(&server, BUNDLES, &first.pem());

    dir.write("roots.crt", &second.pem());
    assert_ne!(await_own_bundle(&server, BUNDLES, &second.pem()), path);
}

#[test]
fn the_bundle_is_published_in_the_beta_version_before_1_37() {
    let server = Server::at("1.36", &["--feature-gates=ClusterTrustBundle=true", BETA]);
    let authority = server.dir.read("data/pki/ca.crt");
    await_own_bundle(&server, &BUNDLES.replace("/v1/", "/v1beta1/"), &authority);
}

#[test]
fn gated_controllers_may_be_named_while_their_gates_are_off() {
    let names = "serviceaccount,podcertificaterequest-cleaner-controller,storage-version-migrator-controller,svm,\
        kube-apiserver-serving-clustertrustbundle-publisher-controller";
    let server = Server::at("1.34", &["--controllers", names]);
    eventually("the controllers run", || server.admin().get(&format!("{CORE}/serviceaccounts/default")).code == 200);

    let metrics = server.admin().get("/metrics").text();
    assert!(metrics.contains("serviceaccount-controller"));
    for name in ["podcertificaterequest-cleaner", "storage-version-migrator", "clustertrustbundle-publisher"] {
        assert!(!metrics.contains(name), "{name}");
    }
}

fn requests(version: &str) -> String {
    format!("/apis/certificates.k8s.io/{version}/namespaces/default/podcertificaterequests")
}

/// A key that signs with SHA-256, as a proof of possession must be signed.
fn new_key() -> KeyPair {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap()
}

/// A request that lacks only its key.
fn keyless_request() -> Value {
    let spec = value!({
        "signerName": SIGNER, "podName": "web", "podUID": "1", "serviceAccountName": "web", "serviceAccountUID": "2",
        "nodeName": "a", "nodeUID": "3",
    });
    value!({"metadata": {"name": "web"}, "spec": spec})
}

fn request_with_stub(key: &KeyPair) -> Value {
    let stub = CertificateParams::default().serialize_request(key).unwrap();
    changed(&keyless_request(), &value!({"spec.stubPKCS10Request": STANDARD.encode(stub.der())}))
}

fn request_with_bare_key(key: &KeyPair) -> Value {
    let (public, proof) = (STANDARD.encode(key.subject_public_key_info()), STANDARD.encode(key.sign(b"1").unwrap()));
    changed(&keyless_request(), &value!({"spec.pkixPublicKey": public, "spec.proofOfPossession": proof}))
}

/// A copy of an object with these dotted paths set, or removed by null.
fn changed(object: &Value, changes: &Value) -> Value {
    let mut object = object.clone();
    changes.entries().iter().for_each(|(path, value)| object.set(path, value));
    object
}

fn condition(kind: &str, status: &str) -> Value {
    value!({"type": kind, "status": status, "reason": "Decided", "lastTransitionTime": "2025-01-01T00:00:00Z"})
}

fn in_minutes(start: Timestamp, minutes: i64) -> Timestamp {
    start + SignedDuration::from_mins(minutes)
}

/// The status with which a signer issues a certificate for this key and host name.
fn issued(key: &KeyPair, host: &str, start: Timestamp, minutes: i64) -> Value {
    let end = in_minutes(start, minutes);
    let as_date = |time: Timestamp| rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(time.as_second() as u64);
    let mut leaf = CertificateParams::new([host.to_owned()]).unwrap();
    (leaf.not_before, leaf.not_after) = (as_date(start), as_date(end));
    value!({
        "conditions": [condition("Issued", "True")], "certificateChain": leaf.self_signed(key).unwrap().pem(),
        "notBefore": start, "beginRefreshAt": in_minutes(start, minutes / 2), "notAfter": end,
    })
}

/// An answer's code, and the reason and field of each cause.
fn verdict(reply: Reply) -> (u16, BTreeSet<String>) {
    let causes = reply.body.at("details.causes").items().iter();
    (reply.code, causes.map(|cause| format!("{} {}", cause["reason"], cause["field"])).collect())
}

/// The reference has the kind only as v1alpha1, whose fields are those of v1beta1 in 1.35.
#[test]
fn requests_and_their_status_get_the_answers_of_the_reference() {
    let server = Server::at("1.35", &[REQUESTS_ON, BETA]);
    let reference = Reference::start_with(&[REQUESTS_ON, "--runtime-config=certificates.k8s.io/v1alpha1=true"]);
    let sides = [(server.admin(), requests("v1beta1")), (reference.admin(), requests("v1alpha1"))];
    let compare = |what: &Value, ask: &dyn Fn(&Client, &str) -> Reply| {
        let [ours, theirs] = sides.each_ref().map(|(client, path)| verdict(ask(client, path)));
        assert_eq!(ours, theirs, "{what}");
        ours.0
    };

    let (key, other_key) = (new_key(), new_key());
    let request = request_with_bare_key(&key);
    for change in [
        value!({"spec": {}}),
        value!({"spec.signerName": "example"}),
        value!({"spec.podName": "A", "spec.nodeName": "", "spec.serviceAccountUID": "x".repeat(129)}),
        value!({"spec.podUID": "another"}),
        value!({"spec.maxExpirationSeconds": 0}),
        value!({"spec.maxExpirationSeconds": 7_862_400}),
        value!({"spec.maxExpirationSeconds": 86_401, "spec.signerName": "a.kubernetes.io/b"}),
        value!({"spec.pkixPublicKey": "YWJj"}),
        value!({"spec.pkixPublicKey": "A".repeat(14_000)}),
        value!({"spec.proofOfPossession": ""}),
    ] {
        compare(&change, &|client, path| client.post(&format!("{path}?dryRun=All"), &changed(&request, &change)));
    }
    assert_eq!(compare(&request, &|client, path| client.post(path, &request)), 201);
    for patch in [value!({"spec": {"podName": "b"}}), value!({"spec": {"proofOfPossession": "YWJj"}})] {
        assert_eq!(compare(&patch, &|client, path| client.patch("merge", &format!("{path}/web"), &patch)), 422);
    }
    for field in ["signerName", "podName", "nodeName", "podUID"] {
        compare(&field.into(), &|client, path| client.get(&format!("{path}?fieldSelector=spec.{field}=a")));
    }

    let answer = |status: &Value, query: &str| {
        let patch = value!({"status": status});
        compare(status, &|client, path| client.patch("merge", &format!("{path}/web/status{query}"), &patch))
    };
    let now = Timestamp::now();
    let good = issued(&key, "web", now, 120);
    let followed_by = |label: &str| {
        let chain = good["certificateChain"].str();
        value!({"certificateChain": format!("{chain}-----BEGIN {label}-----\nYWJj\n-----END {label}-----\n")})
    };
    for status in [
        issued(&other_key, "web", now, 120),
        issued(&key, "web", now, 59),
        issued(&key, "web", now, 24 * 60 + 1),
        issued(&key, "web", in_minutes(now, -10), 120),
        changed(&good, &value!({"conditions": []})),
        changed(&good, &value!({"conditions": [condition("Denied", "True")]})),
        changed(&good, &value!({"conditions": [condition("Issued", "True"), condition("Failed", "False")]})),
        changed(&good, &value!({"conditions": [{"type": "Other"}]})),
        changed(&good, &value!({"certificateChain": "text"})),
        changed(&good, &value!({"certificateChain": "x".repeat(102_401)})),
        changed(&good, &followed_by("KEY")),
        changed(&good, &followed_by("CERTIFICATE")),
        changed(&good, &value!({"notBefore": null, "beginRefreshAt": null})),
        changed(&good, &value!({"notBefore": in_minutes(now, 1)})),
        changed(&good, &value!({"notAfter": in_minutes(now, 121)})),
        changed(&good, &value!({"beginRefreshAt": in_minutes(now, 9)})),
        changed(&good, &value!({"beginRefreshAt": in_minutes(now, 111)})),
    ] {
        assert_eq!(answer(&status, "?dryRun=All"), 422, "{status}");
    }
    assert_eq!(answer(&good, ""), 200);
    assert_eq!(answer(&value!({"beginRefreshAt": in_minutes(now, 30)}), ""), 422);
}

#[test]
fn only_the_signer_answers_a_request() {
    let (server, key) = (Server::start(), new_key());
    server.admin().post(&requests("v1"), &request_with_stub(&key)).ok();
    grant(&server, "status", &["patch certificates.k8s.io podcertificaterequests/status"]);
    let path = format!("{}/web/status", requests("v1"));
    let answer =
        |host| server.alice().patch("merge", &path, &value!({"status": issued(&key, host, Timestamp::now(), 60)}));

    answer("web").refused(422, r#"not permitted to "sign""#);
    grant(&server, "sign", &["sign certificates.k8s.io signers example.com/pods"]);
    answer("web..example").refused(422, "DNSName");
    answer("web").ok();
    assert!(server.kubectl("get podcertificaterequests").ok().contains("Issued"));
}

#[test]
fn a_beta_request_reads_back_whole_whatever_is_written_through_v1() {
    let (server, key) = (Server::start_with(&[BETA]), new_key());
    let (admin, request) = (server.admin(), request_with_bare_key(&key));
    let [stable, beta] = ["v1", "v1beta1"].map(|version| format!("{}/web", requests(version)));
    let both =
        changed(&request, &value!({"spec.stubPKCS10Request": request_with_stub(&key).at("spec.stubPKCS10Request")}));
    admin.post(&requests("v1beta1"), &both).refused(422, "exactly one of");
    let made = admin.post(&requests("v1beta1"), &request).ok();
    assert_eq!(made.at("spec.pkixPublicKey"), request.at("spec.pkixPublicKey"));

    admin.patch("merge", &stable, &value!({"metadata": {"annotations": null, "labels": {"a": "b"}}})).ok();
    let status = issued(&key, "web", Timestamp::now(), 60);
    admin.patch("merge", &format!("{stable}/status"), &value!({"status": status})).ok();

    let read = admin.get(&beta).ok();
    assert_eq!((&read["spec"], read.at("metadata.annotations")), (&made["spec"], &Value::Null));
    let selected = admin.get(&format!("{}?fieldSelector=spec.nodeName=a", requests("v1beta1"))).ok();
    assert_eq!(selected["items"][0]["spec"], made["spec"]);
}

/// Makes the node `a` with a pod that mounts a certificate. Returns the kubelet's client, and its request for that.
fn node_with_pod(server: &Server) -> (Client, Value) {
    let admin = server.admin();
    let node = admin.post("/api/v1/nodes", &value!({"metadata": {"name": "a"}})).ok();
    let account = admin.post(&format!("{CORE}/serviceaccounts"), &value!({"metadata": {"name": "web"}})).ok();
    let pod = changed(&pod_with(certificate_source()), &value!({"spec.serviceAccountName": "web"}));
    let pod = admin.post(&format!("{CORE}/pods"), &pod).ok();

    // With these rights, only NodeRestriction stands in the kubelet's way.
    grant_to_nodes(server, "requests", value!({"verbs": ["*"], "resources": ["podcertificaterequests"]}));
    let kubelet =
        admin.with_header("impersonate-user", "system:node:a").with_header("impersonate-group", "system:nodes");
    let uids = value!({"spec.nodeUID": node.uid(), "spec.podUID": pod.uid(), "spec.serviceAccountUID": account.uid()});
    (kubelet, changed(&request_with_stub(&new_key()), &uids))
}

fn grant_to_nodes(server: &Server, name: &str, mut rule: Value) {
    rule.set("apiGroups", value!(["certificates.k8s.io"]));
    let role = value!({"metadata": {"name": name}, "rules": [rule]});
    server.admin().post("/apis/rbac.authorization.k8s.io/v1/clusterroles", &role).ok();
    server.kubectl(&format!("create clusterrolebinding {name} --clusterrole={name} --group=system:nodes")).ok();
}

fn certificate_source() -> Value {
    value!({"podCertificate": {"signerName": SIGNER, "keyType": "ECDSAP256", "credentialBundlePath": "bundle.pem"}})
}

fn pod_with(source: Value) -> Value {
    let volume = value!({"name": "identity", "projected": {"sources": [source]}});
    let spec = value!({"nodeName": "a", "containers": [{"name": "app", "image": "app"}], "volumes": [volume]});
    value!({"metadata": {"name": "web"}, "spec": spec})
}

#[test]
fn a_node_asks_only_for_its_own_pods_and_their_signers() {
    let server = Server::start();
    let (kubelet, request) = node_with_pod(&server);
    let ask = |changes: Value| kubelet.post(&format!("{}?dryRun=All", requests("v1")), &changed(&request, &changes));

    ask(value!({"spec.nodeName": "b"})).refused(403, "not the requesting node");
    ask(value!({"spec.serviceAccountName": "default"})).refused(403, "service account");
    ask(value!({"spec.podName": "gone"})).refused(500, "not found");
    for uid in ["spec.nodeUID", "spec.podUID", "spec.serviceAccountUID"] {
        ask(value!({(uid): "stale"})).refused(500, "another UID");
    }
    let elsewhere = value!({"metadata.name": "far", "spec.nodeName": "b", "spec.serviceAccountName": "web"});
    let far = server.admin().post(&format!("{CORE}/pods"), &changed(&pod_with(certificate_source()), &elsewhere)).ok();
    ask(value!({"spec.podName": "far", "spec.podUID": far.uid()})).refused(403, "not running on node");

    ask(value!({"spec.signerName": "example.com/other"})).refused(403, "does not mount");
    let verbs = value!(["request-serviceaccounts-podcertificate-signer"]);
    grant_to_nodes(
        &server,
        "other",
        value!({"verbs": verbs, "resources": ["example.com:other"], "resourceNames": ["web"]}),
    );
    ask(value!({"spec.signerName": "example.com/other"})).ok();

    kubelet.post(&requests("v1"), &request).ok();
    kubelet.delete(&format!("{}/web", requests("v1"))).refused(403, "unexpected operation");
}

#[test]
fn a_node_may_name_any_signer_before_1_37() {
    let server = Server::at("1.36", &[REQUESTS_ON, BETA]);
    let (kubelet, request) = node_with_pod(&server);
    kubelet.post(&requests("v1beta1"), &changed(&request, &value!({"spec.signerName": "example.com/other"}))).ok();
}

#[test]
fn a_nodes_mirror_pod_mounts_neither_certificates_nor_bundles() {
    let server = Server::start();
    let (kubelet, request) = node_with_pod(&server);
    let owner = value!({"apiVersion": "v1", "kind": "Node", "name": "a", "uid": request.at("spec.nodeUID"), "controller": true});
    let metadata =
        value!({"name": "static", "annotations": {"kubernetes.io/config.mirror": "a"}, "ownerReferences": [owner]});

    for source in [certificate_source(), value!({"clusterTrustBundle": {"name": "roots", "path": "roots.pem"}})] {
        let pod = changed(&pod_with(source), &value!({"metadata": &metadata}));
        kubelet.post(&format!("{CORE}/pods"), &pod).refused(403, "other API objects");
    }
}
