//! A Propagation or ClusterPropagation, parsed once.

use std::sync::Arc;

use roadstead_fleet::CLUSTER_LABEL;
use roadstead_kinds::roadstead::propagation::{APPROVED, CLUSTER_PROPAGATIONS, PROPAGATIONS, RBAC};
use roadstead_model::time::Timestamp;
use roadstead_model::{GroupVersion, Selector, Str, User, Value};
use roadstead_store::{Event, Key, Record, stored};

use crate::placing::PlacementSpec;

pub(crate) struct ParsedPolicy {
    pub key: Key,
    pub uid: Str,
    pub generation: i64,
    pub author: Arc<User>,
    pub rules: Vec<ResourceRule>,
    pub placing: PlacementSpec,
    pub divides: bool,
    pub overrides: Vec<Override>,
    pub adopts: bool,
    pub is_paused: bool,
    /// The id of the held removal that has been approved, or empty.
    pub approved: Str,
    created: Option<Timestamp>,
    clusters: Selector,
    weights: Vec<(Selector, i64)>,
}

/// An entry of `spec.resources`.
pub(crate) struct ResourceRule {
    pub api_version: Str,
    pub group: Str,
    pub kind: Str,
    /// The name of the one object that it selects, or empty for any.
    pub name: Str,
    pub also_on_hub: bool,
    /// Its label selector in words, by which the ledger tells a change of the rule from one of a source's labels.
    pub selector: Str,
    labels: Selector,
}

/// An entry of `spec.overrides`.
pub(crate) struct Override {
    pub patch: Vec<Value>,
    clusters: Selector,
    /// The kind that it applies to. An empty kind or name matches any.
    pub kind: Str,
    name: Str,
}

/// Parses a label selector. One that is left out selects everything, and an invalid one nothing.
fn selector(written: &Value) -> Selector {
    match written {
        Value::Null => Selector::default(),
        written => Selector::from_label_selector(written).unwrap_or_else(|_| Selector::nothing()),
    }
}

fn matches(selector: &Selector, cluster: &Record) -> bool {
    selector.matches_by(|key| if key == CLUSTER_LABEL { Some(&cluster.key().name) } else { cluster.label(key) })
}

impl ParsedPolicy {
    /// The policy in a record, if that is one.
    pub fn of(record: &Record) -> Option<Arc<Self>> {
        if ![PROPAGATIONS, CLUSTER_PROPAGATIONS].contains(&record.key().resource.as_str()) {
            return None;
        }
        let parse = |record: &Record| Some(Arc::new(Self::new(record.key(), &stored::decode_lean(record).ok()?)));
        record.digest(parse).clone()
    }

    pub fn new(key: &Key, object: &Value) -> Self {
        let spec = &object["spec"];
        let status = &object["status"];
        let weight = |entry: &Value| (selector(&entry["clusterSelector"]), entry["weight"].int());
        Self {
            key: key.clone(),
            uid: object.uid().into(),
            generation: object.generation(),
            author: Arc::new(User::from_value(&status["author"])),
            rules: spec["resources"].items().iter().map(ResourceRule::new).collect(),
            placing: PlacementSpec::new(spec),
            divides: *spec.at("replicas.mode") == "Divide",
            overrides: spec["overrides"].items().iter().map(Override::new).collect(),
            adopts: spec["onConflict"] == "Adopt",
            is_paused: spec["paused"].is_true(),
            approved: object.annotation(APPROVED).unwrap_or_default().into(),
            created: object.at("metadata.creationTimestamp").time(),
            clusters: selector(&spec["clusterSelector"]),
            weights: spec.at("replicas.weights").items().iter().map(weight).collect(),
        }
    }

    /// Whether an event is a policy coming, going or getting another spec.
    pub fn is_changed_by(event: &Event) -> bool {
        let edition = |record: &Option<Record>| {
            let policy = Self::of(record.as_ref().filter(|record| !record.is_deleting())?)?;
            Some((policy.uid.clone(), policy.generation))
        };
        edition(&event.previous) != edition(&event.current)
    }

    /// The command line that does something to it.
    pub fn command(&self, verb: &str) -> String {
        match self.key.namespace.as_str() {
            "" => format!("roadstead {verb} clusterpropagation/{}", self.key.name),
            namespace => format!("roadstead {verb} propagation/{} -n {namespace}", self.key.name),
        }
    }

    /// A key that sorts older policies first.
    pub fn seniority(&self) -> (Option<Timestamp>, &str) {
        (self.created, &self.key.name)
    }

    pub fn selects_cluster(&self, cluster: &Record) -> bool {
        matches(&self.clusters, cluster)
    }

    /// Whether a Cluster's labels can matter to it beyond being selected.
    pub fn varies_by_cluster(&self) -> bool {
        !self.overrides.is_empty() || !self.weights.is_empty()
    }

    pub fn weight_of(&self, cluster: &Record) -> i64 {
        self.weights.iter().find(|(selector, _)| matches(selector, cluster)).map_or(1, |(_, weight)| *weight)
    }
}

impl ResourceRule {
    fn new(entry: &Value) -> Self {
        let labels = selector(&entry["labelSelector"]);
        Self {
            api_version: entry["apiVersion"].str().into(),
            group: GroupVersion::parse(entry["apiVersion"].str()).unwrap_or_default().group,
            kind: entry["kind"].str().into(),
            name: entry["name"].str().into(),
            also_on_hub: entry["alsoOnHub"].is_true(),
            selector: labels.to_string().into(),
            labels,
        }
    }

    /// Roles and bindings are selected only by name, so that creating one on the hub grants nothing on a member.
    pub fn is_void(&self) -> bool {
        self.group == RBAC && self.name.is_empty()
    }

    /// Whether it would select this object, given the right labels.
    pub fn covers(&self, group: &str, kind: &str, name: &str) -> bool {
        self.kind == kind && self.group == group && (self.name.is_empty() || self.name == name) && !self.is_void()
    }

    pub fn accepts_labels(&self, record: &Record) -> bool {
        self.labels.matches_by(|key| record.label(key))
    }
}

impl Override {
    fn new(entry: &Value) -> Self {
        Self {
            patch: entry["patch"].items().to_vec(),
            clusters: selector(&entry["clusterSelector"]),
            kind: entry["kind"].str().into(),
            name: entry["name"].str().into(),
        }
    }

    pub fn applies(&self, source: &Value, cluster: &Record) -> bool {
        let fits = |wanted: &str, found: &str| wanted.is_empty() || wanted == found;
        fits(&self.kind, source["kind"].str()) && fits(&self.name, source.name()) && matches(&self.clusters, cluster)
    }
}
