//! When a CronJob runs.

mod syntax;
#[cfg(test)]
mod tests;

use jiff::civil::Date;
use jiff::tz::{AmbiguousOffset, TimeZone};
use roadstead_model::time::{SignedDuration, Timestamp};

/// How far ahead a schedule is searched. The rarest day, 29 February, can be eight years away.
const MAX_DAYS_AHEAD: usize = 8 * 366;

/// The `schedule` of a CronJob: five cron fields, a shorthand such as `@daily`, or `@every` and a duration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Schedule(Recurrence);

/// A schedule that cannot be read.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ScheduleError(String);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Recurrence {
    Every { seconds: i64 },
    Calendar(Calendar),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Calendar {
    minutes: Field,
    hours: Field,
    days: Field,
    months: Field,
    weekdays: Field,
}

/// The values that one cron field allows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Field {
    bits: u64,
    /// Whether it was written with a wildcard, which `1-31` is not.
    is_wildcard: bool,
}

impl Schedule {
    /// Reads a schedule. As in Kubernetes, it may not name a time zone.
    pub fn parse(text: &str) -> Result<Self, ScheduleError> {
        syntax::parse(text).map(Self).map_err(ScheduleError)
    }

    /// The first run after `time`, unless there is none, as for 30 February.
    ///
    /// A time of day that the clocks skip in `zone` has no run, and one that they repeat has two.
    pub fn next_after(&self, time: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        match self.0 {
            Recurrence::Every { seconds } => Timestamp::from_second(time.as_second().checked_add(seconds)?).ok(),
            Recurrence::Calendar(calendar) => {
                let days = zone.to_datetime(time).date().series(jiff::Span::new().days(1)).take(MAX_DAYS_AHEAD);
                days.filter(|day| calendar.includes(*day)).find_map(|day| calendar.first_run(day, time, zone))
            }
        }
    }
}

impl Calendar {
    /// When both the day of the month and the day of the week are restricted, either one will do.
    fn includes(&self, day: Date) -> bool {
        let by_date = self.days.has(day.day());
        let by_weekday = self.weekdays.has(day.weekday().to_sunday_zero_offset());
        let needs_both = self.days.is_wildcard || self.weekdays.is_wildcard;
        self.months.has(day.month()) && if needs_both { by_date && by_weekday } else { by_date || by_weekday }
    }

    fn first_run(&self, day: Date, after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        // The order of the clock is not that of time where an hour repeats, so every run of the day is a candidate.
        let clock =
            self.hours.values().flat_map(|hour| self.minutes.values().map(move |minute| day.at(hour, minute, 0, 0)));
        let instants = clock.flat_map(|local| {
            let offsets = match zone.to_ambiguous_timestamp(local).offset() {
                AmbiguousOffset::Unambiguous { offset } => [Some(offset), None],
                AmbiguousOffset::Fold { before, after } => [Some(before), Some(after)],
                AmbiguousOffset::Gap { .. } => [None, None],
            };
            offsets.into_iter().filter_map(move |offset| offset?.to_timestamp(local).ok())
        });
        instants.filter(|instant| *instant > after).min()
    }
}

impl Field {
    fn has(self, value: i8) -> bool {
        self.bits >> value & 1 == 1
    }

    fn values(self) -> impl Iterator<Item = i8> {
        (0..60).filter(move |value| self.has(*value))
    }
}

impl Recurrence {
    /// An `@every` schedule. Nothing runs more often than once a second.
    fn every(period: SignedDuration) -> Self {
        Self::Every { seconds: period.as_secs().max(1) }
    }
}

/// The zone that a CronJob's `timeZone` names, spelled exactly as in the IANA database.
pub fn time_zone(name: &str) -> Option<TimeZone> {
    TimeZone::get(name).ok().filter(|zone| zone.iana_name() == Some(name))
}
