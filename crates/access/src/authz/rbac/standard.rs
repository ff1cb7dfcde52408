//! The roles and bindings that every cluster has.
//!
//! `standard.txt` has those of Kubernetes, and `own.txt` those of Roadstead's own writers. An object starts with its resource
//! and its `[namespace/]name`. Indented lines follow:
//!
//! ```text
//! label KEY=VALUE
//! select KEY=VALUE…              one selector of an aggregation rule
//! rule FIELD=WORD,WORD…          an empty word is the core group
//! role KIND NAME
//! subject KIND [NAMESPACE/]NAME
//! ```
//!
//! Any line may begin with a [condition](Features::select), such as `[1.36-]` or `[ClusterTrustBundle]`.

use roadstead_model::{Features, Map, Value, json, value};
use roadstead_store::{Record, stored};

use super::{BINDINGS, CLUSTER_BINDINGS, CLUSTER_ROLES, GROUP, PolicyRule, ROLES, uncovered};
use crate::Result;

const TABLE: &str = include_str!("standard.txt");
const OWN_TABLE: &str = include_str!("own.txt");

const BOOTSTRAPPING: &str = "kubernetes.io/bootstrapping";
const AUTOUPDATE: &str = "rbac.authorization.kubernetes.io/autoupdate";

/// A standard role or binding.
pub struct StandardObject {
    /// Its resource's name in the store.
    pub resource: &'static str,
    /// The object, as it is first stored.
    pub object: Value,
}

/// Every standard role and binding of a cluster with these features.
pub fn objects(features: Features) -> Vec<StandardObject> {
    let mut objects: Vec<StandardObject> = Vec::new();
    let mut is_in_selected_object = false;
    for line in TABLE.lines().chain(OWN_TABLE.lines()).filter(|line| !line.starts_with('#')) {
        let (is_indented, selected) = (line.starts_with(' '), features.select(line));
        if !is_indented {
            is_in_selected_object = selected.is_some();
        }
        let Some(line) = selected.filter(|_| is_in_selected_object) else { continue };

        let (word, rest) = line.split_once(' ').expect("a line of the table has two parts");
        match objects.last_mut().filter(|_| is_indented) {
            Some(standard) => fill(&mut standard.object, word, rest),
            None => objects.push(empty(word, rest)),
        }
    }
    objects
}

/// The rules of a standard ClusterRole, whatever has become of it in the store.
pub(in crate::authz) fn rules_of(name: &str, features: Features) -> Vec<PolicyRule> {
    let standard = objects(features)
        .into_iter()
        .find(|standard| standard.resource == CLUSTER_ROLES && standard.object.name() == name);
    PolicyRule::all_in(&standard.expect("the role is in the table").object)
}

fn empty(plural: &str, name: &str) -> StandardObject {
    let resource = [CLUSTER_ROLES, CLUSTER_BINDINGS, ROLES, BINDINGS].into_iter().find(|it| it.starts_with(plural));
    let mut object = value!({"metadata": named(name)});
    object.set_label(BOOTSTRAPPING, "rbac-defaults");
    object.set_annotation(AUTOUPDATE, "true");
    StandardObject { resource: resource.expect("the table has only roles and bindings"), object }
}

fn fill(object: &mut Value, word: &str, rest: &str) {
    let pairs = || rest.split(' ').filter_map(|pair| pair.split_once('='));
    match word {
        "label" => pairs().for_each(|(key, value)| object.set_label(key, value)),
        "select" => {
            let labels: Map = pairs().collect();
            object.push("aggregationRule.clusterRoleSelectors", value!({"matchLabels": labels}));
        }
        "rule" => {
            object
                .push("rules", pairs().map(|(key, words)| (key, Value::from_iter(words.split(',')))).collect::<Map>());
        }
        "role" => object.set("roleRef", reference(rest)),
        "subject" => object.push("subjects", reference(rest)),
        _ => unreachable!("the table has no line that starts with {word}"),
    }
}

fn named(name: &str) -> Value {
    match name.split_once('/') {
        Some((namespace, name)) => value!({"namespace": namespace, "name": name}),
        None => value!({"name": name}),
    }
}

fn reference(text: &str) -> Value {
    let (kind, name) = text.split_once(' ').expect("a reference has a kind and a name");
    let mut reference = named(name);
    reference.set("kind", kind);
    if kind != "ServiceAccount" {
        reference.set("apiGroup", GROUP);
    }
    reference
}

/// A stored standard object with what it lacks, if it lacks anything and has not opted out. What was added to it stays.
pub fn restored(standard: &Value, record: &Record) -> Result<Option<Value>> {
    if standard.label(BOOTSTRAPPING).is_none() || is_untouched(standard, record) {
        return Ok(None);
    }
    let old = stored::decode(record)?;
    let mut object = old.clone();
    restore(&mut object, standard);
    Ok((object != old && old.annotation(AUTOUPDATE) != Some("false")).then_some(object))
}

/// Whether a record is still as it was first stored. This spares a restart from parsing each object: in canonical JSON,
/// all that follows the uid is outside the metadata.
pub fn is_untouched(standard: &Value, record: &Record) -> bool {
    let mut tail = [record.uid(), "\"}"].concat().into_bytes();
    for (name, field) in standard.entries().iter().filter(|(name, _)| *name != "metadata") {
        tail.push(b',');
        json::write_entry(name, field, &mut tail);
    }
    tail.push(b'}');
    record.body().ends_with(&tail) && standard.labels().entries().keys().all(|key| record.label(key).is_some())
}

fn restore(object: &mut Value, standard: &Value) {
    for path in ["metadata.labels", "metadata.annotations"] {
        let own = object.entry(path).make_object();
        for (key, value) in standard.at(path).entries().iter() {
            if !own.contains_key(key) {
                own.insert(key, value);
            }
        }
    }
    if object["roleRef"] != standard["roleRef"] {
        // The binding's subjects were given another role, and must not gain this one.
        object.copy_from(standard, "roleRef");
        object.take("subjects");
    }
    if !standard.has("aggregationRule") {
        object.take("aggregationRule");
    }
    for path in ["subjects", "aggregationRule.clusterRoleSelectors"] {
        for item in standard.at(path).items() {
            if !object.at(path).items().contains(item) {
                object.push(path, item);
            }
        }
    }
    let held = PolicyRule::all_in(object);
    for rule in uncovered(&Vec::from_iter(&held), &PolicyRule::all_in(standard), usize::MAX).unwrap_or_default() {
        object.push("rules", rule.to_value());
    }
}
