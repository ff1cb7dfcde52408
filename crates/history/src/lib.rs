//! Who changed which object and when, and the way back to an earlier state.
//!
//! The store's [journal](roadstead_store::journal) keeps the entries, and knows no kind. This crate decides which writes
//! get one, who may see it, and how an earlier state becomes an object again.
//!
//! | Module | Holds |
//! |---|---|
//! | `recorder` | The write hook that adds an entry to a write's transaction |
//! | `content` | What counts as a change, told from a record's bytes |
//! | `secrets` | A Secret without its values |
//! | `note` | Who made a change, as an entry holds it |
//! | `past` | Reading entries |
//! | `reach` | How much of them a user may see |
//! | `listing` | The ObjectHistory that `?history=true` answers with, and the purge |
//! | [`recreation`] | Making an earlier state fit to be written, for an undo and for the revert of a change set |
//! | [`undo`] | Putting an earlier state back. `roadstead-operations` runs that as the Operation Undo |
//!
//! Start at `recorder.rs`.

mod content;
mod listing;
mod note;
mod past;
mod reach;
mod recorder;
pub mod recreation;
mod secrets;
pub mod undo;

use roadstead_api::{Api, Builder};

pub use self::listing::{HistoryOptions, list, list_namespace, purge};
pub use self::reach::VERB;

const CLAIMS: &str = "persistentvolumeclaims";
const JOBS: &str = "jobs.batch";
const NAMESPACES: &str = "namespaces";
const PODS: &str = "pods";
const SECRETS: &str = "secrets";
const SERVICES: &str = "services";
const VOLUMES: &str = "persistentvolumes";

/// What is recorded. The store's options say for how long.
#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    /// Whether the values of Secrets are kept and shown.
    pub secrets: bool,
}

impl Settings {
    fn of(api: &Api) -> Self {
        api.extension().copied().unwrap_or_default()
    }
}

/// Records the changes to objects, if the store keeps a journal.
pub fn install(builder: &mut Builder, settings: Settings) {
    builder.provide(settings);
    if builder.store().journal().is_on() {
        builder.write_hook(recorder::Recorder { settings });
    }
}
