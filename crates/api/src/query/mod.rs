//! Choosing, sorting and trimming objects by any of their fields: `filter`, JSONPaths in a `fieldSelector`, `sortBy` and
//! `fields`.
//!
//! Nothing here knows where records come from, so a cluster's own store and the mirror of a fleet are asked alike. The
//! caller decides which records the client may see, and a query looks at no others. So its errors, its warnings and its
//! cost tell nothing about them.
//!
//! | File | Holds |
//! |---|---|
//! | `condition.rs` | Whether one object matches |
//! | `excerpt.rs` | Reading just the fields that are asked about |
//! | `meter.rs` | What a query may cost, and when it lets others run |
//! | `order.rs`, `kept.rs` | Sorting, and the orders that are kept for the next page |
//! | `page.rs` | One page of an answer |
//! | `projection.rs` | `fields` |

mod condition;
mod excerpt;
mod kept;
mod meter;
mod order;
mod page;
mod projection;

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use roadstead_model::json::Mask;
use roadstead_model::selector::FieldRequirement;
use roadstead_store::Record;

use self::condition::Condition;
use self::kept::KeptOrders;
pub use self::kept::install;
use self::meter::QueryMeter;
use self::order::Sort;
pub use self::page::Candidates;
pub use self::projection::{Projection, refuse_projected};
use crate::{Api, Resource, Result};

/// How many bytes of objects are read at a time, and so converted by one call of a webhook.
const BATCH_BYTES: usize = 256 * 1024;

/// A query as its client has written it.
#[derive(Debug, Default)]
pub struct QueryParameters<'a> {
    /// Each `filter`. All must hold.
    pub filters: Vec<&'a str>,
    /// The requirements of the `fieldSelector` whose field is a JSONPath.
    pub paths: Vec<FieldRequirement>,
    /// `sortBy`
    pub sort_by: Option<&'a str>,
    /// `sortOrder`
    pub sort_order: Option<&'a str>,
}

/// The query of one list or watch, which also counts what that has cost so far.
pub struct ObjectQuery {
    /// The resource, in the version whose fields the query names.
    resource: Arc<Resource>,
    condition: Option<Condition>,
    sort: Sort,
    /// Equal for two queries that choose and rank every record alike.
    identity: String,
    orders: Option<KeptOrders>,
    meter: Mutex<QueryMeter>,
}

impl ObjectQuery {
    /// Compiles a query, or refuses it with 400.
    pub fn new(api: &Api, resource: &Arc<Resource>, parameters: &QueryParameters<'_>) -> Result<Self> {
        let QueryParameters { filters, paths, sort_by, sort_order } = parameters;
        let cluster = api.hosting().map(|hosting| &hosting.uid);
        let epoch = resource.custom.as_ref().map(|custom| custom.crd.epoch.id);
        let subject = (cluster, &resource.form.api_version, &resource.name.resource, epoch);
        Ok(Self {
            resource: resource.clone(),
            condition: Condition::new(filters, paths, api.features())?,
            sort: Sort::parse(*sort_by, *sort_order)?,
            identity: format!("{subject:?} {filters:?} {paths:?} {sort_by:?}"),
            orders: api.extension().cloned(),
            meter: Mutex::default(),
        })
    }

    /// Whether its answer is in another order than that of the keys.
    pub fn sorts(&self) -> bool {
        !self.sort.is_natural()
    }

    /// The parts of an object that decide whether it matches. `None` if every object does.
    pub fn chooses_by(&self) -> Option<&Mask> {
        self.condition.as_ref().map(|condition| condition.excerpt.mask())
    }

    /// The parts of an object that it is sorted by.
    pub fn sorts_by(&self) -> Option<&Mask> {
        self.sort.mask()
    }

    /// What the client should know: the fields that it has misspelt, and why a filter has failed on an object.
    pub fn warnings(&self) -> Vec<String> {
        let masks = self.chooses_by().into_iter().chain(self.sorts_by());
        let strays = masks.flat_map(|mask| excerpt::warn_of_strays(mask, &self.resource.form));
        strays.chain(self.meter.lock().first_failure.clone()).collect()
    }

    /// The records whose objects match.
    pub async fn select(&self, records: Vec<Record>) -> Result<Vec<Record>> {
        self.select_first(records, usize::MAX).await
    }

    async fn select_first(&self, mut records: Vec<Record>, most: usize) -> Result<Vec<Record>> {
        let Some(condition) = &self.condition else {
            records.truncate(most);
            return Ok(records);
        };
        let (mut chosen, mut rest) = (Vec::new(), records.as_slice());
        while !rest.is_empty() && chosen.len() < most {
            let batch = self.next_batch(&mut rest).await;
            let may_match = |record: &&Record| !self.resource.is_verbatim(record) || condition.may_match(record);
            let suspects: Vec<_> = batch.iter().filter(may_match).cloned().collect();
            let objects = condition.excerpt.read_all(&self.resource, &suspects).await?;

            let mut meter = self.meter.lock();
            for (record, object) in suspects.into_iter().zip(objects) {
                if chosen.len() < most && condition.holds(&record, &object, &mut meter)? {
                    chosen.push(record);
                }
            }
        }
        Ok(chosen)
    }

    /// Takes the next records to look at, after letting other requests run if this one has had its turn.
    async fn next_batch<'r>(&self, records: &mut &'r [Record]) -> &'r [Record] {
        let (mut count, mut bytes) = (0, 0);
        while count < records.len() && bytes < BATCH_BYTES {
            bytes += meter::weight(&records[count]);
            count += 1;
        }
        let is_turn_over = self.meter.lock().note_reading(bytes);
        if is_turn_over {
            tokio::task::yield_now().await;
        }
        records.split_off(..count).unwrap_or_default()
    }
}

impl fmt::Debug for ObjectQuery {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.identity)
    }
}
