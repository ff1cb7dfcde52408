//! Amounts of a resource, such as `250m` or `1Gi`.

#[cfg(test)]
mod tests;

use std::cmp::Ordering;
use std::fmt;
use std::ops::{Add, Sub};

use crate::Value;

const NANOS: i128 = 1_000_000_000;
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// How many significant digits are read exactly; further ones only round up.
const MAX_DIGITS: usize = 37;

/// An exact amount, to nine decimals and up to about 10²⁹, beyond which it saturates. It remembers the notation that it
/// was written in, and prints in that notation's canonical form.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quantity {
    nanos: i128,
    notation: Notation,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Notation {
    #[default]
    Decimal,
    Binary,
    Exponent,
}

/// Text that is no quantity.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("quantities must match the form of 12, 1.5, 250m, 3k, 128Mi or 1e3")]
pub struct QuantityError;

impl Quantity {
    /// Nothing.
    pub const ZERO: Self = Self::whole(0);

    /// A whole number of units.
    pub const fn whole(units: i64) -> Self {
        Self { nanos: units as i128 * NANOS, notation: Notation::Decimal }
    }

    /// Reads a quantity, rounding away from zero beyond nine decimals.
    pub fn parse(text: &str) -> Result<Self, QuantityError> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (whole, rest) = split_digits(unsigned);
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        let (notation, power) = read_suffix(suffix).filter(|_| !text.is_empty()).ok_or(QuantityError)?;

        let (mut mantissa, mut exponent) = (0i128, 9 - fraction.len() as i64);
        let kept = if notation == Notation::Binary { MAX_DIGITS - 18 } else { MAX_DIGITS };
        let mut inexact = false;
        for (position, digit) in whole.bytes().chain(fraction.bytes()).skip_while(|digit| *digit == b'0').enumerate() {
            if position < kept {
                mantissa = mantissa * 10 + i128::from(digit - b'0');
            } else {
                exponent += 1;
                inexact |= digit != b'0';
            }
        }
        mantissa += i128::from(inexact);
        let nanos = match notation {
            Notation::Binary => scale(mantissa << power, exponent).min(i128::from(i64::MAX) * NANOS),
            _ => scale(mantissa, exponent + power),
        };
        Ok(Self { nanos: if text.starts_with('-') { -nanos } else { nanos }, notation })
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

    /// The nearest float.
    pub fn as_float(self) -> f64 {
        self.nanos as f64 / NANOS as f64
    }

    /// Rounded away from zero to thousandths, as the amounts of a resource list are.
    pub fn round_to_millis(self) -> Self {
        Self { nanos: divide_up(self.nanos, NANOS / 1000).saturating_mul(NANOS / 1000), ..self }
    }

    /// Whether it is zero.
    pub fn is_zero(self) -> bool {
        self.nanos == 0
    }

    /// Whether it is below zero.
    pub fn is_negative(self) -> bool {
        self.nanos < 0
    }
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// The notation, and the power of two or ten that the suffix stands for.
fn read_suffix(suffix: &str) -> Option<(Notation, i64)> {
    let among = |suffixes: &[&str]| suffixes.iter().position(|known| *known == suffix).map(|at| at as i64);
    if let Some(step) = among(&DECIMAL_SUFFIXES) {
        Some((Notation::Decimal, 3 * step - 9))
    } else if let Some(step) = among(&BINARY_SUFFIXES) {
        Some((Notation::Binary, 10 * step))
    } else {
        Some((Notation::Exponent, suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into()))
    }
}

/// `mantissa` times ten to the `exponent`, rounded up.
fn scale(mantissa: i128, exponent: i64) -> i128 {
    let factor = u32::try_from(exponent.unsigned_abs()).ok().and_then(|power| 10i128.checked_pow(power));
    let factor = factor.unwrap_or(i128::MAX);
    if exponent < 0 { divide_up(mantissa, factor) } else { mantissa.saturating_mul(factor) }
}

fn divide_up(amount: i128, divisor: i128) -> i128 {
    amount / divisor + (amount % divisor).signum()
}

fn saturate(amount: i128) -> i64 {
    amount.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

impl fmt::Display for Quantity {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reduce = |mut amount: i128, base: i128, most: usize| {
            let mut steps = 0;
            while steps < most && amount % base == 0 {
                (amount, steps) = (amount / base, steps + 1);
            }
            (amount, steps)
        };
        match self.notation {
            _ if self.nanos == 0 => out.write_str("0"),
            Notation::Binary if self.nanos % NANOS == 0 && (self.nanos / NANOS).abs() >= 1024 => {
                let (amount, steps) = reduce(self.nanos / NANOS, 1024, BINARY_SUFFIXES.len() - 1);
                write!(out, "{amount}{}", BINARY_SUFFIXES[steps])
            }
            Notation::Exponent => match reduce(self.nanos, 1000, usize::MAX) {
                (amount, 3) => write!(out, "{amount}"),
                (amount, steps) => write!(out, "{amount}e{}", 3 * steps as i64 - 9),
            },
            _ => {
                let (amount, steps) = reduce(self.nanos, 1000, DECIMAL_SUFFIXES.len() - 1);
                write!(out, "{amount}{}", DECIMAL_SUFFIXES[steps])
            }
        }
    }
}

/// A sum keeps the notation of its first term that is not zero.
impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let notation = if self.is_zero() { other.notation } else { self.notation };
        Self { nanos: self.nanos.saturating_add(other.nanos), notation }
    }
}

impl Sub for Quantity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.add(Self { nanos: other.nanos.saturating_neg(), ..other })
    }
}

impl std::iter::Sum for Quantity {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::ZERO, Add::add)
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.nanos == other.nanos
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
        self.nanos.cmp(&other.nanos)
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
