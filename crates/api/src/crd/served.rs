//! What the versions of one custom resource share: how its objects are read from the store, and written to it.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use roadstead_model::structural::LazySchema;
use roadstead_model::{Str, Value, json};
use roadstead_store::{Expect, Key, Payload, Record, Revision, Store, Txn, stored};
use tokio_util::sync::CancellationToken;

use super::converter::CrdConverter;
use super::outline::CrdOutline;
use super::{CONVERSIONS, CRDS};
use crate::Result;
use crate::encode::encode;
use crate::webhook::OutboundPolicy;

/// About how many bytes of objects are converted together.
const BATCH_BYTES: usize = 1024 * 1024;

/// A CRD that is being served, built from one stored record of it.
pub(crate) struct ServedCrd {
    pub record: Record,
    pub conversion: Option<Record>,
    pub kind: Str,
    /// The CRD's versions, in the order of `spec.versions`.
    pub versions: Vec<CrdVersion>,
    storage: usize,
    pub epoch: Arc<Epoch>,
    pub surroundings: CrdSurroundings,
}

/// What a served CRD needs of its cluster.
#[derive(Clone)]
pub(crate) struct CrdSurroundings {
    pub store: Store,
    pub outbound: OutboundPolicy,
    pub stopping: CancellationToken,
}

/// The id of the latest epoch in this process.
static LAST_EPOCH: AtomicU64 = AtomicU64::new(0);

pub(crate) struct CrdVersion {
    pub api_version: Str,
    pub schema: Arc<LazySchema>,
    /// The schema's JSON, in the CRD's record.
    pub text: Bytes,
}

/// A period during which a CRD's spec and its Conversion stay the same.
pub(crate) struct Epoch {
    /// The revision at which the epoch began. Each write is conditional on the CRD, so a later record was pruned and
    /// defaulted by this epoch's schemas.
    pub(crate) since: Revision,
    /// What tells it from others in what is kept with a record. Clusters that share a record may repeat a revision.
    pub(crate) id: u64,
    pub(crate) converter: CrdConverter,
    /// Cancelled when the epoch ends. That ends its watches, whose clients then come back to the new schemas.
    pub(crate) retired: CancellationToken,
    ended_at: OnceLock<Revision>,
}

impl Epoch {
    pub(crate) fn end(&self, revision: Revision) {
        self.ended_at.get_or_init(|| revision);
        self.retired.cancel();
    }

    /// The revision at which the epoch ended, if it has. Its watches must still send the events up to there.
    pub fn ended_at(&self) -> Option<Revision> {
        self.ended_at.get().copied()
    }
}

/// One version of a custom resource.
pub(crate) struct CustomVersion {
    pub crd: Arc<ServedCrd>,
    pub(crate) position: usize,
}

/// Caches, as the [digest](Record::digest) of a record from an earlier epoch, whether the present schema would change
/// it. The number is twice the epoch of the last check, plus one if that epoch's schema leaves the record as it is.
#[derive(Default)]
struct SchemaCheck(AtomicU64);

impl ServedCrd {
    /// Carries over from `previous` what has not changed, and ends its epoch if anything that matters has.
    pub(crate) fn new(
        record: &Record,
        conversion: Option<&Record>,
        previous: Option<&Self>,
        surroundings: &CrdSurroundings,
    ) -> Arc<Self> {
        let (crd, mut versions) = (CrdOutline::of(record), Vec::<CrdVersion>::new());
        for declared in crd.versions() {
            let text = record.body_bytes().slice(CrdOutline::schema_place(declared));
            // Only compiled schemas are reused: one that is not compiled yet would keep the old record alive.
            let earlier = previous.iter().flat_map(|it| &it.versions).filter(|it| it.schema.is_compiled());
            let same = versions.iter().chain(earlier).find(|it| it.text == text).map(|it| it.schema.clone());
            let source = text.clone();
            let schema = same.unwrap_or_else(|| Arc::new(LazySchema::new(move || parse_schema(&source))));
            let api_version = format!("{}/{}", crd.group(), declared["name"].str()).into();
            versions.push(CrdVersion { api_version, schema, text });
        }
        let since = record.revision().max(conversion.map(Record::revision).unwrap_or_default());
        let goes_on = |previous: &&Self| {
            previous.record.uid() == record.uid()
                && CrdOutline::of(&previous.record).generation() == crd.generation()
                && previous.conversion.as_ref().map(Record::revision) == conversion.map(Record::revision)
        };
        let epoch = previous.filter(goes_on).map(|previous| previous.epoch.clone()).unwrap_or_else(|| {
            if let Some(previous) = previous {
                previous.epoch.end(since);
            }
            let (converter, retired) = (CrdConverter::choose(record, conversion), surroundings.stopping.child_token());
            let id = LAST_EPOCH.fetch_add(1, Ordering::Relaxed) + 1;
            Arc::new(Epoch { since, id, converter, retired, ended_at: OnceLock::new() })
        });
        Arc::new(Self {
            record: record.clone(),
            conversion: conversion.cloned(),
            kind: crd.at("spec.names.kind").str().into(),
            storage: crd.versions().iter().position(|it| it["storage"].is_true()).unwrap_or_default(),
            surroundings: surroundings.clone(),
            versions,
            epoch,
        })
    }

