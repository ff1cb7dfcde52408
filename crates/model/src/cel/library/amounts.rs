//! Quantities and semantic versions, which are compared by the same methods.

use std::cmp::Ordering;

use semver::Version;

use super::cost::{Cost, UNIT};
use super::strings::quoted;
use super::{Function, function, opaque};
use crate::cel::budget::Meter;
use crate::cel::error::{EvalError, EvalResult, fail};
use crate::cel::eval::{Amount, Opaque, Val};
use crate::{ExactQuantity, Quantity};

pub(super) const FUNCTIONS: &[Function] = &[
    function("quantity(string) Quantity", Cost::Parse, |args, meter| {
        let quantity = ExactQuantity::parse(args[0].str()?).map_err(EvalError::new)?;
        meter.step(quantity.digits())?;
        Ok(Opaque::Quantity(Amount { quantity, is_computed: false }).into())
    }),
    function("isQuantity(string) bool", Cost::Parse, |args, _| Ok(Quantity::parse(args[0].str()?).is_ok().into())),
    function("sign(Quantity) int", UNIT, |args, _| Ok(Val::Int(opaque!(args[0], Quantity).quantity.sign() as i64))),
    function("Quantity isInteger() bool", UNIT, |args, _| {
        Ok(opaque!(args[0], Quantity).quantity.as_int().is_some().into())
    }),
    function("Quantity asInteger() int", UNIT, |args, _| match opaque!(args[0], Quantity).quantity.as_int() {
        Some(whole) => Ok(Val::Int(whole)),
        None => fail("cannot convert value to integer"),
    }),
    function("Quantity asApproximateFloat() double", UNIT, |args, meter| {
        meter.step(args[0].size())?;
        Ok(Val::Double(opaque!(args[0], Quantity).quantity.as_float()))
    }),
    function("Quantity add(T) Quantity for Quantity int", UNIT, |args, meter| {
        combine(args, meter, ExactQuantity::checked_add)
    }),
    function("Quantity sub(T) Quantity for Quantity int", UNIT, |args, meter| {
        combine(args, meter, ExactQuantity::checked_sub)
    }),
    function("semver(string) Semver; semver(string, bool) Semver", Cost::Parse, |args, _| {
        Ok(Opaque::Semver(version(args)?.map_err(EvalError::new)?).into())
    }),
    function("isSemver(string) bool; isSemver(string, bool) bool", Cost::Parse, |args, _| {
        Ok(version(args)?.is_ok().into())
    }),
    function("Semver major() int", UNIT, |args, _| Ok(Val::Int(opaque!(args[0], Semver).major as i64))),
    function("Semver minor() int", UNIT, |args, _| Ok(Val::Int(opaque!(args[0], Semver).minor as i64))),
    function("Semver patch() int", UNIT, |args, _| Ok(Val::Int(opaque!(args[0], Semver).patch as i64))),
    function("T isLessThan(T) bool for Quantity Semver", UNIT, |args, meter| Ok(order(args, meter)?.is_lt().into())),
    function("T isGreaterThan(T) bool for Quantity Semver", UNIT, |args, meter| Ok(order(args, meter)?.is_gt().into())),
    function("T compareTo(T) int for Quantity Semver", UNIT, |args, meter| Ok(Val::Int(order(args, meter)? as i64))),
];

fn combine<'a>(
    args: &[Val<'a>],
    meter: &mut Meter,
    operation: fn(&ExactQuantity, &ExactQuantity) -> Option<ExactQuantity>,
) -> EvalResult<Val<'a>> {
    meter.step(args[0].size() + args[1].size())?;
    let term = match args[1] {
        Val::Int(units) => &ExactQuantity::whole(units),
        _ => &opaque!(args[1], Quantity).quantity,
    };
    match operation(&opaque!(args[0], Quantity).quantity, term) {
        Some(quantity) => Ok(Opaque::Quantity(Amount { quantity, is_computed: true }).into()),
        None => fail("the quantity has too many digits"),
    }
}

fn order(args: &[Val<'_>], meter: &mut Meter) -> EvalResult<Ordering> {
    meter.step((args[0].size() + args[1].size()) / 4)?;
    Ok(match args[0].opaque()? {
        Opaque::Semver(version) => version.cmp_precedence(opaque!(args[1], Semver)),
        _ => opaque!(args[0], Quantity).quantity.cmp(&opaque!(args[1], Quantity).quantity),
    })
}

/// With a second argument that is true, `v1.02` is read as `1.2.0`.
fn version(args: &[Val<'_>]) -> EvalResult<Result<Version, String>> {
    let text = args[0].str()?;
    if !args.get(1).map_or(Ok(false), Val::bool)? {
        return Ok(parse_version(text));
    }
    if text.matches('.').count() < 2 && text.rsplit('.').next().is_some_and(|last| last.contains(['+', '-'])) {
        return Ok(Err("short version cannot contain PreRelease/Build meta data".into()));
    }
    let mut parts = ["0"; 3].map(String::from);
    for (part, written) in parts.iter_mut().zip(text.strip_prefix('v').unwrap_or(text).splitn(3, '.')) {
        *part = match written.trim_start_matches('0') {
            _ if written.len() < 2 => written.to_owned(),
            rest if rest.starts_with(|first: char| first.is_ascii_digit()) => rest.to_owned(),
            rest => format!("0{rest}"),
        };
    }
    Ok(parse_version(&parts.join(".")))
}

fn parse_version(text: &str) -> Result<Version, String> {
    Version::parse(text).map_err(|error| flaw_in_numbers(text).unwrap_or_else(|| error.to_string()))
}

/// What Kubernetes says about the three numbers of a version, if it objects to those.
fn flaw_in_numbers(text: &str) -> Option<String> {
    let [major, minor, rest] = text.splitn(3, '.').collect::<Vec<_>>()[..] else {
        return Some(
            if text.is_empty() { "Version string empty" } else { "No Major.Minor.Patch elements found" }.into(),
        );
    };
    let numbers = [("Major", major), ("Minor", minor), ("Patch", rest.split(['+', '-']).next()?)];
    numbers.into_iter().find_map(|(name, number)| match number.as_bytes() {
        digits if !digits.iter().all(u8::is_ascii_digit) => {
            Some(format!("Invalid character(s) found in {} number {}", name.to_lowercase(), quoted(number)))
        }
        [b'0', _, ..] => Some(format!("{name} number must not contain leading zeroes {}", quoted(number))),
        [] => Some("strconv.ParseUint: parsing \"\": invalid syntax".into()),
        _ => None,
    })
}
