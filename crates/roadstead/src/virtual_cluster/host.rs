//! The way to a virtual cluster's host, even from a kubeconfig that leads into one of its virtual clusters.

use anyhow::{anyhow, ensure};
use roadstead_model::value;
use roadstead_outbound::{ApiError, Context, escape};

use super::ClusterFlags;
use crate::client::{ConnectionFlags, ServerConnection};
use crate::terminal::remark;

const ACCESS_REVIEWS: &str = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";

/// A virtual cluster, which need not exist.
pub struct HostedCluster {
    pub host: ServerConnection,
    /// The user's context, leading to the host.
    pub context: Context,
    pub namespace: String,
    pub name: String,
}

impl HostedCluster {
    pub fn of(flags: &ClusterFlags) -> anyhow::Result<Self> {
        Self::on(&flags.connection, flags.namespace.as_deref(), &flags.name)
    }

    /// The cluster of a name on the host that the flags lead to. The namespace is the context's unless one is given.
    pub fn on(connection: &ConnectionFlags, namespace: Option<&str>, name: &str) -> anyhow::Result<Self> {
        let given = connection.context()?;
        let (server, default_namespace) = split_virtual(given.server()).unwrap_or((given.server(), given.namespace()));
        let context = given.with_server(server);
        Ok(Self {
            host: ServerConnection::to(&context)?,
            context,
            namespace: namespace.unwrap_or(default_namespace).into(),
            name: name.into(),
        })
    }

    pub fn collection_path(&self) -> String {
        format!("/apis/roadstead.dev/v1/namespaces/{}/virtualclusters", escape(&self.namespace))
    }

    pub fn object_path(&self) -> String {
        format!("{}/{}", self.collection_path(), self.name)
    }

    /// The path under which the host serves it.
    pub fn inner_path(&self) -> String {
        format!("/virtual/{}/{}", escape(&self.namespace), self.name)
    }

    pub fn explain(&self, error: ApiError) -> anyhow::Error {
        match error {
            ApiError::Refused(status) if status.is_not_found() && status.details["name"].is_zero() => {
                anyhow!("{} has no virtual clusters: point $KUBECONFIG at a Roadstead", self.host.server)
            }
            ApiError::Refused(status) if status.reason == "AlreadyExists" => {
                anyhow!("{}; choose another name, or run `roadstead virtual delete {}`", status.message, self.name)
            }
            error => self.host.explain(error),
        }
    }

    /// Fails if the host says that it would not let the user in.
    pub async fn require_entry(&self) -> anyhow::Result<()> {
        ensure!(
            self.may("get", "proxy").await,
            "you cannot enter it: you lack `get` on virtualclusters/proxy for {:?} in the namespace {:?}",
            self.name,
            self.namespace
        );
        Ok(())
    }

    pub async fn warn_without_entry(&self) {
        if let Err(refusal) = self.require_entry().await {
            remark(format_args!("warning: {refusal}"));
        }
    }

    /// Whether the user may do this to the object or its subresource. If the host does not say, the request will tell.
    pub async fn may(&self, verb: &str, subresource: &str) -> bool {
        let asked = value!({
            "verb": verb,
            "group": "roadstead.dev",
            "resource": "virtualclusters",
            "subresource": subresource,
            "namespace": &self.namespace,
            "name": &self.name,
        });
        let review = self.host.api.post(ACCESS_REVIEWS, &value!({"spec": {"resourceAttributes": asked}})).await;
        review.ok().is_none_or(|review| review.at("status.allowed").is_true())
    }
}

/// The host's URL and the namespace, for the URL of a virtual cluster.
fn split_virtual(server: &str) -> Option<(&str, &str)> {
    let (rest, _name) = server.rsplit_once('/')?;
    let (rest, namespace) = rest.rsplit_once('/')?;
    // A machine may be called `virtual` too.
    let host = rest.strip_suffix("/virtual").filter(|host| !host.ends_with('/'))?;
    Some((host, namespace))
}
