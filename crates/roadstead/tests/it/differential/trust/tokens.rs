//! Tokens of service accounts, and of an identity provider that redirects and keeps groups elsewhere.

use std::sync::Arc;

use http::{Request, Response};
use roadstead_model::time::Timestamp;

use super::Pair;
use super::webhooks::reply_with;
use crate::harness::{Certificate, Endpoint, Mock, Scratch, TokenKey, Value, value};

const ISSUER: &str = "https://kubernetes.default.svc";

pub struct Issuers {
    /// Signs for the provider, and for service accounts.
    key: Arc<TokenKey>,
    provider: Mock,
    dir: Scratch,
}

impl Issuers {
    pub fn start() -> Self {
        let (key, authority, dir) = (Arc::new(TokenKey::p521("k")), Certificate::authority("sso"), Scratch::new());
        dir.write("ca.crt", &authority.pem());
        dir.write("private.key", &key.pem);
        dir.openssl("pkey -in private.key -pubout -out accounts.key");

        let shared = key.clone();
        let provider = Mock::serve(Mock::tls(&authority.server()), move |request| provide(&request, &shared));
        Self { key, provider, dir }
    }

    pub fn flags(&self) -> [String; 6] {
        [
            format!("--service-account-key-file={}", self.dir.file("accounts.key")),
            format!("--oidc-issuer-url={}", self.provider.url),
            format!("--oidc-ca-file={}", self.dir.file("ca.crt")),
            "--oidc-client-id=kubectl".into(),
            "--oidc-signing-algs=ES512".into(),
            "--oidc-groups-claim=groups".into(),
        ]
    }

    pub fn compare(&self, pair: &mut Pair<'_>) {
        let account = value!({"metadata": {"name": "bearer"}});
        pair.give(|server| server.admin().post("/api/v1/namespaces/default/serviceaccounts", &account));
        self.compare_accounts(pair);
        self.compare_people(pair);

        pair.compare("how long the keys may be cached", |server| {
            server.admin().with_header("accept", "*/*").get("/openid/v1/jwks").header("cache-control").into()
        });
    }

    fn compare_accounts(&self, pair: &mut Pair<'_>) {
        let now = Timestamp::now().as_second();
        let gone = value!({"name": "gone", "uid": "1"});
        for (key_id, changes, bound, holds) in [
            ("", value!({}), value!({}), true),
            ("other", value!({}), value!({}), false),
            ("", value!({"iss": "https://other.example"}), value!({}), false),
            ("", value!({"exp": now - 3600}), value!({}), false),
            ("", value!({"nbf": now + 3600}), value!({}), false),
            ("", value!({"aud": ["a", "b"]}), value!({}), false),
            ("", value!({}), value!({"serviceaccount": &gone}), false),
            ("", value!({}), value!({"pod": &gone}), false),
        ] {
            let status = pair.compare(&format!("an account's token: {key_id} {changes} {bound}"), |server| {
                let account = server.admin().get("/api/v1/namespaces/default/serviceaccounts/bearer").ok();
                let owners =
                    value!({"namespace": "default", "serviceaccount": {"name": "bearer", "uid": account.uid()}});
                let claims =
                    value!({"iss": ISSUER, "aud": ISSUER, "exp": now + 3600, "kubernetes.io": with(owners, &bound)});
                let token = self.key.sign_with(&value!({"alg": "ES512", "kid": key_id}), &with(claims, &changes));

                let mut status = review(server, &token);
                status.take("user.uid");
                status
            });
            assert_eq!(status["authenticated"].is_true(), holds, "{status}");
        }
    }

    fn compare_people(&self, pair: &mut Pair<'_>) {
        let url = &self.provider.url;
        let kept_at = |path: &str, access_token: &str| {
            let source = value!({"endpoint": format!("{url}{path}"), "access_token": access_token});
            value!({"_claim_names": {"groups": "one"}, "_claim_sources": {"one": source}})
        };

        for (key_id, changes, groups) in [
            ("k", value!({"groups": "near"}), "near system:authenticated"),
            ("", value!({}), "system:authenticated"),
            ("other", value!({}), ""),
            ("k", kept_at("/groups", "secret"), "far system:authenticated"),
            ("k", with(kept_at("/groups", "secret"), &value!({"groups": ["near"]})), "near system:authenticated"),
            ("k", kept_at("/groups", "wrong"), ""),
            ("k", kept_at("/forged", "secret"), ""),
            ("k", kept_at("/stale", "secret"), ""),
            ("k", value!({"_claim_names": {"groups": "one"}}), ""),
            (
                "k",
                value!({"_claim_names": {"groups": "one"}, "_claim_sources": {"one": {"JWT": "a"}}}),
                "system:authenticated",
            ),
        ] {
            let token = self.key.sign_with(&value!({"alg": "ES512", "kid": key_id}), &claims_from(url, &changes));
            let user =
                pair.compare(&format!("an ID token: {key_id} {changes}"), |server| review(server, &token).take("user"));
            assert_eq!(user["groups"].strs().collect::<Vec<_>>().join(" "), groups, "{changes}");
        }
    }
}

fn provide(request: &Request<Value>, key: &TokenKey) -> Response<String> {
    let url = format!("https://{}", request.headers()["host"].to_str().unwrap());
    let found = |body: &str| reply_with(200, "content-type", "application/json", body);
    let is_let_in = request.headers().get("authorization").is_some_and(|it| it == "Bearer secret");

    match request.uri().path() {
        "/.well-known/openid-configuration" => reply_with(302, "location", "/discovery", ""),
        "/discovery" => found(&value!({"issuer": &url, "jwks_uri": format!("{url}/old-keys")}).to_string()),
        "/old-keys" => reply_with(308, "location", &format!("{url}/keys"), ""),
        "/keys" => found(&value!({"keys": [key.jwk()]}).to_string()),
        "/groups" if is_let_in => found(&key.sign(&claims_from(&url, &value!({"groups": ["far"]})))),
        "/stale" => found(&key.sign(&claims_from(&url, &value!({"groups": ["far"], "exp": 1})))),
        "/forged" => found(&TokenKey::p521("k").sign(&claims_from(&url, &value!({"groups": ["far"]})))),
        _ => reply_with(401, "content-type", "text/plain", ""),
    }
}

fn claims_from(issuer: &str, changes: &Value) -> Value {
    with(value!({"iss": issuer, "aud": "kubectl", "sub": "17", "exp": Timestamp::now().as_second() + 3600}), changes)
}

fn with(mut object: Value, changes: &Value) -> Value {
    object.make_object().extend(changes.entries().iter());
    object
}

fn review(server: &Endpoint, token: &str) -> Value {
    let asked = value!({"spec": {"token": token}});
    server.admin().post("/apis/authentication.k8s.io/v1/tokenreviews", &asked).ok().take("status")
}
