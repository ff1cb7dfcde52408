//! Garbage collection, namespaces, and the credentials that controllers hand out.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::harness::{Client, Server, Value, eventually, eventually_some, value};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const REQUESTS: &str = "/apis/certificates.k8s.io/v1/certificatesigningrequests";

fn map(admin: &Client, name: &str, owner: Option<&Value>, finalizers: &[&str]) -> Value {
    let references = Value::from_iter(owner.map(|it| {
        value!({"apiVersion": "v1", "kind": "ConfigMap", "name": it.name(), "uid": it.uid(), "blockOwnerDeletion": true})
    }));
    let metadata = value!({"name": name, "ownerReferences": references, "finalizers": finalizers.to_vec()});
    admin.post(MAPS, &value!({"metadata": metadata})).ok()
}

#[test]
fn each_kind_of_cascade_follows_the_changes() {
    let server = Server::start();
    let admin = server.admin();
    for cascade in ["background", "foreground", "orphan"] {
        let child = map(&admin, "child", Some(&map(&admin, "owner", None, &[])), &[]);
        map(&admin, "leaf", Some(&child), &[]);
        server.kubectl(&format!("delete configmap owner --cascade={cascade}")).ok();
        if cascade == "orphan" {
            assert!(admin.get(&format!("{MAPS}/child")).ok().owners().is_empty());
        } else {
            eventually("the leaf goes", || admin.get(&format!("{MAPS}/leaf")).code == 404);
        }
    }
}

#[test]
fn deletions_go_on_after_a_crash() {
    let mut server = Server::start_with(&["--controllers", "none"]);
    let admin = server.admin();
    map(&admin, "slow", Some(&map(&admin, "owner", None, &[])), &["example.com/hold"]);
    for line in
        ["create namespace team", "-n team create configmap a", "-n team create pdb a --selector a=b --min-available 1"]
    {
        server.kubectl(line).ok();
    }
    server.kubectl("delete configmap/owner namespace/team --cascade=foreground --wait=false").ok();
    server.kill();
    server.restart_with(&["--runtime-config", "policy/v1=false"]);
    let admin = server.admin();
    eventually("the namespace goes", || admin.get("/api/v1/namespaces/team").code == 404);
    eventually("the dependent is deleted", || admin.get(&format!("{MAPS}/slow")).ok().is_deleting());
    admin.get(&format!("{MAPS}/owner")).ok();
    server.kubectl(r#"patch configmap slow --type=merge -p {"metadata":{"finalizers":null}}"#).ok();
    eventually("the owner goes", || admin.get(&format!("{MAPS}/owner")).code == 404);

    server.restart_with(&[]);
    assert!(server.admin().get("/apis/policy/v1/poddisruptionbudgets").ok()["items"].items().is_empty());
}

#[test]
fn a_token_secret_authenticates_and_goes_with_its_account() {
    let (server, path) = (Server::start(), "/api/v1/namespaces/default/secrets");
    let admin = server.admin();
    server.kubectl("create serviceaccount robot").ok();
    let mut secret = value!({"metadata": {"name": "key"}, "type": "kubernetes.io/service-account-token"});
    secret.set_annotation("kubernetes.io/service-account.name", "robot");
    admin.post(path, &secret).ok();
    let token =
        eventually_some("the token is filled in", || decoded(admin.get(&format!("{path}/key")).ok().at("data.token")));
    assert_eq!(
        server.anonymous().with_token(&token).whoami().unwrap()["username"],
        "system:serviceaccount:default:robot"
    );
    let last_use = "kubernetes.io/legacy-token-last-used";
    eventually("its use is recorded", || admin.get(&format!("{path}/key")).ok().label(last_use).is_some());
    server.kubectl("delete serviceaccount robot").ok();
    eventually("the Secret goes", || admin.get(&format!("{path}/key")).code == 404);
}

fn decoded(bytes: &Value) -> Option<String> {
    Some(String::from_utf8(STANDARD.decode(bytes.as_str()?).unwrap()).unwrap())
}

/// Makes a request with these options of `openssl req`, approves it, and returns it once the signer has answered.
fn answered(server: &Server, options: &str, signer: &str, usage: &str) -> Value {
    let request = server.dir.openssl(&format!("req -new -nodes -keyout user.key {options}"));
    let spec = value!({
        "request": STANDARD.encode(request),
        "signerName": format!("kubernetes.io/{signer}"),
        "usages": ["digital signature", usage],
        "expirationSeconds": 3600,
    });
    let admin = server.admin();
    let created = admin.post(REQUESTS, &value!({"metadata": {"generateName": "user-"}, "spec": spec})).ok();
    server.kubectl(&format!("certificate approve {}", created.name())).ok();
    eventually_some("the signer answers", || {
        let request = admin.get(&format!("{REQUESTS}/{}", created.name())).ok();
        (request.has("status.certificate") || request.condition_holds("Failed")).then_some(request)
    })
}

#[test]
fn an_approved_certificate_authenticates_with_all_its_groups() {
    let server = Server::start();
    let options = "-newkey rsa:2048 -subj /O=a/O=b/O=c/CN=carol -addext basicConstraints=CA:TRUE";
    let request = answered(&server, options, "kube-apiserver-client", "client auth");
    server.dir.write("user.crt", &decoded(request.at("status.certificate")).unwrap());
    let text = server.dir.openssl("x509 -in user.crt -noout -text -checkend 3000");
    assert!(text.contains("CA:FALSE") && text.contains("TLS Web Client Authentication"), "{text}");
    let credentials = "--certificate-authority data/pki/ca.crt --client-certificate user.crt --client-key user.key";
    let line = format!("--kubeconfig /dev/null --server {} {credentials} auth whoami", server.url());
    let shown = server.kubectl(&line).ok();
    assert!(shown.contains("carol") && shown.contains("[a b c system:authenticated]"), "{shown}");
}

#[test]
fn a_signer_fails_what_it_may_not_sign() {
    let server = Server::start();
    let (client, kubelet) = ("kube-apiserver-client", "kube-apiserver-client-kubelet");
    for (subject, signer, usage, is_issued) in [
        ("/O=system:nodes/CN=system:node:a", kubelet, "client auth", true),
        ("/O=system:nodes/CN=system:node:a -addext subjectAltName=DNS:a", kubelet, "client auth", false),
        ("/O=system:nodes/O=system:masters/CN=system:node:a", kubelet, "client auth", false),
        ("/CN=carol -addext subjectAltName=DNS:a", client, "client auth", true),
        ("/CN=carol", client, "server auth", false),
    ] {
        let request = answered(&server, &format!("-newkey ed25519 -subj {subject}"), signer, usage);
        assert_eq!(request.has("status.certificate"), is_issued, "{subject}: {}", request["status"]);
    }
}
