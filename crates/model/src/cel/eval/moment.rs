//! Timestamps. They reach to the end of the year 9999, and remember the offset that they were written with.

use std::fmt;

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, datetime};

use crate::cel::error::{Outcome, fail};

const EPOCH: DateTime = datetime(1970, 1, 1, 0, 0, 0, 0);
/// The first second of the year 1, and the last of 9999.
const SECONDS: std::ops::RangeInclusive<i64> = -62_135_596_800..=253_402_300_799;
/// The calendar repeats after 400 years, which have so many seconds.
const CYCLE_SECONDS: i64 = 146_097 * 24 * 3600;
const NANOS: i128 = 1_000_000_000;

#[derive(Clone, Copy)]
pub(in crate::cel) struct Moment {
    /// Since 1970.
    pub seconds: i64,
    nanos: u32,
    /// In seconds east of UTC.
    offset: i32,
}

impl Moment {
    pub const EPOCH: Self = Self { seconds: 0, nanos: 0, offset: 0 };

    /// Reads RFC 3339 as Go does, which also takes an hour of one digit and a comma before the fraction.
    pub fn parse(text: &str) -> Option<Self> {
        let (day, rest) = text.split_once('T')?;
        let (clock, zone) = rest.split_at(rest.find(['Z', '+', '-'])?);
        let (clock, fraction) = clock.split_once(['.', ',']).unwrap_or((clock, "0"));
        let [year, month, day] = numbers(day, '-', [4..=4, 2..=2, 2..=2])?;
        let [hour, minute, second] = numbers(clock, ':', [1..=2, 2..=2, 2..=2])?;
        let day = Date::new(year, month as i8, day as i8).ok()?;
        let time = jiff::civil::Time::new(hour as i8, minute as i8, second as i8, 0).ok()?;
        if fraction.is_empty() || !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let (nanos, offset) = (format!("{fraction:0<9.9}").parse().ok()?, parse_offset(zone)?);
        let seconds = day.to_datetime(time).duration_since(EPOCH).as_secs() - i64::from(offset);
        Some(Self { seconds, nanos, offset })
    }

    pub fn as_nanos(self) -> i128 {
        i128::from(self.seconds) * NANOS + i128::from(self.nanos)
    }

    /// So much later, if that is within the years 1 to 9999.
    pub fn plus(self, nanos: i128) -> Outcome<Self> {
        let sum = self.as_nanos() + nanos;
        match i64::try_from(sum.div_euclid(NANOS)) {
            Ok(seconds) if SECONDS.contains(&seconds) => {
                Ok(Self { seconds, nanos: sum.rem_euclid(NANOS) as u32, offset: self.offset })
            }
            _ => fail("timestamp overflow"),
        }
    }

    pub fn with_offset(self, offset: i32) -> Self {
        Self { offset, ..self }
    }

    pub fn is_earliest(self) -> bool {
        self.seconds == *SECONDS.start() && self.nanos == 0
    }

    /// The year at its offset, and the rest of the date and time. The latter's own year is only one of the same kind.
    pub fn civil(self) -> (i64, DateTime) {
        let seconds = self.seconds + i64::from(self.offset);
        let time = EPOCH + SignedDuration::new(seconds.rem_euclid(CYCLE_SECONDS), self.nanos as i32);
        (i64::from(time.year()) + 400 * seconds.div_euclid(CYCLE_SECONDS), time)
    }
}

/// Numbers between separators, each with one of its allowed counts of digits.
fn numbers<const N: usize>(text: &str, by: char, digits: [std::ops::RangeInclusive<usize>; N]) -> Option<[i16; N]> {
    let (mut parts, mut numbers) = (text.split(by), [0; N]);
    for (number, digits) in numbers.iter_mut().zip(digits) {
        let part = parts.next().filter(|part| digits.contains(&part.len()) && !part.starts_with(['+', '-']))?;
        *number = part.parse().ok()?;
    }
    parts.next().is_none().then_some(numbers)
}

fn parse_offset(zone: &str) -> Option<i32> {
    if zone == "Z" {
        return Some(0);
    }
    let [hours, minutes] = numbers(zone.strip_prefix(['+', '-'])?, ':', [2..=2, 2..=2])?.map(i32::from);
    let sign = if zone.starts_with('-') { -1 } else { 1 };
    (hours <= 24 && minutes <= 60).then_some(sign * (hours * 3600 + minutes * 60))
}

impl fmt::Display for Moment {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (year, time) = self.civil();
        write!(out, "{year:04}-{:02}-{:02}T{}", time.month(), time.day(), time.time())?;
        let (sign, minutes) = (if self.offset < 0 { '-' } else { '+' }, self.offset.abs() / 60);
        if minutes == 0 { out.write_str("Z") } else { write!(out, "{sign}{:02}:{:02}", minutes / 60, minutes % 60) }
    }
}
