//! `Object{…}`, `Object.spec{…}` and `JSONPatch{…}`, which only a policy's mutations have.

use ::cel::IdedExpr;
use ::cel::common::ast::{EntryExpr, StructExpr, StructFieldExpr};

use super::extent::Extent;
use super::{Checked, TypeChecker, checked};
use crate::cel::Type;
use crate::cel::library::patch::INITIALIZER_COST;
use crate::cel::node::{ExprNode, Initializer};
use crate::cel::types::{JSON_PATCH, JSON_PATCH_TEXTS, OBJECT};

/// The type of a field, if there is such a field. An `Object` has any: its kind is not known until it is applied.
pub(super) fn field_type(type_name: &str, field: &str) -> Option<Type> {
    if type_name != JSON_PATCH || field == "value" {
        return Some(Type::Dyn);
    }
    JSON_PATCH_TEXTS.contains(&field).then_some(Type::String)
}

impl<'a> TypeChecker<'a> {
    pub(super) fn initializer(&mut self, expr: &IdedExpr, object: &'a StructExpr) -> Box<Checked> {
        let type_name = object.type_name.trim_start_matches('.');
        let is_patch_type = type_name == JSON_PATCH || type_name.split('.').next() == Some(OBJECT);
        if !self.environment.has_patch_types || !is_patch_type {
            return self.undeclared(expr, &object.type_name);
        }

        let mut fields = Vec::new();
        let mut costs = vec![INITIALIZER_COST];
        for entry in &object.entries {
            let EntryExpr::StructField(field) = &entry.expr else {
                return self.refuse(expr, "expected a field and a value");
            };
            let value = self.initial_value(type_name, field);
            costs.push(value.cost);
            fields.push((field.field.as_str().into(), value.node, field.optional));
        }

        let node = ExprNode::Initializer(Box::new(Initializer { type_name: type_name.into(), fields }));
        checked(node, Type::Built(type_name.into()), Extent::default(), costs)
    }

    fn initial_value(&mut self, type_name: &str, field: &'a StructFieldExpr) -> Box<Checked> {
        let value = self.check(&field.value);
        let given = match value.of.bare() {
            Type::Optional(inner) if field.optional => inner,
            other if field.optional && !other.is_dynamic() => {
                return self.mismatch(&field.value, &Type::optional(other.clone()), other);
            }
            other => other,
        };

        let name = &field.field;
        let expected = field_type(type_name, name);
        if expected.as_ref().is_some_and(|expected| expected.unify(given).is_some()) {
            return value;
        }
        let expected = expected.map(|expected| expected.to_string()).unwrap_or_default();
        let why = format!("expected type of field '{name}' is '{expected}' but provided type is '{given}'");
        self.refuse(&field.value, why)
    }
}
