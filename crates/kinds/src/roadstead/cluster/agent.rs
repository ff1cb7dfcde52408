//! `spec.agent` of a Cluster: a member that dials in.

use std::ops::RangeInclusive;

use roadstead_model::{Cursor, Value};

/// How long a credential is good for unless the Cluster says otherwise: 90 days.
const DEFAULT_LIFETIME_SECONDS: i64 = 90 * 24 * 3600;

/// How long a credential may be good for: up to ten years.
pub const LIFETIME_SECONDS: RangeInclusive<i64> = 5..=3650 * 24 * 3600;

/// Whether a Cluster's member is reached through its agent.
pub fn dials_in(cluster: &Value) -> bool {
    cluster.at("spec.agent").is_set()
}

/// The hash of the credential that a Cluster's agent has joined with. It is empty if no agent may connect.
pub fn credential_hash(cluster: &Value) -> &str {
    cluster.at("spec.agent.credentialHash").str()
}

/// For how many seconds after it was issued a credential of a Cluster's agent is good.
pub fn credential_lifetime(cluster: &Value) -> i64 {
    cluster.at("spec.agent.credentialLifetimeSeconds").as_int().unwrap_or(DEFAULT_LIFETIME_SECONDS)
}

pub(super) fn validate(cluster: Cursor<'_>) {
    for other in ["spec.kubeconfigSecret", "spec.virtualCluster"] {
        cluster.field(other).absent("may not be given beside spec.agent");
    }
    if let Some(hash) = cluster.field("spec.agent.credentialHash").present() {
        let is_digest = hash.str().len() == 64 && hash.str().bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'));
        if !is_digest {
            // The value is not shown, since it may be the credential itself.
            hash.forbidden("must be 64 hexadecimal digits, as `roadstead join --agent` writes them");
        }
    }
    if let Some(lifetime) = cluster.field("spec.agent.credentialLifetimeSeconds").present() {
        lifetime.within(LIFETIME_SECONDS);
    }
}
