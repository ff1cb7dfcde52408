//! What a copy lacks once its origin has been read. Left as it is, the controllers would delete objects over it.

use std::collections::BTreeSet;

use roadstead_api::{CRDS, Catalog, Result};
use roadstead_model::{GroupVersion, Str, Value, value};
use roadstead_store::{Record, Scope, Snapshot, stored};

use super::Loader;
use super::writer::Writer;
use crate::import::Notes;

impl Loader {
    /// Completes the copy. Doing so again changes nothing.
    pub(in crate::import) async fn fill_gaps(&self, notes: &mut Notes) -> Result<()> {
        let (snapshot, mut writer) = (self.api().latest().await?, self.writer());
        for (key, payload) in roadstead_builtin::implied_records(self.api(), &snapshot) {
            writer.put(key, payload).await?;
        }

        let namespaces = missing_namespaces(&snapshot);
        self.make_up("namespaces", &namespaces, namespace, &mut writer, notes).await?;
        let nodes = missing_nodes(&snapshot);
        self.make_up("nodes", &nodes, node, &mut writer, notes).await?;
        if !nodes.is_empty() {
            notes.add(
                "those nodes have no taints, zones or limits, so where pods are scheduled says nothing of the origin",
            );
        }
        let why = "usable only in the version shown, as their conversion webhooks are not called";
        notes.add_list(why, &converted_by_webhooks(&snapshot));
        self.release_dependents(&snapshot, &mut writer, notes).await?;
        writer.flush().await
    }

    async fn make_up(
        &self,
        resource: &str,
        names: &BTreeSet<Str>,
        make: fn(&str) -> Value,
        writer: &mut Writer<'_>,
        notes: &mut Notes,
    ) -> Result<()> {
        let stored = self.api().builtin(resource);
        for name in names {
            if let Ok((key, payload)) = self.encode(&stored, make(name), notes).await {
                writer.put(key, payload).await?;
            }
        }
        if !names.is_empty() {
            notes.add(format_args!(
                "made up the {resource} that objects are in but that were not read: {}",
                names.len()
            ));
        }
        Ok(())
    }

    /// Removes the references to owners that were not read, which the garbage collector would take for deleted ones.
    async fn release_dependents(&self, snapshot: &Snapshot, writer: &mut Writer<'_>, notes: &mut Notes) -> Result<()> {
        let catalog = self.api().catalog();
        let resources: Vec<_> = snapshot.resources().filter_map(|(name, _)| catalog.stored_as(name).cloned()).collect();
        for resource in resources {
            let mut released = 0;
            for record in snapshot.scan(&Scope::resource(&resource.stored_as), None) {
                if record.owners().next().is_none() {
                    continue;
                }
                tokio::task::coop::consume_budget().await;
                let mut object = resource.read(&record).await?;
                let before = object.owners().len();
                let owners = object.entry("metadata.ownerReferences").make_array();
                owners.retain(|owner| !is_absent(&catalog, snapshot, &record.key().namespace, owner));
                if owners.len() == before {
                    continue;
                }

                if owners.is_empty() {
                    object.take("metadata.ownerReferences");
                }
                object.take("metadata.resourceVersion");
                writer.put(record.key().clone(), resource.encode(&object).await?).await?;
                released += 1;
            }
            if released > 0 {
                notes.add(format_args!("{} that lose an owner which was not read: {released}", resource.name));
            }
        }
        Ok(())
    }
}

/// Whether an owner is of a known kind, and not there.
fn is_absent(catalog: &Catalog, snapshot: &Snapshot, namespace: &str, owner: &Value) -> bool {
    let group = GroupVersion::parse(owner["apiVersion"].str()).unwrap_or_default().group;
    let Some(resource) = catalog.versions_of_kind(&group, owner["kind"].str()).next() else { return false };
    if resource.namespaced && namespace.is_empty() {
        return false;
    }
    let namespace = if resource.namespaced { namespace } else { "" };
    snapshot.find(&resource.stored_as, namespace, owner["name"].str()).is_none_or(|found| owner["uid"] != found.uid())
}

/// The CRDs whose other versions need a webhook, each in its stored version, as kubectl names that: `widgets.v1.example.com`.
fn converted_by_webhooks(snapshot: &Snapshot) -> Vec<String> {
    let in_stored_version = |record: Record| {
        let crd = stored::decode_lean(&record).ok().filter(|crd| *crd.at("spec.conversion.strategy") == "Webhook")?;
        let versions = crd.at("spec.versions").items();
        let version = versions.iter().find(|version| version["storage"].is_true() && versions.len() > 1)?;
        Some([crd.at("spec.names.plural"), &version["name"], crd.at("spec.group")].map(Value::str).join("."))
    };
    snapshot.scan(&Scope::resource(CRDS), None).filter_map(in_stored_version).collect()
}

fn missing_namespaces(snapshot: &Snapshot) -> BTreeSet<Str> {
    let records = snapshot.resources().flat_map(|(resource, _)| snapshot.scan(&Scope::resource(resource), None));
    let mut used: BTreeSet<Str> = records.map(|record| record.key().namespace.as_str().into()).collect();
    used.retain(|name| !name.is_empty() && snapshot.find("namespaces", "", name).is_none());
    used
}

/// The nodes that pods are on, if none was read. The role `view` shows pods and no nodes.
fn missing_nodes(snapshot: &Snapshot) -> BTreeSet<Str> {
    if snapshot.count(&Scope::resource("nodes"), None) > 0 {
        return BTreeSet::new();
    }
    let pods = snapshot.scan(&Scope::resource("pods"), None);
    pods.filter_map(|pod| pod.field("spec.nodeName").map(Str::from)).collect()
}

fn namespace(name: &str) -> Value {
    value!({"metadata": {"name": name}, "spec": {"finalizers": ["kubernetes"]}, "status": {"phase": "Active"}})
}

fn node(name: &str) -> Value {
    let room = value!({"cpu": "10k", "memory": "40Ti", "ephemeral-storage": "100Ti", "pods": "10k"});
    let mut node = value!({
        "metadata": {"name": name, "labels": {"kubernetes.io/os": "linux"}},
        "status": {"capacity": &room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]},
    });
    // A label's value is shorter than a name may be.
    if name.len() <= 63 {
        node.set_label("kubernetes.io/hostname", name);
    }
    node
}
