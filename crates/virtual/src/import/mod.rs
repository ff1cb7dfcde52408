//! Imports: copies of real clusters, on which a drain, an upgrade or a policy can be rehearsed.
//!
//! ```text
//!                          in the client, or in the server      in the server
//! the origin ── GET ──▶    Reader ──────── Batch ─────────▶     Loader ──▶ settling ──▶ the image that a reset returns to
//! ```
//!
//! | Module | Holds |
//! |---|---|
//! | `read` | The [`Reader`], which surveys an origin and pages through it |
//! | `secrets`, `helm` | What stands in for the values of Secrets, also within Helm's releases |
//! | `batch`, `notes` | What travels: objects, and sentences on what is missing |
//! | `load` | The loader, which trusts nothing that it is given |
//! | `upload` | A reader in a client, which sends its batches to `/virtual/NAMESPACE/NAME/import` |
//! | `member` | A reader in the server, for a member of the fleet |
//! | `settle` | Letting the controllers see the copy, and freezing it |
//! | `stage`, `task` | How far an import has got, and the leader's task that takes it further |

mod batch;
mod helm;
mod load;
mod member;
mod notes;
mod read;
mod secrets;
mod settle;
mod stage;
mod task;
mod upload;

pub use self::batch::Batch;
pub(crate) use self::member::check_member;
pub use self::notes::Notes;
pub use self::read::{Destination, ReadProgress, Reader, Source};
pub(crate) use self::stage::ImportStage;
pub(crate) use self::task::ImportTasks;
pub use self::upload::{UPLOAD_PATH, end_of_upload};
