//! The names of the Events that the server writes.
//!
//! An Event's times count whole seconds, and kubectl leaves Events of one second in the order of the list, which is that of
//! their names. So a name starts with a number that rises: the time in nanoseconds, as 16 hexadecimal digits.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

const MAX_STEM_BYTES: usize = 200;

/// An Event's place in the order in which things happened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct EventOrder(u64);

impl EventOrder {
    /// A place behind all that this process has given out, even if the clock stands still or is set back.
    pub fn next() -> Self {
        static LAST: AtomicU64 = AtomicU64::new(0);
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
        LAST.fetch_max(now, Relaxed);
        Self(LAST.fetch_add(1, Relaxed))
    }

    /// The name of the Event in this place that is about the object with this name.
    pub fn name(self, object: &str) -> String {
        let stem = &object[..object.floor_char_boundary(MAX_STEM_BYTES)];
        format!("{:016x}.{stem}", self.0).trim_end_matches(['.', '-']).into()
    }
}
