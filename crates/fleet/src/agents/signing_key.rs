//! What the hub stores beside a Cluster that has had an agent: the key that signs renewals, and what has ended for good.
//!
//! A Cluster can be written back to an earlier state, by an undo or from an old manifest. This record only moves on, so
//! neither brings back a credential that was revoked or has expired.

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use roadstead_api::admission::Request;
use roadstead_api::{Attempt, Change, Result, Target, WriteHook};
use roadstead_kinds::roadstead::cluster::CLUSTERS;
use roadstead_kinds::roadstead::cluster::agent::{credential_hash, credential_lifetime, dials_in};
use roadstead_model::{Status, Str, Value, json, value};
use roadstead_store::{AGENT_KEYS, Envelope, Key, Snapshot, Txn};

use super::location;
use super::token::{AgentToken, Renewal, random_secret};

/// How many credentials a Cluster may have had. Each that was revoked is remembered by the first digits of its hash.
const MAX_JOINS: usize = 10_000;
const REMEMBERED_DIGITS: usize = 16;

/// Keeps the record of each Cluster that has, or has had, a credential's hash.
pub(crate) struct SigningKeys;

impl WriteHook for SigningKeys {
    fn applies(&self, target: &Target) -> bool {
        target.resource.stored_as == CLUSTERS
    }

    /// An old manifest is not refused, since a tool that applies it again and again could then change nothing else.
    fn before_validation(&self, request: &Request<'_>, cluster: &mut Value, _: &mut Txn) -> Result<()> {
        let Some(old) = request.old else { return Ok(()) };
        if read(request.snapshot, old.name()).is_some_and(|record| is_revoked(&record, credential_hash(cluster))) {
            cluster.take("spec.agent");
            for way in ["spec.agent", "spec.kubeconfigSecret", "spec.virtualCluster"] {
                cluster.copy_from(old, way);
            }
            request.call.warn("spec.agent is ignored, because its credentialHash is that of a revoked credential");
        }
        Ok(())
    }

    fn before_commit(&self, attempt: &Attempt<'_>, change: &Change<'_>, txn: &mut Txn) -> Result<()> {
        let name = change.key.name.as_str();
        let (key, present) = (Key::new(AGENT_KEYS, "", name), read(attempt.snapshot, name));
        let Some(new) = change.new else {
            if present.is_some() {
                txn.delete(key).delete(location::key(name));
            }
            return Ok(());
        };
        if present.is_none() && attempt.target.subresource.is_some() {
            return Ok(());
        }

        let cluster = json::parse_stored(new.body()).map_err(Status::internal)?;
        let present = present.unwrap_or_default();
        let record = moved_on(present.clone(), &cluster, attempt.now.as_second())?;
        if record != present {
            txn.put(key, Envelope { body: &json::to_vec(&record), ..Envelope::default() }.encode());
        }
        Ok(())
    }
}

fn read(snapshot: &Snapshot, cluster: &str) -> Option<Value> {
    json::parse_stored(snapshot.find(AGENT_KEYS, "", cluster)?.body()).ok()
}

fn remembered(hash: &str) -> &str {
    hash.get(..REMEMBERED_DIGITS).unwrap_or(hash)
}

fn is_revoked(record: &Value, hash: &str) -> bool {
    record["revoked"].items().iter().any(|revoked| revoked.str() == remembered(hash))
}

/// The record after a write of its Cluster.
fn moved_on(mut record: Value, cluster: &Value, now: i64) -> Result<Value> {
    let (hash, held) = (credential_hash(cluster), record["credentialHash"].str().to_owned());
    // A join with a kubeconfig is taken back if the hub cannot use that, which must not lock the agent out.
    let is_on_trial = !dials_in(cluster) && !is_reached(cluster);
    if !held.is_empty() && held != hash && !is_on_trial {
        record = value!({"revoked": record.take("revoked")});
        record.push("revoked", remembered(&held));
    }
    if hash.is_empty() {
        return Ok(record);
    }

    if held != hash {
        if is_revoked(&record, hash) {
            return Err(Status::bad_request("spec.agent.credentialHash is that of a revoked credential"));
        }
        if record["revoked"].items().len() >= MAX_JOINS {
            let why = format!("this Cluster has had {MAX_JOINS} credentials: delete it, and join again");
            return Err(Status::bad_request(why));
        }
        record.set("credentialHash", hash);
        record.set("key", random_secret());
        record.set("issued", now);
    }

    let lifetime = credential_lifetime(cluster);
    if let Some(former) = record["credentialLifetimeSeconds"].as_int().filter(|former| *former != lifetime) {
        let expired_before = record["expiredBefore"].int().max(now.saturating_sub(former));
        record.set("expiredBefore", expired_before);
    }
    record.set("credentialLifetimeSeconds", lifetime);
    Ok(record)
}

/// Whether the hub has reached the member in the way that the Cluster now names.
fn is_reached(cluster: &Value) -> bool {
    cluster.at("status.observedGeneration").int() == cluster.generation()
        && cluster.condition("Ready").is_some_and(|ready| ready["status"] == "True")
}

/// The key for the credentials of a Cluster's present join.
pub(super) struct SigningKey {
    pub hash: Str,
    key: hmac::Key,
    /// When the Cluster got the hash, in Unix time. The credential that `roadstead join` prints counts from then.
    issued: i64,
    /// Credentials from before this time have expired under an earlier lifetime.
    pub expired_before: i64,
}

impl SigningKey {
    pub fn find(snapshot: &Snapshot, cluster: &str) -> Option<Self> {
        let record = read(snapshot, cluster)?;
        Some(Self {
            hash: record["credentialHash"].as_str()?.into(),
            key: hmac::Key::new(hmac::HMAC_SHA256, record["key"].as_str()?.as_bytes()),
            issued: record["issued"].as_int()?,
            expired_before: record["expiredBefore"].int(),
        })
    }

    pub fn sign(&self, issued: i64) -> Renewal {
        Renewal { issued, signature: BASE64_URL_SAFE_NO_PAD.encode(hmac::sign(&self.key, &issued.to_be_bytes())) }
    }

    /// When a token was issued. `None` if its signature is wrong.
    pub fn time_of(&self, token: &AgentToken) -> Option<i64> {
        let Some(Renewal { issued, signature }) = &token.renewal else { return Some(self.issued) };
        hmac::verify(&self.key, &issued.to_be_bytes(), &BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?).ok()?;
        Some(*issued)
    }
}
