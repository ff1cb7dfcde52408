//! What is stored of a member's objects: enough to name and select each, and nothing that could hold a Secret's value.

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;
use roadstead_model::{Str, Value, json};
use roadstead_store::{CommitError, Key, Record, Revision, Snapshot};

use super::Backlog;
use super::batch::Batch;
use super::journal::{self, Journal};
use crate::mirror::entry::Mirrored;
use crate::mirror::{Knowledge, Mirror};
use crate::{ApiResource, Member};

/// Annotations are left out: several tools copy the whole object into one.
const KEPT_METADATA: [&str; 8] =
    ["creationTimestamp", "deletionTimestamp", "finalizers", "labels", "name", "namespace", "ownerReferences", "uid"];
/// Where the metadata starts in a record's body.
const METADATA_AT: usize = r#"{"metadata":"#.len();
/// More than most entries take.
const USUAL_BYTES: usize = 1024;

/// The changes of one mirror that its journals do not have yet.
#[derive(Default)]
pub(crate) struct Unsaved {
    by_cluster: Mutex<HashMap<Str, UnsavedChanges>>,
    pub backlog: Backlog,
}

/// Which of one member's objects are to be written to its journal.
pub(super) enum UnsavedChanges {
    Of(HashSet<Key>),
    Everything,
}

impl Unsaved {
    /// Changes a record by `write`, which gives it `version` or a later one. The change is noted unless it leaves what
    /// is stored as it is.
    pub fn change(&self, old: Option<&Record>, new: Option<&Record>, version: Revision, write: impl FnOnce()) {
        let record = match (old, new) {
            (Some(old), Some(new)) if summary(old) == summary(new) => return write(),
            (Some(record), _) | (_, Some(record)) => record,
            (None, None) => return,
        };
        // Locked until the mirror has the change, since the journal's line is made from the mirror.
        let mut by_cluster = self.by_cluster.lock();
        let changes = by_cluster.entry(record.place().1.into()).or_insert_with(|| UnsavedChanges::Of(HashSet::new()));
        if let UnsavedChanges::Of(keys) = changes {
            keys.insert(record.key().clone());
        }
        self.backlog.note(version);
        write();
    }

    pub fn note_everything(&self, cluster: &str) {
        let mut by_cluster = self.by_cluster.lock();
        by_cluster.insert(cluster.into(), UnsavedChanges::Everything);
        self.backlog.note_for_all();
    }

    pub(super) fn begin_write(&self) -> HashMap<Str, UnsavedChanges> {
        let mut by_cluster = self.by_cluster.lock();
        self.backlog.begin_write();
        std::mem::take(&mut by_cluster)
    }
}

pub(super) fn journal(member: &Member, api_resource: &ApiResource) -> Journal {
    let ApiResource { version, plural, kind, .. } = api_resource;
    Journal::new(member, &format!("objects/{plural}.{}.{}/{kind}", version.version, version.group))
}

/// What is stored of a member's objects. Each has its `metadata` as the fleet shows it, and its selectable `fields`.
pub(crate) fn recall_objects(
    snapshot: &Snapshot,
    member: &Member,
    api_resource: &ApiResource,
) -> (Knowledge, impl Iterator<Item = Value> + use<>) {
    let journal = journal(member, api_resource);
    let knowledge = match journal.head(snapshot) {
        None => Knowledge::Nothing,
        Some(head) if head.is_complete() => Knowledge::Complete,
        Some(_) => Knowledge::Lost,
    };
    (knowledge, journal.entries(snapshot).map(|(_, summary)| summary))
}

pub(super) async fn save(
    mirror: &Mirror,
    member: &Member,
    changes: UnsavedChanges,
    batch: &mut Batch<'_>,
) -> Result<(), CommitError> {
    let journal = journal(member, &mirror.api_resource);
    let head = journal.head(&batch.snapshot());
    let objects = mirror.store.snapshot();
    let scope = Mirror::scope_of(member.name());
    let count = objects.count(&scope, None);
    let mut lines = Vec::new();
    if let (Some(head), UnsavedChanges::Of(keys)) = (head.filter(|head| head.takes_changes(count)), changes) {
        for key in keys {
            lines.push(line(&key, objects.get(&key).as_ref()));
            tokio::task::coop::consume_budget().await;
        }
        return journal.append(head, &lines, batch).await;
    }

    if head.is_some_and(|head| !head.is_complete()) && !batch.has_room_for(count * USUAL_BYTES) {
        return journal.abandon(head, batch).await;
    }
    for record in objects.scan(&scope, None) {
        lines.push(line(record.key(), Some(&record)));
        tokio::task::coop::consume_budget().await;
    }
    journal.rewrite(head, &lines, batch).await
}

fn line(key: &Key, record: Option<&Record>) -> Vec<u8> {
    let summary = record.map_or_else(|| b"null".to_vec(), summary);
    journal::line(&format!("{}/{}", key.namespace, key.name), &summary)
}

/// What a journal keeps of an object. It is copied from the record's text, which is not parsed.
fn summary(record: &Record) -> Vec<u8> {
    let body = record.body();
    let mut out = br#"{"metadata":{"#.to_vec();
    let separate = |out: &mut Vec<u8>| {
        if out.last() != Some(&b'{') {
            out.push(b',');
        }
    };
    for (name, value) in json::members(body, METADATA_AT) {
        if KEPT_METADATA.iter().any(|kept| kept.as_bytes() == name) {
            separate(&mut out);
            out.extend([b"\"", name, b"\":", &body[value]].into_iter().flatten());
        }
    }
    out.extend_from_slice(br#"},"fields":{"#);
    for (name, value) in record.own_fields() {
        separate(&mut out);
        json::write_string(name, &mut out);
        out.push(b':');
        json::write_string(value, &mut out);
    }
    out.extend_from_slice(b"}}");
    out
}
