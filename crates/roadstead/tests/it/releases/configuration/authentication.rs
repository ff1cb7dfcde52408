//! `--authentication-config`.

use roadstead_model::time::Timestamp;

use crate::harness::{Endpoint, Mock, Reference, Scratch, Server, TokenKey, Value, eventually, run, value};

/// An issuer whose name is not its address, so that only `discoveryURL` leads to it.
struct Issuer {
    url: &'static str,
    key: TokenKey,
    mock: Mock,
}

impl Issuer {
    fn start(url: &'static str) -> Self {
        let key = TokenKey::ec("a");
        let keys = value!({"keys": [key.jwk()]});
        let mock = Mock::start(move |request| {
            let jwks_uri = format!("https://{}/keys", request.headers()["host"].to_str().unwrap());
            match request.uri().path() {
                "/discovery" => (200, value!({"issuer": url, "jwks_uri": jwks_uri})),
                "/keys" => (200, keys.clone()),
                _ => (404, Value::Null),
            }
        });
        Self { url, key, mock }
    }

    /// An item of `jwt`, which by default names its users by their subject.
    fn entry(&self, mut rules: Value) -> Value {
        let issuer = value!({
            "url": self.url,
            "discoveryURL": format!("{}/discovery", self.mock.url),
            "certificateAuthority": &self.mock.ca_bundle,
            "audiences": ["kubectl", "ci"],
            "audienceMatchPolicy": "MatchAny",
        });
        rules.set("issuer", issuer);
        rules.set_default("claimMappings.username", value!({"claim": "sub", "prefix": ""}));
        rules
    }

    fn token(&self, changes: &Value) -> String {
        let ends = Timestamp::now().as_second() + 3600;
        let mut claims = value!({"iss": self.url, "aud": "kubectl", "sub": "17", "exp": ends});
        claims.make_object().extend(changes.entries().iter());
        self.key.sign(&claims)
    }
}

fn flag(dir: &Scratch, config: Value) -> String {
    format!("--authentication-config={}", super::write_config(dir, "AuthenticationConfiguration", config))
}

fn user(server: &Endpoint, token: &str) -> Option<Value> {
    server.anonymous().with_token(token).whoami()
}

fn name(server: &Endpoint, token: &str) -> String {
    user(server, token).map_or("refused".into(), |user| user["username"].str().into())
}

#[test]
fn tokens_become_the_users_that_the_reference_makes_of_them() {
    let (plain, computed) = (Issuer::start("https://plain.example"), Issuer::start("https://computed.example"));
    let by_claims = value!({
        "claimValidationRules": [{"claim": "hd", "requiredValue": "example.com"}],
        "claimMappings": {
            "username": {"claim": "email", "prefix": "sso:"},
            "groups": {"claim": "teams", "prefix": "team:"},
            "uid": {"claim": "sub"},
        },
    });
    let by_expressions = value!({
        "claimValidationRules": [{"expression": "claims.?level.orValue(1.0) + 1.0 < 5", "message": "too high"}],
        "claimMappings": {
            "username": {"expression": "claims.?nick.orValue(claims.sub + ':cel')"},
            "groups": {"expression": "has(claims.roles) ? claims.roles : []"},
            "uid": {"expression": "claims.?id.orValue('')"},
            "extra": [{"key": "example.com/tenant", "valueExpression": "claims.?org.tenant.orValue('')"}],
        },
        "userValidationRules": [
            {"expression": "!user.username.startsWith('system:')", "message": "reserved"},
            {"expression": "user.groups.all(group, !group.startsWith('system:')) && user.uid != 'root'"},
            {"expression": "user.extra.all(key, !('none' in user.extra[key]))"},
        ],
    });
    let dir = Scratch::new();
    let anonymous = value!({"enabled": true, "conditions": [{"path": "/livez"}, {"path": "/api/v1/secrets"}]});
    let flag =
        flag(&dir, value!({"jwt": [plain.entry(by_claims), computed.entry(by_expressions)], "anonymous": anonymous}));
    let (server, reference) = (Server::like_reference(&[&flag]), Reference::start_with(&[&flag]));

    let sound = |changes: Value| {
        let mut claims = value!({"hd": "example.com", "email": "c@example.com"});
        claims.make_object().extend(changes.entries().iter());
        claims
    };
    for (issuer, claims, wanted) in [
        (&plain, sound(value!({"teams": ["a", "b"], "jti": "7"})), "sso:c@example.com"),
        (&plain, sound(value!({"teams": "a", "aud": ["other", "ci"]})), "sso:c@example.com"),
        (&plain, sound(value!({"aud": "other"})), "refused"),
        (&plain, sound(value!({"hd": "example.org"})), "refused"),
        (&plain, sound(value!({"email_verified": false})), "refused"),
        (&plain, sound(value!({"iss": computed.url})), "refused"),
        (&plain, value!({"hd": "example.com"}), "refused"),
        (&computed, value!({}), "17:cel"),
        (&computed, value!({"level": 2, "id": "9", "roles": ["a", "", "b"], "org": {"tenant": ["x", ""]}}), "17:cel"),
        (&computed, value!({"nick": "carol", "roles": "a", "org": {"tenant": "x"}}), "carol"),
        (&computed, value!({"level": 4}), "refused"),
        (&computed, value!({"level": "low"}), "refused"),
        (&computed, value!({"nick": ""}), "refused"),
        (&computed, value!({"nick": 7}), "refused"),
        (&computed, value!({"nick": "system:admin"}), "refused"),
        (&computed, value!({"roles": ["system:masters"]}), "refused"),
        (&computed, value!({"roles": [1]}), "refused"),
        (&computed, value!({"id": "root"}), "refused"),
        (&computed, value!({"org": {"tenant": "none"}}), "refused"),
    ] {
        let token = issuer.token(&claims);
        assert_eq!(name(&server, &token), wanted, "{claims}");
        if wanted != "refused" {
            eventually("the reference has found the issuer", || user(&reference, &token).is_some());
        }
        assert_eq!(user(&server, &token), user(&reference, &token), "{claims}");
    }

    let review = value!({"spec": {"token": computed.token(&value!({"level": 4}))}});
    let [ours, theirs] = [&*server, &*reference]
        .map(|it| it.admin().post("/apis/authentication.k8s.io/v1/tokenreviews", &review).ok().take("status.error"));
    assert_eq!(ours, theirs);

    for (path, code) in [("/livez", 200), ("/livez/ping", 401), ("/readyz", 401), ("/api/v1/secrets", 403)] {
        assert_eq!([&*server, &*reference].map(|it| it.anonymous().get(path).code), [code; 2], "{path}");
    }
}

