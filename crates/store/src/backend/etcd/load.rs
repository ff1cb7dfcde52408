//! Reading the whole store from etcd, at the start or after a gap.

use std::time::Duration;

use super::grpc::GrpcConnection;
use super::layout::{self, EtcdKeys, StoreLayout};
use super::messages::{Operation, Range, Txn};
use super::tip::Tip;
use super::{FollowError, MEMBER_PATIENCE, PATIENCE, replay};
use crate::snapshot::State;
use crate::{Record, Revision};

/// Each page asks for as many records as would have filled this in the page before.
const PAGE_BYTES: usize = 8 << 20;
const FEWEST_IN_A_PAGE: u64 = 64;
const MOST_IN_A_PAGE: u64 = 2048;
const PAGE_PATIENCE: Duration = Duration::from_secs(30);

/// How far a replica has followed etcd.
#[derive(Clone)]
pub(super) struct Position {
    /// The revision of etcd up to which it has every change.
    pub seen: u64,
    /// The version of `head` at that revision, and its value.
    pub writes: u64,
    pub head: Vec<u8>,
}

/// Finds the store under the prefix, or creates it if the prefix is empty. Of replicas that start together, only one
/// creates it.
pub(super) async fn claim(connection: &GrpcConnection, keys: &EtcdKeys) -> Result<StoreLayout, FollowError> {
    for (from, until) in [
        (&keys.start, &keys.chunks),
        (&keys.chunks_end, &keys.records),
        (&keys.records_end, &keys.journal),
        (&keys.journal_end, &keys.end),
    ] {
        let beside_records = Range { end: until.as_str().into(), limit: 3, ..Range::of(from) };
        let found = connection.call(&beside_records, MEMBER_PATIENCE).await?.entries;
        if let Some(foreign) = found.iter().find(|entry| entry.key != keys.head && entry.key != keys.compaction) {
            return Err(FollowError::foreign(&foreign.key));
        }
    }
    // A read first, because a member that is out of space refuses any transaction that might put.
    let mut head = connection.call(&Range::of(&keys.head), MEMBER_PATIENCE).await?.entries.pop();
    if head.is_none() {
        refuse_nesting(connection, keys).await?;
        let create = Txn {
            compares: vec![keys.are_unused()],
            success: keys
                .found(crate::format::FIRST, Revision::FIRST)
                .into_iter()
                .chain([Operation::get(&keys.head)])
                .collect(),
            failure: vec![Operation::get(&keys.head)],
        };
        head = connection.call(&create, PATIENCE).await?.found();
    }
    let headless = || FollowError::Unusable(format!("the prefix holds data, but not {:?}; choose another", keys.head));
    StoreLayout::new(keys.clone(), &head.ok_or_else(headless)?)
}

/// Refuses a prefix within that of another store, whose servers would then find foreign data under theirs.
pub(super) async fn refuse_nesting(connection: &GrpcConnection, keys: &EtcdKeys) -> Result<(), FollowError> {
    for outer in keys.outer_heads() {
        let found = match connection.call(&Range::of(&outer), MEMBER_PATIENCE).await {
            Err(error) if error.is_denied() => continue,
            reply => reply?.entries,
        };
        if found.iter().any(|head| head.value.starts_with(layout::BRAND.as_bytes())) {
            return Err(FollowError::Unusable(format!(
                "the prefix lies within the store of {outer:?}; choose another"
            )));
        }
    }
    Ok(())
}

impl StoreLayout {
    /// Loads the store at an earlier revision from which history can be replayed, or else at the present one.
    pub async fn load_past(
        &self,
        connection: &GrpcConnection,
        indexed: &[String],
    ) -> Result<(State, Position), FollowError> {
        match self.load(connection, replay::start(self, connection).await?, indexed).await {
            // The damage may have been mended since.
            Err(FollowError::Unusable(_)) => {
                self.load(connection, self.read_tip(connection, 0).await?.at, indexed).await
            }
            loaded => loaded,
        }
    }

    /// The store at a revision of etcd.
    pub async fn load(
        &self,
        connection: &GrpcConnection,
        at: u64,
        indexed: &[String],
    ) -> Result<(State, Position), FollowError> {
        let Tip { head, is_counted, .. } = self.read_tip(connection, at).await?;
        // An uncounted deletion leaves no trace of its revision, and may be the very last one.
        let mut records = Vec::new();
        let mut last_write = if is_counted { head.modified } else { at };
        let end = self.keys.records_end.as_str().into();
        let mut page = Range { end, limit: FEWEST_IN_A_PAGE, revision: at, ..Range::of(&self.keys.records) };
        loop {
            let reply = connection.call(&page, PAGE_PATIENCE).await?;
            for entry in &reply.entries {
                let mut entry = entry.clone();
                self.keys.make_whole(connection, &mut entry, at).await?;
                let (key, payload) = self.keys.read(&entry)?;
                records.push(Record::new(key, self.revision(entry.modified), payload));
                last_write = last_write.max(entry.modified);
            }
            let Some(last) = reply.entries.last().filter(|_| reply.more) else { break };
            let bytes: usize = reply.entries.iter().map(|entry| entry.value.len()).sum();
            page.limit = ((PAGE_BYTES * reply.entries.len() / bytes) as u64).clamp(FEWEST_IN_A_PAGE, MOST_IN_A_PAGE);
            page.key = [&last.key, &b"\0"[..]].concat();
        }
        let position = Position { seen: at, writes: head.version, head: head.value.to_vec() };
        Ok((State::new(self.revision(last_write), records, indexed), position))
    }
}
