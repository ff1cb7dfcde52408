//! The order in which clusters are picked.
//!
//! The last word is a lot drawn from the names of the policy and the cluster, which is rendezvous hashing. So policies
//! spread evenly over the members without knowing of each other, and one that is created anew goes where it went before.

use std::collections::HashMap;

use roadstead_model::Str;

use super::footprint::Presence;

/// A cluster that a policy could be placed on. Of two that spread it equally well the lesser is picked, so the fields
/// are in the order of their weight.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Candidate {
    pub is_down: bool,
    pub is_cordoned: bool,
    pub presence: Presence,
    pub is_paused: bool,
    pub lacks_label: bool,
    pub lot: Str,
    pub name: Str,
    /// Its value of the `spreadBy` label. Those that lack it share the empty one.
    pub domain: Str,
}

impl Candidate {
    pub fn takes_placements(&self) -> bool {
        !self.is_down && !self.is_cordoned
    }
}

/// Picks up to `wanted` candidates, each from a domain that has the fewest so far. `taken` has the domain of each
/// cluster that the policy has already.
pub(super) fn pick(wanted: usize, mut candidates: Vec<Candidate>, taken: impl Iterator<Item = Str>) -> Vec<Str> {
    let mut load = HashMap::<Str, usize>::new();
    for domain in taken {
        *load.entry(domain).or_default() += 1;
    }
    candidates.sort_unstable();

    let with_turn = |candidate: Candidate| {
        let turn = load.entry(candidate.domain).or_default();
        *turn += 1;
        (*turn, candidate.name)
    };
    let mut turns: Vec<_> = candidates.into_iter().map(with_turn).collect();
    turns.sort_by_key(|(turn, _)| *turn);
    turns.into_iter().take(wanted).map(|(_, name)| name).collect()
}

/// [Picks](pick) among the candidates that are fit. Asking is costly, so all are asked only if a first choice is not.
pub(super) fn pick_fit(
    wanted: usize,
    mut candidates: Vec<Candidate>,
    taken: impl Iterator<Item = Str> + Clone,
    is_fit: impl Fn(&Str) -> bool,
) -> Vec<Str> {
    let picked = pick(wanted, candidates.clone(), taken.clone());
    if picked.iter().all(&is_fit) {
        return picked;
    }
    candidates.retain(|candidate| is_fit(&candidate.name));
    pick(wanted, candidates, taken)
}
