//! `virtualclusters/reset`: back to how it was made.

use roadstead_api::{Answer, Api, Attempt, Call, Result, Target};
use roadstead_model::{GroupResource, Status, Value, value};
use roadstead_store::{Priority, Txn, stored};

use crate::kind::VIRTUAL_CLUSTERS;
use crate::stored::Progress;
use crate::{VirtualCluster, VirtualClusters};

/// A uid or a `resourceVersion` in the body is a precondition, as in a pod's binding.
pub(super) async fn reset(host: &Api, call: &Call, target: &Target, body: Value) -> Result<Answer> {
    let clusters = VirtualClusters::serving(host)?;
    loop {
        let (snapshot, wanted) = (host.latest().await?, &body["metadata"]);
        let cluster = VirtualCluster::find(&snapshot, &target.namespace, &target.name)?;
        let (attempt, object) = (Attempt::new(host, call, target, &snapshot), stored::decode(cluster.record())?);
        attempt.check_preconditions(wanted["uid"].as_str(), wanted["resourceVersion"].as_str(), &object)?;
        if cluster.state().is_importing {
            let resource = GroupResource::parse(VIRTUAL_CLUSTERS);
            return Err(Status::conflict(&resource, &target.name, "its import has not finished"));
        }
        if call.dry_run || reset_once(&clusters, &cluster).await? {
            let details = value!({"name": cluster.name(), "group": "roadstead.dev", "kind": "virtualclusters"});
            return Ok(Answer::success(201, value!({"details": details})));
        }
    }
}

/// Returns `false` if the cluster has changed in the meantime.
async fn reset_once(clusters: &VirtualClusters, cluster: &VirtualCluster) -> Result<bool> {
    let Some(overlay) = &cluster.state().overlay else {
        return clusters.reset_ephemeral(cluster, None).await.map(|()| true);
    };
    let mut txn = Txn::new();
    let next = clusters.0.guests.stage_reset(overlay, &mut txn);
    cluster.stage_state(&mut txn, |state| (state.overlay, state.progress) = (Some(next), Progress::default()));
    // It frees all that the cluster has written, so a full quota or disk must not hold it up.
    txn.set_priority(Priority::Deletion);
    Ok(clusters.host().commit(txn).await?.is_some())
}
