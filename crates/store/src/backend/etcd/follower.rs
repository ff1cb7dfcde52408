//! The task that keeps memory up to date with etcd, and moves to another member when one fails. Nothing else publishes.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use super::chunks::ChunkLocation;
use super::grpc::{GrpcConnection, GrpcError};
use super::load::Position;
use super::members::MemberRotation;
use super::messages::{Event, KeyValue, Watch, WatchReply, WatchedRange};
use super::tip::SyncPoint;
use super::{FollowError, Replica};

/// How long the watch may be silent while it is known to be behind.
const STALL: Duration = Duration::from_secs(10);

pub(super) struct EtcdFollower {
    pub replica: Arc<Replica>,
    pub members: MemberRotation,
    pub position: Position,
    /// Whether changes have been missed, so that everything must be read again.
    pub has_gap: bool,
}

impl EtcdFollower {
    /// Follows etcd until it has lost the store.
    pub async fn run(mut self) {
        loop {
            let Err(fault) = self.session().await;
            self.replica.link.send_modify(|link| *link = Err(fault.clone()));
            if matches!(fault, FollowError::Lost(_)) {
                return tracing::error!("{fault}");
            }
            self.has_gap |= fault == FollowError::Gap;
            self.members.failed(fault).await;
        }
    }

    async fn session(&mut self) -> Result<Infallible, FollowError> {
        let (replica, connection) = (self.replica.clone(), self.members.dial().await?);
        tokio::select! {
            ended = replica.checks.run(&replica, &connection) => ended,
            ended = self.follow(&connection) => ended,
        }
    }

    async fn follow(&mut self, connection: &GrpcConnection) -> Result<Infallible, FollowError> {
        let replica = self.replica.clone();
        let Replica { layout, publisher, .. } = &*replica;
        let tip = layout.read_tip(connection, 0).await?;
        let head = &tip.head;
        let present = tip.at;
        if present < self.position.seen || head.version < self.position.writes {
            return Err(FollowError::ROLLED_BACK);
        }
        self.check_past(connection, head).await?;
        let level = layout.level(connection, &tip, replica.checks.last_level()).await?;
        if self.has_gap {
            let (state, position) = layout.load(connection, present, &publisher.snapshot().0.indexed_fields).await?;
            publisher.start_over(state);
            (self.position, self.has_gap) = (position, false);
        }
        loop {
            self.watch(connection, level).await?;
            // Compaction has passed the position, which does no harm if the store has been quiet since.
            let was_quiet = head.version == self.position.writes && level.is_reached_by(&publisher.snapshot());
            if !was_quiet || self.position.seen >= present {
                return Err(FollowError::Gap);
            }
            self.position.seen = present;
        }
    }

    /// Checks that etcd still has the last write that was seen. It may have been restored and written to since.
    async fn check_past(&self, connection: &GrpcConnection, present: &KeyValue) -> Result<(), FollowError> {
        let then = match self.replica.layout.read_tip(connection, self.position.seen).await {
            Err(FollowError::Call(error)) if error.is_compacted() && present.version == self.position.writes => {
                present.value.clone()
            }
            // The write has been compacted, so it cannot be checked. That counts as a gap, after which everything is
            // read again.
            Err(FollowError::Call(error)) if error.is_compacted() => return Ok(()),
            found => found?.head.value,
        };
        if then == self.position.head { Ok(()) } else { Err(FollowError::ROLLED_BACK) }
    }

    /// Publishes changes until compaction overtakes the watch. Once it is at `level`, the replica takes writes.
    async fn watch(&mut self, connection: &GrpcConnection, level: SyncPoint) -> Result<(), FollowError> {
        let keys = &self.replica.layout.keys;
        // The watch starts at a revision that we have already, as many releases of etcd drop the deletes of the
        // revision that was compacted last.
        let key = keys.head.as_str().into();
        let first_revision = self.position.seen;
        // etcd's gRPC proxy merges watches of the same range, and skips events if one of them is still catching up.
        let end = format!("{}{:016x}", keys.records_end, fastrand::u64(..)).into();
        let request = Watch { create: WatchedRange { key, end, first_revision, fragment: true } };
        let mut replies = timeout(STALL, connection.open(&request)).await.map_err(|_| GrpcError::Timeout(STALL))??;
        let mut events = Vec::new();
        loop {
            let is_behind = !self.replica.checks.last_level().is_reached_by(&self.replica.publisher.snapshot());
            let reply: WatchReply = match timeout(STALL, replies.next()).await {
                Ok(reply) => reply?,
                Err(_) if is_behind => return Err(GrpcError::Timeout(STALL).into()),
                Err(_) => continue,
            };
            if reply.compacted_at > 0 {
                return Ok(());
            } else if reply.canceled {
                return Err(GrpcError::Refused(reply.cancel_reason.escape_debug().to_string()).into());
            }
            events.extend(reply.events.into_iter().filter(|event| event.entry.modified > self.position.seen));
            let unfinished = events.last().filter(|_| reply.fragment).map_or(u64::MAX, |last| last.entry.modified);
            let rest = events.split_off(events.partition_point(|event| event.entry.modified < unfinished));
            self.take_in(connection, std::mem::replace(&mut events, rest)).await?;
            if self.replica.link.borrow().is_err() && level.is_reached_by(&self.replica.publisher.snapshot()) {
                self.members.succeeded();
                self.replica.link.send_modify(|link| *link = Ok(connection.clone()));
            }
        }
    }

    /// Publishes whole revisions. Values that lie in chunks are read for one revision at a time, which bounds their memory.
    async fn take_in(&mut self, connection: &GrpcConnection, mut events: Vec<Event>) -> Result<(), FollowError> {
        let replica = self.replica.clone();
        let keys = &replica.layout.keys;
        while let Some(split) = events.iter().find(|event| ChunkLocation::referred_to(keys, &event.entry).is_some()) {
            let revision = split.entry.modified;
            let later = events.split_off(events.partition_point(|event| event.entry.modified <= revision));
            for event in &mut events {
                match keys.make_whole(connection, &mut event.entry, revision).await {
                    Err(error) if error.is_compacted() => return Err(FollowError::Gap),
                    outcome => outcome?,
                }
            }
            self.publish(&std::mem::replace(&mut events, later))?;
        }
        self.publish(&events)
    }

    /// Publishes whole revisions, or none of them.
    fn publish(&mut self, events: &[Event]) -> Result<(), FollowError> {
        let Replica { layout, publisher, .. } = &*self.replica;
        let mut draft = publisher.draft();
        let mut position = self.position.clone();
        for Event { is_delete, entry } in events {
            let revision = layout.revision(entry.modified);
            if entry.key == layout.keys.head {
                position.writes += 1;
                if *is_delete {
                    return Err(FollowError::REPLACED);
                } else if entry.version != position.writes {
                    return Err(FollowError::Gap);
                }
                position.head = entry.value.to_vec();
            } else if *is_delete {
                draft.apply(revision, layout.keys.parse(&entry.key).map(|key| (key, None)));
            } else if entry.key.starts_with(layout.keys.records.as_bytes()) {
                // A full reload reports which record is damaged, and succeeds once it has been repaired.
                let (key, payload) = layout.keys.read(entry).map_err(|_| FollowError::Gap)?;
                draft.apply(revision, [(key, Some(payload))]);
            }
            (draft.state.revision, position.seen) = (revision, entry.modified);
        }
        publisher.publish(draft);
        self.position = position;
        Ok(())
    }
}
