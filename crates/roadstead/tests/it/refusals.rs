//! Refusals and warnings that the differential test cannot see.

use rcgen::{CertificateParams, KeyPair, PKCS_ECDSA_P256_SHA256, PKCS_ED25519};

use crate::harness::{Server, value};

const NAMESPACE: &str = "/api/v1/namespaces/default";

#[test]
fn a_refusal_is_the_text_that_kubernetes_sends() {
    let server = Server::start_with(&["--controllers=none"]);
    let (admin, maps) = (server.admin(), format!("{NAMESPACE}/configmaps"));
    let map = value!({"metadata": {"name": "a"}});
    admin.post(&maps, &map).ok();
    let expected = concat!(
        r#"{"kind":"Status","apiVersion":"v1","metadata":{},"status":"Failure","#,
        r#""message":"configmaps \"a\" already exists","reason":"AlreadyExists","#,
        r#""details":{"name":"a","kind":"configmaps"},"code":409}"#,
        "\n",
    );
    assert_eq!(admin.post(&maps, &map).text(), expected);
    admin.get(&format!("{maps}?fieldSelector=data.a%3Db")).refused(400, r#""data.a" is not a known field selector"#);
}

#[test]
fn a_tls_secret_draws_a_warning_unless_its_key_is_its_certificates() {
    let server = Server::start_with(&["--controllers=none"]);
    let [own, other, edwards] =
        [&PKCS_ECDSA_P256_SHA256, &PKCS_ECDSA_P256_SHA256, &PKCS_ED25519].map(|it| KeyPair::generate_for(it).unwrap());
    let certificate = CertificateParams::default().self_signed(&own).unwrap().pem();
    for (key, warning) in [
        (own, ""),
        (other, r#"299 - "tls: private key does not match public key""#),
        (edwards, r#"299 - "tls: private key type does not match public key type""#),
    ] {
        let data = value!({"tls.crt": &certificate, "tls.key": key.serialize_pem()});
        let secret = value!({"metadata": {"name": "a"}, "type": "kubernetes.io/tls", "stringData": data});
        let reply = server.admin().post(&format!("{NAMESPACE}/secrets?dryRun=All"), &secret);
        assert_eq!((reply.code, reply.header("warning")), (201, warning));
    }
}

#[test]
fn an_update_that_repeats_a_node_port_fails_as_in_kubernetes() {
    let server = Server::start_with(&["--controllers=none"]);
    let ports = |second: i64| value!([{"name": "a", "port": 1, "nodePort": 30_001}, {"name": "b", "port": 2, "nodePort": second}]);
    let service = value!({"metadata": {"name": "a"}, "spec": {"type": "NodePort", "ports": ports(30_002)}});
    let mut service = server.admin().post(&format!("{NAMESPACE}/services"), &service).ok();
    service.set("spec.ports", ports(30_001));
    server.admin().put(&format!("{NAMESPACE}/services/a"), &service).refused(500, "duplicate nodePort: {TCP 30001}");
}
