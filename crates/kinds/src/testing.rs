//! Takes objects through a strategy as a write does, for unit tests.

use roadstead_model::time::Timestamp;
use roadstead_model::{Cursor, GroupVersion, Report, User, Value, schema, yaml};

use crate::{Context, Strategy};

/// The time of every write: 2025-01-01T00:00:00Z.
pub const NOW: Timestamp = Timestamp::constant(1_735_689_600, 0);

pub fn parse(text: &str) -> Value {
    yaml::parse(text.as_bytes()).unwrap().value
}

/// A kind by its group, version and name.
#[derive(Clone, Copy)]
pub struct Kind(pub &'static str, pub &'static str, pub &'static str);

/// What a write would store, and its faults as `Reason path`, sorted.
pub struct Written {
    pub object: Value,
    pub faults: Vec<String>,
}

impl Kind {
    pub fn strategy(self) -> &'static dyn Strategy {
        crate::strategy(self.0, self.1, self.2).unwrap()
    }

    pub fn create(self, text: &str) -> Written {
        self.write(parse(text), None)
    }

    pub fn update(self, old: &str, text: &str) -> Written {
        self.write(parse(text), Some(&self.create(old).object))
    }

    fn write(self, mut object: Value, old: Option<&Value>) -> Written {
        let (strategy, shape) = (self.strategy(), schema::of_kind(self.0, self.1, self.2).unwrap());
        let (user, version) = (User::new("tester", &[]), GroupVersion::new(self.0, self.1));
        let context = Context { now: NOW, user: &user, version: &version, allow_privileged: true };
        assert_eq!(schema::conform(&shape, &mut object).unwrap(), [""; 0], "unknown fields");
        strategy.apply_defaults(&mut object);
        schema::canonicalize(&shape, &mut object);
        match old {
            Some(old) => strategy.prepare_update(&mut object, old, &context),
            None => strategy.prepare_create(&mut object, &context),
        }
        schema::canonicalize(&shape, &mut object);
        let report = Report::default();
        strategy.validate(Cursor::new(&object, &report), old, &context);
        if let Some(old) = old {
            strategy.validate_update(Cursor::new(&object, &report), old, &context);
        }
        strategy.finish(&mut object);
        let mut faults: Vec<_> =
            report.take_faults().iter().map(|fault| format!("{:?} {}", fault.reason, fault.field)).collect();
        faults.sort();
        faults.dedup();
        Written { object, faults }
    }

    /// One cell of an object's table row.
    pub fn cell(self, column: &str, text: &str) -> Value {
        self.strategy().columns().iter().find(|each| each.name == column).unwrap().read(&parse(text), NOW)
    }
}
