//! WATCH of the cluster's own objects, as the selectors see them.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use roadstead_model::Status;
use roadstead_store::{Event, Revision, RevisionError, Store, StoreError};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::WaitForCancellationFutureOwned;

use super::{EventStream, Filter, ListOptions, WatchBatch, WatchEvent, too_old};
use crate::crd::Epoch;
use crate::framework::{may_be_joint, too_new};
use crate::{Api, Result, Target};

/// How many of the objects that exist are handed over at a time.
const INITIAL_BATCH: usize = 32;

/// Batches the events of busy watches, since each send costs more than its bytes. After an event that went to many
/// watchers, each pauses this long for every one of them, and then sends together what has come meanwhile. No event is
/// held back on a quiet watch.
const REST_PER_WATCHER: Duration = Duration::from_micros(100);
const MAX_REST: Duration = Duration::from_millis(25);
const MANY_WATCHERS: usize = 32;

/// An open watch.
pub struct ResourceWatcher {
    filter: Filter,
    state: WatcherState,
    rests_until: Option<Instant>,
    /// The revision whose events are read again, since the client may have been cut off after the first of them.
    resumes_within: Option<Revision>,
    /// Becomes ready once the resource is no longer served as it was when the watch began.
    retired: Pin<Box<WaitForCancellationFutureOwned>>,
    /// For a custom resource: the schemas that its objects are read by.
    epoch: Option<Arc<Epoch>>,
    store: Store,
}

enum WatcherState {
    Running(EventStream),
    /// This error is the watch's next and last event.
    Failed(Status),
    Ended,
}

impl Api {
    /// Watches a collection, or the one object that the target names.
    pub async fn watch(&self, target: &Target, options: &ListOptions) -> Result<ResourceWatcher> {
        let filter = Filter::of(target, options)?;
        options.check_for_watch(self.features())?;
        self.store().note_reader(&target.resource.stored_as);

        let resumes_within = (options.specific_revision().filter(|_| !options.starts_with_state()))
            .filter(|seen| may_be_joint(&self.store().snapshot(), &target.resource.stored_as, *seen));
        let state = match self.begin_watch(&filter, options, resumes_within).await {
            Ok(stream) => WatcherState::Running(stream),
            Err(failure) => WatcherState::Failed(failure),
        };
        Ok(ResourceWatcher {
            filter,
            state,
            rests_until: None,
            resumes_within,
            retired: Box::pin(self.retirement(&target.resource).cancelled_owned()),
            epoch: target.resource.custom.as_ref().map(|custom| custom.crd.epoch.clone()),
            store: self.store().clone(),
        })
    }

    async fn begin_watch(
        &self,
        filter: &Filter,
        options: &ListOptions,
        within: Option<Revision>,
    ) -> Result<EventStream> {
        let scope = filter.scope();
        let earlier = within.map(|within| Revision(within.0 - 1));
        let (existing, origin) = match options.specific_revision() {
            Some(after) if !options.starts_with_state() => {
                self.store().reach_back(&scope.resource, earlier.unwrap_or(after)).await;
                (None, after)
            }
            _ => {
                let snapshot = self.reach(options.revision).await?;
                let snapshot = self.past_joint_commit(&scope.resource, snapshot).await;
                (options.starts_with_state().then(|| snapshot.scan(scope, None)), snapshot.revision())
            }
        };
        let changes = self.store().watch(scope.clone(), earlier.unwrap_or(origin)).map_err(|error| match error {
            RevisionError::Gone { oldest } => too_old(origin, oldest),
            RevisionError::Future { current } => too_new(origin, current),
        })?;
        Ok(EventStream::new(existing, changes, origin, options, self.settings()))
    }
}

impl ResourceWatcher {
    /// The next events, or `None` once the watch has ended.
    pub async fn next(&mut self) -> Option<Vec<WatchEvent>> {
        if let Some(end) = self.rests_until.take() {
            sleep_until(end).await;
        }
        loop {
            if let WatcherState::Failed(failure) = &self.state {
                let last = WatchEvent::Error(failure.clone());
                self.state = WatcherState::Ended;
                return Some(vec![last]);
            }
            let Some(batch) = self.next_batch().await else {
                if matches!(self.state, WatcherState::Ended) || !self.store.is_discarded() {
                    return None;
                }
                self.state = WatcherState::Failed(Status::new(410, "Expired", StoreError::Discarded));
                continue;
            };
            match self.select(batch).await.map(|events| self.without_seen(events)) {
                Ok(events) if events.is_empty() => {}
                Ok(events) => return Some(events),
                Err(failure) => self.state = WatcherState::Failed(failure),
            }
        }
    }

    /// Leaves out the first event of the revision that the client resumes from, which is the least that it has seen.
    fn without_seen(&mut self, mut events: Vec<WatchEvent>) -> Vec<WatchEvent> {
        if let Some(WatchEvent::Object { revision, .. }) = events.first()
            && self.resumes_within.take() == Some(*revision)
        {
            events.remove(0);
        }
        events
    }

    async fn next_batch(&mut self) -> Option<WatchBatch> {
        let WatcherState::Running(stream) = &mut self.state else { return None };
        if let Some(batch) = stream.next_existing(INITIAL_BATCH, |record| self.filter.matches(record)) {
            return Some(batch);
        }
        tokio::select! {
            biased;
            // The deletions that came before the CRD went must still be sent.
            () = &mut self.retired => stream.drain(self.epoch.as_ref()?.ended_at()?),
            batch = stream.next_change() => batch,
        }
    }

    /// What the client is shown of a batch.
    async fn select(&mut self, batch: WatchBatch) -> Result<Vec<WatchEvent>> {
        let filter = &self.filter;
        match batch {
            WatchBatch::Bookmark(bookmark) => Ok(vec![bookmark]),
            WatchBatch::Existing(records) => {
                Ok(filter.select(records).await?.into_iter().map(WatchEvent::existing).collect())
            }
            WatchBatch::Changes(changes) => {
                let audience = changes.last().map_or(0, |change| change.audience());
                self.rests_until = rest(audience).map(|rest| Instant::now() + rest);
                if filter.needs_objects() {
                    return Box::pin(select_changes(filter, changes)).await;
                }
                let is_selected = |record: &_| filter.scope().matches(record) && filter.matches(record);
                Ok(changes.into_iter().filter_map(|change| WatchEvent::of_change(change, is_selected)).collect())
            }
        }
    }
}

fn rest(audience: usize) -> Option<Duration> {
    (audience >= MANY_WATCHERS).then(|| REST_PER_WATCHER.mul_f64(audience as f64).min(MAX_REST))
}

/// Selects by a query or by the selectable fields of a custom resource too, which takes a look at each object.
async fn select_changes(filter: &Filter, changes: Vec<Arc<Event>>) -> Result<Vec<WatchEvent>> {
    let mut events = Vec::new();
    for change in changes {
        let mut states: Vec<_> = change.previous.iter().chain(&change.current).cloned().collect();
        states.retain(|record| filter.scope().matches(record) && filter.matches(record));
        let chosen = filter.select(states).await?;
        events.extend(WatchEvent::of_change(change, |record| chosen.contains(record)));
    }
    Ok(events)
}
