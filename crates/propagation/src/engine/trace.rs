//! What a removal leaves behind besides its audit event: a line in the log, and an Event on the policy.

use roadstead_api::Target;
use roadstead_api::in_process::WriteVerb;
use roadstead_control::EventOrder;
use roadstead_model::value;

use super::own_call;
use crate::ledger::Entry;
use crate::marks::MANAGER;
use crate::remote::Remote;

/// Each removal gets an Event of its own. The controllers' recorder would drop all but the first few.
pub(super) async fn removal(remote: &Remote, entry: &Entry, cause: &str) {
    let key = &entry.source;
    let cluster = remote.member.name();
    tracing::info!(cluster, object = ?key.to_string(), user = ?remote.user.name, "removed a copy, because {cause}");

    let (kind, namespace) = match key.namespace.as_str() {
        "" => ("ClusterPropagation", "default"),
        namespace => ("Propagation", namespace),
    };
    let now = remote.api.now();
    let event = value!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": EventOrder::next().name(&remote.policy), "namespace": namespace},
        "involvedObject": {
            "apiVersion": "roadstead.dev/v1",
            "kind": kind,
            "namespace": &key.namespace,
            "name": &remote.policy,
            "uid": &entry.policy_uid,
        },
        "type": "Normal",
        "reason": "CopyRemoved",
        "message": format!("Removed {} {:?} from cluster {cluster:?}, because {cause}", entry.kind, key.name),
        "source": {"component": MANAGER},
        "reportingComponent": MANAGER,
        "count": 1,
        "firstTimestamp": now,
        "lastTimestamp": now,
    });
    let events = Target::new(remote.api.builtin("events"), namespace, "");
    if let Err(error) = remote.api.submit(own_call(), &events, WriteVerb::Create(event)).await {
        tracing::debug!(error = ?error.message, "an event was dropped");
    }
}
