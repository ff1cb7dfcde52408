//! Where a cluster reads the time.

use std::fmt;
use std::sync::Arc;

use crate::time::Timestamp;

/// The source of a cluster's timestamps: those in its objects, and those that its controllers decide by.
///
/// The default is the system's clock. Timeouts and pauses do not use it, but Tokio's timers.
#[derive(Clone, Default)]
pub struct Clock {
    /// `None` for the system's clock.
    read: Option<Arc<dyn Fn() -> Timestamp + Send + Sync>>,
}

impl Clock {
    /// A clock that asks `read` for the time.
    pub fn from_fn(read: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        Self { read: Some(Arc::new(read)) }
    }

    /// The time.
    pub fn now(&self) -> Timestamp {
        match &self.read {
            Some(read) => read(),
            None => Timestamp::now(),
        }
    }
}

impl fmt::Debug for Clock {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Clock").field("is_the_systems", &self.read.is_none()).finish()
    }
}
