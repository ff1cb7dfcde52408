//! What functions cost on Kubernetes' scale, from the sizes of their arguments. Here are the prices in a run;
//! `check/estimate.rs` has the highest that they can be.

use super::list_extensions::{self, ListWork};
use super::{Overload, formats};
use crate::Release;
use crate::cel::budget::Meter;
use crate::cel::error::EvalResult;
use crate::cel::eval::{Opaque, Val};

/// Building a list.
pub(in crate::cel) const LIST: u64 = 10;
/// Building a map.
pub(in crate::cel) const MAP: u64 = 30;

/// How a function is priced. The receiver of a method is its first argument.
#[derive(Clone, Copy)]
pub(in crate::cel) enum Cost {
    Fixed(u64),
    /// Reads a text.
    Parse,
    /// Reads a text, and writes it again.
    ParseAndPrint,
    /// Makes a text no larger than the first argument.
    Rewrite,
    /// Fills in a format.
    Print,
    Quote,
    /// Makes bytes of a text.
    Encode,
    /// Makes a text of bytes.
    Decode,
    /// Looks at one end of a text.
    Affix,
    Equal,
    Unequal,
    /// Orders two texts.
    Order,
    Concatenate,
    JoinLists,
    /// Looks for the first argument in the list that is the second.
    Membership,
    Contains,
    Match,
    /// `matches(text, pattern)`, which Kubernetes has no price for before 1.37.
    MatchAsFunction,
    Find,
    Replace,
    Split,
    /// Joins texts. The function charges for it, as the price depends on the result.
    Join,
    /// Visits all that is in the first argument.
    Traverse,
    /// Makes a list, as the functions of the `lists` extension do.
    List(ListWork),
    /// Compares each item of one list with each of another, so many times.
    Pairs(u64),
    /// Whether a network covers an address or another network, either of which may be given as text.
    Covers {
        is_network: bool,
        is_text: bool,
    },
    /// Checks the second argument against a named format.
    Validate,
    /// Parses a label or field selector.
    Selector,
}

pub(super) const UNIT: Cost = Cost::Fixed(1);

/// Kubernetes prices in floats, and rounds up.
pub(in crate::cel) fn scaled(size: u64, factor: f64) -> u64 {
    (size as f64 * factor).ceil() as u64
}

pub(in crate::cel) fn scan(size: u64) -> u64 {
    scaled(size, 0.1)
}

pub(in crate::cel) fn scan_twice(size: u64) -> u64 {
    scaled(size, 0.2)
}

pub(in crate::cel) fn search(text: u64, pattern: u64) -> u64 {
    scan(text.saturating_add(1)).saturating_mul(pattern.div_ceil(4))
}

pub(in crate::cel) fn pairs(left: u64, right: u64, times: u64) -> u64 {
    left.saturating_mul(right).saturating_mul(times).saturating_add(1)
}

/// The cost of testing whether a network covers another. `prefix` is the covering network's prefix, in bytes.
pub(in crate::cel) fn coverage(prefix: u64, is_network: bool) -> u64 {
    scan(2 * prefix) + if is_network { scan(prefix) + 1 } else { 0 }
}

pub(in crate::cel) fn selector(size: u64) -> u64 {
    size.div_ceil(2).saturating_mul(50).saturating_add(scan(size)).saturating_add(LIST)
}

