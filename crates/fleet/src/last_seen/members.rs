//! What is stored of a member itself: which cluster it is, what it serves, and whom it lets read.

use std::collections::HashMap;
use std::sync::Arc;

use roadstead_kinds::roadstead::cluster::is_url;
use roadstead_model::{GroupVersion, Str, Value, json, value};
use roadstead_store::CommitError;

use super::batch::Batch;
use super::journal::{self, Journal};
use crate::discovery::root_of;
use crate::{ApiResource, ApiSubresource, Discovery, Fleet, Member};

/// The topic of the journal of what a member serves.
pub(super) const RESOURCES: &str = "resources";

pub(super) fn resources(member: &Member) -> Journal {
    Journal::new(member, RESOURCES)
}

pub(super) fn grants(member: &Member) -> Journal {
    Journal::new(member, "grants")
}

/// Fills in each member's id, discovery and grants from the store, for those that this process has not reached.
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
        if member.discovery.resources().is_empty() {
            let api_resource = resources(member).entries(&snapshot).filter_map(|(_, entry)| read(&entry));
            member.discovery = Arc::new(Discovery(api_resource.collect()));
        }
        member.link.decisions.recall(grants(member).entries(&snapshot));
    });
}

pub(super) async fn save_resources(member: &Member, batch: &mut Batch<'_>) -> Result<(), CommitError> {
    let entry = |it: &ApiResource| (format!("{}/{}", root_of(&it.version), it.plural).into(), write(it));
    save(&resources(member), member.discovery.resources().iter().map(entry).collect(), batch).await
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

fn write(api_resource: &ApiResource) -> Value {
    let below = |it: &ApiSubresource| value!({"name": &it.name, "apiVersion": it.version.to_string(), "kind": &it.kind, "verbs": it.verbs.clone()});
    value!({
        "apiVersion": api_resource.version.to_string(),
        "plural": &api_resource.plural,
        "singular": &api_resource.singular,
        "kind": &api_resource.kind,
        "namespaced": api_resource.namespaced,
        "verbs": api_resource.verbs.clone(),
        "shortNames": api_resource.short_names.clone(),
        "categories": api_resource.categories.clone(),
        "subresources": api_resource.subresources.iter().map(below).collect::<Value>(),
    })
}

fn read(entry: &Value) -> Option<ApiResource> {
    let texts = |list: &Value| list.strs().map(Str::from).collect();
    let below = |it: &Value| {
        Some(ApiSubresource {
            name: it["name"].str().into(),
            version: GroupVersion::parse(it["apiVersion"].str())?,
            kind: it["kind"].str().into(),
            verbs: texts(&it["verbs"]),
        })
    };
    Some(ApiResource {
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
