//! Who gets into a virtual cluster, and as whom.

use std::sync::Arc;

use http::HeaderMap;
use roadstead_access::authn::{ClientCertificate, service_account};
use roadstead_access::authz::Attributes;
use roadstead_access::identities::as_others_see;
use roadstead_api::{Api, Result};
use roadstead_model::{Status, User};

use crate::{VirtualCluster, VirtualClusters, Visit};

/// What a request shows of its caller.
#[derive(Clone, Copy)]
pub struct Credentials<'a> {
    /// The request's headers.
    pub headers: &'a HeaderMap,
    /// The client certificate of its connection.
    pub certificate: &'a ClientCertificate,
}

/// A caller who may enter a virtual cluster. The cluster's own RBAC has yet to decide.
pub struct Entry {
    /// The cluster.
    pub cluster: VirtualCluster,
    /// Who the caller is inside.
    pub user: Arc<User>,
    /// Who they are on the host, unless their credential is the cluster's own.
    pub host_user: Option<Arc<User>>,
}

/// Why a caller stays outside.
pub struct Refusal {
    /// The answer to their request.
    pub status: Status,
    /// Who they are on the host, if that is known.
    pub host_user: Option<Arc<User>>,
}

impl From<Status> for Refusal {
    fn from(status: Status) -> Self {
        Self { status, host_user: None }
    }
}

impl VirtualClusters {
    /// What a user of the host must be allowed in order to enter a virtual cluster.
    pub fn entry_attributes<'a>(namespace: &'a str, name: &'a str) -> Attributes<'a> {
        Attributes {
            verb: "get",
            group: "roadstead.dev",
            version: "v1",
            resource: "virtualclusters",
            subresource: "proxy",
            namespace,
            name,
            ..Attributes::default()
        }
    }

    /// Authenticates a caller, and checks their right to enter. Nobody who is refused learns whether the cluster exists,
    /// or wakes it.
    pub async fn enter(&self, namespace: &str, name: &str, credentials: Credentials<'_>) -> Result<Entry, Refusal> {
        let store = self.host().store();
        match self.enter_now(namespace, name, credentials).await {
            // Another replica may have acknowledged the cluster, or the grant, a moment ago.
            Err(Refusal { status, .. })
                if matches!(status.code, 401 | 403 | 404) && store.is_shared() && store.sync().await.is_ok() =>
            {
                self.enter_now(namespace, name, credentials).await
            }
            outcome => outcome,
        }
    }

    async fn enter_now(&self, namespace: &str, name: &str, credentials: Credentials<'_>) -> Result<Entry, Refusal> {
        let host = self.host();
        let found = VirtualCluster::find(&host.store().snapshot(), namespace, name);
        if let Ok(cluster) = &found
            && let Some(user) = self.own_user(cluster, credentials).await?
        {
            return Ok(Entry { cluster: cluster.clone(), user, host_user: None });
        }

        // No path of a virtual cluster is among those that the host opens to anonymous callers by name.
        let user = host.authenticator().authenticate("/virtual", credentials.headers, credentials.certificate).await?;
        let asked = Self::entry_attributes(namespace, name);
        let decision = host.authorizer().consult(&user, &asked).await;
        match decision.require(&user, &asked).and(found) {
            Ok(cluster) => {
                let inside = User { uid: user.uid.clone(), ..as_others_see(&user) };
                Ok(Entry { cluster, user: Arc::new(inside), host_user: Some(user) })
            }
            Err(status) => Err(Refusal { status, host_user: Some(user) }),
        }
    }

    /// The user of a credential that is good only in this cluster, if the request has one.
    async fn own_user(&self, cluster: &VirtualCluster, credentials: Credentials<'_>) -> Result<Option<Arc<User>>> {
        let Credentials { headers, certificate } = credentials;
        if matches!(certificate, ClientCertificate::Of(_) | ClientCertificate::Proxy { .. }) {
            return Ok(None);
        }
        if let Some(hub) = self.0.hub_secret.user(cluster.uid(), headers) {
            return Ok(Some(hub));
        }
        if service_account::claimed_key_id(headers).as_ref() != Some(&cluster.keys().signing_key_id) {
            return Ok(None);
        }
        let visit = self.look_in(cluster).await?;
        visit.api().authenticator().authenticate("", headers, &ClientCertificate::Absent).await.map(Some)
    }

    /// Requires a user of the host to be allowed to enter a virtual cluster, and these verbs on everything in it.
    pub(crate) async fn require_everything(&self, user: &User, cluster: &VirtualCluster, verbs: &[&str]) -> Result<()> {
        if user.is_in(User::MASTERS) {
            return Ok(());
        }
        let (visit, inside): (Visit, _) = (self.look_in(cluster).await?, as_others_see(user));
        // A grant may have been taken away on another replica.
        visit.api().latest().await?;
        let everything = |verb| Attributes { verb, group: "*", resource: "*", ..Attributes::default() };
        verbs.iter().try_for_each(|verb| visit.api().authorize(&inside, &everything(verb)))
    }
}

/// Whether the server may call out for a cluster of this creator: whether they could make the host do the same.
pub(crate) fn may_call_out(host: &Api, creator: &User) -> bool {
    ["mutatingwebhookconfigurations", "validatingwebhookconfigurations"].into_iter().any(|resource| {
        let group = "admissionregistration.k8s.io";
        host.allows(creator, &Attributes { verb: "create", group, version: "v1", resource, ..Attributes::default() })
    })
}
