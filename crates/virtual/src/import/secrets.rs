//! Secrets keep their keys and lose their values.

use base64::prelude::{BASE64_STANDARD, Engine};
use roadstead_kinds::core::secret::{LAST_APPLIED, is_copy_of_values};
use roadstead_model::{Value, json};

use super::helm;

const PLACEHOLDER: &str = "redacted";

/// Takes the secret values out of an object of a resource, which has its name in the store. Doing so again changes nothing.
pub(super) fn redact(resource: &str, object: &mut Value) {
    let record = object["data"][helm::KEY].str();
    match resource {
        "secrets" => {
            let is_release = object["type"] == "helm.sh/release.v1";
            let release = is_release.then(|| helm::redact(&BASE64_STANDARD.decode(record).ok()?)).flatten();
            redact_secret(object);
            if let Some(release) = release {
                object.entry("data").set(helm::KEY, BASE64_STANDARD.encode(release));
            }
        }
        "configmaps" if object.label("owner") == Some("helm") && !record.is_empty() => {
            let release = helm::redact(record.as_bytes()).unwrap_or_else(|| PLACEHOLDER.into());
            object.entry("data").set(helm::KEY, release);
        }
        _ => {}
    }
}

fn redact_secret(secret: &mut Value) {
    let applied =
        json::parse(secret.annotation(LAST_APPLIED).unwrap_or_default().as_bytes()).map(|parsed| parsed.value);
    redact_in_manifest(secret);

    // `kubectl apply` needs the keys in it, to tell which ones a manifest no longer has.
    if let Some(mut applied) = applied.ok().filter(|applied| applied.as_object().is_some()) {
        redact_in_manifest(&mut applied);
        secret.set_annotation(LAST_APPLIED, &format!("{applied}\n"));
    }
}

/// Replaces every value of a Secret that no server need have checked. It is no longer `immutable`, since writing its real
/// values again would then be refused.
pub(super) fn redact_in_manifest(secret: &mut Value) {
    secret
        .make_object()
        .retain(|field, _| matches!(field, "apiVersion" | "kind" | "metadata" | "type" | "data" | "stringData"));
    let annotations = secret.at("metadata.annotations").entries().iter();
    let copies: Vec<_> = annotations
        .filter(|(name, text)| is_copy_of_values(name, text.str()))
        .map(|(name, _)| name.to_owned())
        .collect();
    for annotation in copies {
        secret.remove_annotation(&annotation);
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
fn placeholder(secret: &Value, key: &str) -> &'static str {
    match (secret["type"].str(), key) {
        (_, ".dockerconfigjson") => r#"{"auths":{}}"#,
        (_, ".dockercfg") => "{}",
        // The token controller fills these in, with a token that is good only in the copy.
        ("kubernetes.io/service-account-token", "token" | "namespace") => "",
        _ => PLACEHOLDER,
    }
}
