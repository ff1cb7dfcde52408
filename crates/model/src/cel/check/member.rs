//! Fields and indexes: `a.b`, `a[b]`, their optional forms and `has(a.b)`.

use ::cel::IdedExpr;
use ::cel::common::ast::SelectExpr;

use super::extent::Extent;
use super::initializer::field_type;
use super::schema_path::{SchemaPath, SchemaStep};
use super::{Checked, TypeChecker, checked};
use crate::cel::Type;
use crate::cel::node::{ExprNode, Lookup, MemberAccess};

/// The object whose fields are the composite variables.
const COMPOSITES: &str = "variables";

impl<'a> TypeChecker<'a> {
    pub(super) fn select(&mut self, expr: &IdedExpr, select: &'a SelectExpr) -> Box<Checked> {
        if let Some(part) = self.global_name(expr, 3).and_then(|name| self.global(&name)) {
            return part;
        }
        let lookup = if select.test { Lookup::Presence } else { Lookup::Required };
        self.field(expr, &select.operand, &select.field, lookup)
    }

    pub(super) fn field(&mut self, expr: &IdedExpr, of: &'a IdedExpr, name: &str, lookup: Lookup) -> Box<Checked> {
        match &self.environment.composites {
            Some(composites) if self.global_name(of, 1).is_some_and(|name| name == COMPOSITES) => {
                let Some(declared) = composites.get(name) else { return self.undefined(expr, name) };
                let node = ExprNode::Composite(lookup, name.into());
                checked(node, lookup.result(declared.clone(), false), Extent::default(), [2])
            }
            _ => {
                let holder = self.check(of);
                self.field_of(expr, *holder, name, lookup)
            }
        }
    }

    fn field_of(&mut self, expr: &IdedExpr, holder: Checked, name: &str, lookup: Lookup) -> Box<Checked> {
        let (inner, is_optional) = unwrapped(&holder.of);
        let (property, found) = match inner {
            Type::Object(object) => match object.select(name) {
                Some((property, field)) => (Some(property.clone()), field.clone()),
                None => (None, self.undefined(expr, name).of),
            },
            Type::Built(of) => (None, field_type(of, name).unwrap_or_else(|| self.undefined(expr, name).of)),
            Type::Map(entry) => (None, entry.value.clone()),
            _ if inner.is_dynamic() => (None, Type::Dyn),
            _ => {
                self.refuse(expr, format_args!("type '{inner}' does not support field selection"));
                (None, Type::Dyn)
            }
        };
        let (place, cost) = match lookup {
            Lookup::Required => (self.place_of_field(&holder, name), u64::from(!is_optional && !inner.is_dynamic())),
            Lookup::Optional => (SchemaPath::default(), 1),
            Lookup::Presence => (SchemaPath::default(), 0),
        };
        let member = MemberAccess { lookup, holder: holder.node, key: ExprNode::Constant(name.into()), property };
        checked(
            ExprNode::Member(member.into()),
            lookup.result(found, is_optional),
            Extent::at(place),
            [holder.cost, cost],
        )
    }

    fn place_of_field(&self, holder: &Checked, name: &str) -> SchemaPath {
        let is_attribute = self.environment.is_for_devices && holder.of.element() == Some(&Type::Dyn);
        holder
            .extent
            .place
            .after(if is_attribute { SchemaStep::Element } else { SchemaStep::Field(name.into()) }, &self.origin)
    }

    pub(super) fn index(&mut self, expr: &IdedExpr, lookup: Lookup, holder: Checked, key: Checked) -> Box<Checked> {
        let Some(of) = indexed(lookup, &holder.of, &key.of) else {
            let operator = if lookup == Lookup::Optional { "_[?_]" } else { "_[_]" };
            return self.no_overload(expr, operator, false, &[&holder.of, &key.of]);
        };
        let mut extent = Extent::default();
        if lookup == Lookup::Required && !unwrapped(&holder.of).1 {
            extent.place = holder.extent.place.after(SchemaStep::Element, &self.origin);
            extent.size = holder.extent.contents.map(|contents| contents.values);
        }
        let member = MemberAccess { lookup, holder: holder.node, key: self.precompute_key(key.node), property: None };
        checked(ExprNode::Member(member.into()), of, extent, [holder.cost, key.cost, 1])
    }

    fn undefined(&mut self, expr: &IdedExpr, name: &str) -> Box<Checked> {
        self.refuse(expr, format_args!("undefined field '{name}'"))
    }
}

impl Lookup {
    /// Looking into an optional gives an optional.
    fn result(self, found: Type, is_in_optional: bool) -> Type {
        match self {
            Self::Presence => Type::Bool,
            Self::Required if !is_in_optional => found,
            _ => Type::optional(found),
        }
    }
}

/// The type to look into, and whether it came in an optional.
fn unwrapped(of: &Type) -> (&Type, bool) {
    match of.bare() {
        Type::Optional(inner) => (inner.bare(), true),
        bare => (bare, false),
    }
}

fn indexed(lookup: Lookup, holder: &Type, key: &Type) -> Option<Type> {
    let (inner, is_optional) = unwrapped(holder);
    let may_be_position = key.unify(&Type::Int).is_some();
    let found = match inner {
        Type::List(item) => may_be_position.then(|| (**item).clone())?,
        Type::Map(entry) => key.unify(&entry.key).map(|_| entry.value.clone())?,
        _ if !inner.is_dynamic() => return None,
        // It can only be a map, so `object.?labels[?'a'].orValue('')` is known to be a string.
        _ if is_optional && !may_be_position => Type::Open,
        _ => return Some(Type::Dyn),
    };
    Some(lookup.result(found, is_optional))
}
