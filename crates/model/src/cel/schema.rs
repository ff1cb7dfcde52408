//! The types that a structural OpenAPI schema gives its values.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use super::types::{Bounded, ListIdentity, ObjectFields, ObjectType, Type, identity};
use crate::{Features, Release, Value};

/// What a schema leaves unbounded is as large as fits in a request.
const MAX_REQUEST_BYTES: u64 = 3 * 1024 * 1024;
/// The most that fits between two quotes or brackets.
const MAX_CONTENT_BYTES: u64 = MAX_REQUEST_BYTES - 2;

/// The longest `metadata.name`, in characters.
const MAX_NAME_LENGTH: u64 = 253;

// Most fields are of one of these, so all schemas share them.
static TEXT: LazyLock<Type> = LazyLock::new(|| bounded(Type::String, MAX_CONTENT_BYTES, 2));
static INTEGER: LazyLock<Type> = LazyLock::new(|| bounded(Type::Int, 0, 1));
static BOOLEAN: LazyLock<Type> = LazyLock::new(|| bounded(Type::Bool, 0, 4));
/// Kubernetes' estimates take the keys of a map to be empty.
static KEY: LazyLock<Type> = LazyLock::new(|| bounded(Type::String, 0, 2));

impl Type {
    /// The type of the values that `schema` describes, or none if it does not say enough for rules to see them, as
    /// when it only preserves unknown fields. A resource also has `apiVersion`, `kind` and the names in its `metadata`.
    ///
    /// [`Type::field`] and [`Type::element`] lead to the types of its parts, which then need not be derived again.
    pub fn from_schema(schema: &Value, is_resource_root: bool) -> Option<Self> {
        Self::from_schema_under(schema, is_resource_root, Features::default())
    }

    /// The [same type](Self::from_schema), with the sizes from which a cluster's release estimates costs.
    pub fn from_schema_under(schema: &Value, is_resource_root: bool, features: Features) -> Option<Self> {
        derive(schema, is_resource_root, 0, features)
    }

    /// This type, but lenient about JSON types: `2.0` is then an integer, and a string in an integer's place is a
    /// string.
    pub fn lenient(&self) -> Self {
        match self {
            Self::Bounded(strict) => {
                let bare = strict.bare.lenient();
                let list = strict.list.clone();
                Self::Bounded(Arc::new(Bounded { bare, list, is_strict: false, ..**strict }))
            }
            Self::List(item) => Self::list(item.lenient()),
            Self::Map(entry) => Self::map(entry.key.clone(), entry.value.lenient()),
            Self::Object(object) => {
                let fields = object.fields.iter().map(|(name, field)| (name.clone(), field.lenient())).collect();
                Self::Object(Arc::new(ObjectType { fields, ..**object }))
            }
            other => other.clone(),
        }
    }

    /// How many values of this type fit in a request.
    pub fn max_cardinality(&self) -> u64 {
        MAX_REQUEST_BYTES / (self.min_bytes() + 1)
    }

    fn min_bytes(&self) -> u64 {
        match self {
            Self::Bounded(bounded) => bounded.min_bytes,
            _ => 1,
        }
    }
}

fn bounded(bare: Type, max_size: u64, min_bytes: u64) -> Type {
    Type::Bounded(Arc::new(Bounded { bare, max_size, min_bytes, list: ListIdentity::Ordered, is_strict: true }))
}

fn limit(schema: &Value, keyword: &str) -> Option<u64> {
    schema[keyword].as_int().map(|most| most.try_into().unwrap_or(0))
}

/// `maxLength` counts characters, which take up to four bytes.
fn max_text_bytes(schema: &Value) -> Option<u64> {
    limit(schema, "maxLength").map(|most| most.saturating_mul(4))
}

