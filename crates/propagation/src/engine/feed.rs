//! Following one resource on one member, with the hub's own credential.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use roadstead_model::Value;
use roadstead_outbound::{ApiClient, ApiError, EventKind, escape};
use roadstead_store::Key;
use tokio::sync::{Notify, mpsc};
use tokio::time::{Instant, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Message, World, backoff};
use crate::copy::key_of;
use crate::kind::Kind;
use crate::remote::Pages;
use crate::verdict::Verdict;

/// A watch that says nothing for this long, not even a bookmark, may have been cut off without a word.
const SILENCE: Duration = Duration::from_secs(10 * 60);

pub(super) enum State {
    Listing,
    /// Every object is known.
    Listed,
    /// The member does not serve the resource, so it has no objects.
    Missing,
    Broken(Verdict),
}

pub(super) enum Update<T> {
    Listed(HashMap<Key, T>, u64),
    Changed(Key, Option<T>, u64),
    /// With the item as it last was.
    Deleted(Key, Option<T>, u64),
    Failed(ApiError),
}

pub(super) struct Feed<T> {
    pub id: u64,
    pub kind: Arc<Kind>,
    pub state: State,
    pub items: HashMap<Key, T>,
    /// The member's version that the items have reached.
    pub reached: u64,
    nudge: Arc<Notify>,
    _stop: DropGuard,
}

/// What a feed reads, and how its updates travel.
pub(super) struct Subscription<Read, Wrap> {
    pub client: ApiClient,
    pub kind: Arc<Kind>,
    pub selector: String,
    /// Gives `None` for an object that is of no interest.
    pub read: Read,
    pub wrap: Wrap,
}

/// An object's version as a number, or 0 from a member whose versions are none.
pub(super) fn version_of(object: &Value) -> u64 {
    object.resource_version().parse().unwrap_or(0)
}

impl<T: Send + 'static> Feed<T> {
    pub fn start<Read, Wrap>(world: &World, id: u64, subscription: Subscription<Read, Wrap>) -> Self
    where
        Read: Fn(Value) -> Option<T> + Send + Sync + 'static,
        Wrap: Fn(Update<T>) -> Message + Send + Sync + 'static,
    {
        let (stop, nudge, kind) = (CancellationToken::new(), Arc::new(Notify::new()), subscription.kind.clone());
        let following = stop.clone().run_until_cancelled_owned(subscription.run(world.mailbox.clone(), nudge.clone()));
        world.hub.api.spawn(async move { _ = following.await });
        Self { id, kind, state: State::Listing, items: HashMap::new(), reached: 0, nudge, _stop: stop.drop_guard() }
    }

    /// Takes in an update, and returns the one key that it is about, unless it is about all.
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
            Update::Listed(items, version) => (self.state, self.items, self.reached) = (State::Listed, items, version),
            Update::Failed(error) if error.code() == Some(404) => {
                (self.state, self.items) = (State::Missing, HashMap::new())
            }
            Update::Failed(error) => {
                let cause = Verdict::from(error);
                let message = format_args!("the hub cannot watch {}: {}", self.kind.stored_as, cause.message);
                self.state = State::Broken(Verdict::new(cause.phase, message));
            }
        }
        None
    }

    /// Has a feed that has failed try again now.
    pub fn nudge(&self) {
        if !matches!(self.state, State::Listed) {
            self.nudge.notify_one();
        }
    }
}

impl<T, Read: Fn(Value) -> Option<T>, Wrap: Fn(Update<T>) -> Message> Subscription<Read, Wrap> {
    async fn run(self, mailbox: mpsc::Sender<Message>, nudge: Arc<Notify>) {
        let (mut tries, mut reported) = (0, None);
        loop {
            let began = Instant::now();
            let Err(error) = self.follow(&mailbox, &mut reported).await;
            // A watch that has ended is no news. It is a list that fails that says what is wrong.
            if let Some(error) = error.filter(|error| reported.replace(error.to_string()) != Some(error.to_string())) {
                _ = mailbox.send((self.wrap)(Update::Failed(error))).await;
            }
            tries = if began.elapsed() > backoff(u32::MAX) { 1 } else { tries + 1 };
            if timeout(backoff(tries), nudge.notified()).await.is_ok() {
                tries = 0;
            }
        }
    }

    /// Lists, and watches from there. A member that was restored or replaced has other versions, so no watch is resumed.
    async fn follow(
        &self,
        mailbox: &mpsc::Sender<Message>,
        reported: &mut Option<String>,
    ) -> Result<Infallible, Option<ApiError>> {
        let (mut pages, mut items) = (Pages::new(&self.client, &self.kind, "", &self.selector), HashMap::new());
        while let Some(objects) = pages.next().await? {
            for object in objects {
                let key = key_of(&self.kind, &object);
                items.extend((self.read)(object).map(|item| (key, item)));
            }
        }
        let path = format!("{}?labelSelector={}", self.kind.route.path("", ""), escape(&self.selector));
        let from = format!("{path}&watch=true&allowWatchBookmarks=true&resourceVersion={}", escape(&pages.version));
        let mut events = self.client.watch(&from).await?;
        let mut update = Update::Listed(items, pages.version.parse().unwrap_or(0));
        *reported = None;
        loop {
            mailbox.send((self.wrap)(update)).await.map_err(|_| None)?;
            let event = loop {
                match timeout(SILENCE, events.next()).await {
                    Ok(Ok(Some(event))) if event.kind == EventKind::Bookmark => {}
                    Ok(Ok(Some(event))) => break event,
                    _ => return Err(None),
                }
            };
            let (key, version) = (key_of(&self.kind, &event.object), version_of(&event.object));
            update = match event.kind {
                EventKind::Deleted => Update::Deleted(key, (self.read)(event.object), version),
                _ => Update::Changed(key, (self.read)(event.object), version),
            };
        }
    }
}
