//! How layers lie in the host.
//!
//! A layer is a *head* in `roadstead:layers`, and records in `roadstead:layer-records` that are named
//! `ID/REVISION/RESOURCE/NAMESPACE/NAME`. Both are in the namespace of the host that pays for them. Without a `REVISION`,
//! a record has the one at which the host stored it.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use compact_str::{CompactString, format_compact};
use percent_encoding::{AsciiSet, percent_decode_str, utf8_percent_encode};

use crate::{Envelope, Expect, Key, Payload, Record, Revision, Scope, Snapshot, Txn};

/// The heads of layers.
pub(crate) const LAYERS: &str = "roadstead:layers";

/// The records of all layers. They are not indexed, and a watch of every resource leaves them out.
pub const LAYER_RECORDS: &str = "roadstead:layer-records";

const ESCAPED: &AsciiSet = &AsciiSet::EMPTY.add(b'/').add(b'%');

/// The `version` of a record that hides one of a lower layer.
const TOMBSTONE: &str = "roadstead:deleted";

/// The labels of a head: the image below it, and the overlay whose guest it was saved from.
pub(super) const PARENT: &str = "parent";
pub(super) const SOURCE: &str = "source";

/// The name of a layer in its host.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LayerId {
    pub(super) namespace: CompactString,
    pub(super) id: CompactString,
}

/// What a layer is for. It is its head's `version`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum LayerKind {
    /// A guest's changes.
    Overlay,
    /// The changes of a guest that shows every record of its images at the revision of this head.
    RenumberingOverlay,
    /// An image that is being written, or on which nothing has been built yet.
    Draft,
    /// An image, which lasts as long as a layer is built on it.
    Image,
}

impl LayerKind {
    const ALL: [Self; 4] = [Self::Overlay, Self::RenumberingOverlay, Self::Draft, Self::Image];

    fn name(self) -> &'static str {
        match self {
            Self::Overlay => "overlay",
            Self::RenumberingOverlay => "renumbering-overlay",
            Self::Draft => "draft",
            Self::Image => "image",
        }
    }
}

/// What the host knows of a layer as a whole.
#[derive(Clone)]
pub(super) struct Head {
    pub kind: LayerKind,
    pub parent: Option<LayerId>,
    pub source: Option<LayerId>,
}

impl Head {
    pub fn of(record: &Record) -> Option<Self> {
        let kind = LayerKind::ALL.into_iter().find(|kind| kind.name() == record.version())?;
        let layer = |label| record.label(label)?.parse().ok();
        Some(Self { kind, parent: layer(PARENT), source: layer(SOURCE) })
    }

    pub fn find(host: &Snapshot, layer: &LayerId) -> Option<Self> {
        Self::of(&host.get(&layer.head_key())?)
    }

    pub fn encode(&self) -> Payload {
        let layers = [(PARENT, &self.parent), (SOURCE, &self.source)];
        let texts = layers.map(|(label, layer)| (label, layer.as_ref().map(LayerId::to_string)));
        let labels: Vec<_> = texts.iter().filter_map(|(label, text)| Some((*label, text.as_deref()?))).collect();
        Envelope { version: self.kind.name(), labels: &labels, ..Envelope::default() }.encode()
    }

    /// Adds the head of a new layer to a transaction. That also rewrites its parent's, so that a sweep which has just
    /// found the parent unused fails.
    pub fn stage(&self, layer: &LayerId, host: &Snapshot, txn: &mut Txn) {
        txn.require(layer.head_key(), Expect::Absent).put(layer.head_key(), self.encode());
        let Some(parent) = &self.parent else { return };
        if txn.writes().iter().any(|(key, _)| *key == parent.head_key()) {
            return;
        }
        txn.require(parent.head_key(), Expect::Exists);
        if let Some(head) = Self::find(host, parent) {
            txn.put(parent.head_key(), Self { kind: LayerKind::Image, ..head }.encode());
        }
    }
}

impl LayerId {
    pub(super) fn new(namespace: &str) -> Self {
        Self { namespace: namespace.into(), id: format_compact!("{:016x}", fastrand::u64(..)) }
    }

