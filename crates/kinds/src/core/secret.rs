//! Secret. No fault shows a value.

use base64::prelude::{BASE64_STANDARD, Engine};
use roadstead_model::validation::format::CONFIG_KEY;
use roadstead_model::{Cursor, FaultReason, Value, json};

use super::config_map::{MAX_DATA_BYTES, decoded_len, frozen_while_immutable};
use crate::table::{AGE, Cell, Column, NAME};
use crate::{Context, Selectable, Strategy};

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
                warn_unless_pem(data);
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
    if !matches!(json::parse(&decode(&entry)).map(|parsed| parsed.value), Ok(Value::Object(_) | Value::Null)) {
        entry.fault_showing(FaultReason::Invalid, &"<secret contents redacted>".into(), "must be a JSON object");
    }
}

fn warn_unless_pem(data: Cursor<'_>) {
    let holds = |key, label| String::from_utf8_lossy(&decode(&data[key])).contains(label);
    if !holds("tls.crt", "-----BEGIN CERTIFICATE-----") {
        data.report().warn("tls: failed to find any PEM data in certificate input");
    } else if !holds("tls.key", "PRIVATE KEY-----") {
        data.report().warn("tls: failed to find any PEM data in key input");
    }
}
