//! What stops writes to members: a paused policy, a paused Cluster, and a hub that has gone back in time.
//!
//! A hub that has gone back pauses every Cluster. The decision is stored first, as one record, and stops all writes
//! until it has been carried out, so a crash in between loses nothing.

use futures_util::{StreamExt, TryStreamExt, stream};
use roadstead_api::{Api, Result};
use roadstead_kinds::roadstead::cluster::{CLUSTERS, TIMELINE, WENT_BACK};
use roadstead_model::time::{self, Timestamp};
use roadstead_model::{Value, value};
use roadstead_store::{Backup, Expect, Key, Payload, Record, Scope, Snapshot, Txn, stored};

use crate::ledger::{body, payload};
use crate::policy::ParsedPolicy;

const PAUSES_AT_ONCE: usize = 64;

fn decision_key() -> Key {
    Key::new(TIMELINE, "", WENT_BACK)
}

/// The record of a decision to pause. Without a time it covers every Cluster; with one, those that have not been
/// reviewed up to that time.
fn decision(cause: &str, time: Option<Timestamp>) -> Payload {
    payload(&value!({"cause": cause, "time": time.map(time::format_micro)}))
}

/// Has the hub that is restored from a backup start paused, if it has members.
pub fn pause_after_restore(backup: &mut Backup) {
    if backup.has_any(CLUSTERS) {
        backup.add(decision_key(), &decision("the hub was restored from a backup", None));
    }
}

/// Why nothing may be written to a cluster for a policy, if that is so.
pub(crate) fn reason(snapshot: &Snapshot, cluster: &str, policy: Option<&Key>) -> Option<String> {
    if let Some(decided) = snapshot.get(&decision_key()) {
        return Some(explain(body(&decided)["cause"].str()));
    }
    let policy = policy.and_then(|key| ParsedPolicy::of(&snapshot.get(key)?));
    if policy.is_some_and(|policy| policy.is_paused) {
        return Some("the policy is paused".into());
    }
    let cluster = object(snapshot.find(CLUSTERS, "", cluster)?);
    match cluster.at("status.pausedBecause").as_str() {
        Some(cause) => Some(explain(cause)),
        None => cluster.at("spec.paused").is_true().then(|| "the cluster is paused".into()),
    }
}

/// Why the hub has paused itself, for as long as any Cluster has not been resumed since.
pub(crate) fn of_hub(snapshot: &Snapshot) -> Option<String> {
    let mut clusters = snapshot.scan(&Scope::resource(CLUSTERS), None);
    clusters.find_map(|cluster| object(&cluster).at("status.pausedBecause").as_str().map(explain))
}

fn explain(cause: &str) -> String {
    format!("propagation is paused, because {cause}; `roadstead resume --all` shows what resuming would change")
}

/// The Cluster in a record, or null if it cannot be read. It is no member then.
fn object(cluster: &Record) -> &Value {
    stored::cached(cluster).unwrap_or(&Value::Null)
}

/// The parts of a Cluster that pausing and resuming change.
pub(crate) fn state(cluster: &Record) -> [&Value; 2] {
    ["spec.paused", "status.pausedBecause"].map(|path| object(cluster).at(path))
}

/// Whether a copy that another state of the hub wrote to a cluster at this time is cause to pause.
pub(crate) fn is_alarming(cluster: &Record, written: Timestamp) -> bool {
    let cluster = object(cluster);
    !cluster.has("status.pausedBecause")
        && cluster.at("status.reviewedUntil").time().is_none_or(|until| until < written)
}

/// Decides to pause the hub, because a member has a copy that another state of it wrote at this time.
pub(crate) async fn decide(api: &Api, written: Timestamp) -> Result<()> {
    let cause =
        "a member has a copy that is newer than the hub's own state, as after a copied directory or an etcd snapshot";
    let mut txn = Txn::new();
    txn.put(decision_key(), decision(cause, Some(written)));
    api.commit_bookkeeping(txn).await
}

pub(crate) fn is_decided(snapshot: &Snapshot) -> bool {
    snapshot.get(&decision_key()).is_some()
}

/// Pauses the Clusters, if that has been decided.
pub(crate) async fn carry_out(api: &Api) -> Result<()> {
    while let Some(decided) = api.store().snapshot().get(&decision_key()) {
        let decision = body(&decided);
        let cause = decision["cause"].str();
        let written = decision["time"].time();
        let clusters = api.store().snapshot().scan(&Scope::resource(CLUSTERS), None);
        let pauses: Vec<_> = clusters.map(|cluster| pause(api, cluster.key().clone(), cause, written)).collect();
        stream::iter(pauses).buffer_unordered(PAUSES_AT_ONCE).try_collect::<()>().await?;

        let mut txn = Txn::new();
        txn.require(decision_key(), Expect::At(decided.revision())).delete(decision_key());
        match api.commit_bookkeeping(txn).await {
            Ok(()) => tracing::warn!("{}", explain(cause)),
            Err(error) if error.is_conflict() => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Pauses one Cluster. The write passes no admission, so that no webhook can keep the hub running.
async fn pause(api: &Api, key: Key, cause: &str, written: Option<Timestamp>) -> Result<()> {
    let is_concerned = |cluster: &Record| written.is_none_or(|written| is_alarming(cluster, written));
    while let Some(record) = api.store().snapshot().get(&key).filter(is_concerned) {
        let cluster = paused(stored::decode(&record)?, cause, written);
        let payload = api.builtin(CLUSTERS).encode(&cluster).await?;
        let mut txn = Txn::new();
        txn.require(key.clone(), Expect::At(record.revision())).put(key.clone(), payload);
        match api.commit_bookkeeping(txn).await {
            Err(error) if error.is_conflict() => {}
            outcome => return outcome,
        }
    }
    Ok(())
}

fn paused(mut cluster: Value, cause: &str, written: Option<Timestamp>) -> Value {
    if !cluster.at("spec.paused").is_true() {
        cluster.set("spec.paused", true);
        cluster.set("metadata.generation", cluster.generation() + 1);
    }
    cluster.set("status.pausedBecause", cause);
    // The other hub's clock may be ahead, and resuming must get past its writes all the same.
    if let Some(written) = written {
        cluster.set("status.reviewedUntil", time::format_micro(written));
    }
    cluster
}
