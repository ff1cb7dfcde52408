//! What of a reply must be the same on both servers.

use std::collections::BTreeSet;

use roadstead_model::time;

use crate::harness::{Reply, Value, value};

/// Fields whose values a server picks.
const CHOSEN: [&str; 4] = ["uid", "resourceVersion", "clusterIP", "clusterIPs"];

/// A success whole and with its warnings; a failure by its code, reason, causes and message.
pub fn outcome(reply: &Reply) -> Value {
    let mut body = reply.body.clone();
    if reply.code >= 300 {
        let blamed = |cause: &Value| format!("{} {}", cause["reason"].str(), cause["field"].str());
        let causes: BTreeSet<_> = body.at("details.causes").items().iter().map(blamed).collect();
        return value!({
            "code": reply.code,
            "reason": &body["reason"],
            "causes": Value::from_iter(causes),
            "message": &body["message"],
        });
    }

    blur(&mut body);
    // Their order depends on the second in which each was written.
    body.each_mut("metadata.managedFields").sort_by_key(Value::to_string);
    let warnings = reply.headers.get_all("warning").iter().map(|warning| warning.to_str().unwrap());
    value!({"code": reply.code, "body": body, "warnings": warnings.collect::<Value>()})
}

fn blur(value: &mut Value) {
    match value {
        Value::String(text) if time::parse(text).is_some() => *value = "<time>".into(),
        Value::Array(items) => items.iter_mut().for_each(blur),
        Value::Object(fields) => {
            for (name, field) in fields.iter_mut() {
                if CHOSEN.contains(&name) { *field = "<chosen>".into() } else { blur(field) }
            }
        }
        _ => {}
    }
}

/// The first place where our outcome differs from the reference's.
pub fn difference(ours: &Value, theirs: &Value, path: &str) -> Option<String> {
    let inner = match (ours, theirs) {
        _ if ours == theirs => return None,
        (Value::Object(a), Value::Object(b)) if ours["code"] == theirs["code"] => {
            a.keys().chain(b.keys()).find_map(|name| difference(&ours[name], &theirs[name], &format!("{path}.{name}")))
        }
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            (0..a.len()).find_map(|index| difference(&a[index], &b[index], &format!("{path}[{index}]")))
        }
        _ => None,
    };
    inner.or_else(|| {
        Some(format!("{path} is {:.900} here\n    and {:.900} there", ours.to_string(), theirs.to_string()))
    })
}
