//! The Events that say where a policy was placed, why it has moved, and why it cannot.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use roadstead_api::Api;
use roadstead_model::{Str, Value};

use crate::engine::trace::{self, Notice};
use crate::hub::HubView;
use crate::ledger::{Assignment, Avoidance};
use crate::placing::{Cause, Obstacle, Placed};
use crate::policy::ParsedPolicy;

/// How many clusters one message names.
const MAX_NAMED: usize = 5;

/// Names clusters in a sentence, but for those that the policy's author may not know of.
pub(super) fn in_words<'a>(
    hub: &HubView,
    policy: &ParsedPolicy,
    clusters: impl IntoIterator<Item = &'a Str>,
) -> String {
    let clusters: Vec<_> = clusters.into_iter().collect();
    let shown = clusters.iter().filter(|name| hub.shows(&policy.author, name));
    let named: Vec<_> = shown.take(MAX_NAMED).map(|name| format!("{name:?}")).collect();
    match (named.len(), clusters.len() - named.len()) {
        (0, 1) => "a cluster".into(),
        (0, all) => format!("{all} clusters"),
        (1, 0) => format!("cluster {}", named[0]),
        (_, 0) => format!("clusters {}", named.join(", ")),
        (_, more) => format!("clusters {} and {more} more", named.join(", ")),
    }
}

/// What there is to say about a new choice: one notice for each cause, however many clusters it concerns.
pub(super) fn of_choice(
    hub: &HubView,
    policy: &ParsedPolicy,
    former: Option<&Assignment>,
    placed: &Placed,
) -> Vec<Notice> {
    let mut notices = Vec::new();
    for (cause, reason, why) in [
        (Cause::Unreachable, "FailedOver", "no answer"),
        (Cause::Drained, "Drained", "a drain"),
        (Cause::Deselected, "Moved", "a change of the fleet, of labels or of the selector"),
        (Cause::Edited, "Moved", "a change of spec.placement"),
        (Cause::Restored, "Moved", "copies that are newer than the hub's own state"),
    ] {
        let moves: Vec<_> = placed.moves.iter().filter(|it| it.cause == cause).collect();
        if moves.is_empty() {
            continue;
        }
        let from = in_words(hub, policy, moves.iter().map(|it| &it.from));
        let to: Vec<_> = moves.iter().filter_map(|it| it.to.as_ref()).collect();
        let message = match to.is_empty() {
            true => format!("Left {from}, with no cluster in its place, because of {why}"),
            false => format!("Moved from {from} to {}, because of {why}", in_words(hub, policy, to)),
        };
        notices.push(Notice { is_warning: cause == Cause::Unreachable, reason, message });
    }

    let successors: HashSet<_> = placed.moves.iter().filter_map(|it| it.to.as_ref()).collect();
    let avoidance = |name: &Str| former.and_then(|former| former.avoided.get(name).copied());
    let is_new = |name: &&Str| match policy.placing.count {
        Some(_) => former.is_none_or(|former| !former.chosen.contains(*name)) && !successors.contains(name),
        None => avoidance(name).is_some(),
    };
    let (returned, added): (Vec<&Str>, Vec<&Str>) =
        placed.clusters.iter().filter(is_new).partition(|name| avoidance(name) == Some(Avoidance::Unreachable));
    for (clusters, reason, words) in [(returned, "Returned", "Gave its share back to"), (added, "Placed", "Placed on")]
    {
        if !clusters.is_empty() {
            let message = format!("{words} {}", in_words(hub, policy, clusters));
            notices.push(Notice { is_warning: false, reason, message });
        }
    }
    notices
}

/// A warning for each obstacle that is news. `known` has those that this leader has found before; until it has looked,
/// the `reported` policy's status tells.
pub(super) fn of_obstacles(
    hub: &HubView,
    policy: &ParsedPolicy,
    blocked: &[(Str, Obstacle)],
    known: Option<&[(Str, Obstacle)]>,
    reported: &Value,
) -> Vec<Notice> {
    let known: HashSet<_> = match known {
        Some(known) => known.iter().map(|(name, obstacle)| (name.as_str(), obstacle.reason())).collect(),
        None => {
            let entries = reported.at("status.placement.blocked").items().iter();
            entries.map(|entry| (entry["cluster"].str(), entry["reason"].str())).collect()
        }
    };
    let mut by_message = BTreeMap::<String, Vec<&Str>>::new();
    for (name, obstacle) in blocked {
        if obstacle.needs_attention() && !known.contains(&(name.as_str(), obstacle.reason())) {
            by_message.entry(obstacle.to_string()).or_default().push(name);
        }
    }
    let notice = |(why, clusters): (String, Vec<&Str>)| {
        let message = format!("Stays on {}: {why}", in_words(hub, policy, clusters));
        Notice { is_warning: true, reason: "CannotMove", message }
    };
    by_message.into_iter().map(notice).collect()
}

pub(super) async fn publish(api: Api, policy: Arc<ParsedPolicy>, notices: Vec<Notice>) {
    for notice in notices {
        tracing::info!(policy = ?policy.key.to_string(), reason = notice.reason, "{}", notice.message);
        trace::event(&api, &policy.key.namespace, &policy.key.name, &policy.uid, notice).await;
    }
}
