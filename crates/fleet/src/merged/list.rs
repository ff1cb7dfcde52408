//! Lists from the mirror.

use std::collections::HashMap;
use std::ops::Bound::{Excluded, Unbounded};

use imbl::OrdSet;
use roadstead_api::{ListOptions, ListVersion, Page, Pager, Result};
use roadstead_model::Status;
use roadstead_store::{Record, Snapshot};

use super::bodies::only_metadata;
use super::coverage::require_all;
use super::reader::{MirrorReader, grants_changed, shown_members};
use super::{Bodies, CollectionRequest, Completeness, FleetKind, FleetRequest};
use crate::mirror::entry::{Mirrored, RESOURCE};
use crate::mirror::order::{Ranked, Sort};

/// A selection up to this size is sorted by itself, not through an order over the whole mirror.
const FEW: usize = 200;

impl FleetRequest {
    /// Lists a collection. The selectors in `options` are not used.
    pub async fn list(
        &self,
        kind: &FleetKind,
        collection: CollectionRequest,
        options: &ListOptions,
        sort: &Sort,
    ) -> Result<Page> {
        let pager = Pager::new(options)?;
        if !kind.api_resource.is_mirrored() {
            return self.list_live(&collection, sort).await;
        }
        let (reader, visibilities) = self.read(kind, collection).await?;
        if reader.collection.completeness == Completeness::Current && !pager.continues() {
            self.confirm(&reader, &visibilities).await?;
        }
        let selectors_by_cluster: HashMap<_, _> =
            visibilities.iter().filter_map(|(it, visibility)| Some((it.name(), visibility.selectors()?))).collect();
        let is_selected = |record: &Record| {
            selectors_by_cluster.get(record.place().1).is_some_and(|selectors| reader.selects(selectors, record))
        };
        let shown: Vec<_> =
            visibilities.iter().map(|(it, _)| (it.name(), selectors_by_cluster.contains_key(it.name()))).collect();
        let (latest, same_since) = reader.begin(&shown).await;
        let snapshot = earlier_snapshot(&reader, pager.version)?.unwrap_or(latest);
        if pager.continues() && matches!(pager.version, ListVersion::Exact(revision) if revision < same_since) {
            return Err(grants_changed());
        }
        reader.check_selectable(&snapshot, |cluster| selectors_by_cluster.contains_key(cluster))?;
        reader.await_storage(snapshot.revision(), &shown_members(&visibilities)).await;

        let limit = pager.limit.unwrap_or(usize::MAX);
        let after = pager.after(RESOURCE);
        let wanted = limit.saturating_add(1);

        let selected = || snapshot.scan(&reader.scope, None).filter(&is_selected);
        let mut records: Vec<_> = if sort.is_natural() {
            snapshot.scan(&reader.scope, after.as_ref()).filter(&is_selected).take(wanted).collect()
        } else if sort.needs_bodies() && reader.mirror.has_thin() {
            let all = self.with_bodies(&reader, selected().collect()).await?;
            let last =
                after.map(|key| all.iter().find(|it| *it.key() == key).cloned().ok_or_else(too_old)).transpose()?;
            page(&sort.arrange(all.into_iter()).await?, sort, last, wanted, |_| true)
        } else {
            let last = after.map(|key| snapshot.get(&key).ok_or_else(invalid_token)).transpose()?;
            let few: Vec<_> = selected().take(FEW + 1).collect();
            let order = match few.len() {
                ..=FEW => few.into_iter().map(|record| sort.rank(record)).collect(),
                _ => reader.mirror.ordered(sort, &snapshot).await?,
            };
            page(&order, sort, last, wanted, is_selected)
        };

        let has_more = records.len() > limit;
        records.truncate(limit);
        let mut page = match has_more {
            true => pager.page(snapshot.revision(), records, None),
            false => pager.last_page(snapshot.revision(), records),
        };
        if reader.collection.bodies != Bodies::Unwanted {
            page.records = self.with_bodies(&reader, page.records).await?;
        }
        Ok(page)
    }

    async fn with_bodies(&self, reader: &MirrorReader, records: Vec<Record>) -> Result<Vec<Record>> {
        let (records, failures) = reader.complete(records).await?;
        for (member, failure) in &failures {
            self.note_unreachable(member, failure);
            if reader.collection.bodies == Bodies::Required && reader.collection.completeness != Completeness::Current {
                return Err(only_metadata(failure));
            }
            self.warn(format!("only the metadata of the objects of cluster {:?} is shown", member.name()));
        }
        if reader.collection.completeness == Completeness::Current {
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

/// The snapshot at the exact version that a request asks for. `None` if the latest will do.
fn earlier_snapshot(reader: &MirrorReader, version: ListVersion) -> Result<Option<Snapshot>> {
    let mirror = &reader.mirror;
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