    pub(crate) fn is_made_from(&self, crd: &Record, conversion: Option<&Record>) -> bool {
        self.record.revision() == crd.revision()
            && self.conversion.as_ref().map(Record::revision) == conversion.map(Record::revision)
    }

    pub(crate) fn is_current(&self) -> bool {
        let (snapshot, name) = (self.surroundings.store.snapshot(), &self.record.key().name);
        let crd = snapshot.find(CRDS, "", name);
        crd.is_some_and(|crd| self.is_made_from(crd, snapshot.find(CONVERSIONS, "", name)))
    }

    /// Makes a write conditional on the CRD being unchanged. So no object is stored under an outdated schema, in a
    /// version that `storedVersions` has dropped, or after its CRD was deleted.
    pub fn pin(&self, txn: &mut Txn) {
        let conversion = self.conversion.as_ref().map_or(Expect::Absent, |it| Expect::At(it.revision()));
        txn.require(self.record.key().clone(), Expect::At(self.record.revision()));
        txn.require(Key::new(CONVERSIONS, "", &self.record.key().name), conversion);
    }

    pub fn version(&self, api_version: &str) -> Option<&CrdVersion> {
        self.versions.iter().find(|version| version.api_version == api_version)
    }

    pub fn storage(&self) -> &CrdVersion {
        &self.versions[self.storage]
    }

    /// A record's object in the version that it is stored in, as today's schema has it.
    pub fn decode(&self, record: &Record) -> Result<Value> {
        let mut object = stored::decode(record)?;
        object.set("kind", &self.kind);
        if let Some(version) = self.version(record.version()).filter(|_| record.revision() <= self.epoch.since) {
            version.schema.get().settle(&mut object);
        }
        Ok(object)
    }

    /// With a Conversion: carries the edits of `edited`, a copy in another version, back to `original`. `old` is the
    /// record that is to be replaced.
    pub fn convert_back(&self, edited: &Value, original: &Value, old: Option<&Record>) -> Option<Result<Value>> {
        let CrdConverter::Declarative(rules) = &self.epoch.converter else { return None };
        Some(rules.convert_back(self, edited, original, old))
    }

    /// Encodes an object of any version for the store. `old` is the record that it replaces.
    pub async fn encode(&self, object: &Value, old: Option<&Record>) -> Result<Payload> {
        let (mut object, hidden) = self.epoch.converter.store(self, object, old).await?;
        self.storage().schema.get().settle(&mut object);
        Ok(encode(&self.storage().api_version, &[], &hidden, &object))
    }
}

impl CustomVersion {
    pub fn version(&self) -> &CrdVersion {
        &self.crd.versions[self.position]
    }

    /// The `apiVersion` in which objects are stored.
    pub fn storage_version(&self) -> &str {
        &self.crd.versions[self.crd.storage].api_version
    }

    /// Whether this is the version in which objects are stored.
    pub fn is_storage(&self) -> bool {
        self.position == self.crd.storage
    }

    pub fn openapi_schema(&self) -> Value {
        parse_schema(&self.version().text)
    }

    /// A short text that changes whenever the schema does. It differs between clusters too.
    pub fn edition(&self) -> String {
        format!("{} {}", self.crd.record.uid(), CrdOutline::of(&self.crd.record).generation())
    }

    /// Whether a record's bytes are the object in this version. One from an earlier epoch is parsed to find out, once.
    pub fn is_verbatim(&self, record: &Record) -> bool {
        let (own, epoch) = (self.version(), &self.crd.epoch);
        let is_alike = |stored: &CrdVersion| epoch.converter.only_renames() && Arc::ptr_eq(&stored.schema, &own.schema);
        if record.version() != own.api_version && !self.crd.version(record.version()).is_some_and(is_alike) {
            return false;
        }
        if record.revision() > epoch.since {
            return true;
        }
        let SchemaCheck(checked) = record.digest(|_| SchemaCheck::default());
        let mut state = checked.load(Ordering::Relaxed);
        if state / 2 != epoch.id {
            let is_settled = stored::decode(record).is_ok_and(|object| own.schema.get().is_settled(&object));
            state = epoch.id * 2 + u64::from(is_settled);
            checked.store(state, Ordering::Relaxed);
        }
        state % 2 == 1
    }

    /// The records' objects in this version.
    pub async fn read(&self, mut records: &[Record]) -> Result<Vec<Value>> {
        let mut objects = Vec::with_capacity(records.len());
        while !records.is_empty() {
            let mut bytes = 0;
            let fits = |record: &&Record| {
                let had_room = bytes <= BATCH_BYTES;
                bytes += record.body().len();
                had_room
            };
            let batch;
            (batch, records) = records.split_at(records.iter().take_while(fits).count());
            objects.extend(self.crd.epoch.converter.read(&self.crd, batch, self.version()).await?);
        }
        Ok(objects)
    }

    /// Converts an object of any version to this one. `old` is the record that it is to replace.
    pub async fn convert(&self, object: Value, old: Option<&Record>) -> Result<Value> {
        self.crd.epoch.converter.convert(&self.crd, object, old, self.version()).await
    }
}

fn parse_schema(text: &[u8]) -> Value {
    json::parse_stored(text)
        .inspect_err(|error| tracing::error!(%error, "a stored schema cannot be read"))
        .unwrap_or_default()
}
