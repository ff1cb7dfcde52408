//! ID tokens from a local OpenID Connect provider.

use std::sync::{Arc, Mutex};

use roadstead_model::time::Timestamp;

use crate::harness::{Mock, Scratch, Server, TokenKey, Value, run, value};

#[derive(Default)]
struct Published {
    issuer: String,
    /// Null while the provider is down.
    keys: Value,
    fetches: usize,
}

struct Provider {
    mock: Mock,
    published: Arc<Mutex<Published>>,
    dir: Scratch,
}

impl Provider {
    fn start(keys: &[&TokenKey]) -> Self {
        let published = Arc::new(Mutex::new(Published::default()));
        let shared = published.clone();
        let mock = Mock::start(move |request| {
            let mut published = shared.lock().unwrap();
            let jwks_uri = format!("https://{}/keys", request.headers()["host"].to_str().unwrap());
            match request.uri().path() {
                _ if published.keys.is_null() => (503, Value::Null),
                "/.well-known/openid-configuration" => {
                    (200, value!({"issuer": &published.issuer, "jwks_uri": jwks_uri}))
                }
                _ => {
                    published.fetches += 1;
                    (200, value!({"keys": &published.keys}))
                }
            }
        });
        published.lock().unwrap().issuer = mock.url.clone();
        let provider = Self { mock, published, dir: Scratch::new() };
        provider.publish(keys);
        provider
    }

    /// With no key, the provider is down.
    fn publish(&self, keys: &[&TokenKey]) {
        let set = Value::from_iter(keys.iter().map(|key| key.jwk()).chain([value!({"kty": "OKP"})]));
        self.published.lock().unwrap().keys = if keys.is_empty() { Value::Null } else { set };
    }

    fn server(&self, flags: &[&str]) -> Server {
        let trust = self.dir.write("ca.crt", &self.mock.ca_bundle);
        let common = ["--oidc-issuer-url", &self.mock.url, "--oidc-client-id=kubectl", "--oidc-ca-file", &trust];
        Server::start_with(&[&common, flags].concat())
    }

    /// Sound claims, with these changes.
    fn claims(&self, changes: Value) -> Value {
        let ends = Timestamp::now().as_second() + 3600;
        let mut claims = value!({"iss": &self.mock.url, "aud": "kubectl", "sub": "17", "exp": ends});
        claims.make_object().extend(changes.entries().iter());
        claims
    }
}

/// The name and groups of a token's user, or `refused`.
fn user(server: &Server, token: &str) -> String {
    let review = value!({"spec": {"token": token}});
    let user = server.admin().post("/apis/authentication.k8s.io/v1/tokenreviews", &review).ok().take("status.user");
    assert_eq!(server.anonymous().with_token(token).get("/version").code, if user.is_zero() { 401 } else { 200 });
    let words: Vec<&str> =
        [user["username"].as_str().unwrap_or("refused")].into_iter().chain(user["groups"].strs()).collect();
    words.join(" ").replace(" system:authenticated", "")
}

#[test]
fn claims_become_a_user_as_the_flags_say() {
    let (key, now) = (TokenKey::rsa("a"), Timestamp::now().as_second());
    let provider = Provider::start(&[&key]);
    let check = |server: &Server, changes: Value, wanted: &str| {
        let claims = provider.claims(changes);
        assert_eq!(user(server, &key.sign(&claims)), wanted, "{claims}");
    };

    let server = provider.server(&[]);
    let by_subject = format!("{}#17", provider.mock.url);
    check(&server, value!({"groups": ["system:masters"]}), &by_subject);
    check(&server, value!({"aud": ["other", "kubectl"], "nbf": now + 100}), &by_subject);
    for unsound in [
        value!({"aud": "other"}),
        value!({"exp": now - 1}),
        value!({"exp": null}),
        value!({"nbf": now + 1000}),
        value!({"sub": 17}),
        value!({"iss": format!("{}/", provider.mock.url)}),
    ] {
        check(&server, unsound, "refused");
    }

    let server =
        provider.server(&["--oidc-username-claim=email", "--oidc-groups-claim=teams", "--oidc-groups-prefix=sso:"]);
    check(&server, value!({"email": "c@example.com", "teams": ["a", "b"]}), "c@example.com sso:a sso:b");
    check(&server, value!({"email": "c@example.com", "teams": "a", "email_verified": true}), "c@example.com sso:a");
    check(&server, value!({"email": "c@example.com", "email_verified": false}), "refused");
    check(&server, value!({"email": "c@example.com", "teams": [1]}), "refused");

    let server = provider.server(&["--oidc-username-prefix", "-", "--oidc-required-claim=hd=example.com"]);
    check(&server, value!({"hd": "example.com"}), "17");
    check(&server, value!({"hd": "example.org"}), "refused");
    check(&server, value!({}), "refused");
}

