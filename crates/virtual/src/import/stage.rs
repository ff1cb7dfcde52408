//! How far an import has got, in the cluster's state and in its status.

use roadstead_api::{Api, Result};
use roadstead_model::Value;
use roadstead_store::{Priority, Store, Txn, stored};

use super::Notes;
use super::load::is_over;
use super::notes::one_line;
use crate::stored::{ClusterState, Progress};
use crate::{VirtualCluster, VirtualClusters, kind};

/// The field of a VirtualCluster that holds the notes of its import.
pub(super) const NOTES: &str = "status.importNotes";

/// The longest message of the condition `Ready`.
pub(super) const MAX_MESSAGE_BYTES: usize = 2048;

/// The stage of an import that has not finished. The cluster is served in none of them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum ImportStage {
    /// Its origin is being read.
    #[default]
    Loading,
    /// It has all its objects, and its controllers have yet to see them.
    Settling,
    /// It has been emptied, and can only be deleted.
    Failed,
}

impl ImportStage {
    /// Its name in the store. The first stage has none.
    pub fn name(self) -> Option<&'static str> {
        match self {
            Self::Loading => None,
            Self::Settling => Some("settling"),
            Self::Failed => Some("failed"),
        }
    }

    pub fn named(name: &str) -> Self {
        [Self::Settling, Self::Failed].into_iter().find(|stage| stage.name() == Some(name)).unwrap_or_default()
    }
}

impl VirtualCluster {
    /// `None` unless it has an import that has not finished.
    pub(crate) fn import_stage(&self) -> Option<ImportStage> {
        self.state().is_importing.then_some(self.state().import_stage)
    }

    pub(super) fn import_notes(&self) -> Result<Notes> {
        Ok(Notes::from_value(stored::decode_lean(self.record())?.at(NOTES)))
    }
}

/// Changes the state and the status of a cluster whose import is at `stage`, in one transaction. Returns the cluster.
pub(super) async fn advance(
    host: &Api,
    cluster: &VirtualCluster,
    stage: ImportStage,
    change_state: impl Fn(&mut ClusterState, &mut Txn),
    change_status: impl Fn(&mut Value),
) -> Result<VirtualCluster> {
    loop {
        let current = cluster.again(&host.latest().await?);
        let current = current.filter(|current| current.import_stage() == Some(stage)).ok_or_else(is_over)?;
        let (mut txn, mut state) = (Txn::new(), current.state().clone());
        change_state(&mut state, &mut txn);
        current.stage_state(&mut txn, |stored| *stored = state);
        current.stage_status(host, &mut txn, |object| {
            change_status(object);
            // The time to live begins when the cluster can be used.
            if current.spec.time_to_live.is_some() {
                object.set("status.lastUsedTime", host.now());
            }
        })?;
        if txn.is_empty() || host.commit(txn).await?.is_some() {
            return cluster.again(&host.snapshot()).ok_or_else(is_over);
        }
    }
}

impl VirtualClusters {
    /// Says in the status what the loader is doing. The import goes on if that fails.
    pub(super) async fn report_import(&self, cluster: &VirtualCluster, contents: &Store, activity: &str) {
        let host = self.host();
        let describe = |object: &mut Value| {
            kind::set_ready(object, false, "Importing", activity, host.now());
            kind::set_size(object, &contents.snapshot(), contents.used_bytes());
        };
        if let Err(error) = advance(host, cluster, ImportStage::Loading, |_, _| {}, describe).await {
            tracing::debug!(cluster = %cluster.record().key(), "cannot report on an import: {error}");
        }
    }

    /// Notes that the whole origin has been read.
    pub(super) async fn end_loading(
        &self,
        host: &Api,
        cluster: &VirtualCluster,
        notes: &Notes,
    ) -> Result<VirtualCluster> {
        let describe = |object: &mut Value| {
            kind::set_ready(object, false, "Importing", "waiting for the controllers", host.now());
            object.set(NOTES, notes.to_value());
        };
        advance(host, cluster, ImportStage::Loading, |state, _| state.import_stage = ImportStage::Settling, describe)
            .await
    }

    /// Takes a cluster back to before its first batch, for a new try.
    pub(super) async fn begin_again(&self, leader: &Api, cluster: &VirtualCluster) -> Result<VirtualCluster> {
        self.empty(leader, cluster, ImportStage::Loading, "Importing", "asking the origin for its resources").await
    }

    /// Ends an import for good, and frees what it has stored.
    pub(super) async fn fail_import(&self, leader: &Api, cluster: &VirtualCluster, cause: &str) -> Result<()> {
        let cause = one_line(cause, MAX_MESSAGE_BYTES);
        self.empty(leader, cluster, ImportStage::Failed, "ImportFailed", &cause).await.map(drop)
    }

    async fn empty(
        &self,
        leader: &Api,
        cluster: &VirtualCluster,
        next: ImportStage,
        reason: &str,
        message: &str,
    ) -> Result<VirtualCluster> {
        let cluster = &cluster.again(&leader.latest().await?).ok_or_else(is_over)?;
        let stage = cluster.import_stage().ok_or_else(is_over)?;
        if cluster.state().overlay.is_none() {
            self.reset_ephemeral(cluster, None).await?;
        }

        let change_state = |state: &mut ClusterState, txn: &mut Txn| {
            state.overlay = state.overlay.as_ref().map(|overlay| self.0.guests.stage_reset(overlay, txn));
            (state.import_stage, state.progress) = (next, Progress::default());
            // A full disk may be why it has failed.
            txn.set_priority(Priority::Deletion);
        };
        let describe = |object: &mut Value| {
            kind::set_ready(object, false, reason, message, leader.now());
            object.set("status.objects", 0);
            object.set("status.storedBytes", 0);
        };
        advance(leader, cluster, stage, change_state, describe).await
    }
}
