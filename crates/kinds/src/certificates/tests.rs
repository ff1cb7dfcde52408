use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use roadstead_model::{User, value};

use crate::testing::{Kind, Written};

const REQUEST: &str = "\
-----BEGIN CERTIFICATE REQUEST-----
MIHbMIGBAgEAMB8xEDAOBgNVBAMMB2J1aWxkZXIxCzAJBgNVBAoMAmNpMFkwEwYH
KoZIzj0CAQYIKoZIzj0DAQcDQgAEfa4NWbIS7Oy+WFuEUFoCnhqujlYrBcJoy9db
q8DJEgF/hAcLDQ5/oLfJqwziE81cLG1q9ZjyV/yi/t3ZqNJA0KAAMAoGCCqGSM49
BAMCA0kAMEYCIQCnxfoyoqbSk64pbjUPpXEOXqFiKAVMaQyVsdY5qSAKHwIhAPW1
cB6gmwYXgkWTkddc2rzley3SPks6tttwvdMJWMKp
-----END CERTIFICATE REQUEST-----
";

const CERTIFICATE: &str = "\
-----BEGIN CERTIFICATE-----
MIIBNzCB3wIUeVuvvQQBYPaqN+bQljBGNEfhhrQwCgYIKoZIzj0EAwIwHzEQMA4G
A1UEAwwHYnVpbGRlcjELMAkGA1UECgwCY2kwHhcNMjYxMjI1MTEwOTIzWhcNMjYx
MjI2MTEwOTIzWjAfMRAwDgYDVQQDDAdidWlsZGVyMQswCQYDVQQKDAJjaTBZMBMG
ByqGSM49AgEGCCqGSM49AwEHA0IABH2uDVmyEuzsvlhbhFBaAp4aro5WKwXCaMvX
W6vAyRIBf4QHCw0Of6C3yasM4hPNXCxtavWY8lf8ov7d2ajSQNAwCgYIKoZIzj0E
AwIDRwAwRAIgH7Ta5rKoY6DZ6PxqvLcLG8z1bzo8hk77A8YF2GFUeO4CIFzES3eM
CuMcnPo3r0yvEfaoPZemRB2TUnmhb/k9BM5m
-----END CERTIFICATE-----
";

const APPROVE: &str = "status: {conditions: [{type: Approved, status: 'True', reason: Known}]}";

fn request(pem: &str) -> Written {
    let claims = "username: admin, uid: '1', groups: ['system:masters'], extra: {a: [b]}";
    let spec = format!("spec: {{request: '{}', signerName: a.b/c, usages: [any], {claims}}}", STANDARD.encode(pem));
    Kind("certificates.k8s.io", "v1", "CertificateSigningRequest").create(&spec)
}

fn issue(pem: &str) -> String {
    format!("status: {{certificate: '{}'}}", STANDARD.encode(pem))
}

#[test]
fn the_requester_is_the_caller_whatever_is_claimed() {
    let made = request(REQUEST);
    for written in [made.check(&[]), &made.update("spec: {username: admin}")] {
        assert_eq!(User::from_value(&written.object["spec"]), User::new("tester", &[]));
    }
    assert_eq!(super::requested_subject(&made.object), Some(User::new("builder", &["ci"])));
}

#[test]
fn a_request_must_be_signed_by_its_own_key() {
    let body: String = REQUEST.lines().filter(|line| !line.starts_with('-')).collect();
    let mut der = STANDARD.decode(body).unwrap();
    *der.last_mut().unwrap() ^= 1;
    let altered = STANDARD.encode(der);
    let altered = format!("-----BEGIN CERTIFICATE REQUEST-----\n{altered}\n-----END CERTIFICATE REQUEST-----\n");
    for bad in [&altered, CERTIFICATE, "text"] {
        request(bad).check(&["Invalid spec.request"]);
    }
    request(&format!("a comment\n{REQUEST}").replace('\n', "\r\n")).check(&[]);
}

#[test]
fn a_signer_cannot_approve_and_an_approver_cannot_issue() {
    let pending = request(REQUEST);
    pending.update_part("status", APPROVE).check(&["Forbidden status.conditions"]);
    assert_eq!(pending.update_part("approval", &issue(CERTIFICATE)).cell("Condition"), "Pending");
    let approved = pending.update_part("approval", APPROVE);
    let edited = approved.check(&[]).update_part("status", &APPROVE.replace("Known", "Other"));
    assert_eq!(edited.object.condition("Approved").unwrap()["reason"], value!("Known"));
}

#[test]
fn decisions_and_certificates_are_final() {
    let approved = request(REQUEST).update_part("approval", APPROVE);
    approved.update_part("approval", &APPROVE.replace("Approved", "Denied")).check(&["Forbidden status.conditions"]);
    approved
        .update_part("approval", &APPROVE.replace("}]", "}, {type: Denied, status: 'True'}]"))
        .check(&["Invalid status.conditions"]);
    approved.update_part("status", &issue(REQUEST)).check(&["Invalid status.certificate"]);
    let issued = approved.update_part("status", &issue(CERTIFICATE));
    assert_eq!(issued.check(&[]).cell("Condition"), "Approved,Issued");
    issued.update_part("status", &issue(&CERTIFICATE.repeat(2))).check(&["Forbidden status.certificate"]);
}
