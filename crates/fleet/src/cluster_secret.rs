//! Whoever writes a Cluster gets the use of its Secret, so they must be allowed to read that. Pausing and resuming
//! make no use of it.

use roadstead_access::authz::Attributes;
use roadstead_api::Result;
use roadstead_api::admission::{Operation, Plugin, Request};
use roadstead_kinds::roadstead::cluster::agent::dials_in;
use roadstead_kinds::roadstead::cluster::{is_pause, secret_of, virtual_cluster_of};
use roadstead_model::Value;

pub(super) struct ClusterSecret;

impl Plugin for ClusterSecret {
    fn applies(&self, request: &Request<'_>) -> bool {
        request.is("roadstead.dev", "clusters") && request.operation != Operation::Delete
    }

    fn validate(&self, request: &Request<'_>, cluster: &Value) -> Result<()> {
        let has_no_secret = virtual_cluster_of(cluster).is_some() || dials_in(cluster);
        if has_no_secret || request.old.is_some_and(|old| is_pause(cluster, old)) {
            return Ok(());
        }
        let (namespace, name) = secret_of(cluster);
        let asked =
            Attributes { verb: "get", version: "v1", resource: "secrets", namespace, name, ..Default::default() };
        let allowed = request.api.authorize(&request.call.user, &asked);
        allowed.map_err(|refusal| {
            request.forbid(cluster, format_args!("it needs the right to read its Secret: {refusal}"))
        })
    }
}
