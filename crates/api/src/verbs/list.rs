//! LIST, whole or in pages from one snapshot.

use roadstead_store::{RevisionError, Scope, Snapshot};

use super::filter::DECODED_AT_ONCE;
use super::{Filter, ListOptions, ListVersion, Page, Pager, too_old};
use crate::framework::too_new;
use crate::query::{Candidates, ObjectQuery};
use crate::{Api, Result, Target};

impl Api {
    /// Lists a collection, for a client that may ask for the next page or watch from there.
    pub async fn list(&self, target: &Target, options: &ListOptions) -> Result<Page> {
        self.store().note_reader(&target.resource.stored_as);
        self.select(target, options).await
    }

    /// What a list would return.
    pub(super) async fn select(&self, target: &Target, options: &ListOptions) -> Result<Page> {
        let filter = Filter::of(target, options)?;
        let pager = Pager::within(options, self.hosting().map(|hosting| &hosting.uid))?;
        let snapshot = self.snapshot_to_list(filter.scope(), pager.version).await;
        let mut snapshot = match snapshot {
            // In another order than that of the keys, objects may have moved to the pages that have been read.
            Err(failure) if options.query.as_ref().is_some_and(|query| query.sorts()) => return Err(failure),
            snapshot => snapshot.map_err(|failure| pager.offer_to_go_on(failure))?,
        };
        if !matches!(pager.version, ListVersion::Exact(_)) {
            snapshot = self.past_joint_commit(&target.resource.stored_as, snapshot).await;
        }
        if let Some(query) = &options.query {
            return Box::pin(page_of_query(query, &snapshot, &filter, options, &pager)).await;
        }

        let mut scan = snapshot.scan(filter.scope(), pager.after(&target.resource.stored_as).as_ref());
        let mut records = Vec::new();
        let mut wanted = pager.limit.unwrap_or(usize::MAX);
        while wanted > 0 {
            let most = if filter.needs_objects() { wanted.min(DECODED_AT_ONCE) } else { wanted };
            let matching: Vec<_> = scan.by_ref().filter(|record| filter.matches(record)).take(most).collect();
            let is_last = matching.len() < most;
            let chosen = filter.select_by_fields(matching).await?;
            wanted = if is_last { 0 } else { wanted - chosen.len() };
            records.extend(chosen);
        }

        let has_more = pager.limit.is_some() && !records.is_empty() && scan.next().is_some();
        if !has_more {
            return Ok(pager.last_page(snapshot.revision(), records));
        }
        let count_remaining = || pager.remaining_after(records.len()).unwrap_or_else(|| 1 + scan.count());
        let remaining = filter.is_everything().then(count_remaining);
        Ok(pager.page(snapshot.revision(), records, remaining))
    }

    async fn snapshot_to_list(&self, scope: &Scope, version: ListVersion) -> Result<Snapshot> {
        match version {
            ListVersion::Latest => self.latest().await,
            ListVersion::NotOlderThan(revision) => self.reach(Some(revision)).await,
            ListVersion::Exact(revision) => {
                self.reach(Some(revision)).await?;
                self.store().snapshot_in(scope, revision).map_err(|error| match error {
                    RevisionError::Gone { oldest } => too_old(revision, oldest),
                    RevisionError::Future { current } => too_new(revision, current),
                })
            }
        }
    }
}

async fn page_of_query(
    query: &ObjectQuery,
    snapshot: &Snapshot,
    filter: &Filter,
    options: &ListOptions,
    pager: &Pager,
) -> Result<Page> {
    let candidates = Candidates {
        snapshot,
        scope: filter.scope(),
        namespaces: options.namespaces.as_deref(),
        includes: &|record| filter.matches(record),
        prepare: &|records| Box::pin(filter.select_by_fields(records)),
        identity: query.sorts().then(|| filter.identity()),
    };
    let records = query.page(&candidates, pager.after(&filter.scope().resource).as_ref(), pager.wanted()).await?;
    Ok(pager.cut(snapshot.revision(), records))
}