#[test]
fn only_the_listed_algorithms_count() {
    let (rsa, ec) = (TokenKey::rsa("a"), TokenKey::ec("b"));
    let provider = Provider::start(&[&rsa, &ec]);
    let server = provider.server(&["--oidc-username-prefix=sso:", "--oidc-signing-algs=PS256,ES256"]);
    for (key, algorithm, wanted) in
        [(&rsa, "PS256", "sso:17"), (&ec, "ES256", "sso:17"), (&rsa, "RS256", "refused"), (&rsa, "none", "refused")]
    {
        assert_eq!(user(&server, &key.sign_with(&value!({"alg": algorithm}), &provider.claims(value!({})))), wanted);
    }
}

#[test]
fn keys_follow_the_provider_through_rotation_and_outage() {
    let (old, new, stranger) = (TokenKey::ec("old"), TokenKey::ec("new"), TokenKey::ec("new"));
    let provider = Provider::start(&[]);
    let server = provider.server(&["--oidc-signing-algs=ES256"]);
    let [old_token, new_token, strangers] = [&old, &new, &stranger].map(|key| key.sign(&provider.claims(value!({}))));
    let holds = |token: &str| server.anonymous().with_token(token).get("/version").code == 200;
    assert!(!holds(&old_token) && server.process().stderr().contains("cannot fetch the OIDC keys"));

    provider.publish(&[&old]);
    assert!(holds(&old_token) && holds(&old.sign(&provider.claims(value!({"sub": "18"})))));
    assert_eq!(provider.published.lock().unwrap().fetches, 1);

    provider.publish(&[&new]);
    assert!(holds(&new_token) && !holds(&old_token));

    provider.publish(&[]);
    assert!(!holds(&strangers) && holds(&new_token));
    assert!(!server.process().stderr().contains(&strangers));
}

#[test]
fn a_provider_must_be_trusted_and_go_by_its_own_name() {
    let key = TokenKey::ec("a");
    let provider = Provider::start(&[&key]);
    let token = key.sign(&provider.claims(value!({})));
    let check = |server: Server, logged: &str| {
        server.anonymous().with_token(&token).get("/version").refused(401, "Unauthorized");
        assert!(server.process().stderr().contains(logged));
    };
    let flags = ["--oidc-issuer-url", &provider.mock.url, "--oidc-client-id=kubectl", "--oidc-signing-algs=ES256"];
    check(Server::start_with(&flags), "signed by unknown authority");
    provider.published.lock().unwrap().issuer += "/other";
    check(provider.server(&flags), "calls itself");
}

#[test]
fn unusable_flags_stop_the_start() {
    let server = Server::stopped();
    for (flags, fault) in [
        (&["--oidc-issuer-url=https://sso.example"][..], "--oidc-client-id"),
        (&["--oidc-groups-claim=groups"], "--oidc-issuer-url"),
        (&["--oidc-issuer-url=http://sso.example", "--oidc-client-id=a"], "must be an https URL"),
        (&["--oidc-issuer-url=https://sso.example", "--oidc-client-id=a", "--oidc-signing-algs=HS256"], "not one of"),
    ] {
        run(&mut server.serve(flags)).fails(fault);
    }
}
