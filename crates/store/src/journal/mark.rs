//! Marks, by which a reader can tell that entries are missing.
//!
//! A mark is named `!`, then a lane or a second `!` for all lanes, then its kind. Its value is a revision and a time in
//! seconds, as text.

use std::collections::BTreeSet;
use std::ops::Range;

use super::name::under;
use super::{Log, Packed, Policy, Row};
use crate::{Revision, StoreError};

const ALL_LANES: &str = "!";
/// Entries were left out, and older ones may still be there.
const DROPPED: &str = "dropped";
/// The oldest entries have gone before their time.
const TRIMMED: &str = "trimmed";

/// Says that changes up to a revision may lack their entries.
pub(crate) struct Mark {
    pub through: Revision,
    pub second: u64,
}

impl Mark {
    pub fn new(through: Revision, policy: &Policy) -> Self {
        Self { through, second: policy.second() }
    }

    pub(super) fn read(row: &Row) -> Option<Self> {
        let text = str::from_utf8(&row.value).ok().filter(|_| row.name.starts_with('!'))?;
        let (through, second) = text.split_once(' ')?;
        Some(Self { through: through.parse().ok()?, second: second.parse().ok()? })
    }

    fn named(&self, lane: &str, kind: &str) -> Row {
        Row { name: format!("!{lane}{kind}"), value: format!("{} {}", self.through, self.second).into() }
    }

    /// The row that says so of every lane.
    pub fn for_all(&self) -> Row {
        self.named(ALL_LANES, DROPPED)
    }

    /// The rows that say so in place of rows that are left out.
    pub fn in_place_of(&self, rows: &[Packed]) -> Vec<Row> {
        let lanes: BTreeSet<_> = rows.iter().map(|row| &row.name.lane).collect();
        lanes.into_iter().map(|lane| self.named(lane, DROPPED)).collect()
    }

    /// A row that says so of every lane until it is removed, for one transaction whose rows follow it.
    pub fn until_written(&self, id: u64) -> Row {
        self.named(ALL_LANES, &format!("awaited-{id:016x}"))
    }

    pub(super) fn for_trimmed(&self, lane: &str) -> Row {
        self.named(lane, TRIMMED)
    }
}

/// The names of the marks for the lanes that start with a prefix.
pub(super) fn marks_under(prefix: &str) -> Range<String> {
    under(&format!("!{prefix}"))
}

/// What is known to be missing from some lanes.
#[derive(Clone, Copy, Default)]
pub(super) struct Gaps {
    /// Up to here, a change may lack its entry although an earlier one has its own.
    pub dropped: Revision,
    pub trimmed: Revision,
}

impl Log {
    /// The gaps in the lanes that start with a prefix.
    pub(super) async fn gaps(&self, prefix: &str) -> Result<Gaps, StoreError> {
        let mut gaps = Gaps { dropped: self.shelf.unmarked_gap().await?, ..Gaps::default() };
        for range in [marks_under(ALL_LANES), marks_under(prefix)] {
            for row in self.marks(range).await? {
                let gap = if row.name.ends_with(TRIMMED) { &mut gaps.trimmed } else { &mut gaps.dropped };
                *gap = Mark::read(&row).map_or(*gap, |mark| mark.through.max(*gap));
            }
        }
        Ok(gaps)
    }
}
