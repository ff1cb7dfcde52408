//! The named schemas of one document: those that its paths refer to, and whatever these refer to in turn.

use std::collections::BTreeMap;

use roadstead_model::schema::{Shape, Types};
use roadstead_model::{Release, Str, Value, value};

use crate::descriptions::Descriptions;
use crate::{Dialect, Served, builtin, custom};

pub(crate) const META: &str = "io.k8s.apimachinery.pkg.apis.meta.v1";

/// Group, version and kind.
pub(crate) type Kind<'a> = [&'a str; 3];

pub(crate) fn kind_value([group, version, kind]: Kind<'_>) -> Value {
    value!({"group": group, "version": version, "kind": kind})
}

pub(crate) struct Definitions {
    pub(crate) dialect: Dialect,
    pub(crate) descriptions: Descriptions,
    pub(crate) types: Types,
    /// The schemas of the built-in types. One is null while it is being made, which ends the cycles among types.
    builtin: BTreeMap<Str, Value>,
    custom: Vec<(Str, Value)>,
}

impl Definitions {
    pub(crate) fn new(release: Release, dialect: Dialect) -> Self {
        Self {
            dialect,
            descriptions: Descriptions::load(),
            types: Types::of(release),
            builtin: BTreeMap::new(),
            custom: Vec::new(),
        }
    }

    /// A reference to a built-in type, whose schema `make` is asked for once.
    pub(crate) fn define(&mut self, name: &str, make: impl FnOnce(&mut Self) -> Value) -> Value {
        if !self.builtin.contains_key(name) {
            self.builtin.insert(name.into(), Value::Null);
            let mut schema = make(self);
            schema.set_default("description", self.descriptions.of_type(name));
            self.builtin.insert(name.into(), schema);
        }
        self.dialect.reference(name)
    }

    /// A reference to a type that all groups share, such as `ObjectMeta`.
    pub(crate) fn meta(&mut self, name: &str) -> Value {
        builtin::schema(&self.types.named(&format!("{META}.{name}")).expect("it is in the table"), self)
    }

    /// A reference to a built-in kind, if there is one of that name. Clients find its schema by the kind that it names.
    pub(crate) fn builtin_kind(&mut self, kind: Kind<'_>) -> Option<Value> {
        // A member of a fleet may serve a kind that the hub's release lacks.
        let shape = [self.types, Types::ANY].into_iter().find_map(|types| types.of_kind(kind[0], kind[1], kind[2]))?;
        let reference = builtin::schema(&shape, self);
        let Shape::Struct(declared) = shape else { return None };
        let schema = self.builtin.get_mut(&declared.name)?;
        let kind = kind_value(kind);
        if !schema[KINDS].items().contains(&kind) {
            schema.push(KINDS, kind);
        }
        Some(reference)
    }

    /// References to a resource's kind and to its list.
    pub(crate) fn resource(&mut self, resource: &Served) -> [Value; 2] {
        let [kind, list_kind] =
            [&resource.kind, &resource.list_kind].map(|kind| [&*resource.group, &resource.version, kind]);
        if resource.schema.is_none()
            && let Some(object) = self.builtin_kind(kind)
        {
            return [object, self.builtin_kind(list_kind).unwrap_or_default()];
        }
        let object = custom::object(resource.schema.as_ref(), self);
        let object = self.custom_kind(kind, object);
        let list = custom::list(&resource.kind, &resource.plural, object.clone(), self);
        [object, self.custom_kind(list_kind, list)]
    }

    fn custom_kind(&mut self, kind: Kind<'_>, mut schema: Value) -> Value {
        let name = kind[0].rsplit('.').chain([kind[1], kind[2]]).collect::<Vec<_>>().join(".");
        schema.set(KINDS, value!([kind_value(kind)]));
        self.custom.push((name.as_str().into(), schema));
        self.dialect.reference(&name)
    }

    /// Built-in types come last, so that a custom group that spells one of their names cannot replace them.
    pub(crate) fn finish(self) -> Value {
        Value::Object(self.custom.into_iter().chain(self.builtin).collect())
    }
}

pub(crate) const KINDS: &str = "x-kubernetes-group-version-kind";
