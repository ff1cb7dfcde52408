//! An object's content: all of it but its status and its bookkeeping.
//!
//! Every write asks whether that has changed. Records are canonical JSON with `metadata` first, so the answer comes from
//! comparing their bytes field by field, up to the first difference. Nothing is parsed.

use std::ops::Range;

use aws_lc_rs::digest;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use roadstead_model::{Str, json};
use roadstead_store::Payload;

/// Where the brace that opens `metadata` is in a body.
const METADATA_START: usize = r#"{"metadata":"#.len();

const ANNOTATIONS: &[u8] = br#""annotations":"#;

/// The annotations in which controllers keep count or time.
pub const BOOKKEEPING_ANNOTATIONS: [&str; 4] = [
    "control-plane.alpha.kubernetes.io/leader",
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
    "endpoints.kubernetes.io/last-change-trigger-time",
];

/// The fields of `metadata` that the server and controllers look after.
pub(crate) const BOOKKEEPING_METADATA: [&str; 6] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generation",
    "managedFields",
];

/// Which JSON object a field belongs to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Level {
    Annotations,
    Metadata,
    Top,
}

/// One annotation, one other field of `metadata`, or one field beside `metadata`.
pub(crate) struct Field<'a> {
    pub level: Level,
    pub name: &'a [u8],
    pub value: &'a [u8],
    /// Where the value lies in the body.
    pub place: Range<usize>,
}

impl Field<'_> {
    pub fn is(&self, level: Level, name: &str) -> bool {
        self.level == level && self.name == name.as_bytes()
    }

    pub fn is_among(&self, level: Level, names: &[&str]) -> bool {
        names.iter().any(|name| self.is(level, name))
    }

    fn is_content(&self) -> bool {
        !self.is(Level::Top, "status")
            && !self.is_among(Level::Metadata, &BOOKKEEPING_METADATA)
            && !self.is_among(Level::Annotations, &BOOKKEEPING_ANNOTATIONS)
    }
}

impl PartialEq for Field<'_> {
    fn eq(&self, other: &Self) -> bool {
        (self.level, self.name, self.value) == (other.level, other.name, other.value)
    }
}

/// The fields of a record's body, in order. Annotations come first.
pub(crate) fn fields(body: &[u8]) -> impl Iterator<Item = Field<'_>> {
    let has_annotations = body.get(METADATA_START + 1..).is_some_and(|rest| rest.starts_with(ANNOTATIONS));
    let (mut level, mut at) = match has_annotations {
        true => (Level::Annotations, METADATA_START + 1 + ANNOTATIONS.len()),
        false => (Level::Metadata, METADATA_START),
    };

    std::iter::from_fn(move || {
        loop {
            if let Some((name, place)) = json::members(body, at).next() {
                at = place.end;
                return Some(Field { level, name, value: body.get(place.clone())?, place });
            }
            level = match level {
                Level::Annotations => Level::Metadata,
                Level::Metadata => Level::Top,
                Level::Top => return None,
            };
            at += if body.get(at) == Some(&b'{') { "{}".len() } else { "}".len() };
        }
    })
}

fn content(payload: &Payload) -> impl Iterator<Item = Field<'_>> {
    fields(payload.body()).filter(Field::is_content)
}

/// Whether two states of one object differ in their content. `has_status` tells whether its status is a subresource.
pub(crate) fn differs(old: &Payload, new: &Payload, has_status: bool) -> bool {
    // A new generation then means new content, and it lies ahead of the long `managedFields`.
    let is_compared = |field: &Field<'_>| field.is_content() || (has_status && field.is(Level::Metadata, "generation"));
    if old.version() == new.version() {
        return old.hidden() != new.hidden()
            || !fields(old.body()).filter(is_compared).eq(fields(new.body()).filter(is_compared));
    }

    // Another storage version spells the same content differently, and only the generation can tell.
    let is_portable = |field: &Field<'_>| {
        field.is(Level::Metadata, "generation") || (field.level != Level::Top && field.is_content())
    };
    !fields(old.body()).filter(is_portable).eq(fields(new.body()).filter(is_portable))
}

