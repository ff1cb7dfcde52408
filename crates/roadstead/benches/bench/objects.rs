//! What the benchmarks store: a pod of two containers, which is 4.5 KB with its defaults and owners, and a custom resource.

use roadstead_model::{protobuf, schema};

use crate::harness::{self, Value, value};
use crate::traffic::{Ask, JSON, ask};

/// Stands for a number in a [`Template`], and is as long as one.
const MARK: &str = "nnnnnnn";

/// A body that is encoded once, so that making requests costs the client next to nothing.
pub struct Template {
    bytes: Vec<u8>,
    marks: Vec<usize>,
}

impl Template {
    /// `object` is given the text that stands for the number.
    pub fn json(object: impl FnOnce(&str) -> Value) -> Self {
        Self::new(object(MARK).to_string().into())
    }

    pub fn protobuf_pod(object: impl FnOnce(&str) -> Value) -> Self {
        let mut bytes = Vec::new();
        protobuf::encode(&schema::builtin("io.k8s.api.core.v1.Pod").unwrap(), "v1", "Pod", &object(MARK), &mut bytes);
        Self::new(bytes)
    }

    fn new(bytes: Vec<u8>) -> Self {
        let marks = (0..bytes.len()).filter(|at| bytes[*at..].starts_with(MARK.as_bytes())).collect();
        Self { bytes, marks }
    }

    pub fn with(&self, index: usize) -> Vec<u8> {
        let (mut bytes, number) = (self.bytes.clone(), number(index));
        self.marks.iter().for_each(|at| bytes[*at..][..MARK.len()].copy_from_slice(number.as_bytes()));
        bytes
    }

    pub fn post(&self, collection: &str, index: usize) -> Ask {
        ask("POST", collection, JSON, JSON, self.with(index))
    }
}

/// A number as a template spells it.
pub fn number(index: usize) -> String {
    format!("{index:07}")
}

pub fn pod(name: &str) -> Value {
    let container = |name: &str| {
        let setting = |index| value!({"name": format!("OPTION_{index}"), "value": format!("choice-{index}")});
        value!({
            "name": name,
            "image": format!("images.example/shop/{name}:2.14.1"),
            "ports": [{"name": name, "containerPort": 8080}],
            "env": (0..6).map(setting).collect::<Value>(),
            "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "256Mi"}},
            "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080}},
        })
    };
    value!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": {"app": "shop"}},
        "spec": {"containers": [container("web"), container("proxy")]},
    })
}

/// A strategic patch of a pod's status.
pub fn readiness(message: &str) -> Value {
    value!({"status": {"conditions": [{"type": "Ready", "status": "True", "message": message}]}})
}

pub fn widget_crd() -> Value {
    let part = value!({"type": "object", "required": ["name"], "properties": {
        "name": {"type": "string", "maxLength": 63, "pattern": "^[a-z0-9-]+$"},
        "weight": {"type": "integer", "minimum": 0, "default": 1},
        "finish": {"type": "string", "enum": ["matte", "gloss"], "default": "matte"},
    }});
    let spec = value!({
        "type": "object",
        "properties": {
            "least": {"type": "integer"},
            "most": {"type": "integer"},
            "parts": {"type": "array", "maxItems": 64, "items": part, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
        },
        "x-kubernetes-validations": [{"rule": "self.least <= self.most"}],
    });
    let schema = value!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    harness::widget_crd("Namespaced", value!({"name": "v1", "served": true, "storage": true, "schema": schema}))
}

pub fn widget(name: &str) -> Value {
    let parts: Value = (0..10).map(|index| value!({"name": format!("part-{index}")})).collect();
    let spec = value!({"least": 1, "most": 3, "parts": parts});
    value!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": name}, "spec": spec})
}
