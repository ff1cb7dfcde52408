//! Instants and durations as Kubernetes writes them.

use std::fmt::Write;

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::Offset;
pub use jiff::{SignedDuration, Timestamp};

use crate::{Str, Value};

const EPOCH: DateTime = jiff::civil::datetime(1970, 1, 1, 0, 0, 0, 0);

/// Any instant of the years 0 to 9999. A [`Timestamp`] ends 26 hours earlier, and `9999-12-31` is a usual way to say
/// "never".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(DateTime);

impl Moment {
    /// Reads RFC 3339 as Go does, and none of the looser forms of ISO 8601.
    pub fn parse(text: &str) -> Option<Self> {
        let (date, time) = text.split_once('T')?;
        let (hour, time) = time.split_once(':')?;
        let (minute, time) = time.split_once(':')?;
        let (second, rest) = time.split_at_checked(2)?;
        let (fraction, zone) = match rest.strip_prefix(['.', ',']) {
            Some(rest) => rest.split_at(rest.find(|it: char| !it.is_ascii_digit()).filter(|length| *length > 0)?),
            None => ("", rest),
        };
        let digits = fraction.bytes().chain(std::iter::repeat(b'0')).take(9);
        let nanos = digits.fold(0, |sum, digit| sum * 10 + i32::from(digit - b'0'));

        let hour = number(hour, 2).or(number(hour, 1))?;
        let minute = number(minute, 2)?;
        let second = number(second, 2)?;
        let local = parse_date(date)?.to_datetime(Time::new(hour as i8, minute as i8, second as i8, nanos).ok()?);
        if zone == "Z" {
            return Some(Self(local));
        }
        let (hours, minutes) = zone.strip_prefix(['+', '-'])?.split_once(':')?;
        let hours = number(hours, 2).filter(|it| *it <= 24)?;
        let minutes = number(minutes, 2).filter(|it| *it <= 60)?;
        let ahead = i64::from(hours * 60 + minutes) * if zone.starts_with('-') { -60 } else { 60 };
        Self::after_1970(Self(local).since_1970() - SignedDuration::from_secs(ahead))
    }

    /// The instant so long after the start of 1970, or before it.
    pub fn after_1970(since: SignedDuration) -> Option<Self> {
        EPOCH.checked_add(since).ok().filter(|time| time.year() >= 0).map(Self)
    }

    /// How long after the start of 1970 it is.
    pub fn since_1970(self) -> SignedDuration {
        self.0.duration_since(EPOCH)
    }

    /// In UTC: a `Time` has no decimals, and a `MicroTime` six.
    pub fn format(self, decimals: usize) -> Str {
        compact_str::format_compact!("{:.decimals$}Z", self.0)
    }
}

/// Reads a date such as `2025-01-02`.
pub fn parse_date(text: &str) -> Option<Date> {
    let (year, rest) = text.split_once('-')?;
    let (month, day) = rest.split_once('-')?;
    Date::new(number(year, 4)?, number(month, 2)? as i8, number(day, 2)? as i8).ok()
}

fn number(text: &str, digits: usize) -> Option<i16> {
    (text.len() == digits && text.bytes().all(|byte| byte.is_ascii_digit())).then(|| text.parse().ok())?
}

/// Reads a [`Moment`] to compare it with the clock. The last hours of 9999 all read as the last timestamp.
pub fn parse(text: &str) -> Option<Timestamp> {
    Moment::parse(text).map(|moment| Offset::UTC.to_timestamp(moment.0).unwrap_or(Timestamp::MAX))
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
        let whole = amount / 10u128.pow(places);
        let fraction = amount % 10u128.pow(places);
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
    fn the_last_day_of_9999_is_kept_whole() {
        let never = Moment::parse("9999-12-31T23:59:59.999999999Z").unwrap();
        assert_eq!([never.format(0), never.format(6)], ["9999-12-31T23:59:59Z", "9999-12-31T23:59:59.999999Z"]);
        assert_eq!(Moment::after_1970(never.since_1970()), Some(never));
        assert_eq!(parse("9999-12-31T23:59:59Z"), Some(Timestamp::MAX));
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
