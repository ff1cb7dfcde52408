//! Reading a schedule.

use std::ops::RangeInclusive;

use roadstead_model::time::parse_duration;

use super::{Calendar, Field, Recurrence};

/// What one of the five fields counts.
struct Unit {
    range: RangeInclusive<u64>,
    /// Words for its values, from the first one on.
    words: &'static [&'static str],
}

const MINUTE: Unit = Unit { range: 0..=59, words: &[] };
const HOUR: Unit = Unit { range: 0..=23, words: &[] };
const DAY: Unit = Unit { range: 1..=31, words: &[] };
const MONTH: Unit = Unit {
    range: 1..=12,
    words: &["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"],
};
const WEEKDAY: Unit = Unit { range: 0..=6, words: &["sun", "mon", "tue", "wed", "thu", "fri", "sat"] };

pub(super) fn parse(text: &str) -> Result<Recurrence, String> {
    if text.contains("TZ") {
        return Err("cannot use TZ or CRON_TZ in schedule, use timeZone field instead".into());
    }
    if let Some(period) = text.strip_prefix("@every ") {
        let unreadable = || format!("failed to parse duration {text}: time: invalid duration {period:?}");
        return parse_duration(period).map(Recurrence::every).ok_or_else(unreadable);
    }
    let text = match text {
        "@yearly" | "@annually" => "0 0 1 1 *",
        "@monthly" => "0 0 1 * *",
        "@weekly" => "0 0 * * 0",
        "@daily" | "@midnight" => "0 0 * * *",
        "@hourly" => "0 * * * *",
        _ if text.starts_with('@') => return Err(format!("unrecognized descriptor: {text}")),
        _ => text,
    };
    let fields: Vec<_> = text.split_whitespace().collect();
    let [minutes, hours, days, months, weekdays] = fields[..] else {
        return Err(format!("expected exactly 5 fields, found {}: [{}]", fields.len(), fields.join(" ")));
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
            let term = self.term(term)?;
            Ok(Field { bits: all.bits | term.bits, is_wildcard: all.is_wildcard || term.is_wildcard })
        })
    }

    /// `*`, `5` or `5-20`, with or without a step such as `/3`.
    fn term(&self, text: &str) -> Result<Field, String> {
        let refuse = |why: String| Err(format!("{why}: {text}"));
        let (span, step) = text.split_once('/').map_or((text, None), |(span, step)| (span, Some(step)));
        let (low, high) = span.split_once('-').map_or((span, None), |(low, high)| (low, Some(high)));
        let least = *self.range.start();
        let most = *self.range.end();
        // Kubernetes ignores whatever follows a wildcard and a dash.
        let is_open = matches!(low, "*" | "?");
        let first = if is_open { least } else { self.value(low)? };
        let last = match high {
            _ if is_open => most,
            Some(high) if high.contains('-') => return refuse("too many hyphens".into()),
            Some(high) => self.value(high)?,
            None if step.is_some() => most,
            None => first,
        };
        let step = match step {
            Some(step) if step.contains('/') => return refuse("too many slashes".into()),
            Some(step) => number(step)?,
            None => 1,
        };

        if first < least {
            refuse(format!("beginning of range ({first}) below minimum ({least})"))
        } else if last > most {
            refuse(format!("end of range ({last}) above maximum ({most})"))
        } else if first > last {
            refuse(format!("beginning of range ({first}) beyond end of range ({last})"))
        } else if step == 0 {
            refuse("step of range should be a positive number".into())
        } else {
            let values = (first..=last).filter(|value| (value - first).is_multiple_of(step));
            Ok(Field { bits: values.fold(0, |bits, value| bits | 1 << value), is_wildcard: is_open && step == 1 })
        }
    }

    fn value(&self, text: &str) -> Result<u64, String> {
        let lowercase = text.chars().filter_map(|letter| letter.to_lowercase().next());
        let named = self.range.clone().zip(self.words).find(|(_, word)| word.chars().eq(lowercase.clone()));
        named.map_or_else(|| number(text), |(value, _)| Ok(value))
    }
}

fn number(text: &str) -> Result<u64, String> {
    let unreadable = |_| format!("failed to parse int from {text}: strconv.Atoi: parsing {text:?}: invalid syntax");
    let number: i64 = text.parse().map_err(unreadable)?;
    number.try_into().map_err(|_| format!("negative number ({number}) not allowed: {text}"))
}
