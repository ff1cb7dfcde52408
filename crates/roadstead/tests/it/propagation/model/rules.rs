//! Which copies the hub may remove, worked out from the edits alone. Nothing here reads the hub or a mark.

use std::collections::{BTreeMap, BTreeSet};

/// The index of a member, and the name of an object on it.
pub type Place = (usize, &'static str);

pub const CLAIM: &str = "claim";

#[derive(Clone, Copy, Debug)]
pub struct Source {
    pub is_labelled: bool,
    pub is_owned: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    /// The value of the label `env` that it selects, or `None` for every cluster.
    pub env: Option<&'static str>,
    pub selects_maps: bool,
    pub adopts: bool,
}

/// What has been asked of the hub. A backup saves it, and a restore brings it back.
#[derive(Clone, Default)]
pub struct Rules {
    pub sources: BTreeMap<&'static str, Source>,
    pub policy: Option<Policy>,
    /// The label `env` of each member, or `None` while it is out of the fleet.
    pub clusters: [Option<&'static str>; 2],
    /// Where the present policy has wanted a copy of the present source.
    placed: BTreeSet<Place>,
    /// Where the deletion of a source has ordered a removal.
    deleted: BTreeSet<Place>,
    /// Where the end of a selection has.
    dropped: BTreeSet<Place>,
}

impl Rules {
    fn selects_cluster(&self, member: usize) -> bool {
        self.policy.zip(self.clusters[member]).is_some_and(|(policy, env)| policy.env.is_none_or(|it| it == env))
    }

    fn selects_kind(&self, name: &str) -> bool {
        self.policy.is_some_and(|policy| policy.selects_maps || name == CLAIM)
    }

    pub fn wanted(&self) -> BTreeSet<Place> {
        let selected =
            self.sources.iter().filter(|(name, it)| it.is_labelled && !it.is_owned && self.selects_kind(name));
        let places = selected.flat_map(|(name, _)| [(0, *name), (1, *name)]);
        places.filter(|(member, _)| self.selects_cluster(*member)).collect()
    }

    /// The copies that were wanted and no longer are, but for those that stay whatever is approved.
    fn deselected(&self) -> Vec<Place> {
        let may_go = |(_, name): &&Place| *name != CLAIM && !self.sources[name].is_owned;
        self.placed.difference(&self.wanted()).filter(may_go).copied().collect()
    }

    /// Draws the conclusions from an edit.
    pub fn follow(&mut self) {
        let has_policy = self.policy.is_some();
        self.placed
            .retain(|(member, name)| has_policy && self.clusters[*member].is_some() && self.sources.contains_key(name));
        let wanted = self.wanted();
        self.placed.extend(&wanted);
        for (member, name) in self.deselected() {
            let is_relabelled = self.selects_cluster(member) && self.selects_kind(name);
            if is_relabelled || !wanted.is_empty() {
                self.dropped.insert((member, name));
            }
        }
    }

    pub fn approve(&mut self) {
        self.dropped.extend(self.deselected());
    }

    pub fn delete_source(&mut self, name: &str) {
        let places = self.wanted().into_iter().chain(self.deselected());
        self.deleted.extend(places.filter(|place| place.1 == name));
        self.sources.remove(name);
    }

    /// Ends the orders for a place, once the hub is known to be done with them.
    pub fn discharge(&mut self, place: Place) {
        self.deleted.remove(&place);
        self.dropped.remove(&place);
    }

    pub fn has_order(&self, place: Place, is_adopted: bool) -> bool {
        self.deleted.contains(&place) || (!is_adopted && self.dropped.contains(&place))
    }
}
