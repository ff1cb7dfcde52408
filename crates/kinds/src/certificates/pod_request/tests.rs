use roadstead_model::{Features, Release};

use crate::testing::{Kind, Written, parse};

const STORED: Kind = Kind("certificates.k8s.io", "v1", "PodCertificateRequest");
const BETA: Kind = Kind("certificates.k8s.io", "v1beta1", "PodCertificateRequest");

const NAMES: &str = "signerName: example.com/pods, podName: a, podUID: pod-uid, serviceAccountName: a, \
    serviceAccountUID: b, nodeName: a, nodeUID: c";

fn sample(key_type: &str, part: &str) -> &'static str {
    let start = format!("{key_type}-{part} ");
    include_str!("keys.txt").lines().find_map(|line| line.strip_prefix(&start)).unwrap()
}

fn create(more: &str) -> Written {
    STORED.under(Features::of(Release::V1_37)).create(&format!("spec: {{{NAMES}, {more}}}"))
}

fn with_stub(key_type: &str, more: &str) -> Written {
    create(&format!("stubPKCS10Request: '{}', {more}", sample(key_type, "stub")))
}

/// The faults in a bare key and its proof.
fn bare_key_faults(key_type: &str, pod_uid: &str) -> Vec<String> {
    let (key, proof) = (sample(key_type, "key"), sample(key_type, "proof"));
    let spec = parse(&format!("{{podUID: {pod_uid}, pkixPublicKey: '{key}', proofOfPossession: '{proof}'}}"));
    let report = roadstead_model::Report::default();
    super::key::validate(roadstead_model::Cursor::new(&spec, &report));
    report.take_faults().into_iter().map(|fault| fault.field).collect()
}

#[test]
fn only_strong_keys_are_taken_and_only_from_their_holders() {
    for key_type in ["ed25519", "p256", "p384", "p521", "rsa3072"] {
        with_stub(key_type, "").check(&[]);
        assert_eq!(bare_key_faults(key_type, "pod-uid"), [""; 0], "{key_type}");
        assert_eq!(bare_key_faults(key_type, "other"), ["proofOfPossession"], "{key_type}");
    }
    for key_type in ["p224", "rsa2048"] {
        with_stub(key_type, "").check(&["Invalid spec.stubPKCS10Request"]);
        assert_eq!(bare_key_faults(key_type, "pod-uid"), ["pkixPublicKey"], "{key_type}");
    }

    let mut forged = sample("ed25519", "stub").to_owned();
    let inside_signature = forged.len() - 20;
    forged.replace_range(inside_signature..inside_signature + 8, "AAAAAAAA");
    for stub in [&forged, "YWJj"] {
        create(&format!("stubPKCS10Request: '{stub}'")).check(&["Invalid spec.stubPKCS10Request"]);
    }
    create(&format!("stubPKCS10Request: {}", "A".repeat(14_000))).check(&["TooLong spec.stubPKCS10Request"]);
    create("").check(&["Invalid spec"]);
}

#[test]
fn the_spec_is_checked_once_and_never_changes() {
    for seconds in [0, 3599, 7_862_401] {
        with_stub("p256", &format!("maxExpirationSeconds: {seconds}")).check(&["Invalid spec.maxExpirationSeconds"]);
    }
    with_stub("p256", "unverifiedUserAnnotations: {bare: a}").check(&["Invalid spec.unverifiedUserAnnotations"]);

    let made = with_stub("p256", "unverifiedUserAnnotations: {Example.com/a: b}");
    assert_eq!(made.check(&[]).object.at("spec.maxExpirationSeconds").int(), 86_400);
    made.update("metadata: {labels: {a: b}}").check(&[]);
    made.update("spec: {podName: b}").check(&["Invalid spec"]);
}

#[test]
fn a_bare_key_survives_being_stored_and_cannot_be_given_as_an_annotation() {
    let view = BETA.strategy().view().unwrap();
    let sent = parse("{metadata: {annotations: {a: b}}, spec: {pkixPublicKey: YQ==, proofOfPossession: Yg==}}");
    let mut object = sent.clone();
    (view.to_stored)(&mut object);
    let annotations = object.at("metadata.annotations").to_string();
    (view.from_stored)(&mut object);
    assert_eq!(object, sent);

    let through_v1 = STORED.create(&format!("metadata: {{annotations: {annotations}}}"));
    assert_eq!(*through_v1.object.at("metadata.annotations"), parse("{a: b}"));
}
