//! Values that etcd takes only in pieces.
//!
//! JSON with its managed fields can be several times the size of the protobuf that kube-apiserver stores, so an ordinary object
//! may pass etcd's limit on a request. Its value is then put beforehand, in *chunks* under a random id, and the transaction
//! writes only a *reference* to that id. Chunks mean nothing without their reference, so the write is as atomic as any other.
//!
//! Chunks go with the write that replaces their reference. Those of a write that failed are swept away.

use std::time::Duration;

use super::grpc::{GrpcConnection, GrpcError};
use super::layout::{EtcdKeys, StoreLayout};
use super::messages::{Compare, KeyValue, Operation, Range, Relation, Txn};
use super::{MEMBER_PATIENCE, PATIENCE};
use crate::backend::value;

/// The size of a chunk, well within etcd's default limit of 1.5 MiB for a request.
pub(super) const CHUNK_BYTES: usize = 512 << 10;
/// A smaller record is never split, so a write that replaces one has no chunks to delete.
pub(super) const SMALLEST_SPLIT: usize = 64 << 10;

/// The first byte of a reference. No stored form starts with it.
const REFERENCE: u8 = 0x41;
/// The length of a reference: its checksum, [`REFERENCE`] and the id.
const REFERENCE_BYTES: usize = 4 + 1 + 8;

/// The location of one value's chunks in etcd.
pub(super) struct ChunkLocation {
    /// The record's key from its resource on.
    path: String,
    id: u64,
}

impl ChunkLocation {
    /// The location that a record's value refers to, if the value is a reference.
    pub fn referred_to(keys: &EtcdKeys, record: &KeyValue) -> Option<Self> {
        if record.value.len() != REFERENCE_BYTES {
            return None;
        }
        let path = record.key.strip_prefix(keys.records.as_bytes())?;
        let content = value::unpack(path, &record.value)?;
        let id = content.strip_prefix(&[REFERENCE])?.try_into().ok()?;
        Some(Self { path: str::from_utf8(path).ok()?.into(), id: u64::from_be_bytes(id) })
    }

    /// The location that the chunk under this key belongs to.
    fn of_chunk(keys: &EtcdKeys, key: &[u8]) -> Option<Self> {
        let rest = str::from_utf8(key).ok()?.strip_prefix(&keys.chunks)?;
        let (folder, _number) = rest.rsplit_once('/')?;
        let (path, id) = folder.rsplit_once('/')?;
        let place = Self { path: path.into(), id: u64::from_str_radix(id, 16).ok()? };
        key.starts_with(place.range(keys).0.as_bytes()).then_some(place)
    }

    /// The range of keys that holds its chunks.
    fn range(&self, keys: &EtcdKeys) -> (String, String) {
        let folder = format!("{}{}/{:016x}", keys.chunks, self.path, self.id);
        (format!("{folder}/"), format!("{folder}0"))
    }

    fn chunk_key(&self, keys: &EtcdKeys, number: usize) -> String {
        format!("{}{number:04x}", self.range(keys).0)
    }

    /// Deletes the chunks unless their record refers to them. A write that was about to refer to them fails its condition.
    pub async fn sweep(&self, layout: &StoreLayout, connection: &GrpcConnection) -> Result<(), GrpcError> {
        let keys = &layout.keys;
        let key = format!("{}{}", keys.records, self.path);
        let record = connection.call(&Range::of(&key), MEMBER_PATIENCE).await?.entries.pop().unwrap_or_default();
        if Self::referred_to(keys, &record).is_some_and(|current| current.id == self.id) {
            return Ok(());
        }

        let (start, end) = self.range(keys);
        let delete = Txn {
            compares: vec![Compare::modified(key, Relation::Equal, record.modified), layout.is_same_store()],
            success: vec![Operation::clear(&start, &end)],
            failure: Vec::new(),
        };
        connection.call(&delete, MEMBER_PATIENCE).await.map(drop)
    }
}

