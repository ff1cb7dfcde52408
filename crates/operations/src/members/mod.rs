//! Operations and waits in the members of a fleet. The hub does the work, so a member may be of any make.
//!
//! | Module | Holds |
//! |---|---|
//! | `view` | A member as a [`ClusterView`](crate::controller::ClusterView), on which the hub's own actions decide |
//! | `start` | Choosing a new operation's clusters |
//! | `begin` | The first checkpoint in one cluster |
//! | `driver` | The task of one operation: whose turn it is, and the end |
//! | `turn` | The steps in one cluster |
//! | `timeline` | Whether the hub has gone back in time since the operation was created |
//! | `report` | `status.clusters`, which is stored before any write that follows from it |
//! | `writes`, `changes` | A step's writes as requests, and the watches that say when to look again |
//! | `wait`, `obstacle` | `?waitFor=`, and why a wait has not ended |

mod begin;
mod changes;
mod driver;
mod obstacle;
mod report;
mod start;
mod timeline;
mod turn;
mod view;
mod wait;
mod writes;

use roadstead_model::Value;
use roadstead_store::{Key, MEMBER_OPERATIONS};

pub(crate) use self::driver::Drivers;
pub(crate) use self::start::start;
pub use self::wait::wait_in_member;

const NO_FLEET: &str = "this server has no fleet";

/// The record that keeps releases which know no members out of the store while this operation runs.
pub(crate) fn format_marker(operation: &Value) -> Key {
    Key::new(MEMBER_OPERATIONS, "", operation.uid())
}
