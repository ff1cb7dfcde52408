//! Fetches whole objects from their members, for a request that has found only their metadata in the mirror.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use roadstead_api::Result;
use roadstead_model::{Status, Value};
use roadstead_outbound::{ApiClient, ApiError, escape};
use roadstead_store::{Envelope, Key, Record, stored};

use super::reader::MirrorReader;
use crate::Member;
use crate::mirror::Mirror;
use crate::mirror::entry::{self, Mirrored};
use crate::mirror::source::ListSource;
use crate::names::BODILESS;

/// How long a member has for each call.
const TIMEOUT: Duration = Duration::from_secs(5);
const CALLS_AT_ONCE: usize = 16;
/// How much one request may fetch.
const MAX_BYTES: usize = 256 << 20;

/// The fetching of one request's objects from one member.
struct BodyFetch<'a> {
    reader: &'a MirrorReader,
    member: &'a Member,
    client: ApiClient,
    source: ListSource,
    fetched_bytes: &'a AtomicUsize,
}

impl MirrorReader {
    /// The records with their bodies, and the members that failed. An object that has gone meanwhile is `None`; one
    /// whose member failed has only its metadata, and says so.
    pub async fn complete(&self, records: Vec<Record>) -> Result<(Vec<Option<Record>>, Vec<(Arc<Member>, Status)>)> {
        let mut thin: HashMap<&str, HashMap<&Key, &Record>> = HashMap::new();
        for record in records.iter().filter(|record| record.is_thin()) {
            thin.entry(record.place().1).or_default().insert(record.key(), record);
        }
        if thin.is_empty() {
            return Ok((records.into_iter().map(Some).collect(), Vec::new()));
        }
        let fetched_bytes = AtomicUsize::new(0);
        let members: Vec<_> = thin.keys().filter_map(|cluster| self.fleet.member(cluster)).collect();
        let outcomes = join_all(members.iter().map(|it| self.fetch(it, &thin[it.name()], &fetched_bytes))).await;
        if fetched_bytes.into_inner() > MAX_BYTES {
            let most = MAX_BYTES >> 20;
            return Err(Status::bad_request(format_args!(
                "these objects are not mirrored, and come to over {most} MiB: ask for fewer"
            )));
        }
        let mut whole = HashMap::new();
        let mut failures = Vec::new();
        for (member, outcome) in members.into_iter().zip(outcomes) {
            match outcome {
                Ok(found) => whole.extend(found.into_iter().map(|record| (record.key().clone(), record))),
                Err(failure) => {
                    self.mirror.request_resend(member.name());
                    whole.extend(thin[member.name()].values().map(|it| (it.key().clone(), bodiless(it))));
                    failures.push((member, failure));
                }
            }
        }
        let completed = |record: &Record| match record.is_thin() {
            true => {
                whole.get(record.key()).map(|it| Record::new(it.key().clone(), record.revision(), it.payload().clone()))
            }
            false => Some(record.clone()),
        };
        Ok((records.iter().map(completed).collect(), failures))
    }

    /// Fetches objects from one member. It uses the hub's own credential, since the member has allowed the user this
    /// read.
    async fn fetch(
        &self,
        member: &Member,
        wanted: &HashMap<&Key, &Record>,
        fetched_bytes: &AtomicUsize,
    ) -> Result<Vec<Record>> {
        let source = self
            .fleet
            .source(member, &self.collection.api_resource)
            .unwrap_or_else(|| ListSource::exact(&self.collection.api_resource));
        let fetch =
            BodyFetch { reader: self, member, client: member.client()?.with_timeout(TIMEOUT), source, fetched_bytes };
        self.fleet.call(member, fetch.run(wanted.clone())).await
    }
}

impl BodyFetch<'_> {
    async fn run(&self, mut wanted: HashMap<&Key, &Record>) -> Result<Vec<Record>, ApiError> {
        let namespace = &self.reader.collection.namespace;
        let mut found = Vec::new();
        let mut scope = Mirror::scope_of(self.member.name());
        scope.namespace = Some(namespace.clone()).filter(|it| !it.is_empty());
        if wanted.len() > CALLS_AT_ONCE && wanted.len() * 4 >= self.reader.mirror.store.snapshot().count(&scope, None) {
            let mut pages = self.source.pages(&self.client, namespace, "");
            while let Some(objects) = pages.next().await? {
                for object in objects {
                    let key = entry::key(self.member.name(), object.namespace(), object.name());
                    if let Some(record) = wanted.get(&key).copied().filter(|it| is_at(it, &object)) {
                        found.extend(self.record(record, object)?);
                        wanted.remove(record.key());
                    }
                }
            }
        }
        let singly: Vec<_> = wanted.into_values().map(|record| self.one(record)).collect();
        let rest: Vec<_> = stream::iter(singly).buffer_unordered(CALLS_AT_ONCE).try_collect().await?;
        found.extend(rest.into_iter().flatten());
        Ok(found)
    }

    /// Fetches one object, at the record's version if the member still has that, or else as it is now.
    async fn one(&self, record: &Record) -> Result<Option<Record>, ApiError> {
        let named = ListSource::named(record.place().0);
        let read = async |query: &str| {
            let mut pages = self.source.pages(&self.client, &record.key().namespace, query);
            Ok::<_, ApiError>(pages.next().await?.and_then(|mut objects| objects.pop()))
        };
        let mut object = read(&named).await?;
        if object.as_ref().is_none_or(|it| !is_at(record, it)) && !record.member_version().is_empty() {
            let exact =
                format!("{named}resourceVersionMatch=Exact&resourceVersion={}&", escape(record.member_version()));
            object = read(&exact).await.ok().flatten().or(object);
        }
        match object.filter(|it| it.uid() == record.uid()) {
            Some(object) => self.record(record, object),
            None => Ok(None),
        }
    }

    /// The whole record for a fetched object. `None` if the object has changed since, and is no longer selected.
    fn record(&self, thin: &Record, object: Value) -> Result<Option<Record>, ApiError> {
        let has_changed = object.resource_version() != thin.member_version();
        let payload = self.reader.encoder.encode(object, self.member, false);
        if self.fetched_bytes.fetch_add(payload.body().len(), Ordering::Relaxed) > MAX_BYTES {
            return Err(Status::too_large("too much has been fetched").into());
        }
        let record = Record::new(thin.key().clone(), thin.revision(), payload);
        let is_selected = || {
            let selectors = self.reader.collection.selection.in_cluster(self.member.name());
            selectors.is_some_and(|selectors| self.reader.selects(&selectors, &record))
        };
        Ok((!has_changed || is_selected()).then_some(record))
    }
}

/// Whether the object is the one that a record stands for. A record from the hub's store stands for any state of it.
fn is_at(record: &Record, object: &Value) -> bool {
    match record.member_version() {
        "" => record.uid() == object.uid(),
        version => version == object.resource_version(),
    }
}

/// The 503 for a request that cannot do without bodies, which a member has failed to give.
pub(super) fn only_metadata(failure: &Status) -> Status {
    Status::unavailable(format_args!("{}; the hub has only the metadata of what is asked for", failure.message))
}

/// A thin record with the annotation that tells clients that only its metadata is shown.
pub(super) fn bodiless(thin: &Record) -> Record {
    let mut object = stored::decode(thin).unwrap_or_default();
    object.set_annotation(BODILESS, "true");
    let version = thin.version();
    let uid = thin.uid();
    let body = &stored::body_of(&object);
    let envelope = Envelope { version, uid, labels: &[], fields: &[], owners: &[], deleting: false, hidden: &[], body };
    Record::new(thin.key().clone(), thin.revision(), envelope.encode())
}
