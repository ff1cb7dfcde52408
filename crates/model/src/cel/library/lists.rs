//! Lists, and lists taken as sets.

use std::cmp::Ordering;

use super::cost::{Cost, UNIT};
use super::operators::{add, contains};
use super::{Function, function};
use crate::cel::budget::Meter;
use crate::cel::error::{EvalResult, fail};
use crate::cel::eval::Val;

macro_rules! of_comparables {
    ($method:literal) => {
        concat!("list[T] ", $method, " for int uint double bool duration timestamp string bytes")
    };
}

pub(super) const FUNCTIONS: &[Function] = &[
    function(of_comparables!("isSorted() bool"), Cost::Traverse, |args, meter| {
        let items = args[0].items(meter)?;
        for pair in items.windows(2) {
            if is_ordered(&pair[0], Ordering::Greater, &pair[1], meter)? {
                return Ok(false.into());
            }
        }
        Ok(true.into())
    }),
    function(of_comparables!("min() T"), Cost::Traverse, |args, meter| extreme(&args[0], Ordering::Less, meter)),
    function(of_comparables!("max() T"), Cost::Traverse, |args, meter| extreme(&args[0], Ordering::Greater, meter)),
    function("list[int] sum() int", Cost::Traverse, |args, meter| sum(&args[0], Val::Int(0), meter)),
    function("list[uint] sum() uint", Cost::Traverse, |args, meter| sum(&args[0], Val::Uint(0), meter)),
    function("list[double] sum() double", Cost::Traverse, |args, meter| sum(&args[0], Val::Double(0.0), meter)),
    function("list[duration] sum() duration", Cost::Traverse, |args, meter| sum(&args[0], Val::Duration(0), meter)),
    function("list[A] indexOf(A) int", Cost::Traverse, |args, meter| {
        args[0].position(&args[1], 0..args[0].length()?, meter).map(index)
    }),
    function("list[A] lastIndexOf(A) int", Cost::Traverse, |args, meter| {
        args[0].position(&args[1], (0..args[0].length()?).rev(), meter).map(index)
    }),
    function("list[A] first() optional[A]", UNIT, |args, meter| {
        Val::optional((0..args[0].length()?).next().map(|at| args[0].item(at, meter)).transpose()?)
    }),
    function("list[A] last() optional[A]", UNIT, |args, meter| {
        Val::optional((0..args[0].length()?).next_back().map(|at| args[0].item(at, meter)).transpose()?)
    }),
    function("sets.contains(list[A], list[A]) bool", Cost::Pairs(1), |args, meter| {
        Ok(covers(&args[0], &args[1], meter)?.into())
    }),
    function("sets.equivalent(list[A], list[A]) bool", Cost::Pairs(2), |args, meter| {
        Ok((covers(&args[0], &args[1], meter)? && covers(&args[1], &args[0], meter)?).into())
    }),
    function("sets.intersects(list[A], list[A]) bool", Cost::Pairs(1), |args, meter| {
        Ok((!each_is(false, &args[0], &args[1], meter)?).into())
    }),
];

fn index(position: Option<usize>) -> Val<'static> {
    Val::Int(position.map_or(-1, |position| position as i64))
}

fn extreme<'a>(list: &Val<'a>, side: Ordering, meter: &mut Meter) -> EvalResult<Val<'a>> {
    if list.length()? == 0 {
        return fail(format_args!("{} called on empty list", if side.is_lt() { "min" } else { "max" }));
    }
    (1..list.size()).try_fold(list.item(0, meter)?, |best, at| {
        let item = list.item(at, meter)?;
        Ok(if is_ordered(&item, side, &best, meter)? { item } else { best })
    })
}

/// Items that cannot be compared, such as NaN, are passed over.
fn is_ordered<'a>(left: &Val<'a>, side: Ordering, right: &Val<'a>, meter: &mut Meter) -> EvalResult<bool> {
    match left.compare(right, meter) {
        Err(error) if error.is_about_cost() => Err(error),
        ordering => Ok(ordering == Ok(side)),
    }
}

fn sum<'a>(list: &Val<'a>, zero: Val<'a>, meter: &mut Meter) -> EvalResult<Val<'a>> {
    (0..list.length()?).try_fold(zero, |total, at| add(&total, &list.item(at, meter)?))
}

fn covers<'a>(list: &Val<'a>, part: &Val<'a>, meter: &mut Meter) -> EvalResult<bool> {
    each_is(true, list, part, meter)
}

/// Whether each of `items` is in `list`, or with `present` false, whether none is.
fn each_is<'a>(present: bool, list: &Val<'a>, items: &Val<'a>, meter: &mut Meter) -> EvalResult<bool> {
    meter.step(items.length()?)?;
    items.each(meter, |_, item, meter| Ok(contains(list, &item, meter)? == present))
}
