//! Quantities and semantic versions, which are compared by the same methods.

use std::cmp::Ordering;

use semver::Version;

use super::cost::{Cost, UNIT};
use super::strings::quoted;
use super::{Function, function, opaque};
use crate::Quantity;
use crate::cel::budget::Meter;
use crate::cel::error::{EvalError, Outcome, fail};
use crate::cel::eval::{Amount, Opaque, Val};

pub(super) const FUNCTIONS: &[Function] = &[
    function("quantity(string) Quantity", Cost::Parse, |args, _| {
        let text = args[0].str()?;
        Ok(Opaque::Quantity(Amount::new(Quantity::parse(text).map_err(EvalError::new)?, text)).into())
    }),
    function("isQuantity(string) bool", Cost::Parse, |args, _| Ok(Quantity::parse(args[0].str()?).is_ok().into())),
    function("sign(Quantity) int", UNIT, |args, _| {
        Ok(Val::Int(opaque!(args[0], Quantity).quantity.cmp(&Quantity::ZERO) as i64))
    }),
    function("Quantity isInteger() bool", UNIT, |args, _| Ok(opaque!(args[0], Quantity).as_int().is_some().into())),
    function("Quantity asInteger() int", UNIT, |args, _| {
        opaque!(args[0], Quantity)
            .as_int()
            .map_or_else(|| fail("cannot convert value to integer"), |whole| Ok(Val::Int(whole)))
    }),
    function("Quantity asApproximateFloat() double", UNIT, |args, _| {
        Ok(Val::Double(opaque!(args[0], Quantity).as_float()))
    }),
    function("Quantity add(T) Quantity for Quantity int", UNIT, |args, _| combine(args, Amount::plus)),
    function("Quantity sub(T) Quantity for Quantity int", UNIT, |args, _| combine(args, Amount::minus)),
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

fn combine<'a>(args: &[Val<'a>], operation: fn(&Amount, &Amount) -> Amount) -> Outcome<Val<'a>> {
    let term = if let Val::Int(units) = args[1] { &Amount::whole(units) } else { opaque!(args[1], Quantity) };
    Ok(Opaque::Quantity(operation(opaque!(args[0], Quantity), term)).into())
}

fn order(args: &[Val<'_>], meter: &mut Meter) -> Outcome<Ordering> {
    meter.step((args[0].size() + args[1].size()) / 4)?;
    Ok(match args[0].opaque()? {
        Opaque::Semver(version) => version.cmp_precedence(opaque!(args[1], Semver)),
        _ => opaque!(args[0], Quantity).quantity.cmp(&opaque!(args[1], Quantity).quantity),
    })
}

/// With a second argument that is true, `v1.02` is read as `1.2.0`.
fn version(args: &[Val<'_>]) -> Outcome<Result<Version, String>> {
    let text = args[0].str()?;
    if !args.get(1).map_or(Ok(false), Val::bool)? {
        return Ok(parse_version(text));
    }
    if text.matches('.').count() < 2 && text.rsplit('.').next().is_some_and(|last| last.contains(['+', '-'])) {
        return Ok(Err("short version cannot contain PreRelease/Build meta data".into()));
    }
    let mut parts = ["0"; 3];
    for (part, mut written) in parts.iter_mut().zip(text.strip_prefix('v').unwrap_or(text).splitn(3, '.')) {
        while let [b'0', b'0'..=b'9', ..] = written.as_bytes() {
            written = &written[1..];
        }
        *part = written;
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
