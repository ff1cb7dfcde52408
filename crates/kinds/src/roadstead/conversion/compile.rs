//! From the rules of a Conversion, and the schemas that they are about, to the two directions of each version.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fmt::Display;

use roadstead_model::cel::{Environment, Program, Type};
use roadstead_model::schema::{self, Shape};
use roadstead_model::validation::format::DNS_1035_LABEL;
use roadstead_model::{Cursor, Value};

use super::direction::{Computed, Direction};
use super::field_path::FieldPath;
use super::fit::{self, Undeclared};

const MAX_VERSIONS: usize = 32;
/// The most rules in each of `moves`, `toHub` and `fromHub`.
const MAX_RULES: usize = 256;

/// One version, as the rules see it.
pub(super) struct VersionSchema<'a> {
    pub name: &'a str,
    pub shape: Shape,
    schema: &'a Value,
}

impl<'a> VersionSchema<'a> {
    /// From an entry of a CRD's `spec.versions`.
    pub fn of(version: &'a Value) -> Self {
        let schema = version.at("schema.openAPIV3Schema");
        Self { name: version["name"].str(), shape: schema::from_openapi(schema), schema }
    }

    /// Parses `path`, and finds the type that this version has there.
    fn locate(&self, path: Cursor<'_>) -> Option<(FieldPath, &Shape)> {
        if !path.required() {
            return None;
        }
        let place = reported(path, FieldPath::parse(path.str()))?;
        let shape = place.shape(&self.shape);
        path.check(shape.is_some(), format_args!("is not in the schema of {}", self.name));
        Some((place, shape?))
    }
}

/// Validates what can be checked in a Conversion without its CRD.
pub(super) fn validate_alone(spec: Cursor<'_>) {
    let hub = spec.field("hub");
    let versions = spec.field("versions");
    let mut seen = HashSet::new();
    if hub.required() {
        hub.is(DNS_1035_LABEL);
    }
    let unknown = VersionSchema { name: "", shape: Shape::Any, schema: &Value::Null };
    if !versions.max_items(MAX_VERSIONS) {
        return;
    }
    for version in versions.each() {
        let name = version.field("name");
        if name.required() && name.is(DNS_1035_LABEL) && name.unique(&mut seen) {
            name.check(*name != *hub, "is the hub, which needs no rules");
        }
        directions(version, &unknown, &unknown);
    }
}

/// Compiles the conversions to the hub and back, for an entry of `spec.versions` or for null. An invalid rule is
/// reported and left out.
pub(super) fn directions(
    rules: Cursor<'_>,
    own: &VersionSchema<'_>,
    hub: &VersionSchema<'_>,
) -> (Direction, Direction) {
    let up_moves = moves(rules.field("moves"), own, hub);
    let down_moves = up_moves.iter().map(|(from, to)| (to.clone(), from.clone())).collect();
    let mut up = direction(up_moves, rules.field("toHub"), own, hub, Undeclared::Keep);
    let mut down = direction(down_moves, rules.field("fromHub"), hub, own, Undeclared::Drop);
    (up.spellings, down.spellings) = (spellings(&down, &up), spellings(&up, &down));
    (up.source_scaffolds, down.source_scaffolds) = (down.scaffolds.clone(), up.scaffolds.clone());
    (up, down)
}

fn moves(listed: Cursor<'_>, own: &VersionSchema<'_>, hub: &VersionSchema<'_>) -> Vec<(FieldPath, FieldPath)> {
    listed.max_items(MAX_RULES);
    let mut moves: Vec<(FieldPath, FieldPath)> = Vec::new();
    for entry in listed.each().take(MAX_RULES) {
        let from = entry.field("from");
        let to = entry.field("to");
        let (Some((source, source_shape)), Some((destination, shape))) = (own.locate(from), hub.locate(to)) else {
            continue;
        };
        if let (Some(found), Some(wanted)) = (fit::type_name(source_shape), fit::type_name(shape))
            && found != wanted
        {
            to.invalid(format_args!("has the type {wanted}, but {source} has {found}: use toHub and fromHub"));
            continue;
        }
        if !to.check(source.lists().count() == destination.lists().count(), "must have as many [*] as from") {
            continue;
        }
        // An item's field can only move along with its list.
        let implied: Vec<_> = source.lists().zip(destination.lists()).collect();
        for (source, destination) in implied.into_iter().chain([(source, destination)]) {
            match moves.iter().find(|(start, end)| *start == source || *end == destination) {
                None => moves.push((source, destination)),
                Some((start, end)) if *start == source && *end == destination => {}
                Some((start, end)) => {
                    let blamed = if *start == source { from } else { to };
                    blamed.invalid(format_args!("conflicts with the move from {start} to {end}"));
                    break;
                }
            }
        }
    }
    moves
}

