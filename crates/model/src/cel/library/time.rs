//! Timestamps and durations.

use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};

use super::cost::UNIT;
use super::{Function, function};
use crate::cel::budget::Meter;
use crate::cel::error::{EvalError, Outcome, fail};
use crate::cel::eval::Val;
use crate::time::{self, Timestamp};

const MILLISECOND: i64 = 1_000_000;
const SECOND: i64 = 1000 * MILLISECOND;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
/// The start of the year 1, in seconds.
const EARLIEST: i64 = -62_135_596_800;
/// What it costs to load the rules of a named zone.
const ZONE_COST: u64 = 20;

/// The units of the `duration` format, which may also be written as in `3 days`: their abbreviations, the start of
/// their full name and their length.
const UNITS: [(&[&str], &str, i64); 8] = [
    (&["ns"], "nano", 1),
    (&["us", "µs"], "micro", 1000),
    (&["ms"], "milli", MILLISECOND),
    (&["s"], "sec", SECOND),
    (&["m"], "min", MINUTE),
    (&["h", "hr"], "hour", HOUR),
    (&["d"], "day", 24 * HOUR),
    (&["w", "wk"], "week", 7 * 24 * HOUR),
];

/// A method that gives a part of a timestamp, in UTC or in a zone.
macro_rules! part {
    ($name:literal, $of_time:expr) => {
        function(concat!("timestamp ", $name, "() int; timestamp ", $name, "(string) int"), UNIT, |args, meter| {
            let of_time: fn(DateTime) -> i16 = $of_time;
            Ok(Val::Int(of_time(civil(args, meter)?).into()))
        })
    };
}

pub(super) const FUNCTIONS: &[Function] = &[
    function("timestamp(T) timestamp for timestamp int string", UNIT, |args, meter| match &args[0] {
        Val::Timestamp(_) => Ok(args[0].clone()),
        Val::Int(seconds) => from_nanos(i128::from(*seconds) * i128::from(SECOND)),
        text => meter.step(text.size()).and_then(|()| parse(text.str()?)),
    }),
    function("duration(T) duration for duration string", UNIT, |args, meter| match &args[0] {
        Val::Duration(nanos) => Ok(Val::Duration(*nanos)),
        text => meter.step(text.size()).and_then(|()| parse_duration(text.str()?)),
    }),
    part!("getFullYear", |time| time.year()),
    part!("getMonth", |time| i16::from(time.month()) - 1),
    part!("getDayOfYear", |time| time.day_of_year() - 1),
    part!("getDayOfMonth", |time| i16::from(time.day()) - 1),
    part!("getDate", |time| time.day().into()),
    part!("getDayOfWeek", |time| time.weekday().to_sunday_zero_offset().into()),
    part!("getHours", |time| time.hour().into()),
    part!("getMinutes", |time| time.minute().into()),
    part!("getSeconds", |time| time.second().into()),
    part!("getMilliseconds", |time| time.millisecond()),
    function("duration getHours() int", UNIT, |args, _| count(&args[0], HOUR)),
    function("duration getMinutes() int", UNIT, |args, _| count(&args[0], MINUTE)),
    function("duration getSeconds() int", UNIT, |args, _| count(&args[0], SECOND)),
    function("duration getMilliseconds() int", UNIT, |args, _| count(&args[0], MILLISECOND)),
];

fn count<'a>(duration: &Val<'a>, unit: i64) -> Outcome<Val<'a>> {
    if let Val::Duration(nanos) = duration { Ok(Val::Int(nanos / unit)) } else { Err(EvalError::NoSuchOverload) }
}

fn civil(args: &[Val<'_>], meter: &mut Meter) -> Outcome<DateTime> {
    let Val::Timestamp(time) = args[0] else { return Err(EvalError::NoSuchOverload) };
    let name = args.get(1).map_or(Ok(""), Val::str)?;
    let zone = match name.split_once(':') {
        _ if name.is_empty() => Some(TimeZone::UTC),
        Some((hours, minutes)) => {
            hours.parse::<i8>().ok().zip(minutes.parse::<u8>().ok()).and_then(|(hours, minutes)| {
                let seconds = i32::from(hours).abs() * 3600 + i32::from(minutes) * 60;
                Offset::from_seconds(if name.starts_with('-') { -seconds } else { seconds }).ok().map(TimeZone::fixed)
            })
        }
        None => meter.spend(ZONE_COST).map(|()| TimeZone::get(name).ok())?,
    };
    zone.map_or_else(|| fail(format_args!("unknown time zone {name}")), |zone| Ok(zone.to_datetime(time)))
}

pub(super) fn from_nanos(nanos: i128) -> Outcome<Val<'static>> {
    let seconds = i64::try_from(nanos.div_euclid(SECOND.into())).ok().filter(|seconds| *seconds >= EARLIEST);
    let time = seconds.and_then(|seconds| Timestamp::new(seconds, nanos.rem_euclid(SECOND.into()) as i32).ok());
    time.map_or_else(|| fail("timestamp overflow"), |time| Ok(Val::Timestamp(time)))
}

fn parse(text: &str) -> Outcome<Val<'static>> {
    time::parse(text).map_or_else(|| fail("expected a time as in RFC 3339"), |time| from_nanos(time.as_nanosecond()))
}

fn parse_duration(text: &str) -> Outcome<Val<'static>> {
    let nanos = time::parse_duration(text).and_then(|duration| duration.as_nanos().try_into().ok());
    nanos.map_or_else(|| fail("expected a duration such as 1h30m"), |nanos| Ok(Val::Duration(nanos)))
}

/// Reads a field of format `date` or `date-time`.
pub(in crate::cel) fn from_field(text: &str) -> Outcome<Val<'static>> {
    if text.len() == "2000-01-01".len() { parse(&format!("{text}T00:00:00Z")) } else { parse(text) }
}

/// Reads a field of format `duration`.
pub(in crate::cel) fn duration_from_field(text: &str) -> Outcome<Val<'static>> {
    parse_duration(text).or_else(|error| worded_duration(text).map(Val::Duration).ok_or(error))
}

fn worded_duration(mut text: &str) -> Option<i64> {
    let mut total = None;
    while let Some(start) = text.find(|character: char| character.is_ascii_digit()) {
        let after = text[start..].trim_start_matches(|character: char| character.is_ascii_digit());
        let amount: i64 = text[start..text.len() - after.len()].parse().ok()?;
        let after = after.trim_start();
        text = after.trim_start_matches(char::is_alphabetic);
        let word = after[..after.len() - text.len()].to_lowercase();
        if let Some((.., unit)) =
            UNITS.iter().find(|(short, long, _)| short.contains(&&*word) || word.starts_with(long))
        {
            total = Some(amount.checked_mul(*unit)?.checked_add(total.unwrap_or(0))?);
        }
    }
    total
}

pub(in crate::cel) fn seconds(nanos: i64) -> f64 {
    (nanos / SECOND) as f64 + (nanos % SECOND) as f64 / SECOND as f64
}