/// Charges for a call of one of the `overloads`.
pub(in crate::cel) fn charge(overloads: &[&Overload], arguments: &[Val<'_>], meter: &mut Meter) -> EvalResult<()> {
    let class = match (overloads[0].function.cost, overloads.len()) {
        (Cost::Join, _) if !overloads[0].takes(arguments, meter)? => UNIT,
        (class, 1) | (class @ (Cost::Traverse | Cost::Fixed(_)), _) => class,
        (Cost::Covers { is_network, .. }, _) => Cost::Covers { is_network, is_text: false },
        // Kubernetes does not look at which overload it turned out to be, so that `+` on two `dyn` texts costs 1.
        _ => UNIT,
    };
    let units = price(class, arguments, meter)?;
    meter.charge(units)
}

fn price(class: Cost, arguments: &[Val<'_>], meter: &mut Meter) -> EvalResult<u64> {
    let is_revised = meter.since(Release::V1_37);
    let mut size = |place: usize| measure(&arguments[place], meter);
    Ok(match class {
        Cost::Fixed(units) => units,
        Cost::JoinLists => 1,
        Cost::Join => 0,
        Cost::Affix if is_revised => scan(size(1)?),
        Cost::MatchAsFunction if is_revised => search(size(0)?, size(1)?),
        Cost::Parse | Cost::Rewrite | Cost::Print | Cost::Quote | Cost::Encode | Cost::Decode | Cost::Affix => {
            scan(size(0)?)
        }
        Cost::ParseAndPrint | Cost::Replace | Cost::Split => scan_twice(size(0)?),
        Cost::Equal if arguments[0].opaque().is_ok() => 1,
        Cost::Equal | Cost::Unequal | Cost::Order => scan(smaller(&arguments[0], &arguments[1], meter)?),
        Cost::Concatenate => scan(size(0)? + size(1)?),
        Cost::Membership => size(1)?,
        Cost::Contains => scan(size(0)?) * scan(size(1)?),
        Cost::Match | Cost::Find => search(size(0)?, size(1)?),
        Cost::MatchAsFunction => {
            let work = search(size(0)?, size(1)?);
            meter.spend(work)?;
            1
        }
        Cost::Traverse => traverse(&arguments[0], meter)?,
        Cost::List(work) => list_extensions::price(work, arguments, meter)?,
        Cost::Pairs(times) => pairs(size(0)?, size(1)?, times),
        Cost::Covers { is_network, is_text } => {
            coverage(size(0)?, is_network) + if is_text { scan(size(1)?) } else { 0 }
        }
        Cost::Validate => {
            formats::pattern_size(&arguments[0]).map_or(Ok(1), |pattern| Ok(search(size(1)?, pattern)))?
        }
        Cost::Selector => selector(size(1)?),
    })
}

/// The size that prices go by, which for a text is in characters.
pub(super) fn measure(value: &Val<'_>, meter: &mut Meter) -> EvalResult<u64> {
    let size = match value {
        Val::String(text) => {
            meter.read(text.len())?;
            text.chars().count()
        }
        Val::Pattern(pattern) => pattern.source().chars().count(),
        Val::Optional(Some(value)) => return measure(&value.inner, meter),
        Val::Opaque(opaque) => match **opaque {
            Opaque::Ip(address) if address.is_ipv4() => 4,
            Opaque::Ip(_) => 16,
            Opaque::Cidr(network) => network.prefix_len().div_ceil(8).into(),
            _ => 1,
        },
        other => other.size(),
    };
    Ok(size as u64)
}

/// The smaller measure, without counting the characters of a text that is plainly the larger.
fn smaller(left: &Val<'_>, right: &Val<'_>, meter: &mut Meter) -> EvalResult<u64> {
    let (small, large) = if left.size() <= right.size() { (left, right) } else { (right, left) };
    let size = measure(small, meter)?;
    if large.str().is_ok_and(|text| text.len() as u64 >= 4 * size) {
        return Ok(size);
    }
    Ok(size.min(measure(large, meter)?))
}

fn traverse(value: &Val<'_>, meter: &mut Meter) -> EvalResult<u64> {
    meter.step(1)?;
    if matches!(value, Val::String(_) | Val::Bytes(_)) {
        return Ok(value.size() as u64 / 10);
    }
    if !value.is_map() && value.list_kind().is_none() {
        return Ok(1);
    }
    let mut total = 0;
    value.each(meter, |key, item, meter| {
        total += traverse(&item, meter)? + if value.is_map() { traverse(&key, meter)? } else { 0 };
        Ok(true)
    })?;
    Ok(total)
}
