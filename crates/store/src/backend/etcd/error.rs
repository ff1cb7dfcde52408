//! Why a replica cannot follow etcd.

use super::grpc::GrpcError;
use crate::StoreError;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(super) enum FollowError {
    /// A call has failed. Another member, or another try, may succeed.
    #[error(transparent)]
    Call(#[from] GrpcError),
    #[error("changes were missed, so everything is read again, and watchers must list again")]
    Gap,
    /// What the prefix holds cannot be read until somebody mends it.
    #[error("{0}")]
    Unusable(String),
    /// etcd's history no longer includes what this replica has in memory and has told its clients.
    #[error("{0}; restart this server")]
    Lost(&'static str),
}

impl FollowError {
    pub const REPLACED: Self = Self::Lost("the store in etcd was deleted or replaced");
    pub const ROLLED_BACK: Self = Self::Lost("etcd has gone back to an earlier state");

    pub fn foreign(key: &[u8]) -> Self {
        let key = String::from_utf8_lossy(key);
        Self::Unusable(format!("the prefix holds {key:?}, which is not Roadstead's; choose another"))
    }

    /// The error that clients see. It names no host and no key, as anybody may read it in `/readyz`.
    pub fn for_clients(&self) -> StoreError {
        StoreError::Unavailable(match self {
            Self::Call(_) => "etcd is out of reach, or has no quorum".into(),
            Self::Gap => "this server is catching up with etcd".into(),
            Self::Unusable(_) => "etcd holds a record that this server cannot read, which its log names".into(),
            Self::Lost(_) => self.to_string(),
        })
    }
}
