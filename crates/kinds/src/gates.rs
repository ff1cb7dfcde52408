//! Which feature gates an object depends on.

use roadstead_model::schema::{self, Shape};
use roadstead_model::{Gate, Value};

use crate::core::pod::has_own_policies;

/// Where the built-in kinds have a pod's spec.
const SPECS: [&str; 4] = ["spec", "template.spec", "spec.template.spec", "spec.jobTemplate.spec.template.spec"];

/// The gates that a server must have on to keep all of a built-in object, with any pod or template in it.
pub fn gates_in_use(shape: &Shape, object: &Value) -> Vec<Gate> {
    let mut gates = schema::gates_in_use(shape, object);
    let has_policies = SPECS.into_iter().any(|path| has_own_policies(object.at(path)));
    if has_policies && !gates.contains(&Gate::ContainerRestartRules) {
        gates.push(Gate::ContainerRestartRules);
    }
    gates
}
