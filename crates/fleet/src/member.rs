//! What is known about one member at one moment.

use std::collections::BTreeMap;
use std::sync::Arc;

use roadstead_api::Result;
use roadstead_model::time::{self, Timestamp};
use roadstead_model::{Status, Str, Value};
use roadstead_outbound::{ApiClient, ApiError};

use crate::Discovery;
use crate::registry::Link;

/// The members by name.
pub type Members = Arc<BTreeMap<Str, Arc<Member>>>;

/// Which identity a member sees in the hub's calls: a Cluster's `spec.identity`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IdentityMode {
    /// The caller is impersonated, and the member decides.
    Caller,
    /// The stored credential is used as it is, and the hub's RBAC decides.
    Shared,
}

/// Why a member cannot be called.
#[derive(Clone, Debug, PartialEq)]
pub struct Outage {
    /// When it last answered, or else when this hub first tried.
    pub since: Timestamp,
    /// The reason of the Cluster's `Ready` condition.
    pub reason: &'static str,
    /// The cause in words.
    pub message: String,
}

impl Outage {
    pub(crate) const UNTRIED: &str = "Untried";
    pub(crate) const DUPLICATE: &str = "Duplicate";
    pub(crate) const WRONG_CLUSTER: &str = "WrongCluster";
}

/// A member at one moment. A change makes a new one.
#[derive(Clone)]
pub struct Member {
    pub(crate) name: Str,
    pub(crate) uid: Str,
    pub(crate) labels: Value,
    pub(crate) identity: IdentityMode,
    /// The generation of the Cluster that was last tried.
    pub(crate) observed: i64,
    /// `status.id`
    pub(crate) id: Str,
    /// The uid of its `kube-system` namespace; empty until a credential has read it.
    pub(crate) kube_system: Str,
    pub(crate) version: Str,
    pub(crate) discovery: Arc<Discovery>,
    /// The client while the member answers, or else why it does not.
    pub(crate) contact: Result<ApiClient, Outage>,
    pub(crate) epoch: u64,
    pub(crate) link: Arc<Link>,
}

impl Member {
    /// The name of its Cluster.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The uid of its Cluster.
    pub fn uid(&self) -> &str {
        &self.uid
    }

    /// The id of the cluster, which does not depend on the name that it has joined under. It is empty until the member
    /// has answered some replica, and then stays the same for as long as its Cluster exists.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The labels of its Cluster, for [`Selector::matches`](roadstead_model::Selector::matches).
    pub(crate) fn labels(&self) -> &Value {
        &self.labels
    }

    /// Which identity it sees in the hub's calls.
    pub fn identity(&self) -> IdentityMode {
        self.identity
    }

    /// Its version of Kubernetes, such as `v1.34.3`. Empty until it has answered.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// Its resources, as last discovered. Empty until it has answered, or `/fleet` has recalled them from the store.
    pub fn discovery(&self) -> &Discovery {
        &self.discovery
    }

    /// Why it cannot be called, if it cannot. That includes the moment before the first try.
    pub fn outage(&self) -> Option<&Outage> {
        self.contact.as_ref().err()
    }

    /// When it last answered a probe. Unlike the rest, this is as of now.
    pub fn last_contact(&self) -> Timestamp {
        self.link.last_contact()
    }

    /// Whether this process has yet to learn if it answers.
    pub fn is_untried(&self) -> bool {
        self.outage().is_some_and(|outage| outage.reason == Outage::UNTRIED)
    }

    /// Grows whenever it returns or its credentials change. Watches from an earlier epoch should start over.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// A client with the hub's own credential, which checks nobody's rights; 503 if the member is unreachable. For a
    /// call in a user's name, see [`Fleet::client`](crate::Fleet::client).
    pub fn client(&self) -> Result<&ApiClient> {
        self.contact.as_ref().map_err(|outage| self.unreachable(outage.since, &outage.message))
    }

    /// Turns a failed call into the `Status` for the hub's caller, with the member's name in front of the message.
    pub fn blame(&self, error: impl Into<ApiError>) -> Status {
        let mut status = Status::from(error.into());
        // The caller would take it to be about their own credential.
        if status.code == 401 {
            status = Status::unavailable("it does not accept the hub's credential");
        }
        status.message = format!("cluster {:?}: {}", self.name, status.message);
        status
    }

    pub(crate) fn unreachable(&self, since: Timestamp, why: &str) -> Status {
        Status::unavailable(format_args!("cluster {:?} is unreachable since {}: {why}", self.name, time::format(since)))
    }

    pub(crate) fn is_duplicate(&self) -> bool {
        self.outage().is_some_and(|outage| outage.reason == Outage::DUPLICATE)
    }
}

impl PartialEq for Member {
    fn eq(&self, other: &Self) -> bool {
        (&self.uid, &self.labels, self.identity, self.observed)
            == (&other.uid, &other.labels, other.identity, other.observed)
            && (&self.id, &self.version, self.epoch) == (&other.id, &other.version, other.epoch)
            && self.kube_system == other.kube_system
            && self.outage() == other.outage()
            && Arc::ptr_eq(&self.discovery, &other.discovery)
    }
}
