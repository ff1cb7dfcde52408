use futures_util::FutureExt;
use http::HeaderValue;
use roadstead_model::value;

use super::*;

fn try_authenticator(anonymous: bool, tokens: &str) -> Result<Authenticator, SettingsError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, tokens).unwrap();
    let settings = Settings { anonymous, token_file: Some(file.path().into()), ..Settings::default() };
    Authenticator::new(&settings, Store::in_memory(Default::default()), Clock::default())
}

fn authenticator(anonymous: bool, tokens: &str) -> Authenticator {
    try_authenticator(anonymous, tokens).unwrap()
}

/// Authenticates a request with at most one header, and expects `name: groups` or a status code. A certificate
/// without a name is a refused one.
#[track_caller]
fn check(authenticator: &Authenticator, header: Option<(&'static str, &str)>, certificate: Option<&str>, wanted: &str) {
    let mut headers = HeaderMap::new();
    if let Some((name, value)) = header {
        headers.insert(name, HeaderValue::from_str(value).unwrap());
    }
    let certificate = match certificate {
        None => ClientCertificate::Absent,
        Some("") => ClientCertificate::Refused,
        Some(name) => ClientCertificate::Of(Arc::new(User::new(name, &[]))),
    };
    let outcome = match authenticator.authenticate("/", &headers, &certificate).now_or_never().unwrap() {
        Ok(user) => format!("{}: {}", user.name, user.groups.join(" ")),
        Err(status) => status.code.to_string(),
    };
    assert_eq!(outcome, wanted);
}

const ALICE: &str = "alice: dev system:authenticated";
const ANONYMOUS: &str = "system:anonymous: system:unauthenticated";

#[test]
fn only_a_caller_without_credentials_is_anonymous() {
    let server = authenticator(true, "a,alice,1,dev");
    for (header, certificate, wanted) in [
        (None, None, ANONYMOUS),
        (Some("Basic YTph"), None, ANONYMOUS),
        (Some("Bearer "), None, ANONYMOUS),
        (Some("bEaReR a"), None, ALICE),
        (Some("Bearer b"), None, "401"),
        (Some("Bearer b"), Some("carol"), "carol: system:authenticated"),
        (None, Some(""), "401"),
        (Some("Bearer a"), Some(""), ALICE),
    ] {
        check(&server, header.map(|value| ("authorization", value)), certificate, wanted);
    }
    check(&authenticator(false, ""), None, None, "401");
}

#[test]
fn a_token_file_is_read_as_people_save_it() {
    let both = "alice: dev ops system:authenticated";
    for (file, wanted) in [
        ("\u{feff}a,alice,1,dev\r\n", ALICE),
        ("# it's \"ours\n\n  \n  # b,bob,2\na,alice,1,\"dev,ops\"  \n", both),
        ("# users\rb,bob,2\ra,alice,1,dev\r", ALICE),
        ("a, alice, 1, \"dev, ops\"", both),
        ("a,alice,1,dev,system:masters", ALICE),
        ("a,bob,1\na,alice,1,dev", ALICE),
        ("a,alice,,", "alice: system:authenticated"),
        ("#a,alice,1\n,bob,2", "401"),
    ] {
        check(&authenticator(true, file), Some(("authorization", "Bearer a")), None, wanted);
    }
}

#[test]
fn a_fault_in_a_token_file_is_named_by_line_and_not_quoted() {
    for (file, wanted) in [
        ("# users\n\nsecret,alice", "line 3 needs at least three columns: token,user,uid"),
        ("a,b,c\r\nsecret,,1", "line 2 names no user"),
        ("secret,alice,1,\"dev\nb,bob,2", "line 1 has a quote that is never closed"),
    ] {
        let error = try_authenticator(true, file).err().unwrap().to_string();
        assert!(error.ends_with(wanted) && !error.contains("secret"), "{error}");
    }
}

#[test]
fn every_signature_verifies_and_none_for_other_claims() {
    let key = jose::SigningKey::generate().unwrap();
    let keys = [jose::PublicKey::from_jwk(&key.public.to_jwk()).unwrap()];
    let other = key.sign(&value!({})).unwrap();
    // About one signature in 128 has a number that begins with a zero byte.
    for number in 0..1000 {
        let token = key.sign(&value!({"n": number})).unwrap();
        assert!(Jwt::parse(token.as_bytes()).unwrap().is_signed_by(&keys));
        let mixed = format!("{}.{}", other.rsplit_once('.').unwrap().0, token.rsplit_once('.').unwrap().1);
        assert!(number > 0 || !Jwt::parse(mixed.as_bytes()).unwrap().is_signed_by(&keys));
    }
}

#[test]
fn a_known_token_is_refused_once_it_has_ended() {
    let known = Verified { user: Arc::default(), audiences: None, ends: 100, basis: Basis::Lasting };
    let authenticator = authenticator(true, "");
    assert_eq!([99, 100].map(|now| authenticator.check(&known, now).is_ok()), [true, false]);
}
