//! PATCH: from the live object and a patch to the object that is asked for.

use roadstead_model::json::Parsed;
use roadstead_model::{Fault, FaultReason, GroupKind, Status, Value, patch};

use super::Attempt;
use super::intake::{self, Unfit};
use super::update::Edit;
use crate::{Answer, Api, Call, Result, Target};

/// The kinds of patch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Patch {
    /// RFC 6902.
    Json,
    /// RFC 7386.
    Merge,
    /// A merge that knows the keys of lists.
    Strategic,
    /// Server-side apply.
    Apply {
        /// Whether to take over fields that others own.
        force: bool,
    },
}

impl Api {
    /// Patches an object, or the part of it that the subresource covers. An apply may create it.
    pub async fn patch(&self, call: &Call, target: &Target, patch: Patch, document: Parsed) -> Result<Answer> {
        let unknown = if patch == Patch::Json { patch::unknown_members(&document.value) } else { Vec::new() };
        if let Err(Unfit(why)) = intake::report_strays(call, &document.duplicates, &unknown) {
            return Err(if matches!(patch, Patch::Apply { .. }) {
                Status::bad_request(why)
            } else {
                bad_patch(Unfit(why))
            });
        }
        if patch != Patch::Json && document.value.as_object().is_none() {
            return Err(Status::bad_request(format_args!(
                "the patch must be an object, not {}",
                document.value.type_name()
            )));
        }
        let (applied, expected) = (&document.value["kind"], target.form().kind.as_str());
        if matches!(patch, Patch::Apply { .. }) && *applied != expected {
            return Err(Status::bad_request(format_args!("the applied object's kind is {applied}, not {expected:?}")));
        }
        self.edit(call, target, &Edit::Patch(patch, document)).await
    }
}

impl Attempt<'_> {
    pub(super) async fn patched(&self, live: Option<&Value>, kind: Patch, document: &Parsed) -> Result<Value> {
        let (target, changes) = (self.target, || document.value.clone());
        let copy = || live.cloned().unwrap_or_default();
        let mut object;
        match kind {
            Patch::Apply { force } => object = self.apply(live, &document.value, force).await?,
            Patch::Json => {
                object = copy();
                patch::json(&mut object, changes())?;
            }
            Patch::Merge => {
                object = copy();
                patch::merge(&mut object, changes());
            }
            Patch::Strategic => {
                object = copy();
                patch::strategic(&target.form().shape, &mut object, changes())?;
            }
        }
        let mut object = intake::fit(self.call, target, object.into()).map_err(|unfit| match kind {
            Patch::Apply { .. } => {
                Status::new(500, "", format_args!("the applied object is not a {}: {}", target.form().kind, unfit.0))
            }
            _ => bad_patch(unfit),
        })?;
        intake::place(target, &mut object)?;
        intake::check_name(target, &object)?;
        if !matches!(kind, Patch::Apply { .. }) {
            self.record_update(live, &mut object).await?;
        }
        Ok(object)
    }
}

fn bad_patch(Unfit(why): Unfit) -> Status {
    Status::invalid(&GroupKind::default(), "", &[Fault::new(FaultReason::Invalid, "patch", why)])
}
