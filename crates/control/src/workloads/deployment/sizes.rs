//! How large each of a Deployment's ReplicaSets is to be next.

use std::cmp::Reverse;

use super::family::{DESIRED_REPLICAS, Family, MAX_REPLICAS, Member};
use crate::Plan;

/// Takes one step towards the Deployment's spec.
pub(super) fn step(family: &mut Family) -> Result<(), Plan> {
    let is_rolling = *family.deployment.spec("strategy.type") != "Recreate";
    let was_sized_for_another = |member: &Member| {
        member.size() > 0 && member.noted(DESIRED_REPLICAS).is_some_and(|noted| noted != family.limits.replicas)
    };
    if family.is_paused() || (is_rolling && family.members().any(was_sized_for_another)) {
        scale(family, is_rolling);
        Ok(())
    } else if is_rolling {
        roll(family)
    } else {
        recreate(family)
    }
}

fn recreate(family: &mut Family) -> Result<(), Plan> {
    let limits = family.limits;
    empty_old(family);
    if family.old.iter().all(|member| member.is_stopped(family.deployment.world)) {
        family.ensure_current()?.resize(limits.replicas, limits);
    }
    Ok(())
}

fn empty_old(family: &mut Family) {
    family.old.iter_mut().filter(|member| member.size() > 0).for_each(|member| member.resize(0, family.limits));
}

/// Grows the current ReplicaSet as far as the surge allows, and shrinks the old ones as far as availability does.
fn roll(family: &mut Family) -> Result<(), Plan> {
    let limits = family.limits;
    let room = (limits.most - family.total(Member::occupancy)).max(0);
    let current = family.ensure_current()?;
    current.resize((current.size() + room).min(limits.replicas), limits);

    let mut spare = current.available() - limits.least_available;
    spare += family.old.iter().map(Member::size).sum::<i64>();
    // Pods that are not available go first: losing them costs nothing, and they might never make way otherwise.
    let unavailable = |member: &Member| member.size() - member.available();
    for removable in [unavailable, Member::size] {
        for member in &mut family.old {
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
fn scale(family: &mut Family, is_rolling: bool) {
    let limits = family.limits;
    let is_saturated = |member: &Member| {
        [member.size(), member.available(), member.noted(DESIRED_REPLICAS).unwrap_or(-1)] == [limits.replicas; 3]
    };
    if family.members().filter(|member| member.size() > 0).count() <= 1 {
        // Of equals this is the last, so the newest if all are empty.
        if let Some(only) = family.members_mut().max_by_key(|member| member.size()) {
            only.resize(limits.replicas, limits);
        }
    } else if family.current.as_ref().is_some_and(is_saturated) {
        empty_old(family);
    } else if is_rolling {
        scale_in_proportion(family);
    }
}

/// Each ReplicaSet keeps its share of the most that was allowed when it was last sized. The largest takes up the rest.
fn scale_in_proportion(family: &mut Family) {
    let (limits, total) = (family.limits, family.total(Member::size));
    let allowed = if limits.replicas > 0 { limits.most } else { 0 };
    let mut remaining = allowed - total;
    let mut active: Vec<_> = family.members_mut().filter(|member| member.size() > 0).collect();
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
