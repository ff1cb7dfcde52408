//! A resource as it is called on members.

use roadstead_api::Resource;
use roadstead_fleet::{ApiResource, ListPages};
use roadstead_model::schema::Shape;
use roadstead_model::{GroupResource, GroupVersion, Str, Value, value};
use roadstead_outbound::{ApiClient, escape};

/// How many objects a member is asked for at a time.
const PAGE: usize = 500;

pub(crate) const CLAIMS: &str = "persistentvolumeclaims";
pub(crate) const STATEFUL_SETS: &str = "statefulsets.apps";
pub(crate) const NAMESPACES: &str = "namespaces";
pub(crate) const CRDS: &str = "customresourcedefinitions.apiextensions.k8s.io";

/// Whether deleting an object of this resource destroys what its source cannot bring back.
pub(crate) fn holds_data(resource: &str) -> bool {
    [CLAIMS, "persistentvolumes", CRDS, NAMESPACES].contains(&resource)
}

/// One resource in one version. It outlives its CRD on the hub, as the copies may.
pub(crate) struct RemoteKind {
    pub api_resource: ApiResource,
    pub api_version: Str,
    /// The `resource` of its keys.
    pub stored_as: Str,
    /// The dotted path of its number of replicas, if it can be scaled.
    pub replicas: Option<Str>,
    pub shape: Option<Shape>,
    edition: Option<String>,
}

impl RemoteKind {
    pub fn of(resource: &Resource) -> Self {
        let form = &resource.form;
        Self {
            replicas: form.strategy.scale().map(|scale| scale.replicas.into()),
            shape: Some(form.shape.clone()),
            edition: resource.edition(),
            ..Self::named(form.version.clone(), &form.kind, &resource.name.resource, resource.namespaced)
        }
    }

    pub fn named(version: GroupVersion, kind: &str, plural: &str, namespaced: bool) -> Self {
        Self {
            api_version: version.to_string().into(),
            stored_as: GroupResource::new(&version.group, plural).to_string().into(),
            replicas: None,
            shape: None,
            edition: None,
            api_resource: ApiResource {
                version,
                plural: plural.into(),
                singular: Str::default(),
                kind: kind.into(),
                namespaced,
                verbs: Vec::new(),
                short_names: Vec::new(),
                categories: Vec::new(),
                subresources: Vec::new(),
            },
        }
    }

    pub fn discovered(api_resource: &ApiResource) -> Self {
        Self::named(api_resource.version.clone(), &api_resource.kind, &api_resource.plural, api_resource.namespaced)
    }

    pub fn to_value(&self) -> Value {
        let ApiResource { kind, plural, namespaced, .. } = &self.api_resource;
        value!({"apiVersion": &self.api_version, "kind": kind, "plural": plural, "namespaced": *namespaced})
    }

    pub fn from_value(stored: &Value) -> Self {
        let version = GroupVersion::parse(stored["apiVersion"].str()).unwrap_or_default();
        Self::named(version, stored["kind"].str(), stored["plural"].str(), stored["namespaced"].is_true())
    }

    /// Whether both are found at the same URL.
    pub fn is_at(&self, other: &Self) -> bool {
        (&self.stored_as, &self.api_version) == (&other.stored_as, &other.api_version)
    }

    /// Whether both are found at the same URL, and their objects are read in the same way.
    pub fn is_same(&self, other: &Self) -> bool {
        self.is_at(other) && (&self.edition, &self.replicas) == (&other.edition, &other.replicas)
    }

    /// Lists a member's objects of this resource page by page. An empty namespace means all.
    pub fn pages<'a>(&self, client: &'a ApiClient, namespace: &str, label_selector: &str) -> ListPages<'a> {
        let path =
            format!("{}?labelSelector={}&limit={PAGE}", self.api_resource.path(namespace, ""), escape(label_selector));
        ListPages::new(client, path).starting_at("")
    }

    /// An object's number of replicas, if it has one.
    pub fn replicas_of(&self, object: &Value) -> Option<i64> {
        object.at(self.replicas.as_ref()?).as_int()
    }

    /// Gives an object its `apiVersion` and `kind`, which the items of a list lack.
    pub fn stamp(&self, object: &mut Value) {
        object.set("apiVersion", &self.api_version);
        object.set("kind", &self.api_resource.kind);
    }
}
