//! The fields of etcd's v3 API that we use. Its `int64` revisions and counts are never negative, so they are read as `uint64`.

use bytes::Bytes;
use prost::{Enumeration, Message, Oneof};

/// A request, with the method that takes it.
pub(super) trait GrpcMethod: Message {
    const PATH: &str;
    /// Whether the server expects further requests on the same stream.
    const IS_STREAM: bool = false;
    type Reply: Message + Default;
}

macro_rules! methods {
    ($($path:literal: $request:ty => $reply:ty,)*) => {
        $(impl GrpcMethod for $request {
            const PATH: &str = concat!("/etcdserverpb.", $path);
            type Reply = $reply;
        })*
    };
}

methods! {
    "KV/Range": Range => RangeReply,
    "KV/Txn": Txn => TxnReply,
    "KV/Compact": Compact => (),
}

impl GrpcMethod for Watch {
    const PATH: &str = "/etcdserverpb.Watch/Watch";
    const IS_STREAM: bool = true;
    type Reply = WatchReply;
}

#[derive(Message)]
pub(super) struct ResponseHeader {
    #[prost(uint64, tag = "3")]
    pub revision: u64,
}

#[derive(Clone, Message)]
pub(super) struct KeyValue {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
    #[prost(uint64, tag = "2")]
    pub created: u64,
    #[prost(uint64, tag = "3")]
    pub modified: u64,
    /// How often it has been put since it was created.
    #[prost(uint64, tag = "4")]
    pub version: u64,
    #[prost(bytes = "bytes", tag = "5")]
    pub value: Bytes,
}

/// A linearizable read of `key`, or of the keys from there until before `end`.
#[derive(Message)]
pub(super) struct Range {
    #[prost(bytes = "vec", tag = "1")]
    pub key: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    pub end: Vec<u8>,
    #[prost(uint64, tag = "3")]
    pub limit: u64,
    /// 0 is the present.
    #[prost(uint64, tag = "4")]
    pub revision: u64,
    #[prost(bool, tag = "8")]
    pub keys_only: bool,
    #[prost(bool, tag = "9")]
    pub count_only: bool,
}

impl Range {
    pub fn of(key: &str) -> Self {
        Self { key: key.into(), ..Self::default() }
    }
}

#[derive(Message)]
pub(super) struct RangeReply {
    #[prost(message, required, tag = "1")]
    pub header: ResponseHeader,
    #[prost(message, repeated, tag = "2")]
    pub entries: Vec<KeyValue>,
    #[prost(bool, tag = "3")]
    pub more: bool,
    #[prost(uint64, tag = "4")]
    pub count: u64,
}

/// A put or a delete: the two requests have the same layout. In a delete, `value` is the end of the range.
#[derive(Message)]
pub(super) struct Write {
    #[prost(bytes = "vec", tag = "1")]
    pub key: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    pub value: Vec<u8>,
}

#[derive(Message)]
pub(super) struct Operation {
    #[prost(oneof = "RequestKind", tags = "1, 2, 3, 4")]
    action: Option<RequestKind>,
}

#[derive(Oneof)]
enum RequestKind {
    #[prost(message, tag = "1")]
    Get(Range),
    #[prost(message, tag = "2")]
    Put(Write),
    #[prost(message, tag = "3")]
    Delete(Write),
    #[prost(message, tag = "4")]
    Nested(Txn),
}

impl Operation {
    pub fn get(key: &str) -> Self {
        Self::read(Range::of(key))
    }

    pub fn read(range: Range) -> Self {
        Self { action: Some(RequestKind::Get(range)) }
    }

    pub fn put(key: impl Into<Vec<u8>>, value: impl Into<Vec<u8>>) -> Self {
        Self { action: Some(RequestKind::Put(Write { key: key.into(), value: value.into() })) }
    }

    pub fn delete(key: impl Into<Vec<u8>>) -> Self {
        Self { action: Some(RequestKind::Delete(Write { key: key.into(), value: Vec::new() })) }
    }

    /// Deletes the keys from `key` until before `end`.
    pub fn clear(key: &str, end: &str) -> Self {
        Self { action: Some(RequestKind::Delete(Write { key: key.into(), value: end.into() })) }
    }

    /// Operations that take place only if a condition holds.
    pub fn guarded(condition: Compare, success: Vec<Self>) -> Self {
        Self { action: Some(RequestKind::Nested(Txn { compares: vec![condition], success, failure: Vec::new() })) }
    }

