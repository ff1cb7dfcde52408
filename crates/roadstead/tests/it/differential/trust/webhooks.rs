//! Calls to webhooks that redirect, fail or answer amiss.

use std::collections::HashSet;
use std::sync::Mutex;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{Request, Response};

use super::{Pair, gist};
use crate::harness::{Certificate, Endpoint, Mock, Value, free_port, value};

/// Has the webhook at `url` called for the writes of [`provoke`] with this name.
pub fn entry(name: &str, url: &str, bundle: &str) -> Value {
    value!({
        "name": format!("{name}.example.com"),
        "clientConfig": {"url": url, "caBundle": BASE64_STANDARD.encode(bundle)},
        "objectSelector": {"matchLabels": {"case": name}},
        "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    })
}

/// `sort` is `mutating` or `validating`.
pub fn register(pair: &mut Pair<'_>, sort: &str, name: &str, entries: Vec<Value>) {
    let path = format!("/apis/admissionregistration.k8s.io/v1/{sort}webhookconfigurations");
    let configuration = value!({"metadata": {"name": name}, "webhooks": entries});
    pair.give(|server| server.admin().post(&path, &configuration));
}

pub fn provoke(server: &Endpoint, name: &str) -> Value {
    let map = value!({"metadata": {"name": "a", "labels": {"case": name}}});
    gist(&server.admin().post("/api/v1/namespaces/default/configmaps?dryRun=All", &map))
}

/// A refusal with the code 418, which shows that the webhook was reached; unless `changes` make it something else.
pub fn verdict(review: &Value, changes: &Value) -> Response<String> {
    let mut reply = value!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"});
    reply.set("response", value!({"uid": review.at("request.uid"), "allowed": false, "status": {"code": 418}}));
    for (path, change) in changes.entries().iter() {
        reply.set(path, change);
    }
    reply_with(200, "content-type", "application/json", &reply.to_string())
}

pub fn reply_with(code: u16, header: &str, value: &str, body: &str) -> Response<String> {
    Response::builder().status(code).header(header, value).body(body.into()).unwrap()
}

/// Changes to a sound reply.
fn flaws() -> Value {
    value!({
        "explained": {"response.status": {"message": "no", "reason": "Conflict", "code": 409}},
        "warned": {"response.allowed": true, "response.warnings": ["careful"]},
        "absent": {"response": null},
        "other-uid": {"response.uid": "other"},
        "unnamed": {"apiVersion": null, "kind": null},
        "untyped-patch": {"response.patch": "W10="},
        "only-a-type": {"response.patchType": "JSONPatch"},
        "garbled-patch": {"response.allowed": true, "response.patch": "ew==", "response.patchType": "JSONPatch"},
    })
}

/// Behaves as its path says. `busy` has the reviews that it has put off once.
fn answer(request: &Request<Value>, busy: &Mutex<HashSet<String>>) -> Response<String> {
    let (path, review) = (&request.uri().path()[1..], request.body());
    let text = |code, body: &str| reply_with(code, "content-type", "text/plain", body);
    let json = |code, body: &str| reply_with(code, "content-type", "application/json", body);

    match path.split_once('-').map(|(word, code)| (word, code.parse())) {
        Some(("text", Ok(code))) => text(code, "broken\n"),
        Some(("json", Ok(code))) => json(code, "{}"),
        Some(("moved", Ok(code))) => reply_with(code, "location", "/explained", ""),
        _ if request.method() == "GET" => text(403, "asked by GET"),
        _ if path == "status" => json(500, r#"{"apiVersion":"v1","kind":"Status","status":"Failure","message":"no"}"#),
        _ if path == "garbled" => json(200, "{"),
        _ if path == "busy" && busy.lock().unwrap().insert(review.at("request.uid").str().into()) => {
            reply_with(503, "retry-after", "0", "")
        }
        _ => verdict(review, &flaws()[path]),
    }
}

pub fn compare(pair: &mut Pair<'_>) {
    let (authority, busy) = (Certificate::authority("hooks"), Mutex::default());
    let mock = Mock::serve(Mock::tls(&authority.server()), move |request| answer(&request, &busy));

    let mut names: Vec<String> =
        flaws().entries().keys().chain(["status", "garbled", "busy", "json-500"]).map(Into::into).collect();
    names.extend([400, 401, 403, 404, 405, 418, 422, 429, 500, 502, 503, 504].map(|code| format!("text-{code}")));
    names.extend([301, 302, 307, 308].map(|code| format!("moved-{code}")));
    let mut cases: Vec<_> = names.into_iter().map(|it| (format!("{}/{it}", mock.url), authority.pem(), it)).collect();
    cases.extend([
        (format!("https://127.0.0.1:{}/", free_port()), authority.pem(), "closed".into()),
        (format!("{}/", mock.url), "no certificate".into(), "bundle".into()),
        (format!("{}/", mock.url), Certificate::authority("other").pem(), "stranger".into()),
    ]);

    for sort in ["mutating", "validating"] {
        let entries = cases.iter().map(|(url, bundle, name)| entry(&format!("{sort}-{name}"), url, bundle));
        register(pair, sort, "calls", entries.collect());
        for name in cases.iter().map(|(.., name)| format!("{sort}-{name}")) {
            pair.compare(&name, |server| provoke(server, &name));
        }
    }
}
