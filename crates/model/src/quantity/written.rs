//! The spelling of a quantity: a decimal number and a suffix.

/// How many digits a quantity may have. Arithmetic on them takes quadratic time.
pub(super) const MAX_DIGITS: usize = 4096;

pub(super) const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
pub(super) const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Notation {
    #[default]
    Decimal,
    Binary,
    Exponent,
}

/// Why a text is no quantity, in Kubernetes' words.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum QuantityError {
    /// It is not a number with some letters after it.
    #[error("quantities must match the regular expression '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'")]
    Form,
    /// It has no digits, or too many.
    #[error("unable to parse numeric part of quantity")]
    Number,
    /// Its letters are no unit.
    #[error("unable to parse quantity's suffix")]
    Suffix,
}

pub(super) struct WrittenQuantity<'a> {
    pub is_negative: bool,
    /// Without leading zeros.
    whole: &'a str,
    fraction: &'a str,
    pub notation: Notation,
    /// The power of two or of ten that the suffix stands for.
    power: i64,
}

impl<'a> WrittenQuantity<'a> {
    pub fn read(text: &'a str) -> Result<Self, QuantityError> {
        let (whole, rest) = split_digits(text.strip_prefix(['-', '+']).unwrap_or(text));
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        if text.is_empty() {
            return Err(QuantityError::Form);
        }
        let (notation, power) = read_suffix(suffix).ok_or_else(|| suffix_error(suffix))?;
        let written = Self {
            is_negative: text.starts_with('-'),
            whole: whole.trim_start_matches('0'),
            fraction,
            notation,
            power,
        };
        match whole.len() + fraction.len() {
            0 if !written.is_compact() => Err(QuantityError::Number),
            ..=MAX_DIGITS => Ok(written),
            _ => Err(QuantityError::Number),
        }
    }

    /// The amount is these digits, times two to the [`Self::shift`], times ten to the [`Self::exponent`].
    pub fn digits(&self) -> impl DoubleEndedIterator<Item = u8> {
        self.whole.bytes().chain(self.fraction.bytes()).map(|digit| digit - b'0')
    }

    pub fn shift(&self) -> u32 {
        if self.notation == Notation::Binary { self.power as u32 } else { 0 }
    }

    pub fn exponent(&self) -> i64 {
        let power = if self.notation == Notation::Binary { 0 } else { self.power };
        power - self.fraction.len() as i64
    }

    /// Whether Kubernetes holds the amount in 64 bits and a scale. It then treats it a little differently.
    pub fn is_compact(&self) -> bool {
        let whole = self.whole.len().max(1);
        match self.notation {
            Notation::Binary => self.fraction.is_empty() && whole + 3 * self.shift() as usize / 10 <= 14,
            _ => whole + self.fraction.len() <= 18 && self.exponent() >= -9,
        }
    }

    /// Whether Kubernetes takes this spelling for the canonical one and keeps it, as it does `1.125`, `+1` and `1E3`.
    pub fn is_kept(&self) -> bool {
        let last_three = self.digits().rev().zip([1, 10, 100]).map(|(digit, weight)| u32::from(digit) * weight);
        let last_three: u32 = last_three.sum();
        self.is_compact()
            && match self.notation {
                Notation::Binary => !last_three.is_multiple_of(8),
                _ => self.exponent() % 3 == 0 && last_three != 0 && !self.whole.is_empty(),
            }
    }
}

pub(super) fn split_digits(text: &str) -> (&str, &str) {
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

fn suffix_error(suffix: &str) -> QuantityError {
    let number = suffix.trim_start_matches(|letter| "eEinumkKMGTP".contains(letter));
    match split_digits(number.strip_prefix(['-', '+']).unwrap_or(number)) {
        (_, "") => QuantityError::Suffix,
        _ => QuantityError::Form,
    }
}
