//! What etcd needs done now and then: compaction, and a look at its space alarm.

use std::convert::Infallible;
use std::time::Duration;

use tokio::time::sleep;

use super::grpc::CallError;
use super::messages::{Compact, Compare, ListAlarms, Operation, Relation, Txn};
use super::{PATIENCE, Replica};

const ALARM_INTERVAL: Duration = Duration::from_secs(1);

impl Replica {
    /// Has etcd keep between one and two intervals of history, however many replicas do this.
    pub async fn compact_every(&self, interval: Duration) -> Infallible {
        if interval.is_zero() {
            return std::future::pending().await;
        }
        let mut mark = 0;
        loop {
            if let Err(error) = self.compact(&mut mark).await {
                tracing::warn!("etcd was not compacted: {error}");
            }
            sleep(interval).await;
        }
    }

    /// `mark` is the revision that the key `compaction` had an interval ago. Whoever finds it unchanged moves it, and compacts
    /// up to there. That revision deletes nothing, so no release of etcd loses an event by it.
    async fn compact(&self, mark: &mut u64) -> Result<(), CallError> {
        let (key, connection) = (&self.layout.keys.compaction, self.connection().await);
        let take_turn = Txn {
            compares: vec![Compare::modified(&**key, Relation::Equal, *mark), self.layout.is_same_store()],
            success: vec![Operation::put(&**key, ""), Operation::get(key)],
            failure: vec![Operation::get(key)],
        };
        let reply = connection.call(&take_turn, PATIENCE).await?;
        let (is_our_turn, revision) = (reply.succeeded, *mark);
        *mark = reply.found().map_or(0, |entry| entry.modified);
        if !is_our_turn || revision == 0 {
            return Ok(());
        }
        match connection.call(&Compact { revision }, PATIENCE).await {
            Err(error) if error.is_compacted() => Ok(()),
            outcome => outcome,
        }
    }

    /// Lets writes through again once the alarm is disarmed.
    pub async fn await_space(&self) -> Infallible {
        let mut lacks_space = self.lacks_space.subscribe();
        loop {
            lacks_space.wait_for(|lacks| *lacks).await.map(drop).expect("we hold the sender");
            sleep(ALARM_INTERVAL).await;
            if self.connection().await.call(&ListAlarms {}, PATIENCE).await.is_ok_and(|alarms| !alarms.lack_space()) {
                tracing::info!("etcd takes writes again");
                self.lacks_space.send_replace(false);
            }
        }
    }
}
