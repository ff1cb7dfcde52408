//! Which format a store has. All formats have the same layout. A newer one keeps out the programs that would misread
//! what is in it.

use crate::Key;
use crate::guest::LAYERS;

/// The key of the record that names a store's release of Kubernetes. A store without it is at 1.34.
pub fn release_key() -> Key {
    Key::new(RELEASE_RESOURCE, "", "current")
}

const RELEASE_RESOURCE: &str = "roadstead:release";

/// The choices of clusters for a hub's policies. A program that knows only the first format would copy to all of them.
const ASSIGNMENTS: &str = "roadstead:assignments";

/// The name in the store of the records that stand for policies with fields that the first format lacks.
pub const LATER_POLICIES: &str = "roadstead:later-policies";

/// The name in the store of the records that stand for policies whose clusters are kept at stored revisions. A program
/// that knows only the first format would send them all the newest sources.
pub const GOVERNED_POLICIES: &str = "roadstead:governed-policies";

/// The records of the keys that sign the credentials of agents. A program that knows only the first format would drop
/// `spec.agent` from their Clusters as it writes.
pub const AGENT_KEYS: &str = "roadstead:agent-keys";

/// The resource that has a record for each running Operation that acts in members. A program that knows only the first
/// format would take such an Operation to be about an object of its own.
pub const MEMBER_OPERATIONS: &str = "roadstead:member-operations";

/// A store at Kubernetes 1.34, without guests.
pub(crate) const FIRST: u32 = 1;

/// A store that records a later release, or has guests. A program that knows only the first format would drop the newer
/// fields as it writes, and take the records of guests for its own garbage. So is one with [`LATER_POLICIES`].
pub(crate) const NEWEST: u32 = 2;

/// The format of a store, given whether it has any record of a resource.
pub(crate) fn of(has_any: impl Fn(&str) -> bool) -> u32 {
    let later =
        [RELEASE_RESOURCE, LAYERS, LATER_POLICIES, ASSIGNMENTS, GOVERNED_POLICIES, AGENT_KEYS, MEMBER_OPERATIONS];
    if later.into_iter().any(has_any) { NEWEST } else { FIRST }
}