/// Whether two states differ in what a write to `status` can change besides: labels, annotations and owners.
pub(crate) fn differs_beside_status(old: &Payload, new: &Payload) -> bool {
    fn annotations(payload: &Payload) -> impl Iterator<Item = Field<'_>> {
        fields(payload.body()).take_while(|field| field.level == Level::Annotations).filter(Field::is_content)
    }
    !old.labels().eq(new.labels()) || !old.owners().eq(new.owners()) || !annotations(old).eq(annotations(new))
}

/// Whether one of the object's owners is its controller.
pub(crate) fn has_controller(payload: &Payload) -> bool {
    owners_mention(payload, br#""controller":true"#)
}

pub(crate) fn is_owned_by_pod(payload: &Payload) -> bool {
    owners_mention(payload, br#""kind":"Pod""#)
}

/// Inside a string the quotes of `field` would be escaped, so only the field itself can match.
fn owners_mention(payload: &Payload, field: &[u8]) -> bool {
    if payload.owners().next().is_none() {
        return false;
    }
    let owners = fields(payload.body()).find(|field| field.is(Level::Metadata, "ownerReferences"));
    owners.is_some_and(|owners| owners.value.windows(field.len()).any(|window| window == field))
}

/// A short text that changes when the content does. The uid is part of the content.
pub(crate) fn fingerprint(payload: &Payload) -> Str {
    let mut hash = digest::Context::new(&digest::SHA256);
    for field in content(payload) {
        for part in [&[field.level as u8][..], field.name, b"\0", field.value] {
            hash.update(part);
        }
    }
    hash.update(payload.hidden());
    BASE64_URL_SAFE_NO_PAD.encode(&hash.finish().as_ref()[..16]).into()
}

#[cfg(test)]
pub(crate) mod tests {
    use roadstead_model::{Value, value};
    use roadstead_store::{Envelope, stored};

    use super::*;

    pub fn payload(object: &Value) -> Payload {
        let owners: Vec<_> = object.owners().iter().map(|owner| owner["uid"].str()).collect();
        let (version, body) = (object["apiVersion"].str(), &stored::body_of(object));
        Envelope { version, owners: &owners, body, ..Envelope::default() }.encode()
    }

    #[test]
    fn only_content_counts_as_a_change() {
        let old = value!({"metadata": {"name": "a", "generation": 1}, "spec": {"size": 1}, "status": {}, "zone": "x"});
        for (path, field, is_change) in [
            ("spec.size", value!(2), true),
            ("zone", Value::Null, true),
            ("metadata.labels", value!({"status": "b"}), true),
            ("metadata.annotations", value!({"finalizers": "}"}), true),
            ("metadata.annotations", value!({"deployment.kubernetes.io/revision": "2"}), false),
            ("metadata.annotations", value!({}), false),
            ("metadata.finalizers", value!(["a/b"]), false),
            ("metadata.generation", value!(2), false),
            ("metadata.managedFields", value!([{"manager": "\"}"}]), false),
            ("status.phase", value!("Up"), false),
        ] {
            let mut new = old.clone();
            new.set(path, field);
            assert_eq!(differs(&payload(&old), &payload(&new), false), is_change, "{new}");
            assert_eq!(fingerprint(&payload(&old)) != fingerprint(&payload(&new)), is_change, "{new}");
        }
    }

    #[test]
    fn a_move_to_another_storage_version_is_no_change() {
        let old = value!({"apiVersion": "a/v1", "metadata": {"name": "a", "generation": 1}, "spec": {"size": 1}});
        let mut new = value!({"apiVersion": "a/v2", "metadata": &old["metadata"], "spec": {"count": 1}});
        assert!(!differs(&payload(&old), &payload(&new), true));

        new.set("metadata.generation", 2);
        assert!(differs(&payload(&old), &payload(&new), true));
    }

    #[test]
    fn an_owners_name_cannot_make_it_a_controller() {
        let owned_by = |owner: Value| payload(&value!({"metadata": {"name": "a", "ownerReferences": [owner]}}));
        assert!(has_controller(&owned_by(value!({"uid": "u", "controller": true}))));
        assert!(!has_controller(&owned_by(value!({"uid": "u", "controller": false, "name": "\"controller\":true"}))));
    }
}
