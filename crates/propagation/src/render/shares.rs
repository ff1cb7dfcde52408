//! Dividing replicas by weight.
//!
//! This is the method of Sainte-Laguë: each replica goes to the cluster with the most weight for each replica that it
//! has, counting half of the new one. Unlike rounding by largest remainder, it never takes a replica from one cluster
//! because the total grew, and never moves one between two clusters because a third came or went.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use roadstead_model::Str;

use crate::fingerprint;
use crate::ledger::Shares;

/// A cluster's bid for one more replica.
struct Bid<'a> {
    cluster: &'a str,
    weight: i128,
    share: i64,
    held: i64,
    /// Spreads sources with few replicas over the fleet.
    lot: Str,
}

impl Ord for Bid<'_> {
    /// A tie goes to the cluster that runs the replica already.
    fn cmp(&self, other: &Self) -> Ordering {
        let against = |bid: &Self, rival: &Self| bid.weight * (2 * i128::from(rival.share) + 1);
        let holds = |bid: &Self| bid.held > bid.share;
        (against(self, other), holds(self), &self.lot).cmp(&(against(other, self), holds(other), &other.lot))
    }
}

impl PartialOrd for Bid<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Bid<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Bid<'_> {}

/// Each cluster's share of a source's `total`, or `None` if no cluster has any weight.
pub(super) fn divide(source: &str, total: i64, weights: &[(&str, i64)], before: &Shares) -> Option<Shares> {
    let whole: i128 = weights.iter().map(|(_, weight)| i128::from(*weight)).sum();
    if whole <= 0 {
        return None;
    }
    // No share is below this part of its weight, so at most two replicas for each cluster are left to bid for.
    let certain = i128::from(total).saturating_sub(weights.len() as i128).max(0);
    let mut bids = BinaryHeap::new();
    for &(cluster, weight) in weights {
        let weight = i128::from(weight);
        let held = before.get(cluster).copied().unwrap_or(0);
        let share = i64::try_from(certain * weight / whole).ok()?;
        bids.push(Bid { cluster, weight, share, held, lot: fingerprint::of([source, cluster]) });
    }
    for _ in bids.iter().map(|bid| bid.share).sum::<i64>()..total {
        bids.peek_mut()?.share += 1;
    }
    Some(bids.into_iter().map(|bid| (bid.cluster.into(), bid.share)).collect())
}
