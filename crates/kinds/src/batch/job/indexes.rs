//! Sets of completion indexes, written as `1,3-5,7`.

use std::ops::RangeInclusive;

/// Some indexes of an Indexed Job.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Indexes(Vec<RangeInclusive<i64>>);

/// A set of indexes that cannot be read.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("must be indexes below {completions} in increasing order, such as 1,3-5")]
pub struct IndexesError {
    completions: i64,
}

impl Indexes {
    /// Reads the indexes of a Job that has this many completions.
    pub fn parse(text: &str, completions: i64) -> Result<Self, IndexesError> {
        let mut next = 0;
        let mut index = |text: &str| {
            let index = i64::from(text.parse::<u32>().ok()?);
            let is_allowed = (next..completions).contains(&index);
            next = index + 1;
            is_allowed.then_some(index)
        };
        let run = |run: &str| match run.split_once('-') {
            Some((first, last)) => Some(index(first)?..=index(last)?),
            None => index(run).map(|only| only..=only),
        };
        let runs = if text.is_empty() { Some(Vec::new()) } else { text.split(',').map(run).collect() };
        runs.map(Self).ok_or(IndexesError { completions })
    }

    /// How many indexes there are.
    pub fn count(&self) -> i64 {
        self.0.iter().map(|run| run.end() - run.start() + 1).sum()
    }

    /// Whether this index is among them.
    pub fn contains(&self, index: i64) -> bool {
        self.touches(&(index..=index))
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        other.0.iter().any(|run| self.touches(run))
    }

    fn touches(&self, span: &RangeInclusive<i64>) -> bool {
        let first = self.0.partition_point(|run| run.end() < span.start());
        self.0.get(first).is_some_and(|run| run.start() <= span.end())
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
    fn sets_overlap_only_by_sharing_an_index() {
        let set = |text| Indexes::parse(text, 10).unwrap();
        assert!(set("0,3-6").overlaps(&set("1,5")) && set("4").overlaps(&set("2-8")));
        assert!(!set("0,3-6").overlaps(&set("1-2,7-9")) && !set("").contains(0));
    }
}