    /// The layer that a key of the host belongs to, if it is that of a layer's head or record.
    pub fn of(key: &Key) -> Option<Self> {
        let is_in_layer = key.resource == LAYER_RECORDS || key.resource == LAYERS;
        is_in_layer.then(|| Self { namespace: key.namespace.clone(), id: id_in(key).into() })
    }

    /// Whether the host has this layer.
    pub fn is_in(&self, host: &Snapshot) -> bool {
        host.find(LAYERS, &self.namespace, &self.id).is_some()
    }

    /// The revision of an overlay's last write, or 0 if it has had none. It reads all of its keys.
    pub fn last_write(&self, host: &Snapshot) -> Revision {
        self.records(host).map(|record| record.revision()).max().unwrap_or_default()
    }

    pub(super) fn head_key(&self) -> Key {
        Key::new(LAYERS, &self.namespace, &self.id)
    }

    /// The key that an overlay rewrites with each deletion, which would otherwise leave no trace of its revision.
    pub(super) fn tip_key(&self) -> Key {
        self.key_named(format_compact!("{}/", self.id))
    }

    /// A key that comes after all of this layer's records, and before those of the next.
    pub(super) fn end_key(&self) -> Key {
        self.key_named(format_compact!("{}0", self.id))
    }

    /// Where this layer keeps a guest's record.
    pub(super) fn key_for(&self, key: &Key, revision: Option<Revision>) -> Key {
        let mut name = CompactString::with_capacity(40 + key.resource.len() + key.namespace.len() + key.name.len());
        name.extend([&self.id, "/"]);
        if let Some(revision) = revision {
            name.push_str(itoa::Buffer::new().format(revision.0));
        }
        for part in [&key.resource, &key.namespace] {
            name.push('/');
            name.extend(utf8_percent_encode(part, ESCAPED));
        }
        name.extend(["/", &key.name]);
        self.key_named(name)
    }

    fn key_named(&self, name: CompactString) -> Key {
        Key { resource: LAYER_RECORDS.into(), namespace: self.namespace.clone(), name }
    }

    pub(super) fn holds(&self, key: &Key) -> bool {
        key.resource == LAYER_RECORDS && id_in(key) == self.id && key.namespace == self.namespace
    }

    /// The layer's records, as the host has them.
    pub(super) fn records(&self, host: &Snapshot) -> impl Iterator<Item = Record> {
        let scan = host.scan(&Scope::resource(LAYER_RECORDS), Some(&self.key_named(self.id.clone())));
        scan.take_while(|record| self.holds(record.key()))
    }
}

impl fmt::Display for LayerId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.namespace, self.id)
    }
}

impl FromStr for LayerId {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (namespace, id) = text.split_once('/').ok_or(())?;
        Ok(Self { namespace: namespace.into(), id: id.into() })
    }
}

/// The id of the layer that a head or a record belongs to.
pub(super) fn id_in(key: &Key) -> &str {
    key.name.split_once('/').map_or(&key.name, |(id, _)| id)
}

/// The guest's key for a key of a layer, and the revision that it names. `None` for an overlay's tip.
pub(super) fn key_within(key: &Key) -> Option<(Key, Option<Revision>)> {
    let mut parts = key.name.splitn(5, '/').skip(1);
    let revision = parts.next()?.parse().ok();
    let mut unescaped = || Some(percent_decode_str(parts.next()?).decode_utf8_lossy());
    let (resource, namespace) = (unescaped()?, unescaped()?);
    Some((Key::new(&resource, &namespace, parts.next()?), revision))
}

/// The resource that a record is of: for one of a layer, that within its guest.
pub(crate) fn resource_within(key: &Key) -> Cow<'_, str> {
    match key.name.split('/').nth(2).filter(|_| key.resource == LAYER_RECORDS) {
        Some(resource) => percent_decode_str(resource).decode_utf8_lossy(),
        None => Cow::Borrowed(&key.resource),
    }
}

pub(super) fn tombstone() -> Payload {
    Envelope { version: TOMBSTONE, ..Envelope::default() }.encode()
}

/// What a layer's record makes of the guest's: `None` if it hides it.
pub(super) fn content(record: &Record) -> Option<&Payload> {
    (record.version() != TOMBSTONE).then(|| record.payload())
}
