//! The objects that a policy's mutations build, and what Kubernetes requires of them before it takes them as patches.

use std::collections::BTreeMap;
use std::fmt::Display;

use super::{Evaluator, Val};
use crate::Value;
use crate::cel::Type;
use crate::cel::budget::Meter;
use crate::cel::error::{EvalError, EvalResult, brief, fail};
use crate::cel::library::patch::INITIALIZER_COST;
use crate::cel::node::Initializer;
use crate::cel::types::{JSON_PATCH, JSON_PATCH_TEXTS, OBJECT};

pub(in crate::cel) struct BuiltObject<'a> {
    type_name: &'a str,
    pub fields: BTreeMap<&'a str, Val<'a>>,
}

impl<'a, 'b: 'a> Evaluator<'_, 'a, 'b> {
    pub(super) fn initialize(&mut self, object: &'a Initializer, meter: &mut Meter) -> EvalResult<Val<'a>> {
        meter.charge(INITIALIZER_COST)?;
        meter.spend(10 + 3 * object.fields.len() as u64)?;

        let mut fields = BTreeMap::new();
        for (name, value, is_optional) in &object.fields {
            match self.element(value, *is_optional, meter)? {
                Some(value) => fields.insert(name.as_str(), value),
                None => fields.remove(name.as_str()),
            };
        }

        if object.type_name == JSON_PATCH {
            for name in JSON_PATCH_TEXTS {
                let text = fields.entry(name).or_insert_with(|| "".into());
                if text.str().is_err() {
                    return fail(format_args!("unexpected type {} for JSONPatchType '{name}' field", text.type_name()));
                }
            }
        }
        Val::object(BuiltObject { type_name: &object.type_name, fields })
    }
}

impl BuiltObject<'_> {
    /// The name of its type, without the path.
    pub fn family(&self) -> &'static str {
        if self.type_name == JSON_PATCH { JSON_PATCH } else { OBJECT }
    }

    pub fn equals(&self, other: &Self, meter: &mut Meter) -> EvalResult<bool> {
        meter.read(self.type_name.len())?;
        if self.type_name != other.type_name || self.fields.len() != other.fields.len() {
            return Ok(false);
        }
        for ((name, value), (their_name, theirs)) in self.fields.iter().zip(&other.fields) {
            meter.read(name.len())?;
            if name != their_name || !value.equals(theirs, meter)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn to_value(&self, meter: &mut Meter) -> EvalResult<Value> {
        let fields = self.fields.iter().map(|(name, value)| {
            meter.step(20 + name.len())?;
            Ok((*name, value.to_value(meter)?))
        });
        Ok(Value::Object(fields.collect::<EvalResult<_>>()?))
    }
}

/// Checks the result of an expression that is `declared` to be a patch. Any other passes.
pub(in crate::cel) fn check_patch(result: &Val<'_>, declared: &Type, meter: &mut Meter) -> EvalResult<()> {
    let is_built = |of: &Type| matches!(of, Type::Built(_));
    if is_built(declared) {
        return match result {
            Val::Object(object) if object.inner.type_name == OBJECT => {
                PatchCheck { takes_bytes: false, meter }.object(&object.inner)
            }
            other => {
                unfit(format_args!("unsupported return type from ApplyConfiguration expression: {}", other.type_name()))
            }
        };
    }
    if !declared.element().is_some_and(is_built) {
        return Ok(());
    }

    for operation in result.items(meter)? {
        match &operation {
            Val::Object(operation) if operation.inner.type_name == JSON_PATCH => {
                if let Some(Val::Object(value)) = operation.inner.fields.get("value") {
                    PatchCheck { takes_bytes: true, meter }.object(&value.inner)?;
                }
            }
            _ => return unfit("type mismatch: JSONPatchType.expression should evaluate to array of JSONPatch"),
        }
    }
    Ok(())
}

fn unfit(why: impl Display) -> EvalResult<()> {
    Err(EvalError::UnfitPatch(brief(why).into()))
}

/// Refuses what Kubernetes cannot turn into JSON when it lies in an `Object`, so that a policy that works here works
/// there too.
struct PatchCheck<'m> {
    takes_bytes: bool,
    meter: &'m mut Meter,
}

impl PatchCheck<'_> {
    fn object(&mut self, object: &BuiltObject<'_>) -> EvalResult<()> {
        for (name, field) in &object.fields {
            let path = format!("{}.{name}", object.type_name);
            self.meter.step(path.len())?;
            match field {
                Val::List(list) => list.inner.items.iter().try_for_each(|item| self.element(item, &path))?,
                Val::Map(map) if map.inner.keys().any(|key| key.0.str().is_err()) => {
                    return unfit(format_args!("{path} has a key that is not a string"));
                }
                Val::Map(map) => map.inner.values().try_for_each(|value| self.element(value, &path))?,
                other => self.element(other, &path)?,
            }
        }
        Ok(())
    }

    /// Checks a field's value, or one of its items or entries. `path` is the type that an object there must have.
    fn element(&mut self, value: &Val<'_>, path: &str) -> EvalResult<()> {
        self.meter.step(1 + path.len() / 32)?;
        match value {
            Val::Object(object) if object.inner.type_name == path => self.object(&object.inner),
            Val::Object(object) => unfit(format_args!(
                "type mismatch: unexpected type name {:?}, expected {path:?}, which matches field name path from root \
                 Object type",
                object.inner.type_name
            )),
            Val::List(_) | Val::Map(_) => {
                unfit(format_args!("{path} has a literal directly within another; write {path}{{…}} for an object"))
            }
            Val::Null => unfit(format_args!("{path} may not be null; remove a field with a JSONPatch")),
            Val::Bytes(_) if !self.takes_bytes => unfit(format_args!("{path} may not hold bytes; give them in base64")),
            _ => Ok(()),
        }
    }
}
