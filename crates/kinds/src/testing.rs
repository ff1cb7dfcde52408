//! Takes objects through a strategy as a write does, for unit tests.

use roadstead_model::schema::Types;
use roadstead_model::time::Timestamp;
use roadstead_model::{Cursor, Features, GroupVersion, Report, User, Value, patch, schema, yaml};

use crate::{Context, Part, Strategy};

/// The time of every write: 2025-01-01T00:00:00Z.
pub const NOW: Timestamp = Timestamp::constant(1_735_689_600, 0);

pub fn parse(text: &str) -> Value {
    yaml::parse(text.as_bytes()).unwrap().value
}

/// A kind by its group, version and name.
#[derive(Clone, Copy)]
pub struct Kind(pub &'static str, pub &'static str, pub &'static str);

/// A kind in a cluster with certain features. A plain [`Kind`] is in the oldest release.
#[derive(Clone, Copy)]
pub struct KindUnder {
    kind: Kind,
    features: Features,
}

/// What a write would store, and its faults as `Reason path`, sorted.
pub struct Written {
    pub object: Value,
    pub faults: Vec<String>,
    pub warnings: Vec<String>,
    writer: KindUnder,
}

/// The way by which a write comes, with the stored object if there is one.
#[derive(Clone, Copy)]
enum Route<'a> {
    Create,
    Update(&'a Value),
    Status(&'a Value),
    Part(&'a Part, &'a Value),
}

impl Written {
    /// The same stored object, in a cluster that now has other features.
    pub fn under(&self, features: Features) -> Self {
        let writer = self.writer.kind.under(features);
        Self { object: self.object.clone(), faults: Vec::new(), warnings: Vec::new(), writer }
    }

    /// Sends a merge patch to the object.
    pub fn update(&self, change: &str) -> Self {
        self.writer.write(self.patched(change), Route::Update(&self.object))
    }

    /// Sends a merge patch to `status`, or to one of the kind's parts.
    pub fn update_part(&self, name: &str, change: &str) -> Self {
        let route = match name {
            "status" => Route::Status(&self.object),
            _ => Route::Part(
                self.writer.kind.strategy().parts().iter().find(|it| it.name == name).unwrap(),
                &self.object,
            ),
        };
        self.writer.write(self.patched(change), route)
    }

    /// Asserts that the faults are exactly these.
    #[track_caller]
    pub fn check(&self, faults: &[&str]) -> &Self {
        assert_eq!(self.faults, faults, "in {}", self.object);
        self
    }

    /// One cell of the object's table row.
    pub fn cell(&self, column: &str) -> Value {
        self.writer.kind.cell(column, &self.object.to_string())
    }

    fn patched(&self, change: &str) -> Value {
        let mut object = self.object.clone();
        patch::merge(&mut object, parse(change));
        object
    }
}

impl Kind {
    pub fn strategy(self) -> &'static dyn Strategy {
        crate::strategy(self.0, self.1, self.2).unwrap()
    }

    pub fn under(self, features: Features) -> KindUnder {
        KindUnder { kind: self, features }
    }

    pub fn create(self, text: &str) -> Written {
        self.under(Features::default()).create(text)
    }

    pub fn update(self, old: &str, text: &str) -> Written {
        self.under(Features::default()).update(old, text)
    }

    /// One cell of an object's table row.
    pub fn cell(self, column: &str, text: &str) -> Value {
        self.strategy().columns().iter().find(|each| each.name == column).unwrap().read(&parse(text), NOW)
    }
}

impl KindUnder {
    fn strategy(self) -> &'static dyn Strategy {
        let plain = self.kind.strategy();
        plain.variant(self.features).unwrap_or(plain)
    }

    pub fn create(self, text: &str) -> Written {
        self.write(parse(text), Route::Create)
    }

    pub fn update(self, old: &str, text: &str) -> Written {
        self.write(parse(text), Route::Update(&self.create(old).object))
    }

    fn write(self, mut object: Value, route: Route<'_>) -> Written {
        let Self { kind: Kind(group, version, name), features } = self;
        let shape = [Types::of(features.release()), Types::ANY].iter().find_map(|it| it.of_kind(group, version, name));
        let (strategy, shape) = (self.strategy(), shape.unwrap());
        let (user, version) = (User::new("tester", &[]), GroupVersion::new(group, version));
        let came_unlabelled = object.labels().is_zero();
        let context =
            Context { now: NOW, user: &user, version: &version, features, allow_privileged: true, came_unlabelled };
        assert_eq!(schema::conform(&shape, &mut object).unwrap(), [""; 0], "unknown fields");
        strategy.apply_defaults(&mut object);
        strategy.apply_gated_defaults(&mut object, features);
        schema::canonicalize(&shape, &mut object);
        match route {
            Route::Create => strategy.prepare_create(&mut object, &context),
            Route::Update(old) => strategy.prepare_update(&mut object, old, &context),
            Route::Status(old) => strategy.prepare_status(&mut object, old, &context),
            Route::Part(part, old) => (part.prepare)(&mut object, old, &context),
        }
        let old = match route {
            Route::Create => None,
            Route::Update(old) | Route::Status(old) | Route::Part(_, old) => Some(old),
        };
        schema::drop_disabled(&shape, &mut object, old, features);
        schema::canonicalize(&shape, &mut object);
        let report = Report::default().under(features);
        let top = Cursor::new(&object, &report);
        match route {
            Route::Create => strategy.validate(top, None, &context),
            Route::Update(old) => {
                strategy.validate(top, Some(old), &context);
                strategy.validate_update(top, old, &context);
            }
            Route::Status(old) => strategy.validate_status(top, old, &context),
            Route::Part(part, old) => (part.validate)(top, old, &context),
        }
        strategy.finish(&mut object);
        let mut faults: Vec<_> =
            report.take_faults().iter().map(|fault| format!("{:?} {}", fault.reason, fault.field)).collect();
        faults.sort();
        faults.dedup();
        Written { object, faults, warnings: report.take_warnings(), writer: self }
    }
}
