//! A reflector and an informer's cache for one resource on one member, with the hub's own credential.
//!
//! The [`Reflector`] lists and watches in a task of its own. The [`Informer`] belongs to the engine's task, which
//! applies the events to it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use roadstead_model::{Str, Value};
use roadstead_outbound::{ApiError, Event, EventKind};
use roadstead_store::Key;
use tokio::sync::{Notify, mpsc};
use tokio::time::{Instant, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{EngineMessage, EngineWorld, backoff};
use crate::copy::key_of;
use crate::copy_status::CopyStatus;
use crate::kind::RemoteKind;
use crate::remote::{Transport, WatchedObjects};

/// A watch that says nothing for this long, not even a bookmark, may have been cut off without a word.
const SILENCE: Duration = Duration::from_secs(10 * 60);

/// How far a cache can be believed.
pub(super) enum CacheState {
    /// The first list has yet to end.
    Listing,
    /// Every object is known.
    Listed,
    /// The member does not serve the resource, so it has no objects.
    Missing,
    /// The last list has failed, for this reason. The cache is as it was before.
    Broken(CopyStatus),
}

/// What a reflector tells its informer. The numbers are the member's `resourceVersion`s.
pub(super) enum Update<T> {
    /// These are all the objects.
    Listed(HashMap<Key, T>, u64),
    /// An object was added or modified. `None` if it is of no interest now.
    Changed(Key, Option<T>, u64),
    /// An object was deleted, and was like this at the end.
    Deleted(Key, Option<T>, u64),
    /// A list has failed, or the watch after it did not open.
    Failed(ApiError),
}

/// The cache of one resource on one member. Dropping it stops its reflector.
pub(super) struct Informer<T> {
    /// Tells its events from those of an informer that it has replaced.
    pub id: u64,
    pub kind: Arc<RemoteKind>,
    pub state: CacheState,
    pub items: HashMap<Key, T>,
    /// The member's version that the items have reached.
    pub reached: u64,
    wake: Arc<Notify>,
    _stop: DropGuard,
}

/// What to list and watch, and how the events reach the engine.
pub(super) struct Reflector<Read, Wrap> {
    pub cluster: Str,
    pub objects: WatchedObjects,
    /// Reduces an object to what is cached of it, or to `None` if it is of no interest.
    pub read: Read,
    /// Addresses an event to its informer.
    pub wrap: Wrap,
}

/// An object's version as a number, or 0 from a member whose versions are not numbers.
pub(super) fn version_of(object: &Value) -> u64 {
    object.resource_version().parse().unwrap_or(0)
}

impl<T: Send + 'static> Informer<T> {
    pub fn start<Read, Wrap>(world: &EngineWorld, id: u64, reflector: Reflector<Read, Wrap>) -> Self
    where
        Read: Fn(Value) -> Option<T> + Send + Sync + 'static,
        Wrap: Fn(Update<T>) -> EngineMessage + Send + Sync + 'static,
    {
        let stop = CancellationToken::new();
        let wake = Arc::new(Notify::new());
        let kind = reflector.objects.kind.clone();
        let running = reflector.run(world.transport.clone(), world.mailbox.clone(), wake.clone());
        world.spawn_until(&stop, running);
        Self { id, kind, state: CacheState::Listing, items: HashMap::new(), reached: 0, wake, _stop: stop.drop_guard() }
    }

    /// Applies an event. Returns the key that it is about, or `None` if it is about all objects.
    pub fn update(&mut self, update: Update<T>) -> Option<Key> {
        match update {
            Update::Changed(key, item, version) => {
                match item {
                    Some(item) => self.items.insert(key.clone(), item),
                    None => self.items.remove(&key),
                };
                self.reached = version;
                return Some(key);
            }
            Update::Deleted(key, _, version) => {
                self.items.remove(&key);
                self.reached = version;
                return Some(key);
            }
            Update::Listed(items, version) => {
                self.state = CacheState::Listed;
                self.items = items;
                self.reached = version;
            }
            Update::Failed(error) if error.code() == Some(404) => {
                self.state = CacheState::Missing;
                self.items = HashMap::new();
            }
            Update::Failed(error) => {
                let cause = CopyStatus::from(error);
                let message = format_args!("the hub cannot watch {}: {}", self.kind.stored_as, cause.message);
                self.state = CacheState::Broken(CopyStatus::new(cause.phase, message));
            }
        }
        None
    }

    /// Makes a reflector that is backing off list again now.
    pub fn wake(&self) {
        if !matches!(self.state, CacheState::Listed) {
            self.wake.notify_one();
        }
    }
}

impl<T: Send, Read, Wrap> Reflector<Read, Wrap>
where
    Read: Fn(Value) -> Option<T> + Sync,
    Wrap: Fn(Update<T>) -> EngineMessage + Sync,
{
    /// Lists and watches, again and again. A member that was restored or replaced has other versions, so no watch is
    /// resumed.
    async fn run(self, transport: Arc<dyn Transport>, mailbox: mpsc::Sender<EngineMessage>, wake: Arc<Notify>) {
        let mut tries = 0;
        let mut last_error = None;
        loop {
            let began = Instant::now();
            match self.list_and_open_watch(&*transport).await {
                // The end of a watch is not reported. If something is wrong, the next list says what.
                Ok((listed, events)) => {
                    last_error = None;
                    self.forward(listed, events, &mailbox).await;
                }
                Err(error) if last_error == Some(error.to_string()) => {}
                Err(error) => {
                    last_error = Some(error.to_string());
                    mailbox.send((self.wrap)(Update::Failed(error))).await.ok();
                }
            }
            tries = if began.elapsed() > backoff(u32::MAX) { 1 } else { tries + 1 };
            if timeout(backoff(tries), wake.notified()).await.is_ok() {
                tries = 0;
            }
        }
    }

    async fn list_and_open_watch(
        &self,
        transport: &dyn Transport,
    ) -> Result<(Update<T>, BoxStream<'static, Event>), ApiError> {
        let mut items = HashMap::new();
        let mut take = |object: Value| {
            let key = key_of(&self.objects.kind, &object);
            if let Some(item) = (self.read)(object) {
                items.insert(key, item);
            }
        };
        let version = transport.list(&self.cluster, &self.objects, &mut take).await?;
        let events = transport.watch(&self.cluster, &self.objects, &version).await?;
        Ok((Update::Listed(items, version.parse().unwrap_or(0)), events))
    }

    /// Sends the list and then each event to the engine, until the watch ends or falls silent.
    async fn forward(
        &self,
        listed: Update<T>,
        mut events: BoxStream<'static, Event>,
        mailbox: &mpsc::Sender<EngineMessage>,
    ) {
        if mailbox.send((self.wrap)(listed)).await.is_err() {
            return;
        }
        while let Ok(Some(event)) = timeout(SILENCE, events.next()).await {
            let key = key_of(&self.objects.kind, &event.object);
            let version = version_of(&event.object);
            let update = match event.kind {
                EventKind::Bookmark => continue,
                EventKind::Deleted => Update::Deleted(key, (self.read)(event.object), version),
                EventKind::Added | EventKind::Modified => Update::Changed(key, (self.read)(event.object), version),
            };
            if mailbox.send((self.wrap)(update)).await.is_err() {
                return;
            }
        }
    }
}
