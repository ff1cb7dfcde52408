//! Keeps the values of the files' Secrets out of what is printed. A policy or a webhook may quote them in a refusal.

use std::collections::{HashMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use roadstead_model::Value;

use crate::object_diff::is_secret;

const MASK: &str = "***";

/// A shorter value is hidden only where it stands in quotes, or "1" would be taken out of every number.
const MIN_UNQUOTED_BYTES: usize = 4;

/// The Secrets of the files, by their names.
pub struct Redaction<'a> {
    secrets: HashMap<&'a str, Vec<&'a Value>>,
}

impl<'a> Redaction<'a> {
    pub fn of(objects: impl Iterator<Item = &'a Value>) -> Self {
        let mut secrets: HashMap<_, Vec<_>> = HashMap::new();
        for secret in objects.filter(|object| is_secret(object)) {
            secrets.entry(secret.name()).or_default().push(secret);
        }
        Self { secrets }
    }

    /// A message about one object.
    pub fn about(object: &Value, message: &str) -> String {
        if is_secret(object) { hide(message, &[object]) } else { message.into() }
    }

    /// A message of any origin, without the values of the Secrets that it names.
    ///
    /// Other messages stay whole: a Secret often has a value such as `postgres`, which is also the name of a workload.
    pub fn message(&self, message: &str) -> String {
        let words: HashSet<_> = message.split([' ', '/', '"', ':', '\n']).collect();
        let named: Vec<_> = words.iter().filter_map(|word| self.secrets.get(word)).flatten().copied().collect();
        if message.to_lowercase().contains("secret") { hide(message, &named) } else { message.into() }
    }
}

fn hide(message: &str, secrets: &[&Value]) -> String {
    let mut spellings: Vec<_> = secrets.iter().flat_map(|secret| spellings(secret)).collect();
    // The longest go first, or one that begins with another would be left in part.
    spellings.sort_by_key(|text| std::cmp::Reverse(text.len()));

    let mut message = message.to_owned();
    for text in spellings {
        message = if text.len() >= MIN_UNQUOTED_BYTES {
            message.replace(&text, MASK)
        } else {
            message.replace(&format!("\"{text}\""), &format!("\"{MASK}\""))
        };
    }
    message
}

/// Each value of a Secret: plain, in base64, and escaped as within quotes.
fn spellings(secret: &Value) -> Vec<String> {
    let mut texts = Vec::new();
    for encoded in secret["data"].entries().values().map(Value::str) {
        texts.push(encoded.to_owned());
        texts.extend(BASE64_STANDARD.decode(encoded.trim()).ok().and_then(|bytes| String::from_utf8(bytes).ok()));
    }
    for plain in secret["stringData"].entries().values().map(Value::str) {
        texts.extend([plain.to_owned(), BASE64_STANDARD.encode(plain)]);
    }
    texts.extend(secret.annotation("kubectl.kubernetes.io/last-applied-configuration").map(String::from));

    let escaped = |text: &String| {
        let quoted = Value::from(text.as_str()).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    };
    let all = texts.iter().flat_map(|text| [escaped(text), text.trim().to_owned()]);
    // The name is no secret, and the message would be useless without it.
    all.filter(|text| !text.is_empty() && text != secret.name() && text != secret.namespace()).collect()
}

#[cfg(test)]
mod tests {
    use roadstead_model::value;

    use super::*;

    #[test]
    fn every_spelling_of_a_value_is_hidden_where_its_secret_is_named() {
        let secret = value!({
            "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db", "namespace": "shop"},
            "data": {"password": "aHVudGVyMg=="},
            "stringData": {"key": "one\ntwo", "pin": "7", "host": "postgres"},
        });
        let redaction = Redaction::of([&secret].into_iter());
        assert_eq!(
            redaction
                .message(r#"Secret shop/db: hunter2, aHVudGVyMg==, "one\ntwo", b25lCnR3bw== and "7" fail 17 rules"#),
            r#"Secret shop/db: ***, ***, "***", *** and "***" fail 17 rules"#
        );
        assert_eq!(redaction.message("Service shop/postgres: no port"), "Service shop/postgres: no port");
    }
}
