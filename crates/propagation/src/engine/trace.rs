//! What a removal leaves behind besides its audit event: a line in the log, and an Event on the policy.

use roadstead_api::in_process::WriteVerb;
use roadstead_api::{Api, Target};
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

    let message = format!("Removed {} {:?} from cluster {cluster:?}, because {cause}", entry.kind, key.name);
    let notice = Notice { is_warning: false, reason: "CopyRemoved", message };
    event(&remote.api, &key.namespace, &remote.policy, &entry.policy_uid, notice).await;
}

/// What an Event says.
pub(super) struct Notice {
    pub is_warning: bool,
    pub reason: &'static str,
    pub message: String,
}

/// Creates an Event on the policy with this namespace, name and uid.
pub(super) async fn event(api: &Api, policy_namespace: &str, name: &str, uid: &str, notice: Notice) {
    let (kind, namespace) = match policy_namespace {
        "" => ("ClusterPropagation", "default"),
        namespace => ("Propagation", namespace),
    };
    let now = api.now();
    let event = value!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": EventOrder::next().name(name), "namespace": namespace},
        "involvedObject": {
            "apiVersion": "roadstead.dev/v1",
            "kind": kind,
            "namespace": policy_namespace,
            "name": name,
            "uid": uid,
        },
        "type": if notice.is_warning { "Warning" } else { "Normal" },
        "reason": notice.reason,
        "message": notice.message,
        "source": {"component": MANAGER},
        "reportingComponent": MANAGER,
        "count": 1,
        "firstTimestamp": now,
        "lastTimestamp": now,
    });
    let events = Target::new(api.builtin("events"), namespace, "");
    if let Err(error) = api.submit(own_call(), &events, WriteVerb::Create(event)).await {
        tracing::debug!(error = ?error.message, "an event was dropped");
    }
}
