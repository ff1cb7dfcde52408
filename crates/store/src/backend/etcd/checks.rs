//! Linearizable reads from memory: ask etcd for the store's last write, then wait until memory shows it.
//!
//! One such check is under way at a time, and all readers who arrive meanwhile share the next. A check costs etcd as
//! much as ten reads cost us, so the next one also waits a moment, until half of the present readers have joined it. A
//! lone reader never waits.

use std::convert::Infallible;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout_at};

use super::grpc::{GrpcConnection, GrpcError};
use super::tip::SyncPoint;
use super::{FollowError, Replica};

/// How often etcd is asked when nobody reads, so that a member that hangs is noticed.
const HEARTBEAT: Duration = Duration::from_secs(1);
/// How long after an answer the next check waits for more readers.
const GATHERING: Duration = Duration::from_millis(1);

#[derive(Default)]
pub(super) struct Checks {
    /// How many have begun.
    begun: AtomicU64,
    /// How many readers have joined the next check, and how many make it worth starting.
    joined: AtomicUsize,
    awaited: AtomicUsize,
    have_joined: Notify,
    /// The number of the last check that was answered, and the answer.
    answered: watch::Sender<(u64, SyncPoint)>,
}

impl Checks {
    /// How far the store has got, according to a check that begins after this call.
    pub async fn ask(&self) -> SyncPoint {
        let (earlier, mut answers) = (self.begun.load(Ordering::SeqCst), self.answered.subscribe());
        if self.joined.fetch_add(1, Ordering::SeqCst) + 1 >= self.awaited.load(Ordering::SeqCst) {
            self.have_joined.notify_one();
        }
        answers.wait_for(|(number, _)| *number > earlier).await.expect("we hold the sender").1
    }

    /// The last answer.
    pub fn last_level(&self) -> SyncPoint {
        self.answered.borrow().1
    }

    /// Makes checks until one fails. Its readers then get the first answer of the next member.
    pub async fn run(&self, replica: &Replica, connection: &GrpcConnection) -> Result<Infallible, FollowError> {
        loop {
            self.joined.store(0, Ordering::SeqCst);
            let number = self.begun.fetch_add(1, Ordering::SeqCst) + 1;
            let (tip, earlier) = (replica.layout.read_tip(connection, 0).await?, self.last_level());
            replica.is_counted.store(tip.is_counted, Ordering::Relaxed);
            let level = replica.layout.level(connection, &tip, earlier).await?;
            if level.last_write < earlier.last_write {
                return Err(GrpcError::Broken("it answers with an earlier state than etcd has had".into()).into());
            }
            let readers = self.answered.receiver_count();
            let now = Instant::now();
            self.answered.send_replace((number, level));
            self.gather(readers / 2, now + GATHERING).await;
            self.gather(1, now + HEARTBEAT).await;
        }
    }

    async fn gather(&self, readers: usize, deadline: Instant) {
        self.awaited.store(readers, Ordering::SeqCst);
        while self.joined.load(Ordering::SeqCst) < readers {
            if timeout_at(deadline, self.have_joined.notified()).await.is_err() {
                return;
            }
        }
    }
}
