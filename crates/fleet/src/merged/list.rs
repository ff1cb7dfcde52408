//! Lists from the mirror.

use std::collections::HashMap;
use std::ops::Bound::{Excluded, Unbounded};

use imbl::OrdSet;
use roadstead_api::{ListOptions, ListVersion, Page, Pager, Result};
use roadstead_model::Status;
use roadstead_store::{Record, Snapshot};

use super::bodies::only_metadata;
use super::reading::{Reading, grants_changed, shown_members};
use super::tally::require_all;
use super::{Bodies, Collection, Kind, Need, Visit};
use crate::mirror::entry::{Mirrored, RESOURCE};
use crate::mirror::order::{Ranked, Sort};

/// A selection up to this size is sorted by itself, not through an order over the whole mirror.
const FEW: usize = 200;

impl Visit {
    /// Lists a collection. The selectors in `options` are not used.
    pub async fn list(&self, kind: &Kind, collection: Collection, options: &ListOptions, sort: &Sort) -> Result<Page> {
        let pager = Pager::new(options)?;
        if !kind.offered.is_mirrored() {
            return self.list_live(&collection, sort).await;
        }
        let (reading, sights) = self.read(kind, collection).await?;
        if reading.collection.need == Need::Current && !pager.continues() {
            self.confirm(&reading, &sights).await?;
        }
        let locals: HashMap<_, _> =
            sights.iter().filter_map(|(it, sight)| Some((it.name(), sight.selectors()?))).collect();
        let is_selected =
            |record: &Record| locals.get(record.place().1).is_some_and(|local| reading.selects(local, record));
        let shown: Vec<_> = sights.iter().map(|(it, _)| (it.name(), locals.contains_key(it.name()))).collect();
        let (latest, same_since) = reading.begin(&shown).await;
        let snapshot = earlier_snapshot(&reading, pager.version)?.unwrap_or(latest);
        if pager.continues() && matches!(pager.version, ListVersion::Exact(revision) if revision < same_since) {
            return Err(grants_changed());
        }
        reading.check_selectable(&snapshot, |cluster| locals.contains_key(cluster))?;
        reading.await_storage(snapshot.revision(), &shown_members(&sights)).await;

        let limit = pager.limit.unwrap_or(usize::MAX);
        let (after, wanted) = (pager.after(RESOURCE), limit.saturating_add(1));

        let selected = || snapshot.scan(&reading.scope, None).filter(&is_selected);
        let mut records: Vec<_> = if sort.is_natural() {
            snapshot.scan(&reading.scope, after.as_ref()).filter(&is_selected).take(wanted).collect()
        } else if sort.needs_bodies() && reading.mirror.has_thin() {
            let all = self.with_bodies(&reading, selected().collect()).await?;
            let last =
                after.map(|key| all.iter().find(|it| *it.key() == key).cloned().ok_or_else(too_old)).transpose()?;
            page(&sort.arrange(all.into_iter()).await?, sort, last, wanted, |_| true)
        } else {
            let last = after.map(|key| snapshot.get(&key).ok_or_else(invalid_token)).transpose()?;
            let few: Vec<_> = selected().take(FEW + 1).collect();
            let order = match few.len() {
                ..=FEW => few.into_iter().map(|record| sort.rank(record)).collect(),
                _ => reading.mirror.ordered(sort, &snapshot).await?,
            };
            page(&order, sort, last, wanted, is_selected)
        };

        let has_more = records.len() > limit;
        records.truncate(limit);
        let mut page = match has_more {
            true => pager.page(snapshot.revision(), records, None),
            false => pager.last_page(snapshot.revision(), records),
        };
        if reading.collection.bodies != Bodies::Unwanted {
            page.records = self.with_bodies(&reading, page.records).await?;
        }
        Ok(page)
    }

    async fn with_bodies(&self, reading: &Reading, records: Vec<Record>) -> Result<Vec<Record>> {
        let (records, failures) = reading.complete(records).await?;
        for (member, failure) in &failures {
            self.note_unreachable(member, failure);
            if reading.collection.bodies == Bodies::Required && reading.collection.need != Need::Current {
                return Err(only_metadata(failure));
            }
            self.warn(format!("only the metadata of the objects of cluster {:?} is shown", member.name()));
        }
        if reading.collection.need == Need::Current {
            require_all(&failures.into_iter().map(|(_, failure)| failure).collect::<Vec<_>>())?;
        }
        Ok(records.into_iter().flatten().collect())
    }
}

/// The selected records that follow `last`.
pub(super) fn page(
    order: &OrdSet<Ranked>,
    sort: &Sort,
    last: Option<Record>,
    most: usize,
    is_selected: impl Fn(&Record) -> bool,
) -> Vec<Record> {
    let from = last.map_or(Unbounded, |last| Excluded(sort.rank(last)));
    let take = |ranked: &mut dyn Iterator<Item = &Ranked>| {
        ranked.map(|it| &it.record).filter(|record| is_selected(record)).take(most).cloned().collect()
    };
    if sort.is_descending {
        take(&mut order.range((Unbounded, from)).rev())
    } else {
        take(&mut order.range((from, Unbounded)))
    }
}

/// `None` if the request is for the latest.
fn earlier_snapshot(reading: &Reading, version: ListVersion) -> Result<Option<Snapshot>> {
    let mirror = &reading.mirror;
    match version {
        ListVersion::Exact(revision) => {
            mirror.check_issued(revision)?;
            mirror.store.snapshot_of(RESOURCE, revision).map(Some).map_err(|_| too_old())
        }
        ListVersion::NotOlderThan(revision) if revision.0 > 0 => mirror.check_issued(revision).map(|()| None),
        ListVersion::NotOlderThan(_) | ListVersion::Latest => Ok(None),
    }
}

pub(super) fn too_old() -> Status {
    Status::expired("too old resource version: the hub's history no longer reaches it; list again")
}

fn invalid_token() -> Status {
    Status::bad_request("the continue token is not valid")
}
