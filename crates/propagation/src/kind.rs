//! A resource as it is called on members.

use roadstead_api::Resource;
use roadstead_fleet::Offered;
use roadstead_model::schema::Shape;
use roadstead_model::{GroupResource, GroupVersion, Str, Value, value};

pub(crate) const CLAIMS: &str = "persistentvolumeclaims";
pub(crate) const NAMESPACES: &str = "namespaces";
pub(crate) const DEFINITIONS: &str = "customresourcedefinitions.apiextensions.k8s.io";

/// Whether deleting an object of this resource destroys what its source cannot bring back.
pub(crate) fn holds_data(resource: &str) -> bool {
    [CLAIMS, "persistentvolumes", DEFINITIONS, NAMESPACES].contains(&resource)
}

/// One resource in one version. It outlives the hub's definition of it, as the copies may.
pub(crate) struct Kind {
    pub route: Offered,
    pub api_version: Str,
    /// The `resource` of its keys.
    pub stored_as: Str,
    /// The dotted path of its number of replicas, if it can be scaled.
    pub replicas: Option<Str>,
    pub shape: Option<Shape>,
    edition: Option<String>,
}

impl Kind {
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
            route: Offered {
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

    pub fn offered(route: &Offered) -> Self {
        Self::named(route.version.clone(), &route.kind, &route.plural, route.namespaced)
    }

    pub fn to_value(&self) -> Value {
        let Offered { kind, plural, namespaced, .. } = &self.route;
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

    /// Whether their objects are also read in the same way.
    pub fn is_same(&self, other: &Self) -> bool {
        self.is_at(other) && (&self.edition, &self.replicas) == (&other.edition, &other.replicas)
    }

    /// An object's number of replicas, if it has one.
    pub fn replicas_of(&self, object: &Value) -> Option<i64> {
        object.at(self.replicas.as_ref()?).as_int()
    }

    /// Gives an object its `apiVersion` and `kind`, which the items of a list lack.
    pub fn stamp(&self, object: &mut Value) {
        object.set("apiVersion", &self.api_version);
        object.set("kind", &self.route.kind);
    }
}
