//! Notices changes to the sources that no entry of a policy names by kind: dependencies, and the objects of releases.

use std::collections::{HashMap, HashSet};

use roadstead_kinds::roadstead::cluster::CLUSTERS;
use roadstead_model::Str;
use roadstead_store::{Event, Key, Record, stored};

use crate::hub::{DEPENDENCIES, HubView, SourceDigest, recorded_release};
use crate::policy::ParsedPolicy;

/// What the policies in force have asked for, so that an event is judged without a look at each of them.
#[derive(Default)]
pub(super) struct Implied {
    /// The namespaces in which a policy includes dependencies.
    with_dependencies: HashSet<Str>,
    /// The namespaces in which a policy selects a release.
    with_releases: HashSet<Str>,
    /// The policies that select a release, by its namespace and name.
    by_release: HashMap<(Str, Str), Vec<Key>>,
    has_expressions: bool,
}

impl Implied {
    pub fn of<'a>(policies: impl Iterator<Item = &'a ParsedPolicy>) -> Self {
        let mut implied = Self::default();
        for policy in policies {
            implied.has_expressions |= policy.has_expressions();
            if policy.includes_dependencies {
                implied.with_dependencies.insert(policy.key.namespace.clone());
            }
            for rule in &policy.releases {
                implied.with_releases.insert(policy.key.namespace.clone());
                let release = (rule.namespace.clone(), rule.name.clone());
                implied.by_release.entry(release).or_default().push(policy.key.clone());
            }
        }
        implied
    }

    /// Whether an event changes a Cluster's annotations, which expressions may read.
    pub fn changes_values(&self, event: &Event) -> bool {
        let annotations =
            |record: &Option<Record>| Some(stored::cached(record.as_ref()?).ok()?.at("metadata.annotations").clone());
        self.has_expressions
            && event.key().resource == CLUSTERS
            && annotations(&event.previous) != annotations(&event.current)
    }

    /// The policies whose hooks an event may change, because it is about one of Helm's records.
    pub fn policies_concerned(&self, event: &Event) -> &[Key] {
        let release = recorded_release(event.record());
        let policies = release.and_then(|name| self.by_release.get(&(event.key().namespace.clone(), name.into())));
        policies.map_or(&[], Vec::as_slice)
    }

    /// Adds the objects that an event may have made into sources, or have changed or released.
    pub fn add_objects(&self, hub: &HubView, event: &Event, objects: &mut HashSet<Key>) {
        let key = event.key();
        let versions = || event.previous.iter().chain(&event.current);
        if self.with_releases.contains(&key.namespace) && versions().any(|record| hub.is_helms(record)) {
            objects.insert(key.clone());
        }
        if !self.with_dependencies.contains(&key.namespace) {
            return;
        }
        if DEPENDENCIES.contains(&key.resource.as_str()) {
            objects.insert(key.clone());
        }
        let is_only_status =
            |(old, new): (&Record, &Record)| SourceDigest::of(old).fingerprint == SourceDigest::of(new).fingerprint;
        let named: Vec<_> = versions().flat_map(|record| hub.dependencies(record)).collect();
        if !named.is_empty() && !event.previous.as_ref().zip(event.current.as_ref()).is_some_and(is_only_status) {
            objects.extend(named.into_iter().cloned());
        }
    }
}
