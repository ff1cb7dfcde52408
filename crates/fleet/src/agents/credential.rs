//! How the hub checks and renews an agent's credential.
//!
//! The key that signs renewals is stored with the write that gives a Cluster its hash. A renewal itself stores nothing.
//! So it cannot be lost on its way, and a hub that is restored from a backup accepts the renewals that came after that.

use std::sync::Arc;

use http::HeaderMap;
use http::header::AUTHORIZATION;
use roadstead_api::Result;
use roadstead_kinds::roadstead::cluster::CLUSTERS;
use roadstead_kinds::roadstead::cluster::agent::{credential_hash, credential_lifetime};
use roadstead_model::{Status, Str, User, Value, value};
use roadstead_store::{Snapshot, stored};

use super::signing_key::SigningKey;
use super::token::AgentToken;
use crate::Fleet;

/// An agent whose credential was good when it called.
pub struct AuthenticatedAgent {
    pub(super) fleet: Fleet,
    pub(super) cluster_uid: Str,
    pub(super) token: AgentToken,
    key: SigningKey,
    lifetime_seconds: i64,
}

impl Fleet {
    /// The agent whose token a request has, or 401.
    pub async fn authenticate_agent(&self, headers: &HeaderMap) -> Result<AuthenticatedAgent> {
        let bearer = headers.get(AUTHORIZATION).and_then(|it| it.to_str().ok()?.strip_prefix("Bearer "));
        let token = bearer.and_then(AgentToken::parse).ok_or_else(Status::unauthorized)?;
        // Another replica may have revoked it a moment ago. While etcd is out of reach, none can.
        let api = self.api();
        let snapshot = if api.store().health().is_ok() { api.latest().await? } else { api.snapshot() };

        let verify = || {
            let cluster = accepting(&snapshot, &token)?;
            let key = SigningKey::find(&snapshot, token.cluster()).filter(|it| it.hash == credential_hash(cluster))?;
            Some((cluster, key.time_of(&token)?, key))
        };
        let (cluster, issued, key) = verify().ok_or_else(Status::unauthorized)?;
        let lifetime_seconds = credential_lifetime(cluster);
        if issued < key.expired_before || api.now().as_second() > issued.saturating_add(lifetime_seconds) {
            return Err(Status::new(401, "Unauthorized", "the credential has expired"));
        }
        Ok(AuthenticatedAgent { fleet: self.clone(), cluster_uid: cluster.uid().into(), token, key, lifetime_seconds })
    }
}

/// The Cluster that has a token's hash.
pub(super) fn accepting<'a>(snapshot: &'a Snapshot, token: &AgentToken) -> Option<&'a Value> {
    let cluster = stored::cached(snapshot.find(CLUSTERS, "", token.cluster())?).ok()?;
    (!cluster.is_deleting() && credential_hash(cluster) == token.hash(cluster.uid())).then_some(cluster)
}

impl AuthenticatedAgent {
    /// The name of its Cluster.
    pub fn cluster(&self) -> &str {
        self.token.cluster()
    }

    /// Who it is in the audit log. No authorizer is ever asked about this user.
    pub fn user(&self) -> Arc<User> {
        Arc::new(User::new(&format!("system:roadstead:agent:{}", self.cluster()), &[]))
    }

    /// A credential that counts from now, as `{token, expirationSeconds}`.
    pub fn renew(&self) -> Value {
        let mut token = self.token.clone();
        token.renewal = Some(self.key.sign(self.fleet.api().now().as_second()));
        value!({"token": token.to_text(), "expirationSeconds": self.lifetime_seconds})
    }

    /// Waits until its Cluster is deleted, or has another credential or none.
    pub(super) async fn revoked(&self) {
        let store = self.fleet.api().store();
        loop {
            let snapshot = store.snapshot();
            if accepting(&snapshot, &self.token).is_none() {
                return;
            }
            let revision = snapshot.revision();
            drop(snapshot);
            super::changed(store, CLUSTERS, self.cluster(), revision).await;
        }
    }
}
