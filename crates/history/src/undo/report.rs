//! What an undo tells its creator.

use roadstead_api::Result;
use roadstead_kinds::roadstead::APPLY_SET_LABEL;
use roadstead_kinds::roadstead::cluster::VIRTUAL_CLUSTERS;
use roadstead_model::Value;
use roadstead_store::{Key, Record, Snapshot, stored};

use crate::recreation::claims::Volume;
use crate::recreation::{is_token, services};
use crate::{CLAIMS, SECRETS, SERVICES};

/// Something to know about one object, or with an empty name about all of a resource.
#[derive(Debug)]
pub struct Remark {
    /// The object.
    pub key: Key,
    /// What there is to know.
    pub message: String,
}

/// How far an undo has come.
#[derive(Debug, Default)]
pub struct UndoReport {
    /// How many objects are back.
    pub done: usize,
    /// How many are wanted back.
    pub total: usize,
    /// What could not be brought back.
    pub unrestored: Vec<Remark>,
    /// What is back but not as it was, or was left out on purpose.
    pub caveats: Vec<Remark>,
}

impl UndoReport {
    pub(super) fn miss(&mut self, key: &Key, message: impl ToString) {
        self.unrestored.push(Remark { key: key.clone(), message: message.to_string() });
    }

    pub(super) fn caution(&mut self, key: &Key, message: impl ToString) {
        self.caveats.push(Remark { key: key.clone(), message: message.to_string() });
    }

    /// Counts an object as back, unless it lacks what mattered about it.
    pub(super) fn count(&mut self, state: &Record, snapshot: &Snapshot) -> Result<()> {
        let missed = self.unrestored.len();
        self.compare(state, snapshot)?;
        self.done += usize::from(self.unrestored.len() == missed);
        Ok(())
    }

    /// Notes how an object that is back differs from its earlier state. It goes by the two alone, so an undo that is resumed
    /// finds the same.
    pub(super) fn compare(&mut self, state: &Record, snapshot: &Snapshot) -> Result<()> {
        let key = state.key();
        let Some(live) = snapshot.get(key) else { return Ok(()) };
        let is_new = live.uid() != state.uid();

        if live.owners().count() < state.owners().count() {
            self.caution(key, "no longer names the owners that were gone when it came back");
        }
        if is_new && state.label(APPLY_SET_LABEL).is_some() && live.label(APPLY_SET_LABEL).is_none() {
            self.caution(key, "has left its set, so that no apply prunes it; one that has it takes it in again");
        }
        match key.resource.as_str() {
            SERVICES => {
                for difference in services::differences(&stored::decode_lean(state)?, &stored::decode_lean(&live)?) {
                    self.caution(key, difference);
                }
            }
            CLAIMS if is_new => {
                self.compare_claims(key, &stored::decode_lean(state)?, &stored::decode_lean(&live)?, snapshot)?;
            }
            SECRETS if is_new && is_token(&stored::decode_lean(state)?) => {
                self.caution(key, "has a new token, and the old one is void");
            }
            VIRTUAL_CLUSTERS if is_new => self.miss(key, "it is made anew, and what was stored in it is gone"),
            _ if state.hidden() != live.hidden() => {
                self.caution(key, "may differ in fields that only some of its versions have");
            }
            _ => {}
        }
        Ok(())
    }

    fn compare_claims(&mut self, key: &Key, earlier: &Value, live: &Value, snapshot: &Snapshot) -> Result<()> {
        let Some(name) = earlier.at("spec.volumeName").as_str() else { return Ok(()) };
        if *live.at("spec.volumeName") != name {
            self.miss(key, format_args!("the claim is back without its data: the volume {name} is gone or taken"));
        } else if let Volume::Released(_) = Volume::of(earlier, snapshot)? {
            let advice = "until somebody who may patch it removes its spec.claimRef.uid";
            self.miss(key, format_args!("the claim is back, but cannot have the volume {name} {advice}"));
        }
        Ok(())
    }
}
