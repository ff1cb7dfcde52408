//! Events go a fixed time after their last write.
//!
//! That time is stored beside the Event, in its transaction, so the task that removes them keeps no state of its own.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use roadstead_api::admission::Request;
use roadstead_api::{Api, Attempt, Builder, Change, Result, Target, WriteHook};
use roadstead_model::Value;
use roadstead_model::time::Timestamp;
use roadstead_store::{Envelope, Expect, Key, Payload, Record, Scope, Snapshot, Txn};

use crate::settings::settings;

const EVENTS: &str = "events";
const WRITE_TIMES: &str = "roadstead:event-write-times";

/// A sweep reads every write time, so there are at most this many in one time to live. An Event may stay that much longer.
const SWEEPS_PER_TTL: u32 = 60;

/// How many Events are removed at a time, so that they share their commits.
const CONCURRENCY: usize = 128;

/// How long to wait when the store refuses.
const RETRY: Duration = Duration::from_secs(1);

/// How far another replica's clock may be ahead, in milliseconds.
const MAX_SKEW: i64 = 60_000;

pub(crate) fn install(builder: &mut Builder) {
    builder.write_hook(WriteTimes);
    builder.background_task(run);
}

/// Notes when each Event was written.
struct WriteTimes;

impl WriteHook for WriteTimes {
    fn applies(&self, target: &Target) -> bool {
        target.resource.stored_as == EVENTS
    }

    fn before_validation(&self, request: &Request<'_>, event: &mut Value, txn: &mut Txn) -> Result<()> {
        stamp(Key::new(WRITE_TIMES, event.namespace(), event.name()), request.now, txn);
        Ok(())
    }

    fn before_commit(&self, _: &Attempt<'_>, change: &Change<'_>, txn: &mut Txn) -> Result<()> {
        if change.removed().is_some() {
            txn.delete(Key::new(WRITE_TIMES, &change.key.namespace, &change.key.name));
        }
        Ok(())
    }
}

fn stamp(key: Key, now: Timestamp, txn: &mut Txn) {
    txn.put(key, encode(now));
}

fn encode(time: Timestamp) -> Payload {
    Envelope { body: &time.as_millisecond().to_be_bytes(), ..Envelope::default() }.encode()
}

/// The records which say that every Event was written now.
pub(crate) fn write_times(snapshot: &Snapshot, now: Timestamp) -> impl Iterator<Item = (Key, Payload)> {
    let events = snapshot.scan(&Scope::resource(EVENTS), None);
    events.map(move |event| (Key::new(WRITE_TIMES, &event.key().namespace, &event.key().name), encode(now)))
}

/// Removes Events as they expire. While there is none, it waits for one.
async fn run(api: Api) {
    let ttl = settings(&api).event_ttl;
    if ttl.is_zero() {
        return;
    }
    loop {
        let watch = api.store().watch(Scope::resource(WRITE_TIMES), api.store().revision());
        match (sweep(&api, ttl).await, watch) {
            (Ok(Some(next)), watch) => {
                drop(watch);
                // No Event that is written meanwhile can be due before this one.
                tokio::time::sleep(next.max(ttl / SWEEPS_PER_TTL)).await;
            }
            (Ok(None), Ok(mut watch)) => drop(watch.next().await),
            _ => tokio::time::sleep(RETRY).await,
        }
    }
}

/// Removes what has expired, and says how long it is until the next Event does.
async fn sweep(api: &Api, ttl: Duration) -> Result<Option<Duration>> {
    let now = api.now().as_millisecond();
    let (mut expired, mut misdated, mut next) = (Vec::new(), Vec::new(), None);
    for time in api.store().snapshot().scan(&Scope::resource(WRITE_TIMES), None) {
        let written = time.body().try_into().map_or(0, i64::from_be_bytes);
        if written.saturating_sub(now) > MAX_SKEW {
            misdated.push(time.clone());
        }
        let age = Duration::from_millis(now.saturating_sub(written).try_into().unwrap_or(0));
        match ttl.checked_sub(age) {
            Some(left) => next = Some(left.min(next.unwrap_or(left))),
            None => expired.push(time),
        }
    }
    stream::iter(expired).map(|time| remove(api, time)).buffer_unordered(CONCURRENCY).try_collect::<()>().await?;
    stream::iter(misdated).map(|time| redate(api, time)).buffer_unordered(CONCURRENCY).try_collect::<()>().await?;
    Ok(next)
}

/// Restarts the time to live of an Event that was written while the clock was ahead.
async fn redate(api: &Api, time: Record) -> Result<()> {
    let mut txn = Txn::new();
    txn.require(time.key().clone(), Expect::At(time.revision()));
    stamp(time.key().clone(), api.now(), &mut txn);
    api.commit(txn).await.map(drop)
}

/// Removes an expired Event, unless it was written again in between. As in Kubernetes, neither finalizers nor admission
/// have a say.
async fn remove(api: &Api, time: Record) -> Result<()> {
    let (key, mut txn) = (time.key(), Txn::new());
    txn.require(key.clone(), Expect::At(time.revision()));
    txn.delete(key.clone()).delete(Key::new(EVENTS, &key.namespace, &key.name));
    api.commit(txn).await.map(drop)
}

#[cfg(test)]
mod tests {
    use roadstead_model::value;

    use super::*;
    use crate::tests::{built, started};
    use roadstead_api::Call;

    #[tokio::test]
    async fn only_the_last_write_of_an_event_counts() {
        let api = started(Default::default()).await;
        let target = Target::new(api.builtin(EVENTS), "default", "a");
        let write = async |count: i64| {
            let event = value!({"metadata": {"name": "a"}, "count": count});
            api.update(&Call::by_server(), &target, event.into()).await.unwrap();
            api.store().snapshot().get(&Key::new(WRITE_TIMES, "default", "a")).unwrap()
        };
        let (first, last) = (write(1).await, write(2).await);
        remove(&api, first).await.unwrap();
        assert!(api.get(&target, None).await.is_ok());
        remove(&api, last).await.unwrap();
        assert!(api.get(&target, None).await.unwrap_err().is_not_found());
        assert_eq!(sweep(&api, Duration::MAX).await.unwrap(), None);
    }

    #[tokio::test]
    async fn an_event_from_the_future_begins_its_time_to_live_now() {
        let api = built(Default::default());
        let (key, mut txn) = (Key::new(WRITE_TIMES, "default", "a"), Txn::new());
        txn.put(key.clone(), Envelope { body: &i64::MAX.to_be_bytes(), ..Envelope::default() }.encode());
        api.commit(txn).await.unwrap();
        sweep(&api, Duration::from_secs(3600)).await.unwrap();
        let written = i64::from_be_bytes(api.store().snapshot().get(&key).unwrap().body().try_into().unwrap());
        assert!(written <= api.now().as_millisecond());
    }
}
