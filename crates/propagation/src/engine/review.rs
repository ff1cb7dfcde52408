//! Decides when the copies that a policy no longer selects are ordered removed, and when they may then go.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use roadstead_model::Str;
use roadstead_store::{Key, Revision};
use tokio::time::Instant;

use super::Engine;
use super::sources::{Source, Tracked};
use crate::copy_status::{CopyStatus, Phase};
use crate::hub::{AS_DEPENDENCY, Departures, is_drastic};
use crate::ledger::{Entry, EntryState};

/// How long a policy's deselected copies must stay the same before they are decided on. So the writes of one command,
/// such as `kubectl label clusters --all`, count as one edit.
const QUIET: Duration = Duration::from_secs(2);

/// What the last look at a policy's entries in the ledger has found.
#[derive(Default)]
pub(super) struct RemovalReview {
    /// The revision at which nothing was last deselected, if that has been seen.
    calm_at: Option<Revision>,
    undecided: Option<Undecided>,
    pub hold: Option<Hold>,
    /// Copies that are not selected and are not being removed, and why not.
    pub remarks: Vec<(Arc<Entry>, CopyStatus)>,
}

/// Deselected copies that have no order yet.
struct Undecided {
    id: Str,
    since: Instant,
}

/// A removal that waits for approval.
pub(super) struct Hold {
    pub id: Str,
    pub copies: usize,
    pub remaining: usize,
}

impl Engine {
    /// Looks at a policy's entries, and returns those that are to be written anew. `reported_hold` is the id that its
    /// status has.
    pub(super) fn review(&mut self, uid: &Str, reported_hold: &str) -> Vec<Entry> {
        let Some(tracked) = self.policies.get(uid) else { return Vec::new() };
        let remaining = self.sources_of(tracked).map(|(_, source)| source.copies_kept_by(uid)).sum();
        let mut departures = self.world.hub.departures(uid, remaining, |entry| self.is_selected(entry));
        departures.dropped.retain(|entry| !self.world.holds_back(entry, false));
        let awaited = match self.awaited(tracked, &departures.dropped) {
            Some(key) => Some(format!("{}/{} is ready in its place", key.resource, key.name)),
            None if self.is_in_use(tracked, &departures.dropped) => {
                self.review_timers.insert((Instant::now() + QUIET, uid.clone()));
                Some("the workload of another policy that uses it has left too".into())
            }
            None => None,
        };

        let in_state = |entry: &Arc<Entry>, state| Entry { state, ..Entry::clone(entry) };
        let mut changed: Vec<_> =
            departures.returned.iter().map(|entry| in_state(entry, EntryState::Current)).collect();
        if tracked.policy.placing.count.is_some() {
            // A cluster that is chosen again replaces another, whose copies must wait for these.
            changed.iter_mut().for_each(|entry| entry.since = self.world.hub.snapshot.revision());
        }
        let decided = |entry: &Arc<Entry>, is_approved| {
            in_state(
                entry,
                if entry.outlasts_selection() { EntryState::Left } else { EntryState::Dropped { is_approved } },
            )
        };
        changed.extend(departures.relabelled.iter().map(|entry| decided(entry, true)));
        if let Some(is_approved) = self.decide(uid, &departures, remaining, reported_hold) {
            changed.extend(departures.deselected.iter().map(|entry| decided(entry, is_approved)));
        }

        let is_cleared = departures.deselected.is_empty() && !departures.dropped.is_empty() && awaited.is_none();
        if !is_cleared {
            self.world.cleared.remove(uid);
        } else if self.world.cleared.insert(uid.clone()) {
            for entry in &departures.dropped {
                if let Some(worker) = self.workers.get_mut(&entry.cluster) {
                    worker.step(&self.world, &entry.source);
                }
            }
        }
        if let Some(tracked) = self.policies.get_mut(uid) {
            tracked.review.remarks = remarks(departures, tracked.review.hold.is_some(), is_cleared, awaited);
        }
        changed
    }

    /// Whether the deselected copies get their orders now, and if so whether that is by approval.
    fn decide(&mut self, uid: &Str, departures: &Departures, remaining: usize, reported_hold: &str) -> Option<bool> {
        let Tracked { policy, review, .. } = self.policies.get_mut(uid)?;
        let former_hold = review.hold.take();
        if departures.deselected.is_empty() {
            review.calm_at = Some(self.world.hub.snapshot.revision());
            review.undecided = None;
            return None;
        }
        let id = departures.id();
        if policy.approved == id {
            return Some(true);
        }
        // A hold that was reported before this process started stands.
        let is_held_already = review.undecided.is_none() && review.calm_at.is_none() && id == reported_hold;
        let since = match review.undecided.take() {
            Some(undecided) if undecided.id == id => undecided.since,
            _ if is_held_already => Instant::now().checked_sub(QUIET).unwrap_or_else(Instant::now),
            _ => Instant::now(),
        };
        review.undecided = Some(Undecided { id: id.clone(), since });

        let was_held = is_held_already || former_hold.is_some_and(|hold| hold.id == id);
        let is_quiet = since.elapsed() >= QUIET;
        let copies = departures.deselected.len();
        // The copies that the same edit has added are no part of what the policy had.
        let kept = departures.kept.iter().filter(|since| review.calm_at.is_none_or(|calm| **since < calm)).count();
        let looks_like_typo = || self.world.hub.looks_like_typo(policy, &departures.deselected);
        if (was_held && is_quiet) || is_drastic(copies + kept, remaining) || looks_like_typo() {
            if !was_held {
                tracing::warn!(policy = ?policy.key.to_string(), copies, remaining, "a removal is held until it is approved");
            }
            review.hold = Some(Hold { id, copies, remaining });
            return None;
        }
        if !is_quiet {
            self.review_timers.insert((since + QUIET, uid.clone()));
        }
        is_quiet.then_some(false)
    }

