//! How large each of a Deployment's ReplicaSets is to be next.

use std::cmp::Reverse;

use super::rollout::{DESIRED_REPLICAS, MAX_REPLICAS, OwnedReplicaSet, Rollout};
use crate::Plan;

/// Takes one step towards the Deployment's spec.
pub(super) fn step(rollout: &mut Rollout) -> Result<(), Plan> {
    let is_rolling = *rollout.deployment.spec("strategy.type") != "Recreate";
    let was_sized_for_another = |member: &OwnedReplicaSet| {
        member.size() > 0 && member.noted(DESIRED_REPLICAS).is_some_and(|noted| noted != rollout.limits.replicas)
    };
    if rollout.is_paused() || (is_rolling && rollout.members().any(was_sized_for_another)) {
        scale(rollout, is_rolling);
        Ok(())
    } else if is_rolling {
        roll(rollout)
    } else {
        recreate(rollout)
    }
}

fn recreate(rollout: &mut Rollout) -> Result<(), Plan> {
    let limits = rollout.limits;
    empty_old(rollout);
    if rollout.old.iter().all(|member| member.is_stopped(rollout.deployment.world)) {
        rollout.ensure_current()?.resize(limits.replicas, limits);
    }
    Ok(())
}

fn empty_old(rollout: &mut Rollout) {
    rollout.old.iter_mut().filter(|member| member.size() > 0).for_each(|member| member.resize(0, rollout.limits));
}

/// Grows the current ReplicaSet as far as the surge allows, and shrinks the old ones as far as availability does.
fn roll(rollout: &mut Rollout) -> Result<(), Plan> {
    let limits = rollout.limits;
    let room = (limits.most - rollout.total(OwnedReplicaSet::occupancy)).max(0);
    let current = rollout.ensure_current()?;
    current.resize((current.size() + room).min(limits.replicas), limits);

    let mut spare = current.available() - limits.least_available;
    spare += rollout.old.iter().map(OwnedReplicaSet::size).sum::<i64>();
    // Pods that are not available go first: losing them costs nothing, and they might never make way otherwise.
    let unavailable = |member: &OwnedReplicaSet| member.size() - member.available();
    for removable in [unavailable, OwnedReplicaSet::size] {
        for member in &mut rollout.old {
            let removed = removable(member).min(spare);
            if removed > 0 {
                member.resize(member.size() - removed, limits);
                spare -= removed;
            }
        }
    }
    Ok(())
}

/// Follows a change of `replicas` without advancing the rollout.
fn scale(rollout: &mut Rollout, is_rolling: bool) {
    let limits = rollout.limits;
    let is_saturated = |member: &OwnedReplicaSet| {
        [member.size(), member.available(), member.noted(DESIRED_REPLICAS).unwrap_or(-1)] == [limits.replicas; 3]
    };
    if rollout.members().filter(|member| member.size() > 0).count() <= 1 {
        // Among equals this picks the last, and so the newest if all are empty.
        if let Some(only) = rollout.members_mut().max_by_key(|member| member.size()) {
            only.resize(limits.replicas, limits);
        }
    } else if rollout.current.as_ref().is_some_and(is_saturated) {
        empty_old(rollout);
    } else if is_rolling {
        scale_in_proportion(rollout);
    }
}

/// Proportional scaling: each ReplicaSet keeps its share of the most pods that were allowed when it was last sized. The
/// largest takes up the rest.
fn scale_in_proportion(rollout: &mut Rollout) {
    let (limits, total) = (rollout.limits, rollout.total(OwnedReplicaSet::size));
    let allowed = if limits.replicas > 0 { limits.most } else { 0 };
    let mut remaining = allowed - total;
    let mut active: Vec<_> = rollout.members_mut().filter(|member| member.size() > 0).collect();
    if remaining > 0 {
        // Among equals, growth favours the newer and shrinking the older.
        active.reverse();
    }
    active.sort_by_key(|member| Reverse(member.size()));
    for member in &mut active {
        let before = member.noted(MAX_REPLICAS).filter(|most| *most > 0).unwrap_or(total);
        let share = member.size().saturating_mul(allowed).saturating_add(before / 2) / before;
        let change = (share - member.size()).clamp(remaining.min(0), remaining.max(0));
        member.resize(member.size() + change, limits);
        remaining -= change;
    }
    if let Some(largest) = active.first_mut() {
        largest.resize(largest.size() + remaining, limits);
    }
}
