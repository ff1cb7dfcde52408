//! Moving history's records together after many were deleted.
//!
//! The allocator gives back only pages that are wholly free. Objects are seldom deleted in the order in which they were made,
//! so the few that history keeps lie on nearly all the pages of the many that have gone.

use std::collections::HashMap;

use super::History;
use crate::Record;

/// Records by their address, each with its copy. Holding the original keeps the address from being used again.
pub(crate) struct RecordCopies(HashMap<usize, (Record, Record)>);

impl RecordCopies {
    pub fn of(records: Vec<Record>) -> Self {
        let pair = |record: Record| (record.address(), (record.clone(), record.duplicate()));
        Self(records.into_iter().map(pair).collect())
    }
}

impl History {
    /// The records that only history keeps, unless it is over its budget and so will soon let go of more.
    pub fn replaced_records(&self) -> Option<Vec<Record>> {
        let changes = self.lanes.values().flat_map(|lane| lane.after(Default::default()));
        (self.bytes <= self.limits.budget).then(|| changes.filter_map(|change| change.previous.clone()).collect())
    }

    /// Puts the copies in the place of their originals.
    pub fn adopt(&mut self, RecordCopies(copies): &RecordCopies) {
        for record in self.lanes.values_mut().flat_map(|lane| lane.records_mut()) {
            if let Some((_, copy)) = copies.get(&record.address()) {
                *record = copy.clone();
            }
        }
    }
}
