//! Service account tokens.

use roadstead_model::time::Timestamp;

use crate::harness::{Endpoint, Reference, Reply, Scratch, Server, TokenKey, Value, claims_of, run, value};

const HERE: &str = "/api/v1/namespaces/default";
const ISSUER: &str = "https://kubernetes.default.svc";

/// Creates an object in `default`, or a node, and returns its uid.
#[track_caller]
fn create(at: &Endpoint, resource: &str, name: &str) -> String {
    let mut object = value!({"metadata": {"name": name}});
    if resource == "pods" {
        let containers = value!([{"name": "app", "image": "app"}]);
        object.set("spec", value!({"serviceAccountName": "bot", "nodeName": "owner", "containers": containers}));
    }
    at.admin().post(&collection(resource), &object).ok().uid().into()
}

fn collection(resource: &str) -> String {
    format!("{}/{resource}", if resource == "nodes" { "/api/v1" } else { HERE })
}

fn request(at: &Endpoint, account: &str, body: &Value) -> Reply {
    at.admin().post(&format!("{HERE}/serviceaccounts/{account}/token"), body)
}

#[track_caller]
fn issue(at: &Endpoint, spec: Value) -> String {
    request(at, "bot", &value!({"spec": spec})).ok().at("status.token").str().into()
}

fn holds(at: &Endpoint, token: &str) -> bool {
    at.anonymous().with_token(token).get("/version").code != 401
}

fn review(at: &Endpoint, token: &str, audiences: Value) -> Value {
    let review = value!({"spec": {"token": token, "audiences": audiences}});
    at.admin().post("/apis/authentication.k8s.io/v1/tokenreviews", &review).ok().take("status")
}

fn start_with_bot(flags: &[&str]) -> Server {
    let server = Server::start_with(flags);
    create(&server, "serviceaccounts", "bot");
    server
}

#[test]
fn requests_claims_and_keys_are_those_of_the_reference() {
    let dir = Scratch::new();
    let key = dir.write("key", &TokenKey::rsa("").pem);
    let flags = [
        "--disable-admission-plugins=ServiceAccount",
        "--service-account-max-token-expiration=48h",
        "--service-account-jwks-uri=https://keys.example/jwks",
        &format!("--service-account-key-file={key}"),
        &format!("--service-account-signing-key-file={key}"),
    ];
    let (server, reference) = (Server::like_reference(&flags), Reference::start_with(&flags));
    let bound = |kind, name| value!({"kind": kind, "name": name});
    let requests = [
        ("bot", value!({})),
        ("bot", value!({"spec": {"audiences": ["vault", ISSUER], "expirationSeconds": 600}})),
        ("bot", value!({"spec": {"expirationSeconds": 999_999}})),
        ("bot", value!({"spec": {"expirationSeconds": 599}})),
        ("bot", value!({"spec": {"expirationSeconds": 1i64 << 33}})),
        ("bot", value!({"spec": {"boundObjectRef": bound("Pod", "owner"), "expirationSeconds": 3607}})),
        ("bot", value!({"spec": {"boundObjectRef": bound("Secret", "owner")}})),
        ("bot", value!({"spec": {"boundObjectRef": bound("Node", "owner")}})),
        ("bot", value!({"spec": {"boundObjectRef": bound("Node", "none")}})),
        ("bot", value!({"spec": {"boundObjectRef": bound("ConfigMap", "owner")}})),
        ("bot", value!({"spec": {"boundObjectRef": {"kind": "Pod", "name": "owner", "uid": "other"}}})),
        ("bot", value!({"metadata": {"name": "other"}})),
        ("bot", value!({"metadata": {"uid": "other"}})),
        ("other", value!({"spec": {"boundObjectRef": bound("Pod", "owner")}})),
        ("none", value!({})),
    ];
    let [ours, theirs] = [&*server, &*reference].map(|at| {
        let objects = [
            ("serviceaccounts", "bot"),
            ("serviceaccounts", "other"),
            ("nodes", "owner"),
            ("secrets", "owner"),
            ("pods", "owner"),
        ];
        let uids = objects.map(|(resource, name)| (create(at, resource, name), resource));
        requests.each_ref().map(|(account, body)| {
            let reply = request(at, account, body);
            let token = reply.body.at("status.token").str();
            if token.is_empty() {
                return format!("{} {}", reply.code, reply.body["details"]["causes"][0]["field"]);
            }
            let mut claims = claims_of(token);
            let (id, issued) = (claims["jti"].clone(), claims["iat"].int());
            for time in ["iat", "nbf", "exp"] {
                claims.set(time, claims[time].int() - issued);
            }
            if let Some(time) = claims.get_mut("kubernetes.io").and_then(|bound| bound.get_mut("warnafter")) {
                *time = (time.int() - issued).into();
            }
            let (spec, status) = (&reply.body["spec"], review(at, token, value!([])));
            let said = format!("{} {} {spec} {claims} {status}", reply.code, reply.header("warning").is_empty());
            uids.iter().fold(said.replace(id.str(), "id"), |said, (uid, resource)| said.replace(uid, resource))
        })
    });
    for ((ours, theirs), request) in ours.iter().zip(&theirs).zip(&requests) {
        assert_eq!(ours, theirs, "{request:?}");
    }

    let [ours, theirs] =
        [&*server, &*reference].map(|at| at.admin().with_header("accept", "*/*").get("/openid/v1/jwks").ok());
    assert!(theirs["keys"].items().contains(&ours["keys"][0]) && ours["keys"].items().len() == 1, "{ours} {theirs}");
    let [ours, mut theirs] = [&*server, &*reference].map(|at| at.admin().get("/.well-known/openid-configuration").ok());
    theirs.set("id_token_signing_alg_values_supported", ["RS256"].to_vec());
    assert_eq!(ours, theirs);
}

