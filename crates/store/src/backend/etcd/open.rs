//! Joining the store in etcd.

use std::sync::Arc;

use tokio::sync::watch;
use tokio::time::timeout;

use super::follower::EtcdFollower;
use super::layout::EtcdKeys;
use super::members::{MemberRotation, START_PATIENCE};
use super::{Etcd, EtcdOptions, FollowError, Replica, journal, load};
use crate::journal::{Log, Policy};
use crate::publisher::Publisher;
use crate::{OpenError, Options, Store};

pub(crate) async fn open(etcd: EtcdOptions, options: &Options) -> Result<Store, OpenError> {
    let refuse = |cause: String| OpenError::Etcd { prefix: etcd.prefix.clone(), cause };
    let keys = etcd.check().and_then(|()| EtcdKeys::under(&etcd.prefix, options.encryption.clone())).map_err(refuse)?;
    let mut members = MemberRotation::new(etcd.clone());
    let load = |connection| {
        let keys = &keys;
        async move {
            let layout = load::claim(&connection, keys).await?;
            let loaded = layout.load_past(&connection, &options.indexed_fields).await?;
            Ok((layout, loaded))
        }
    };
    let (layout, (state, position)) = members.reach(load).await.map_err(refuse)?;

    let replica = Arc::new(Replica {
        layout,
        publisher: Publisher::new(state, options),
        link: watch::Sender::new(Err(FollowError::Gap)),
        checks: Default::default(),
        lacks_space: Default::default(),
        denies_compaction: Default::default(),
        is_counted: true.into(),
        amending: Default::default(),
        hasher: Default::default(),
        lookback: Default::default(),
        journal: Policy::new(options, journal::MOST_BYTES),
        allowance: Default::default(),
    });
    let follower = EtcdFollower { replica: replica.clone(), members, position, has_gap: false };
    let task = tokio::spawn({
        let replica = replica.clone();
        async move {
            tokio::select! {
                () = follower.run() => {}
                _ = replica.compact_every(etcd.compaction_interval) => {}
                _ = replica.await_space() => {}
                _ = replica.sweep_chunks() => {}
            }
        }
    });
    let journal = Log::open(replica.journal.clone(), replica.clone());
    let backend = Etcd { replica: replica.clone(), journal, is_closed: Arc::default(), task: task.abort_handle() };
    caught_up(&replica).await.map_err(|fault| refuse(fault.to_string()))?;
    Ok(Store::new(backend, replica.publisher.clone()))
}

/// Waits for the replay of history, for as long as it makes progress.
async fn caught_up(replica: &Replica) -> Result<(), FollowError> {
    let mut link = replica.link.subscribe();
    loop {
        let before = replica.publisher.revision();
        let settled = link.wait_for(|link| !matches!(link, Err(FollowError::Call(_) | FollowError::Gap)));
        if timeout(START_PATIENCE, settled).await.is_ok() || replica.publisher.revision() == before {
            return replica.link.borrow().clone().map(drop);
        }
    }
}
