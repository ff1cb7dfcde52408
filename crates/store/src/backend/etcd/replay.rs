//! How far back a starting replica begins, so that it can go on with the watches and lists that began on the others.
//!
//! etcd reads all that a watch has missed at once, so the size of the past must be known before it is asked for. Each write
//! notes its size in `head`, and the replica goes back through the earlier values of that key.

use super::grpc::GrpcConnection;
use super::layout::{self, StoreLayout};
use super::messages::{Operation, Txn};
use super::plan::TOP_WIDTH;
use super::{FollowError, PATIENCE};

/// The most revisions to replay. etcd sends about 10,000 a second to a watcher that is behind.
const MOST_REVISIONS: u64 = 5000;
/// The most bytes to replay, counting the records that are put and those that they replace or delete.
const MOST_BYTES: u64 = 32 << 20;

/// The earliest revision of etcd from which the replay is known to stay within both limits.
pub(super) async fn start(layout: &StoreLayout, connection: &GrpcConnection) -> Result<u64, FollowError> {
    let present = layout.read_tip(connection, 0).await?;
    // A prefix that was copied key by key, as by `etcdctl make-mirror`, got its records after `head`. Nothing would tell
    // when a replay had reached the last of them.
    let is_unwritten = present.head.version == 1;
    if !present.is_counted || is_unwritten {
        return Ok(present.at);
    }

    let oldest = present.head.modified.saturating_sub(MOST_REVISIONS).max(layout.created);
    let mut start = present.at;
    let mut bytes = 0_u64;
    let mut next = present.head.modified;
    let mut batch = TOP_WIDTH;
    while next >= oldest && batch > 0 {
        let revisions = (oldest..=next).rev().take(batch);
        let success = revisions.clone().map(|revision| Operation::read(layout.tip_range(revision))).collect();
        let reply = match connection.call(&Txn { success, ..Txn::default() }, PATIENCE).await {
            // The error does not say how far etcd has compacted, so a binary search finds that.
            Err(error) if error.is_compacted() => {
                batch /= 2;
                continue;
            }
            // Before 3.4.20, a full etcd refuses even a transaction that only reads.
            Err(error) if error.lacks_space() => break,
            reply => reply?,
        };

        next = next.saturating_sub(batch as u64);
        for (revision, read) in revisions.zip(reply.reads()) {
            let tip = layout.tip(read, revision)?;
            if !tip.is_counted || bytes > MOST_BYTES {
                return Ok(start);
            }
            start = revision;
            if tip.head.modified == revision {
                let Some(written) = layout::size_of_write(&tip.head) else { return Ok(start) };
                bytes = bytes.saturating_add(written);
            }
        }
    }
    Ok(start)
}
