//! Rules that make a server tell an expression's value and its exact cost.
//!
//! No server reports what a run cost, but each refuses one that costs more than a million. So a probe first spends all that
//! Roadstead thinks its expression will leave of that. If the reference counts otherwise, it refuses this run or takes
//! the next, which spends one unit more.

use roadstead_model::cel::{Bindings, Budget, Environment, Program};
use roadstead_model::{Features, yaml};

use crate::harness::{Value, value};

/// The length of a text that costs 998,001 to look for in itself.
pub const BALLAST: usize = 9990;
/// So many characters of `rest` cost one unit.
const CHARACTERS_PER_UNIT: usize = 10;
/// Enough for the 2,000 units that the ballast leaves.
const MAX_REST: usize = 20_000;

/// The object that expressions are about.
pub struct Sample(Value);

impl Sample {
    pub fn new(text: &str) -> Self {
        Self(yaml::parse(text.as_bytes()).unwrap().value)
    }

    /// With the fields that probes need. An `enum` is what gives a text an exact size in estimates.
    pub fn schema(&self, ballast: usize, rules: Value) -> Value {
        let mut schema = self.0["schema"].clone();
        schema.set("properties.pick", value!({"type": "integer"}));
        schema.set("properties.ballast", value!({"type": "string", "enum": ["x".repeat(ballast)]}));
        schema.set("properties.rest", value!({"type": "string", "maxLength": MAX_REST}));
        schema.set("x-kubernetes-validations", rules);
        schema
    }

    fn spec(&self, pick: usize, units: u64) -> Value {
        let mut spec = self.0["self"].clone();
        spec.set("pick", value!(pick));
        spec.set("ballast", "x".repeat(BALLAST));
        spec.set("rest", "x".repeat(units as usize * CHARACTERS_PER_UNIT));
        spec
    }
}

/// A rule whose estimate is that of the expression and of the ballast.
pub fn priced(expression: &str) -> String {
    format!("[{expression}].size() == 0 && self.ballast.contains(self.ballast)")
}

pub struct Probe {
    pub expression: String,
    /// Holds unless the object picks it. Then it is false, or fails as the expression does.
    pub test: String,
    /// Shows the expression's value.
    pub message: String,
    pub program: Program,
    pick: usize,
}

impl Probe {
    /// `sample` is how expressions name the sample.
    pub fn all(expressions: &[&str], environment: &Environment, sample: &str) -> Vec<Self> {
        let probe = |(pick, expression): (usize, &&str)| {
            // One release prices `startsWith` by its receiver, and another by its argument.
            let spending =
                format!("{sample}.ballast.contains({sample}.ballast) && {sample}.rest.startsWith({sample}.rest)");
            let test = format!("{sample}.pick != {pick} || {spending} && [{expression}].size() == 0");
            let message = format!("{sample}.pick == {pick} ? '%s'.format([[dyn({expression})]]) : ''");
            Some(Self {
                expression: (*expression).into(),
                program: environment.compile(&test).ok()?,
                test,
                message,
                pick,
            })
        };
        expressions.iter().enumerate().filter_map(probe).collect()
    }

    /// The specs with which it costs a million, and a million and one.
    pub fn inputs(&self, sample: &Sample, features: Features) -> [Value; 2] {
        let (spec, mut budget) = (sample.spec(self.pick, 0), Budget::new(Budget::CALL));
        let object = value!({"spec": &spec});
        let bindings = Bindings::new().under(features).with("self", &spec).with("object", &object);
        let _ = self.program.evaluate(&bindings, &mut budget);
        [0, 1].map(|excess| sample.spec(self.pick, budget.remaining() + excess))
    }

    /// A message without the text of this probe.
    pub fn shorten(&self, message: &str) -> String {
        message.replace(&self.test, "…")
    }
}