    /// The sources that follow a policy.
    pub(super) fn sources_of<'a>(&'a self, tracked: &'a Tracked) -> impl Iterator<Item = (&'a Key, &'a Source)> {
        let sources = tracked.selected.iter().filter_map(|key| self.world.sources.get_key_value(key));
        sources.filter(|(_, source)| source.claim().has_keeper(&tracked.policy.uid))
    }

    fn is_selected(&self, entry: &Entry) -> bool {
        self.world.sources.get(&entry.source).is_some_and(|it| it.uid == entry.source_uid && it.goes_to(&entry.cluster))
    }

    /// Whether one of these copies is used by a workload that another policy is moving away from the same cluster.
    fn is_in_use(&self, tracked: &Tracked, dropped: &[Arc<Entry>]) -> bool {
        let places: HashSet<_> = dropped.iter().map(|entry| (&entry.source, &entry.cluster)).collect();
        let uses_one = |(key, source): (&Key, &Source)| {
            let Some(Ok(rendered)) = &source.rendered else { return false };
            let is_leaving =
                |it: &Arc<Entry>| it.is_copy() && it.state != EntryState::Left && !source.goes_to(&it.cluster);
            Entry::of_source(&self.world.hub.snapshot, key).filter(is_leaving).any(|entry| {
                let mut needs = rendered.copies.values().flatten().flat_map(|desired| &desired.needs);
                needs.any(|needed| places.contains(&(needed, &entry.cluster)))
            })
        };
        let is_neighbour = |(key, source): &(&Key, &Source)| {
            key.namespace == tracked.policy.key.namespace && source.claim().policy.uid != tracked.policy.uid
        };
        !places.is_empty() && self.world.sources.iter().filter(is_neighbour).any(uses_one)
    }

    /// A source whose copy replaces one of these and is not ready yet.
    ///
    /// A dropped copy is replaced by the later copies of its source, or by all of them if they have taken over its
    /// replicas. If its source goes nowhere now, it is replaced by what the policy has placed on its cluster since.
    fn awaited(&self, tracked: &Tracked, dropped: &[Arc<Entry>]) -> Option<Key> {
        let mut by_source = HashMap::new();
        let mut by_cluster = HashMap::new();
        for entry in dropped {
            let earliest = match self.world.sources.contains_key(&entry.source) {
                true => by_source.entry(&entry.source).or_insert(entry.since),
                false => by_cluster.entry(&entry.cluster).or_insert(entry.since),
            };
            *earliest = entry.since.min(*earliest);
        }
        let is_ready = |key: &Key, cluster: &str| {
            self.copy_status(key, cluster).phase == Phase::Ready
                || self.world.does_without(&tracked.policy.uid, key, cluster)
        };
        let is_later = |key: &Key, cluster: &str, than: Revision| {
            let member = self.workers.get(cluster).map_or("", |worker| worker.member.id());
            Entry::find(&self.world.hub.snapshot, key, member).is_none_or(|entry| entry.since > than)
        };
        let moved = by_source.into_iter().filter(|(key, since)| {
            let source = &self.world.sources[*key];
            let replaces = |cluster: &str| !source.shares.is_empty() || is_later(key, cluster, *since);
            source.clusters.iter().any(|cluster| !is_ready(key, cluster) && replaces(cluster))
        });
        let successors = self.sources_of(tracked).filter(|(key, source)| {
            let mut clusters = by_cluster.iter().filter(|(cluster, _)| source.goes_to(cluster));
            clusters.any(|(cluster, since)| !is_ready(key, cluster) && is_later(key, cluster, *since))
        });
        // Until a workload has rolled out, its old pods use the dependencies that it no longer names.
        let unnamed = dropped.iter().filter(|entry| entry.selector == AS_DEPENDENCY);
        let unnamed_on: HashSet<_> = unnamed.map(|entry| &entry.cluster).collect();
        let rolling = self.sources_of(tracked).filter(|(key, source)| {
            unnamed_on.iter().any(|cluster| source.goes_to(cluster) && !is_ready(key, cluster))
        });
        moved.map(|(key, _)| key).chain(successors.chain(rolling).map(|(key, _)| key)).min().cloned()
    }
}

fn remarks(
    departures: Departures,
    is_held: bool,
    is_cleared: bool,
    awaited: Option<String>,
) -> Vec<(Arc<Entry>, CopyStatus)> {
    let waiting = match awaited {
        _ if is_held => CopyStatus::new(Phase::Held, "it is no longer selected, and stays until that is approved"),
        Some(what) => CopyStatus::pending(format_args!("it stays until {what}")),
        None => CopyStatus::pending("it is no longer selected"),
    };
    let stranded =
        CopyStatus::new(Phase::Failed, "its source has gained an owner, so its copy is no longer kept in step");
    let Departures { deselected, relabelled, mut dropped, stranded: owned, .. } = departures;
    if is_cleared {
        dropped.clear();
    }
    let staying = [deselected, relabelled, dropped].into_iter().flatten().map(|entry| (entry, waiting.clone()));
    staying.chain(owned.into_iter().map(|entry| (entry, stranded.clone()))).collect()
}
