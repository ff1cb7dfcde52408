//! How a mirror stores a member's object: as a record whose body is the object as the fleet shows it. A *thin* record
//! has only the metadata. Secrets are thin, and so is whatever exceeds `--fleet-cache-size`.
//!
//! The envelope has the object's labels and selectable fields as the member knows them, and the labels of its Cluster.
//! So a change of those is a change of every record, and a watch that selects clusters needs nothing but its events.

use roadstead_kinds::Selectable;
use roadstead_model::{GroupKind, Str, Value, value};
use roadstead_store::{Envelope, Key, Payload, Record, stored};

use crate::names::{self, LAST_APPLIED};
use crate::{ApiResource, Member};

/// The resource of every key. Each mirror has a store to itself.
pub(crate) const RESOURCE: &str = "mirror";

/// The prefix of the envelope's fields that hold the labels of the Cluster.
const CLUSTER_FIELD: char = '@';

/// Makes the records of one resource.
#[derive(Clone)]
pub(crate) struct Encoder {
    pub kind: GroupKind,
    api_version: Str,
    selectable: &'static [Selectable],
    /// The selectable fields of a custom resource. A record has each even if it is empty, which tells it from an older
    /// one.
    pub custom: Vec<Str>,
}

impl Encoder {
    pub fn new(api_resource: &ApiResource, custom: Vec<Str>) -> Self {
        let version = &api_resource.version;
        let kind = &api_resource.kind;
        let strategy = roadstead_kinds::strategy(&version.group, &version.version, kind);
        Self {
            kind: GroupKind::new(&version.group, kind),
            api_version: version.to_string().into(),
            selectable: strategy.map_or(&[], |strategy| strategy.selectable()),
            custom,
        }
    }

    /// Whether this is a selectable field of a built-in kind.
    pub fn has_field(&self, field: &str) -> bool {
        self.selectable.iter().any(|it| matches!(it, Selectable::Text(name) | Selectable::Computed(name, _) | Selectable::Alias(name, _) | Selectable::Since(_, name) if *name == field))
    }

    pub fn is_secret(&self) -> bool {
        self.kind.group.is_empty() && self.kind.kind == "Secret"
    }

    /// The record of a member's object; if `is_thin`, of its metadata alone.
    pub fn encode(&self, mut object: Value, member: &Member, is_thin: bool) -> Payload {
        let built_in = self.selectable.iter().map(|field| match *field {
            Selectable::Text(path) | Selectable::Since(_, path) => (Str::from(path), Str::from(object.at(path).str())),
            // `regarding.name` is a field of its own version, while `spec.host` is only a name for another.
            Selectable::Alias(name, other) => {
                (name.into(), object.at(name).as_str().unwrap_or(object.at(other).str()).into())
            }
            Selectable::Computed(name, compute) => (name.into(), compute(&object)),
        });
        let custom = self.custom.iter().map(|path| (path.clone(), field_text(&object, path)));
        let fields = built_in.filter(|(_, value)| !value.is_empty()).chain(custom).collect();
        let version = Str::from(object.resource_version());
        names::qualify(&mut object, &self.kind, member.name());
        if is_thin {
            object = value!({"metadata": object.take("metadata")});
            object.remove_annotation(LAST_APPLIED);
        }
        self.pack(&object, fields, member, &version, is_thin)
    }

    /// The thin record of an object as it was [last seen](crate::last_seen). It has no version of its member.
    pub fn recall(&self, mut summary: Value, member: &Member) -> Payload {
        let fields = summary.take("fields").entries().iter().map(|(name, it)| (name.into(), it.str().into())).collect();
        self.pack(&summary, fields, member, "", true)
    }

    fn pack(
        &self,
        object: &Value,
        mut fields: Vec<(Str, Str)>,
        member: &Member,
        version: &str,
        is_thin: bool,
    ) -> Payload {
        fields.sort_unstable();
        fields.extend(cluster_fields(member));
        let hidden = [&[u8::from(is_thin), 0], version.as_bytes()].concat();
        let labels: Vec<_> = object.labels().entries().iter().map(|(key, value)| (key, value.str())).collect();
        let fields: Vec<_> = fields.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        let envelope = Envelope {
            version: &self.api_version,
            uid: object.uid(),
            labels: &labels,
            fields: &fields,
            owners: &[],
            deleting: object.is_deleting(),
            hidden: &hidden,
            body: &stored::body_of(object),
        };
        envelope.encode()
    }
}

/// A custom resource's field as a selector compares it.
pub(crate) fn field_text(object: &Value, path: &str) -> Str {
    match object.at(path) {
        text @ (Value::String(_) | Value::Null) => text.str().into(),
        other => other.to_string().into(),
    }
}

fn cluster_fields(member: &Member) -> impl Iterator<Item = (Str, Str)> {
    member.labels().entries().iter().map(|(key, value)| (format!("{CLUSTER_FIELD}{key}").into(), value.str().into()))
}

/// The key of a member's object.
pub(crate) fn key(cluster: &str, namespace: &str, name: &str) -> Key {
    Key::new(RESOURCE, namespace, &names::join(name, cluster))
}

/// What a mirror's records hold besides their objects.
pub(crate) trait Mirrored {
    /// The object's name in its member, and that member.
    fn place(&self) -> (&str, &str);
    fn member_version(&self) -> &str;
    fn is_thin(&self) -> bool;
    fn cluster_label(&self, key: &str) -> Option<&str>;
    /// The selectable fields of the object itself.
    fn own_fields(&self) -> impl Iterator<Item = (&str, &str)>;
    /// The same object with the member's present labels. It differs from the old in any case, so that watchers get it.
    fn reissued(&self, member: &Member) -> Payload;
}

impl Mirrored for Record {
    fn place(&self) -> (&str, &str) {
        names::split(&self.key().name).unwrap_or_default()
    }

    fn member_version(&self) -> &str {
        self.hidden().get(2..).and_then(|bytes| str::from_utf8(bytes).ok()).unwrap_or_default()
    }

    fn is_thin(&self) -> bool {
        self.hidden().first() == Some(&1)
    }

    fn cluster_label(&self, key: &str) -> Option<&str> {
        self.fields().find(|(name, _)| name.strip_prefix(CLUSTER_FIELD) == Some(key)).map(|(_, value)| value)
    }

    fn own_fields(&self) -> impl Iterator<Item = (&str, &str)> {
        self.fields().filter(|(name, _)| !name.starts_with(CLUSTER_FIELD))
    }

    fn reissued(&self, member: &Member) -> Payload {
        let of_cluster: Vec<_> = cluster_fields(member).collect();
        let own = self.own_fields();
        let mut hidden = self.hidden().to_vec();
        hidden[1] ^= 1;
        let envelope = Envelope {
            version: self.version(),
            uid: self.uid(),
            labels: &self.labels().collect::<Vec<_>>(),
            fields: &own
                .chain(of_cluster.iter().map(|(name, value)| (name.as_str(), value.as_str())))
                .collect::<Vec<_>>(),
            owners: &[],
            deleting: self.is_deleting(),
            hidden: &hidden,
            body: self.body(),
        };
        envelope.encode()
    }
}
