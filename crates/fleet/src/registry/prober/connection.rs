//! The client for a member, and the probes that tell whether the member is there.

use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response, StatusCode};
use roadstead_kinds::roadstead::cluster::{KUBE_SYSTEM, PROBE_HEADER};
use roadstead_model::{Str, json};
use roadstead_outbound::{ApiClient, ApiError, CallError, Kubeconfig, refusal, retry_after};
use tokio::time::sleep;

use super::identity::{ObservedIdentity, other_cluster};
use crate::registry::source::MemberSource;
use crate::{Fleet, Member};

/// The time between two probes.
pub const PROBE_INTERVAL: Duration = Duration::from_secs(2);
/// How long a member has to answer a probe. One that hangs is noticed within this plus [`PROBE_INTERVAL`].
pub const PROBE_TIMEOUT: Duration = Duration::from_secs(6);
/// The longest `Retry-After` that a probe obeys, which is the longest that priority and fairness asks for.
const LONGEST_BUSY_PAUSE: Duration = Duration::from_secs(32);

/// The reason and message of an outage.
pub type ProbeFailure = (&'static str, String);

pub fn probe_failure(error: impl Into<ApiError>) -> ProbeFailure {
    match error.into() {
        ApiError::NoReply(CallError::NoCredential(why)) => ("Unauthorized", why),
        ApiError::NoReply(CallError::OtherCluster(id)) => other_cluster(&id),
        error if error.code() == Some(401) => ("Unauthorized", "it does not accept the hub's credential".into()),
        error => ("Unreachable", error.to_string()),
    }
}

/// The client that is made from one kubeconfig.
pub struct MemberConnection {
    pub client: ApiClient,
    server: Str,
    /// The uid of its Cluster.
    cluster: Str,
    /// The member's id, if the hub knows it without asking. The credential is then good for no other cluster.
    known_id: Option<Str>,
}

impl MemberConnection {
    pub(super) fn new(source: MemberSource, fleet: &Fleet, member: &Member) -> Result<Self, String> {
        let cluster = member.uid();
        let Some(kubeconfig) = source.kubeconfig else {
            let client = ApiClient::through(fleet.agent_dialer(member)).map_err(|error| error.to_string())?;
            let server = format!("agent://{}", member.name()).into();
            return Ok(Self { client, server, cluster: cluster.into(), known_id: None });
        };
        let context =
            Kubeconfig::stored(&kubeconfig, &fleet.0.settings.allowed_plugins).map_err(|error| error.to_string())?;
        let client = ApiClient::new(&context).map_err(|error| error.to_string())?;
        Ok(Self { client, server: context.server().into(), cluster: cluster.into(), known_id: source.id })
    }

    /// Has each new connection checked, so that no request reaches another cluster between two probes.
    pub fn expect_cluster(&self, kube_system: &str) -> Result<(), ProbeFailure> {
        if kube_system.is_empty() || self.known_id.is_some() {
            return Ok(());
        }
        self.client.expect_object(KUBE_SYSTEM, kube_system).map_err(probe_failure)
    }

    /// Which cluster answers. This reads from its storage, which `/version` would not.
    pub async fn identify(&self) -> Result<ObservedIdentity, ProbeFailure> {
        let reply = self.probe(KUBE_SYSTEM).await?;
        if !reply.status().is_success() {
            // These codes are the API server's own: `refusal` turns a proxy's into 502.
            return match refusal(&reply) {
                status if matches!(status.code, 403 | 404) => Ok(ObservedIdentity::Url(self.server.clone())),
                status => Err(probe_failure(status)),
            };
        }
        match json::parse(reply.body()).unwrap_or_default().value.uid() {
            "" => Err(("Unreachable", "it does not answer like a Kubernetes API server".into())),
            uid => Ok(ObservedIdentity::Uid(self.known_id.clone().unwrap_or_else(|| uid.into()))),
        }
    }

    /// Fails while `/readyz` does. A server that is still starting denies having its custom resources, which would read
    /// as their deletion.
    pub async fn check_readiness(&self) -> Result<(), ProbeFailure> {
        let reply = self.probe("/readyz").await?;
        if reply.status().is_server_error() {
            return Err(("Unreachable", format!("/readyz fails with {}", refusal(&reply).code)));
        }
        Ok(())
    }

    /// Sends one probe. It waits out a slow credential plugin, which is not the member's fault, and retries after a
    /// 429, which means busy and not gone.
    async fn probe(&self, path: &'static str) -> Result<Response<Bytes>, ProbeFailure> {
        let client = self.client.with_timeout(PROBE_TIMEOUT).waiting_for_plugin().without_retries();
        loop {
            let request = Request::get(path).header(PROBE_HEADER, self.cluster.as_str()).body(Bytes::new());
            let request = request.map_err(|error| ("Unreachable", error.to_string()))?;
            let reply = client.send(request).await.map_err(probe_failure)?;
            if reply.status() != StatusCode::TOO_MANY_REQUESTS {
                return Ok(reply);
            }
            sleep(retry_after(reply.headers()).unwrap_or_default().clamp(PROBE_INTERVAL, LONGEST_BUSY_PAUSE)).await;
        }
    }
}
