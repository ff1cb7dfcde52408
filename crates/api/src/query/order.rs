//! `sortBy` and `sortOrder`.

use std::cmp::Ordering;
use std::ops::Bound::{Excluded, Unbounded};

use imbl::OrdSet;
use roadstead_model::json::Mask;
use roadstead_model::jsonpath::JsonPath;
use roadstead_model::{Status, Str, Value, effort};
use roadstead_store::Record;

use super::ObjectQuery;
use super::excerpt::Excerpt;
use crate::Result;

/// The size of all texts that one list is sorted by.
const MAX_TEXT_BYTES: usize = 64 << 20;
/// What an order takes for an object, besides its text.
const BYTES_PER_ENTRY: usize = 100;
const STEPS_PER_INSERTION: usize = 256;

/// What a list is sorted by. Objects that tie are in the order of namespace and name.
pub(super) struct Sort {
    by: Option<(JsonPath, Excerpt)>,
    is_descending: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Absent,
    Bool(bool),
    /// The bits of a float, made to sort as it does, and an integer's exact value.
    Number(i64, i64),
    Text(Str),
}

/// A record with the value that it is sorted by.
#[derive(Clone)]
pub(super) struct Ranked {
    rank: Rank,
    record: Record,
}

/// Records in ascending order. It is cheap to clone.
#[derive(Clone, Default)]
pub(super) struct Order {
    entries: OrdSet<Ranked>,
    text_bytes: usize,
}

impl Sort {
    pub fn parse(by: Option<&str>, order: Option<&str>) -> Result<Self> {
        let path =
            by.map(JsonPath::parse).transpose().map_err(|why| Status::bad_request(format_args!("sortBy: {why}")))?;
        let is_descending = match order {
            None | Some("asc") => false,
            Some("desc") => true,
            Some(other) => {
                return Err(Status::bad_request(format_args!("sortOrder must be asc or desc, not {other:?}")));
            }
        };
        let by = path.map(|path| {
            let mut mask = Mask::default();
            path.add_reads_to(&mut mask);
            (path, Excerpt::new(mask))
        });
        Ok(Self { by, is_descending })
    }

    /// Whether this is the order of the keys.
    pub fn is_natural(&self) -> bool {
        self.by.is_none() && !self.is_descending
    }

    pub fn mask(&self) -> Option<&Mask> {
        self.by.as_ref().map(|(_, excerpt)| excerpt.mask())
    }

    /// The first records that follow `last` in this direction.
    pub fn following(&self, order: &Order, last: Option<Ranked>, most: usize) -> Vec<Record> {
        let from = last.map_or(Unbounded, Excluded);
        let record = |ranked: &Ranked| ranked.record.clone();
        if self.is_descending {
            order.entries.range((Unbounded, from)).rev().take(most).map(record).collect()
        } else {
            order.entries.range((from, Unbounded)).take(most).map(record).collect()
        }
    }
}

impl ObjectQuery {
    /// Shows `take` each record with its rank.
    pub(super) async fn rank(&self, records: &[Record], mut take: impl FnMut(Ranked) -> Result<()>) -> Result<()> {
        let mut rest = records;
        while !rest.is_empty() {
            let batch = self.next_batch(&mut rest).await;
            for (record, rank) in batch.iter().zip(self.ranks_of(batch).await?) {
                take(Ranked { rank, record: record.clone() })?;
            }
        }
        Ok(())
    }

    async fn ranks_of(&self, records: &[Record]) -> Result<Vec<Rank>> {
        let Some((path, excerpt)) = &self.sort.by else { return Ok(vec![Rank::Absent; records.len()]) };
        let objects = excerpt.read_all(&self.resource, records).await?;
        let mut meter = self.meter.lock();
        let rank = |(record, object): (&Record, &Value)| {
            meter.credit(record);
            Ok(meter.find(path, object, "sortBy")?.first().map_or(Rank::Absent, |value| Rank::of(value)))
        };
        records.iter().zip(&objects).map(rank).collect()
    }
}

impl Order {
    pub fn insert(&mut self, ranked: Ranked) -> Result<()> {
        effort::spend(STEPS_PER_INSERTION);
        self.text_bytes += ranked.rank.text_bytes();
        if self.text_bytes > MAX_TEXT_BYTES {
            let most = MAX_TEXT_BYTES >> 20;
            return Err(Status::bad_request(format_args!("sortBy: the values come to over {most} MiB")));
        }
        self.entries.insert(ranked);
        Ok(())
    }

    /// Returns whether it was there.
    pub fn remove(&mut self, ranked: &Ranked) -> bool {
        effort::spend(STEPS_PER_INSERTION);
        let Some(removed) = self.entries.remove(ranked) else { return false };
        self.text_bytes -= removed.rank.text_bytes();
        true
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        self.entries.len() * BYTES_PER_ENTRY + self.text_bytes
    }
}

impl Rank {
    fn text_bytes(&self) -> usize {
        if let Self::Text(text) = self { text.len() } else { 0 }
    }

    fn of(value: &Value) -> Self {
        let ordered = |number: f64| match (number + 0.0).to_bits().cast_signed() {
            bits @ 0.. => bits,
            bits => bits ^ i64::MAX,
        };
        match value {
            Value::Null => Self::Absent,
            Value::Bool(flag) => Self::Bool(*flag),
            Value::Int(number) => Self::Number(ordered(*number as f64), *number),
            Value::Float(number) => Self::Number(ordered(*number), *number as i64),
            Value::String(it) => Self::Text(it.clone()),
            other => Self::Text(other.to_string().into()),
        }
    }
}

impl Ord for Ranked {
    fn cmp(&self, other: &Self) -> Ordering {
        self.rank.cmp(&other.rank).then_with(|| self.record.key().cmp(other.record.key()))
    }
}

impl PartialOrd for Ranked {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Ranked {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Ranked {}

#[cfg(test)]
mod tests {
    use roadstead_model::value;

    use super::*;

    #[test]
    fn numbers_sort_by_value_and_before_text() {
        let big = 1_i64 << 60;
        let ascending =
            [Value::Null, true.into(), (-2.5).into(), (-1).into(), 0.into(), 9.into(), 9.5.into(), 10.into()];
        let ascending = ascending.into_iter().chain([big.into(), (big + 1).into(), value!("10"), value!("9")]);
        assert!(ascending.map(|value: Value| Rank::of(&value)).is_sorted_by(|a, b| a < b));
    }
}