#[test]
fn a_token_outlives_a_restart_and_dies_with_its_owner() {
    let mut server = start_with_bot(&[]);
    let plain = server.kubectl("create token bot").ok();
    server.restart();
    for (kind, resource) in [("Secret", "secrets"), ("Node", "nodes"), ("Pod", "pods")] {
        create(&server, resource, "owner");
        let token = issue(&server, value!({"boundObjectRef": {"kind": kind, "name": "owner"}}));
        assert!(holds(&server, &token), "{kind}");
        server.admin().delete(&format!("{}/owner?gracePeriodSeconds=0", collection(resource))).ok();
        assert!(!holds(&server, &token), "{kind}");
        create(&server, resource, "owner");
        assert!(!holds(&server, &token), "{kind}");
    }
    assert!(holds(&server, plain.trim()));
    server.admin().delete(&format!("{HERE}/serviceaccounts/bot")).ok();
    create(&server, "serviceaccounts", "bot");
    assert!(!holds(&server, plain.trim()));
}

#[test]
fn a_pod_keeps_its_token_while_it_shuts_down() {
    let server = start_with_bot(&[]);
    create(&server, "pods", "owner");
    let token = issue(&server, value!({"boundObjectRef": {"kind": "Pod", "name": "owner"}}));
    assert!(server.admin().delete(&format!("{HERE}/pods/owner")).ok().is_deleting());
    assert!(holds(&server, &token));
}

#[test]
fn a_token_for_another_audience_passes_only_that_audiences_review() {
    let server = start_with_bot(&["--api-audiences=api,cluster"]);
    let token = issue(&server, value!({"audiences": ["vault"]}));
    assert_eq!(review(&server, &token, value!(["other", "vault"]))["audiences"], value!(["vault"]));
    assert!(!holds(&server, &token) && !review(&server, &token, value!([]))["authenticated"].is_true());
    assert!(holds(&server, &issue(&server, value!({"audiences": ["cluster"]}))));
    assert!(!holds(&server, &issue(&server, value!({"audiences": [ISSUER]}))));
}

#[test]
fn a_token_needs_our_key_our_issuer_and_a_time_that_has_come_and_not_gone() {
    let (dir, key, now) = (Scratch::new(), TokenKey::ec(""), Timestamp::now().as_second());
    let issuers = ["--service-account-issuer=https://new.example", "--service-account-issuer=https://old.example"];
    let server = start_with_bot(&[issuers[0], issuers[1], "--service-account-key-file", &dir.write("key", &key.pem)]);
    let claims = claims_of(&issue(&server, value!({})));
    assert_eq!(claims["iss"], "https://new.example");
    for (claim, value, is_sound) in [
        ("iss", value!("https://old.example"), true),
        ("iss", value!(ISSUER), false),
        ("exp", value!(now - 100), false),
        ("exp", value!("never"), false),
        ("nbf", value!(now + 1000), false),
        ("aud", value!(7), false),
    ] {
        let mut claims = claims.clone();
        claims.set(claim, value);
        assert_eq!(holds(&server, &key.sign(&claims)), is_sound, "{claims}");
    }
    for header in [value!({"alg": "none"}), value!({"alg": "HS256"}), value!({"alg": "ES256", "crit": ["b64"]})] {
        assert!(!holds(&server, &key.sign_with(&header, &claims)), "{header}");
    }
    assert!(!holds(&server, &TokenKey::ec("").sign(&claims)));
}

