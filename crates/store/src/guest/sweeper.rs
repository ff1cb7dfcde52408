//! Freeing the layers that no guest needs. All of it follows from what is stored, so a crash or a rival does no harm.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

use super::LayerId;
use super::layer::{Head, LAYER_RECORDS, LAYERS, LayerKind, PARENT};
use crate::{CommitError, Expect, Priority, Scope, Snapshot, Store, Table, Txn};

/// How long a draft may go unwritten before it counts as abandoned.
pub(super) const DRAFT_LIFETIME: Duration = Duration::from_secs(120);

/// How many records one transaction removes.
const BATCH_RECORDS: usize = 512;

/// Lets a burst of changes share one look: this long, and longer for each layer, since a look visits them all.
const GATHERING: Duration = Duration::from_millis(20);
const GATHERING_FOR_EACH: Duration = Duration::from_micros(50);

/// How long to wait when the store refuses.
const RETRY: Duration = Duration::from_secs(1);

/// Removes the records of layers whose heads are gone, and the images on which nothing is built.
pub struct Sweeper {
    host: Store,
    /// The heads as of the last look.
    seen: Table,
    /// The images that may be unused, each with the time from which it can go.
    doubtful: HashMap<LayerId, Instant>,
}

impl Sweeper {
    /// The sweeper of a store in which this process has not begun any image yet.
    pub fn new(host: Store) -> Self {
        let mut sweeper = Self { host, seen: Table::default(), doubtful: HashMap::new() };
        sweeper.note_changes(&sweeper.host.snapshot());
        // Only another replica could still be writing a draft.
        if !sweeper.host.is_shared() {
            sweeper.doubtful.values_mut().for_each(|due| *due = Instant::now());
        }
        sweeper
    }

    /// Sweeps for ever. While no layer changes it does nothing.
    pub async fn run(mut self) {
        loop {
            let watch = self.host.watch(Scope::resource(LAYERS), self.host.revision());
            let (Ok(()), Ok(mut watch)) = (self.sweep().await, watch) else {
                sleep(RETRY).await;
                continue;
            };
            match self.doubtful.values().min() {
                Some(due) => drop(timeout_at(*due, watch.next()).await),
                None => drop(watch.next().await),
            }
            drop(watch);
            let layers = self.host.snapshot().count(&Scope::resource(LAYERS), None);
            sleep(GATHERING + GATHERING_FOR_EACH.mul_f64(layers as f64)).await;
        }
    }

    async fn sweep(&mut self) -> Result<(), CommitError> {
        let host = self.host.snapshot();
        self.note_changes(&host);

        let now = Instant::now();
        let due: Vec<_> =
            self.doubtful.iter().filter(|(_, due)| **due <= now).map(|(layer, _)| layer.clone()).collect();
        let mut txn = Txn::new();
        for layer in &due {
            let children = Scope::resource(LAYERS).with_label(PARENT, &layer.to_string());
            let head = host.get(&layer.head_key()).filter(|_| host.scan(&children, None).next().is_none());
            if let Some(head) = head {
                txn.require(layer.head_key(), Expect::At(head.revision())).delete(layer.head_key());
                self.commit_if_full(&mut txn).await?;
            }
        }
        for layer in find_headless(&host) {
            // First, since it is by its records that the layer is found again. What this fails to remove expires.
            self.host.section().of_guest(&layer.id).forget().await.ok();
            for record in layer.records(&host) {
                txn.delete(record.key().clone());
                self.commit_if_full(&mut txn).await?;
            }
        }
        self.commit(&mut txn).await?;
        self.doubtful.retain(|_, due| *due > now);
        Ok(())
    }

    fn note_changes(&mut self, host: &Snapshot) {
        let (heads, now) = (host.table(LAYERS), Instant::now());
        for (old, new) in heads.changes_since(&self.seen) {
            let Some((record, head)) = new.or(old).and_then(|record| Some((record, Head::of(record)?))) else {
                continue;
            };
            let Some(layer) = LayerId::of(record.key()) else { continue };
            match (new, head.kind) {
                (None, _) => self.doubtful.extend(head.parent.map(|parent| (parent, now))),
                (Some(_), LayerKind::Image) => _ = self.doubtful.insert(layer, now),
                (Some(_), LayerKind::Draft) => _ = self.doubtful.insert(layer, now + DRAFT_LIFETIME),
                (Some(_), LayerKind::Overlay | LayerKind::RenumberingOverlay) => {}
            }
        }
        self.seen = heads;
    }

    async fn commit_if_full(&self, txn: &mut Txn) -> Result<(), CommitError> {
        if txn.writes().len() >= BATCH_RECORDS { self.commit(txn).await } else { Ok(()) }
    }

    async fn commit(&self, txn: &mut Txn) -> Result<(), CommitError> {
        if !txn.is_empty() {
            txn.set_priority(Priority::Deletion);
            self.host.commit(std::mem::take(txn)).await?;
        }
        Ok(())
    }
}

/// The layers that have records and no head. It looks at one record of each layer.
fn find_headless(host: &Snapshot) -> Vec<LayerId> {
    let first_after = |layer: Option<&LayerId>| {
        let end = layer.map(LayerId::end_key);
        LayerId::of(host.0.first_after(LAYER_RECORDS, end.as_ref())?.key())
    };
    std::iter::successors(first_after(None), |layer| first_after(Some(layer))).filter(|it| !it.is_in(host)).collect()
}