#[test]
fn a_changed_file_is_taken_over_unless_it_is_unusable() {
    let (first, second) = (Issuer::start("https://first.example"), Issuer::start("https://second.example"));
    let (first_token, second_token) = (first.token(&value!({})), second.token(&value!({})));
    let dir = Scratch::new();
    let server = Server::start_with(&[&flag(&dir, value!({"jwt": [first.entry(value!({}))]}))]);
    assert_eq!([name(&server, &first_token), name(&server, &second_token)], ["17", "refused"]);

    let mut lost = second.entry(value!({}));
    lost.set("issuer.discoveryURL", format!("{}/elsewhere", second.mock.url));
    for (config, logged) in [
        (value!({"jwts": []}), "jwts: Forbidden: unknown field"),
        (value!({"anonymous": {"enabled": false}}), "cannot change without a restart"),
        (value!({"jwt": [lost]}), "/elsewhere: 404"),
    ] {
        flag(&dir, config);
        eventually("the file is refused", || server.process().stderr().contains(logged));
        assert_eq!(name(&server, &first_token), "17");
    }

    // An issuer that is down keeps its keys, and a token that is remembered is held to the new rules.
    let renamed = first.entry(value!({"claimMappings": {"username": {"claim": "sub", "prefix": "new:"}}}));
    drop(first);
    flag(&dir, value!({"jwt": [renamed, second.entry(value!({}))]}));
    eventually("the new prefix counts", || name(&server, &first_token) == "new:17");
    assert_eq!(name(&server, &second_token), "17");

    flag(&dir, value!({"jwt": []}));
    eventually("the issuers are gone", || name(&server, &first_token) == "refused");
}

#[test]
fn the_file_and_the_flags_that_it_replaces_exclude_each_other() {
    let dir = Scratch::new();
    let file = flag(&dir, value!({"anonymous": {"enabled": false}}));
    for (flags, fault) in [
        (&["--anonymous-auth=true"][..], "--anonymous-auth flag cannot be set"),
        (&["--oidc-issuer-url=https://sso.example", "--oidc-client-id=a"], "mutually exclusive"),
    ] {
        run(Server::stopped().serve(flags).arg(&file)).fails(fault);
    }

    let server = Server::start_with(&[&flag(&dir, value!({"jwt": []})), "--anonymous-auth=false"]);
    server.anonymous().get("/version").refused(401, "Unauthorized");
}
