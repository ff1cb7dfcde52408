//! Joining the store in etcd.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::follower::Follower;
use super::layout::Keys;
use super::members::Members;
use super::{Etcd, EtcdOptions, Fault, Replica, load};
use crate::hub::Hub;
use crate::{OpenError, Options, Store};

/// How long a start waits for etcd, which may be starting too.
const START_PATIENCE: Duration = Duration::from_secs(20);

pub(crate) async fn open(etcd: EtcdOptions, options: &Options) -> Result<Store, OpenError> {
    let refuse = |cause: String| OpenError::Etcd { prefix: etcd.prefix.clone(), cause };
    let keys = etcd.check().and_then(|()| Keys::under(&etcd.prefix)).map_err(refuse)?;
    let (mut members, deadline) = (Members::new(etcd.clone()), Instant::now() + START_PATIENCE);
    let (layout, (state, position)) = loop {
        let attempt = async {
            let connection = members.dial().await?;
            let layout = load::claim(&connection, &keys).await?;
            let loaded = layout.load_past(&connection, &options.indexed_fields).await?;
            Ok((layout, loaded))
        };
        match attempt.await {
            Ok(opened) => break opened,
            Err(fault @ Fault::Call(_)) if Instant::now() < deadline => members.failed(fault).await,
            Err(Fault::Call(error)) => return Err(refuse(format!("{}: {error}", members.current()))),
            Err(fault) => return Err(refuse(fault.to_string())),
        }
    };

    let replica = Arc::new(Replica {
        layout,
        hub: Hub::new(state, options),
        link: watch::Sender::new(Err(Fault::Gap)),
        checks: Default::default(),
        lacks_space: Default::default(),
        amending: Default::default(),
        hasher: Default::default(),
    });
    let follower = Follower { replica: replica.clone(), members, position, has_gap: false };
    let task = tokio::spawn({
        let replica = replica.clone();
        async move {
            tokio::select! {
                () = follower.run() => {}
                _ = replica.compact_every(etcd.compaction_interval) => {}
                _ = replica.await_space() => {}
            }
        }
    });
    let backend = Etcd { replica: replica.clone(), is_closed: Arc::default(), task: task.abort_handle() };
    caught_up(&replica).await.map_err(|fault| refuse(fault.to_string()))?;
    Ok(Store::new(backend, replica.hub.clone()))
}

/// Waits for the replay of history, for as long as it gets on.
async fn caught_up(replica: &Replica) -> Result<(), Fault> {
    let mut link = replica.link.subscribe();
    loop {
        let before = replica.hub.revision();
        let settled = link.wait_for(|link| !matches!(link, Err(Fault::Call(_) | Fault::Gap)));
        if timeout(START_PATIENCE, settled).await.is_ok() || replica.hub.revision() == before {
            return replica.link.borrow().clone().map(drop);
        }
    }
}
