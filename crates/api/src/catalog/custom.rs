//! The resources that CustomResourceDefinitions add to a catalog, in maps that one catalog shares with the next.

use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use roadstead_model::Str;

use super::Resource;

/// The resources of one CRD, the most mature version first.
type CrdResources = Arc<[Arc<Resource>]>;

#[derive(Clone, Default)]
pub(super) struct CustomResources {
    /// Each CRD's resources, by group and then by plural.
    groups: OrdMap<Str, OrdMap<Str, CrdResources>>,
    /// The group, the kind and the plural of each CRD.
    kinds: OrdSet<(Str, Str, Str)>,
}

impl CustomResources {
    /// Replaces the resources of the CRD with this name, `plural.group`. An empty list removes them.
    pub fn replace(&mut self, crd: &str, mut resources: Vec<Arc<Resource>>) {
        let (plural, group) = crd.split_once('.').unwrap_or_default();
        let kind_of = |resource: &Arc<Resource>| (Str::from(group), resource.form.kind.clone(), Str::from(plural));
        let plurals = self.groups.entry(group.into()).or_default();
        if let Some(old) = plurals.remove(plural).as_deref().and_then(<[_]>::first) {
            self.kinds.remove(&kind_of(old));
        }
        resources.sort_by(|a, b| super::discovery_order(a, b));
        if let Some(new) = resources.first() {
            self.kinds.insert(kind_of(new));
            plurals.insert(plural.into(), resources.into());
        }
        if plurals.is_empty() {
            self.groups.remove(group);
        }
    }

    pub fn only(&self, group: &str) -> Self {
        let mut only = Self::default();
        for (plural, resources) in self.groups.get(group).into_iter().flatten() {
            only.replace(&format!("{plural}.{group}"), resources.to_vec());
        }
        only
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Resource>> {
        self.groups.values().flat_map(OrdMap::values).flat_map(|versions| versions.iter())
    }

    pub fn named(&self, group: &str, plural: &str) -> &[Arc<Resource>] {
        self.groups.get(group).and_then(|plurals| plurals.get(plural)).map_or(&[], |versions| versions)
    }

    pub fn of_kind<'a>(&'a self, group: &str, kind: &str) -> impl Iterator<Item = &'a Arc<Resource>> {
        let first: (Str, Str, Str) = (group.into(), kind.into(), Str::default());
        let crds = self.kinds.range(first..).take_while(move |it| it.0 == group && it.1 == kind);
        crds.flat_map(|(group, _, plural)| self.named(group, plural))
    }

    pub fn stored_as(&self, name: &str) -> Option<&Arc<Resource>> {
        let (plural, group) = name.split_once('.')?;
        let is_storage = |it: &&Arc<Resource>| it.view.is_none() && it.custom.as_ref().is_none_or(|it| it.is_storage());
        self.named(group, plural).iter().find(is_storage)
    }
}
