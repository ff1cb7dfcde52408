//! A Propagation or ClusterPropagation, parsed once.

use std::sync::{Arc, OnceLock};

use roadstead_fleet::CLUSTER_LABEL;
use roadstead_kinds::roadstead::propagation::rollout::ROLLBACK;
use roadstead_kinds::roadstead::propagation::{APPROVED, CLUSTER_PROPAGATIONS, PROPAGATIONS, RBAC, overrides};
use roadstead_model::time::Timestamp;
use roadstead_model::{GroupVersion, Selector, Str, User, Value};
use roadstead_store::{Event, Key, Record, stored};

use crate::placing::PlacementSpec;
use crate::render::Expression;
use crate::rollout::Stages;

pub(crate) struct ParsedPolicy {
    pub key: Key,
    pub uid: Str,
    pub generation: i64,
    pub author: Arc<User>,
    pub rules: Vec<ResourceRule>,
    pub placing: PlacementSpec,
    pub releases: Vec<ReleaseRule>,
    pub includes_dependencies: bool,
    pub divides: bool,
    pub overrides: Vec<Override>,
    pub adopts: bool,
    pub is_paused: bool,
    /// The id of the held removal or of the stage that has been approved, or empty.
    pub approved: Str,
    /// The last request for a rollback, or empty.
    pub rollback: Str,
    pub stages: Option<Stages>,
    /// The spec as it is written, for revisions.
    pub spec: Value,
    created: Option<Timestamp>,
    clusters: Selector,
    weights: Vec<(Selector, i64)>,
}

/// An entry of `spec.resources` that names a kind.
pub(crate) struct ResourceRule {
    /// Its index in `spec.resources`.
    pub position: usize,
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

/// An entry of `spec.resources` that names a Helm release.
pub(crate) struct ReleaseRule {
    /// Its index in `spec.resources`.
    pub position: usize,
    pub namespace: Str,
    pub name: Str,
    pub also_on_hub: bool,
}

/// An entry of `spec.overrides`.
pub(crate) struct Override {
    pub patch: Vec<Value>,
    /// Its strategic merge patch, or null.
    pub strategic: Value,
    has_expressions: bool,
    /// Compiled when a copy first needs them, since a policy is parsed again with each change of its status.
    expressions: OnceLock<Vec<Expression>>,
    clusters: Selector,
    /// The kind that it applies to. An empty kind or name matches any.
    pub kind: Str,
    name: Str,
}

/// Parses a label selector. One that is left out selects everything, and an invalid one nothing.
pub(crate) fn selector(written: &Value) -> Selector {
    match written {
        Value::Null => Selector::default(),
        written => Selector::from_label_selector(written).unwrap_or_else(|_| Selector::nothing()),
    }
}

pub(crate) fn matches(selector: &Selector, cluster: &Record) -> bool {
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
        let entries = spec["resources"].items().iter().enumerate();
        let (releases, rules): (Vec<_>, Vec<_>) = entries.partition(|(_, entry)| entry.has("helmRelease"));
        Self {
            key: key.clone(),
            uid: object.uid().into(),
            generation: object.generation(),
            author: Arc::new(User::from_value(&status["author"])),
            placing: PlacementSpec::new(spec),
            rules: rules.into_iter().map(|(position, entry)| ResourceRule::new(position, entry)).collect(),
            releases: releases.into_iter().map(|(position, entry)| ReleaseRule::new(position, entry, key)).collect(),
            includes_dependencies: spec["includeDependencies"].is_true(),
            divides: *spec.at("replicas.mode") == "Divide",
            overrides: spec["overrides"].items().iter().map(Override::new).collect(),
            adopts: spec["onConflict"] == "Adopt",
            is_paused: spec["paused"].is_true(),
            approved: object.annotation(APPROVED).unwrap_or_default().into(),
            rollback: object.annotation(ROLLBACK).unwrap_or_default().into(),
            stages: Stages::parse(&spec["rollout"]),
            spec: spec.clone(),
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

    pub fn has_expressions(&self) -> bool {
        self.overrides.iter().any(|entry| entry.has_expressions)
    }

    /// Whether it can select objects of kinds that its entries do not name.
    pub fn implies_kinds(&self) -> bool {
        self.includes_dependencies || !self.releases.is_empty()
    }

    pub fn weight_of(&self, cluster: &Record) -> i64 {
        self.weights.iter().find(|(selector, _)| matches(selector, cluster)).map_or(1, |(_, weight)| *weight)
    }
}

impl ReleaseRule {
    fn new(position: usize, entry: &Value, policy: &Key) -> Self {
        let namespace = Some(entry["releaseNamespace"].str()).filter(|it| !it.is_empty());
        Self {
            position,
            namespace: namespace.unwrap_or(&policy.namespace).into(),
            name: entry["helmRelease"].str().into(),
            also_on_hub: entry["alsoOnHub"].is_true(),
        }
    }
}

impl ResourceRule {
    fn new(position: usize, entry: &Value) -> Self {
        let labels = selector(&entry["labelSelector"]);
        Self {
            position,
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
        let (patch, strategic) = (entry["patch"].items(), &entry["strategicMergePatch"]);
        Self {
            patch: patch.to_vec(),
            strategic: strategic.clone(),
            has_expressions: patch.iter().any(|it| it.has("expression"))
                || !overrides::placeholders(strategic).is_empty(),
            expressions: OnceLock::new(),
            clusters: selector(&entry["clusterSelector"]),
            kind: entry["kind"].str().into(),
            name: entry["name"].str().into(),
        }
    }

    pub fn expressions(&self) -> &[Expression] {
        self.expressions.get_or_init(|| Expression::all_in(&self.strategic, &self.patch))
    }

    pub fn selects_cluster(&self, cluster: &Record) -> bool {
        matches(&self.clusters, cluster)
    }

    pub fn applies(&self, source: &Value, cluster: &Record) -> bool {
        let fits = |wanted: &str, found: &str| wanted.is_empty() || wanted == found;
        fits(&self.kind, source["kind"].str()) && fits(&self.name, source.name()) && matches(&self.clusters, cluster)
    }
}
