//! Instants and durations as Kubernetes writes them.

use std::fmt::Write;

pub use jiff::{SignedDuration, Timestamp};

use crate::{Str, Value};

/// Reads RFC 3339, and none of the looser forms of ISO 8601.
pub fn parse(text: &str) -> Option<Timestamp> {
    let (fixed, rest) = text.as_bytes().split_at_checked(19)?;
    let fits = |text: &[u8], pattern: &[u8]| {
        text.len() == pattern.len()
            && text
                .iter()
                .zip(pattern)
                .all(|(byte, wanted)| byte == wanted || (*wanted == b'0' && byte.is_ascii_digit()))
    };
    let zone = match rest {
        [b'.', digits @ ..] => &digits[digits.iter().take_while(|byte| byte.is_ascii_digit()).count()..],
        _ => rest,
    };
    let well_formed =
        fits(fixed, b"0000-00-00T00:00:00") && (zone == b"Z" || fits(zone, b"+00:00") || fits(zone, b"-00:00"));
    well_formed.then(|| text.parse().ok())?
}

/// A `Time`: UTC, in whole seconds.
pub fn format(time: Timestamp) -> Str {
    compact_str::format_compact!("{time:.0}")
}

/// A `MicroTime`: UTC, with six decimals.
pub fn format_micro(time: Timestamp) -> Str {
    compact_str::format_compact!("{time:.6}")
}

impl From<Timestamp> for Value {
    fn from(time: Timestamp) -> Self {
        Value::String(format(time))
    }
}

impl Value {
    /// The instant, if this is a `Time` or `MicroTime`.
    pub fn time(&self) -> Option<Timestamp> {
        parse(self.as_str()?)
    }
}

const UNITS: [(&str, u64); 8] = [
    ("ns", 1),
    ("us", 1_000),
    ("µs", 1_000),
    ("μs", 1_000),
    ("ms", 1_000_000),
    ("s", 1_000_000_000),
    ("m", 60_000_000_000),
    ("h", 3_600_000_000_000),
];

/// Reads a duration in Go's syntax, such as `1h30m` or `-1.5s`.
pub fn parse_duration(text: &str) -> Option<SignedDuration> {
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    if rest == "0" {
        return Some(SignedDuration::ZERO);
    }
    let mut nanos = 0i128;
    loop {
        let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
        let (number, after) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let unit = i128::from(UNITS.iter().find(|(name, _)| *name == unit)?.1);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if (whole.is_empty() && fraction.is_empty()) || fraction.contains('.') {
            return None;
        }
        let digits = |text: &str| if text.is_empty() { Some(0) } else { text.parse::<u64>().ok().map(i128::from) };
        let fraction = &fraction[..fraction.len().min(18)];
        nanos =
            nanos.checked_add(digits(whole)? * unit + digits(fraction)? * unit / 10i128.pow(fraction.len() as u32))?;
        rest = after;
        if rest.is_empty() {
            return i64::try_from(sign * nanos).ok().map(SignedDuration::from_nanos);
        }
    }
}

/// Writes a duration as Go does: `1h30m0s`, `1.5s`, `250ms`.
pub fn format_duration(duration: SignedDuration) -> String {
    let nanos = duration.as_nanos().unsigned_abs();
    let decimal = |amount: u128, places: u32| {
        let (whole, fraction) = (amount / 10u128.pow(places), amount % 10u128.pow(places));
        let text = format!("{whole}.{fraction:0width$}", width = places as usize);
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    };
    let mut out = String::from(if duration.is_negative() { "-" } else { "" });
    let minutes = nanos / 60_000_000_000;
    let seconds = || decimal(nanos % 60_000_000_000, 9);
    match nanos {
        0 => write!(out, "0s"),
        1..1_000 => write!(out, "{nanos}ns"),
        1_000..1_000_000 => write!(out, "{}µs", decimal(nanos, 3)),
        1_000_000..1_000_000_000 => write!(out, "{}ms", decimal(nanos, 6)),
        _ if minutes == 0 => write!(out, "{}s", seconds()),
        _ if minutes < 60 => write!(out, "{minutes}m{}s", seconds()),
        _ => write!(out, "{}h{}m{}s", minutes / 60, minutes % 60, seconds()),
    }
    .expect("a string accepts every write");
    out
}

/// A length of time as tables show it: `45s`, `5m30s`, `3h`, `2y45d`.
pub fn human(duration: SignedDuration) -> String {
    const MINUTE: i64 = 60;
    const HOUR: i64 = 60 * MINUTE;
    const DAY: i64 = 24 * HOUR;
    const YEAR: i64 = 365 * DAY;
    let seconds = duration.as_secs();
    let two_units = |big: i64, big_name: char, small: i64, small_name: char| match seconds % big / small {
        0 => format!("{}{big_name}", seconds / big),
        rest => format!("{}{big_name}{rest}{small_name}", seconds / big),
    };
    match seconds {
        ..-1 => "<invalid>".into(),
        _ if seconds < 2 * MINUTE => format!("{}s", seconds.max(0)),
        _ if seconds < 10 * MINUTE => two_units(MINUTE, 'm', 1, 's'),
        _ if seconds < 3 * HOUR => format!("{}m", seconds / MINUTE),
        _ if seconds < 8 * HOUR => two_units(HOUR, 'h', MINUTE, 'm'),
        _ if seconds < 2 * DAY => format!("{}h", seconds / HOUR),
        _ if seconds < 8 * DAY => two_units(DAY, 'd', HOUR, 'h'),
        _ if seconds < 2 * YEAR => format!("{}d", seconds / DAY),
        _ if seconds < 8 * YEAR => two_units(YEAR, 'y', DAY, 'd'),
        _ => format!("{}y", seconds / YEAR),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn instants_are_rfc_3339_only() {
        let time = parse("2025-01-02T04:04:05.678+01:00").unwrap();
        assert_eq!([format(time), format_micro(time)], ["2025-01-02T03:04:05Z", "2025-01-02T03:04:05.678000Z"]);
        for text in ["", "2025-01-02", "2025-01-02 03:04:05Z", "2025-01-02T03:04:05", "2025-02-30T03:04:05Z"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }

    #[test]
    fn durations_read_and_print_as_in_go() {
        for (text, printed) in
            [("0", "0s"), ("90m", "1h30m0s"), ("-1.5s", "-1.5s"), (".25ms", "250µs"), ("1m10s", "1m10s")]
        {
            assert_eq!(format_duration(parse_duration(text).unwrap()), printed);
        }
        for text in ["", "1", "s", "1d", "1..2s", "1s ", "9999999h"] {
            assert_eq!(parse_duration(text), None, "{text}");
        }
    }

    #[test]
    fn ages_lose_precision_as_they_grow() {
        let ages = [-5, -1, 119, 330, 600, 12_600, 172_800, 180_000, 70_000_000];
        let shown = ages.map(|seconds| human(SignedDuration::from_secs(seconds)));
        assert_eq!(shown, ["<invalid>", "0s", "119s", "5m30s", "10m", "3h30m", "2d", "2d2h", "2y80d"]);
    }
}
