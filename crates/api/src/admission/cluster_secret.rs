//! Whoever writes a Cluster gets the use of its Secret, so they must be allowed to read that.

use roadstead_kinds::roadstead::cluster::secret_of;
use roadstead_model::Value;
use roadstead_store::Txn;

use super::{Operation, Plugin, Request};
use crate::Result;
use crate::authz::Attributes;

pub(super) struct ClusterSecret;

impl Plugin for ClusterSecret {
    fn applies(&self, request: &Request<'_>) -> bool {
        request.is("roadstead.dev", "clusters") && request.operation != Operation::Delete
    }

    fn validate(&self, request: &Request<'_>, cluster: &Value, _: &mut Txn) -> Result<()> {
        let (namespace, name) = secret_of(cluster);
        let asked =
            Attributes { verb: "get", version: "v1", resource: "secrets", namespace, name, ..Default::default() };
        let allowed = request.api.authorize(&request.call.user, &asked);
        allowed.map_err(|refusal| {
            request.forbid(cluster, format_args!("it needs the right to read its Secret: {refusal}"))
        })
    }
}
