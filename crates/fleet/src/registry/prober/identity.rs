//! Whether the cluster that answers is the one that a Cluster stands for.
//!
//! A Cluster keeps the id that it first had. Only the uid of `kube-system` can show that another cluster answers, since
//! a member may move to a new URL, and its credential may gain or lose the right to read that namespace.

use roadstead_kinds::roadstead::cluster::{CLUSTERS, kube_system_uid};
use roadstead_model::{Str, Value};
use roadstead_store::{Scope, Snapshot, stored};

use super::connection::ProbeFailure;
use crate::{Member, Outage};

/// What a probe shows of the cluster that answers.
#[derive(Clone, PartialEq)]
pub enum ObservedIdentity {
    /// The uid of its `kube-system` namespace.
    Uid(Str),
    /// The server's URL, because the credential may not read `kube-system`.
    Url(Str),
}

impl ObservedIdentity {
    fn id(&self) -> &Str {
        match self {
            Self::Uid(id) | Self::Url(id) => id,
        }
    }

    /// Fails if the cluster that answered is known not to be the member.
    pub fn check(&self, member: &Member) -> Result<(), ProbeFailure> {
        match self {
            Self::Uid(uid) if !member.kube_system.is_empty() && member.kube_system != *uid => Err(other_cluster(uid)),
            _ => Ok(()),
        }
    }

    /// Fails if another Cluster's status has this id. The earlier Cluster keeps it, so a newcomer never displaces a
    /// member, on any replica. `rival` names a member that this replica has found to have the id, and whose status may
    /// not say so yet.
    pub fn check_claim(&self, snapshot: &Snapshot, name: &str, rival: Option<&str>) -> Result<(), ProbeFailure> {
        let records: Vec<_> = snapshot.scan(&Scope::resource(CLUSTERS), None).filter(|it| !it.is_deleting()).collect();
        let clusters: Vec<&Value> = records.iter().filter_map(|record| stored::cached(record).ok()).collect();
        let has_it = |cluster: &&&Value| {
            let id = self.id().as_str();
            cluster.at("status.id").str() == id || kube_system_uid(cluster) == id
        };
        let holder = clusters.iter().find(has_it).map(|cluster| cluster.name());
        let Some(other) = holder.filter(|holder| *holder != name).or(rival) else { return Ok(()) };

        // A duplicate is no member, so the objects of one that has been a member would pass for deleted.
        let was_member = clusters.iter().any(|cluster| cluster.name() == name && cluster.has("status.id"));
        let reason = if was_member { Outage::WRONG_CLUSTER } else { Outage::DUPLICATE };
        Err((reason, format!("it is the same cluster as {other:?}")))
    }

    /// Whether a member is in touch with this cluster.
    pub fn is_of(&self, member: &Member) -> bool {
        member.outage().is_none() && [&member.id, &member.kube_system].contains(&self.id())
    }

    /// Gives the member its id and the uid of its `kube-system`, where it has none yet.
    pub fn pin(&self, member: &mut Member) {
        if member.id.is_empty() {
            member.id = self.id().clone();
        }
        if let Self::Uid(uid) = self
            && member.kube_system.is_empty()
        {
            member.kube_system = uid.clone();
        }
    }
}

/// The outage of a member in whose place the cluster with this id answers.
pub fn other_cluster(id: &str) -> ProbeFailure {
    let advice = "if it was rebuilt, delete the Cluster and add it again";
    (Outage::WRONG_CLUSTER, format!("it leads to another cluster, with the id {id}; {advice}"))
}
