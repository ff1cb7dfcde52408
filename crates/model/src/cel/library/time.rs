//! Timestamps and durations.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::conversions::unconvertible;
use super::cost::UNIT;
use super::strings::quoted;
use super::{Function, function};
use crate::cel::budget::Meter;
use crate::cel::error::{EvalError, EvalResult, fail};
use crate::cel::eval::{Val, Zoned};
use crate::time;

const MILLISECOND: i64 = 1_000_000;
const SECOND: i64 = 1000 * MILLISECOND;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
/// The work of loading the rules of a named zone.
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
            Ok(Val::Int(of_time(civil(args, meter)?.1).into()))
        })
    };
}

pub(super) const FUNCTIONS: &[Function] = &[
    function("timestamp(T) timestamp for timestamp int string", UNIT, |args, meter| {
        meter.step(args[0].size())?;
        let time = match args[0] {
            Val::Timestamp(time) => Ok(time),
            Val::Int(seconds) => Zoned::EPOCH.plus(i128::from(seconds) * i128::from(SECOND)),
            _ => {
                Zoned::parse(args[0].str()?).map_or_else(|| unconvertible("google.protobuf.Timestamp"), |it| it.plus(0))
            }
        };
        time.map(Val::Timestamp)
    }),
    function("duration(T) duration for duration int string", UNIT, |args, meter| {
        meter.step(args[0].size())?;
        match args[0] {
            Val::Duration(nanos) => Ok(Val::Duration(nanos)),
            Val::Int(_) if meter.since(crate::Release::V1_37) => fail("no such overload: duration(int)"),
            // Before that, Kubernetes declares this overload, but does not implement it.
            Val::Int(_) => fail("type conversion error from 'int' to 'google.protobuf.Duration'"),
            _ => parse_duration(args[0].str()?).map_or_else(|| unconvertible("google.protobuf.Duration"), Ok),
        }
    }),
    function("timestamp getFullYear() int; timestamp getFullYear(string) int", UNIT, |args, meter| {
        Ok(Val::Int(civil(args, meter)?.0))
    }),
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

fn count<'a>(duration: &Val<'a>, unit: i64) -> EvalResult<Val<'a>> {
    if let Val::Duration(nanos) = duration { Ok(Val::Int(nanos / unit)) } else { Err(EvalError::NoSuchOverload) }
}

fn civil(args: &[Val<'_>], meter: &mut Meter) -> EvalResult<(i64, DateTime)> {
    let Val::Timestamp(time) = args[0] else { return Err(EvalError::NoSuchOverload) };
    let zone = args.get(1).map_or(Ok(""), Val::str)?;
    meter.step(zone.len())?;
    let offset = match zone.split_once(':') {
        Some((hours, minutes)) => {
            let hours = number(hours)? * 60;
            let minutes = number(minutes)?;
            60 * if zone.starts_with('-') { hours - minutes } else { hours + minutes }
        }
        None if ["", "Local"].contains(&zone) => 0,
        None => {
            meter.spend(ZONE_COST)?;
            let rules = TimeZone::get(zone).ok().filter(|rules| rules.iana_name() == Some(zone));
            let Some(rules) = rules else { return fail(format_args!("unknown time zone {zone}")) };
            rules.to_offset(Timestamp::from_second(time.seconds).unwrap_or(Timestamp::MAX)).seconds()
        }
    };
    Ok(time.with_offset(offset).civil())
}

fn number(text: &str) -> EvalResult<i32> {
    text.parse::<i16>()
        .map(i32::from)
        .or_else(|_| fail(format_args!("strconv.Atoi: parsing {}: invalid syntax", quoted(text))))
}

fn parse_duration(text: &str) -> Option<Val<'static>> {
    time::parse_duration(text)?.as_nanos().try_into().ok().map(Val::Duration)
}

/// Reads a field of format `date` or `date-time`. The latter is in UTC if it has no offset.
pub(in crate::cel) fn from_field(text: &str) -> EvalResult<Val<'static>> {
    let completed = |end: &str| Zoned::parse(&format!("{text}{end}"));
    match Zoned::parse(text).or_else(|| completed("T00:00:00Z")).or_else(|| completed("Z")) {
        Some(time) => Ok(Val::Timestamp(time)),
        None => fail(format_args!("Invalid date-time formatted string {text}: parsing time {}", quoted(text))),
    }
}

/// Reads a field of format `duration`.
pub(in crate::cel) fn duration_from_field(text: &str) -> EvalResult<Val<'static>> {
    let duration = parse_duration(text).or_else(|| worded_duration(text).map(Val::Duration));
    duration.map_or_else(|| fail(format_args!("Invalid duration {text}: unable to parse {text} as duration")), Ok)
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
