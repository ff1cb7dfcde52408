//! PATCH: from the live object and a patch to the object that is asked for.

use roadstead_model::json::{self, Parsed};
use roadstead_model::{Status, Value, ownership, patch};

use super::decode::{DocumentSource, bad_patch, decode, report_strays, strays};
use super::update::UpdateSource;
use super::{metadata, scale};
use crate::query::refuse_projected;
use crate::{Answer, Api, Attempt, Call, Result, Target};

/// The kinds of patch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Patch {
    /// A JSON patch (RFC 6902).
    Json,
    /// A JSON merge patch (RFC 7386).
    Merge,
    /// A strategic merge patch, which merges lists by their keys.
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
        let applied = &document.value;
        check_document(call, patch, &document)?;
        refuse_projected(applied, || target.form().group_kind())?;
        if matches!(patch, Patch::Apply { .. }) && applied["kind"] != target.form().kind.as_str() {
            return Err(ownership::invalid_object_type(applied));
        }
        self.edit(call, target, &UpdateSource::Patch(patch, document)).await
    }
}

/// Refuses a patch that is wrong whatever it is applied to, and reports its unknown and repeated fields.
fn check_document(call: &Call, kind: Patch, document: &Parsed) -> Result<()> {
    let Parsed { value, duplicates } = document;
    if kind != Patch::Json && !matches!(value, Value::Object(_) | Value::Null) {
        let found = json::type_in_messages(value);
        let why = format!("json: cannot unmarshal {found} into Go value of type map[string]interface {{}}");
        return Err(kind.undecodable(why));
    }

    match kind {
        Patch::Merge if value.is_null() => Err(Status::bad_request("Invalid JSON Patch")),
        Patch::Merge | Patch::Strategic => {
            report_strays(call, strays(duplicates, &[])).map_err(|why| bad_patch(value, why))
        }
        Patch::Json => {
            let strays = strays(duplicates, &patch::unknown_members(value));
            let strays = strays.iter().map(|stray| format!("json patch {stray}")).collect();
            report_strays(call, strays).map_err(|why| bad_patch(value, why))
        }
        Patch::Apply { .. } => {
            let repeat =
                |path: &String| format!("{path}: key {:?} already set in map", path.rsplit('.').next().unwrap_or(path));
            report_strays(call, duplicates.iter().map(repeat).collect())
                .map_err(|why| Status::bad_request(format_args!("error strict decoding YAML: {why}")))
        }
    }
}

impl Patch {
    /// The refusal of a body that is no patch of this kind.
    pub fn undecodable(self, why: impl std::fmt::Display) -> Status {
        match self {
            Self::Json | Self::Merge => Status::bad_request(format_args!("error decoding patch: {why}")),
            Self::Strategic => Status::bad_request(why),
            Self::Apply { .. } => Status::bad_request(format_args!("error decoding YAML: {why}")),
        }
    }
}

impl Attempt<'_> {
    pub(super) async fn patched(&self, live: Option<&Value>, kind: Patch, document: &Parsed) -> Result<Value> {
        let (form, changes) = (self.target.form(), &document.value);
        let copy = || live.cloned().unwrap_or_default();
        let mut object;
        let source = match kind {
            Patch::Apply { force } => {
                let applied = self.apply(live, changes, force).await;
                object = scale::limit_apply(self.target, live, changes, applied)?;
                // An apply that changes nothing gets no defaults. This version may have some that the stored one lacks.
                if live.is_some_and(|live| ownership::changes_only_owners(live, &object)) {
                    return Ok(object);
                }
                DocumentSource::Apply(changes)
            }
            Patch::Json => {
                object = copy();
                patch::json(&mut object, changes.clone()).map_err(without_reason)?;
                DocumentSource::Patch(changes)
            }
            Patch::Merge => {
                object = copy();
                patch::merge(&mut object, changes.clone());
                DocumentSource::Patch(changes)
            }
            Patch::Strategic => {
                object = copy();
                patch::strategic(&form.shape, &mut object, changes.clone()).map_err(without_reason)?;
                DocumentSource::Strategic(changes)
            }
        };

        let mut object = decode(self.call, form, source, object.into())?;
        metadata::place(self.target, &mut object)?;
        metadata::check_name(self.target, &object)?;
        if !matches!(kind, Patch::Apply { .. }) {
            self.record_update(live, &mut object).await;
        }
        Ok(object)
    }
}

/// Replaces the message of a patch that does not apply. Kubernetes never says why, and programs recognize the refusal
/// by its one fixed sentence.
fn without_reason(mut refusal: Status) -> Status {
    if refusal.code == 422 && !refusal.details.has("causes") {
        tracing::debug!("a patch does not apply: {refusal}");
        refusal.message = "the server rejected our request due to an error in our request".into();
    }
    refusal
}
