//! Where the way to a member comes from: its Secret, its agent, or its virtual cluster.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use roadstead_api::Api;
use roadstead_kinds::roadstead::cluster::agent::{credential_hash, dials_in};
use roadstead_kinds::roadstead::cluster::{CLUSTERS, KUBECONFIG_KEY, VIRTUAL_CLUSTERS, secret_of, virtual_cluster_of};
use roadstead_model::{Str, Value};
use roadstead_store::{Key, Snapshot, stored};

/// The resources that members are reached through.
pub(super) const SOURCES: [&str; 2] = ["secrets", VIRTUAL_CLUSTERS];

/// Leads the hub to its own virtual clusters. Their feature [provides](roadstead_api::Builder::provide) one as an
/// `Arc<dyn VirtualMembers>`.
pub trait VirtualMembers: Send + Sync {
    /// The way to a virtual cluster, or why there is none.
    fn connection(&self, hub: &Snapshot, namespace: &str, name: &str) -> Result<VirtualConnection, String>;
}

/// The way to a virtual cluster.
pub struct VirtualConnection {
    /// A kubeconfig that is good in this process only.
    pub kubeconfig: Vec<u8>,
    /// The uid of its VirtualCluster.
    pub uid: Str,
}

/// The way to a member.
#[derive(Clone, PartialEq)]
pub(super) struct MemberSource {
    /// `None` for a member that dials in.
    pub kubeconfig: Option<Vec<u8>>,
    /// The member's id, if the hub knows it without asking. Forks share the uid of `kube-system`, which cannot be theirs.
    pub id: Option<Str>,
    /// The hash of its agent's credential. What was found out under one says nothing about the next.
    credential_hash: Option<Str>,
}

/// The object that a Cluster is reached through. One with an agent needs none but itself.
pub(super) fn key_of(cluster: &Value) -> Key {
    let (resource, (namespace, name)) = match virtual_cluster_of(cluster) {
        Some(virtual_cluster) => (VIRTUAL_CLUSTERS, virtual_cluster),
        None if dials_in(cluster) => (CLUSTERS, ("", cluster.name())),
        None => ("secrets", secret_of(cluster)),
    };
    Key::new(resource, namespace, name)
}

pub(super) fn read(api: &Api, snapshot: &Snapshot, key: &Key) -> Result<MemberSource, String> {
    if key.resource == CLUSTERS {
        let cluster = snapshot.find(CLUSTERS, "", &key.name).and_then(|record| stored::cached(record).ok());
        let credential_hash = cluster.map(|cluster| credential_hash(cluster).into());
        return Ok(MemberSource { kubeconfig: None, id: None, credential_hash });
    }
    if key.resource == VIRTUAL_CLUSTERS {
        let members = api.extension::<Arc<dyn VirtualMembers>>().ok_or("this server has no virtual clusters")?;
        let VirtualConnection { kubeconfig, uid } = members.connection(snapshot, &key.namespace, &key.name)?;
        return Ok(MemberSource { kubeconfig: Some(kubeconfig), id: Some(uid), credential_hash: None });
    }
    let fault = |what: &str| format!("the Secret {}/{} {what}", key.namespace, key.name);
    let secret = snapshot.get(key).and_then(|it| stored::decode(&it).ok()).ok_or_else(|| fault("does not exist"))?;
    let text = secret["data"][KUBECONFIG_KEY].as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
    Ok(MemberSource {
        kubeconfig: Some(text.ok_or_else(|| fault("has no key \"kubeconfig\""))?),
        id: None,
        credential_hash: None,
    })
}
