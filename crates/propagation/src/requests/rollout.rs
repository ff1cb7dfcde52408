//! Rollouts' part in the hub's requests: who may ask for a rollback, warnings about stages, and holding back the reply
//! to a change until the statuses no longer tell of the rollout before it.

use std::sync::Arc;

use roadstead_api::admission::Request;
use roadstead_api::{Api, Attempt, Change, Result};
use roadstead_kinds::roadstead::propagation::rollout::{REST, parse_request};
use roadstead_kinds::settled::{self, Standing};
use roadstead_model::{Status, Value};
use roadstead_store::{GOVERNED_POLICIES, Key, Record, Scope, stored};

use super::freshness::{INTERVAL, TIMEOUT, is_workload};
use crate::hub::{HubView, grants_rights};
use crate::policy::ParsedPolicy;
use crate::rollout::{PolicyRevision, Progress, RolloutState, is_in_revisions};

/// Checks an edit of a policy.
pub(super) fn check(request: &Request<'_>, key: &Key, object: &Value) -> Result<()> {
    let hub = HubView::at(request.api, request.snapshot.clone());
    let old = hub.policy(key);
    let new = ParsedPolicy::new(key, object);
    if old.as_ref().is_none_or(|old| old.spec["rollout"] != new.spec["rollout"]) {
        warn_of_stages(request, &hub, old.as_deref(), &new);
    }
    match old {
        Some(old) if old.rollback != new.rollback => check_rollback(request, &hub, &old, &new.rollback),
        _ => Ok(()),
    }
}

fn warn_of_stages(request: &Request<'_>, hub: &HubView, old: Option<&ParsedPolicy>, new: &ParsedPolicy) {
    let Some(stages) = &new.stages else {
        if let Some(state) = old.and_then(|old| hub.governing(old))
            && state.progress != Progress::Over
        {
            request.call.warn(format!("without spec.rollout, revision {} goes to every cluster at once", state.target));
        }
        return;
    };
    let shown = hub.members().filter(|it| new.selects_cluster(it) && hub.shows(&request.call.user, &it.key().name));
    let taken: Vec<_> = shown.map(|cluster| stages.position_of(&cluster)).collect();
    for (at, stage) in stages.list.iter().enumerate() {
        if stage.name != REST && !taken.is_empty() && !taken.contains(&at) {
            request.call.warn(format!(
                "spec.rollout.stages[{at}] has no cluster that you may reach; an empty stage tests nothing"
            ));
        }
    }
}

/// An old Secret or role may have been changed to lock somebody out. Only who may change it brings it back.
fn check_rollback(request: &Request<'_>, hub: &HubView, policy: &Arc<ParsedPolicy>, asked: &str) -> Result<()> {
    let Some((state, (id, number))) = RolloutState::find(&hub.snapshot, policy).zip(parse_request(asked)) else {
        return Ok(());
    };
    if state.id != id {
        return Ok(());
    }
    let Some(revision) = state.listed(number).and_then(|_| PolicyRevision::find(&hub.snapshot, policy, number)) else {
        return Err(Status::bad_request(format_args!("the policy has no revision {number}")));
    };
    let today = hub.capture(policy);
    for (key, part) in revision.parts.iter().filter(|(key, _)| key.resource == "secrets" || grants_rights(key)) {
        let is_unchanged = today.sources.get(key).is_some_and(|(present, _)| present.content == part.content);
        if !is_unchanged && !hub.allows(&request.call.user, "update", key) {
            let why = format!(
                "revision {number} has an earlier {} {:?}, which only who may update it can bring back",
                part.kind, key.name
            );
            return Err(Status::forbidden(&request.target.resource.name, &policy.key.name, why));
        }
    }
    Ok(())
}

/// The governed policies that a write may have given a new revision, and whose status does not show a rollout yet.
pub(super) fn concerned(attempt: &Attempt<'_>, change: &Change<'_>) -> Vec<Key> {
    let nearby = Scope::resource(GOVERNED_POLICIES).in_namespace(&change.key.namespace);
    let is_edit = ["", "scale"].contains(&attempt.target.subresource_name());
    if !is_edit || attempt.snapshot.count(&nearby, None) == 0 {
        return Vec::new();
    }
    let before = HubView::at(attempt.api, attempt.snapshot.clone());
    let after = HubView::now(attempt.api);
    let mut policies: Vec<_> = after.policy(change.key).into_iter().collect();
    for hub in [&before, &after] {
        let claim = hub.snapshot.get(change.key).and_then(|source| hub.claim(&source));
        let keepers = claim.iter().flat_map(|claim| claim.keepers()).filter(|claim| is_in_revisions(claim));
        policies.extend(keepers.map(|claim| claim.policy.clone()));
    }
    policies.retain(|policy| after.governing(policy).is_some() && !is_progressing(&before, &policy.key));
    policies.into_iter().map(|policy| policy.key.clone()).collect()
}

/// Waits until a policy and its workloads read as under way. Until then `helm --wait` or `kubectl rollout status` as
/// the next command would pass on the last rollout, or fail on it.
pub(super) async fn wait(api: Api, policies: Vec<Key>) {
    let all_fresh = async {
        for key in &policies {
            while is_stale(&HubView::now(&api), key) {
                tokio::time::sleep(INTERVAL).await;
            }
        }
    };
    tokio::time::timeout(TIMEOUT, all_fresh).await.ok();
}

fn is_progressing(hub: &HubView, policy: &Key) -> bool {
    let policy = hub.snapshot.get(policy).and_then(|record| stored::decode_lean(&record).ok());
    policy.is_some_and(|policy| *policy.at("status.rollout.phase") == "Progressing")
}

fn is_stale(hub: &HubView, key: &Key) -> bool {
    let Some(policy) = hub.policy(key) else { return false };
    let capture = hub.capture(&policy);
    if !hub.governing(&policy).is_some_and(|state| state.lacks(&capture)) {
        return false;
    }
    let looks_over = |source: &Record| {
        let is_ours = |claim: &_| hub.runs_elsewhere(source.key(), claim) && claim.policy.uid == policy.uid;
        let Some((claim, mut object)) = hub.claim(source).filter(is_ours).zip(stored::decode_lean(source).ok()) else {
            return false;
        };
        claim.resource.form.stamp(&mut object);
        !matches!(settled::standing(&object, None), Standing::Pending(_))
    };
    !is_progressing(hub, key) || capture.sources.iter().any(|(key, (_, source))| is_workload(key) && looks_over(source))
}
