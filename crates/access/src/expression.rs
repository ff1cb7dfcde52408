//! A CEL expression of a configuration file.

use roadstead_model::cel::{Bindings, Budget, Environment, Program, Type};
use roadstead_model::{Cursor, Str, Value};

/// A compiled expression over one variable.
pub(crate) struct Expression {
    pub source: Str,
    variable: &'static str,
    program: Program,
}

/// The one variable that an expression may use.
pub(crate) struct Variable {
    name: &'static str,
    environment: Environment,
}

impl Variable {
    pub fn new(name: &'static str, declared: Type) -> Self {
        Self { name, environment: Environment::new().for_stored().with(name, declared) }
    }

    /// Compiles the expression at a place, or reports there why it cannot. With no `expected` types, any will do.
    pub fn compile(&self, place: Cursor<'_>, expected: &[Type]) -> Option<Expression> {
        if place.str().trim().is_empty() {
            place.missing("");
            return None;
        }
        match self.environment.compile_as(place.str(), expected) {
            Ok(program) => Some(Expression { source: place.str().into(), variable: self.name, program }),
            Err(cause) => {
                place.invalid(cause);
                None
            }
        }
    }
}

impl Expression {
    pub fn evaluate(&self, input: &Value) -> Result<Value, String> {
        let bindings = Bindings::new().with(self.variable, input);
        let outcome = self.program.evaluate(&bindings, &mut Budget::new(Budget::REQUEST));
        outcome.map_err(|cause| format!("expression '{}' resulted in error: {cause}", self.source))
    }
}
