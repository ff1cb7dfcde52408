//! Amounts of a resource, such as `250m` or `1Gi`.

mod exact;
#[cfg(test)]
mod tests;
mod written;

use std::cmp::Ordering;
use std::fmt;
use std::ops::{Add, Sub};

pub use self::exact::ExactQuantity;
pub use self::written::QuantityError;
use self::written::{Notation, WrittenQuantity, split_digits};
use crate::{Str, Value};

const NANOS: i128 = 1_000_000_000;

/// How many significant digits a [`Quantity`] has.
const DIGITS: u32 = 37;
const LIMIT: u128 = 10u128.pow(DIGITS);

/// An amount that is cheap to copy and to add up. It has any size and 37 significant digits, so it is exact to nine
/// decimals below 10²⁸; further digits round it away from zero. [`ExactQuantity`] keeps them all.
///
/// It remembers the notation that it was written in, and prints in that notation's canonical form.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quantity {
    /// The amount in billionths of a unit, divided by ten to the `zeros`.
    nanos: i128,
    /// Zero, unless `nanos` has all its digits.
    zeros: u32,
    notation: Notation,
}

impl Quantity {
    /// Nothing.
    pub const ZERO: Self = Self::whole(0);

    /// A whole number of units.
    pub const fn whole(units: i64) -> Self {
        Self { nanos: units as i128 * NANOS, zeros: 0, notation: Notation::Decimal }
    }

    /// The amount of `nanos` billionths times ten to the `zeros`.
    fn new(mut nanos: i128, mut zeros: i64, notation: Notation) -> Self {
        while nanos.unsigned_abs() >= LIMIT {
            (nanos, zeros) = (divide_up(nanos, 10), zeros + 1);
        }
        if nanos == 0 {
            zeros = 0;
        }
        while zeros > 0 && nanos.unsigned_abs() < LIMIT / 10 {
            (nanos, zeros) = (nanos * 10, zeros - 1);
        }
        Self { nanos, zeros: zeros.try_into().unwrap_or(u32::MAX), notation }
    }

    /// Reads a quantity, rounding away from zero beyond nine decimals.
    pub fn parse(text: &str) -> Result<Self, QuantityError> {
        let written = WrittenQuantity::read(text)?;
        if written.is_compact() {
            let magnitude = written.digits().fold(0, |sum, digit| sum * 10 + i128::from(digit)) << written.shift();
            let mantissa = if written.is_negative { -magnitude } else { magnitude };
            return Ok(Self::new(mantissa, written.exponent() + 9, written.notation));
        }
        let exact = ExactQuantity::from_written(&written);
        let digits = exact.mantissa.magnitude().to_string();
        let (kept, dropped) = digits.split_at(digits.len().min(DIGITS as usize));
        let magnitude = kept.parse::<i128>().unwrap_or(0) + i128::from(dropped.bytes().any(|digit| digit != b'0'));
        let mantissa = if written.is_negative { -magnitude } else { magnitude };
        Ok(Self::new(mantissa, exact.exponent + 9 + dropped.len() as i64, exact.notation))
    }

    /// The spelling in which Kubernetes stores a quantity.
    pub fn respell(text: &str) -> Result<Str, QuantityError> {
        let written = WrittenQuantity::read(text)?;
        if written.is_kept() {
            return Ok(text.into());
        }
        Ok(compact_str::format_compact!("{}", ExactQuantity::from_written(&written)))
    }

    /// Whether text is one of the usual spellings that print as they are read, such as `250m` and `128Mi`. Others may be too.
    pub(crate) fn is_plainly_canonical(text: &str) -> bool {
        let (digits, suffix) = split_digits(text);
        matches!(digits.as_bytes(), [b'1'..=b'9', ..] if digits.len() <= 3)
            && matches!(suffix, "" | "m" | "k" | "M" | "G" | "Ki" | "Mi" | "Gi" | "Ti")
    }

    /// The amount in whole units, rounded away from zero.
    pub fn units(self) -> i64 {
        saturate(divide_up(self.nanos, NANOS))
    }

    /// The amount in thousandths, rounded away from zero.
    pub fn millis(self) -> i64 {
        saturate(divide_up(self.nanos, NANOS / 1000))
    }

    /// The amount, if it is a whole number that fits.
    pub fn as_int(self) -> Option<i64> {
        (self.nanos % NANOS == 0).then(|| (self.nanos / NANOS).try_into().ok())?
    }

    /// Whether it is a whole number, of any size, once it is rounded to thousandths.
    pub fn is_whole(self) -> bool {
        self.zeros > 0 || self.round_to_millis().nanos % NANOS == 0
    }

    /// The nearest float.
    pub fn as_float(self) -> f64 {
        self.nanos as f64 / NANOS as f64 * 10f64.powf(self.zeros.into())
    }

    /// Rounded away from zero to thousandths, as the amounts of a resource list are.
    pub fn round_to_millis(self) -> Self {
        let step = 10i128.pow(6u32.saturating_sub(self.zeros));
        Self::new(divide_up(self.nanos, step) * step, self.zeros.into(), self.notation)
    }

    /// Whether it is zero.
    pub fn is_zero(self) -> bool {
        self.nanos == 0
    }

    /// Whether it is below zero.
    pub fn is_negative(self) -> bool {
        self.nanos < 0
    }

    /// The mantissa when the amount is written with this many `zeros`, which are at least as many as its own.
    fn nanos_before(self, zeros: u32) -> i128 {
        match zeros - self.zeros {
            0 => self.nanos,
            more => divide_up(self.nanos, 10i128.pow(more.min(DIGITS))),
        }
    }
}

fn divide_up(amount: i128, divisor: i128) -> i128 {
    amount / divisor + (amount % divisor).signum()
}

fn saturate(amount: i128) -> i64 {
    amount.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

impl fmt::Display for Quantity {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let exponent = i64::from(self.zeros) - 9;
        ExactQuantity { mantissa: self.nanos.into(), exponent, notation: self.notation, is_compact: false }.fmt(out)
    }
}

/// A sum keeps the notation of its first term that is not zero.
impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let notation = if self.is_zero() { other.notation } else { self.notation };
        let zeros = self.zeros.max(other.zeros);
        Self::new(self.nanos_before(zeros) + other.nanos_before(zeros), zeros.into(), notation)
    }
}

impl Sub for Quantity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.add(Self { nanos: -other.nanos, ..other })
    }
}

impl std::iter::Sum for Quantity {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::ZERO, Add::add)
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Quantity {}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        let key = |amount: &Self| (amount.nanos.signum() as i64 * i64::from(amount.zeros), amount.nanos);
        key(self).cmp(&key(other))
    }
}

impl From<Quantity> for Value {
    fn from(quantity: Quantity) -> Self {
        Value::String(compact_str::format_compact!("{quantity}"))
    }
}

impl Value {
    /// The quantity, if this is one.
    pub fn as_quantity(&self) -> Option<Quantity> {
        match self {
            Value::String(text) => Quantity::parse(text.trim()).ok(),
            Value::Int(units) => Some(Quantity::whole(*units)),
            Value::Float(_) => Quantity::parse(&self.to_string()).ok(),
            _ => None,
        }
    }

    /// The quantity, or zero.
    pub fn quantity(&self) -> Quantity {
        self.as_quantity().unwrap_or_default()
    }
}
