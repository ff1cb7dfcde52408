//! Conversions between types, and optional values.

use std::str::FromStr;

use super::cost::{Cost, UNIT};
use super::operators::overflow;
use super::{Function, function};
use crate::cel::budget::Meter;
use crate::cel::error::{EvalResult, fail};
use crate::cel::eval::Val;

const TWO_TO_THE_63: f64 = (1u64 << 63) as f64;

pub(super) const FUNCTIONS: &[Function] = &[
    function("dyn(A) dyn", UNIT, |args, _| Ok(args[0].clone())),
    function("type(A) type[A]", UNIT, |args, _| Ok(Val::Type(args[0].type_name()))),
    function("bool(T) bool for bool string", UNIT, |args, _| match &args[0] {
        Val::Bool(truth) => Ok((*truth).into()),
        text => crate::go::parse_bool(text.str()?).map_or_else(|| unconvertible("bool"), |truth| Ok(truth.into())),
    }),
    function("int(T) int for int uint double string timestamp duration", UNIT, |args, meter| {
        Ok(Val::Int(match args[0] {
            Val::Int(number) | Val::Duration(number) => number,
            Val::Uint(number) => number.try_into().map_err(|_| overflow())?,
            Val::Double(number) => (number.abs() < TWO_TO_THE_63).then_some(number as i64).ok_or_else(overflow)?,
            Val::Timestamp(time) => time.seconds,
            _ => parse(&args[0], "int", meter)?,
        }))
    }),
    function("uint(T) uint for uint int double string", UNIT, |args, meter| match args[0] {
        Val::Uint(number) => Ok(Val::Uint(number)),
        Val::Int(number @ 0..) => Ok(Val::Uint(number.unsigned_abs())),
        Val::Double(number) if (0.0..2.0 * TWO_TO_THE_63).contains(&number) => Ok(Val::Uint(number as u64)),
        Val::Int(_) | Val::Double(_) => fail("unsigned integer overflow"),
        _ if args[0].str()?.starts_with('+') => unconvertible("uint"),
        _ => parse(&args[0], "uint", meter).map(Val::Uint),
    }),
    function("double(T) double for double int uint string", UNIT, |args, meter| {
        Ok(Val::Double(match args[0] {
            Val::Double(number) => number,
            Val::Int(number) => number as f64,
            Val::Uint(number) => number as f64,
            _ => parse_double(&args[0], meter)?,
        }))
    }),
    function(
        "string(T) string for string bool int uint double timestamp duration IP CIDR",
        UNIT,
        |args, _| match &args[0] {
            Val::String(_) => Ok(args[0].clone()),
            other => Ok(Val::text(&other.spell()?)),
        },
    ),
    function("string(bytes) string", Cost::Decode, |args, meter| {
        meter.step(args[0].size() / 2)?;
        Ok(Val::text(&args[0].spell()?))
    }),
    function("bytes(bytes) bytes", UNIT, |args, _| Ok(args[0].clone())),
    function("bytes(string) bytes", Cost::Encode, |args, meter| {
        meter.step(args[0].size() / 2)?;
        Ok(Val::Bytes(args[0].str()?.as_bytes().into()))
    }),
    function("optional.of(A) optional[A]", UNIT, |args, _| Val::optional(Some(args[0].clone()))),
    function("optional.none() optional[A]", UNIT, |_, _| Ok(Val::Optional(None))),
    function("optional.ofNonZeroValue(A) optional[A]", UNIT, |args, _| {
        Val::optional(Some(args[0].clone()).filter(|value| !is_zero(value)))
    }),
    function("optional[A] hasValue() bool", UNIT, |args, _| Ok(args[0].option()?.is_some().into())),
    function("optional[A] value() A", UNIT, |args, _| {
        args[0].option()?.map_or_else(|| fail("optional.none() dereference"), Ok)
    }),
    function(
        "optional.unwrap(list[optional[A]]) list[A]; list[optional[A]] unwrapOpt() list[A]",
        UNIT,
        |args, meter| {
            Val::list(
                args[0].items(meter)?.iter().filter_map(|item| item.option().transpose()).collect::<EvalResult<_>>()?,
            )
        },
    ),
];

pub(super) fn unconvertible<T>(to: &str) -> EvalResult<T> {
    fail(format_args!("type conversion error from 'string' to '{to}'"))
}

fn parse<T: FromStr>(text: &Val<'_>, to: &str, meter: &mut Meter) -> EvalResult<T> {
    let text = text.str()?;
    meter.step(text.len() / 4)?;
    text.parse().or_else(|_| unconvertible(to))
}

/// A number that is too large is an error, not infinity.
fn parse_double(text: &Val<'_>, meter: &mut Meter) -> EvalResult<f64> {
    let (number, text): (f64, _) = (parse(text, "double", meter)?, text.str()?);
    let is_too_large = number.is_infinite() && text.contains(|letter: char| letter.is_ascii_digit());
    if is_too_large || number.is_nan() && text.starts_with(['+', '-']) { unconvertible("double") } else { Ok(number) }
}

/// The lists and maps of a custom resource never count as zero.
fn is_zero(value: &Val<'_>) -> bool {
    match value {
        Val::Null | Val::Bool(false) | Val::Int(0) | Val::Uint(0) | Val::Duration(0) => true,
        Val::Double(number) => *number == 0.0,
        Val::Timestamp(time) => time.is_earliest(),
        _ => value.size() == 0 && !value.has_schema(),
    }
}
