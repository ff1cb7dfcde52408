//! Loops, and the `&&` and `||` that two of them are made of.

use std::collections::BTreeMap;

use super::{Evaluator, Key, Val};
use crate::cel::budget::Meter;
use crate::cel::error::{EvalError, EvalResult, fail};
use crate::cel::library::cost;
use crate::cel::node::{Fold, Loop};

/// The steps charged for an error that is ignored, since its message was still formatted.
const ABSORBED_ERROR_STEPS: usize = 20;
const ITEM_STEPS: usize = 10;
const ENTRY_STEPS: usize = 30;

/// The state of `&&` or `||` over several operands: an error counts only if no operand settles the matter.
pub(super) struct Junction {
    settling: bool,
    pub outcome: EvalResult<bool>,
}

impl Junction {
    pub fn new(settling: bool) -> Self {
        Self { settling, outcome: Ok(!settling) }
    }

    /// Adds an operand, and returns whether more are needed.
    pub fn add(&mut self, operand: EvalResult<Val<'_>>, meter: &mut Meter) -> EvalResult<bool> {
        match absorb(operand.and_then(|operand| operand.bool()), meter)? {
            Ok(truth) if truth == self.settling => {
                self.outcome = Ok(truth);
                return Ok(false);
            }
            Err(error) if self.outcome.is_ok() => self.outcome = Err(error),
            _ => {}
        }
        Ok(true)
    }
}

/// Separates the errors that a run can go on after (inner) from those that end it (outer).
pub(super) fn absorb<T>(outcome: EvalResult<T>, meter: &mut Meter) -> EvalResult<EvalResult<T>> {
    match outcome {
        Err(error) if error.is_about_cost() => Err(error),
        Err(error) => {
            meter.step(ABSORBED_ERROR_STEPS)?;
            Ok(Err(error))
        }
        value => Ok(value),
    }
}

impl<'a, 'b: 'a> Evaluator<'_, 'a, 'b> {
    pub(super) fn repeat(&mut self, written: &'a Loop, meter: &mut Meter) -> EvalResult<Val<'a>> {
        let range = self.eval(&written.range, meter)?;
        check_range(&range, written.pairs)?;
        let outer = self.locals.len();
        let mut harvest = Harvest::new(written.fold);
        let mut rounds = 0;
        range.each(meter, |key, value, meter| {
            rounds += 1;
            if written.pairs || range.is_map() {
                self.locals.push((key.clone(), 0));
            }
            if written.pairs || !range.is_map() {
                self.locals.push((value.clone(), 0));
            }
            let goes_on = self.round(written, key, &mut harvest, meter);
            self.locals.truncate(outer);
            goes_on
        })?;
        // Kubernetes tests whether to go on before each round, the one that it then leaves out included.
        let tests = range.size().min(rounds + 1) as u64;
        meter.charge(match written.fold {
            Fold::All => 2 * tests + 1,
            Fold::Exists => 3 * tests + 1,
            Fold::ExistsOne => 2,
            _ => 1,
        })?;
        harvest.finish(meter)
    }

    /// Runs one round of a loop, and returns whether to go on. As in Kubernetes an error stops no loop, and that of the
    /// last failed test is reported.
    fn round(
        &mut self,
        written: &'a Loop,
        key: Val<'a>,
        harvest: &mut Harvest<'a>,
        meter: &mut Meter,
    ) -> EvalResult<bool> {
        let test = if written.fold == Fold::ExistsOne { Some(&written.body) } else { written.filter.as_ref() };
        if let Some(test) = test {
            match absorb(self.eval(test, meter).and_then(|wanted| wanted.bool()), meter)? {
                Ok(true) => {}
                Ok(false) => return Ok(true),
                Err(error) => {
                    *harvest = Harvest::Failed(error);
                    return Ok(true);
                }
            }
        }
        if written.fold == Fold::Map && matches!(harvest, Harvest::Failed(_)) {
            meter.charge(1)?;
            return Ok(true);
        }
        meter.charge(match written.fold {
            Fold::All | Fold::Exists => 1,
            Fold::List if !written.body.is_constant() => 2 + cost::LIST,
            Fold::Map => 3,
            _ => 2,
        })?;
        let result = if written.fold == Fold::ExistsOne { Ok(Val::Null) } else { self.eval(&written.body, meter) };
        harvest.add(key, result, meter)
    }
}

fn check_range(range: &Val<'_>, pairs: bool) -> EvalResult<()> {
    if range.is_map() || range.list_kind().is_some() {
        return Ok(());
    }
    let found = range.go_type();
    if pairs {
        return fail(format_args!("unsupported comprehension range type: {found}"));
    }
    fail(format_args!("got '{found}', expected iterable type"))
}

/// What a loop has gathered so far.
enum Harvest<'a> {
    Junction(Junction),
    Count(usize),
    List(Vec<Val<'a>>),
    Map(BTreeMap<Key<'a>, Val<'a>>),
    Merged(BTreeMap<Key<'a>, Val<'a>>),
    Failed(EvalError),
}

impl<'a> Harvest<'a> {
    fn new(fold: Fold) -> Self {
        match fold {
            Fold::All | Fold::Exists => Self::Junction(Junction::new(fold == Fold::Exists)),
            Fold::ExistsOne => Self::Count(0),
            Fold::List => Self::List(Vec::new()),
            Fold::Map => Self::Map(BTreeMap::new()),
            Fold::MapEntries => Self::Merged(BTreeMap::new()),
        }
    }

