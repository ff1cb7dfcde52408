//! Arithmetic, comparison, membership and size.

use super::cost::{Cost, UNIT};
use super::{Function, function};
use crate::cel::budget::Meter;
use crate::cel::error::{EvalError, EvalResult, fail};
use crate::cel::eval::Val;

/// The two entries of an ordering operator: texts cost by their length.
macro_rules! ordering {
    ($name:literal, $holds:ident) => {
        function(
            concat!(
                $name,
                "(T, T) bool for bool timestamp duration;",
                $name,
                "(int, T) bool for int uint double;",
                $name,
                "(uint, T) bool for int uint double;",
                $name,
                "(double, T) bool for int uint double"
            ),
            UNIT,
            |args, meter| Ok(args[0].compare(&args[1], meter)?.$holds().into()),
        )
    };
    ($name:literal, $holds:ident, texts) => {
        function(concat!($name, "(T, T) bool for string bytes"), Cost::Order, |args, meter| {
            Ok(args[0].compare(&args[1], meter)?.$holds().into())
        })
    };
}

pub(super) const FUNCTIONS: &[Function] = &[
    function("!_(bool) bool", UNIT, |args, _| Ok((!args[0].bool()?).into())),
    function("-_(T) T for int double", UNIT, |args, _| match args[0] {
        Val::Int(number) => number.checked_neg().map(Val::Int).ok_or_else(overflow),
        Val::Double(number) => Ok(Val::Double(-number)),
        _ => Err(EvalError::NoSuchOverload),
    }),
    function("_==_(A, A) bool", Cost::Equal, |args, meter| Ok(args[0].equals(&args[1], meter)?.into())),
    function("_!=_(A, A) bool", Cost::Unequal, |args, meter| match args[0].equals(&args[1], meter) {
        Err(error) if error.is_about_cost() => Err(error),
        // What cannot be compared is unequal.
        verdict => Ok((verdict != Ok(true)).into()),
    }),
    ordering!("_<_", is_lt),
    ordering!("_<_", is_lt, texts),
    ordering!("_<=_", is_le),
    ordering!("_<=_", is_le, texts),
    ordering!("_>_", is_gt),
    ordering!("_>_", is_gt, texts),
    ordering!("_>=_", is_ge),
    ordering!("_>=_", is_ge, texts),
    function(
        "_+_(T, T) T for int uint double duration; _+_(timestamp, duration) timestamp; _+_(duration, timestamp) timestamp",
        UNIT,
        |args, _| add(&args[0], &args[1]),
    ),
    function("_+_(list[A], list[A]) list[A]", Cost::JoinLists, |args, meter| args[0].concatenate(&args[1], meter)),
    function("_+_(T, T) T for string bytes", Cost::Concatenate, |args, meter| {
        meter.step((args[0].size() + args[1].size()) / 2)?;
        match args {
            [Val::Bytes(left), Val::Bytes(right)] => Ok(Val::Bytes([&**left, &**right].concat().into())),
            _ => Ok(Val::text(&[args[0].str()?, args[1].str()?].concat())),
        }
    }),
    function(
        "_-_(T, T) T for int uint double duration; _-_(timestamp, duration) timestamp; _-_(timestamp, timestamp) duration",
        UNIT,
        |args, _| subtract(&args[0], &args[1]),
    ),
    function("_*_(T, T) T for int uint double", UNIT, |args, _| {
        arithmetic(&args[0], &args[1], i128::checked_mul, |left, right| left * right)
    }),
    function("_/_(T, T) T for int uint double", UNIT, |args, _| match args {
        [Val::Int(_), Val::Int(0)] | [Val::Uint(_), Val::Uint(0)] => fail("division by zero"),
        _ => arithmetic(&args[0], &args[1], i128::checked_div, |left, right| left / right),
    }),
    function("_%_(T, T) T for int uint", UNIT, |args, _| match args {
        [Val::Int(_), Val::Int(0)] | [Val::Uint(_), Val::Uint(0)] => fail("modulus by zero"),
        [Val::Int(left), Val::Int(right)] => left.checked_rem(*right).map(Val::Int).ok_or_else(overflow),
        [Val::Uint(left), Val::Uint(right)] => Ok(Val::Uint(left % right)),
        _ => Err(EvalError::NoSuchOverload),
    }),
    function("@in(A, list[A]) bool", Cost::Membership, |args, meter| Ok(contains(&args[1], &args[0], meter)?.into())),
    function("@in(A, map[A, B]) bool", UNIT, |args, meter| Ok(args[1].entry(&args[0], meter)?.is_some().into())),
    function(
        "size(T) int for string bytes; size(list[A]) int; size(map[A, B]) int;
         T size() int for string bytes; list[A] size() int; map[A, B] size() int",
        UNIT,
        |args, meter| {
            let size = match &args[0] {
                Val::String(text) => {
                    meter.read(text.len())?;
                    text.chars().count()
                }
                sized @ (Val::Bytes(_) | Val::Entries(..) | Val::Map(_)) => sized.size(),
                list => list.length()?,
            };
            Ok(Val::Int(size as i64))
        },
    ),
];

pub(super) fn overflow() -> EvalError {
    EvalError::new("integer overflow")
}

pub(super) fn contains<'a>(list: &Val<'a>, wanted: &Val<'a>, meter: &mut Meter) -> EvalResult<bool> {
    Ok(list.position(wanted, 0..list.length()?, meter)?.is_some())
}

pub(super) fn add<'a>(left: &Val<'a>, right: &Val<'a>) -> EvalResult<Val<'a>> {
    match (left, right) {
        (Val::Duration(left), Val::Duration(right)) => left.checked_add(*right).map(Val::Duration).ok_or_else(overflow),
        (Val::Timestamp(at), Val::Duration(by)) | (Val::Duration(by), Val::Timestamp(at)) => {
            at.plus((*by).into()).map(Val::Timestamp)
        }
        _ => arithmetic(left, right, i128::checked_add, |left, right| left + right),
    }
}

fn subtract<'a>(left: &Val<'a>, right: &Val<'a>) -> EvalResult<Val<'a>> {
    match (left, right) {
        (Val::Duration(left), Val::Duration(right)) => left.checked_sub(*right).map(Val::Duration).ok_or_else(overflow),
        (Val::Timestamp(at), Val::Duration(by)) => at.plus(-i128::from(*by)).map(Val::Timestamp),
        (Val::Timestamp(left), Val::Timestamp(right)) => {
            (left.as_nanos() - right.as_nanos()).try_into().map(Val::Duration).map_err(|_| overflow())
        }
        _ => arithmetic(left, right, i128::checked_sub, |left, right| left - right),
    }
}

fn arithmetic<'a>(
    left: &Val<'a>,
    right: &Val<'a>,
    whole: fn(i128, i128) -> Option<i128>,
    real: fn(f64, f64) -> f64,
) -> EvalResult<Val<'a>> {
    match (left, right) {
        (Val::Int(left), Val::Int(right)) => whole((*left).into(), (*right).into())
            .and_then(|exact| exact.try_into().ok())
            .map(Val::Int)
            .ok_or_else(overflow),
        (Val::Uint(left), Val::Uint(right)) => whole((*left).into(), (*right).into())
            .and_then(|exact| exact.try_into().ok())
            .map_or_else(|| fail("unsigned integer overflow"), |exact| Ok(Val::Uint(exact))),
        (Val::Double(left), Val::Double(right)) => Ok(Val::Double(real(*left, *right))),
        _ => Err(EvalError::NoSuchOverload),
    }
}
