//! Keeping the journal within its retention and its budget.
//!
//! Trimming leaves three quarters of the budget, and is due again once the last quarter has been written. The host's
//! namespaces and its guests share the room fairly, as do the namespaces of each guest, so that a busy one pushes out only
//! its own entries.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use tokio::runtime::Handle;

use super::mark::marks_under;
use super::name::{all_lanes, holder_of, successor, under};
use super::row::second_of;
use super::walk::{Names, STEP_ROWS};
use super::{Edit, Log, Mark, RowName, Section};
use crate::StoreError;
use crate::history::fair_share;

const SLACK_DIVISOR: u64 = 4;

/// How often expired rows are removed. Readers pass over them meanwhile.
const INTERVAL: Duration = Duration::from_secs(10 * 60);
/// The interval after a failure, and the least for a short retention.
const SHORT_INTERVAL: Duration = Duration::from_secs(5);

impl Log {
    /// Starts to trim in the background if so much has been written. Costs next to nothing otherwise.
    pub fn trim_if_full(self: &Arc<Self>) {
        if self.is_full() {
            self.trim_if_due();
        }
    }

    /// Starts to trim in the background, if it is time or so much has been written.
    pub fn trim_if_due(self: &Arc<Self>) {
        let (Ok(runtime), Ok(mut trim_at)) = (Handle::try_current(), self.trim_at.clone().try_lock_owned()) else {
            return;
        };
        if !self.is_full() && Instant::now() < *trim_at {
            return;
        }
        let log = self.clone();
        runtime.spawn(async move {
            let mut outcome = log.trim().await;
            while outcome.is_ok() && log.is_full() {
                outcome = log.trim().await;
            }
            let pause = match outcome {
                Ok(()) if log.policy.is_on() => log.policy.retention.clamp(SHORT_INTERVAL, INTERVAL),
                Ok(()) => INTERVAL,
                Err(error) => {
                    tracing::debug!("history was not trimmed: {error}");
                    SHORT_INTERVAL
                }
            };
            *trim_at = Instant::now() + pause;
        });
    }

    fn is_full(&self) -> bool {
        self.policy.written.load(Ordering::Relaxed) > self.policy.budget / SLACK_DIVISOR
    }

    pub(super) async fn trim(&self) -> Result<(), StoreError> {
        self.policy.written.store(0, Ordering::Relaxed);
        let weights = self.expire().await?;
        let room = self.policy.budget - self.policy.budget / SLACK_DIVISOR;
        for (lane, share) in beyond_their_shares(&weights, room as usize) {
            self.cut(lane, share as u64).await?;
        }
        Ok(())
    }

    /// Removes what has expired, and returns the weight that is left in each lane.
    async fn expire(&self) -> Result<BTreeMap<String, usize>, StoreError> {
        let oldest = second_of(self.policy.horizon());
        let is_expired = |name: &RowName| name.second < oldest;

        let mut weights = BTreeMap::<String, usize>::new();
        let mut names = Names::over(self, all_lanes());
        while let Some(page) = names.next_parsed().await? {
            let mut expired = Vec::new();
            // A range must not reach into the next lane, whose new rows come first.
            for run in page.chunk_by(|a, b| a.lane == b.lane && is_expired(a) == is_expired(b)) {
                if is_expired(&run[0]) {
                    expired.push(run[0].to_string()..successor(&run[run.len() - 1].to_string()));
                } else {
                    let weight = weights.entry(run[0].lane.clone()).or_default();
                    *weight = run.iter().fold(*weight, |sum, name| sum.saturating_add(name.weight as usize));
                }
            }
            self.clear(&expired).await?;
        }

        let marks = self.marks(marks_under("")).await?;
        let expired = marks.iter().filter(|row| Mark::read(row).is_none_or(|mark| mark.second < oldest));
        self.clear(&Vec::from_iter(expired.map(|row| row.name.clone()..successor(&row.name)))).await?;
        Ok(weights)
    }

    /// Removes the oldest rows of a lane, so that the others weigh no more than its share.
    async fn cut(&self, lane: &str, share: u64) -> Result<(), StoreError> {
        let mut weight = 0_u64;
        let mut names = Names::over(self, under(lane));
        while let Some(page) = names.next_parsed().await? {
            let first_beyond = page.iter().find(|name| {
                weight = weight.saturating_add(name.weight);
                weight > share
            });
            if let Some(name) = first_beyond {
                let mark = Mark::new(name.id.order, &self.policy).for_trimmed(lane);
                self.shelf.edit(Edit::putting(vec![mark])).await?;
                return self.empty(name.to_string()..under(lane).end).await;
            }
        }
        Ok(())
    }

    /// Removes the rows in a range of any size.
    async fn empty(&self, range: Range<String>) -> Result<(), StoreError> {
        let mut names = Names::over(self, range);
        while let Some(page) = names.next().await? {
            if let Some((first, last)) = page.first().zip(page.last()) {
                self.clear(&[first.clone()..successor(last)]).await?;
            }
        }
        Ok(())
    }

    async fn clear(&self, ranges: &[Range<String>]) -> Result<(), StoreError> {
        for step in ranges.chunks(STEP_ROWS) {
            self.shelf.edit(Edit { cleared: step.to_vec(), ..Edit::default() }).await?;
        }
        Ok(())
    }
}

impl Section {
    /// Removes all of its rows, for a guest that is gone.
    pub async fn forget(&self) -> Result<(), StoreError> {
        self.log.empty(under(&self.prefix())).await?;
        self.log.empty(marks_under(&self.prefix())).await
    }
}

/// The lanes that weigh more than their share of the room, each with that share.
fn beyond_their_shares(weights: &BTreeMap<String, usize>, room: usize) -> Vec<(&str, usize)> {
    let lanes: Vec<_> = weights.iter().map(|(lane, weight)| (lane.as_str(), *weight)).collect();
    let holders: Vec<_> = lanes.chunk_by(|a, b| holder_of(a.0) == holder_of(b.0)).collect();
    let total = |lanes: &&[(&str, usize)]| lanes.iter().fold(0_usize, |sum, (_, weight)| sum.saturating_add(*weight));
    let of_holder = fair_share(holders.iter().map(total), room);

    let mut beyond = Vec::new();
    for lanes in holders {
        let share = fair_share(lanes.iter().map(|(_, weight)| *weight), of_holder);
        beyond.extend(lanes.iter().filter(|(_, weight)| *weight > share).map(|(lane, _)| (*lane, share)));
    }
    beyond
}
