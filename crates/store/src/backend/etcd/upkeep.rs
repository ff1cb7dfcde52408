//! What etcd needs done now and then: compaction, a sweep for stray chunks, and a look at its space alarm.

use std::convert::Infallible;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::sleep;

use super::grpc::{GrpcConnection, GrpcError};
use super::messages::{Compact, Compare, Operation, Relation, Txn};
use super::status::COMPACTION_DENIED;
use super::{PATIENCE, Replica, chunks};

const ALARM_INTERVAL: Duration = Duration::from_secs(1);
const SWEEP_INTERVAL: Duration = Duration::from_secs(10 * 60);
/// How often a replica that is denied compaction checks whether it is allowed again.
const DENIAL_INTERVAL: Duration = Duration::from_secs(10);

impl Replica {
    /// Has etcd keep between one and two intervals of history, however many replicas do this.
    pub async fn compact_every(&self, interval: Duration) -> Infallible {
        if interval.is_zero() {
            return std::future::pending().await;
        }
        let mut mark = 0;
        loop {
            match self.compact(&mut mark).await {
                Ok(()) => {}
                Err(error) if error.lacks_space() => self.note_alarm(),
                Err(error) => tracing::warn!("etcd was not compacted: {error}"),
            }
            let is_denied = self.denies_compaction.load(Ordering::Relaxed);
            sleep(if is_denied { interval.min(DENIAL_INTERVAL) } else { interval }).await;
        }
    }

    /// Compacts, unless another replica has. `mark` is the revision that the key `compaction` had an interval ago. The
    /// replica that finds it unchanged writes the key again, and compacts up to `mark`. That revision deletes nothing,
    /// so no release of etcd loses an event by it.
    async fn compact(&self, mark: &mut u64) -> Result<(), GrpcError> {
        let (key, connection) = (&self.layout.keys.compaction, self.connection().await);
        if !self.may_compact(&connection).await? {
            *mark = 0;
            return Ok(());
        }

        let take_turn = Txn {
            compares: vec![Compare::modified(&**key, Relation::Equal, *mark), self.layout.is_same_store()],
            success: vec![Operation::put(&**key, ""), Operation::get(key)],
            failure: vec![Operation::get(key)],
        };
        let reply = connection.call(&take_turn, PATIENCE).await?;
        let is_our_turn = reply.succeeded;
        let revision = *mark;
        *mark = reply.found().map_or(0, |entry| entry.modified);
        if !is_our_turn || revision == 0 {
            return Ok(());
        }
        match connection.call(&Compact { revision }, PATIENCE).await {
            Err(error) if error.is_compacted() => Ok(()),
            outcome => outcome,
        }
    }

    /// Tests the permission with a compaction that drops nothing. Each replica thus learns of a denial when it starts,
    /// and takes no turn that another could use.
    async fn may_compact(&self, connection: &GrpcConnection) -> Result<bool, GrpcError> {
        let is_denied = match connection.call(&Compact { revision: 1 }, PATIENCE).await {
            Err(error) if error.is_denied() => true,
            Err(error) if !error.is_compacted() => return Err(error),
            _ => false,
        };
        match (self.denies_compaction.swap(is_denied, Ordering::Relaxed), is_denied) {
            (false, true) => tracing::error!("{COMPACTION_DENIED}"),
            (true, false) => tracing::info!("etcd allows compaction again"),
            _ => {}
        }
        Ok(!is_denied)
    }

    pub async fn sweep_chunks(&self) -> Infallible {
        loop {
            if let Err(error) = chunks::sweep_all(&self.layout, &self.connection().await).await {
                tracing::warn!("etcd was not swept for the chunks of failed writes: {error}");
            }
            if let Err(error) = self.sweep_copied_rows().await {
                tracing::warn!("etcd was not swept for the history of another store: {error}");
            }
            sleep(SWEEP_INTERVAL).await;
        }
    }

    /// Lets writes through again once the alarm is disarmed.
    pub async fn await_space(&self) -> Infallible {
        // The condition never holds, but a full etcd refuses whatever might put. Unlike the list of alarms, this also shows
        // an etcd that was disarmed without being given room.
        let key = &*self.layout.keys.compaction;
        let never = Compare::modified(key, Relation::Less, 0);
        let probe = Txn { compares: vec![never], success: vec![Operation::put(key, "")], failure: Vec::new() };

        let mut lacks_space = self.lacks_space.subscribe();
        loop {
            lacks_space.wait_for(|lacks| *lacks).await.map(drop).expect("we hold the sender");
            sleep(ALARM_INTERVAL).await;
            if self.connection().await.call(&probe, PATIENCE).await.is_ok() {
                tracing::info!("etcd takes writes again");
                self.lacks_space.send_replace(false);
            }
        }
    }
}
