//! One member's records in a mirror. Only its reflector writes them.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use roadstead_model::Value;
use roadstead_store::{Key, Payload, Record, Revision, Scan};

use super::entry::{self, Encoder, Mirrored, RESOURCE};
use super::{Knowledge, Mirror};
use crate::{Fleet, Member, last_seen};

pub(super) struct Partition {
    pub mirror: Arc<Mirror>,
    /// The member, with the labels that the records have.
    pub member: Arc<Member>,
    pub encoder: Encoder,
    /// `--fleet-cache-size`
    pub cache_bytes: usize,
}

impl Partition {
    pub fn records(&self) -> Scan {
        self.mirror.records_of(self.member.name())
    }

    pub fn key(&self, object: &Value) -> Key {
        entry::key(self.member.name(), object.namespace(), object.name())
    }

    /// Fills the partition with the objects that the hub's store has as last seen.
    pub async fn recall(&self, fleet: &Fleet) -> Knowledge {
        let mirror = &self.mirror;
        let snapshot = fleet.api().store().snapshot();
        let (knowledge, summaries) = last_seen::recall_objects(&snapshot, &self.member, &mirror.api_resource);
        for summary in summaries {
            for field in summary["fields"].entries().keys().filter(|field| !self.encoder.has_field(field)) {
                mirror.keep_field(field).ok();
            }
            let key = Key::new(RESOURCE, summary.namespace(), summary.name());
            let record = Record::new(key.clone(), Revision(0), self.encoder.recall(summary, &self.member));
            self.pace().await;
            mirror.write(key, None, Some(&record));
        }
        knowledge
    }

    pub async fn put(&self, object: Value) {
        let key = self.key(&object);
        let old = self.remove_namesake(&object).await;
        let same = old.as_ref().filter(|old| old.member_version() == object.resource_version());
        let is_full = self.mirror.all_bytes.load(Ordering::Relaxed) >= self.cache_bytes;
        let is_thin = same.map_or(is_full || self.encoder.is_secret(), Mirrored::is_thin);
        let payload = self.encoder.encode(object, &self.member, is_thin);
        if same.is_none_or(|same| same.body() != payload.body() || same.fields().ne(payload.fields())) {
            self.write(key, old.as_ref(), Some(payload)).await;
        }
    }

    /// Removes the record under an object's name if it has another uid: watchers must see the deletion that a list does
    /// not show. Returns the record if it is of the same object.
    pub async fn remove_namesake(&self, object: &Value) -> Option<Record> {
        let mut old = self.mirror.store.snapshot().get(&self.key(object));
        if let Some(former) = old.take_if(|old| old.uid() != object.uid()) {
            self.write(former.key().clone(), Some(&former), None).await;
        }
        old
    }

    pub async fn remove(&self, key: Key) {
        let old = self.mirror.store.snapshot().get(&key);
        if let Some(old) = old {
            self.write(key, Some(&old), None).await;
        }
    }

    pub async fn remove_all_but(&self, present: &HashSet<Key>) {
        for record in self.records().filter(|record| !present.contains(record.key())) {
            self.write(record.key().clone(), Some(&record), None).await;
        }
    }

    /// Gives records new versions and the labels of `member`, so that watchers get them again.
    pub async fn reissue(&self, member: &Member, records: impl Iterator<Item = Record>) {
        for record in records {
            self.write(record.key().clone(), Some(&record), Some(record.reissued(member))).await;
        }
    }

    async fn write(&self, key: Key, old: Option<&Record>, new: Option<Payload>) {
        self.pace().await;
        let new = new.map(|payload| Record::new(key.clone(), Revision(0), payload));
        let earliest = Revision(self.mirror.store.revision().0 + 1);
        self.mirror.unsaved.change(old, new.as_ref(), earliest, || self.mirror.write(key, old, new.as_ref()));
    }

    async fn pace(&self) {
        self.mirror.counter.room().await;
        tokio::task::coop::consume_budget().await;
    }
}
