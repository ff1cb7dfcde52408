//! `sortBy`. An order over a whole mirror is kept, and moved to the revision that a page needs by the changes between.

use std::cmp::Ordering;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use imbl::OrdSet;
use parking_lot::Mutex;
use roadstead_api::Result;
use roadstead_model::jsonpath::JsonPath;
use roadstead_model::{Status, Str, Value};
use roadstead_store::{Record, Revision, Scope, Snapshot, stored};

use super::Mirror;
use super::entry::RESOURCE;

/// How many orders one mirror keeps. Each takes about 100 bytes an object, and its texts.
const MAX_ORDERS: usize = 4;
/// The size of all texts that one list is sorted by.
const MAX_TEXT_BYTES: usize = 64 << 20;
/// With more changes than this since an order was used, it is made afresh, away from the threads that serve.
const MAX_CHANGES: usize = 5_000;

/// What a list is sorted by. Objects that tie are in the order of namespace and name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sort {
    path: Option<JsonPath>,
    is_in_metadata: bool,
    pub(crate) is_descending: bool,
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
pub(crate) struct Ranked {
    rank: Rank,
    pub record: Record,
}

type Kept = Arc<tokio::sync::Mutex<Option<(Revision, OrdSet<Ranked>)>>>;

/// The sorted indexes of one mirror, the most recently used first.
#[derive(Default)]
pub(super) struct Orders(Mutex<VecDeque<(Option<JsonPath>, Kept)>>);

impl Sort {
    /// Parses the parameters `sortBy` and `sortOrder`.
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
        let is_in_metadata = by.is_none_or(|by| by.trim_start_matches(['{', '$', '.']).starts_with("metadata."));
        Ok(Self { path, is_in_metadata, is_descending })
    }

    /// Whether this is the order of the keys.
    pub(crate) fn is_natural(&self) -> bool {
        self.path.is_none() && !self.is_descending
    }

    /// Whether thin records are not enough to rank their objects.
    pub(crate) fn needs_bodies(&self) -> bool {
        self.path.is_some() && !self.is_in_metadata
    }

    pub(crate) fn rank(&self, record: Record) -> Ranked {
        let found = |path: &JsonPath| Some(Rank::of(path.first(&stored::decode(&record).ok()?)));
        Ranked { rank: self.path.as_ref().and_then(found).unwrap_or(Rank::Absent), record }
    }

    /// The records in ascending order.
    pub(crate) async fn arrange(
        &self,
        records: impl Iterator<Item = Record> + Send + 'static,
    ) -> Result<OrdSet<Ranked>> {
        let sort = self.clone();
        let work = move || {
            let mut order = OrdSet::new();
            let mut text_bytes = 0;
            for ranked in records.map(|record| sort.rank(record)) {
                if let Rank::Text(text) = &ranked.rank {
                    text_bytes += text.len();
                }
                if text_bytes > MAX_TEXT_BYTES {
                    let most = MAX_TEXT_BYTES >> 20;
                    return Err(Status::bad_request(format_args!("sortBy: the values come to over {most} MiB")));
                }
                order.insert(ranked);
            }
            Ok(order)
        };
        tokio::task::spawn_blocking(work).await.map_err(Status::internal)?
    }
}

impl Rank {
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

impl Orders {
    fn kept(&self, sort: &Sort) -> Kept {
        let mut orders = self.0.lock();
        let known = orders.iter().position(|(path, _)| *path == sort.path).and_then(|at| orders.remove(at));
        orders.push_front(known.unwrap_or_else(|| (sort.path.clone(), Kept::default())));
        orders.truncate(MAX_ORDERS);
        orders[0].1.clone()
    }
}

impl Mirror {
    /// Every record of a snapshot, in ascending order.
    pub async fn ordered(&self, sort: &Sort, snapshot: &Snapshot) -> Result<OrdSet<Ranked>> {
        let kept = self.orders.kept(sort);
        let wanted = snapshot.changed_at(RESOURCE);
        let mut kept = kept.lock().await;
        let moved = match kept.clone() {
            Some((revision, order)) => self.moved(sort, order, revision, wanted).await,
            None => None,
        };
        let order = match moved {
            Some(order) => order,
            None => sort.arrange(snapshot.scan(&Scope::resource(RESOURCE), None)).await?,
        };
        if kept.as_ref().is_none_or(|(revision, _)| *revision < wanted) {
            *kept = Some((wanted, order.clone()));
        }
        Ok(order)
    }

    /// An order as it was or will be at another revision, if history reaches that far.
    async fn moved(
        &self,
        sort: &Sort,
        mut order: OrdSet<Ranked>,
        from: Revision,
        to: Revision,
    ) -> Option<OrdSet<Ranked>> {
        if from == to {
            return Some(order);
        }
        let mut reached = from.min(to);
        let last = from.max(to);
        let mut history = self.store.watch(Scope::resource(RESOURCE), reached).ok()?;
        let mut ends = HashMap::new();
        let mut changes = 0;
        while reached < last {
            let events = history.next().await.ok()?;
            changes += events.len();
            if changes > MAX_CHANGES {
                return None;
            }
            for event in events {
                reached = event.revision;
                if reached <= last {
                    let (_, latest) = ends.entry(event.key().clone()).or_insert_with(|| (event.previous.clone(), None));
                    *latest = event.current.clone();
                }
            }
        }
        for (earlier, later) in ends.into_values() {
            let (old, new) = if from < to { (earlier, later) } else { (later, earlier) };
            if let Some(old) = old {
                order.remove(&sort.rank(old));
            }
            order.extend(new.map(|new| sort.rank(new)));
            tokio::task::coop::consume_budget().await;
        }
        Some(order)
    }
}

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
