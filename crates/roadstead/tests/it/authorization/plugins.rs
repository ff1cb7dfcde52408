//! The admission plugins that ask the authorizer.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rcgen::{CertificateParams, DnType, KeyPair};

use super::{CORE, grant};
use crate::harness::{Certificate, Server, Value, value};

const REQUESTS: &str = "/apis/certificates.k8s.io/v1/certificatesigningrequests";

fn signing_request(group: &str) -> Value {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::OrganizationName, group);
    let pem = params.serialize_request(&KeyPair::generate().unwrap()).unwrap().pem().unwrap();
    let spec = value!({"request": STANDARD.encode(pem), "signerName": "kubernetes.io/kube-apiserver-client", "usages": ["client auth"]});
    value!({"metadata": {"name": "r"}, "spec": spec})
}

#[test]
fn approving_and_signing_need_a_right_on_the_signer() {
    // The server's own signer would be first.
    let server = Server::start_with(&["--controllers=none"]);
    server.admin().post(REQUESTS, &signing_request("system:masters")).refused(403, "system:masters");
    server.admin().post(REQUESTS, &signing_request("dev")).ok();
    grant(&server, "patcher", &["patch certificates.k8s.io */approval,*/status"]);
    let approved = value!({"conditions": [{"type": "Approved", "status": "True"}]});
    let issued = value!({"certificate": STANDARD.encode(Certificate::authority("ca").pem())});
    for (subresource, status, verb, signer) in [
        ("approval", approved, "approve", "kubernetes.io/*"),
        ("status", issued, "sign", "kubernetes.io/kube-apiserver-client"),
    ] {
        let write =
            || server.alice().patch("merge", &format!("{REQUESTS}/r/{subresource}"), &value!({"status": &status}));
        write().refused(403, &format!("not permitted to {verb}"));
        grant(&server, verb, &[&format!("{verb} certificates.k8s.io signers {signer}")]);
        write().ok();
    }
}

#[test]
fn an_owner_reference_needs_the_rights_that_it_stands_in_for() {
    let server = Server::start_with(&["--enable-admission-plugins=OwnerReferencesPermissionEnforcement"]);
    let (alice, maps) = (server.alice(), format!("{CORE}/configmaps"));
    grant(&server, "writer", &["create,patch core configmaps"]);
    let [owner, _] = ["owner", "owned"].map(|name| alice.post(&maps, &value!({"metadata": {"name": name}})).ok());
    let adopt = |blocks: bool| {
        let reference = value!({"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner.uid(), "blockOwnerDeletion": blocks});
        alice.patch("merge", &format!("{maps}/owned"), &value!({"metadata": {"ownerReferences": [reference]}}))
    };
    adopt(false).refused(403, "can't delete");
    grant(&server, "deleter", &["delete core configmaps"]);
    adopt(false).ok();
    adopt(true).refused(403, "blockOwnerDeletion");
    grant(&server, "finalizer", &["update core configmaps/finalizers owner"]);
    adopt(true).ok();
}
