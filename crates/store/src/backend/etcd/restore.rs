//! Filling an empty prefix from a backup.
//!
//! That takes many transactions. The first sets `head` to a value that no server accepts, each of the others requires that
//! `head` has not changed, and the last makes it a store's. So no server shows a part, and of two restores only one finishes.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use super::chunks::{CHUNK_BYTES, Split};
use super::grpc::{GrpcConnection, GrpcError};
use super::journal::batches;
use super::layout::{EtcdKeys, RESTORING};
use super::load::refuse_nesting;
use super::members::MemberRotation;
use super::messages::{Compare, Operation, Range, Relation, Txn};
use super::plan::TOP_WIDTH;
use super::{EtcdOptions, MEMBER_PATIENCE, OUT_OF_SPACE};
use crate::journal::{Mark, Row};
use crate::{Encryption, Key, RestoreError, Revision};

const PATIENCE: Duration = Duration::from_secs(30);

struct Restore {
    keys: EtcdKeys,
    connection: GrpcConnection,
}

pub(crate) async fn restore(
    etcd: EtcdOptions,
    records: &BTreeMap<Key, Vec<u8>>,
    history: &[Row],
    first: Revision,
    mut progress: impl FnMut(u64),
) -> Result<Revision, RestoreError> {
    let keys = etcd.check().and_then(|()| EtcdKeys::under(&etcd.prefix, Encryption::default()));
    let keys = keys.map_err(RestoreError::Failed)?;
    let request = &Range::of(&keys.head);
    let own = &keys;
    let read_head = |connection: GrpcConnection| async move {
        refuse_nesting(&connection, own).await?;
        let head = connection.call(request, MEMBER_PATIENCE).await?.entries.pop();
        Ok((connection, head))
    };
    let (connection, head) = MemberRotation::new(etcd.clone()).reach(read_head).await.map_err(RestoreError::Failed)?;
    let restore = Restore { keys, connection };
    if let Some(abandoned) = head.filter(|head| head.value == RESTORING) {
        restore.write(abandoned.modified, vec![Operation::clear(&restore.keys.start, &restore.keys.end)]).await?;
    }
    let occupied = || RestoreError::Occupied(format!("the prefix {:?} in etcd", etcd.prefix));
    let claimed = restore.claim().await?.ok_or_else(occupied)?;

    let mut rest = records.iter().peekable();
    let mut done = 0;
    while let Some(&(leading, leading_form)) = rest.peek() {
        let mut batch = Vec::new();
        let mut bytes = 0;
        // A record that is larger than a chunk goes alone.
        while let Some((key, stored)) =
            rest.next_if(|(_, next)| batch.is_empty() || (batch.len() < TOP_WIDTH && bytes + next.len() < CHUNK_BYTES))
        {
            let in_etcd = restore.keys.of(key);
            bytes += stored.len();
            batch.push(Operation::put(&*in_etcd, restore.keys.pack(&in_etcd, stored)));
        }
        let count = batch.len() as u64;
        let written = match restore.write(claimed, batch).await {
            Err(RestoreFailure::Call(error)) if error.is_too_large() && count == 1 => {
                restore.write_in_chunks(claimed, leading, leading_form).await
            }
            written => written,
        };
        written.map_err(|failure| failure.about(leading, leading_form.len()))?;
        done += count;
        progress(done);
    }
    restore.write_history(claimed, history, first).await?;
    let format = crate::format::of(|resource| records.keys().any(|key| key.resource == resource));
    let last = restore.write(claimed, restore.keys.found(format, first)).await?;
    Ok(Revision(first.0 + (last - claimed)))
}

impl Restore {
    /// Creates `head`, and returns the revision of etcd that did so. `None` if the prefix is not empty.
    async fn claim(&self) -> Result<Option<u64>, RestoreFailure> {
        // A `compaction` that is younger than `head` would mean a gap in the journal.
        let puts = vec![Operation::put(&*self.keys.head, RESTORING), Operation::put(&*self.keys.compaction, "")];
        self.send(self.keys.are_unused(), puts).await
    }

    /// Writes the journal's rows. One that is too large for etcd leaves a gap, and does not stop the restore.
    async fn write_history(&self, claimed: u64, rows: &[Row], first: Revision) -> Result<(), RestoreFailure> {
        let mut has_gap = false;
        for batch in batches(rows) {
            match self.write(claimed, batch.iter().map(|row| self.keys.put_row(row)).collect()).await {
                Err(RestoreFailure::Call(error)) if error.is_too_large() => has_gap = true,
                written => _ = written?,
            }
        }
        if has_gap {
            let second = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
            self.write(claimed, vec![self.keys.put_row(&Mark { through: first, second }.for_all())]).await?;
        }
        Ok(())
    }

    /// Writes on condition that `head` is unchanged since `claimed`, and returns the revision of the write.
    async fn write(&self, claimed: u64, writes: Vec<Operation>) -> Result<u64, RestoreFailure> {
        let is_ours = Compare::modified(&*self.keys.head, Relation::Equal, claimed);
        self.send(is_ours, writes).await?.ok_or(RestoreFailure::Overtaken)
    }

    async fn write_in_chunks(&self, claimed: u64, key: &Key, stored: &[u8]) -> Result<u64, RestoreFailure> {
        let in_etcd = self.keys.of(key);
        let split = Split::new(&self.keys, &in_etcd, self.keys.pack(&in_etcd, stored));
        for put in split.puts(&self.keys) {
            self.write(claimed, vec![put]).await?;
        }
        self.write(claimed, vec![split.refer(&self.keys)]).await
    }

    async fn send(&self, condition: Compare, success: Vec<Operation>) -> Result<Option<u64>, RestoreFailure> {
        let txn = Txn { compares: vec![condition], success, failure: Vec::new() };
        let reply = self.connection.call(&txn, PATIENCE).await.map_err(RestoreFailure::Call)?;
        Ok(reply.succeeded.then_some(reply.header.revision))
    }
}

enum RestoreFailure {
    Call(GrpcError),
    Overtaken,
}

impl RestoreFailure {
    /// The failure of a batch that starts with this record.
    fn about(self, key: &Key, bytes: usize) -> RestoreError {
        match self {
            Self::Call(error) if error.is_too_large() => RestoreError::Failed(format!(
                "{:?} is too large for etcd, with {bytes} bytes; raise etcd's --max-request-bytes, and restore again",
                key.to_string()
            )),
            other => other.into(),
        }
    }
}

impl From<RestoreFailure> for RestoreError {
    fn from(failure: RestoreFailure) -> Self {
        Self::Failed(match failure {
            RestoreFailure::Call(error) if error.lacks_space() => {
                format!("{OUT_OF_SPACE}, and restore again")
            }
            RestoreFailure::Call(error) => format!("the call to etcd failed: {error}; restore again"),
            RestoreFailure::Overtaken => "another restore has taken over the prefix".into(),
        })
    }
}
