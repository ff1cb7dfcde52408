//! `includeDependencies`: the ConfigMaps, Secrets and service accounts that a policy's workloads name.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use roadstead_api::{Resource, Target};
use roadstead_kinds::core::pod::references::names_in;
use roadstead_model::{Str, Value};
use roadstead_store::{Key, Record, Scope, stored};

use super::{Fate, HubView, SourceDigest};
use crate::ledger::{Entry, EntryState};
use crate::policy::ParsedPolicy;

/// What the ledger has in place of a label selector for a source that is selected only as a dependency.
pub(crate) const AS_DEPENDENCY: &str = "(dependency)";

/// The resources of dependencies. Claims are not among them: a copy of one is an empty volume, which must be asked for.
pub(crate) const DEPENDENCIES: [&str; 3] = ["configmaps", "secrets", "serviceaccounts"];

/// The built-in resources whose objects are pods or have a template of one.
const WORKLOADS: [&str; 8] = [
    "cronjobs.batch",
    "daemonsets.apps",
    "deployments.apps",
    "jobs.batch",
    "pods",
    "replicasets.apps",
    "replicationcontrollers",
    "statefulsets.apps",
];

/// The objects of some resources that a workload's pods name, in order and each once.
pub(crate) fn named_by(resource: &str, workload: &Value, wanted: &[&str]) -> Vec<Key> {
    let pod = match resource {
        "pods" => workload,
        "cronjobs.batch" => workload.at("spec.jobTemplate.spec.template"),
        _ => workload.at("spec.template"),
    };
    let mut keys = Vec::new();
    for resource in wanted {
        keys.extend(names_in(pod, resource).iter().map(|name| Key::new(resource, workload.namespace(), name)));
    }
    keys.sort_unstable();
    keys.dedup();
    keys
}

/// The [digest](Record::digest) that holds a workload's dependencies.
struct Dependencies(Vec<Key>);

/// The workloads of one namespace, by the objects that they name.
type Users = HashMap<Key, Vec<Record>>;

/// The [`Users`] of the namespaces that a view of the hub has been asked about, so that a look at all dependencies
/// reads each workload once.
#[derive(Clone, Default)]
pub(super) struct UsersCache(Arc<Mutex<HashMap<Str, Arc<Users>>>>);

/// How a dependency that no selected workload names is still used on a member.
pub(super) enum Use {
    /// By the copy of a workload whose fate is open.
    Kept,
    /// By the copy of a workload that has been left there.
    Orphaned,
}

