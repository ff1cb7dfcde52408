//! Runs programs.

mod compare;
mod export;
mod val;

use std::collections::BTreeMap;

use smallvec::SmallVec;
pub(super) use val::{Key, Opaque, Text, Val};

use super::budget::Meter;
use super::error::{EvalError, Outcome, fail};
use super::library::{Function, cost};
use super::node::{Binding, Fold, Lookup, Loop, Node};
use super::types::DYN;
use super::{Bindings, Program};

/// What an error costs that `&&`, `||`, `all` or `exists` passes over: it was put into words in vain.
const ABSORBED_ERROR_COST: u64 = 2;

pub(super) fn run<'a, 'b: 'a>(program: &'a Program, bindings: &Bindings<'b>, meter: &mut Meter) -> Outcome<Val<'a>> {
    Evaluator { program, bindings, locals: SmallVec::new() }.eval(&program.root, meter)
}

struct Evaluator<'r, 'a, 'b> {
    program: &'a Program,
    bindings: &'r Bindings<'b>,
    locals: SmallVec<[Val<'a>; 4]>,
}

/// The state of `&&` or `||` over several operands: an error counts only if no operand settles the matter.
struct Junction {
    settling: bool,
    outcome: Outcome<bool>,
}

impl Junction {
    fn new(settling: bool) -> Self {
        Self { settling, outcome: Ok(!settling) }
    }

    /// Takes in an operand, and tells whether more are needed.
    fn add(&mut self, operand: Outcome<Val<'_>>, meter: &mut Meter) -> Outcome<bool> {
        match operand.and_then(|operand| operand.bool()) {
            Ok(truth) if truth == self.settling => {
                self.outcome = Ok(truth);
                return Ok(false);
            }
            Ok(_) => meter.step(1)?,
            Err(error) if error.is_about_cost() => return Err(error),
            Err(error) => {
                meter.spend(ABSORBED_ERROR_COST)?;
                if self.outcome.is_ok() {
                    self.outcome = Err(error);
                }
            }
        }
        Ok(true)
    }
}

impl<'a, 'b: 'a> Evaluator<'_, 'a, 'b> {
    fn eval(&mut self, node: &'a Node, meter: &mut Meter) -> Outcome<Val<'a>> {
        meter.descend()?;
        let outcome = match node {
            Node::Member(lookup, operands) => self.member(*lookup, operands, meter),
            Node::Logic(settling, operands) => self.logic(*settling, operands, meter),
            Node::Conditional(operands) => self.conditional(operands, meter),
            Node::List(items) => self.list(items, meter),
            Node::Map(entries) => self.map(entries, meter),
            Node::Call(functions, arguments) => self.call(functions, arguments, meter),
            Node::Loop(comprehension) => self.repeat(comprehension, meter),
            Node::Bind(binding, operands) => self.bind(*binding, operands, meter),
            Node::Or(operands) => self.or(operands, false, meter),
            Node::OrValue(operands) => self.or(operands, true, meter),
            Node::Constant(value) => Val::view(value, &DYN),
            Node::Uint(number) => Ok(Val::Uint(*number)),
            Node::Type(name) => Ok(Val::Type(name)),
            Node::Pattern(pattern) => Ok(Val::Pattern(pattern)),
            Node::Bytes(bytes) => meter.step(bytes.len()).map(|()| Val::Bytes((**bytes).into())),
            Node::Local(place) => meter.spend(1).map(|()| self.locals[*place].clone()),
            Node::Variable(place) => self.variable(*place, meter),
            Node::Composite(name) => meter.spend(2).and_then(|()| self.bindings.computed(name, meter)),
        };
        meter.ascend();
        outcome
    }

    fn variable(&self, place: usize, meter: &mut Meter) -> Outcome<Val<'a>> {
        meter.spend(1)?;
        let (name, declared) = &self.program.variables[place];
        self.bindings.value(name, declared, meter)
    }

