//! Writes a rollout's state with its new revision, and deletes what no state lists.

use std::collections::HashSet;

use roadstead_api::{Api, Result};
use roadstead_model::Value;
use roadstead_store::{Expect, GOVERNED_POLICIES, Key, Payload, Priority, Scope, Snapshot, Txn};

use super::revision::{key_of, list_key, source_key};
use super::{Capture, PolicyRevision, REVISIONS, ROLLOUTS, RolloutState};
use crate::ledger::payload;
use crate::policy::ParsedPolicy;

/// The size of one transaction, well within what etcd takes by default. A larger record goes alone.
const RECORDS_AT_ONCE: usize = 48;
const BYTES_AT_ONCE: usize = 512 << 10;

/// Writes a state, on condition that its record has not changed since it was read. `added` is its newest revision, if
/// that is not stored yet. Its sources go first, and mean nothing until the state lists it.
pub(crate) async fn store(
    api: &Api,
    policy: &ParsedPolicy,
    state: &RolloutState,
    added: Option<&Capture>,
) -> Result<()> {
    let key = Key::new(ROLLOUTS, &policy.key.namespace, &policy.uid);
    let mut txn = Txn::new();
    txn.require(key.clone(), state.stored_at.map_or(Expect::Absent, Expect::At));
    txn.put(key, payload(&state.to_value()));

    let (sources, is_marked, lists_others) = {
        let snapshot = api.store().snapshot();
        let sources: Vec<_> = added.into_iter().flat_map(|capture| capture.missing_records(&snapshot)).collect();
        let is_marked = snapshot.find(GOVERNED_POLICIES, &policy.key.namespace, &policy.uid).is_some();
        let listed = RolloutState::find(&snapshot, policy).map_or(0, |stored| stored.revisions.len());
        (sources, is_marked, listed + usize::from(added.is_some()) > state.revisions.len())
    };
    let mark = Key::new(GOVERNED_POLICIES, &policy.key.namespace, &policy.uid);
    match (is_marked, state.is_staged || state.is_rolled_back) {
        (false, true) => _ = txn.put(mark, payload(&Value::object())),
        (true, false) => _ = txn.delete(mark),
        _ => {}
    }
    if let Some((key, list)) = added.map(|capture| capture.list_record(state.newest())) {
        txn.put(key, list);
    }

    let outcome = match store_sources(api, policy, sources).await {
        Ok(()) => api.commit_bookkeeping(txn).await,
        refused => refused,
    };
    if lists_others || (added.is_some() && outcome.is_err()) {
        let unlisted = unlisted(&api.latest().await?, policy);
        delete(api, unlisted).await?;
    }
    outcome
}

/// Sources are as large as users make them, so they must fit the quota as users' own writes do.
async fn store_sources(api: &Api, policy: &ParsedPolicy, sources: Vec<(Key, Payload)>) -> Result<()> {
    let mut sources = sources.into_iter().peekable();
    while sources.peek().is_some() {
        let mut txn = Txn::new();
        txn.require(policy.key.clone(), Expect::Exists).set_priority(Priority::Ordinary);
        let (mut count, mut bytes) = (0, 0);
        while count < RECORDS_AT_ONCE
            && let Some((key, source)) =
                sources.next_if(|(_, source)| count == 0 || bytes + source.as_bytes().len() <= BYTES_AT_ONCE)
        {
            count += 1;
            bytes += source.as_bytes().len();
            txn.put(key, source);
        }
        api.commit_bookkeeping(txn).await?;
    }
    Ok(())
}

/// The keys of the records of a policy's revisions.
fn records_of(snapshot: &Snapshot, namespace: &str, policy_uid: &str) -> Vec<Key> {
    let start = key_of(namespace, policy_uid, "");
    let records = snapshot.scan(&Scope::resource(REVISIONS).in_namespace(namespace), Some(&start));
    records.map(|record| record.key().clone()).take_while(|key| key.name.starts_with(&*start.name)).collect()
}

/// Those that belong to no revision in the stored state.
fn unlisted(snapshot: &Snapshot, policy: &ParsedPolicy) -> Vec<Key> {
    let mut listed = HashSet::new();
    for revision in &RolloutState::find(snapshot, policy).unwrap_or_default().revisions {
        listed.insert(list_key(policy, revision.number));
        if let Some(revision) = PolicyRevision::find(snapshot, policy, revision.number) {
            listed.extend(revision.parts.values().map(|part| source_key(policy, part)));
        }
    }
    let mut keys = records_of(snapshot, &policy.key.namespace, &policy.uid);
    keys.retain(|key| !listed.contains(key));
    keys
}

/// Deletes all that is stored of a policy's rollouts. The state goes last, so that what a crash leaves is found again.
pub(crate) async fn discard(api: &Api, namespace: &str, policy_uid: &str) -> Result<()> {
    let mut keys = records_of(&api.store().snapshot(), namespace, policy_uid);
    keys.extend([GOVERNED_POLICIES, ROLLOUTS].map(|resource| Key::new(resource, namespace, policy_uid)));
    delete(api, keys).await
}

async fn delete(api: &Api, keys: Vec<Key>) -> Result<()> {
    for batch in keys.chunks(RECORDS_AT_ONCE) {
        let mut txn = Txn::new();
        for key in batch {
            txn.delete(key.clone());
        }
        api.commit_bookkeeping(txn).await?;
    }
    Ok(())
}
