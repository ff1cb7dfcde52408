//! Sets of completion indexes, written as `1,3-5,7`.

use std::fmt;
use std::ops::RangeInclusive;

/// Some indexes of an Indexed Job.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Indexes(Vec<RangeInclusive<i64>>);

/// A set of indexes that cannot be read.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum IndexesError {
    /// An index is no number.
    #[error("cannot convert string to integer for index: {0:?}")]
    Malformed(String),
    /// An index is not below the Job's completions.
    #[error("too large index: {0:?}")]
    TooLarge(String),
    /// An index is not above the one before it.
    #[error("non-increasing order, previous: {0}, current: {1}")]
    OutOfOrder(i64, i64),
    /// A run has more than two ends.
    #[error("the fragment {0:?} violates the requirement that an index interval can have at most two parts")]
    TooManyParts(String),
}

impl Indexes {
    /// Reads the indexes of a Job that has this many completions.
    pub fn parse(text: &str, completions: i64) -> Result<Self, IndexesError> {
        let mut previous = -1;
        let mut index = |text: &str| {
            let index: i64 = text.parse().map_err(|_| IndexesError::Malformed(text.into()))?;
            if index >= completions {
                return Err(IndexesError::TooLarge(text.into()));
            }
            match std::mem::replace(&mut previous, index) {
                previous if previous >= index => Err(IndexesError::OutOfOrder(previous, index)),
                _ => Ok(index),
            }
        };
        let run = |run: &str| match run.split_once('-') {
            Some((_, last)) if last.contains('-') => Err(IndexesError::TooManyParts(run.into())),
            Some((first, last)) => Ok(index(first)?..=index(last)?),
            None => index(run).map(|only| only..=only),
        };
        if text.is_empty() { Ok(Self::default()) } else { text.split(',').map(run).collect::<Result<_, _>>().map(Self) }
    }

    /// How many indexes there are.
    pub fn count(&self) -> i64 {
        self.0.iter().map(|run| run.end() - run.start() + 1).sum()
    }

    /// Whether this index is among them.
    pub fn contains(&self, index: i64) -> bool {
        self.touches(&(index..=index))
    }

    /// These indexes and some more.
    #[must_use]
    pub fn with(mut self, more: impl IntoIterator<Item = i64>) -> Self {
        self.0.extend(more.into_iter().map(|index| index..=index));
        self.0.sort_by_key(|run| *run.start());
        self.0.dedup_by(|next, run| {
            let joins = *next.start() <= run.end() + 1;
            if joins {
                *run = *run.start()..=*run.end().max(next.end());
            }
            joins
        });
        self
    }

    /// Those that are less than `limit`.
    #[must_use]
    pub fn below(self, limit: i64) -> Self {
        let runs = self.0.into_iter().map(|run| *run.start()..=*run.end().min(&(limit - 1)));
        Self(runs.filter(|run| !run.is_empty()).collect())
    }

    /// The indexes under `limit` that are not among them, in order.
    pub fn missing_below(&self, limit: i64) -> impl Iterator<Item = i64> {
        let starts = [0].into_iter().chain(self.0.iter().map(|run| run.end() + 1));
        let ends = self.0.iter().map(|run| *run.start()).chain([limit]);
        starts.zip(ends).flat_map(move |(start, end)| start..end.min(limit))
    }

    /// How many indexes are in both sets.
    pub fn count_shared(&self, other: &Self) -> i64 {
        let shared = |span: &RangeInclusive<i64>| -> i64 {
            let first = other.0.partition_point(|run| run.end() < span.start());
            let touching = other.0[first..].iter().take_while(|run| run.start() <= span.end());
            touching.map(|run| run.end().min(span.end()) - run.start().max(span.start()) + 1).sum()
        };
        self.0.iter().map(shared).sum()
    }

    /// The lowest index that is in both sets.
    pub(super) fn first_shared(&self, other: &Self) -> Option<i64> {
        let span = other.0.iter().find(|run| self.touches(run))?;
        let run = self.0.iter().find(|run| run.end() >= span.start())?;
        Some(*run.start().max(span.start()))
    }

    fn touches(&self, span: &RangeInclusive<i64>) -> bool {
        let first = self.0.partition_point(|run| run.end() < span.start());
        self.0.get(first).is_some_and(|run| run.start() <= span.end())
    }
}

/// As in Kubernetes, a run of two is written with a comma.
impl fmt::Display for Indexes {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, run) in self.0.iter().enumerate() {
            write!(out, "{}{}", if position == 0 { "" } else { "," }, run.start())?;
            match run.end() - run.start() {
                0 => {}
                1 => write!(out, ",{}", run.end())?,
                _ => write!(out, "-{}", run.end())?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indexes_increase_and_stay_below_completions() {
        for (text, count) in [("", 0), ("0", 1), ("0-2,4,8-9", 6)] {
            assert_eq!(Indexes::parse(text, 10).unwrap().count(), count);
        }
        for text in ["10", "-1", "1,1", "2-2", "3-1", "0-2,2", "1,", "1-2-3", "-0", " 1", "one"] {
            assert!(Indexes::parse(text, 10).is_err(), "{text:?} is accepted");
        }
    }

    #[test]
    fn sets_grow_shrink_and_tell_what_they_lack() {
        let set = Indexes::parse("0,1,4-6", 10).unwrap().with([9, 5, 3]);
        assert_eq!([set.to_string(), set.clone().below(5).to_string()], ["0,1,3-6,9", "0,1,3,4"]);
        assert_eq!(set.missing_below(8).collect::<Vec<_>>(), [2, 7]);
        assert_eq!(set.count_shared(&Indexes::parse("1-4,8", 10).unwrap()), 3);
    }

    #[test]
    fn sets_overlap_only_by_sharing_an_index() {
        let set = |text| Indexes::parse(text, 10).unwrap();
        assert_eq!(set("0,3-6").first_shared(&set("1,5")), Some(5));
        assert_eq!(set("4").first_shared(&set("2-8")), Some(4));
        assert_eq!(set("0,3-6").first_shared(&set("1-2,7-9")), None);
        assert!(!set("").contains(0));
    }
}
