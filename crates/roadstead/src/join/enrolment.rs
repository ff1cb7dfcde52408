//! The writes to the hub, which are taken back unless the hub then reaches the member.
//!
//! Each credential gets a Secret of its own. So the Cluster's generation tells when the hub has tried the new one, and the
//! old one is still there to go back to.

use std::time::Duration;

use anyhow::{Context, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use roadstead_kinds::roadstead::cluster::{KUBECONFIG_KEY, secret_of};
use roadstead_model::{Value, value};
use roadstead_outbound::{ApiError, escape};
use tokio::time::{Instant, sleep};

use crate::client::ServerConnection;
use crate::interruption::Interruption;
use crate::terminal::remark;

pub const CLUSTERS: &str = "/apis/roadstead.dev/v1/clusters";

const NAMESPACE: &str = "roadstead-system";

const CANNOT_DELETE: &str = "nothing was changed, because the Secret with the member's credential cannot be deleted";

const PAUSE: Duration = Duration::from_millis(100);

pub struct Enrolment<'a> {
    pub hub: &'a ServerConnection,
    /// The Cluster's name, identity and further labels.
    pub wanted: Value,
    /// The Cluster of that name, if there is one.
    pub present: Option<&'a Value>,
}

impl Enrolment<'_> {
    /// Returns the Cluster, which is ready.
    pub async fn carry_out(&self, kubeconfig: &[u8], timeout: Duration) -> anyhow::Result<Value> {
        let explain = |error| self.hub.explain(error);
        self.write_cluster(self.wanted.name(), "?dryRun=All").await.map_err(explain)?;
        let former_secrets = self.former_secrets().await;
        self.secret_left_beside(&former_secrets).await?;

        // A signal waits for the next two writes, so that it is known what there is to take back.
        let mut interruption = Interruption::catch()?;
        let secret = self.create_secret(kubeconfig).await.map_err(explain)?;
        let cluster = match self.write_cluster(secret.name(), "").await {
            Ok(cluster) => cluster,
            // Without an answer the Cluster may have been written, and then it needs its Secret.
            Err(error @ ApiError::NoReply(_)) => return Err(explain(error)),
            Err(error) => {
                self.tidy(self.delete(&secret_path(&secret), &secret).await);
                return Err(explain(error));
            }
        };
        match interruption.unless(self.confirm(&cluster, &secret, timeout)).await.and_then(|outcome| outcome) {
            Ok(ready) => {
                for former in former_secrets.iter().filter(|it| (it.namespace(), it.name()) != secret_of(&ready)) {
                    self.tidy(self.delete(&secret_path(former), former).await);
                }
                Ok(ready)
            }
            Err(error) => {
                self.tidy(interruption.unless(self.take_back(&cluster, &secret)).await?);
                Err(error)
            }
        }
    }

    /// Makes the Cluster one that dials in, and deletes the member's credentials that earlier joins have stored.
    pub async fn hand_to_agent(&self) -> anyhow::Result<()> {
        let former_secrets = self.former_secrets().await;
        let left = self.secret_left_beside(&former_secrets).await?;
        for former in &former_secrets {
            let tried = self.hub.api.delete(&secret_path(former), &value!({"dryRun": ["All"]})).await;
            if let Some(error) = tried.err().filter(|error| error.code() != Some(404)) {
                return Err(self.hub.explain(error)).context(CANNOT_DELETE);
            }
        }

        let patch = without_other_ways(self.wanted.clone());
        self.hub.api.merge(&self.path(), &patch).await.map_err(|error| self.hub.explain(error))?;
        for former in &former_secrets {
            self.tidy(self.delete(&secret_path(former), former).await);
        }
        if let Some(secret) = left {
            remark(format_args!("warning: the Secret {secret} stays on the hub, since no join has made it"));
        }
        Ok(())
    }

    /// The Cluster's Secret as `NAMESPACE/NAME`, if it is not among those that will be deleted. Fails if it may be one
    /// that a join has made, and cannot be read.
    async fn secret_left_beside(&self, doomed: &[Value]) -> anyhow::Result<Option<String>> {
        let (namespace, name) = self.present.map(secret_of).unwrap_or_default();
        if name.is_empty() || doomed.iter().any(|it| (it.namespace(), it.name()) == (namespace, name)) {
            return Ok(None);
        }
        let path = secret_path(&value!({"metadata": {"namespace": namespace, "name": name}}));
        match self.hub.api.get(&path).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            Err(error) if namespace == NAMESPACE => Err(self.hub.explain(error)).context(CANNOT_DELETE),
            _ => Ok(Some(format!("{namespace}/{name}"))),
        }
    }

    fn path(&self) -> String {
        format!("{CLUSTERS}/{}", escape(self.wanted.name()))
    }

    async fn write_cluster(&self, secret: &str, query: &str) -> Result<Value, ApiError> {
        let mut cluster = self.wanted.clone();
        cluster.set("spec.kubeconfigSecret", value!({"namespace": NAMESPACE, "name": secret}));
        let Some(present) = self.present else {
            return self.hub.api.post(&format!("{CLUSTERS}{query}"), &cluster).await;
        };
        cluster.copy_from(present, "metadata.uid");
        self.hub.api.merge(&format!("{}{query}", self.path()), &without_other_ways(cluster)).await
    }

    /// Creates the credential's Secret. It has the member's name, unless that is taken or is the one that the Cluster
    /// uses now.
    async fn create_secret(&self, kubeconfig: &[u8]) -> Result<Value, ApiError> {
        let (api, name) = (&self.hub.api, self.wanted.name());
        let secrets = format!("/api/v1/namespaces/{NAMESPACE}/secrets");
        let mut secret = value!({"metadata": {"generateName": format!("{name}-")}});
        secret.entry("data").make_object().insert(KUBECONFIG_KEY, BASE64_STANDARD.encode(kubeconfig));
        secret.set("metadata.name", self.present.is_none_or(|it| secret_of(it) != (NAMESPACE, name)).then_some(name));

        let mut created = api.post(&secrets, &secret).await;
        if created.as_ref().is_err_and(|error| error.code() == Some(404)) {
            let namespace = api.post("/api/v1/namespaces", &value!({"metadata": {"name": NAMESPACE}})).await;
            namespace.map(drop).or_else(|error| if error.code() == Some(409) { Ok(()) } else { Err(error) })?;
            created = api.post(&secrets, &secret).await;
        }
        if created.as_ref().is_err_and(|error| error.code() == Some(409)) {
            secret.take("metadata.name");
            created = api.post(&secrets, &secret).await;
        }
        created
    }

    /// Makes the Cluster the Secret's owner, and waits for the hub to report whether it reaches the member.
    async fn confirm(&self, cluster: &Value, secret: &Value, timeout: Duration) -> anyhow::Result<Value> {
        let (api, deadline) = (&self.hub.api, Instant::now() + timeout);
        let owner = value!({"apiVersion": &cluster["apiVersion"], "kind": "Cluster", "name": cluster.name(), "uid": cluster.uid()});
        let owned = api.merge(&secret_path(secret), &value!({"metadata": {"ownerReferences": [owner]}})).await;
        owned.map_err(|error| self.hub.explain(error))?;
        loop {
            let now = api.get(&self.path()).await.map_err(|error| self.hub.explain(error))?;
            let is_current = now.at("status.observedGeneration").int() >= cluster.generation();
            match now.condition("Ready").filter(|_| is_current) {
                Some(ready) if ready["status"] == "True" => return Ok(now),
                Some(ready) if ready["status"] == "False" => {
                    let why = anyhow!("{}: {}", ready["reason"].str(), ready["message"].str());
                    return Err(why).context("the member answers this command, but the hub cannot use it");
                }
                _ if deadline <= Instant::now() => {
                    return Err(anyhow!(
                        "the hub has not reached the member within {timeout:?}: is its fleet switched on?"
                    ));
                }
                _ => sleep(PAUSE).await,
            }
        }
    }

    async fn take_back(&self, cluster: &Value, secret: &Value) -> Result<(), ApiError> {
        match self.present {
            None => self.delete(&self.path(), cluster).await?,
            Some(present) => {
                let mut patch = value!({"metadata": {"uid": present.uid()}, "spec": &present["spec"]});
                for key in self.wanted.labels().entries().keys() {
                    patch.entry("metadata.labels").make_object().insert(key, present.labels()[key].clone());
                }
                self.hub.api.merge(&self.path(), &without_other_ways(patch)).await?;
            }
        }
        self.delete(&secret_path(secret), secret).await
    }

    /// The Cluster's Secret, and those that a `join` which was killed has left. One that the Cluster does not own is
    /// somebody else's to delete.
    async fn former_secrets(&self) -> Vec<Value> {
        let Some(present) = self.present else { return Vec::new() };
        let listed = self.hub.api.get(&format!("/api/v1/namespaces/{NAMESPACE}/secrets")).await.unwrap_or_default();
        let prefix = format!("{}-", present.name());
        let is_of_join = |it: &&Value| it.name() == present.name() || it.at("metadata.generateName").str() == prefix;
        let mut secrets: Vec<_> = listed["items"].items().iter().filter(is_of_join).cloned().collect();

        let (namespace, name) = secret_of(present);
        if !secrets.iter().any(|it| (it.namespace(), it.name()) == (namespace, name)) {
            let path = secret_path(&value!({"metadata": {"namespace": namespace, "name": name}}));
            secrets.extend(self.hub.api.get(&path).await.ok());
        }
        secrets.retain(|secret| secret.owners().iter().any(|owner| owner["uid"] == present.uid()));
        secrets
    }

    async fn delete(&self, path: &str, object: &Value) -> Result<(), ApiError> {
        self.hub.api.delete(path, &value!({"preconditions": {"uid": object.uid()}})).await.map(drop)
    }

    /// Mentions a failure to clean up, which changes nothing about the outcome.
    fn tidy(&self, outcome: Result<(), ApiError>) {
        if let Some(error) = outcome.err().filter(|error| error.code() != Some(404)) {
            remark(format_args!(
                "warning: cannot clean up the Cluster or its Secret in {NAMESPACE}: {}",
                self.hub.explain(error)
            ));
        }
    }
}

/// Has a merge patch remove whichever of a Secret and an agent it does not name, since a Cluster has only one of them.
fn without_other_ways(mut patch: Value) -> Value {
    let spec = patch.entry("spec").make_object();
    for way in ["kubeconfigSecret", "agent"] {
        if !spec.contains_key(way) {
            spec.insert(way, Value::Null);
        }
    }
    patch
}

fn secret_path(secret: &Value) -> String {
    format!("/api/v1/namespaces/{}/secrets/{}", escape(secret.namespace()), escape(secret.name()))
}
