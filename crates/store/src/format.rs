//! Which format a store has. All formats have the same layout. A newer one keeps out the programs that would misread
//! what is in it.

use crate::Key;

/// The key of the record that names a store's release of Kubernetes. A store without it is at 1.34.
pub fn release_key() -> Key {
    Key::new(RELEASE_RESOURCE, "", "current")
}

pub(crate) const RELEASE_RESOURCE: &str = "roadstead:release";

/// A store at Kubernetes 1.34.
pub(crate) const FIRST: u32 = 1;

/// A store that records a later release. A program that knows only 1.34 would drop the newer fields as it writes.
pub(crate) const NEWEST: u32 = 2;

pub(crate) fn of(records_release: bool) -> u32 {
    if records_release { NEWEST } else { FIRST }
}
