//! What one query may cost.
//!
//! Its budget is refilled a little for each object. So a filter may be costly on a few objects, but not on average, and
//! the time of a list or a watch stays in proportion to the bytes that it reads.

use roadstead_model::cel::Budget;
use roadstead_model::jsonpath::JsonPath;
use roadstead_model::{Status, Value};
use roadstead_store::Record;

use crate::Result;

/// What a query has at its start, and the most that it can save up.
const RESERVE: u64 = Budget::REQUEST;
/// An object brings one unit of cost for this many bytes of its [weight].
const BYTES_PER_UNIT: usize = 4;
/// What any object weighs besides its JSON.
const BASE_WEIGHT: usize = 2000;
/// How much is read before other requests get their turn. That takes less than a millisecond.
const BYTES_PER_TURN: usize = 1024 * 1024;

pub(super) struct QueryMeter {
    pub budget: Budget,
    /// The warning about the first object on which a filter has failed.
    pub first_failure: Option<String>,
    read_in_turn: usize,
}

pub(super) fn weight(record: &Record) -> usize {
    BASE_WEIGHT + record.body().len()
}

impl Default for QueryMeter {
    fn default() -> Self {
        Self { budget: Budget::new(RESERVE), first_failure: None, read_in_turn: 0 }
    }
}

impl QueryMeter {
    /// Adds an object's share to the budget.
    pub fn credit(&mut self, record: &Record) {
        self.budget.replenish((weight(record) / BYTES_PER_UNIT) as u64, RESERVE);
    }

    /// Counts bytes that are about to be read, and returns whether the query should first let others run.
    pub fn note_reading(&mut self, bytes: usize) -> bool {
        let is_turn_over = self.read_in_turn >= BYTES_PER_TURN;
        self.read_in_turn = if is_turn_over { bytes } else { self.read_in_turn + bytes };
        is_turn_over
    }

    /// Follows a path, at one unit for each value that it visits. `place` says where the client has written it.
    pub fn find<'v>(&mut self, path: &JsonPath, object: &'v Value, place: &str) -> Result<Vec<&'v Value>> {
        match path.find_counting(object) {
            Some((found, visits)) if self.budget.pay(visits as u64) => Ok(found),
            _ => {
                Err(Status::bad_request(format_args!("{place}: the path costs too much, as it visits too many values")))
            }
        }
    }
}
