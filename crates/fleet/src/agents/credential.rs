//! How the hub checks and renews an agent's credential.
//!
//! The key that signs renewals is stored with the write that gives a Cluster its hash. A renewal itself stores nothing.
//! So it cannot be lost on its way, and a hub that is restored from a backup accepts the renewals that came after that.

use std::sync::Arc;

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::HeaderMap;
use http::header::AUTHORIZATION;
use roadstead_api::{Attempt, Change, Result, Target, WriteHook};
use roadstead_kinds::roadstead::cluster::CLUSTERS;
use roadstead_kinds::roadstead::cluster::agent::{credential_hash, credential_lifetime};
use roadstead_model::{Status, Str, User, Value, json, value};
use roadstead_store::{AGENT_KEYS, Envelope, Key, Snapshot, Txn, stored};

use super::location;
use super::token::{AgentToken, Renewal, random_secret};
use crate::Fleet;

/// Keeps a signing key for each Cluster that has a credential's hash.
pub(crate) struct SigningKeys;

impl WriteHook for SigningKeys {
    fn applies(&self, target: &Target) -> bool {
        target.resource.stored_as == CLUSTERS && target.subresource.is_none()
    }

    fn before_commit(&self, attempt: &Attempt<'_>, change: &Change<'_>, txn: &mut Txn) -> Result<()> {
        let name = change.key.name.as_str();
        let present = SigningKey::find(attempt.snapshot, name);
        let Some(new) = change.new else {
            if present.is_some() {
                txn.delete(SigningKey::key(name)).delete(location::key(name));
            }
            return Ok(());
        };

        // The key outlasts the hash, so that a join with a kubeconfig can be taken back without locking the agent out.
        let cluster = json::parse_stored(new.body()).map_err(Status::internal)?;
        let hash = credential_hash(&cluster);
        if !hash.is_empty() && present.is_none_or(|present| present.hash != hash) {
            let key = value!({"credentialHash": hash, "key": random_secret(), "issued": attempt.now.as_second()});
            txn.put(SigningKey::key(name), Envelope { body: &json::to_vec(&key), ..Envelope::default() }.encode());
        }
        Ok(())
    }
}

struct SigningKey {
    hash: Str,
    key: hmac::Key,
    /// When the Cluster got the hash, in Unix time. The credential that `roadstead join` prints counts from then.
    issued: i64,
}

impl SigningKey {
    fn key(cluster: &str) -> Key {
        Key::new(AGENT_KEYS, "", cluster)
    }

    fn find(snapshot: &Snapshot, cluster: &str) -> Option<Self> {
        let record = json::parse_stored(snapshot.find(AGENT_KEYS, "", cluster)?.body()).ok()?;
        Some(Self {
            hash: record["credentialHash"].as_str()?.into(),
            key: hmac::Key::new(hmac::HMAC_SHA256, record["key"].as_str()?.as_bytes()),
            issued: record["issued"].as_int()?,
        })
    }

    fn sign(&self, issued: i64) -> Renewal {
        Renewal { issued, signature: BASE64_URL_SAFE_NO_PAD.encode(hmac::sign(&self.key, &issued.to_be_bytes())) }
    }

    /// When a token was issued. `None` if its signature is wrong.
    fn time_of(&self, token: &AgentToken) -> Option<i64> {
        let Some(Renewal { issued, signature }) = &token.renewal else { return Some(self.issued) };
        hmac::verify(&self.key, &issued.to_be_bytes(), &BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?).ok()?;
        Some(*issued)
    }
}

/// An agent whose credential was good when it called.
pub struct AuthenticatedAgent {
    pub(super) fleet: Fleet,
    pub(super) cluster_uid: Str,
    token: AgentToken,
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
        if api.now().as_second() > issued.saturating_add(lifetime_seconds) {
            return Err(Status::new(401, "Unauthorized", "the credential has expired"));
        }
        Ok(AuthenticatedAgent { fleet: self.clone(), cluster_uid: cluster.uid().into(), token, key, lifetime_seconds })
    }
}

/// The Cluster that has a token's hash.
fn accepting<'a>(snapshot: &'a Snapshot, token: &AgentToken) -> Option<&'a Value> {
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