#[test]
fn a_token_from_a_secret_dies_when_the_secret_changes() {
    let (dir, key) = (Scratch::new(), TokenKey::ec(""));
    let server = Server::start_with(&["--service-account-key-file", &dir.write("key", &key.pem)]);
    let token = key.sign(&value!({
        "iss": "kubernetes/serviceaccount",
        "sub": "system:serviceaccount:default:bot",
        "kubernetes.io/serviceaccount/namespace": "default",
        "kubernetes.io/serviceaccount/secret.name": "keeper",
        "kubernetes.io/serviceaccount/service-account.name": "bot",
        "kubernetes.io/serviceaccount/service-account.uid": create(&server, "serviceaccounts", "bot"),
    }));
    create(&server, "secrets", "keeper");
    for (patch, is_kept) in [
        (value!({"stringData": {"token": &token}}), true),
        (value!({"stringData": {"token": "other"}}), false),
        (value!({"stringData": {"token": &token}}), true),
        (value!({"metadata": {"labels": {"kubernetes.io/legacy-token-invalid-since": "2025-01-01"}}}), false),
    ] {
        server.admin().patch("merge", &format!("{HERE}/secrets/keeper"), &patch).ok();
        assert_eq!(holds(&server, &token), is_kept, "{patch}");
    }
}

#[test]
fn keys_rotate_in_every_form_that_openssl_writes() {
    let (dir, mut server) = (Scratch::new(), start_with_bot(&[]));
    let mut tokens = Vec::new();
    dir.write("rsa", &TokenKey::rsa("").pem);
    for (name, command) in [
        ("pkcs1", "rsa -in rsa -traditional"),
        ("sec1", "ecparam -name prime256v1 -genkey"),
        ("pkcs8", "genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-384"),
    ] {
        server.restart_with(&["--service-account-signing-key-file", &dir.write(name, &dir.openssl(command))]);
        assert!(tokens.iter().all(|token: &String| !holds(&server, token)), "{name}");
        tokens.push(issue(&server, value!({})));
    }
    let public = ["rsa -in pkcs1 -pubout", "req -x509 -key sec1 -subj /CN=a"].map(|command| dir.openssl(command));
    let saved = dir.write("public", &format!("\u{feff}{}", public.concat().replace('\n', "\r\n")));
    server.restart_with(&["--service-account-key-file", &saved, "--service-account-key-file", &dir.file("pkcs8")]);
    assert!(tokens.iter().all(|token| holds(&server, token)));
    let discovery = server.admin().get("/.well-known/openid-configuration").ok();
    assert_eq!(discovery["id_token_signing_alg_values_supported"], value!(["ES256", "ES384", "RS256"]));
    assert_eq!(discovery["jwks_uri"].str(), format!("{}/openid/v1/jwks", server.url()));
}

#[test]
fn unusable_keys_and_settings_stop_the_start() {
    let server = Server::stopped();
    let weak = server.dir.write("weak", &server.dir.openssl("genrsa 1024"));
    let public = server.dir.write("public", &server.dir.openssl("rsa -in weak -pubout"));
    for (flag, value, fault) in [
        ("--service-account-signing-key-file", weak.as_str(), "RSA of 2048"),
        ("--service-account-signing-key-file", &public, "no unencrypted PEM private key"),
        ("--service-account-key-file", &public, "RSA of 2048"),
        ("--service-account-key-file", &server.dir.write("empty", ""), "no unencrypted PEM key"),
        ("--service-account-max-token-expiration", "5m", "between 1 hour"),
        ("--service-account-issuer", "", "neither empty"),
    ] {
        run(&mut server.serve(&[flag, value])).fails(fault);
    }
}