    /// Adds what the loop's body made of the entry at `key`, and returns whether to go on.
    fn add(&mut self, key: Val<'a>, result: EvalResult<Val<'a>>, meter: &mut Meter) -> EvalResult<bool> {
        if let Self::Junction(junction) = self {
            return junction.add(result, meter);
        }
        let stored = result.and_then(|result| self.store(key, result, meter));
        if let Err(error) = absorb(stored, meter)?
            && !matches!(self, Self::Failed(_))
        {
            *self = Self::Failed(error);
        }
        Ok(true)
    }

    fn store(&mut self, key: Val<'a>, result: Val<'a>, meter: &mut Meter) -> EvalResult<()> {
        meter.step(ITEM_STEPS)?;
        match self {
            Self::Junction(_) | Self::Failed(_) => {}
            Self::Count(count) => *count += 1,
            Self::List(items) => items.push(result),
            Self::Map(map) => insert_new(map, key, result, meter)?,
            Self::Merged(map) if result.is_map() => {
                result.each(meter, |key, value, meter| {
                    insert_new(map, key, value, meter)?;
                    Ok(true)
                })?;
            }
            Self::Merged(_) => {
                return fail(format_args!("no such overload: cel.@mapInsert(map, {})", result.type_name()));
            }
        }
        Ok(())
    }

    fn finish(self, meter: &mut Meter) -> EvalResult<Val<'a>> {
        match self {
            Self::Junction(junction) => junction.outcome.map(Val::Bool),
            Self::Count(count) => Ok((count == 1).into()),
            Self::List(items) => meter.spend(1).and_then(|()| Val::list(items)),
            Self::Map(map) | Self::Merged(map) => {
                meter.spend(cost::MAP)?;
                Val::map(map)
            }
            Self::Failed(error) => Err(error),
        }
    }
}

fn insert_new<'a>(
    map: &mut BTreeMap<Key<'a>, Val<'a>>,
    key: Val<'a>,
    value: Val<'a>,
    meter: &mut Meter,
) -> EvalResult<()> {
    meter.step(ENTRY_STEPS)?;
    match map.insert(Key::new(key.clone(), meter)?, value) {
        Some(_) => fail(format_args!("insert failed: key {} already exists", key.spell()?)),
        None => Ok(()),
    }
}
