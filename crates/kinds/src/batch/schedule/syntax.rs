//! Reading a schedule.

use std::ops::RangeInclusive;

use roadstead_model::time::parse_duration;

use super::{Calendar, Field, Recurrence};

/// What one of the five fields counts.
struct Unit {
    name: &'static str,
    range: RangeInclusive<u64>,
    /// Words for its values, from the first one on.
    words: &'static [&'static str],
}

const MINUTE: Unit = Unit { name: "minute", range: 0..=59, words: &[] };
const HOUR: Unit = Unit { name: "hour", range: 0..=23, words: &[] };
const DAY: Unit = Unit { name: "day of the month", range: 1..=31, words: &[] };
const MONTH: Unit = Unit {
    name: "month",
    range: 1..=12,
    words: &["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"],
};
const WEEKDAY: Unit =
    Unit { name: "day of the week", range: 0..=6, words: &["sun", "mon", "tue", "wed", "thu", "fri", "sat"] };

pub(super) fn parse(text: &str) -> Result<Recurrence, String> {
    if text.contains("TZ") {
        return Err("cannot use TZ or CRON_TZ in schedule, use timeZone field instead".into());
    }
    if let Some(period) = text.strip_prefix("@every ") {
        return parse_duration(period).map(Recurrence::every).ok_or("@every needs a duration such as 1h30m".into());
    }
    let text = match text {
        "@yearly" | "@annually" => "0 0 1 1 *",
        "@monthly" => "0 0 1 * *",
        "@weekly" => "0 0 * * 0",
        "@daily" | "@midnight" => "0 0 * * *",
        "@hourly" => "0 * * * *",
        _ if text.starts_with('@') => {
            return Err("the shorthands are @yearly, @monthly, @weekly, @daily, @hourly and @every".into());
        }
        _ => text,
    };
    let fields: Vec<_> = text.split_whitespace().collect();
    let [minutes, hours, days, months, weekdays] = fields[..] else {
        return Err(format!("expected exactly 5 fields, found {}", fields.len()));
    };
    Ok(Recurrence::Calendar(Calendar {
        minutes: MINUTE.list(minutes)?,
        hours: HOUR.list(hours)?,
        days: DAY.list(days)?,
        months: MONTH.list(months)?,
        weekdays: WEEKDAY.list(weekdays)?,
    }))
}

impl Unit {
    /// Terms with commas between them. Kubernetes passes over empty ones.
    fn list(&self, text: &str) -> Result<Field, String> {
        text.split(',').filter(|term| !term.is_empty()).try_fold(Field::default(), |all, term| {
            let term = self.term(term).ok_or_else(|| {
                let (name, least, most) = (self.name, self.range.start(), self.range.end());
                format!(
                    "the {name} must be *, or numbers and rising ranges from {least} to {most}, with any /step above 0"
                )
            })?;
            Ok(Field { bits: all.bits | term.bits, is_wildcard: all.is_wildcard || term.is_wildcard })
        })
    }

    /// `*`, `5` or `5-20`, with or without a step such as `/3`.
    fn term(&self, text: &str) -> Option<Field> {
        let (span, step) = match text.split_once('/') {
            Some((span, step)) => (span, Some(number(step).filter(|step| *step > 0)?)),
            None => (text, None),
        };
        let (low, high) = span.split_once('-').map_or((span, None), |(low, high)| (low, Some(high)));
        // Kubernetes ignores whatever follows a wildcard and a dash.
        let is_open = matches!(low, "*" | "?");
        let values = match high {
            _ if is_open => self.range.clone(),
            Some(high) => self.value(low)?..=self.value(high)?,
            None if step.is_some() => self.value(low)?..=*self.range.end(),
            None => self.value(low)?..=self.value(low)?,
        };
        let step = usize::try_from(step.unwrap_or(1)).ok()?;
        let bits = values.step_by(step).fold(0, |bits, value| bits | 1 << value);
        (bits != 0).then_some(Field { bits, is_wildcard: is_open && step == 1 })
    }

    fn value(&self, text: &str) -> Option<u64> {
        let lowercase = text.chars().filter_map(|letter| letter.to_lowercase().next());
        let named = self.range.clone().zip(self.words).find(|(_, word)| word.chars().eq(lowercase.clone()));
        named.map(|(value, _)| value).or_else(|| number(text)).filter(|value| self.range.contains(value))
    }
}

fn number(text: &str) -> Option<u64> {
    text.parse().ok().filter(|number| i64::try_from(*number).is_ok())
}
