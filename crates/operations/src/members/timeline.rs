//! Noticing that the hub has gone back in time since an operation was created.
//!
//! What such an operation has done since the backup is lost, and a member cannot always tell. If it went on, it might
//! drain a node again, or roll back a newer release. So it fails.

use roadstead_kinds::roadstead::cluster::{CLUSTERS, TIMELINE, WENT_BACK};
use roadstead_model::{Value, json};
use roadstead_store::{Envelope, Payload, Snapshot, stored};

use super::format_marker;
use crate::controller::Halt;

/// What the hub knew of its own past when an operation was created. It is the body of the operation's
/// [marker](format_marker).
pub(super) struct Timeline(Value);

impl Timeline {
    /// The present one, for an operation in these clusters.
    pub fn now<'a>(hub: &Snapshot, clusters: impl Iterator<Item = &'a str>) -> Self {
        let mut noted = Value::object();
        noted.set("revision", decision(hub));
        for name in clusters {
            let reviewed = cluster(hub, name).at("status.reviewedUntil");
            if reviewed.is_set() {
                noted.entry("reviewedUntil").make_object().insert(name, reviewed.clone());
            }
        }
        Self(noted)
    }

    pub fn of(hub: &Snapshot, operation: &Value) -> Self {
        let marker = hub.get(&format_marker(operation));
        Self(marker.and_then(|marker| json::parse_stored(marker.body()).ok()).unwrap_or_default())
    }

    pub fn encode(&self) -> Payload {
        Envelope { body: &json::to_vec(&self.0), ..Envelope::default() }.encode()
    }

    /// Fails if the hub has gone back since. That leaves one of three traces: the decision to pause the Clusters, then
    /// the pause, and then the time at which it was ended.
    pub fn check(&self, hub: &Snapshot, name: &str) -> Result<(), Halt> {
        let cluster = cluster(hub, name);
        let is_decided = decision(hub).is_some_and(|revision| self.0["revision"].str() != revision);
        let is_resumed = cluster.is_set() && *cluster.at("status.reviewedUntil") != self.0["reviewedUntil"][name];
        if is_decided || paused_because(hub, name).is_some() || is_resumed {
            let why = "the hub has gone back in time, as after a restore, and cannot tell what this operation has done \
                       since; look at the cluster, and start another if it is still needed";
            return Err(Halt::new("HubWentBack", why));
        }
        Ok(())
    }
}

/// Why the hub has paused a cluster by itself, until that is resumed.
pub(super) fn paused_because<'a>(hub: &'a Snapshot, name: &str) -> Option<&'a str> {
    cluster(hub, name).at("status.pausedBecause").as_str()
}

/// The revision of propagation's decision to pause the Clusters, for as long as that has not been carried out.
fn decision(hub: &Snapshot) -> Option<String> {
    hub.find(TIMELINE, "", WENT_BACK).map(|decided| decided.revision().to_string())
}

fn cluster<'a>(hub: &'a Snapshot, name: &str) -> &'a Value {
    hub.find(CLUSTERS, "", name).and_then(|record| stored::cached(record).ok()).unwrap_or(&Value::Null)
}
