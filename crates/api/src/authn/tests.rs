use futures_util::FutureExt;
use http::HeaderValue;

use super::*;

fn authenticator(anonymous: bool, tokens: &str) -> Authenticator {
    let plain = Authenticator::new(&Settings { anonymous, ..Settings::default() }).unwrap();
    Authenticator { token_file: TokenFile::parse(tokens).unwrap(), ..plain }
}

/// Authenticates a request with at most one header, and expects `name: groups` or a status code.
#[track_caller]
fn check(authenticator: &Authenticator, header: Option<(&'static str, &str)>, certificate: Option<&str>, wanted: &str) {
    let mut headers = HeaderMap::new();
    if let Some((name, value)) = header {
        headers.insert(name, HeaderValue::from_str(value).unwrap());
    }
    let certificate = certificate.map(|name| Arc::new(User::new(name, &[])));
    let outcome = match authenticator.authenticate(&headers, certificate.as_ref()).now_or_never().unwrap() {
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
fn a_websocket_offers_its_token_as_a_subprotocol() {
    let server = authenticator(true, "a,alice,1,dev");
    for (encoded, wanted) in [("YQ", ALICE), ("Yg", "401"), ("!", "401")] {
        let offer = format!("v5.channel.k8s.io, base64url.bearer.authorization.k8s.io.{encoded}");
        check(&server, Some(("sec-websocket-protocol", &offer)), None, wanted);
    }
}

#[test]
fn a_token_file_is_read_as_people_save_it() {
    let both = "alice: dev ops system:authenticated";
    for (file, wanted) in [
        ("\u{feff}a,alice,1,dev\r\n", ALICE),
        ("# it's \"ours\n\n  \n  # b,bob,2\na,alice,1,\"dev,ops\"  \n", both),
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
        assert_eq!(TokenFile::parse(file).err().as_deref(), Some(wanted));
    }
}
