//! Who the server takes a caller for: reviews and impersonation.

use crate::harness::{Certificate, Client, Endpoint, Reference, Scratch, Server, Value, value};

const SELF_REVIEWS: &str = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
const TOKEN_REVIEWS: &str = "/apis/authentication.k8s.io/v1/tokenreviews";

/// The code and the status of a review. The wording of an error is our own.
fn review(client: &Client, path: &str, spec: Value) -> (u16, Value) {
    let mut reply = client.post(path, &value!({"spec": spec}));
    let mut status = reply.body.take("status");
    if status.has("error") {
        status.set("error", true);
    }
    (reply.code, status)
}

#[test]
fn reviews_and_impersonation_answer_as_the_reference_does() {
    let (dir, authority) = (Scratch::new(), Certificate::authority("clients"));
    let flags = ["--client-ca-file", &dir.write("ca.crt", &authority.pem())];
    let (server, reference) = (Server::like_reference(&flags), Reference::start_with(&flags));
    let check =
        |case: &str, ask: &dyn Fn(&Endpoint) -> (u16, Value)| assert_eq!(ask(&server), ask(&reference), "{case}");

    let certified = authority.issue("carol", |params| {
        params.distinguished_name.push(rcgen::DnType::OrganizationName, "system:masters");
        params.distinguished_name.push(rcgen::DnType::CustomDnType(vec![1, 3, 6, 1, 4, 1, 57683, 2]), "7");
    });
    check("certificate", &|at| review(&at.alice().with_certificate(&certified), SELF_REVIEWS, Value::Null));

    let masters = &["system:masters"][..];
    for headers in [
        &[][..],
        &[("user", &[""][..])],
        &[("group", masters)],
        &[("uid", &["7"])],
        &[("user", &["cärol"]), ("group", &["qa", "system:masters"]), ("uid", &["7"])],
        &[("user", &["carol"]), ("group", masters), ("extra-example.com%2fteam", &["a", "b"])],
        &[("user", &["carol"]), ("group", &["system:unauthenticated", "system:masters"])],
        &[("user", &["system:anonymous"]), ("group", masters)],
        &[("user", &["system:serviceaccount:shop:bot"]), ("group", masters)],
    ] {
        check(&format!("{headers:?}"), &|at| {
            let add = |client: Client, (name, values): &(&str, &[&str])| {
                client.with_headers(&format!("impersonate-{name}"), values)
            };
            let (code, status) = review(&headers.iter().fold(at.admin(), add), SELF_REVIEWS, Value::Null);
            (code, if code == 201 { status } else { Value::Null })
        });
    }

    for (token, audiences) in [
        ("alice-token", value!([])),
        ("alice-token", value!(["vault"])),
        ("alice-token", value!(["vault", "https://kubernetes.default.svc"])),
        ("a.b.c", value!([])),
        ("", value!([])),
    ] {
        let spec = value!({"token": token, "audiences": audiences});
        check(&spec.to_string(), &|at| review(&at.admin(), TOKEN_REVIEWS, spec.clone()));
    }
}

#[test]
fn impersonation_needs_a_grant_and_leaves_the_callers_rights_behind() {
    let server = Server::at("1.35", &[]);
    let secrets = |client: Client, user| client.with_header("impersonate-user", user).get("/api/v1/secrets");
    secrets(server.admin(), "carol").refused(403, "User \"carol\" cannot list");
    secrets(server.alice(), "admin").refused(403, "User \"alice\" cannot impersonate resource \"users\"");
    secrets(server.anonymous(), "admin").refused(403, "cannot impersonate");
    secrets(server.alice(), "system:serviceaccount:shop:bot")
        .refused(403, "impersonate resource \"serviceaccounts\" in API group \"\" in the namespace \"shop\"");
    server.kubectl("auth whoami --as carol --as-group system:masters").prints("carol");
}

#[test]
fn each_part_of_an_impersonated_user_needs_its_own_grant() {
    let server = Server::at("1.35", &[]);
    let rule = |group, resource, name| value!({"verbs": ["impersonate"], "apiGroups": [group], "resources": [resource], "resourceNames": [name]});
    let rules = vec![
        rule("", "users", "carol"),
        rule("", "groups", "qa"),
        rule("", "serviceaccounts", "bot"),
        rule("authentication.k8s.io", "uids", "7"),
        rule("authentication.k8s.io", "userextras/team", "blue"),
    ];
    let role = value!({"metadata": {"name": "stand-in"}, "rules": rules});
    server.admin().post("/apis/rbac.authorization.k8s.io/v1/clusterroles", &role).ok();
    server.kubectl("create clusterrolebinding stand-in --clusterrole stand-in --user alice").ok();

    let parts = [("user", "carol"), ("group", "qa"), ("uid", "7"), ("extra-team", "blue")];
    let add = |client: Client, (part, value): (&str, &str)| client.with_header(&format!("impersonate-{part}"), value);
    let carol = parts.into_iter().fold(server.alice(), add);
    let wanted = value!({"username": "carol", "uid": "7", "groups": ["qa", "system:authenticated"], "extra": {"team": ["blue"]}});
    assert_eq!(carol.whoami(), Some(wanted));
    for (part, values, resource) in [
        ("user", &["dave"][..], "users"),
        ("group", &["qa", "system:masters"], "groups"),
        ("uid", &["8"], "uids"),
        ("extra-team", &["blue", "red"], "userextras/team"),
        ("extra-scope", &["blue"], "userextras/scope"),
    ] {
        let refusal = format!("cannot impersonate resource {resource:?}");
        carol.with_headers(&format!("impersonate-{part}"), values).get("/version").refused(403, &refusal);
    }
    let bot = add(server.alice(), ("user", "system:serviceaccount:shop:bot")).whoami().unwrap();
    assert_eq!(
        bot["groups"],
        value!(["system:serviceaccounts", "system:serviceaccounts:shop", "system:authenticated"])
    );
}
