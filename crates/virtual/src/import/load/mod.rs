//! Storing an origin's objects as they are: with their uids, owners, times, field managers and status, and past admission.

mod gaps;
mod object;
mod writer;

use std::sync::Arc;

use roadstead_api::{Api, Resource, Result};
use roadstead_model::{Status, Value};
use roadstead_store::{Expect, Key, Payload};

use self::writer::Writer;
use super::batch::full_name;
use super::{Batch, Destination, ImportStage, Notes};
use crate::lifecycle::{Instance, RunningApi};
use crate::requests::{BINDINGS, CREATOR_BINDING};
use crate::stored::ClusterState;
use crate::{VirtualCluster, VirtualClusters};

/// How many of a batch's refused objects are named. The rest are counted.
const MAX_NAMED: usize = 3;

/// Writes to a cluster that is being imported.
pub(super) struct Loader {
    clusters: VirtualClusters,
    cluster: VirtualCluster,
    instance: Arc<Instance>,
    /// It is never started, so it makes none of the objects that the origin is about to give it.
    api: RunningApi,
    /// The cluster's state on the host, which changes when its import ends or begins again.
    fence: (Key, Expect),
}

impl Loader {
    /// Opens a cluster whose import is at this stage. Its writes fail once that is over.
    pub async fn open(clusters: &VirtualClusters, cluster: &VirtualCluster, stage: ImportStage) -> Result<Self> {
        let host = clusters.host().latest().await?;
        let cluster = cluster.again(&host).filter(|it| it.import_stage() == Some(stage)).ok_or_else(is_over)?;
        let state = host.get(&ClusterState::key(cluster.namespace(), cluster.name())).ok_or_else(is_over)?;
        drop(host);

        let instance = clusters.open(&cluster).await?;
        instance.guest.set_quota(cluster.spec.quota);
        let api = RunningApi(clusters.assemble(&instance, &cluster, None)?);
        // Another replica may have stored the CRDs.
        api.0.latest().await?;
        let fence = (state.key().clone(), Expect::At(state.revision()));
        Ok(Self { clusters: clusters.clone(), cluster, instance, api, fence })
    }

    fn api(&self) -> &Api {
        &self.api.0
    }

    fn writer(&self) -> Writer<'_> {
        Writer::new(self.api(), &self.fence)
    }

    /// The resource of a batch, if the cluster serves it and stores its objects.
    fn resource_of(&self, batch: &Batch) -> Option<Arc<Resource>> {
        let catalog = self.api().catalog();
        let resource = catalog.find(&batch.version.group, &batch.version.version, &batch.plural)?;
        resource.allows("watch").then(|| resource.clone())
    }

    async fn encode(&self, resource: &Resource, mut object: Value, notes: &mut Notes) -> Result<(Key, Payload)> {
        let stored_resource = match resource.form.is_custom() {
            true => None,
            false => self.api().compiled_catalog().stored_as(&resource.stored_as),
        };
        let stored_resource = stored_resource.map_or(resource, Arc::as_ref);

        object = object::decode(self.api(), resource, stored_resource, object, notes)?;
        object::validate(self.api(), stored_resource, &object)?;
        let key = Key::new(&resource.stored_as, object.namespace(), object.name());
        Ok((key, stored_resource.encode(&object).await?))
    }
}

impl Destination for Loader {
    async fn store(&self, batch: Batch) -> Result<Notes> {
        self.instance.note_use();
        let (name, mut notes) = (batch.resource(), Notes::default());
        let Some(resource) = self.resource_of(&batch) else {
            let (version, release) = (&batch.version.version, self.cluster.setup().release);
            notes.add(format_args!(
                "left out {name}: the copy, at Kubernetes {release}, does not store it in {version}"
            ));
            return Ok(notes);
        };

        let (mut writer, mut refused) = (self.writer(), 0);
        for object in batch.items {
            let object_name = full_name(&object);
            match self.encode(&resource, object, &mut notes).await {
                // An origin that is a virtual cluster has the binding of its own creator.
                Ok((key, _)) if key.resource == BINDINGS && key.name == CREATOR_BINDING => {}
                Ok((key, payload)) => writer.put(key, payload).await?,
                Err(refusal) => {
                    refused += 1;
                    if refused <= MAX_NAMED {
                        notes.add(format_args!("left out {name} {object_name}: {}", refusal.message));
                    }
                }
            }
            tokio::task::coop::consume_budget().await;
        }
        writer.flush().await?;

        if refused > MAX_NAMED {
            notes.add(format_args!("left out {} more {name}", refused - MAX_NAMED));
        }
        self.clusters.report_import(&self.cluster, self.instance.guest.store(), &format!("reading {name}")).await;
        Ok(notes)
    }
}

/// The answer to a write that comes too late.
pub(super) fn is_over() -> Status {
    Status::new(409, "Conflict", "the virtual cluster is not waiting for an import")
}
