//! ControllerRevision.

use roadstead_model::{Cursor, GroupVersion, Value};

use crate::table::{AGE, Cell, Column, NAME};
use crate::{Context, Strategy};

pub(super) struct ControllerRevision;

impl Strategy for ControllerRevision {
    fn validate(&self, revision: Cursor<'_>, old: Option<&Value>, _: &Context<'_>) {
        revision.field("revision").at_least(0);
        if old.is_none() && revision["data"].as_object().is_none() {
            let rule = if revision.has("data") { "data must be a valid JSON object" } else { "data is mandatory" };
            revision.field("data").missing(rule);
        }
    }

    fn validate_update(&self, revision: Cursor<'_>, old: &Value, _: &Context<'_>) {
        revision.immutable(old, &["data"]);
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            NAME,
            Column::text("Controller", "The object whose state it records.", Cell::Of(controller)),
            Column::text("Revision", "Its place in that object's history.", Cell::Int("revision")),
            AGE,
        ];
        COLUMNS
    }
}

/// The revision's controller, as kubectl names an object: `daemonset.apps/logs`.
fn controller(revision: &Value) -> Value {
    let Some(owner) = revision.controller() else { return "<none>".into() };
    let group = GroupVersion::parse(owner["apiVersion"].str()).unwrap_or_default().group;
    let kind = if group.is_empty() { owner["kind"].str().into() } else { format!("{}.{group}", owner["kind"].str()) };
    format!("{}/{}", kind.to_lowercase(), owner["name"].str()).into()
}
