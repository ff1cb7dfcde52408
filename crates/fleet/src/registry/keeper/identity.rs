//! Whether the cluster that answers is the one that a Cluster stands for.
//!
//! A Cluster keeps the id that it first had. Only the uid of `kube-system` can show that another cluster answers, since
//! a member may move to a new URL, and its credential may gain or lose the right to read that namespace.

use roadstead_kinds::roadstead::cluster::{CLUSTERS, kube_system_uid};
use roadstead_model::{Str, Value};
use roadstead_store::{Scope, Snapshot, stored};

use super::line::Trouble;
use crate::{Member, Outage};

/// What a probe shows of the cluster that answers.
#[derive(Clone, PartialEq)]
pub enum Sighting {
    /// The uid of its `kube-system` namespace.
    Uid(Str),
    /// Only where it is: the credential may not read that namespace.
    Url(Str),
}

impl Sighting {
    fn id(&self) -> &Str {
        match self {
            Self::Uid(id) | Self::Url(id) => id,
        }
    }

    /// Fails if it is known to be of another cluster than the member.
    pub fn check(&self, member: &Member) -> Result<(), Trouble> {
        match self {
            Self::Uid(uid) if !member.kube_system.is_empty() && member.kube_system != *uid => Err(other_cluster(uid)),
            _ => Ok(()),
        }
    }

    /// Fails if another Cluster's status has this id. That one keeps it, so a newcomer never displaces a member, on any
    /// replica. `rival` is one that this replica has found the same of, and whose status may not say so yet.
    pub fn check_claim(&self, snapshot: &Snapshot, name: &str, rival: Option<&str>) -> Result<(), Trouble> {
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

    /// Fills in what was not known of the member.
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
pub fn other_cluster(id: &str) -> Trouble {
    let advice = "if it was rebuilt, delete the Cluster and join it again";
    (Outage::WRONG_CLUSTER, format!("its kubeconfig leads to another cluster, with the id {id}; {advice}"))
}
