use std::time::Duration;

use bytes::Bytes;
use http::Request;
use rcgen::{BasicConstraints, CertificateParams, IsCa};

use super::*;
use crate::testing::{Certified, Reply, Server, certify};

const LIMITS: Limits = Limits { timeout: Duration::from_secs(60), reply_bytes: 16 };

fn as_authority(params: &mut CertificateParams) {
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
}

/// Answers briefly, at length for `/long`, and never for `/hang`.
async fn serve(shown: &Certified) -> Server {
    Server::showing(shown, async |request| match request.uri().path() {
        "/hang" => std::future::pending().await,
        "/long" => Reply::text(" ".repeat(LIMITS.reply_bytes + 1)),
        _ => Reply::text("ok"),
    })
    .await
}

fn client(trusted: Option<&Certified>, server_name: Option<&str>) -> Client {
    let ca_bundle = trusted.map(|trusted| format!("\u{feff}{}", trusted.pem().replace('\n', "\r\n")).into());
    Client::new(&Options { ca_bundle, server_name: server_name.map(String::from), ..Options::default() }).unwrap()
}

/// Expects the reply's body, or a part of the error.
async fn check(client: &Client, url: &str, limits: Limits, wanted: Result<&str, &str>) {
    let reply = client.send(Request::get(url).body(Bytes::new()).unwrap(), limits).await;
    match (reply, wanted) {
        (Ok(reply), Ok(body)) => assert_eq!(reply.body(), body),
        (Err(error), Err(part)) => assert!(error.to_string().contains(part), "{error}"),
        (reply, wanted) => panic!("{reply:?}, wanted {wanted:?}"),
    }
}

#[tokio::test]
async fn a_server_is_trusted_by_its_issuer_or_by_its_own_certificate() {
    let authority = certify("ca", None, as_authority);
    let leaf = certify("127.0.0.1", Some(&authority), |_| {});
    let self_signed = certify("127.0.0.1", None, as_authority);
    let service = certify("hook.shop.svc", Some(&authority), |_| {});
    let under_leaf = certify("other.example", Some(&leaf), |_| {});
    let ended = certify("127.0.0.1", None, |params| params.not_after = rcgen::date_time_ymd(2020, 1, 1));
    for (shown, trusted, name, wanted) in [
        (&leaf, Some(&authority), None, Ok("ok")),
        (&leaf, Some(&leaf), None, Ok("ok")),
        (&self_signed, Some(&self_signed), None, Ok("ok")),
        (&service, Some(&authority), Some("hook.shop.svc"), Ok("ok")),
        (&service, Some(&authority), None, Err("doesn't contain any IP SANs")),
        (&service, Some(&service), None, Err("doesn't contain any IP SANs")),
        (&leaf, Some(&self_signed), None, Err("signed by unknown authority")),
        (&leaf, None, None, Err("signed by unknown authority")),
        (&under_leaf, Some(&leaf), Some("other.example"), Err("signed by unknown authority")),
        (&ended, Some(&ended), None, Err("has expired")),
    ] {
        check(&client(trusted, name), &serve(shown).await.url("/"), LIMITS, wanted).await;
    }
}

#[tokio::test]
async fn calls_share_a_connection_and_keep_to_their_limits() {
    let leaf = certify("127.0.0.1", None, |_| {});
    for http1_only in [false, true] {
        let client = Client::new(&Options { ca_bundle: Some(leaf.pem().into()), http1_only, ..Options::default() });
        let (client, server) = (client.unwrap(), serve(&leaf).await);
        for _ in 0..20 {
            check(&client, &server.url(""), LIMITS, Ok("ok")).await;
        }
        assert_eq!(server.connections(), 1);
        check(&client, &server.url("/long"), LIMITS, Err("longer than 16 bytes")).await;
        let brief = Limits { timeout: Duration::from_millis(20), ..LIMITS };
        check(&client, &server.url("/hang"), brief, Err("no reply within 20ms")).await;
        check(&client, &server.url("/"), LIMITS, Ok("ok")).await;
        check(&client, &server.url("/").replace("https", "http"), LIMITS, Err("only https")).await;
    }
}

#[test]
fn a_bundle_without_a_certificate_does_not_fall_back_to_the_system() {
    let options = Options { ca_bundle: Some(b"nothing".into()), ..Options::default() };
    assert!(matches!(Client::new(&options), Err(SetupError::Bundle)));
}
