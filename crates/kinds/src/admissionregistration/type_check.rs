//! A policy's `status.typeChecking`: what would not compile if `object` and `params` had the types of their kinds.

use roadstead_model::cel::{CompileError, Type};
use roadstead_model::{Value, value};

use super::Compiler;

/// Further warnings are left out once there is so much text, so that the status can be stored.
const MAX_WARNING_BYTES: usize = 256 * 1024;

/// Checks the policy with this `spec` against each of the `kinds`, which come with their names for messages.
pub fn type_check(spec: &Value, kinds: &[(String, Type)], params: Option<&Type>) -> Value {
    let compiler_for = |object: &Type| {
        let mut compiler = Compiler::for_types(object, params).with_list_extensions();
        for variable in spec["variables"].items() {
            // A variable's own errors draw no warning, but leave it without a type.
            let _ = compiler.declare_variable(variable["name"].str(), variable["expression"].str());
        }
        compiler
    };
    let compilers: Vec<(&String, Compiler)> = kinds.iter().map(|(name, object)| (name, compiler_for(object))).collect();

    let mut warnings = Vec::new();
    let mut bytes = 0;
    for (index, validation) in spec["validations"].items().iter().enumerate() {
        for field in ["expression", "messageExpression"] {
            if validation[field].is_zero() || bytes > MAX_WARNING_BYTES {
                continue;
            }
            let warning = mistakes(validation[field].str(), &compilers);
            bytes += warning.len();
            if !warning.is_empty() {
                warnings.push(value!({"fieldRef": format!("spec.validations[{index}].{field}"), "warning": warning}));
            }
        }
    }
    if warnings.is_empty() { Value::object() } else { value!({"expressionWarnings": warnings}) }
}

fn mistakes(source: &str, compilers: &[(&String, Compiler)]) -> String {
    let reports = compilers.iter().filter_map(|(kind, compiler)| match compiler.compile_any(source) {
        Err(CompileError::Invalid(report)) => Some(format!("{kind}: {report}\n")),
        _ => None,
    });
    reports.collect::<Vec<_>>().join("\n")
}
