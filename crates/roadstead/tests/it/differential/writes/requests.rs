//! The requests of `requests.yaml`, which describes their form.

use super::outcome::{difference, outcome};
use super::{Pair, send};
use crate::harness::{Value, eventually};

/// What a path in the file may start with.
const ABBREVIATIONS: [(&str, &str); 5] = [
    ("core/", "/api/v1/namespaces/default/"),
    ("apps/", "/apis/apps/v1/namespaces/default/"),
    ("v1/", "/apis/example.com/v1/namespaces/default/"),
    ("v2/", "/apis/example.com/v2/namespaces/default/"),
    ("definitions", super::CRDS),
];

/// The verb and the whole path of a request.
fn route(request: &Value) -> (&str, String) {
    let (verb, short) = request[0].str().split_once(' ').unwrap();
    let expand = |(prefix, full): (&str, &str)| Some(format!("{full}{}", short.strip_prefix(prefix)?));
    (verb, ABBREVIATIONS.into_iter().find_map(expand).unwrap_or_else(|| short.to_owned()))
}

/// Whether a request is about a CRD or a custom object.
pub(super) fn is_custom(request: &Value) -> bool {
    let (_, path) = route(request);
    path.starts_with(super::CRDS) || path.starts_with("/apis/example.com/")
}

impl Pair {
    pub(super) fn try_request(&mut self, request: &Value) {
        let (verb, path) = route(request);
        let body = match &request[1] {
            Value::Null => String::new(),
            Value::String(text) => text.to_string(),
            document => document.to_string(),
        };

        if verb == "GONE" {
            for client in &self.clients {
                eventually("the path is no longer served", || client.get(&path).code == 404);
            }
            return;
        }

        let [ours, theirs] = self.clients.each_ref().map(|client| {
            let reply = send(client, verb, &path, body.clone());
            let mut outcome = outcome(&reply);
            match request[2].as_str() {
                Some(phrase) if reply.code < 300 && reply.text().contains(phrase) => outcome.set("body", phrase),
                Some(phrase) if outcome["message"].str().contains(phrase) => outcome.set("message", phrase),
                Some(phrase) => self.differences.push(format!("{request}: no {phrase:?} in {reply:?}")),
                None => {}
            }
            outcome
        });
        self.compared += 1;
        self.differences
            .extend(difference(&ours, &theirs, "").map(|difference| format!("{request}:\n    {difference}")));
    }
}
