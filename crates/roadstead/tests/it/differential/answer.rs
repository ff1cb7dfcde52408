//! What of an answer must be the same: a success whole, apart from what each server picks for itself; a failure by its
//! code, its reason and its causes; and the warnings of either. Of a message, only the [`wording`] that a test
//! would quote.

use std::collections::BTreeSet;

use roadstead_model::{json, time};

use super::wording;
use crate::harness::{Client, Reply, Value, value};

/// Fields whose values a server picks.
const CHOSEN: [&str; 6] = ["uid", "resourceVersion", "clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort"];

pub struct Answer(Value);

impl From<Reply> for Answer {
    fn from(reply: Reply) -> Self {
        let warnings = reply.headers.get_all("warning").iter();
        let warnings: BTreeSet<_> =
            warnings.map(|it| wording::of_warning(&String::from_utf8_lossy(it.as_bytes()))).collect();
        let (mut body, mut wording) = (reply.body, Value::from_iter(warnings));
        if reply.code >= 300 {
            let says =
                |cause: &Value| format!("{}: {}", cause["field"].str(), wording::of_cause(cause["message"].str()));
            let said: BTreeSet<_> = body.at("details.causes").items().iter().map(says).collect();
            wording.make_array().extend(said.into_iter().map(Value::from));
            let blamed = |cause: &Value| format!("{} {}", cause["reason"].str(), cause["field"].str());
            let causes: BTreeSet<_> = body.at("details.causes").items().iter().map(blamed).collect();
            body = value!({"reason": &body["reason"], "causes": Value::from_iter(causes)});
        }
        if body.has("metadata.generateName") {
            body.take("metadata.name");
        }
        let uid = body.uid().to_owned();
        blur(&mut body, &uid);
        body.each_mut("metadata.managedFields").sort_by_key(Value::to_string);
        Self(value!({"code": reply.code, "body": body, "wording": wording}))
    }
}

fn blur(value: &mut Value, uid: &str) {
    match value {
        Value::String(text) if time::parse(text).is_some() || (!uid.is_empty() && text.contains(uid)) => {
            *value = "<chosen>".into()
        }
        Value::Array(items) => items.iter_mut().for_each(|item| blur(item, uid)),
        Value::Object(fields) => {
            for (name, field) in fields.iter_mut() {
                if CHOSEN.contains(&name) { *field = "<chosen>".into() } else { blur(field, uid) }
            }
        }
        _ => {}
    }
}

/// Sends an object, to a server that may break off.
pub fn write(client: &Client, method: &str, path: &str, object: &Value) -> Answer {
    client.try_send(method, path, "application/json", json::to_vec(object)).map_or(Answer(Value::Null), Answer::from)
}

/// An object's row of `kubectl get -o wide`, without the cells that tell the time or something allocated.
pub fn table(client: &Client, path: &str) -> Answer {
    let table = client.with_header("accept", "application/json;as=Table;v=v1;g=meta.k8s.io").get(path).ok();
    let varies =
        ["Age", "Created At", "CreatedAt", "Last Seen", "First Seen", "Cluster-IP", "Port(s)", "Duration", "Selector"];
    let columns = table["columnDefinitions"].items().iter().zip(table["rows"][0]["cells"].items());
    let shown = |(column, cell): (&Value, &Value)| {
        let cell = (!varies.contains(&column["name"].str())).then_some(cell);
        value!([&column["name"], &column["type"], &column["format"], &column["priority"], cell])
    };
    Answer(columns.map(shown).collect())
}

impl Answer {
    /// Leaves out the records of what has changed, for which Kubernetes alone tells empty from absent.
    pub fn without_bookkeeping(mut self) -> Self {
        self.0.take("body.metadata.managedFields");
        self.0.take("body.metadata.generation");
        self
    }

    /// Leaves out what the causes and warnings say.
    pub fn without_wording(mut self) -> Self {
        self.0.take("wording");
        self
    }

    /// Whether the server broke off.
    pub fn is_missing(&self) -> bool {
        self.0.is_null()
    }

    /// Whether the server broke off, or failed in itself.
    pub fn is_crash(&self) -> bool {
        !self.0.is_set() || self.0["code"] == value!(500)
    }

    /// The first place where this differs from the reference's answer.
    pub fn difference(&self, reference: &Self) -> Option<String> {
        difference(&self.0, &reference.0, "")
    }
}

fn difference(ours: &Value, theirs: &Value, path: &str) -> Option<String> {
    let inner = match (ours, theirs) {
        _ if ours == theirs => return None,
        (Value::Array(a), Value::Array(b)) if path == ".wording" => {
            let only =
                |these: &[Value], those: &[Value]| Value::from_iter(these.iter().filter(|it| !those.contains(it)));
            Some(format!("it says {} here and {} there", only(a, b), only(b, a)))
        }
        (Value::Object(a), Value::Object(b)) if ours["code"] == theirs["code"] => {
            a.keys().chain(b.keys()).find_map(|name| difference(&ours[name], &theirs[name], &format!("{path}.{name}")))
        }
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            (0..a.len()).find_map(|index| difference(&a[index], &b[index], &format!("{path}[{index}]")))
        }
        _ => None,
    };
    inner.or_else(|| Some(format!("{path} is {:.200} here and {:.200} there", ours.to_string(), theirs.to_string())))
}
