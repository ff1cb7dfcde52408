//! The leader's part of an import: reading a member or awaiting an upload, and settling. Its stage is stored, so the next leader takes over.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use roadstead_api::{Api, Result};
use roadstead_model::{Status, Str};
use roadstead_store::Scope;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::ImportStage;
use super::load::is_over;
use crate::kind::{Origin, VIRTUAL_CLUSTERS};
use crate::{VirtualCluster, VirtualClusters};

/// How many members are read at a time, and how many imports settle. The others wait for their turn.
const AT_ONCE: usize = 4;

/// How long to wait when the host's store refuses.
const RETRY: Duration = Duration::from_secs(1);

/// The imports of one term of a leader.
#[derive(Clone)]
pub(crate) struct ImportTasks(Arc<Shared>);

struct Shared {
    clusters: VirtualClusters,
    leader: Api,
    /// The uids of the clusters that have a task.
    running: Mutex<HashSet<Str>>,
    reading: Semaphore,
    settling: Semaphore,
}

impl ImportTasks {
    pub fn new(clusters: VirtualClusters, leader: Api) -> Self {
        let (reading, settling) = (Semaphore::new(AT_ONCE), Semaphore::new(AT_ONCE));
        Self(Arc::new(Shared { clusters, leader, running: Mutex::default(), reading, settling }))
    }

    /// Starts a task for a cluster whose import waits for the leader, unless it has one.
    pub fn attend(&self, cluster: &VirtualCluster) {
        let has_work = cluster.import_stage().is_some_and(|stage| stage != ImportStage::Failed);
        if !has_work || cluster.record().is_deleting() || !self.0.running.lock().insert(cluster.uid().into()) {
            return;
        }

        let (shared, cluster) = (self.0.clone(), cluster.clone());
        self.0.leader.spawn(async move {
            tokio::select! {
                biased;
                _ = shared.until(&cluster, |current| current.record().is_deleting()) => {}
                () = shared.finish_or_fail(&cluster) => {}
            }
            shared.running.lock().remove(cluster.uid());
        });
    }
}

impl Shared {
    async fn finish_or_fail(&self, cluster: &VirtualCluster) {
        let Err(failure) = self.finish(cluster.clone()).await else { return };
        tracing::info!(cluster = %cluster.record().key(), error = ?failure.message, "an import has failed");
        while self
            .clusters
            .fail_import(&self.leader, cluster, &failure.message)
            .await
            .is_err_and(|it| !it.is_conflict())
        {
            sleep(RETRY).await;
        }
    }

    async fn finish(&self, mut cluster: VirtualCluster) -> Result<()> {
        let spec = cluster.spec.clone();
        if cluster.import_stage() == Some(ImportStage::Loading) {
            cluster = if let Origin::Member(member) = &spec.origin {
                let _turn = self.reading.acquire().await;
                self.clusters.read_member(&self.leader, &cluster, member).await?
            } else {
                self.until_uploaded(cluster).await?
            };
        }
        let _turn = self.settling.acquire().await;
        self.clusters.settle(&self.leader, &cluster).await
    }

    /// Fails if the uploader has gone. Each of its batches changes the cluster's status.
    async fn until_uploaded(&self, mut cluster: VirtualCluster) -> Result<VirtualCluster> {
        let patience = self.clusters.0.settings.upload_patience;
        let abandoned = |_| Status::timeout(format_args!("its uploader has sent nothing for {} s", patience.as_secs()));
        while cluster.import_stage() == Some(ImportStage::Loading) {
            let has_changed = |current: &VirtualCluster| current.record() != cluster.record();
            cluster =
                timeout(patience, self.until(&cluster, has_changed)).await.map_err(abandoned)?.ok_or_else(is_over)?;
        }
        Ok(cluster)
    }

    /// Returns a cluster once this is true of it, or `None` once it is gone.
    async fn until(&self, cluster: &VirtualCluster, holds: impl Fn(&VirtualCluster) -> bool) -> Option<VirtualCluster> {
        let store = self.leader.store();
        let scope = Scope::resource(VIRTUAL_CLUSTERS).in_namespace(cluster.namespace()).named(cluster.name());
        loop {
            let watch = store.watch(scope.clone(), store.revision());
            let current = cluster.again(&store.snapshot())?;
            if holds(&current) {
                return Some(current);
            }
            match watch {
                Ok(mut watch) => drop(watch.next().await),
                Err(_) => sleep(RETRY).await,
            }
        }
    }
}