impl HubView {
    /// The dependencies that an object names. There are none unless it is a workload.
    pub fn dependencies<'a>(&self, record: &'a Record) -> &'a [Key] {
        let resource = record.key().resource.as_str();
        // These are the many that controllers make, which name nothing that their owners do not.
        let is_made =
            matches!(resource, "jobs.batch" | "pods" | "replicasets.apps") && record.owners().next().is_some();
        if is_made || !self.may_hold_workloads(resource) {
            return &[];
        }
        let read = |record: &Record| {
            Dependencies(named_by(resource, &stored::decode_lean(record).unwrap_or_default(), &DEPENDENCIES))
        };
        &record.digest(read).0
    }

    fn may_hold_workloads(&self, resource: &str) -> bool {
        WORKLOADS.contains(&resource) || self.catalog.stored_as(resource).is_some_and(|it| it.crd_name().is_some())
    }

    fn users_in(&self, namespace: &str) -> Arc<Users> {
        if let Some(known) = self.users.0.lock().get(namespace) {
            return known.clone();
        }
        let mut users = Users::new();
        for (resource, _) in self.snapshot.resources().filter(|(resource, _)| self.may_hold_workloads(resource)) {
            for workload in self.snapshot.scan(&Scope::resource(resource).in_namespace(namespace), None) {
                for key in self.dependencies(&workload) {
                    users.entry(key.clone()).or_default().push(workload.clone());
                }
            }
        }
        self.users.0.lock().entry(namespace.into()).or_insert(Arc::new(users)).clone()
    }

    /// Whether a policy would take an object along with a workload, whatever its author's rights to that object.
    pub(super) fn is_dependency_of(&self, policy: &ParsedPolicy, record: &Record) -> bool {
        let key = record.key();
        if !policy.includes_dependencies || !DEPENDENCIES.contains(&key.resource.as_str()) {
            return false;
        }
        let is_selected = |workload: &Record| self.selects_workload(policy, workload);
        self.users_in(&key.namespace).get(key).is_some_and(|users| users.iter().any(is_selected))
            && SourceDigest::of(record).travels_unnamed()
    }

    fn selects_workload(&self, policy: &ParsedPolicy, workload: &Record) -> bool {
        !workload.is_deleting() && workload.owners().next().is_none() && self.grounds(policy, workload).is_some()
    }

    /// The resource of a dependency, or why the policy's author may not read it.
    pub(super) fn resolve_dependency(&self, policy: &ParsedPolicy, key: &Key) -> Result<Arc<Resource>, String> {
        let resource = self.api.builtin(&key.resource);
        let asked = Target::new(resource.clone(), &key.namespace, &key.name);
        self.api.authorize(&policy.author, &asked.attributes("get")).map_err(|refusal| refusal.message.clone())?;
        Ok(resource)
    }

    /// The dependencies of one of a policy's candidates that the policy may select with it.
    pub(super) fn dependencies_to_take(&self, policy: &ParsedPolicy, workload: &Record) -> Vec<Record> {
        if !policy.includes_dependencies {
            return Vec::new();
        }
        let readable = self.dependencies(workload).iter().filter(|key| self.resolve_dependency(policy, key).is_ok());
        readable.filter_map(|key| self.snapshot.get(key)).collect()
    }

    /// The first dependency that a policy cannot take along, and why not. A refusal does not tell whether it exists.
    pub fn withheld_dependency(&self, policy: &ParsedPolicy) -> Option<String> {
        if !policy.includes_dependencies {
            return None;
        }
        let why_not = |key: &Key| match (key.resource.as_str(), key.name.as_str()) {
            ("serviceaccounts", "default") | ("configmaps", "kube-root-ca.crt") => None,
            _ => match self.resolve_dependency(policy, key) {
                Err(refusal) => Some(refusal),
                Ok(_) => self.unnamed_kubeconfig(policy, &self.snapshot.get(key)?),
            },
        };
        let mut workloads = self.listed_candidates(policy).filter(|it| it.owners().next().is_none());
        workloads.find_map(|workload| {
            let why = self.dependencies(&workload).iter().find_map(why_not)?;
            Some(format!("spec.includeDependencies: for {}/{}: {why}", workload.key().resource, workload.key().name))
        })
    }

    /// What to say about a Secret that stays on the hub because it might be a member's credential. There is nothing to
    /// say about one that is.
    pub(super) fn unnamed_kubeconfig(&self, policy: &ParsedPolicy, record: &Record) -> Option<String> {
        let is_withheld = SourceDigest::of(record).has_kubeconfig
            && record.owners().next().is_none()
            && !self.is_credential(record)
            && self.grounds(policy, record).is_none();
        let name = &record.key().name;
        is_withheld.then(|| format!("the Secret {name:?} has the key kubeconfig, so it needs an entry of its own"))
    }

    /// Whether a copy is named by a workload that is to stay on the same member.
    pub(super) fn is_still_needed(&self, copy: &Entry) -> bool {
        if !DEPENDENCIES.contains(&copy.source.resource.as_str()) {
            return false;
        }
        let stays = |workload: &Record| {
            Entry::find(&self.snapshot, workload.key(), &copy.member)
                .is_some_and(|it| it.is_copy() && !it.ending.is_set() && matches!(self.fate(&it), Fate::Wanted))
        };
        self.users_in(&copy.source.namespace).get(&copy.source).is_some_and(|users| users.iter().any(stays))
    }

    /// Whether the member of a dependency's copy has a copy of a workload that names it.
    pub(super) fn use_of(&self, dependency: &Entry) -> Option<Use> {
        let users = self.users_in(&dependency.source.namespace);
        let copy_of = |workload: &Record| Entry::find(&self.snapshot, workload.key(), &dependency.member);
        let copies = users.get(&dependency.source)?.iter().filter_map(copy_of);
        let states: Vec<_> = copies.filter(|it| it.is_copy() && !it.is_memory()).map(|it| it.state).collect();
        if states.iter().any(|state| *state != EntryState::Left) {
            return Some(Use::Kept);
        }
        (!states.is_empty()).then_some(Use::Orphaned)
    }
}
