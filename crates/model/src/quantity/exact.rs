//! Quantities of any size, for where one is written down or compared by a rule.

use std::cmp::Ordering;
use std::fmt;

use num_bigint::{BigInt, BigUint, Sign};

use super::written::{BINARY_SUFFIXES, DECIMAL_SUFFIXES, MAX_DIGITS, Notation, QuantityError, WrittenQuantity};

/// The exponent of the smallest amount, `1n`.
const NANO: i64 = -9;

/// An amount with all its digits, to nine decimals. It prints in the canonical form of the notation that it was written
/// in.
#[derive(Clone, Debug)]
pub struct ExactQuantity {
    /// The amount is this times ten to the `exponent`.
    pub(super) mantissa: BigInt,
    pub(super) exponent: i64,
    pub(super) notation: Notation,
    /// See [`WrittenQuantity::is_compact`].
    pub(super) is_compact: bool,
}

fn power_of_ten(exponent: i64) -> BigUint {
    BigUint::from(10u8).pow(exponent as u32)
}

impl ExactQuantity {
    /// Reads a quantity, rounding away from zero beyond nine decimals.
    pub fn parse(text: &str) -> Result<Self, QuantityError> {
        WrittenQuantity::read(text).map(|written| Self::from_written(&written))
    }

    pub(super) fn from_written(written: &WrittenQuantity<'_>) -> Self {
        let digits: Vec<u8> = written.digits().collect();
        crate::effort::spend(digits.len() * (10 + digits.len() / 16));
        let mut magnitude = BigUint::from_radix_be(&digits, 10).unwrap_or_default() << written.shift();
        let mut exponent = written.exponent();
        if exponent < NANO {
            // A divisor with more digits than the amount rounds it to `1n`, however many more.
            let divisor = power_of_ten((NANO - exponent).min(digits.len() as i64 + 20));
            (magnitude, exponent) = ((magnitude + &divisor - 1u8) / divisor, NANO);
        }
        let mut notation = written.notation;
        if notation == Notation::Binary {
            let one = power_of_ten(-exponent);
            if magnitude > &one * i64::MAX.unsigned_abs() {
                (magnitude, exponent) = (i64::MAX.unsigned_abs().into(), 0);
            } else if magnitude < one {
                notation = Notation::Decimal;
            }
        }
        let mantissa = BigInt::from_biguint(if written.is_negative { Sign::Minus } else { Sign::Plus }, magnitude);
        Self { mantissa, exponent, notation, is_compact: written.is_compact() }
    }

    /// A whole number of units.
    pub fn whole(units: i64) -> Self {
        Self { mantissa: units.into(), exponent: 0, notation: Notation::Decimal, is_compact: true }
    }

    /// How it compares with zero.
    pub fn sign(&self) -> Ordering {
        self.mantissa.sign().cmp(&Sign::NoSign)
    }

    /// About how many digits it takes to work with it, zeros included.
    pub fn digits(&self) -> usize {
        self.held_digits() + self.exponent.clamp(0, 2 * MAX_DIGITS as i64) as usize
    }

    fn held_digits(&self) -> usize {
        self.mantissa.bits() as usize * 3 / 10
    }

    /// The amount, if Kubernetes holds it as an integer of 64 bits. It does not for `1.5Gi` or `1000m`.
    pub fn as_int(&self) -> Option<i64> {
        if !self.is_compact || self.exponent < 0 {
            return None;
        }
        i64::try_from(self.at_exponent(0)?).ok()
    }

    /// A float near to it, or an infinity.
    pub fn as_float(&self) -> f64 {
        let float = |text: String| text.parse::<f64>().unwrap_or_default();
        // These are the steps of Kubernetes, whose rounding a rule can see.
        let nanos = if self.is_compact || self.sign().is_eq() { None } else { self.at_exponent(NANO) };
        let (mantissa, exponent) = nanos.as_ref().map_or((&self.mantissa, self.exponent), |nanos| (nanos, NANO));
        let factor = match exponent {
            ..0 => 1.0 / float(format!("1e{}", -exponent)),
            _ => float(format!("1e{}", exponent - exponent % 32)) * float(format!("1e{}", exponent % 32)),
        };
        float(mantissa.to_string()) * factor
    }

