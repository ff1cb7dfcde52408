//! What is stored of a member itself: which cluster it is, what it serves, and whom it lets read.

use std::collections::HashMap;
use std::sync::Arc;

use roadstead_kinds::roadstead::cluster::is_url;
use roadstead_model::{GroupVersion, Str, Value, json, value};
use roadstead_store::CommitError;

use super::batch::Batch;
use super::journal::{self, Journal};
use crate::offer::root_of;
use crate::{Fleet, Member, Offer, Offered, OfferedSubresource};

/// The topic of the journal of what a member serves.
pub(super) const RESOURCES: &str = "resources";

pub(super) fn resources(member: &Member) -> Journal {
    Journal::new(member, RESOURCES)
}

pub(super) fn grants(member: &Member) -> Journal {
    Journal::new(member, "grants")
}

/// Fills in what the members have not told this process.
pub(crate) fn recall_members(fleet: &Fleet) {
    let snapshot = fleet.api().store().snapshot();
    fleet.amend_members(|member| {
        if member.id.is_empty()
            && let Some(record) = journal::records(&snapshot, &format!("{}/", member.uid)).next()
        {
            member.id = record.uid().into();
            if !is_url(&member.id) {
                member.kube_system = member.id.clone();
            }
        }
        if member.offer.resources().is_empty() {
            let offered = resources(member).entries(&snapshot).filter_map(|(_, entry)| read(&entry));
            member.offer = Arc::new(Offer(offered.collect()));
        }
        member.link.decisions.recall(grants(member).entries(&snapshot));
    });
}

pub(super) async fn save_resources(member: &Member, batch: &mut Batch<'_>) -> Result<(), CommitError> {
    let entry = |it: &Offered| (format!("{}/{}", root_of(&it.version), it.plural).into(), write(it));
    save(&resources(member), member.offer.resources().iter().map(entry).collect(), batch).await
}

pub(super) async fn save_grants(member: &Member, batch: &mut Batch<'_>) -> Result<(), CommitError> {
    save(&grants(member), member.link.decisions.grants(), batch).await
}

/// Writes what it takes for a journal to hold these entries.
async fn save(journal: &Journal, entries: HashMap<Str, Value>, batch: &mut Batch<'_>) -> Result<(), CommitError> {
    let snapshot = batch.snapshot();
    let stored: HashMap<_, _> = journal.entries(&snapshot).collect();
    if stored == entries {
        return Ok(());
    }
    let line = |(key, value): (&Str, &Value)| journal::line(key, &json::to_vec(value));
    match journal.head(&snapshot) {
        Some(head) if head.takes_changes(entries.len()) => {
            let changed = entries.iter().filter(|(key, value)| stored.get(*key) != Some(value));
            let removed = stored.keys().filter(|key| !entries.contains_key(*key)).map(|key| (key, &Value::Null));
            let lines: Vec<_> = changed.chain(removed).map(line).collect();
            journal.append(head, &lines, batch).await
        }
        head => journal.rewrite(head, &entries.iter().map(line).collect::<Vec<_>>(), batch).await,
    }
}

fn write(offered: &Offered) -> Value {
    let below = |it: &OfferedSubresource| value!({"name": &it.name, "apiVersion": it.version.to_string(), "kind": &it.kind, "verbs": it.verbs.clone()});
    value!({
        "apiVersion": offered.version.to_string(),
        "plural": &offered.plural,
        "singular": &offered.singular,
        "kind": &offered.kind,
        "namespaced": offered.namespaced,
        "verbs": offered.verbs.clone(),
        "shortNames": offered.short_names.clone(),
        "categories": offered.categories.clone(),
        "subresources": offered.subresources.iter().map(below).collect::<Value>(),
    })
}

fn read(entry: &Value) -> Option<Offered> {
    let texts = |list: &Value| list.strs().map(Str::from).collect();
    let below = |it: &Value| {
        Some(OfferedSubresource {
            name: it["name"].str().into(),
            version: GroupVersion::parse(it["apiVersion"].str())?,
            kind: it["kind"].str().into(),
            verbs: texts(&it["verbs"]),
        })
    };
    Some(Offered {
        version: GroupVersion::parse(entry["apiVersion"].str())?,
        plural: entry["plural"].str().into(),
        singular: entry["singular"].str().into(),
        kind: entry["kind"].str().into(),
        namespaced: entry["namespaced"].is_true(),
        verbs: texts(&entry["verbs"]),
        short_names: texts(&entry["shortNames"]),
        categories: texts(&entry["categories"]),
        subresources: entry["subresources"].items().iter().filter_map(below).collect(),
    })
}
