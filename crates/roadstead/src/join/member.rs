//! What is asked of a cluster before it joins. Nothing in it is changed.

use std::time::Duration;

use anyhow::{Context as _, bail};
use bytes::Bytes;
use http::Request;
use roadstead_kinds::roadstead::cluster::{KUBE_SYSTEM, PROBE_HEADER, kube_system_uid};
use roadstead_model::{Value, value};
use roadstead_outbound::Context;

use super::MemberIdentity;
use crate::client::ServerConnection;
use crate::terminal::remark;

const PATIENCE: Duration = Duration::from_secs(15);

const REVIEWS: &str = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";

/// A verb, a group and a resource.
type NeededRight = [&'static str; 3];

/// The rights that the hub needs to mirror the member's objects for `/fleet`.
const TO_MIRROR: [NeededRight; 3] = [["get", "*", "*"], ["list", "*", "*"], ["watch", "*", "*"]];

/// The rights that the hub needs to act as a caller, and to ask what they may see of the mirrored objects.
const TO_REPRESENT: [NeededRight; 3] = [
    ["impersonate", "", "users"],
    ["impersonate", "", "groups"],
    ["create", "authorization.k8s.io", "subjectaccessreviews"],
];

#[derive(Clone, Copy, PartialEq)]
pub enum Likeness {
    Same,
    Different,
    /// This credential, or every earlier one, may not read `kube-system`.
    Unknown,
}

pub struct JoiningCluster {
    connection: ServerConnection,
    /// The uid of the cluster's `kube-system` namespace, if the credential may read it.
    uid: Option<String>,
}

impl JoiningCluster {
    /// Makes sure that a cluster answers like a Kubernetes API server, and accepts the credential. `present` is the
    /// Cluster object that the credential is for: a hub refuses the request if that is one of its own, and the
    /// kubeconfig leads there.
    pub async fn meet(context: &Context, present: Option<&Value>) -> anyhow::Result<Self> {
        let mut connection = ServerConnection::to(context).context("--from")?;
        connection.api = connection.api.with_timeout(PATIENCE);
        let version = connection.api.get("/version").await.map_err(|error| connection.explain(error));
        if !version.context("the member")?.has("gitVersion") {
            bail!("the member: {} does not answer like a Kubernetes API server", connection.server);
        }
        let mut probe = Request::get(KUBE_SYSTEM);
        if let Some(present) = present {
            probe = probe.header(PROBE_HEADER, present.uid());
        }
        let uid = match connection.api.json(probe.body(Bytes::new())?).await {
            Ok(namespace) => Some(namespace.uid().to_owned()).filter(|uid| !uid.is_empty()),
            Err(error) if matches!(error.code(), Some(403 | 404)) => None,
            Err(error) => return Err(connection.explain(error).context("the member")),
        };
        Ok(Self { connection, uid })
    }

    /// Whether this is the cluster that a Cluster object stands for. A URL can show that it is, but not that it is not.
    pub fn likeness(&self, cluster: &Value) -> Likeness {
        match (self.uid.as_deref(), kube_system_uid(cluster)) {
            (Some(own), known) if own == known => Likeness::Same,
            (Some(_), known) if !known.is_empty() => Likeness::Different,
            _ if cluster.at("status.id").str() == self.connection.server => Likeness::Same,
            _ => Likeness::Unknown,
        }
    }

    /// Checks the credential's rights. A shared one may be as narrow as its owner likes; one that may impersonate
    /// anybody has no cause to be.
    pub async fn check_rights(&self, identity: MemberIdentity) -> anyhow::Result<()> {
        let mut missing = self.missing(&TO_MIRROR).await?;
        if identity == MemberIdentity::Shared {
            if !missing.is_empty() {
                remark(
                    "warning: the credential may not read everything, so /fleet will show only what it may list and watch",
                );
            }
            return Ok(());
        }
        missing.extend(self.missing(&TO_REPRESENT).await?);
        if !missing.is_empty() {
            bail!(
                "to call the member as each user, the hub's credential needs these rights in the whole cluster:\n  {}\n\
                 Grant them on the member, or join with --identity=Shared",
                missing.join("\n  ")
            );
        }
        Ok(())
    }

    async fn missing(&self, rights: &[NeededRight]) -> anyhow::Result<Vec<String>> {
        let mut missing = Vec::new();
        for [verb, group, resource] in rights.iter().copied() {
            let asked = value!({"verb": verb, "group": group, "resource": resource});
            let review: Value = value!({
                "apiVersion": "authorization.k8s.io/v1",
                "kind": "SelfSubjectAccessReview",
                "spec": {"resourceAttributes": asked},
            });
            let answer =
                self.connection.api.post(REVIEWS, &review).await.map_err(|error| self.connection.explain(error));
            if !answer.context("the member does not say what the credential may do")?.at("status.allowed").is_true() {
                missing.push(format!("{verb} {resource}{}{group}", if group.is_empty() { "" } else { "." }));
            }
        }
        Ok(missing)
    }
}
