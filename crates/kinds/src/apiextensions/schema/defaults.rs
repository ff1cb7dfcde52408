//! Validation of `default` in a CRD's schema: it must be a value that a client could have sent.

use std::collections::HashSet;

use roadstead_model::structural::Schema;
use roadstead_model::{Cursor, Fault, Features, Map, Report, Value, value};

use super::{EMBEDDED, RESOURCE_FIELDS};

pub(super) fn validate(root: Cursor<'_>) {
    DefaultValidator::default().visit(root, true, None);
}

/// Puts a value where it would lie in a resource's `apiVersion`, `kind` or `metadata`.
type Surround<'a> = &'a dyn Fn(Value) -> Value;

#[derive(Default)]
struct DefaultValidator {
    /// Compiling a pattern is slow, and generated schemas repeat the same field with one many times.
    seen: HashSet<String>,
}

impl DefaultValidator {
    fn visit(&mut self, schema: Cursor<'_>, is_root: bool, surround: Option<Surround<'_>>) {
        let is_resource = is_root || schema[EMBEDDED].is_true();
        let surround = surround.filter(|_| !is_resource);
        if let Some(default) = schema.field("default").present()
            && (surround.is_some() || !self.has_seen(schema))
        {
            check(&schema, default, is_resource, surround);
        }
        if let Some(items) = schema.field("items").present() {
            let around = surround.map(|outer| move |item| outer(Value::Array(vec![item])));
            self.visit(items, false, around.as_ref().map(|around| around as Surround<'_>));
        }
        for (name, property) in schema.field("properties").each_entry() {
            let around = |field| {
                let holder = value!({(name): field});
                match surround {
                    Some(outer) => outer(holder),
                    None => holder,
                }
            };
            let in_metadata = surround.is_some() || (is_resource && RESOURCE_FIELDS.contains(&name));
            self.visit(property, false, in_metadata.then_some(&around));
        }
    }

    fn has_seen(&mut self, schema: Cursor<'_>) -> bool {
        let keywords = || schema.entries().iter().filter(|(keyword, _)| *keyword != "description").collect::<Map>();
        schema["pattern"].is_set()
            && !self.seen.insert(Value::Object(keywords()).to_string())
            && schema.report().count() == 0
    }
}

fn check(source: &Value, default: Cursor<'_>, is_resource: bool, surround: Option<Surround<'_>>) {
    let schema = Schema::for_default(source, is_resource);
    let found = Report::default().under(default.features());
    let mut pruned = default.value().clone();
    match (surround, schema.prune(&mut pruned)) {
        (Some(surround), _) if let Err(why) = check_resource(surround(default.value().clone()), default.features()) => {
            return default.invalid(format_args!("must result in valid metadata: {why}"));
        }
        (Some(_), _) => {}
        (None, Ok(unknown)) => {
            let is_metadata = |path: &String| path.split('.').rev().skip(1).any(|name| name == "metadata");
            default.check(unknown.iter().all(is_metadata), "must not have unknown fields");
        }
        (None, Err(error)) => {
            return default.field(&error.path).invalid(error.problem.rsplit(": ").next().unwrap_or(""));
        }
    }
    // A resource's own fields are checked wherever it is not the top of an object.
    let outer = Cursor::new(&Value::Null, &found);
    let prefix = default.path().to_string();
    let value = outer.field("default").holding(&default);
    schema.validate_default(value);
    let mut faults = found.take_faults();
    if faults.is_empty() {
        schema.check_rules(value, None);
        schema.check_rules(value, Some(&default));
        faults = found.take_faults();
    }
    for fault in faults {
        let field = format!("{prefix}{}", fault.field.strip_prefix("default").unwrap_or_default());
        default.report().add(|| Fault { field, ..fault });
    }
}

fn check_resource(mut resource: Value, features: Features) -> Result<(), String> {
    for (name, stand_in) in [("apiVersion", "example.com/v1"), ("kind", "Example")] {
        resource.set_default(name, stand_in);
    }
    let schema = Schema::new(&value!({"properties": {"held": {(EMBEDDED): true}}}), false);
    let mut holder = value!({"held": resource});
    let report = Report::default().under(features);
    schema.prune(&mut holder).map_err(|error| error.problem.replacen("held.", "", 1))?;
    schema.validate(Cursor::new(&holder, &report), None);
    let from_resource = |fault: Fault| Fault { field: fault.field.replacen("held.", "", 1), ..fault };
    let faults: Vec<_> = report.take_faults().into_iter().map(from_resource).collect();
    if faults.is_empty() { Ok(()) } else { Err(Fault::join(&faults)) }
}
