//! A policy's overrides: their validation, and the CEL expressions that give each cluster its own values.

use roadstead_model::cel::{Budget, CompileError, Environment, Program, Type};
use roadstead_model::validation::meta;
use roadstead_model::{Cursor, Value};

use super::each;

/// The only key of an object in a strategic merge patch that stands for the value of an expression.
pub const EXPRESSION: &str = "$expression";

/// How many expressions a policy may have in all, and how long each may be.
const MAX_EXPRESSIONS: usize = 1024;
const MAX_EXPRESSION_BYTES: usize = 4096;

/// The sizes from which the cost of an expression is estimated. A larger Cluster is held to the limit as it is read.
const USUAL_ENTRIES: u64 = 64;
const USUAL_TEXT_BYTES: u64 = 317;

/// Compiles an expression over `cluster` and `object`. Of a Cluster it sees only what users write in its metadata, so
/// no copy changes with a status, and none tells where a member's credential is.
pub fn compile(source: &str) -> Result<Program, CompileError> {
    let text = || Type::String.at_most(USUAL_TEXT_BYTES);
    let texts = || Type::map(text(), text()).at_most(USUAL_ENTRIES);
    environment([("name", text()), ("labels", texts()), ("annotations", texts())]).compile(source)
}

/// Whether an expression reads more of a Cluster than its name.
pub fn reads_beyond_name(source: &str) -> bool {
    environment([("name", Type::String)]).compile(source).is_err()
}

fn environment(metadata: impl IntoIterator<Item = (&'static str, Type)>) -> Environment {
    let cluster = Type::object("Cluster", [("metadata", Type::object("Cluster.metadata", metadata))]);
    // The relaxed rules allow a literal with values of several types, as most parts of an object have.
    Environment::new().for_stored().with("cluster", cluster).with("object", Type::Dyn)
}

/// The objects within a strategic merge patch that stand for expressions, in the order of the patch.
pub fn placeholders(patch: &Value) -> Vec<&Value> {
    if patch.get(EXPRESSION).is_some() {
        return vec![patch];
    }
    patch.items().iter().chain(patch.entries().values()).flat_map(placeholders).collect()
}

pub(super) fn validate(overrides: Cursor<'_>) {
    let count = |entry: &Value| {
        let computed = entry["patch"].items().iter().filter(|operation| operation.has("expression"));
        computed.count() + placeholders(&entry["strategicMergePatch"]).len()
    };
    if overrides.items().iter().map(count).sum::<usize>() > MAX_EXPRESSIONS {
        overrides.forbidden(format_args!("may have {MAX_EXPRESSIONS} expressions in all"));
        return;
    }
    each(overrides, |entry| {
        let strategic = entry.field("strategicMergePatch");
        meta::label_selector(entry.field("clusterSelector"));
        if strategic.is_zero() {
            entry.field("patch").needed("an override needs a patch or a strategicMergePatch");
        }
        each(entry.field("patch"), validate_operation);
        validate_strategic(strategic);
    });
}

fn validate_operation(operation: Cursor<'_>) {
    let pointer = |place: Cursor<'_>| {
        if place.required() {
            place.check(place.str().starts_with('/'), "must be a JSON pointer, such as /spec");
        }
    };
    pointer(operation.field("path"));
    let op = operation.field("op");
    let value = operation.field("value");
    let expression = operation.field("expression");
    if !op.one_of(&["add", "copy", "move", "remove", "replace", "test"]) {
        return;
    }
    match op.str() {
        "add" | "replace" | "test" if expression.is_set() => {
            value.absent("may not be set together with expression");
            validate_expression(expression);
        }
        _ if expression.is_set() => expression.forbidden("is only for add, replace and test"),
        "copy" | "move" => pointer(operation.field("from")),
        "add" | "replace" => _ = value.required_set(),
        _ => {}
    }
}

fn validate_strategic(patch: Cursor<'_>) {
    for placeholder in placeholders(patch.value()) {
        if placeholder.entries().len() > 1 {
            patch.forbidden(format_args!("{EXPRESSION} must be the only key of its object"));
        } else {
            validate_expression(patch.holding(&placeholder[EXPRESSION]));
        }
    }
}

fn validate_expression(expression: Cursor<'_>) {
    let source = expression.str();
    if !expression.check(!source.trim().is_empty(), "must be a CEL expression")
        || !expression.max_bytes(MAX_EXPRESSION_BYTES)
    {
        return;
    }
    match compile(source) {
        Err(error) => expression.invalid(error),
        // Nothing is known about the size of `object`, so what reads it is limited only as it runs.
        Ok(program) if !program.uses("object") && program.estimated_cost() > Budget::CALL => {
            expression.forbidden(format_args!("its estimated cost exceeds the limit of {}", Budget::CALL));
        }
        Ok(_) => {}
    }
}
