//! Runs programs.

mod amount;
mod built;
mod compare;
mod export;
mod path;
mod repeat;
mod val;
mod view;
mod zoned;

use std::collections::BTreeMap;

pub(super) use amount::Amount;
pub(super) use built::check_patch;
use repeat::{Junction, absorb};
use smallvec::SmallVec;
pub(super) use val::{Key, Opaque, Text, Val};
pub(super) use zoned::Zoned;

use super::budget::Meter;
use super::error::{EvalError, EvalResult, fail};
use super::library::{self, cost};
use super::node::{Binding, Call, ExprNode, Lookup};
use super::types::DYN;
use super::{Bindings, Program};
use crate::Release;

pub(super) fn run<'a, 'b: 'a>(program: &'a Program, bindings: &Bindings<'b>, meter: &mut Meter) -> EvalResult<Val<'a>> {
    Evaluator { program, bindings, locals: SmallVec::new() }.eval(&program.root, meter)
}

struct Evaluator<'r, 'a, 'b> {
    program: &'a Program,
    bindings: &'r Bindings<'b>,
    /// The local variables, each with the cost of its first use.
    locals: SmallVec<[(Val<'a>, u64); 4]>,
}

impl<'a, 'b: 'a> Evaluator<'_, 'a, 'b> {
    fn eval(&mut self, node: &'a ExprNode, meter: &mut Meter) -> EvalResult<Val<'a>> {
        meter.charge(path::cost_of_start(node))?;
        self.follow(node, meter)
    }

    /// Evaluates what Kubernetes counts as part of another path: its start, an index or the branch of a choice.
    fn follow(&mut self, node: &'a ExprNode, meter: &mut Meter) -> EvalResult<Val<'a>> {
        meter.descend()?;
        let outcome = match node {
            ExprNode::Member(member) => self.member(member, meter),
            ExprNode::Logic(settling, operands) => self.logic(*settling, operands, meter),
            ExprNode::Conditional(operands) => self.conditional(operands, meter),
            ExprNode::List { items, is_constant } => self.list(items, *is_constant, meter),
            ExprNode::Map { entries, is_constant } => self.map(entries, *is_constant, meter),
            ExprNode::Initializer(object) => self.initialize(object, meter),
            ExprNode::Call(call) => self.call(call, meter),
            ExprNode::Loop(comprehension) => self.repeat(comprehension, meter),
            ExprNode::Bind(binding, operands) => self.bind(*binding, operands, meter),
            ExprNode::Or(operands) => self.or(operands, false, meter),
            ExprNode::OrValue(operands) => self.or(operands, true, meter),
            ExprNode::Constant(value) => Val::view(value, &DYN),
            ExprNode::Uint(number) => Ok(Val::Uint(*number)),
            ExprNode::Type(name) => Ok(Val::Type(name)),
            ExprNode::Pattern(pattern) => Ok(Val::Pattern(pattern)),
            ExprNode::Bytes(bytes) => {
                meter.step(bytes.len())?;
                Ok(Val::Bytes((**bytes).into()))
            }
            ExprNode::Local(place) => self.local(*place, meter),
            ExprNode::Variable(place) => self.variable(*place, meter),
            ExprNode::Composite(lookup, name) => self.composite(*lookup, name, meter),
        };
        meter.ascend();
        outcome
    }

    fn local(&mut self, place: usize, meter: &mut Meter) -> EvalResult<Val<'a>> {
        let (value, owed) = &mut self.locals[place];
        meter.charge(std::mem::take(owed))?;
        Ok(value.clone())
    }

    fn variable(&self, place: usize, meter: &mut Meter) -> EvalResult<Val<'a>> {
        let (name, declared) = &self.program.variables[place];
        self.bindings.value(name, declared, meter)
    }

    fn composite(&self, lookup: Lookup, name: &str, meter: &mut Meter) -> EvalResult<Val<'a>> {
        meter.charge(1)?;
        let value = self.bindings.computed(name, meter)?;
        match lookup {
            Lookup::Required => Ok(value),
            Lookup::Optional => Val::optional(Some(value)),
            Lookup::Presence => Ok(true.into()),
        }
    }

    fn logic(&mut self, settling: bool, operands: &'a [ExprNode], meter: &mut Meter) -> EvalResult<Val<'a>> {
        let mut junction = Junction::new(settling);
        for operand in operands {
            if !junction.add(self.eval(operand, meter), meter)? {
                break;
            }
        }
        junction.outcome.map(Val::Bool)
    }

    fn conditional(
        &mut self,
        [condition, then, otherwise]: &'a [ExprNode; 3],
        meter: &mut Meter,
    ) -> EvalResult<Val<'a>> {
        let branch = if self.eval(condition, meter)?.bool()? { then } else { otherwise };
        self.follow(branch, meter)
    }

    /// An item or an entry's value, which is left out if it is optional and empty.
    fn element(&mut self, node: &'a ExprNode, is_optional: bool, meter: &mut Meter) -> EvalResult<Option<Val<'a>>> {
        let value = self.eval(node, meter)?;
        if is_optional { value.option() } else { Ok(Some(value)) }
    }

    fn list(&mut self, items: &'a [(ExprNode, bool)], is_constant: bool, meter: &mut Meter) -> EvalResult<Val<'a>> {
        meter.charge(if is_constant { 0 } else { cost::LIST })?;
        meter.spend(1 + items.len() as u64)?;
        let mut list = Vec::with_capacity(items.len());
        for (item, is_optional) in items {
            list.extend(self.element(item, *is_optional, meter)?);
        }
        Val::list(list)
    }

    fn map(
        &mut self,
        entries: &'a [(ExprNode, ExprNode, bool)],
        is_constant: bool,
        meter: &mut Meter,
    ) -> EvalResult<Val<'a>> {
        meter.charge(if is_constant { 0 } else { cost::MAP })?;
        meter.spend(10 + 3 * entries.len() as u64)?;
        let mut map = BTreeMap::new();
        for (key, value, is_optional) in entries {
            let key = Key::new(self.eval(key, meter)?, meter)?;
            match self.element(value, *is_optional, meter)? {
                Some(value) => map.insert(key, value),
                None => map.remove(&key),
            };
        }
        Val::map(map)
    }

    /// A call costs something even if an argument fails, and an operator still evaluates its other side.
    fn call(&mut self, call: &'a Call, meter: &mut Meter) -> EvalResult<Val<'a>> {
        let mut values = SmallVec::<[Val<'a>; 2]>::new();
        let mut failure = None;
        for argument in &call.arguments {
            if let Some(error) = failure.take_if(|_| library::stops_at_first_failure(call)) {
                return Err(error);
            }
            values.push(absorb(self.eval(argument, meter), meter)?.unwrap_or_else(|error| {
                failure.get_or_insert(error);
                Val::Null
            }));
        }
        if !call.is_free {
            cost::charge(&call.overloads, &values, meter)?;
        }
        match failure {
            Some(error) => Err(error),
            None => library::call(call, &values, meter),
        }
    }

    /// Evaluates `or` and `orValue`. A value that is not an optional, as one of type `dyn` may turn out, is its own
    /// result before 1.37, and an error from then on.
    fn or(&mut self, [first, second]: &'a [ExprNode; 2], unwrap: bool, meter: &mut Meter) -> EvalResult<Val<'a>> {
        match self.eval(first, meter)? {
            Val::Optional(None) => self.eval(second, meter),
            Val::Optional(Some(value)) if unwrap => Ok(value.inner.clone()),
            first @ Val::Optional(_) => Ok(first),
            _ if meter.since(Release::V1_37) => Err(EvalError::NoSuchOverload),
            first => Ok(first),
        }
    }

    fn bind(&mut self, binding: Binding, [source, body]: &'a [ExprNode; 2], meter: &mut Meter) -> EvalResult<Val<'a>> {
        let before = meter.charged();
        let source = self.eval(source, meter);
        let local = if binding == Binding::Plain {
            (source?, 0)
        } else {
            meter.charge(1)?;
            match source? {
                // Kubernetes evaluates the optional again when its value is first needed.
                Val::Optional(Some(value)) => (value.inner.clone(), meter.charged() - before),
                Val::Optional(None) => {
                    meter.charge(1)?;
                    return Ok(Val::Optional(None));
                }
                other => return fail(format_args!("no such overload: hasValue({})", other.type_name())),
            }
        };
        self.locals.push(local);
        let outcome = self.eval(body, meter);
        self.locals.pop();
        if binding != Binding::OptMap {
            return outcome;
        }
        meter.charge(1)?;
        Val::optional(Some(outcome?))
    }
}
