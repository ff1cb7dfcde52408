//! Lists from the mirror.

use std::collections::BTreeMap;

use roadstead_api::query::{Candidates, ObjectQuery};
use roadstead_api::{ListOptions, ListVersion, Page, Pager, Result};
use roadstead_model::Status;
use roadstead_store::{Record, Snapshot};

use super::bodies::only_metadata;
use super::coverage::require_all;
use super::query::needs_bodies;
use super::reader::{MirrorReader, grants_changed, shown_members};
use super::{Bodies, CollectionRequest, Completeness, FleetKind, FleetRequest};
use crate::mirror::entry::{Mirrored, RESOURCE};
use crate::selection::MemberSelectors;

/// The selectors of the members that are shown, by their names.
type ShownMembers<'a> = BTreeMap<&'a str, &'a MemberSelectors>;

impl FleetRequest {
    /// Lists a collection. The selectors in `options` are not used.
    pub async fn list(&self, kind: &FleetKind, collection: CollectionRequest, options: &ListOptions) -> Result<Page> {
        let pager = Pager::new(options)?;
        if !kind.api_resource.is_mirrored() {
            return self.list_live(&collection, options.query.as_deref()).await;
        }
        let (reader, mut visibilities) = self.read(kind, collection).await?;
        if reader.collection.completeness == Completeness::Current && !pager.continues() {
            self.confirm(&reader, &visibilities).await?;
        }
        let (latest, same_since) = reader.begin(&mut visibilities, |it| it.selectors().is_some(), true).await;
        let snapshot = earlier_snapshot(&reader, pager.version)?.unwrap_or(latest);
        if pager.continues() && matches!(pager.version, ListVersion::Exact(revision) if revision < same_since) {
            return Err(grants_changed());
        }
        let shown: ShownMembers<'_> =
            visibilities.iter().filter_map(|(it, visibility)| Some((it.name(), visibility.selectors()?))).collect();
        reader.check_selectable(&snapshot, |cluster| shown.contains_key(cluster))?;
        reader.await_storage(snapshot.revision(), &shown_members(&visibilities)).await;

        let records = match &options.query {
            Some(query) => Box::pin(self.page_of_query(query, &reader, &snapshot, &shown, &pager)).await?,
            None => {
                let scan = snapshot.scan(&reader.scope, pager.after(RESOURCE).as_ref());
                scan.filter(|record| is_selected(&reader, &shown, record)).take(pager.wanted()).collect()
            }
        };
        let mut page = pager.cut(snapshot.revision(), records);
        if reader.collection.bodies != Bodies::Unwanted {
            page.records = self.with_bodies(&reader, page.records).await?;
        }
        Ok(page)
    }

    async fn page_of_query(
        &self,
        query: &ObjectQuery,
        reader: &MirrorReader,
        snapshot: &Snapshot,
        shown: &ShownMembers<'_>,
        pager: &Pager,
    ) -> Result<Vec<Record>> {
        let (filters_bodies, sorts_bodies) = (needs_bodies(query.chooses_by()), needs_bodies(query.sorts_by()));
        let prepare = |records: Vec<Record>| async move {
            match (filters_bodies, sorts_bodies) {
                (true, _) => self.with_bodies_to_filter(reader, records).await,
                (_, true) => self.with_bodies(reader, records).await,
                _ => Ok(records),
            }
        };
        // What is fetched for one request, such as the values of Secrets, must not stay in the hub's memory.
        let fetches = (filters_bodies || sorts_bodies) && reader.mirror.has_thin();
        let candidates = Candidates {
            snapshot,
            scope: &reader.scope,
            namespaces: None,
            includes: &|record| is_selected(reader, shown, record),
            prepare: &|records| Box::pin(prepare(records)),
            identity: (query.sorts() && !fetches).then(|| format!("{:?} {shown:?}", reader.collection.selection)),
        };
        query.page(&candidates, pager.after(RESOURCE).as_ref(), pager.wanted()).await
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

fn is_selected(reader: &MirrorReader, shown: &ShownMembers<'_>, record: &Record) -> bool {
    shown.get(record.place().1).is_some_and(|selectors| reader.selects(selectors, record))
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