fn derive(schema: &Value, is_root: bool, place: u64, features: Features) -> Option<Type> {
    if schema["x-kubernetes-int-or-string"].is_true() {
        return Some(bounded(Type::Dyn, max_text_bytes(schema).unwrap_or(MAX_CONTENT_BYTES), 1));
    }
    let element = |keyword: &str| derive(&schema[keyword], false, identity(place), features);
    let is_resource = is_root || schema["x-kubernetes-embedded-resource"].is_true();
    Some(match schema["type"].str() {
        "boolean" => BOOLEAN.clone(),
        "integer" => INTEGER.clone(),
        "number" => bounded(Type::Double, 0, 1),
        "string" => text(schema),
        "array" => list(schema, element("items")?),
        "object" if schema["additionalProperties"].as_object().is_some() => {
            let value = element("additionalProperties")?;
            let most = limit(schema, "maxProperties").unwrap_or(MAX_CONTENT_BYTES / (value.min_bytes() + 6));
            bounded(Type::map(KEY.clone(), value), most, 2)
        }
        "object" => object(schema, is_resource, place, features),
        _ => return None,
    })
}

fn text(schema: &Value) -> Type {
    match schema["format"].str() {
        "byte" => bounded(Type::Bytes, limit(schema, "maxLength").unwrap_or(MAX_CONTENT_BYTES), 2),
        "duration" => bounded(Type::Duration, 32, 3),
        "date" => bounded(Type::Timestamp, 12, 12),
        "date-time" => bounded(Type::Timestamp, 32, 21),
        _ => {
            let most = max_text_bytes(schema).or_else(|| schema["enum"].strs().map(|word| word.len() as u64).max());
            most.map_or_else(|| TEXT.clone(), |most| bounded(Type::String, most, 2))
        }
    }
}

fn list(schema: &Value, item: Type) -> Type {
    let max_size = limit(schema, "maxItems").unwrap_or(MAX_CONTENT_BYTES / (item.min_bytes() + 1));
    let list = match schema["x-kubernetes-list-type"].str() {
        "set" => ListIdentity::Set,
        "map" => ListIdentity::Keyed(schema["x-kubernetes-list-map-keys"].strs().map(Into::into).collect()),
        _ => ListIdentity::Ordered,
    };
    Type::Bounded(Arc::new(Bounded { bare: Type::list(item), max_size, min_bytes: 2, list, is_strict: true }))
}

fn object(schema: &Value, is_resource: bool, place: u64, features: Features) -> Type {
    let required: HashSet<&str> = schema["required"].strs().collect();
    let mut fields = ObjectFields::new();
    let mut min_bytes = 2;
    for (name, property) in schema["properties"].entries().iter() {
        let Some(field) = derive(property, false, identity((place, name)), features) else { continue };
        if required.contains(name) && property["default"].is_null() {
            min_bytes += name.len() as u64 + field.min_bytes() + 4;
        }
        fields.insert(name.into(), field);
    }
    if is_resource {
        add_resource_fields(&mut fields, schema, place, features);
    }
    record(fields, place, min_bytes)
}

/// A schema's own bounds on these fields count only if it declares all of them. Otherwise they have none, except for the
/// names from 1.37 on.
fn add_resource_fields(fields: &mut ObjectFields, schema: &Value, place: u64, features: Features) {
    let is_text = |field: Option<&Type>| field == Some(&Type::String);
    let of_type = ["apiVersion", "kind"];
    let names = ["generateName", "name"];
    let metadata = fields.get("metadata");
    if of_type.iter().all(|name| is_text(fields.get(*name)))
        && names.iter().all(|name| is_text(metadata.and_then(|metadata| metadata.field(name))))
    {
        return;
    }
    fields.extend(of_type.map(|name| (name.into(), TEXT.clone())));

    // A generated name is longer than its prefix.
    let names = [("generateName", MAX_NAME_LENGTH - 1), ("name", MAX_NAME_LENGTH)].map(|(name, most)| {
        if !features.since(Release::V1_37) {
            return (name.into(), TEXT.clone());
        }
        let declared = limit(&schema.at("properties.metadata.properties")[name], "maxLength");
        (name.into(), bounded(Type::String, 4 * declared.unwrap_or(most).min(most), 2))
    });
    fields.insert("metadata".into(), record(names.into(), identity((place, "metadata")), 2));
}

fn record(fields: ObjectFields, identity: u64, min_bytes: u64) -> Type {
    let object = ObjectType { name: "selfType", identity, fields: fields.into_iter().collect(), is_of_schema: true };
    bounded(Type::Object(Arc::new(object)), 0, min_bytes)
}