    /// The sum, in the notation of its first term that is not zero. Nothing if it would have too many digits.
    pub fn checked_add(&self, other: &Self) -> Option<Self> {
        let is_compact = self.is_compact && other.is_compact;
        if other.sign().is_eq() {
            return Some(Self { is_compact, ..self.clone() });
        }
        if self.sign().is_eq() {
            return Some(Self { is_compact, ..other.clone() });
        }
        let exponent = self.exponent.min(other.exponent);
        let left = self.at_exponent(exponent)?;
        let right = other.at_exponent(exponent)?;
        let mantissa = &left + &right;
        let is_compact = is_compact && [&left, &right, &mantissa].into_iter().all(|it| i64::try_from(it).is_ok());
        Some(Self { mantissa, exponent, notation: self.notation, is_compact })
    }

    /// The difference, in the notation of its first term that is not zero. `None` if it would have too many digits.
    pub fn checked_sub(&self, other: &Self) -> Option<Self> {
        self.checked_add(&Self { mantissa: -&other.mantissa, ..other.clone() })
    }

    /// The mantissa when the amount is written with this exponent, which is no higher than its own. `None` if that
    /// takes twice the digits that a quantity may have.
    fn at_exponent(&self, exponent: i64) -> Option<BigInt> {
        let zeros = self.exponent - exponent;
        if self.sign().is_eq() || zeros == 0 {
            return Some(self.mantissa.clone());
        }
        let digits = self.held_digits() as i64 + zeros;
        (digits <= 2 * MAX_DIGITS as i64).then(|| {
            crate::effort::spend(digits as usize * 10);
            &self.mantissa * BigInt::from(power_of_ten(zeros))
        })
    }
}

impl fmt::Display for ExactQuantity {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.sign().is_eq() {
            return out.write_str("0");
        }
        let all_digits = self.mantissa.to_string();
        let digits = all_digits.trim_end_matches('0');
        let exponent = self.exponent + (all_digits.len() - digits.len()) as i64;
        let padded = |to: i64| format!("{digits}{}", "0".repeat((exponent - to) as usize));

        if self.notation == Notation::Binary
            && (0..38).contains(&exponent)
            && let Ok(units) = padded(0).parse::<i128>()
            && units.unsigned_abs() >= 1024
        {
            let steps = (units.trailing_zeros() as usize / 10).min(BINARY_SUFFIXES.len() - 1);
            return write!(out, "{}{}", units >> (10 * steps), BINARY_SUFFIXES[steps]);
        }
        let thousands = exponent - exponent.rem_euclid(3);
        let step = (thousands - NANO) as usize / 3;
        match DECIMAL_SUFFIXES.get(step) {
            Some(suffix) if self.notation != Notation::Exponent || thousands == 0 => {
                write!(out, "{}{suffix}", padded(thousands))
            }
            // Kubernetes has no suffix above `E`, and prints `1000E` as `1`.
            None if self.notation != Notation::Exponent && exponent <= 38 => write!(out, "{}E", padded(18)),
            _ => write!(out, "{}e{thousands}", padded(thousands)),
        }
    }
}

impl PartialEq for ExactQuantity {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for ExactQuantity {}

impl PartialOrd for ExactQuantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for ExactQuantity {
    fn cmp(&self, other: &Self) -> Ordering {
        let exponent = self.exponent.min(other.exponent);
        match (self.at_exponent(exponent), other.at_exponent(exponent)) {
            (Some(left), Some(right)) => left.cmp(&right),
            // An amount that has too many digits is further from zero than any that has not.
            (None, _) => self.sign(),
            (_, None) => other.sign().reverse(),
        }
    }
}