fn direction(
    mut moves: Vec<(FieldPath, FieldPath)>,
    rules: Cursor<'_>,
    source: &VersionSchema<'_>,
    target: &VersionSchema<'_>,
    undeclared: Undeclared,
) -> Direction {
    moves.sort_by_key(|(_, destination)| destination.0.len());
    rules.max_items(MAX_RULES);
    let declared = if rules.is_zero() { None } else { Type::from_schema(source.schema, true) };
    let environment =
        Environment::new().with_list_extensions().with("self", declared.map_or(Type::Dyn, |it| it.lenient()));
    let computed: Vec<_> =
        rules.each().take(MAX_RULES).filter_map(|rule| computed(rule, &environment, target)).collect();

    let written = moves.iter().map(|(_, destination)| destination).chain(computed.iter().map(|rule| &rule.place));
    let mut scaffolds = Vec::new();
    for holder in written.flat_map(FieldPath::holders) {
        let in_source = origin(&holder, &moves).and_then(|origin| origin.shape(&source.shape));
        if in_source.and_then(fit::type_name) != Some("object") && !scaffolds.contains(&holder) {
            scaffolds.push(holder);
        }
    }
    scaffolds.sort_by_key(|scaffold| Reverse(scaffold.0.len()));
    let target = target.shape.clone();
    let spellings = Vec::new();
    let source_scaffolds = Vec::new();
    Direction { target, undeclared, moves, computed, spellings, source_scaffolds, scaffolds }
}

/// The path from which the moves take the content of `place`. `None` if they only move it away.
pub(super) fn origin(place: &FieldPath, moves: &[(FieldPath, FieldPath)]) -> Option<FieldPath> {
    match moves.iter().rfind(|(_, destination)| place.0.starts_with(&destination.0)) {
        Some((source, destination)) => Some(FieldPath([&source.0[..], &place.0[destination.0.len()..]].concat())),
        None => moves.iter().all(|(source, _)| !place.0.starts_with(&source.0)).then(|| place.clone()),
    }
}

/// The fields that `towards` computes and that `back` does not carry. They must be removed, or they would linger in a
/// schema that preserves unknown fields.
fn spellings(towards: &Direction, back: &Direction) -> Vec<FieldPath> {
    let has_place = |place: &FieldPath| {
        let there = origin(place, &towards.moves).and_then(|there| there.shape(&back.target));
        there.is_some_and(|shape| !matches!(shape, Shape::Any))
    };
    towards.computed.iter().map(|rule| &rule.place).filter(|place| !has_place(place)).cloned().collect()
}

fn computed(rule: Cursor<'_>, environment: &Environment, target: &VersionSchema<'_>) -> Option<Computed> {
    let path = rule.field("path");
    let source = rule.field("expression");
    let found = target.locate(path).filter(|(place, _)| {
        path.check(place.lists().next().is_none(), "may not have [*]: compute the whole list with map()")
    });
    let when = rule
        .field("when")
        .present()
        .filter(|when| !when.is_zero())
        .map(|when| reported(when, environment.compile_as(when.str(), &[Type::Bool, Type::Dyn])));
    if !source.required() {
        return None;
    }
    let expression = reported(source, environment.compile(source.str()))?;
    let (place, shape) = found?;
    let rule = format_args!("yields {}, which {place} cannot hold", expression.result_type());
    if !source.check(can_hold(shape, &expression), rule) {
        return None;
    }
    let when = match when {
        Some(compiled) => Some(compiled?),
        None => None,
    };
    Some(Computed { place, when, inputs: expression.reads("self"), expression })
}

/// The value of a result. An error is reported as a fault at `at`.
fn reported<T>(at: Cursor<'_>, result: Result<T, impl Display>) -> Option<T> {
    match result {
        Ok(value) => Some(value),
        Err(error) => {
            at.invalid(error);
            None
        }
    }
}

fn can_hold(shape: &Shape, expression: &Program) -> bool {
    let yielded = match expression.result_type().bare() {
        Type::Optional(inner) => inner.bare(),
        other => other,
    };
    let fitting: &[&str] = match yielded {
        Type::Bool => &["boolean"],
        Type::Int | Type::Uint => &["integer", "number"],
        Type::Double => &["number"],
        Type::String | Type::Bytes | Type::Timestamp | Type::Duration => &["string"],
        Type::List(_) => &["array"],
        Type::Map(_) | Type::Object(_) => &["object"],
        _ => return true,
    };
    fit::type_name(shape).is_none_or(|name| fitting.contains(&name))
}
