//! How an object lies in the store.
//!
//! A record's body is the object's canonical JSON with `metadata` first, and without `apiVersion`, `kind` and
//! `resourceVersion`. Those are put in front on the way out, so a get, a list item and a watch event are each one copy.

use std::ops::Range;

use roadstead_model::schema::Shape;
use roadstead_model::{Status, Value, json, protobuf};

use crate::{Record, Revision, unreadable};

const BODY_START: &[u8] = br#"{"metadata":{"#;

/// Room for most objects as JSON.
pub const USUAL_BYTES: usize = 8 * 1024;

/// The `apiVersion` and `kind` that are written in front of a record's body.
#[derive(Clone, Copy)]
pub struct TypeMeta<'a> {
    /// Such as `apps/v1`.
    pub api_version: &'a str,
    /// Such as `Deployment`.
    pub kind: &'a str,
}

/// The body of an object's record.
pub fn body_of(object: &Value) -> Vec<u8> {
    let mut body = Vec::with_capacity(USUAL_BYTES);
    body.extend_from_slice(BODY_START);
    let metadata = object["metadata"].entries().iter().filter(|(name, _)| *name != "resourceVersion");
    for (index, (name, field)) in metadata.enumerate() {
        if index > 0 {
            body.push(b',');
        }
        json::write_entry(name, field, &mut body);
    }
    body.push(b'}');
    for (name, field) in
        object.entries().iter().filter(|(name, _)| !matches!(*name, "apiVersion" | "kind" | "metadata"))
    {
        body.push(b',');
        json::write_entry(name, field, &mut body);
    }
    body.push(b'}');
    body
}

/// A record's object in the version that it is stored in, with its `apiVersion` and `resourceVersion` but no `kind`.
pub fn decode(record: &Record) -> Result<Value, Status> {
    parse(record, record.body())
}

/// [Decodes](decode) a record without `managedFields`, which is half of most objects and which only a write needs.
pub fn decode_lean(record: &Record) -> Result<Value, Status> {
    Outline::of(record).decode_lean()
}

fn parse(record: &Record, body: &[u8]) -> Result<Value, Status> {
    let mut object = parse_part(record, body)?;
    object.set("apiVersion", record.version());
    set_revision(&mut object, record.revision());
    Ok(object)
}

/// Parses JSON that lies in a record. As with every way of decoding here, a failure is [reported](unreadable).
pub fn parse_part(record: &Record, text: &[u8]) -> Result<Value, Status> {
    json::parse_stored(text).map_err(|error| unreadable::report(record, error))
}

/// [Decodes](decode) a record once, and keeps the object with it. It is for the few small objects that many requests consult.
pub fn cached(record: &Record) -> Result<&Value, Status> {
    record.digest(decode).as_ref().map_err(Status::clone)
}

/// Sets `metadata.resourceVersion`. Revision 0 stands for none, as a dry run's new object has.
pub fn set_revision(object: &mut Value, revision: Revision) {
    if revision.0 > 0 {
        object.set("metadata.resourceVersion", itoa::Buffer::new().format(revision.0));
    }
}

/// Where the metadata and its `managedFields` lie in a record's body.
pub struct Outline<'a> {
    record: &'a Record,
    /// With the comma behind it: a name always follows.
    managed_fields: Range<usize>,
    /// At the closing brace.
    metadata_end: usize,
}

impl<'a> Outline<'a> {
    /// Scans the metadata, and nothing behind it.
    pub fn of(record: &'a Record) -> Self {
        let mut outline = Self { record, managed_fields: 0..0, metadata_end: BODY_START.len() - 1 };
        for (name, value) in json::members(record.body(), outline.metadata_end) {
            if name == b"managedFields" {
                outline.managed_fields = outline.metadata_end + 1..value.end + 1;
            }
            outline.metadata_end = value.end;
        }
        outline
    }

    /// See [`decode_lean`].
    pub fn decode_lean(&self) -> Result<Value, Status> {
        let (body, Range { start, end }) = (self.record.body(), self.managed_fields.clone());
        parse(self.record, &[body.get(..start), body.get(end..)].map(Option::unwrap_or_default).concat())
    }

    /// Where the metadata's closing brace is.
    pub fn metadata_end(&self) -> usize {
        self.metadata_end
    }
}

/// Appends the JSON of an object that has nothing but the record's metadata. `end` is its [`Outline::metadata_end`].
pub fn write_metadata(record: &Record, end: usize, type_meta: TypeMeta<'_>, out: &mut Vec<u8>) {
    write_body(record.body().get(..=end).unwrap_or_default(), record.revision(), Some(type_meta), out);
    out.push(b'}');
}

/// Appends a record's object as JSON, as of `revision`. An item of a list has no `type_meta`.
pub fn write_json(record: &Record, revision: Revision, type_meta: Option<TypeMeta<'_>>, out: &mut Vec<u8>) {
    write_body(record.body(), revision, type_meta, out);
}

/// A record's object as a bare protobuf message, as of `revision`. `shape` is that of the version in which it is stored.
pub fn to_protobuf(record: &Record, revision: Revision, shape: &Shape) -> Result<Vec<u8>, Status> {
    let (mut text, mut message) = (Vec::new(), Vec::with_capacity(record.body().len()));
    write_json(record, revision, None, &mut text);
    let text = str::from_utf8(&text).map_err(|error| unreadable::report(record, error))?;
    if !protobuf::transcode(shape, text, &mut message) {
        return Err(unreadable::report(record, "it is not JSON"));
    }
    Ok(message)
}

fn write_body(body: &[u8], revision: Revision, type_meta: Option<TypeMeta<'_>>, out: &mut Vec<u8>) {
    out.reserve(body.len() + 160);
    out.push(b'{');
    if let Some(TypeMeta { api_version, kind }) = type_meta {
        out.extend_from_slice(br#""kind":"#);
        json::write_string(kind, out);
        out.extend_from_slice(br#","apiVersion":"#);
        json::write_string(api_version, out);
        out.push(b',');
    }
    out.extend_from_slice(&BODY_START[1..]);
    if revision.0 > 0 {
        // A name always follows, so the comma is safe.
        out.extend_from_slice(br#""resourceVersion":""#);
        out.extend_from_slice(itoa::Buffer::new().format(revision.0).as_bytes());
        out.extend_from_slice(br#"","#);
    }
    out.extend_from_slice(body.get(BODY_START.len()..).unwrap_or_default());
}