    pub fn group(success: Vec<Self>) -> Self {
        Self { action: Some(RequestKind::Nested(Txn { success, ..Txn::default() })) }
    }
}

#[derive(Clone, Copy, Debug, Enumeration)]
pub(super) enum Relation {
    Equal = 0,
    Greater = 1,
    Less = 2,
}

#[derive(Clone, Copy, Debug, Enumeration)]
enum CompareTarget {
    Version = 0,
    Created = 1,
    Modified = 2,
}

/// A condition on `key`, or on every key from there until before `end`. The revisions of a missing key are 0.
#[derive(Message)]
pub(super) struct Compare {
    #[prost(enumeration = "Relation", tag = "1")]
    relation: i32,
    #[prost(enumeration = "CompareTarget", tag = "2")]
    target: i32,
    #[prost(bytes = "vec", tag = "3")]
    key: Vec<u8>,
    #[prost(uint64, optional, tag = "5")]
    create_revision: Option<u64>,
    #[prost(uint64, optional, tag = "6")]
    mod_revision: Option<u64>,
    #[prost(bytes = "vec", tag = "64")]
    end: Vec<u8>,
}

impl Compare {
    pub fn created(key: impl Into<Vec<u8>>, relation: Relation, revision: u64) -> Self {
        let relation = relation.into();
        let target = CompareTarget::Created.into();
        Self { relation, target, key: key.into(), create_revision: Some(revision), ..Self::default() }
    }

    pub fn modified(key: impl Into<Vec<u8>>, relation: Relation, revision: u64) -> Self {
        let relation = relation.into();
        let target = CompareTarget::Modified.into();
        Self { relation, target, key: key.into(), mod_revision: Some(revision), ..Self::default() }
    }

    pub fn until(self, end: impl Into<Vec<u8>>) -> Self {
        Self { end: end.into(), ..self }
    }
}

#[derive(Message)]
pub(super) struct Txn {
    #[prost(message, repeated, tag = "1")]
    pub compares: Vec<Compare>,
    #[prost(message, repeated, tag = "2")]
    pub success: Vec<Operation>,
    #[prost(message, repeated, tag = "3")]
    pub failure: Vec<Operation>,
}

#[derive(Message)]
pub(super) struct TxnReply {
    #[prost(message, required, tag = "1")]
    pub header: ResponseHeader,
    #[prost(bool, tag = "2")]
    pub succeeded: bool,
    #[prost(message, repeated, tag = "3")]
    outcomes: Vec<ResponseOp>,
}

impl TxnReply {
    /// What its first read found.
    pub fn found(self) -> Option<KeyValue> {
        self.reads().next()?.entries.pop()
    }

    /// The replies to its reads, in order.
    pub fn reads(self) -> impl Iterator<Item = RangeReply> {
        self.outcomes.into_iter().filter_map(|outcome| outcome.read)
    }
}

#[derive(Message)]
struct ResponseOp {
    #[prost(message, optional, tag = "1")]
    read: Option<RangeReply>,
}

#[derive(Message)]
pub(super) struct Compact {
    #[prost(uint64, tag = "1")]
    pub revision: u64,
}

#[derive(Message)]
pub(super) struct Watch {
    #[prost(message, required, tag = "1")]
    pub create: WatchedRange,
}

#[derive(Message)]
pub(super) struct WatchedRange {
    #[prost(bytes = "vec", tag = "1")]
    pub key: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    pub end: Vec<u8>,
    #[prost(uint64, tag = "3")]
    pub first_revision: u64,
    /// Whether a long reply may come in parts.
    #[prost(bool, tag = "8")]
    pub fragment: bool,
}

#[derive(Message)]
pub(super) struct WatchReply {
    #[prost(bool, tag = "4")]
    pub canceled: bool,
    #[prost(uint64, tag = "5")]
    pub compacted_at: u64,
    #[prost(string, tag = "6")]
    pub cancel_reason: String,
    /// Whether the next reply goes on with this one, perhaps within a revision.
    #[prost(bool, tag = "7")]
    pub fragment: bool,
    #[prost(message, repeated, tag = "11")]
    pub events: Vec<Event>,
}

#[derive(Message)]
pub(super) struct Event {
    /// On the wire, an enumeration of `PUT` and `DELETE`.
    #[prost(bool, tag = "1")]
    pub is_delete: bool,
    #[prost(message, required, tag = "2")]
    pub entry: KeyValue,
}
