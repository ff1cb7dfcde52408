use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::Full;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls_pki_types::PrivatePkcs8KeyDer;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use super::*;

type Certified = CertifiedIssuer<'static, KeyPair>;

const LIMITS: Limits = Limits { timeout: Duration::from_secs(60), reply_bytes: 16 };

fn certify(name: &str, issuer: Option<&Certified>, change: fn(&mut CertificateParams)) -> Certified {
    let mut params = CertificateParams::new([name.to_owned()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::ExplicitNoCa;
    change(&mut params);
    let key = KeyPair::generate().unwrap();
    match issuer {
        Some(issuer) => CertifiedIssuer::signed_by(params, key, issuer).unwrap(),
        None => CertifiedIssuer::self_signed(params, key).unwrap(),
    }
}

fn as_authority(params: &mut CertificateParams) {
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
}

/// Answers with the number of the connection, at length for `/long`, and never for `/hang`.
async fn serve(shown: &Certified) -> String {
    let key = PrivatePkcs8KeyDer::from(shown.key().serialize_der()).into();
    let config = rustls::ServerConfig::builder_with_provider(crypto()).with_safe_default_protocol_versions().unwrap();
    let config = config.with_no_client_auth().with_single_cert(vec![shown.der().clone()], key).unwrap();
    let (acceptor, listener) = (TlsAcceptor::from(Arc::new(config)), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let url = format!("https://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        for number in 1.. {
            let Ok(stream) = acceptor.accept(listener.accept().await.unwrap().0).await else { continue };
            let service = service_fn(move |request: Request<_>| async move {
                let width = match request.uri().path() {
                    "/hang" => std::future::pending().await,
                    "/long" => LIMITS.reply_bytes + 1,
                    _ => 1,
                };
                Ok::<_, Infallible>(Response::new(Full::new(Bytes::from(format!("{number:width$}")))))
            });
            tokio::spawn(hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        }
    });
    url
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
        (&leaf, Some(&authority), None, Ok("1")),
        (&leaf, Some(&leaf), None, Ok("1")),
        (&self_signed, Some(&self_signed), None, Ok("1")),
        (&service, Some(&authority), Some("hook.shop.svc"), Ok("1")),
        (&service, Some(&authority), None, Err("not valid for name")),
        (&service, Some(&service), None, Err("not valid for name")),
        (&leaf, Some(&self_signed), None, Err("UnknownIssuer")),
        (&leaf, None, None, Err("UnknownIssuer")),
        (&under_leaf, Some(&leaf), Some("other.example"), Err("UnknownIssuer")),
        (&ended, Some(&ended), None, Err("Expired")),
    ] {
        check(&client(trusted, name), &serve(shown).await, LIMITS, wanted).await;
    }
}

#[tokio::test]
async fn calls_share_a_connection_and_keep_to_their_limits() {
    let leaf = certify("127.0.0.1", None, |_| {});
    let (client, url) = (client(Some(&leaf), None), serve(&leaf).await);
    check(&client, &url, LIMITS, Ok("1")).await;
    check(&client, &url, LIMITS, Ok("1")).await;
    check(&client, &format!("{url}/long"), LIMITS, Err("longer than 16 bytes")).await;
    let brief = Limits { timeout: Duration::from_millis(20), ..LIMITS };
    check(&client, &format!("{url}/hang"), brief, Err("no reply within 20ms")).await;
    check(&client, &url.replace("https", "http"), LIMITS, Err("only https")).await;
}

#[test]
fn a_bundle_without_a_certificate_does_not_fall_back_to_the_system() {
    let options = Options { ca_bundle: Some(b"nothing".into()), ..Options::default() };
    assert!(matches!(Client::new(&options), Err(SetupError::Bundle)));
}
