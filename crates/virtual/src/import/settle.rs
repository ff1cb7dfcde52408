//! The end of an import. The controllers make their few changes before anyone can look, so that a reset does not have
//! them made again.

use std::time::Duration;

use roadstead_api::{Api, Result};
use roadstead_control::{Outlook, outlook};
use roadstead_model::Value;
use roadstead_store::Txn;
use tokio::time::{sleep, timeout};

use super::load::Loader;
use super::notes::one_line;
use super::stage::{MAX_MESSAGE_BYTES, NOTES, advance};
use super::{ImportStage, Notes};
use crate::lifecycle::{Instance, RunningApi};
use crate::stored::{ClusterState, Progress};
use crate::{VirtualCluster, VirtualClusters, kind};

/// How long a cluster must go unwritten to count as settled. Tasks other than controllers pause for less than this.
const QUIET: Duration = Duration::from_millis(250);

/// How long the controllers have. They do the rest once the cluster is served.
const PATIENCE: Duration = Duration::from_secs(60);

impl VirtualClusters {
    pub(super) async fn settle(&self, leader: &Api, cluster: &VirtualCluster) -> Result<()> {
        let mut notes = cluster.import_notes()?;
        Loader::open(self, cluster, ImportStage::Settling).await?.fill_gaps(&mut notes).await?;

        // It is assembled only now, as it takes its Service range from the store.
        let instance = self.open(cluster).await?;
        let api = RunningApi(self.assemble(&instance, cluster, Some(leader.clone()))?);
        api.0.start().await?;
        if timeout(PATIENCE, until_settled(&api.0, &instance)).await.is_err() {
            notes.add(format_args!("the controllers were still at work after {} s", PATIENCE.as_secs()));
        }
        drop(api);
        self.freeze(leader, cluster, &instance, &notes).await
    }

    /// Makes the cluster as it is now the one that a reset returns to, and lets requests in.
    async fn freeze(&self, leader: &Api, cluster: &VirtualCluster, instance: &Instance, notes: &Notes) -> Result<()> {
        instance.guest.discard();
        let image = instance.guest.capture();
        if cluster.state().overlay.is_none() {
            self.reset_ephemeral(cluster, Some(image.clone())).await?;
        }

        let change_state = |state: &mut ClusterState, txn: &mut Txn| {
            state.overlay = state.overlay.as_ref().map(|overlay| self.0.guests.stage_freeze(overlay, txn));
            (state.is_importing, state.import_stage) = (false, ImportStage::default());
            state.progress = Progress::default();
        };
        let message = one_line(&notes.iter().collect::<Vec<_>>().join("; "), MAX_MESSAGE_BYTES);
        let describe = |object: &mut Value| {
            kind::set_ready(object, true, "Imported", &message, leader.now());
            kind::set_size(object, image.snapshot(), image.used_bytes());
            object.set(NOTES, notes.to_value());
        };
        advance(leader, cluster, ImportStage::Settling, change_state, describe).await.map(drop)
    }
}

async fn until_settled(api: &Api, instance: &Instance) {
    loop {
        instance.note_use();
        let revision = api.store().revision();
        sleep(QUIET).await;
        if matches!(outlook(api).await, Outlook::Idle(_)) && api.store().revision() == revision {
            return;
        }
    }
}
