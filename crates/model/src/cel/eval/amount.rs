//! Quantities as CEL has them.

use crate::Quantity;

const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
/// The binary suffixes, each with the most digits that may stand before it in a short quantity.
const BINARY_SUFFIXES: [(&str, usize); 4] = [("Ki", 11), ("Mi", 8), ("Gi", 5), ("Ti", 2)];
const MAX_SHORT_DIGITS: usize = 18;

pub(in crate::cel) struct Amount {
    pub quantity: Quantity,
    /// Kubernetes holds a short quantity as digits and a power of ten. Only such a one can be an integer there, and
    /// only if the power is not negative: `1.5Gi` and `1000m` are none.
    short: Option<Short>,
    /// Kubernetes cannot compare a quantity with a sum or a difference on the right of `==`.
    pub is_computed: bool,
}

#[derive(Clone, Copy)]
struct Short {
    digits: i64,
    power: i32,
}

impl Amount {
    /// `quantity` is what was read from `text`.
    pub fn new(quantity: Quantity, text: &str) -> Self {
        Self { quantity, short: Short::parse(text), is_computed: false }
    }

    pub fn whole(units: i64) -> Self {
        Self { quantity: Quantity::whole(units), short: Some(Short { digits: units, power: 0 }), is_computed: false }
    }

    pub fn plus(&self, other: &Self) -> Self {
        let short = self.short.zip(other.short).and_then(|(left, right)| left.plus(right));
        Self { quantity: self.quantity + other.quantity, short, is_computed: true }
    }

    pub fn minus(&self, other: &Self) -> Self {
        let negated = other.short.and_then(|short| Some(Short { digits: short.digits.checked_neg()?, ..short }));
        let short = self.short.zip(negated).and_then(|(left, right)| left.plus(right));
        Self { quantity: self.quantity - other.quantity, short, is_computed: true }
    }

    pub fn as_int(&self) -> Option<i64> {
        self.short?.digits_at(0)
    }

    /// With the rounding of Kubernetes' one multiplication, by which `9m` is a little more than 0.009.
    pub fn as_float(&self) -> f64 {
        let ten_to = |power: i32| format!("1e{}", power.unsigned_abs()).parse().unwrap_or(f64::INFINITY);
        match self.short {
            Some(Short { digits, power }) if power < 0 => digits as f64 * (1.0 / ten_to(power)),
            Some(Short { digits, power }) => digits as f64 * ten_to(power),
            None => self.quantity.as_float(),
        }
    }
}

impl Short {
    fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let suffix = unsigned.trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
        let number = &unsigned[..unsigned.len() - suffix.len()];
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let whole = Some(whole.trim_start_matches('0')).filter(|whole| !whole.is_empty()).unwrap_or("0");
        if whole.len() + fraction.len() > MAX_SHORT_DIGITS {
            return None;
        }
        let digits = [whole, fraction].concat().parse::<i64>().ok()? * if text.starts_with('-') { -1 } else { 1 };

        if let Some(step) = BINARY_SUFFIXES.iter().position(|(known, _)| *known == suffix) {
            let is_short = fraction.is_empty() && whole.len() <= BINARY_SUFFIXES[step].1;
            return is_short.then(|| Self { digits: digits << (10 * (step + 1)), power: 0 });
        }
        let power = match DECIMAL_SUFFIXES.iter().position(|known| *known == suffix) {
            Some(step) => 3 * step as i32 - 9,
            None => suffix.strip_prefix(['e', 'E'])?.parse().ok()?,
        };
        let power = power.checked_sub(fraction.len() as i32).filter(|power| *power >= -9)?;
        Some(Self { digits, power })
    }

    /// The digits for a power that is not above its own.
    fn digits_at(self, power: i32) -> Option<i64> {
        let shift = self.power.checked_sub(power)?.try_into().ok()?;
        if self.digits == 0 { Some(0) } else { self.digits.checked_mul(10i64.checked_pow(shift)?) }
    }

    fn plus(self, other: Self) -> Option<Self> {
        let power = self.power.min(other.power);
        match (self.digits, other.digits) {
            (_, 0) => Some(self),
            (0, _) => Some(other),
            _ => Some(Self { digits: self.digits_at(power)?.checked_add(other.digits_at(power)?)?, power }),
        }
    }
}
