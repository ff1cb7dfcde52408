//! Quantities and semantic versions, which are compared by the same methods.

use std::cmp::Ordering;

use semver::Version;

use super::cost::{PARSE, UNIT};
use super::{Function, function, opaque};
use crate::Quantity;
use crate::cel::budget::Meter;
use crate::cel::error::{EvalError, Outcome, fail};
use crate::cel::eval::{Opaque, Val};

pub(super) const FUNCTIONS: &[Function] = &[
    function("quantity(string) Quantity", PARSE, |args, _| {
        Ok(Opaque::Quantity(Quantity::parse(args[0].str()?).map_err(EvalError::new)?).into())
    }),
    function("isQuantity(string) bool", PARSE, |args, _| Ok(Quantity::parse(args[0].str()?).is_ok().into())),
    function("sign(Quantity) int", UNIT, |args, _| {
        Ok(Val::Int(opaque!(args[0], Quantity).cmp(&Quantity::ZERO) as i64))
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
    function("Quantity add(T) Quantity for Quantity int", UNIT, |args, _| {
        Ok(Opaque::Quantity(*opaque!(args[0], Quantity) + term(&args[1])?).into())
    }),
    function("Quantity sub(T) Quantity for Quantity int", UNIT, |args, _| {
        Ok(Opaque::Quantity(*opaque!(args[0], Quantity) - term(&args[1])?).into())
    }),
    function("semver(string) Semver; semver(string, bool) Semver", PARSE, |args, _| {
        Ok(Opaque::Semver(version(args)?.map_err(EvalError::new)?).into())
    }),
    function("isSemver(string) bool; isSemver(string, bool) bool", PARSE, |args, _| Ok(version(args)?.is_ok().into())),
    function("Semver major() int", UNIT, |args, _| Ok(Val::Int(opaque!(args[0], Semver).major as i64))),
    function("Semver minor() int", UNIT, |args, _| Ok(Val::Int(opaque!(args[0], Semver).minor as i64))),
    function("Semver patch() int", UNIT, |args, _| Ok(Val::Int(opaque!(args[0], Semver).patch as i64))),
    function("T isLessThan(T) bool for Quantity Semver", UNIT, |args, meter| Ok(order(args, meter)?.is_lt().into())),
    function("T isGreaterThan(T) bool for Quantity Semver", UNIT, |args, meter| Ok(order(args, meter)?.is_gt().into())),
    function("T compareTo(T) int for Quantity Semver", UNIT, |args, meter| Ok(Val::Int(order(args, meter)? as i64))),
];

fn term(value: &Val<'_>) -> Outcome<Quantity> {
    Ok(if let Val::Int(units) = value { Quantity::whole(*units) } else { *opaque!(value, Quantity) })
}

fn order(args: &[Val<'_>], meter: &mut Meter) -> Outcome<Ordering> {
    meter.step((args[0].size() + args[1].size()) / 4)?;
    Ok(match args[0].opaque()? {
        Opaque::Semver(version) => version.cmp_precedence(opaque!(args[1], Semver)),
        _ => opaque!(args[0], Quantity).cmp(opaque!(args[1], Quantity)),
    })
}

/// With a second argument that is true, `v1.02` is read as `1.2.0`.
fn version(args: &[Val<'_>]) -> Outcome<Result<Version, semver::Error>> {
    let text = args[0].str()?;
    if !args.get(1).map_or(Ok(false), Val::bool)? {
        return Ok(Version::parse(text));
    }
    let mut parts = ["0"; 3];
    for (part, mut written) in parts.iter_mut().zip(text.strip_prefix('v').unwrap_or(text).splitn(3, '.')) {
        while let [b'0', b'0'..=b'9', ..] = written.as_bytes() {
            written = &written[1..];
        }
        *part = written;
    }
    Ok(Version::parse(&parts.join(".")))
}
