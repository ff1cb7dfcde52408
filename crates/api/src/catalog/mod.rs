//! The resources that exist, as data. Routing, discovery and OpenAPI all derive from here.

mod builtin;
mod compiled;
mod custom;
mod from_crd;
mod registry;
mod remote;
mod resource;
mod runtime_config;
mod soundness;
mod storage_version;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use roadstead_kinds::CompiledKind;
use roadstead_model::schema::Types;
use roadstead_model::{Features, GroupResource, SettingsError, Str, compare_versions};

use self::custom::CustomResources;

pub(crate) use registry::{CatalogRegistry, StagedCatalog};
pub use resource::{Form, Resource, StrategyRef, Subresource};
pub(crate) use resource::{Handler, Siblings};
pub use runtime_config::RuntimeConfig;

/// What decides about the resources that are compiled in.
pub(crate) struct Blueprint<'a> {
    pub features: Features,
    pub types: Types,
    pub config: &'a RuntimeConfig,
    /// Tells whether a POST to a resource, or to its subresource of this name, runs an action.
    pub is_action: &'a dyn Fn(&GroupResource, &str) -> bool,
    /// The subresources of a resource that run an action.
    pub actions_below: &'a dyn Fn(&GroupResource) -> Vec<&'static str>,
}

/// An immutable set of resources. A change makes a new one, so a request never sees half of it.
pub struct Catalog {
    fixed: Arc<CompiledResources>,
    custom: CustomResources,
    /// The compiled-in and the custom resources together, in the order of discovery. Sorted on first use.
    in_order: OnceLock<Vec<Arc<Resource>>>,
}

/// The resources that no CRD can change.
struct CompiledResources {
    /// The resources, in the order of discovery.
    resources: Vec<Arc<Resource>>,
    by_plural: HashMap<Str, Vec<Arc<Resource>>>,
    by_stored_name: HashMap<Str, Arc<Resource>>,
}

impl Catalog {
    /// The resources that are compiled in: those of Kubernetes, and these further kinds.
    pub(crate) fn compile(kinds: &[CompiledKind], blueprint: &Blueprint<'_>) -> Result<Self, SettingsError> {
        let mut resources = builtin::resources(blueprint);
        resources.extend(compiled::resources(kinds, blueprint)?);
        blueprint.config.check(&resources)?;
        Ok(Self::new(resources.into_iter().map(Arc::new).collect()))
    }

    pub(crate) fn new(resources: Vec<Arc<Resource>>) -> Self {
        let mut by_plural: HashMap<_, Vec<_>> = HashMap::new();
        let mut by_stored_name = HashMap::new();
        for resource in &resources {
            if resource.served {
                by_plural.entry(resource.name.resource.clone()).or_default().push(resource.clone());
            }
            if resource.view.is_none() {
                by_stored_name.insert(resource.stored_as.clone(), resource.clone());
            }
        }
        let fixed = Arc::new(CompiledResources { resources, by_plural, by_stored_name });
        Self { fixed, custom: CustomResources::default(), in_order: OnceLock::new() }
    }

    /// A copy of this catalog in which the named CRDs have other resources. The rest is shared, so the cost depends
    /// only on the number of changes.
    pub(crate) fn with(&self, changes: impl IntoIterator<Item = (Str, Vec<Arc<Resource>>)>) -> Self {
        let mut custom = self.custom.clone();
        changes.into_iter().for_each(|(crd, resources)| custom.replace(&crd, resources));
        Self { fixed: self.fixed.clone(), custom, in_order: OnceLock::new() }
    }

    /// This catalog without the other groups.
    #[must_use]
    pub fn only(&self, group: &str) -> Self {
        let fixed = self.fixed.resources.iter().filter(|it| it.name.group == group);
        Self { custom: self.custom.only(group), ..Self::new(fixed.cloned().collect()) }
    }

