//! Secrets keep their keys and lose their values.

use base64::prelude::{BASE64_STANDARD, Engine};
use roadstead_model::{Value, json, value};

const PLACEHOLDER: &str = "redacted";

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The annotations in which other tools keep a copy of a Secret's values.
const COPIES: [&str; 5] = [
    "banzaicloud.com/last-applied",
    "kapp.k14s.io/original",
    "kapp.k14s.io/original-diff",
    "objectset.rio.cattle.io/applied",
    "openshift.io/token-secret.value",
];

/// Replaces every value of a Secret. Nothing that is left depends on what they were.
pub(super) fn redact(secret: &mut Value) {
    let applied = secret.remove_annotation(LAST_APPLIED).unwrap_or_default();
    redact_fields(secret);

    // `kubectl apply` needs the keys in it, to tell which ones a manifest no longer has.
    let applied = json::parse(applied.str().as_bytes()).map(|parsed| parsed.value);
    if let Some(mut applied) = applied.ok().filter(|applied| applied.as_object().is_some()) {
        applied.remove_annotation(LAST_APPLIED);
        applied.make_object().retain(|field, _| {
            matches!(field, "apiVersion" | "kind" | "metadata" | "type" | "immutable" | "data" | "stringData")
        });
        redact_fields(&mut applied);
        secret.set_annotation(LAST_APPLIED, &format!("{applied}\n"));
    }
}

fn redact_fields(secret: &mut Value) {
    for annotation in COPIES {
        secret.remove_annotation(annotation);
    }
    for field in ["data", "stringData"] {
        let Value::Object(mut entries) = secret.take(field) else { continue };
        for (key, entry) in entries.iter_mut() {
            let text = placeholder(secret, key);
            *entry = if field == "data" { BASE64_STANDARD.encode(text).into() } else { text.into() };
        }
        secret.set(field, entries);
    }
}

/// A value that whatever reads this key accepts.
fn placeholder(secret: &Value, key: &str) -> String {
    match (secret["type"].str(), key) {
        (_, ".dockerconfigjson") => r#"{"auths":{}}"#.into(),
        (_, ".dockercfg") => "{}".into(),
        // The token controller fills these in, with a token that is good only in the copy.
        ("kubernetes.io/service-account-token", "token" | "namespace") => String::new(),
        ("helm.sh/release.v1", "release") => BASE64_STANDARD.encode(helm_release(secret).to_string()),
        _ => PLACEHOLDER.into(),
    }
}

/// A release without values or manifests, made from its Secret's labels. `helm upgrade` then adopts the objects.
fn helm_release(secret: &Value) -> Value {
    let label = |key| secret.label(key).unwrap_or_default();
    let made = secret.at("metadata.creationTimestamp");
    value!({
        "name": label("name"),
        "namespace": secret.namespace(),
        "version": label("version").parse::<i64>().unwrap_or(1),
        "info": {"status": label("status"), "description": "Imported", "first_deployed": made, "last_deployed": made},
        "chart": {"metadata": {"apiVersion": "v2", "name": PLACEHOLDER, "version": "0.0.0"}},
    })
}
