//! Connections that a client is handed, in place of those that it would make over the network.

use std::hash::{Hash, Hasher};
use std::io;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use crate::TunnelStream;

/// Opens the connections of a client. Two are equal if one is a clone of the other.
#[derive(Clone)]
pub struct Dialer(Arc<dyn Fn() -> BoxFuture<'static, io::Result<TunnelStream>> + Send + Sync>);

impl Dialer {
    /// A dialer that calls `open` for each connection.
    pub fn new<F>(open: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = io::Result<TunnelStream>> + Send + 'static,
    {
        Self(Arc::new(move || Box::pin(open())))
    }

    pub(crate) async fn open(&self) -> io::Result<TunnelStream> {
        (self.0)().await
    }
}

impl PartialEq for Dialer {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Dialer {}

impl Hash for Dialer {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).cast::<()>().hash(state);
    }
}