    /// Puts all resources in the order of discovery. Custom resources in a compiled-in group join that group, and the
    /// other groups follow.
    fn sort(&self) -> Vec<Arc<Resource>> {
        let (mut all, mut custom) = (self.fixed.resources.clone(), self.custom.all().cloned().collect::<Vec<_>>());
        custom.sort_unstable_by(|a, b| discovery_order(a, b));
        let groups: HashSet<_> = self.fixed.resources.iter().map(|it| &it.name.group).collect();
        for resource in custom.extract_if(.., |it| groups.contains(&it.name.group)) {
            let last = (all.iter().rposition(|it| it.form.version == resource.form.version))
                .or_else(|| all.iter().rposition(|it| it.name.group == resource.name.group));
            all.insert(last.map_or(0, |last| last + 1), resource);
        }
        all.extend(custom);
        all
    }

    /// Every resource, served or not.
    pub(crate) fn all(&self) -> &[Arc<Resource>] {
        self.in_order.get_or_init(|| self.sort())
    }

    /// The resources of a group, served or not.
    pub(crate) fn in_group(&self, group: &str) -> impl Iterator<Item = &Arc<Resource>> {
        self.all().iter().filter(move |resource| resource.name.group == group)
    }

    /// The served resource with this group, version and plural.
    pub fn find(&self, group: &str, version: &str, plural: &str) -> Option<&Arc<Resource>> {
        self.served_as(group, plural).find(|it| it.form.version.version == version)
    }

    /// The served resources that show the same objects as this one, itself included.
    pub fn versions_of(&self, resource: &Resource) -> impl Iterator<Item = &Arc<Resource>> {
        let fixed = self.fixed.by_plural.get(&resource.name.resource).into_iter().flatten();
        let custom = self.custom.named(&resource.name.group, &resource.name.resource).iter().filter(|it| it.served);
        fixed.chain(custom).filter(|it| it.stored_as == resource.stored_as)
    }

    /// The resources of a kind in a group, whether or not they are served.
    pub fn versions_of_kind<'a>(&'a self, group: &str, kind: &str) -> impl Iterator<Item = &'a Arc<Resource>> {
        let fixed = self.fixed.resources.iter().filter(move |it| it.form.kind == kind && it.name.group == group);
        fixed.chain(std::iter::once_with(move || self.custom.of_kind(group, kind)).flatten())
    }

    fn served_as<'a>(&'a self, group: &str, plural: &str) -> impl Iterator<Item = &'a Arc<Resource>> {
        let fixed = self.fixed.by_plural.get(plural).into_iter().flatten().filter(move |it| it.name.group == group);
        let custom = std::iter::once_with(move || self.custom.named(group, plural)).flatten();
        fixed.chain(custom.filter(|it| it.served))
    }

    /// The resource of a kind, as an owner reference names it, whether or not it is served.
    pub fn of_kind(&self, api_version: &str, kind: &str) -> Option<&Arc<Resource>> {
        let group = api_version.split_once('/').map_or("", |(group, _)| group);
        self.versions_of_kind(group, kind).find(|it| it.form.api_version == api_version)
    }

    /// The resource whose records have this name in the store, in their version, whether or not it is served.
    pub fn stored_as(&self, name: &str) -> Option<&Arc<Resource>> {
        self.fixed.by_stored_name.get(name).or_else(|| self.custom.stored_as(name))
    }

    /// The served resources. Those of one group, and within it of one version, are together, the preferred version first.
    pub fn served(&self) -> impl Iterator<Item = &Arc<Resource>> + Clone {
        self.all().iter().filter(|resource| resource.served)
    }
}

/// The order of resources that have no stated priority: by group, the most mature version first, then by plural.
pub(crate) fn discovery_order(a: &Resource, b: &Resource) -> std::cmp::Ordering {
    let by_version = || compare_versions(&a.form.version.version, &b.form.version.version);
    a.name.group.cmp(&b.name.group).then_with(by_version).then_with(|| a.name.resource.cmp(&b.name.resource))
}
