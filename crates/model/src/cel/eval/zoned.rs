//! Timestamps. They reach to the end of the year 9999, and remember the offset that they were written with.

use std::fmt;

use jiff::SignedDuration;
use jiff::civil::{DateTime, datetime};

use crate::cel::error::{EvalResult, fail};
use crate::time::Moment;

const EPOCH: DateTime = datetime(1970, 1, 1, 0, 0, 0, 0);
/// The first second of the year 1, and the last of 9999.
const SECONDS: std::ops::RangeInclusive<i64> = -62_135_596_800..=253_402_300_799;
/// The calendar repeats after 400 years, which have so many seconds.
const CYCLE_SECONDS: i64 = 146_097 * 24 * 3600;
const NANOS: i128 = 1_000_000_000;

#[derive(Clone, Copy)]
pub(in crate::cel) struct Zoned {
    /// Since 1970.
    pub seconds: i64,
    nanos: u32,
    /// In seconds east of UTC.
    offset: i32,
}

impl Zoned {
    pub const EPOCH: Self = Self { seconds: 0, nanos: 0, offset: 0 };

    /// Reads RFC 3339.
    pub fn parse(text: &str) -> Option<Self> {
        let (local, zone) = text.split_at(text.rfind(['Z', '+', '-'])?);
        let since = Moment::parse(&format!("{local}Z"))?.since_1970().as_nanos();
        let offset = parse_offset(zone)?;
        let seconds = since.div_euclid(NANOS) as i64 - i64::from(offset);
        Some(Self { seconds, nanos: since.rem_euclid(NANOS) as u32, offset })
    }

    pub fn as_nanos(self) -> i128 {
        i128::from(self.seconds) * NANOS + i128::from(self.nanos)
    }

    /// The timestamp `nanos` later, if that is within the years 1 to 9999.
    pub fn plus(self, nanos: i128) -> EvalResult<Self> {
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

    /// The year at its offset, and the rest of the date and time. The `DateTime` has a stand-in year with the same
    /// calendar.
    pub fn civil(self) -> (i64, DateTime) {
        let seconds = self.seconds + i64::from(self.offset);
        let time = EPOCH + SignedDuration::new(seconds.rem_euclid(CYCLE_SECONDS), self.nanos as i32);
        (i64::from(time.year()) + 400 * seconds.div_euclid(CYCLE_SECONDS), time)
    }
}

/// The seconds that a zone such as `+02:00` is ahead of UTC.
fn parse_offset(zone: &str) -> Option<i32> {
    let start = Moment::parse(&format!("1970-01-01T00:00:00{zone}"))?;
    (-start.since_1970().as_secs()).try_into().ok()
}

impl fmt::Display for Zoned {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (year, time) = self.civil();
        write!(out, "{year:04}-{:02}-{:02}T{}", time.month(), time.day(), time.time())?;
        let sign = if self.offset < 0 { '-' } else { '+' };
        let minutes = self.offset.abs() / 60;
        if minutes == 0 { out.write_str("Z") } else { write!(out, "{sign}{:02}:{:02}", minutes / 60, minutes % 60) }
    }
}