    fn member(&mut self, lookup: Lookup, [of, key]: &'a [Node; 2], meter: &mut Meter) -> Outcome<Val<'a>> {
        let (of, key) = (self.eval(of, meter)?, self.eval(key, meter)?);
        look_up(lookup, &of, &key, meter)
    }

    fn logic(&mut self, settling: bool, operands: &'a [Node], meter: &mut Meter) -> Outcome<Val<'a>> {
        let mut junction = Junction::new(settling);
        for operand in operands {
            if !junction.add(self.eval(operand, meter), meter)? {
                break;
            }
        }
        junction.outcome.map(Val::Bool)
    }

    fn conditional(&mut self, [condition, then, otherwise]: &'a [Node; 3], meter: &mut Meter) -> Outcome<Val<'a>> {
        meter.step(1)?;
        let branch = if self.eval(condition, meter)?.bool()? { then } else { otherwise };
        self.eval(branch, meter)
    }

    /// An item or an entry's value, which is left out if it is optional and empty.
    fn element(&mut self, node: &'a Node, is_optional: bool, meter: &mut Meter) -> Outcome<Option<Val<'a>>> {
        let value = self.eval(node, meter)?;
        if is_optional { value.option() } else { Ok(Some(value)) }
    }

    fn list(&mut self, items: &'a [(Node, bool)], meter: &mut Meter) -> Outcome<Val<'a>> {
        meter.spend(cost::LIST.max(items.len() as u64))?;
        let mut list = Vec::with_capacity(items.len());
        for (item, is_optional) in items {
            list.extend(self.element(item, *is_optional, meter)?);
        }
        Val::list(list)
    }

    fn map(&mut self, entries: &'a [(Node, Node, bool)], meter: &mut Meter) -> Outcome<Val<'a>> {
        meter.spend(cost::MAP.max(3 * entries.len() as u64))?;
        let mut map = BTreeMap::new();
        for (key, value, is_optional) in entries {
            let key = Key::new(self.eval(key, meter)?, meter)?;
            map.extend(self.element(value, *is_optional, meter)?.map(|value| (key, value)));
        }
        Val::map(map)
    }

    fn call(&mut self, functions: &[&Function], arguments: &'a [Node], meter: &mut Meter) -> Outcome<Val<'a>> {
        let mut values = SmallVec::<[Val<'a>; 2]>::new();
        for argument in arguments {
            values.push(self.eval(argument, meter)?);
        }
        let mut outcomes = functions.iter().map(|function| function.call(&values, meter));
        outcomes
            .find(|outcome| !matches!(outcome, Err(EvalError::NoSuchOverload)))
            .unwrap_or(Err(EvalError::NoSuchOverload))
    }

    fn or(&mut self, [first, second]: &'a [Node; 2], unwrap: bool, meter: &mut Meter) -> Outcome<Val<'a>> {
        meter.spend(1)?;
        let first = self.eval(first, meter)?;
        match first.option()? {
            Some(value) => Ok(if unwrap { value } else { first }),
            None => self.eval(second, meter),
        }
    }

    fn bind(&mut self, binding: Binding, [value, body]: &'a [Node; 2], meter: &mut Meter) -> Outcome<Val<'a>> {
        meter.spend(1)?;
        let Some(value) = self.element(value, binding != Binding::Plain, meter)? else {
            return Ok(Val::Optional(None));
        };
        self.locals.push(value);
        let outcome = self.eval(body, meter);
        self.locals.pop();
        if binding == Binding::OptMap { Val::optional(Some(outcome?)) } else { outcome }
    }

    fn repeat(&mut self, comprehension: &'a Loop, meter: &mut Meter) -> Outcome<Val<'a>> {
        let Loop { fold, pairs, range, filter, body } = comprehension;
        let range = self.eval(range, meter)?;
        let (outer, mut harvest) = (self.locals.len(), Harvest::new(*fold));
        range.each(meter, |key, value, meter| {
            meter.spend(cost::ROUND)?;
            if *pairs || range.is_map() {
                self.locals.push(key.clone());
            }
            if *pairs || !range.is_map() {
                self.locals.push(value.clone());
            }
            let wanted = filter.as_ref().map_or(Ok(true), |filter| self.eval(filter, meter)?.bool());
            let result = wanted.map(|wanted| wanted.then(|| self.eval(body, meter)));
            self.locals.truncate(outer);
            result?.map_or(Ok(true), |result| harvest.add(key, value, result, meter))
        })?;
        harvest.finish(meter)
    }
}

/// Looking into an optional gives an optional.
fn look_up<'a>(lookup: Lookup, of: &Val<'a>, key: &Val<'a>, meter: &mut Meter) -> Outcome<Val<'a>> {
    meter.spend(1)?;
    let (found, is_optional) = match of {
        Val::Optional(None) => (None, true),
        Val::Optional(Some(of)) => (of.inner.member(key, meter)?, true),
        _ => (of.member(key, meter)?, lookup == Lookup::Optional),
    };
    match found {
        _ if lookup == Lookup::Presence => Ok(found.is_some().into()),
        _ if is_optional => Val::optional(found),
        Some(found) => Ok(found),
        None if of.list_kind().is_some() => fail(format_args!("index out of bounds: {}", key.spell()?)),
        None => {
            meter.step(key.size())?;
            fail(format_args!("no such key: {}", key.spell()?))
        }
    }
}

/// What a loop has gathered so far.
enum Harvest<'a> {
    Junction(Junction),
    Count(usize),
    List(Vec<Val<'a>>),
    Map(BTreeMap<Key<'a>, Val<'a>>),
    Merged(BTreeMap<Key<'a>, Val<'a>>),
    Keyed(Vec<(Val<'a>, Val<'a>)>),
}

impl<'a> Harvest<'a> {
    fn new(fold: Fold) -> Self {
        match fold {
            Fold::All | Fold::Exists => Self::Junction(Junction::new(fold == Fold::Exists)),
            Fold::ExistsOne => Self::Count(0),
            Fold::List => Self::List(Vec::new()),
            Fold::Map => Self::Map(BTreeMap::new()),
            Fold::MapEntries => Self::Merged(BTreeMap::new()),
            Fold::SortBy => Self::Keyed(Vec::new()),
        }
    }

    /// Takes in what the body made of a key and its value, and tells whether to go on.
    fn add(&mut self, key: Val<'a>, value: Val<'a>, result: Outcome<Val<'a>>, meter: &mut Meter) -> Outcome<bool> {
        match self {
            Self::Junction(junction) => return junction.add(result, meter),
            Self::Count(count) => *count += usize::from(result?.bool()?),
            Self::List(items) => {
                meter.spend(cost::LIST)?;
                items.push(result?);
            }
            Self::Keyed(items) => items.push((result?, value)),
            Self::Map(map) => insert_new(map, key, result?, meter)?,
            Self::Merged(map) => {
                let entries =
                    result.and_then(|result| result.is_map().then_some(result).ok_or(EvalError::NoSuchOverload));
                entries?.each(meter, |key, value, meter| insert_new(map, key, value, meter).map(|()| true))?;
            }
        }
        Ok(true)
    }

    fn finish(self, meter: &mut Meter) -> Outcome<Val<'a>> {
        meter.spend(1)?;
        match self {
            Self::Junction(junction) => junction.outcome.map(Val::Bool),
            Self::Count(count) => Ok((count == 1).into()),
            Self::List(items) => Val::list(items),
            Self::Map(map) | Self::Merged(map) => meter.spend(cost::MAP).and_then(|()| Val::map(map)),
            Self::Keyed(items) => Val::sorted(items, meter),
        }
    }
}

fn insert_new<'a>(
    map: &mut BTreeMap<Key<'a>, Val<'a>>,
    key: Val<'a>,
    value: Val<'a>,
    meter: &mut Meter,
) -> Outcome<()> {
    meter.spend(3)?;
    match map.insert(Key::new(key.clone(), meter)?, value) {
        Some(_) => fail(format_args!("insert failed: key {} already exists", key.spell()?)),
        None => Ok(()),
    }
}
