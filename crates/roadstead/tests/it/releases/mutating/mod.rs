//! MutatingAdmissionPolicies, and the admission configuration.

mod configuration;
mod manifests;
mod policies;
mod reference;
mod webhooks;

use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::harness::{Client, Mock, Reply, Scratch, Value, value};

const GROUP: &str = "/apis/admissionregistration.k8s.io/v1";
const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const QUIET: &str = "--controllers=none";

fn rule(group: &str, resource: &str) -> Value {
    value!({"apiGroups": [group], "apiVersions": ["v1"], "operations": ["*"], "resources": [resource]})
}

/// A JSON patch if the expression begins with a bracket, and else an apply configuration.
fn mutation(expression: &str) -> Value {
    if expression.starts_with('[') {
        value!({"patchType": "JSONPatch", "jsonPatch": {"expression": expression}})
    } else {
        value!({"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": expression}})
    }
}

/// The spec of a policy that is invoked once.
fn mutating(rule: Value, expression: &str) -> Value {
    value!({"matchConstraints": {"resourceRules": [rule]}, "reinvocationPolicy": "Never", "mutations": [mutation(expression)]})
}

/// The spec of a policy that adds a letter to the `trace` of each ConfigMap.
fn tracing(letter: &str) -> Value {
    mutating(rule("", "configmaps"), &format!("Object{{data: {{'trace': object.data.trace + '{letter}'}}}}"))
}

fn try_map(client: &Client) -> Reply {
    client.post(&format!("{MAPS}?dryRun=All"), &value!({"metadata": {"name": "a"}, "data": {"trace": ""}}))
}

/// Who has mutated a new ConfigMap, in order.
#[track_caller]
fn trace(client: &Client) -> String {
    try_map(client).ok().at("data.trace").str().to_owned()
}

/// Stores a mutating policy and a binding, both of this name.
#[track_caller]
fn enforce(admin: &Client, name: &str, spec: Value) {
    admin.post(&format!("{GROUP}/mutatingadmissionpolicies"), &value!({"metadata": {"name": name}, "spec": spec})).ok();
    let binding = value!({"metadata": {"name": name}, "spec": {"policyName": name}});
    admin.post(&format!("{GROUP}/mutatingadmissionpolicybindings"), &binding).ok();
}

/// Writes an AdmissionConfiguration with these entries, and returns the flag that names it.
fn configured(dir: &Scratch, plugins: Value) -> String {
    let file =
        value!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration", "plugins": plugins});
    format!("--admission-control-config-file={}", dir.write("admission.conf", &file.to_string()))
}

/// The entry of a plugin for webhooks or policies, with one setting.
fn plugin(name: &str, setting: &str, path: &str) -> Value {
    let kind = if name.ends_with("Webhook") { "WebhookAdmission" } else { name };
    let mut configuration =
        value!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": format!("{kind}Configuration")});
    configuration.set(setting, path);
    value!({"name": name, "configuration": configuration})
}

/// A webhook that allows everything.
struct Hook {
    mock: Mock,
    /// The `Authorization` header of each call.
    calls: Arc<Mutex<Vec<String>>>,
}

impl Hook {
    /// With a letter, it adds that to the `trace` of the object.
    fn start(letter: Option<&'static str>) -> Self {
        let calls = Arc::<Mutex<Vec<String>>>::default();
        let log = calls.clone();
        let mock = Mock::start(move |request| {
            let (head, mut review) = request.into_parts();
            let authorization = head.headers.get("authorization").map_or("", |header| header.to_str().unwrap());
            log.lock().unwrap().push(authorization.into());

            let asked = review.take("request");
            review.set("response", value!({"uid": &asked["uid"], "allowed": true}));
            if let Some(letter) = letter {
                let trace = format!("{}{letter}", asked.at("object.data.trace").str());
                let patch = value!([{"op": "add", "path": "/data/trace", "value": trace}]);
                review.set("response.patchType", "JSONPatch");
                review.set("response.patch", BASE64_STANDARD.encode(patch.to_string()));
            }
            (200, review)
        });
        Self { mock, calls }
    }

    /// A configuration of the sort `Mutating` or `Validating`, with this webhook alone.
    fn configuration(&self, sort: &str, name: &str, rule: Value) -> Value {
        let webhook = value!({
            "name": "hook.example.com",
            "clientConfig": {"url": &self.mock.url, "caBundle": BASE64_STANDARD.encode(&self.mock.ca_bundle)},
            "rules": [rule],
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        });
        let kind = format!("{sort}WebhookConfiguration");
        value!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "webhooks": [webhook]})
    }

    fn take_calls(&self) -> Vec<String> {
        std::mem::take(&mut self.calls.lock().unwrap())
    }
}
