//! Objects of the built-in kinds, through the steps of a write.

use roadstead_kinds::{Context, Selectable, Strategy};
use roadstead_model::ownership::{Unconvertible, Versions, Writer};
use roadstead_model::schema::{self, Shape};
use roadstead_model::time::Timestamp;
use roadstead_model::{Cursor, GroupVersion, Report, User, Value, patch, protobuf};

use crate::{document, halves};

pub struct Kind {
    version: GroupVersion,
    pub shape: Shape,
    strategy: &'static dyn Strategy,
}

impl Kind {
    fn named(api_version: &str, kind: &str) -> Option<Self> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        Some(Self {
            version: GroupVersion::new(group, version),
            shape: schema::of_kind(group, version, kind)?,
            strategy: roadstead_kinds::strategy(group, version, kind)?,
        })
    }

    pub fn of(object: &Value) -> Option<Self> {
        Self::named(object["apiVersion"].str(), object["kind"].str())
    }

    fn accept(&self, mut object: Value) -> Option<Value> {
        schema::conform(&self.shape, &mut object).ok()?;
        self.strategy.apply_defaults(&mut object);
        schema::canonicalize(&self.shape, &mut object);
        Some(object)
    }

    fn with_writer<T>(&self, manager: &str, work: impl FnOnce(Writer<'_>) -> T) -> T {
        let (api_version, shape, now) = (&self.version.to_string(), &self.shape, Timestamp::UNIX_EPOCH);
        work(Writer { manager, api_version, subresource: "", shape, now, unowned: &[], versions: self })
    }
}

impl Versions for Kind {
    fn convert(&self, object: &Value, _from: &str, _to: &str) -> Result<(Value, Shape), Unconvertible> {
        Ok((object.clone(), self.shape.clone()))
    }
}

/// A live object, whose `managedFields` may come from the client, and a second document.
fn live_and_sent(input: &[u8]) -> Option<(Kind, Value, Value)> {
    let (live, sent) = halves(input)?;
    let live = document(live)?;
    let kind = Kind::of(&live)?;
    let mut live = kind.accept(live)?;
    kind.with_writer("first", |writer| writer.record_update(None, &mut live));
    Some((kind, live, document(sent)?))
}

pub fn protobuf(input: &[u8]) -> Option<()> {
    let read = |body: &[u8]| {
        let mut object = protobuf::decode(body, |version, kind| Some(Kind::named(version, kind)?.shape)).ok()?;
        let shape = Kind::of(&object)?.shape;
        schema::conform(&shape, &mut object).ok()?;
        schema::canonicalize(&shape, &mut object);
        let mut out = Vec::new();
        protobuf::encode(&shape, object["apiVersion"].str(), object["kind"].str(), &object, &mut out);
        Some(out)
    };
    let written = read(input)?;
    assert_eq!(read(&written), Some(written));
    Some(())
}

pub fn json_patch(input: &[u8]) -> Option<()> {
    let (object, operations) = halves(input)?;
    let (mut object, operations) = (document(object)?, document(operations)?);
    patch::merge(&mut object.clone(), operations.clone());
    patch::json(&mut object, operations).ok()
}

pub fn strategic_patch(input: &[u8]) -> Option<()> {
    let (kind, live, changes) = live_and_sent(input)?;
    let mut object = live.clone();
    patch::strategic(&kind.shape, &mut object, changes).ok()?;
    let mut object = kind.accept(object)?;
    kind.with_writer("second", |writer| writer.record_update(Some(&live), &mut object));
    Some(())
}

pub fn apply(input: &[u8]) -> Option<()> {
    let (kind, mut live, applied) = live_and_sent(input)?;
    kind.with_writer("second", |writer| {
        writer.apply(Some(&live), applied.clone(), false).ok();
        let object = kind.accept(writer.apply(Some(&live), applied, true).ok()?)?;
        live.take("metadata.managedFields");
        writer.apply(Some(&object), live, true).ok().map(drop)
    })
}

/// A create, and if it is valid every kind of update to the second document.
pub fn write(input: &[u8]) -> Option<()> {
    let (kind, mut old, new) = live_and_sent(input)?;
    let (strategy, user, now) = (kind.strategy, &User::default(), Timestamp::UNIX_EPOCH);
    let features = roadstead_model::Features::of(roadstead_model::Release::NEWEST);
    let context =
        &Context { now, user, features, version: &kind.version, allow_privileged: true, came_unlabelled: false };
    if let Some(view) = strategy.view() {
        (view.to_stored)(&mut old);
        (view.from_stored)(&mut old);
        return Some(());
    }
    let is_valid = |object: &mut Value, validate: &dyn Fn(Cursor<'_>)| {
        schema::canonicalize(&kind.shape, object);
        let report = Report::default();
        validate(Cursor::new(object, &report));
        let is_valid = report.take_faults().is_empty();
        if is_valid {
            strategy.finish(object);
            strategy.columns().iter().for_each(|column| _ = column.read(object, now));
            for field in strategy.selectable() {
                if let Selectable::Computed(_, compute) = field {
                    compute(object);
                }
            }
        }
        is_valid
    };
    strategy.prepare_create(&mut old, context);
    is_valid(&mut old, &|object| strategy.validate(object, None, context)).then_some(())?;

    let new = kind.accept(new)?;
    let mut object = new.clone();
    strategy.prepare_update(&mut object, &old, context);
    is_valid(&mut object, &|object| {
        strategy.validate(object, Some(&old), context);
        strategy.validate_update(object, &old, context);
    });
    let mut object = old.clone();
    object.copy_from(&new, "status");
    strategy.prepare_status(&mut object, &old, context);
    is_valid(&mut object, &|object| strategy.validate_status(object, &old, context));
    for part in strategy.parts() {
        let mut object = new.clone();
        (part.prepare)(&mut object, &old, context);
        is_valid(&mut object, &|object| (part.validate)(object, &old, context));
    }
    Some(())
}