impl EtcdKeys {
    /// Replaces a reference with its value as of a revision of etcd. The value's checksum shows whether a chunk is missing.
    pub async fn make_whole(
        &self,
        connection: &GrpcConnection,
        record: &mut KeyValue,
        revision: u64,
    ) -> Result<(), GrpcError> {
        let Some(place) = ChunkLocation::referred_to(self, record) else { return Ok(()) };
        let (start, end) = place.range(self);
        let reply = connection.call(&Range { end: end.into(), revision, ..Range::of(&start) }, PATIENCE).await?;
        let chunks: Vec<&[u8]> = reply.entries.iter().map(|chunk| &*chunk.value).collect();
        record.value = chunks.concat().into();
        Ok(())
    }
}

/// A value on its way into etcd in chunks.
pub(super) struct Split {
    pub place: ChunkLocation,
    value: Vec<u8>,
}

impl Split {
    /// For the record under this key in etcd.
    pub fn new(keys: &EtcdKeys, record: &str, value: Vec<u8>) -> Self {
        let path = record[keys.records.len()..].into();
        Self { place: ChunkLocation { path, id: fastrand::u64(..) }, value }
    }

    /// The puts of the chunks, which must be sent in order, each in a request of its own.
    pub fn puts(&self, keys: &EtcdKeys) -> impl Iterator<Item = Operation> {
        let chunks = self.value.chunks(CHUNK_BYTES).enumerate();
        chunks.map(|(number, chunk)| Operation::put(self.place.chunk_key(keys, number), chunk))
    }

    /// Writes the chunks. If the store has been replaced meanwhile, the write that refers to them reports that.
    pub async fn stage(
        &self,
        layout: &StoreLayout,
        connection: &GrpcConnection,
        patience: Duration,
    ) -> Result<(), GrpcError> {
        let stage = async {
            for put in self.puts(&layout.keys) {
                let txn = Txn { compares: vec![layout.is_same_store()], success: vec![put], failure: Vec::new() };
                connection.call(&txn, patience).await?;
            }
            Ok(())
        };
        tokio::time::timeout(patience, stage).await.unwrap_or(Err(GrpcError::Timeout(patience)))
    }

    /// The condition that no chunk has been deleted. It tests the first, which every deletion of chunks includes.
    pub fn is_whole(&self, keys: &EtcdKeys) -> Compare {
        Compare::modified(self.place.chunk_key(keys, 0), Relation::Greater, 0)
    }

    /// Makes the record refer to the chunks.
    pub fn refer(&self, keys: &EtcdKeys) -> Operation {
        let ChunkLocation { path, id } = &self.place;
        let mut reference = Vec::new();
        value::pack(path.as_bytes(), &[&[REFERENCE][..], &id.to_be_bytes()].concat(), &mut reference);
        Operation::put(format!("{}{path}", keys.records), reference)
    }
}

/// Deletes all chunks of the record under this key in etcd, but for those that it is about to refer to.
pub(super) fn clear(keys: &EtcdKeys, record: &str, kept: Option<&Split>) -> Vec<Operation> {
    let folder = format!("{}{}", keys.chunks, &record[keys.records.len()..]);
    let start = format!("{folder}/");
    let end = format!("{folder}0");
    match kept.map(|split| split.place.range(keys)) {
        None => vec![Operation::clear(&start, &end)],
        Some((kept_start, kept_end)) => vec![Operation::clear(&start, &kept_start), Operation::clear(&kept_end, &end)],
    }
}

/// Deletes the chunks that no record refers to, such as those of a replica that was killed during a write.
pub(super) async fn sweep_all(layout: &StoreLayout, connection: &GrpcConnection) -> Result<(), GrpcError> {
    let keys = &layout.keys;
    let end = keys.chunks_end.as_str().into();
    let mut next = Range { end, limit: 1, keys_only: true, ..Range::of(&keys.chunks) };
    while let Some(chunk) = connection.call(&next, PATIENCE).await?.entries.pop() {
        next.key = match ChunkLocation::of_chunk(keys, &chunk.key) {
            Some(place) => {
                place.sweep(layout, connection).await?;
                place.range(keys).1.into()
            }
            None => [&chunk.key, &b"\0"[..]].concat(),
        };
    }
    Ok(())
}
