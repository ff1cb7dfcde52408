//! Secret. No fault shows a value.

use base64::prelude::{BASE64_STANDARD, Engine};
use roadstead_model::validation::format::CONFIG_KEY;
use roadstead_model::{Cursor, Value, json};

use super::config_map::{MAX_DATA_BYTES, decoded_len, frozen_while_immutable};
use crate::certificates::key_pair;
use crate::table::{AGE, Cell, Column, NAME};
use crate::{Context, Selectable, Strategy};

/// The annotation in which `kubectl apply` keeps a copy of an object, and so of a Secret's values.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The annotations in which other tools keep a copy of a Secret's values.
const VALUE_COPIES: [&str; 5] = [
    "banzaicloud.com/last-applied",
    "kapp.k14s.io/original",
    "kapp.k14s.io/original-diff",
    "objectset.rio.cattle.io/applied",
    "openshift.io/token-secret.value",
];

/// Whether an annotation of a Secret may hold its values: it is known to, or it has a Secret's fields in JSON or YAML.
pub fn is_copy_of_values(name: &str, text: &str) -> bool {
    let is_key_at = |start: usize, field: &str| {
        let starts_word = !text[..start].ends_with(|it: char| it.is_alphanumeric() || "-_./".contains(it));
        let rest = text[start + field.len()..].trim_start_matches(['\\', '"', '\'']);
        starts_word && rest.trim_start().starts_with(':')
    };
    let has_key = |field: &str| text.match_indices(field).any(|(start, _)| is_key_at(start, field));
    name == LAST_APPLIED || VALUE_COPIES.contains(&name) || has_key("data") || has_key("stringData")
}

pub(super) struct Secret;

impl Strategy for Secret {
    fn apply_defaults(&self, secret: &mut Value) {
        secret.set_default("type", "Opaque");
        let plain = secret.take("stringData");
        if !plain.is_zero() {
            let encoded = plain.entries().iter().map(|(key, text)| (key, BASE64_STANDARD.encode(text.str())));
            secret.entry("data").make_object().extend(encoded);
        }
    }

    fn validate(&self, secret: Cursor<'_>, _: Option<&Value>, _: &Context<'_>) {
        let data = secret.field("data");
        let mut bytes = 0;
        for (key, entry) in data.each_entry() {
            entry.text_is(key, CONFIG_KEY);
            bytes += decoded_len(entry.str());
        }
        if bytes > MAX_DATA_BYTES {
            data.too_long(MAX_DATA_BYTES);
        }
        let lacks = |key: &&str| data.get(key).is_none();
        match secret["type"].str() {
            "kubernetes.io/service-account-token" => {
                secret.field("metadata.annotations").key("kubernetes.io/service-account.name").required();
            }
            "kubernetes.io/dockercfg" if lacks(&".dockercfg") => data.key(".dockercfg").missing(""),
            "kubernetes.io/dockercfg" => json_object(data.key(".dockercfg")),
            "kubernetes.io/dockerconfigjson" if lacks(&".dockerconfigjson") => {
                data.key(".dockerconfigjson").missing("")
            }
            "kubernetes.io/dockerconfigjson" => json_object(data.key(".dockerconfigjson")),
            "kubernetes.io/basic-auth" if ["username", "password"].iter().all(lacks) => {
                data.key("username").missing("");
                data.key("password").missing("");
            }
            "kubernetes.io/ssh-auth" => drop(data.key("ssh-privatekey").required()),
            "kubernetes.io/tls" => {
                ["tls.crt", "tls.key"].into_iter().filter(lacks).for_each(|key| data.key(key).missing(""));
                if let Err(warning) = key_pair::check(&decode(&data["tls.crt"]), &decode(&data["tls.key"])) {
                    data.report().warn(warning);
                }
            }
            _ => {}
        }
    }

    fn validate_update(&self, secret: Cursor<'_>, old: &Value, _: &Context<'_>) {
        secret.immutable(old, &["type"]);
        frozen_while_immutable(secret, old, &["immutable", "data"]);
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            NAME,
            Column::text("Type", "What it is for.", Cell::Text("type")),
            Column::text("Data", "How many keys it has.", Cell::Of(|secret| secret["data"].entries().len().into())),
            AGE,
        ];
        COLUMNS
    }

    fn selectable(&self) -> &[Selectable] {
        &[Selectable::Text("type")]
    }
}

fn decode(entry: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(entry.str()).unwrap_or_default()
}

fn json_object(entry: Cursor<'_>) {
    let text = decode(&entry);
    let why = match json::parse(&text).map(|parsed| parsed.value) {
        Ok(Value::Object(_) | Value::Null) => return,
        Ok(other) => {
            let found = match other {
                Value::Array(_) => "array",
                Value::String(_) => "string",
                Value::Bool(_) => "bool",
                _ => "number",
            };
            format!("json: cannot unmarshal {found} into Go value of type map[string]interface {{}}")
        }
        Err(_) => syntax_error(text.trim_ascii()),
    };
    entry.invalid_showing("<secret contents redacted>", why);
}

/// Why the text is no JSON, as Go says it for the usual slips. It gives away one character at most.
fn syntax_error(text: &[u8]) -> String {
    const CUT_SHORT: &str = "unexpected end of JSON input";
    let invalid = |byte: u8, place: &str| format!("invalid character '{}' {place}", byte.escape_ascii());
    let Some(&first) = text.first() else { return CUT_SHORT.into() };
    if let Some(word) = ["false", "null", "true"].into_iter().find(|word| word.as_bytes()[0] == first)
        && let Some((found, wanted)) = text.iter().zip(word.bytes()).find(|(found, wanted)| **found != *wanted)
    {
        return invalid(*found, &format!("in literal {word} (expecting '{}')", char::from(wanted)));
    }
    match first {
        b'{' if !text.ends_with(b"}") => CUT_SHORT.into(),
        b'{' | b'[' | b'"' | b'-' | b'0'..=b'9' => "invalid character in JSON input".into(),
        _ => invalid(first, "looking for beginning of value"),
    }
}
