//! A policy's `status.placement`, and its condition `Placed`.

use std::collections::BTreeSet;

use roadstead_fleet::proxy_attributes;
use roadstead_model::{Str, Value, value};
use roadstead_store::Record;

use super::events::in_words;
use crate::engine::Engine;
use crate::engine::sources::Tracked;
use crate::hub::{HubView, is_member};
use crate::ledger::StoredAssignment;
use crate::placing::{Availability, Obstacle, Placed};
use crate::policy::ParsedPolicy;

impl Engine {
    /// The members that a policy's status may have to list, by name: its own, and those that it has yet to leave.
    pub(in crate::engine) fn clusters_to_report(&self, tracked: &Tracked) -> Vec<Record> {
        let hub = &self.world.hub;
        let placed = hub.placed(&tracked.policy);
        let mut names: BTreeSet<&Str> = placed.clusters.iter().collect();
        names.extend(tracked.review.remarks.iter().map(|(entry, _)| &entry.cluster));
        names.extend(self.workers.iter().filter(|(_, worker)| !worker.leaving.is_empty()).map(|(name, _)| name));
        names.into_iter().filter_map(|name| hub.cluster(name)).filter(|cluster| is_member(cluster)).cloned().collect()
    }

    /// Adds the placement to a policy's status. One that is simply on all its clusters has none.
    pub(in crate::engine) fn describe_placement(&self, policy: &ParsedPolicy, object: &mut Value) {
        let hub = &self.world.hub;
        let placed = hub.placed(policy);
        let is_shown = |name: &str| hub.shows(&policy.author, name);
        let blocked = self.placer.policies.get(&policy.uid).and_then(|it| it.blocked.as_deref()).unwrap_or_default();
        let blocked: Vec<_> = blocked.iter().filter(|(name, _)| is_shown(name)).collect();

        let mut placement = Value::Null;
        if policy.placing.count.is_some() {
            placement.set("clusters", placed.clusters.iter().filter(|name| is_shown(name)).collect::<Value>());
        }
        for (name, why) in placed.assignment.avoided.iter().filter(|(name, why)| is_shown(name) && !why.keeps_place()) {
            placement.push("avoided", value!({"cluster": name, "reason": why.as_str()}));
        }
        for (name, obstacle) in &blocked {
            placement.push(
                "blocked",
                value!({"cluster": name, "reason": obstacle.reason(), "message": obstacle.to_string()}),
            );
        }
        for entry in StoredAssignment::find(&hub.snapshot, policy).into_iter().flat_map(|stored| &stored.moves) {
            if is_shown(entry["from"].str()) && entry["to"].as_str().is_none_or(is_shown) {
                placement.push("moves", entry);
            }
        }
        if placement.is_null() {
            object.entry("status.conditions").make_array().retain(|condition| condition["type"] != "Placed");
            return;
        }
        if placement["clusters"].items().is_empty() {
            placement.take("clusters");
        }
        object.set("status.placement", placement);

        let shortcoming = shortcoming(hub, policy, &placed, &blocked).or_else(|| self.unmade_copy(policy, &placed));
        let (status, reason, message) = match shortcoming {
            Some((reason, message)) => ("False", reason, message),
            None => ("True", "Placed", format!("it is on {}", in_words(hub, policy, placed.clusters.iter()))),
        };
        if placed.clusters.is_empty() {
            for ready in object.each_mut("status.conditions").iter_mut().filter(|it| it["reason"] == "NoClusters") {
                ready.set("message", message.as_str());
            }
        }
        let now = hub.api.now();
        object.set_condition(
            value!({"type": "Placed", "status": status, "reason": reason, "message": message, "lastTransitionTime": now}),
        );
    }

    /// A chosen cluster for which a copy cannot be made, if there is one.
    fn unmade_copy(&self, policy: &ParsedPolicy, placed: &Placed) -> Option<(&'static str, String)> {
        let tracked = self.policies.get(&policy.uid).filter(|_| policy.placing.count.is_some())?;
        let rendered = self.sources_of(tracked).filter_map(|(_, source)| source.rendered.as_ref()?.as_ref().ok());
        let copies = rendered.flat_map(|rendered| &rendered.copies);
        let name = copies.filter(|(name, copy)| copy.is_err() && placed.contains(name)).map(|(name, _)| name).min()?;
        let cluster = in_words(&self.world.hub, policy, [name]);
        Some(("CopyNotMade", format!("a copy cannot be made for {cluster}; status.clusters says why")))
    }
}

/// Why a policy is not where its spec and the Clusters would have it, if it is not.
fn shortcoming(
    hub: &HubView,
    policy: &ParsedPolicy,
    placed: &Placed,
    blocked: &[&(Str, Obstacle)],
) -> Option<(&'static str, String)> {
    if let Some((name, obstacle)) = blocked.iter().find(|(_, obstacle)| obstacle.needs_attention()) {
        return Some((obstacle.reason(), format!("it stays on cluster {name:?}: {obstacle}")));
    }
    let may = |verb, name: &str| hub.api.allows(&policy.author, &proxy_attributes(verb, name));
    if let Some(name) = placed.assignment.chosen.iter().find(|name| !may("get", name) || !may("patch", name)) {
        let cluster = in_words(hub, policy, [name]);
        return Some(("Forbidden", format!("it stays on {cluster}, on which its author lacks clusters/proxy")));
    }
    let matching = hub.matching(policy);
    let visible = || matching.all.iter().filter(|name| hub.shows(&policy.author, name));
    let has = placed.clusters.len();
    let wanted = policy.placing.count.unwrap_or(1);
    if has < wanted {
        let unused: Vec<_> = visible().filter(|name| !placed.contains(name)).collect();
        let why = match unused.first() {
            None => "no more clusters match that its author may reach".into(),
            Some(name) => format!("cluster {name:?} {}", why_unused(hub, placed, name)),
        };
        return Some(match has {
            0 => ("NoCandidate", format!("it is on no cluster: {why}")),
            _ => ("TooFewClusters", format!("it is on {has} of {wanted} clusters: {why}")),
        });
    }
    let label = &policy.placing.spread_by;
    let has_label = |name: &Str| hub.cluster(name).is_some_and(|cluster| cluster.label(label).is_some());
    let is_unknown = policy.placing.count.is_some() && !label.is_empty() && !visible().any(has_label);
    is_unknown
        .then(|| ("UnknownLabel", format!("none of its clusters has the label {label:?} of spec.placement.spreadBy")))
}

fn why_unused(hub: &HubView, placed: &Placed, name: &str) -> &'static str {
    let cluster = hub.cluster(name).map(Availability::of).unwrap_or_default();
    if cluster.is_cordoned {
        "is unschedulable"
    } else if cluster.is_down || placed.awaits(name) {
        "is not ready"
    } else {
        "has the weight 0, or its author lacks clusters/proxy on it"
    }
}
