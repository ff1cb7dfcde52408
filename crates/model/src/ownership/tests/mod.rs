mod properties;
mod scenarios;

use std::sync::Arc;

use super::set::FieldSet;
use super::{Unconvertible, Versions, Writer, keep_times_if_unchanged};
use crate::schema::{self, Field, List, ListKind, MapOf, Shape, Struct, StructRef};
use crate::time::Timestamp;
use crate::{Status, Value, patch};

fn object(mut fields: Vec<Field>) -> Shape {
    fields.sort_by(|a, b| a.name.cmp(&b.name));
    Shape::Struct(StructRef::Owned(Arc::new(Struct { fields, ..Struct::default() })))
}

fn list(item: Shape, kind: ListKind) -> Shape {
    Shape::List(Arc::new(List { item, kind, wrapped: false }))
}

/// A kind with a field of each sort. Its `size` is `count` in `v2`, and its `map` is atomic in `v3`.
fn shape(version: &str) -> Shape {
    let port = object(vec![
        Field::new("name", Shape::String),
        Field::new("port", Shape::Int32),
        Field { default: Some("TCP".into()), ..Field::new("protocol", Shape::String) },
    ]);
    let spec = object(vec![
        Field::new("any", Shape::Any),
        Field::new("args", list(Shape::String, ListKind::Atomic)),
        Field::new("map", Shape::Map(Arc::new(MapOf { value: Shape::String, atomic: version == "v3" }))),
        Field::new("ports", list(port, ListKind::Keyed(vec!["port".into(), "protocol".into()]))),
        Field::new("set", list(Shape::String, ListKind::Set)),
        Field::new(size_in(version), Shape::Int32),
    ]);
    object(vec![
        Field::new("apiVersion", Shape::String),
        Field { pointer: false, ..Field::new("metadata", schema::object_meta()) },
        Field::new("spec", spec),
        Field::new("status", Shape::Any),
    ])
}

fn size_in(version: &str) -> &'static str {
    if version == "v2" { "count" } else { "size" }
}

struct Renaming;

impl Versions for Renaming {
    fn convert(&self, object: &Value, from: &str, to: &str) -> Result<(Value, Shape), Unconvertible> {
        let mut object = object.clone();
        let size = object.take(&format!("spec.{}", size_in(from)));
        object.set(&format!("spec.{}", size_in(to)), size);
        object.set("apiVersion", to);
        if to == "gone" { Err(Unconvertible::Gone) } else { Ok((object, shape(to))) }
    }
}

/// One stored object, and a clock that ticks with each write.
#[derive(Clone)]
struct Server {
    live: Option<Value>,
    version: &'static str,
    subresource: &'static str,
    unowned: &'static [&'static str],
    seconds: i64,
}

impl Server {
    fn new() -> Self {
        Self { live: None, version: "v1", subresource: "", unowned: &["status"], seconds: 0 }
    }

    fn write(
        &mut self,
        manager: &str,
        how: impl FnOnce(&Writer<'_>, Option<&Value>) -> Result<Value, Status>,
    ) -> Result<(), Status> {
        self.seconds += 1;
        let (shape, now) = (shape(self.version), Timestamp::from_second(self.seconds).unwrap());
        let Self { version: api_version, subresource, unowned, .. } = *self;
        let writer = Writer { manager, api_version, subresource, shape: &shape, now, unowned, versions: &Renaming };
        let live =
            self.live.as_ref().map(|live| Renaming.convert(live, live["apiVersion"].str(), api_version).unwrap().0);
        let mut new = how(&writer, live.as_ref())?;
        schema::canonicalize(&shape, &mut new);
        if let Some(live) = &live {
            keep_times_if_unchanged(live, &mut new);
        }
        self.live = Some(new);
        Ok(())
    }

    fn apply_whole(&mut self, manager: &str, mut applied: Value, force: bool) -> Result<(), Status> {
        applied.set("apiVersion", self.version);
        applied.set("metadata.name", "a");
        self.write(manager, |writer, live| writer.apply(live, applied, force))
    }

    fn apply(&mut self, manager: &str, spec: Value) -> Result<(), Status> {
        self.apply_whole(manager, crate::value!({"spec": spec}), false)
    }

    fn patch(&mut self, manager: &str, change: Value) {
        let patch = |writer: &Writer<'_>, live: Option<&Value>| {
            let mut new = live
                .cloned()
                .unwrap_or_else(|| crate::value!({"apiVersion": writer.api_version, "metadata": {"name": "a"}}));
            patch::merge(&mut new, change);
            writer.record_update(live, &mut new);
            Ok(new)
        };
        self.write(manager, patch).unwrap();
    }

    fn at(&self, path: &str) -> &Value {
        self.live.as_ref().unwrap().at(path)
    }

    fn entries(&self) -> &[Value] {
        self.at("metadata.managedFields").items()
    }

    /// Compares the entries, each as its manager and paths.
    #[track_caller]
    fn check(&self, expected: &[&str]) {
        let line = |entry: &Value| format!("{}: {}", entry["manager"].str(), paths(&entry["fieldsV1"]).join(" "));
        assert_eq!(self.entries().iter().map(line).collect::<Vec<_>>(), expected);
    }
}

fn paths(fields: &Value) -> Vec<String> {
    let mut paths = Vec::new();
    FieldSet::from_stored(fields.clone()).node().each_path(&mut String::new(), &mut |path| {
        paths.push(path.to_owned());
        true
    });
    paths
}
