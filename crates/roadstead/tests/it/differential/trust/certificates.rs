//! Certificates of many shapes, each shown by a client and by a webhook.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use roadstead_outbound::Identity;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::sign::SingleCertAndKey;
use rustls::version::{TLS12, TLS13};

use super::{Pair, cases, gist, webhooks};
use crate::harness::{Endpoint, Mock, Scratch, Value, value};

pub struct Shapes {
    dir: Scratch,
    shapes: Vec<Shape>,
}

struct Shape {
    name: String,
    case: Value,
    trusted: String,
    shown: Identity,
}

impl Shapes {
    pub fn make() -> Self {
        let dir = Scratch::new();
        let shapes: Vec<_> = cases("certificates")["shapes"]
            .entries()
            .iter()
            .map(|(name, case)| Shape::make(&dir, name, case))
            .collect();
        dir.write("clients.crt", &shapes.iter().map(|shape| shape.trusted.as_str()).collect::<String>());
        Self { dir, shapes }
    }

    pub fn flag(&self) -> String {
        format!("--client-ca-file={}", self.dir.file("clients.crt"))
    }

    pub fn compare(&self, pair: &mut Pair<'_>) {
        self.compare_chains(pair);
        self.compare_signing_requests(pair);
    }

    fn compare_signing_requests(&self, pair: &mut Pair<'_>) {
        for (kind, hash) in [("P-256", "sha512"), ("P-384", "sha512"), ("P-521", "sha256"), ("P-521", "sha512")] {
            let text = self.dir.openssl(&format!("req -new -subj /CN=a -{hash} -key {}", key_file(&self.dir, kind, 0)));
            let encoded = BASE64_STANDARD.encode(text);
            let spec = value!({"request": encoded, "signerName": "example.com/a", "usages": ["client auth"]});
            let request = value!({"metadata": {"name": "a"}, "spec": spec});

            let path = "/apis/certificates.k8s.io/v1/certificatesigningrequests?dryRun=All";
            let outcome = pair.compare(&format!("a request by {kind} and {hash}"), |server| {
                gist(&server.admin().post(path, &request))
            });
            assert_eq!(outcome["code"].int(), 201);
        }
    }

    fn compare_chains(&self, pair: &mut Pair<'_>) {
        let mocks: Vec<_> = self.shapes.iter().map(Shape::serve).collect();
        let entries = self.shapes.iter().zip(&mocks).map(|(shape, mock)| {
            let url = format!("https://{}:{}/", shape.case["host"].as_str().unwrap_or("127.0.0.1"), mock.port);
            webhooks::entry(&shape.name, &url, &shape.trusted)
        });
        webhooks::register(pair, "validating", "shapes", entries.collect());

        for shape @ Shape { name, case, .. } in &self.shapes {
            let user = pair.compare(&format!("a client: {name}"), |server| shape.user_at(server));
            let call = pair.compare(&format!("a webhook: {name}"), |server| {
                let mut outcome = webhooks::provoke(server, name);
                if case["worded"].as_bool() == Some(false) {
                    outcome.take("message");
                }
                outcome
            });

            let verdicts = [("client", user.is_set()), ("server", call["code"].int() == 418)];
            let holds: Value = verdicts.into_iter().filter(|(_, holds)| *holds).map(|(side, _)| side).collect();
            if case.has("holds") && holds != case["holds"] {
                pair.differences.push(format!("{name} holds for {holds}: {call}"));
            }
        }
    }
}

impl Shape {
    fn make(dir: &Scratch, name: &str, case: &Value) -> Self {
        let chain = case["chain"].items();
        let (mut made, mut issuer, mut key) = (Vec::new(), String::new(), String::new());
        for (depth, wanted) in chain.iter().enumerate() {
            key = key_file(dir, wanted["key"].as_str().unwrap_or("P-256"), depth);
            let signer = if depth == 0 { format!("-key {key}") } else { format!("-force_pubkey {key}.pub {issuer}") };
            let subject = wanted["subject"].as_str().map_or(format!("/O=qa/CN={name}-{depth}"), Into::into);

            let usual =
                if depth + 1 == chain.len() { "subjectAltName=IP:127.0.0.1" } else { "basicConstraints=CA:TRUE" };
            let lines = [usual].into_iter().filter(|_| !wanted["bare"].is_true()).chain(wanted["with"].strs());
            let lines = lines.collect::<Vec<_>>().join("\n");
            let extensions =
                if lines.is_empty() { String::new() } else { format!("-extfile {}", dir.write("extensions", &lines)) };

            let options = wanted["options"].str();
            made.push(dir.openssl(&format!("x509 -new -days 2 -subj {subject} {signer} {extensions} {options}")));
            issuer = format!("-CA {} -CAkey {key}", dir.write(&format!("{depth}.crt"), &made[depth]));
        }

        let trusted = made[case["trusted"].int() as usize].clone();
        let sent = case["sent"].as_array().map_or_else(
            || (1.min(chain.len() - 1)..chain.len()).rev().collect(),
            |depths| depths.iter().map(|depth| depth.int() as usize).collect::<Vec<_>>(),
        );
        let certificate = sent.into_iter().flat_map(|depth| made[depth].bytes()).collect();
        Self {
            name: name.into(),
            case: case.clone(),
            trusted,
            shown: Identity { certificate, key: dir.read(&key).into() },
        }
    }

    fn serve(&self) -> Mock {
        let chain = CertificateDer::pem_slice_iter(&self.shown.certificate).flatten().collect();
        let shown = SingleCertAndKey::from(roadstead_outbound::pair(chain, &self.shown.key).unwrap());
        let version = if self.case["tls12"].is_true() { &TLS12 } else { &TLS13 };

        let config = rustls::ServerConfig::builder_with_provider(roadstead_outbound::crypto());
        let config = config.with_protocol_versions(&[version]).unwrap().with_no_client_auth();
        Mock::serve(config.with_cert_resolver(Arc::new(shown)).into(), |request| {
            webhooks::verdict(request.body(), &Value::Null)
        })
    }

    /// Whom the server takes the client for. Null if it refuses, in the handshake or after it.
    fn user_at(&self, server: &Endpoint) -> Value {
        let client = server.anonymous().with_options(|options| options.identity = Some(self.shown.clone()));
        let review = value!({}).to_string();
        let reply =
            client.try_send("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", "application/json", review);
        reply.map(|reply| reply.body.at("status.userInfo").clone()).unwrap_or_default()
    }
}

/// The name of a file with a key, beside which its public half lies. Shapes share their keys, as RSA's are slow to make.
fn key_file(dir: &Scratch, kind: &str, depth: usize) -> String {
    let name = format!("{kind}-{depth}.key");
    if !dir.path().join(&name).exists() {
        let algorithm = match kind.split_once('-') {
            Some(("RSA", bits)) => format!("RSA -pkeyopt rsa_keygen_bits:{bits}"),
            Some(_) => format!("EC -pkeyopt ec_paramgen_curve:{kind}"),
            None => kind.into(),
        };
        dir.openssl(&format!("genpkey -algorithm {algorithm} -out {name}"));
        dir.openssl(&format!("pkey -in {name} -pubout -out {name}.pub"));
    }
    name
}
